"""Claude Code's auto memory: a folder of Markdown topics for each repository. We read them where they lie."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from callimachus import core, sources
from callimachus.core import FactLine
from callimachus.sources.front_matter import front_matter

ORIGIN = "claude-memory"
SOURCE = "claude-code"
_LARGEST = 200_000


def files(folders: Iterable[str]) -> list[Path]:
    """The memory files of the project that lives, or lived, in these folders."""
    source, places = sources.SOURCES[SOURCE], []
    if source not in sources.enabled():
        return []
    for home in filter(os.path.isdir, source.roots()):
        for folder in (folder for folder in folders if "/" in folder):
            moved = _moved(Path(folder, ".claude", "settings.local.json")) or _moved(Path(home, "settings.json"))
            own = Path(home, "projects", "".join(c if c.isascii() and c.isalnum() else "-" for c in folder), "memory")
            if moved or (own.is_dir() and _belongs(own.parent, folder)):
                places.append(moved or own)
    return sorted({path for place in places for path in place.glob("*.md") if path.is_file()})


def is_kept_by_folder(path: Path) -> bool:
    """Whether a memory file lies where Claude Code puts it by default, and not where a setting sent it."""
    return path.match("projects/*/memory/*.md")


def _moved(settings: Path) -> Path | None:
    """The folder that a settings file's `autoMemoryDirectory` names, if any."""
    with suppress(OSError, ValueError, AttributeError, TypeError):
        text = core.decode_text(settings.read_bytes()) if settings.is_file() else ""
        if "autoMemoryDirectory" in text:
            return Path(json.loads(text).get("autoMemoryDirectory")).expanduser()
    return None


def _belongs(project: Path, folder: str) -> bool:
    """Whether Claude Code's project folder is that of `folder`. Several can share a name, so a transcript is asked."""
    for transcript in project.glob("*.jsonl"):
        with suppress(OSError, ValueError), transcript.open("rb") as file:
            opening = core.decode_text(file.read(20_000), "replace")
            if rest := opening.partition('"cwd":')[2].lstrip():
                cwd, _ = json.JSONDecoder().raw_decode(rest)
                return core.is_within(core.normal_path(str(cwd)), folder)
    return True


def read(path: Path) -> Iterator[FactLine]:
    """The facts in one memory file. A file that is too large or cannot be read has none."""
    try:
        status = path.stat()
        text = core.decode_text(path.read_bytes()) if status.st_size <= _LARGEST else ""
    except (OSError, UnicodeError):
        return
    fields, body = front_matter(text)
    common: FactLine = {
        "kind": "gotcha" if fields.get("type") == "feedback" else "decision",
        "at": core.iso(core.to_millis(fields.get("modified")) or int(status.st_mtime * 1000)),
        "origin": ORIGIN,
        "agent": SOURCE,
    }
    if session := fields.get("originSessionId"):
        common["thread"] = core.thread_id(SOURCE, session)
    if path.name == "MEMORY.md":  # An index of the topics, though early ones hold the notes themselves.
        for note in re.findall(r"(?m)^[-*] +(?!\[|`[^`]+` —)(.{15,})", body):
            yield {**common, "text": note}
    elif headline := ": ".join(filter(None, (fields.get("name"), fields.get("description")))):
        yield {**common, "text": headline, "rationale": body}
    elif body:
        first, _, rest = body.partition("\n")
        yield {**common, "text": first.lstrip("# "), "rationale": rest}
