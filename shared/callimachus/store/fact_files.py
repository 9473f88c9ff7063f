"""A repository's fact files, under .callimachus/memory. docs/memory.md gives the format."""

import json
from bisect import insort
from collections.abc import Container, Iterable
from contextlib import suppress
from pathlib import Path
from typing import cast

from callimachus import core
from callimachus.core import FactLine
from callimachus.store.working_tree import inside_repository

LARGEST_FACT_LOG = 32 << 20
MOST_FACT_LINES = 50_000
_CONFLICT_MARKERS = (b"<<<<<<<", b"=======", b">>>>>>>", b"|||||||")
_BOM = b"\xef\xbb\xbf"


def fact_log(top: str, kind: str) -> Path:
    return Path(top, ".callimachus", "memory", f"{kind}s.jsonl")


def _raw_lines(top: str, kind: str) -> list[bytes]:
    path = inside_repository(top, fact_log(top, kind))
    if not path.exists():
        return []
    if not path.is_file() or path.stat().st_size > LARGEST_FACT_LOG:
        raise core.Failure(f"{path} is not a file of at most {LARGEST_FACT_LOG >> 20} MB", "move it away or trim it")
    data = path.read_bytes()
    if core.encoding_of(data) == "utf-16":  # Other files stay bytes, so that a line that is not text survives.
        data = core.decode_text(data, "replace").encode()
    if max(data.count(b"\n"), data.count(b"\r")) > MOST_FACT_LINES:
        raise core.Failure(f"{path} has over {MOST_FACT_LINES:,} lines", "move it away or trim it")
    return data.splitlines(keepends=True)


def _fact_line(raw: bytes, kind: str) -> FactLine | None:
    """Parse a line, which needs only `text` if written by hand. None for a blank line or a conflict marker."""
    raw = raw.removeprefix(_BOM).strip()
    if not raw or raw.startswith(_CONFLICT_MARKERS):
        return None
    try:
        line = json.loads(raw.decode().removesuffix(","), strict=False)
    except UnicodeError:
        raise ValueError("is not UTF-8") from None
    except (ValueError, RecursionError):
        raise ValueError("is not JSON") from None
    if not isinstance(line, dict):
        raise ValueError("is not a JSON object")
    line = {key: value for key, value in line.items() if value is not None}
    version, kind = line.setdefault("v", core.FORMAT), line.setdefault("kind", kind)
    if version not in (core.FORMAT, str(core.FORMAT)) or kind not in (*core.FACT_KINDS, "retraction"):
        raise ValueError("has a `v` or a `kind` that this version does not know")
    for key in ("id", "text", "rationale", "replaces", "at", "origin", "agent", "thread", "retracts", "in_favour_of"):
        if not isinstance(line.get(key, ""), str):
            raise ValueError(f"has a `{key}` that is not a string")
    needed = "retracts" if line["kind"] == "retraction" else "text"
    if not line.get(needed, "").strip():
        raise ValueError(f"has no `{needed}`")
    line["id"] = line.get("id") or core.fact_id(line["kind"], line[needed], line.get("replaces"))
    return cast(FactLine, line)


def read_fact_logs(top: str) -> tuple[list[FactLine], list[str]]:
    """The lines of a working tree's memory, and a sentence for each one that could not be used."""
    lines, problems = [], []
    for kind in core.FACT_KINDS:
        try:
            raw_lines = _raw_lines(top, kind)
        except (core.Failure, OSError) as error:
            problems.append(str(error))
            continue
        for number, raw in enumerate(raw_lines, 1):
            try:
                if line := _fact_line(raw, kind):
                    lines.append(line)
            except ValueError as error:
                problems.append(f"{fact_log(top, kind)} line {number} {error}; it is kept but not used")
    return lines, problems


def change_fact_log(top: str, kind: str, add: Iterable[FactLine], erase: Container[str] = ()) -> Path:
    """Insert lines where their ids sort. Every other line stays as it is, readable or not."""
    with core.lock("fact-log"):
        raw_lines = _raw_lines(top, kind)
        ending = b"\r\n" if raw_lines and raw_lines[0].endswith(b"\r\n") else b"\n"
        rows, id = [], ""
        for raw in raw_lines:
            line = None
            with suppress(ValueError):
                line = _fact_line(raw, kind)
            id = line["id"] if line else id
            if not line or id not in erase:
                rows.append((id, raw.removeprefix(_BOM).rstrip(b"\r\n") + ending))
        held = {id for id, _ in rows}
        for line in add:
            if line["id"] not in held:
                held.add(line["id"])
                insort(rows, (line["id"], core.json_line({"v": core.FORMAT, **line})[:-1] + ending))
        path = inside_repository(top, fact_log(top, kind))
        path.parent.mkdir(parents=True, exist_ok=True)
        core.remove_drafts(path.parent)
        attributes = inside_repository(top, fact_log(top, kind).with_name(".gitattributes"))
        if not attributes.exists():
            core.replace_file(attributes, b"*.jsonl merge=union\n", mode=0o666)
        core.replace_file(path, b"".join(raw for _, raw in rows), mode=0o666)
    return fact_log(top, kind)
