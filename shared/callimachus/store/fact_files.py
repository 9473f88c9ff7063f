"""A repository's fact files, under .callimachus/memory. docs/memory.md gives the format.

There are two layouts: a log for each kind of fact, and after `split` a folder for each kind with one file a line.
Both are always read, and new lines follow the layout that the checkout has.
"""

import json
import os
from bisect import insort
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, cast

from callimachus import core
from callimachus.core import FactLine
from callimachus.store import working_tree
from callimachus.store.working_tree import inside_repository

FOLDER = ".callimachus/memory"
LARGEST_FACT_LOG = 32 << 20
MOST_FACT_LINES = 50_000
"""The limits of a log, and of all the files in one kind's folder together."""
_CONFLICT_MARKERS = (b"<<<<<<<", b"=======", b">>>>>>>", b"|||||||")
_TEXT_FIELDS = "id text rationale replaces at origin agent thread cites retracts in_favour_of".split()
_BOM = b"\xef\xbb\xbf"
_SPLIT_MARK = "split"
_SPLIT_TEXT = b"While this file is here, Callimachus writes each fact to a file of its own.\n"
_UPGRADE_NOTE: FactLine = {
    "v": core.FORMAT,
    "id": "upgrade",
    "kind": "gotcha",
    "text": "This version of Callimachus cannot see most of the team's facts. They are in the folders under "
    ".callimachus/memory, one file a fact. Upgrade Callimachus to see them.",
}
"""Stands in a log after a split. A version that reads only the logs shows it as a fact, and we pass over it."""


class _File(NamedTuple):
    path: Path
    kind: str
    """The kind of a line that names none."""
    raw_lines: list[bytes]


class Contents(NamedTuple):
    lines: list[FactLine]
    problems: list[str]
    """A sentence for each line or file that could not be used."""
    files: dict[str, Path]
    """The file that holds each id."""


def folder(top: str) -> Path:
    """The folder that holds a checkout's fact files."""
    return Path(top, FOLDER)


def fact_log(top: str, kind: str) -> Path:
    """The one file for a kind of fact, in the default layout."""
    return folder(top) / f"{kind}s.jsonl"


def _kind_folder(top: str, kind: str) -> Path:
    return folder(top) / f"{kind}s"


def is_split(top: str) -> bool:
    """Whether new lines get a file each."""
    return os.path.lexists(folder(top) / _SPLIT_MARK)


def is_ours(path: str) -> bool:
    """Whether a file in the folder is one that we write, unlike an editor's backup."""
    return path.endswith((".jsonl", "/.gitattributes", f"/{_SPLIT_MARK}"))


def split_examples() -> list[str]:
    """A path from the top for each sort of file that a split writes."""
    return [f"{FOLDER}/{_SPLIT_MARK}", *(f"{FOLDER}/{kind}s/0.jsonl" for kind in core.FACT_KINDS)]


def may_have_facts(top: str) -> bool:
    """False if a checkout certainly has no facts. It starts no process."""
    return folder(top).is_dir() or working_tree.may_be_sparse(top)


def stamp(top: str) -> str:
    """A value that changes whenever a checkout's facts do. It opens no fact file and starts no process."""
    stamps = [working_tree.left_out_stamp(top)]
    for kind in core.FACT_KINDS:
        stamps.append(core.stamp(fact_log(top, kind)))
        try:
            stamps += [f"{entry.name} {core.stamp(entry.path)}" for entry in _entries(top, kind)]
        except (core.Failure, OSError) as error:
            stamps.append(str(error))
    return core.digest(*stamps)


def watched(top: str) -> list[Path]:
    """A few files and folders, of which one changes whenever git or Callimachus changes a checkout's facts."""
    own = [path for kind in core.FACT_KINDS for path in (fact_log(top, kind), _kind_folder(top, kind))]
    return own + working_tree.watched(top)


# Reading


def _entries(top: str, kind: str) -> list[os.DirEntry[str]]:
    """The fact files in a kind's folder, by name."""
    path = _kind_folder(top, kind)
    if not path.is_dir():
        return []
    inside_repository(top, path)
    with os.scandir(path) as listing:
        entries = [entry for entry in listing if entry.name.endswith(".jsonl")]
    if len(entries) > MOST_FACT_LINES:
        raise core.Failure(f"{path} has over {MOST_FACT_LINES:,} files", "move it away or trim it")
    return sorted(entries, key=lambda entry: entry.name)


def _check_limits(path: Path, size: int, line_count: int = 0) -> None:
    if size > LARGEST_FACT_LOG:
        raise core.Failure(f"{path} may hold at most {LARGEST_FACT_LOG >> 20} MB", "move it away or trim it")
    if line_count > MOST_FACT_LINES:
        raise core.Failure(f"{path} has over {MOST_FACT_LINES:,} lines", "move it away or trim it")


def _lines_of(path: Path, data: bytes) -> list[bytes]:
    if core.encoding_of(data) == "utf-16":  # Other files stay bytes, so that a line that is not text survives.
        data = core.decode_text(data, "replace").encode()
    _check_limits(path, len(data), max(data.count(b"\n"), data.count(b"\r")))
    return data.splitlines(keepends=True)


def _log_lines(top: str, kind: str) -> list[bytes]:
    path = inside_repository(top, fact_log(top, kind))
    if not path.exists():
        return []
    if not path.is_file():
        raise core.Failure(f"{path} is not a file", "move it away")
    _check_limits(path, path.stat().st_size)
    return _lines_of(path, path.read_bytes())


def _split_files(top: str, kind: str, problems: list[str]) -> Iterator[_File]:
    """The files in a kind's folder. One that cannot be used, such as a link, is named in `problems`."""
    size = line_count = 0
    for entry in _entries(top, kind):
        path = Path(entry.path)
        try:
            if not entry.is_file(follow_symlinks=False):
                raise core.Failure(f"{path} is a link or not a file", "replace it with a real file")
            _check_limits(path, entry.stat().st_size)
            data = path.read_bytes()
        except (core.Failure, OSError) as error:
            problems.append(str(error))
            continue
        raw_lines = _lines_of(path, data)
        size, line_count = size + len(data), line_count + len(raw_lines)
        _check_limits(path.parent, size, line_count)
        yield _File(path, kind, raw_lines)


def _left_out_files(top: str) -> Iterator[_File]:
    """The fact files that git holds and a sparse checkout has not put on the disk."""
    for name, data in working_tree.read_left_out(top, FOLDER).items():
        path = Path(top, name)
        for kind in core.FACT_KINDS:
            if path == fact_log(top, kind) or (path.parent == _kind_folder(top, kind) and path.suffix == ".jsonl"):
                yield _File(path, kind, _lines_of(path, data))


def _files(top: str, problems: list[str]) -> list[_File]:
    """Every fact file of a checkout. One that cannot be used holds up no other."""
    files = []
    for kind in core.FACT_KINDS:
        try:
            files.append(_File(fact_log(top, kind), kind, _log_lines(top, kind)))
        except (core.Failure, OSError) as error:
            problems.append(str(error))
        try:
            files += _split_files(top, kind, problems)
        except (core.Failure, OSError) as error:
            problems.append(str(error))
    try:
        files += _left_out_files(top)
    except (core.Failure, OSError) as error:
        problems.append(str(error))
    return files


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
    for key in _TEXT_FIELDS:
        if not isinstance(line.get(key, ""), str):
            raise ValueError(f"has a `{key}` that is not a string")
    for key in line.keys() & {"paths", "commands"}:
        if isinstance(line[key], str):  # A person who writes one pattern may well leave out the brackets.
            line[key] = [line[key]]
        if not isinstance(line[key], list) or not all(isinstance(pattern, str) for pattern in line[key]):
            raise ValueError(f"has `{key}` that are not a list of strings")
    needed = "retracts" if line["kind"] == "retraction" else "text"
    if not line.get(needed, "").strip():
        raise ValueError(f"has no `{needed}`")
    line["id"] = line.get("id") or core.fact_id(line["kind"], line[needed], line.get("replaces"))
    return cast(FactLine, line)


def _usable(raw: bytes, kind: str) -> FactLine | None:
    with suppress(ValueError):
        return _fact_line(raw, kind)
    return None


def read_fact_logs(top: str) -> Contents:
    """The lines of a working tree's memory, in both layouts."""
    found = Contents([], [], {})
    for file in _files(top, found.problems):
        for number, raw in enumerate(file.raw_lines, 1):
            try:
                line = _fact_line(raw, file.kind)
            except ValueError as error:
                found.problems.append(f"{file.path} line {number} {error}; it is kept but not used")
                continue
            if line and line["id"] != _UPGRADE_NOTE["id"]:
                found.lines.append(line)
                found.files[line["id"]] = file.path
    return found


# Writing


class _Row(NamedTuple):
    id: str
    """For a line that cannot be read, the id of the line before it, so that it keeps its place."""
    raw: bytes


def _bare(raw: bytes) -> bytes:
    return raw.removeprefix(_BOM).rstrip(b"\r\n")


def _encoded(line: FactLine) -> bytes:
    return _bare(core.json_line({"v": core.FORMAT, **line}))


def prepare(top: str, kind: str) -> None:
    """Refuse a checkout whose files for a kind cannot be written, before anything else is changed. A sparse checkout
    gets the folder, or a new log would take the place of the team's in the next commit."""
    inside_repository(top, folder(top))
    working_tree.include(top, ".callimachus")
    inside_repository(top, _kind_folder(top, kind) if is_split(top) else fact_log(top, kind))


def change_fact_log(top: str, kind: str, add: Iterable[FactLine], erase: Container[str] = ()) -> None:
    """Add lines in the checkout's layout, and erase ids from both. Every other line stays, readable or not."""
    with core.lock("fact-log"):
        prepare(top, kind)
        files = list(_split_files(top, kind, []))
        held = {line["id"] for file in files for raw in file.raw_lines if (line := _usable(raw, kind))}
        new = [line for line in add if line["id"] not in held]
        if is_split(top):
            _write_own_files(top, kind, [_Row(line["id"], _encoded(line)) for line in new])
            new = []
        _change_log(top, kind, new, erase)
        for file in files:
            _erase_from(file, erase)


def _without(erase: Container[str], raw_lines: list[bytes], kind: str) -> list[bytes]:
    return [raw for raw in raw_lines if not (line := _usable(raw, kind)) or line["id"] not in erase]


def _erase_from(file: _File, erase: Container[str]) -> None:
    kept = _without(erase, file.raw_lines, file.kind)
    if kept == file.raw_lines:
        return
    if b"".join(kept).strip():
        core.replace_file(file.path, b"".join(kept), mode=0o666)
    else:
        file.path.unlink()


def _change_log(top: str, kind: str, add: list[FactLine], erase: Container[str]) -> None:
    """Insert lines where their ids sort."""
    raw_lines = _log_lines(top, kind)
    kept = _without(erase, raw_lines, kind)
    if not add and kept == raw_lines:
        return
    rows, id = [], ""
    for raw in kept:
        if line := _usable(raw, kind):
            id = line["id"]
        rows.append(_Row(id, _bare(raw)))
    held = {row.id for row in rows}
    for line in add:
        if line["id"] not in held:
            held.add(line["id"])
            insort(rows, _Row(line["id"], _encoded(line)))
    ending = b"\r\n" if raw_lines and raw_lines[0].endswith(b"\r\n") else b"\n"
    _write_log(top, kind, b"".join(row.raw + ending for row in rows))


def _write_log(top: str, kind: str, data: bytes) -> None:
    path = inside_repository(top, fact_log(top, kind))
    path.parent.mkdir(parents=True, exist_ok=True)
    core.remove_drafts(path.parent)
    attributes = inside_repository(top, folder(top) / ".gitattributes")
    if not attributes.exists():
        core.replace_file(attributes, b"*.jsonl merge=union\n", mode=0o666)
    core.replace_file(path, data, mode=0o666)


def _write_own_files(top: str, kind: str, rows: list[_Row]) -> None:
    """Write each line to a file that is named for its id and its bytes. Two people who record one fact at different
    times then add different files, and two who split one log add the same ones, so git never sees a conflict."""
    if not rows:
        return
    real = inside_repository(top, _kind_folder(top, kind))
    real.mkdir(parents=True, exist_ok=True)
    core.remove_drafts(real)
    for id, raw in rows:
        name = id if core.compiled("[0-9a-f]{16}").fullmatch(id) else core.digest(id)  # An id is anyone's text.
        core.replace_file(real / f"{name}-{core.digest(raw.hex())[:8]}.jsonl", raw + b"\n", mode=0o666)


def id_in_name(path: str) -> str:
    """The id of the line for which a file of the split layout was written."""
    return path.rpartition("/")[2].partition("-")[0]


def split(top: str) -> int:
    """Move each line of the logs to a file of its own, byte for byte, and return how many there were. A line that
    cannot be read stays in its log. The logs change last, so that a crash loses nothing."""
    with core.lock("fact-log"):
        moving: dict[str, list[_Row]] = {kind: [] for kind in core.FACT_KINDS}
        staying: dict[str, list[bytes]] = {kind: [] for kind in core.FACT_KINDS}
        staying[_UPGRADE_NOTE["kind"]].append(_encoded(_UPGRADE_NOTE))
        for kind in core.FACT_KINDS:
            prepare(top, kind)
            inside_repository(top, _kind_folder(top, kind))
            for raw in _log_lines(top, kind):
                try:
                    if (line := _fact_line(raw, kind)) and line["id"] != _UPGRADE_NOTE["id"]:
                        moving[kind].append(_Row(line["id"], _bare(raw)))
                except ValueError:
                    staying[kind].append(_bare(raw))
        folder(top).mkdir(parents=True, exist_ok=True)
        for kind, rows in moving.items():
            _write_own_files(top, kind, rows)
        if not is_split(top):
            core.replace_file(folder(top) / _SPLIT_MARK, _SPLIT_TEXT, mode=0o666)
        # An empty log stays. Were it deleted, a branch that still adds to it would conflict even in a union merge.
        for kind, raw_lines in staying.items():
            _write_log(top, kind, b"".join(raw + b"\n" for raw in raw_lines))
    return sum(map(len, moving.values()))
