"""The shared memory as Markdown: a managed block in an agent's instructions file, and memory.md.

Both are committed, so they are made from the repository's lines alone: the same for everyone, nothing private.
"""

import codecs
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypedDict

from callimachus import core
from callimachus.memory import notes, render
from callimachus.memory.gather import shared_only
from callimachus.memory.kinds import KINDS
from callimachus.memory.model import Fact, resolve
from callimachus.store import fact_files, working_tree
from callimachus.text.frame import BLOCK_END, BLOCK_START

INSTRUCTION_FILES = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "GEMINI.md")
"""Every file that a host loads as a project's instructions, and that may therefore hold the managed block."""
_BLOCK_BUDGET = 6000


class Written(TypedDict):
    path: str
    changed: bool


def _line(fact: Fact, size: int) -> str:
    """A rule is given as a briefing gives one that came with the repository: with its patterns, to be kept to."""
    return notes.short_line(fact, size, with_reason=True) if fact["kind"] == "rule" else render.fact_line(fact, size)


def _lines(top: str, budget: int, size: int) -> list[str]:
    """The newest facts that fit, oldest first, so that a new one adds a line at the end of its section. Rules get
    their room before the others."""
    working_tree.read_left_out(top, fact_files.FOLDER)  # Facts that cannot be read must not be written up as none.
    facts = [fact for fact in resolve(shared_only(top)).values() if fact["in_force"]]
    newest: list[Fact] = []
    for fact in sorted(facts, key=lambda fact: (fact["kind"] == "rule", fact["at"] or "", fact["id"]), reverse=True):
        budget -= len(_line(fact, size))
        if budget < 0:
            break
        newest.append(fact)
    lines = []
    for kind in KINDS:
        if section := [_line(fact, size) for fact in reversed(newest) if fact["kind"] == kind.name]:
            lines += ["", f"### {kind.heading}", "", *section]
    if len(newest) < len(facts):
        lines += ["", f"{len(facts) - len(newest)} older facts are in .callimachus/memory/."]
    return [*lines, ""] if lines else ["", "Nothing is recorded yet.", ""]


def block(top: str) -> str:
    """The managed block for a checkout, with its markers."""
    opening = f"{BLOCK_START} - written by `callimachus agents`; edits inside this block are lost -->"
    return "\n".join([opening, "## Project memory", "", notes.framed(_lines(top, _BLOCK_BUDGET, 600)), BLOCK_END])


class _Decoded(NamedTuple):
    text: str
    encoding: str


def _read(path: Path) -> _Decoded:
    """Decode a file so that encoding it again gives every byte back.

    `core.decode_text` drops the byte order mark, so this names the byte order and keeps the mark as a character.
    """
    data = path.read_bytes() if path.exists() else b""
    encoding = "utf-8"
    if core.encoding_of(data) == "utf-16":
        encoding = "utf-16-le" if data.startswith(codecs.BOM_UTF16_LE) else "utf-16-be"
    try:
        return _Decoded(data.decode(encoding, "surrogateescape"), encoding)
    except UnicodeError:
        raise core.Failure(f"{path} is not valid {encoding}", "save it again as UTF-8") from None


def _save(path: Path, data: bytes) -> None:
    with core.lock("fact-log"):
        core.remove_drafts(path.parent, path.name)
        core.replace_file(path, data, mode=0o666)


def _span(text: str, path: Path) -> slice | None:
    """Where the managed block is in a file's text. Markers count only at the start of a line, so a file may mention
    them."""
    padded = "\n" + text.replace("\ufeff", "\n")
    starts, ends = padded.count(f"\n{BLOCK_START}"), padded.count(f"\n{BLOCK_END}")
    start, end = padded.find(f"\n{BLOCK_START}"), padded.find(f"\n{BLOCK_END}")
    if not starts and not ends:
        return None
    if (starts, ends) != (1, 1) or end < start:
        raise core.Failure(f"{path} has unpaired callimachus markers", "leave one start and one end, or neither")
    return slice(start, end + len(BLOCK_END))


def _holding_block(top: str) -> list[str]:
    return [name for name in INSTRUCTION_FILES if _holds_block(top, name)]


def _holds_block(top: str, name: str) -> bool:
    try:
        path = working_tree.inside_repository(top, Path(top, name))
    except core.Failure:  # A link that leaves the working tree, such as a shared .claude folder, is never followed.
        return False
    return path.is_file() and _span(_read(path).text, path) is not None


def has_block(top: str) -> bool:
    """Whether any of a checkout's instruction files holds the managed block."""
    with suppress(core.Failure, OSError):
        return bool(_holding_block(top))
    return False


def write_block(top: str, name: str | None, *, remove: bool = False, dry_run: bool = False) -> list[Written]:
    """Write the managed block into a file, or remove it. With no name, that is each file that has a block, else
    whichever of AGENTS.md and CLAUDE.md exists, else AGENTS.md."""
    present = [name for name in ("AGENTS.md", "CLAUDE.md") if Path(top, name).exists()]
    names = [name] if name else _holding_block(top) or present[:1] or ["AGENTS.md"]
    return [_write_block(top, name, remove, dry_run) for name in names]


def _writable(top: str, name: str) -> Path:
    """Where a file is written. One that a sparse checkout leaves out is refused, or ours would replace the team's."""
    path = working_tree.inside_repository(top, Path(top, name))
    if not path.exists() and working_tree.left_out(top, name):
        raise core.Failure(f"this sparse checkout leaves out {name}", "add it with `git sparse-checkout add`")
    return path


def _write_block(top: str, name: str, remove: bool, dry_run: bool) -> Written:
    path = _writable(top, name)
    text, encoding = _read(path)
    newline = "\r\n" if "\r\n" in text else "\n"
    span = _span(text, path)
    if remove and span:
        before, after = text[: span.start], text[span.stop :].removeprefix(newline)
        new = before + after if after else before.removesuffix(newline)
    elif remove:
        new = text
    elif span:
        new = text[: span.start] + block(top).replace("\n", newline) + text[span.stop :]
    else:
        separator = newline if text else ""
        new = text + separator + block(top).replace("\n", newline) + newline
    if new != text and not dry_run:
        _save(path, new.encode(encoding, "surrogateescape"))
    return {"path": str(path), "changed": new != text}


def _page(top: str) -> Path:
    return working_tree.inside_repository(top, Path(top, ".callimachus", "memory.md"))


def write_page(top: str) -> Written:
    """Write all the shared facts to .callimachus/memory.md."""
    working_tree.include(top, ".callimachus")
    heading = "# Project memory\n\nWritten by `callimachus memory --write` from `memory/*.jsonl`; edits here are lost."
    data, path = f"{heading}\n\n{notes.framed(_lines(top, 1 << 30, 10_000))}\n".encode(), _page(top)
    if changed := not path.exists() or path.read_bytes() != data:
        path.parent.mkdir(exist_ok=True)
        _save(path, data)
    return {"path": str(path), "changed": changed}


def refresh_existing(top: str) -> None:
    """Rewrite memory.md and every managed block that exists. A file that cannot be used holds up no other."""
    with suppress(core.Failure):
        if _page(top).exists():
            write_page(top)
    for name in INSTRUCTION_FILES:
        with suppress(core.Failure):
            if _holds_block(top, name):
                write_block(top, name)
