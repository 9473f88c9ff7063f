"""The report as a picture to share. It holds figures, dates and the names of agents and models, and no conversation."""

from __future__ import annotations

import io
import math
from datetime import date, timedelta
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont

from callimachus import core, sources
from callimachus.insight.spend.costs import amount, money
from callimachus.insight.spend.prices import plain, undated
from callimachus.insight.spend.report import WorkReport

_SIZE, _SCALE = (1200, 630), 2
_LEFT, _RIGHT = 56, 1144
_MOST_BARS = 92
_PAPER, _PANEL, _RULE, _INK, _FAINT = "#0f1420", "#182032", "#2a344b", "#f4f1e8", "#94a0b8"
_GOLD, _TEAL = "#f5b94f", "#4fd1c0"


class _Figure(NamedTuple):
    """One of the large numbers at the top."""

    x: int
    text: str
    label: str
    colour: str = _INK
    room: int = 220


class _RankedBar(NamedTuple):
    name: str
    value: float
    text: str


class _Canvas:
    """Draws large and scales down, since Pillow does not smooth the edges of shapes."""

    def __init__(self) -> None:
        self._image = Image.new("RGB", (_SIZE[0] * _SCALE, _SIZE[1] * _SCALE), _PAPER)
        self._draw = ImageDraw.Draw(self._image)

    def box(self, left: float, top: float, right: float, bottom: float, colour: str, radius: int = 0) -> None:
        corners = [round(edge * _SCALE) for edge in (left, top, right, bottom)]
        self._draw.rounded_rectangle(corners, radius * _SCALE, colour)

    def text(self, x: float, y: float, text: str, size: int, colour: str, align: str = "l", room: int = 600) -> None:
        """Write on the baseline `y`, in smaller letters if the text would not fit its room."""
        length = ImageFont.load_default(size).getlength(text)
        font = ImageFont.load_default(size * _SCALE * min(1, room / max(length, 1)))
        weight = 1 if size >= 28 else 0  # Pillow's own font has no bold.
        self._draw.text((x * _SCALE, y * _SCALE), text, colour, font, f"{align}s", stroke_width=weight)

    def png(self) -> bytes:
        file = io.BytesIO()
        self._image.resize(_SIZE, Image.Resampling.LANCZOS).save(file, "PNG")
        return file.getvalue()


def write(report: WorkReport, path: str) -> None:
    """Draw the card into a file."""
    try:
        Path(path).write_bytes(png(report))
    except OSError as error:
        raise core.Failure(f"cannot write {path}: {error.strerror}", "give --png another place") from None


def png(report: WorkReport) -> bytes:
    """Draw the card, and return it as a PNG image."""
    canvas = _Canvas()
    start, end = sorted(map(date.fromisoformat, (report["start"], report["end"])))
    canvas.box(_LEFT, 50, _LEFT + 6, 80, _GOLD, 3)
    canvas.text(_LEFT + 20, 76, "Work with coding agents", 30, _INK)
    canvas.text(_RIGHT, 75, f"{start.day} {start:%b %Y} to {end.day} {end:%b %Y}", 20, _FAINT, "r")
    for figure in (
        _Figure(_LEFT, f"{report['threads']:,}", "threads"),
        _Figure(306, _hours(report["hours"]), "active hours"),
        _Figure(556, f"{report['active_days']:,}", "active days"),
        _Figure(836, amount(report["spend"]["total"]), "list-price estimate", _GOLD, room=_RIGHT - 836),
    ):
        canvas.text(figure.x, 178, figure.text, 64, figure.colour, room=figure.room)
        canvas.text(figure.x + 2, 211, figure.label, 20, _FAINT)
    _chart(canvas, report, start, (end - start).days + 1)
    _shares(canvas, report)
    canvas.text(_LEFT, 598, "Callimachus", 18, _INK)
    used = report["spend"]["total"]["tokens"]
    tokens = used["input"] + used["output"] + used["cache_read"] + used["cache_write"]
    canvas.text(_RIGHT, 598, f"{tokens:,} tokens" if tokens else "", 16, _FAINT, "r")
    return canvas.png()


def _hours(hours: float) -> str:
    return f"{hours:,.0f}" if hours >= 100 else f"{hours:.1f}"


def _chart(canvas: _Canvas, report: WorkReport, start: date, days: int) -> None:
    """Draw the hours as bars: one a day, or for a long stretch one for each week or several."""
    days_a_bar = 1 if days <= _MOST_BARS else 7 * math.ceil(days / 7 / _MOST_BARS)
    bars = [0.0] * math.ceil(days / days_a_bar)
    for day in report["days"]:
        bars[(date.fromisoformat(day["day"]) - start).days // days_a_bar] += max(day["hours"], 0.001)
    left, right, top, base = _LEFT + 24, 788, 314, 512
    canvas.box(_LEFT, 248, 812, 560, _PANEL, 16)
    canvas.text(
        left, 284, "Hours " + {1: "a day", 7: "a week"}.get(days_a_bar, f"every {days_a_bar // 7} weeks"), 18, _INK
    )
    peak = max(bars)
    canvas.text(right, 284, f"peak {_hours(peak)} h" if peak else "no activity", 16, _GOLD if peak else _FAINT, "r")
    for y in (top, (top + base) / 2, base):
        canvas.box(left, y, right, y + 0.5, _RULE)
    slot = (right - left) / len(bars)
    half = min(slot * 0.36, 24)
    for index, hours in enumerate(bars):
        x = left + slot * (index + 0.5)
        if hours:
            height = max(4, (base - top) * hours / peak)
            colour = _GOLD if hours == peak else _TEAL
        else:
            height, colour = 2, _RULE
        canvas.box(x - half, base - height, x + half, base, colour, 2)
        if index % math.ceil(len(bars) / 6) == 0:
            first = start + timedelta(days=index * days_a_bar)
            label = f"{first:%b %Y}" if days > 365 else f"{first.day} {first:%b}"
            canvas.text(max(x, left + 20), 540, label, 14, _FAINT, "m")


def _shares(canvas: _Canvas, report: WorkReport) -> None:
    """Draw the agents, and the dearest models in whatever room they leave."""
    canvas.box(836, 248, _RIGHT, 560, _PANEL, 16)
    agents = [
        _RankedBar(sources.label(row["source"]), row["hours"], f"{_hours(row['hours'])} h") for row in report["agents"]
    ]
    y = _ranking(canvas, 284, "Agents" if len(agents) <= 5 else f"Top 5 of {len(agents)} agents", agents[:5], _TEAL)
    models = [
        _RankedBar(undated(plain(row["label"])), usd, money(usd))
        for row in report["spend"]["results"]
        if (usd := row["usd"])
    ]
    if models := models[: max(0, 4 - len(agents))]:
        _ranking(canvas, y + 8, "Top models", models, _GOLD)


def _ranking(canvas: _Canvas, y: int, title: str, rows: list[_RankedBar], colour: str) -> int:
    """Draw a titled list of bars, longest first, and return the height at which it ends."""
    left, right = 860, _RIGHT - 24
    canvas.text(left, y, title, 18, _INK)
    y += 32
    for name, value, figure in rows:
        canvas.text(left, y, name, 16, _FAINT, room=175)
        canvas.text(right, y, figure, 16, _INK, "r", room=80)
        canvas.box(left, y + 10, right, y + 16, _RULE, 3)
        canvas.box(left, y + 10, left + max(8, (right - left) * value / (rows[0].value or 1)), y + 16, colour, 3)
        y += 45
    return y
