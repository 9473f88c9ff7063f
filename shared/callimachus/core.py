"""What Callimachus keeps and where: records, folders, settings, project identity, the journal and the cache.

Hooks import this file at every prompt, so it needs only apsw and platformdirs and loads the rest late.
"""

import io
import json
import os
import re
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import UTC, date, datetime
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypedDict, cast

import apsw

try:  # The same function as hashlib's, without the milliseconds that loading OpenSSL takes.
    from _blake2 import blake2b as blake2b
except ImportError:
    from hashlib import blake2b as blake2b

FORMAT = 1
"""The `v` of every durable record."""

DAY = 86_400_000
"""Times are Unix milliseconds everywhere but in output and in files that people read."""

FACT_KINDS = ("decision", "gotcha", "rule")

ABOUT_THREAD = "thread:"
"""Begins the `about` of a title that is for a whole thread."""

Json = dict[str, Any]


class Failure(Exception):
    """A fault that the user can act on. As text it is one line: the cause, a semicolon and the remedy."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(cause, remedy)
        self.cause, self.remedy = cause, remedy

    def __str__(self) -> str:
        return f"{self.cause}; {self.remedy}" if self.remedy else self.cause


class BadUsage(Failure):
    """An argument that can never work."""


class Busy(Failure):
    """Another process holds a lock."""


# Records


class Message(TypedDict, total=False):
    """One archived line of a thread. docs/formats.md describes the fields."""

    id: str
    role: str
    kind: str
    at: int
    text: str
    context: str
    model: str
    tokens: list[int]
    billing: dict[str, Any]
    cwd: str
    about: str
    tool: str
    action: str
    paths: list[str]
    added: str
    purpose: str
    output: str
    exit: int
    failed: bool
    commits: list[str]
    sidechain: bool
    abandoned: bool


class Header(TypedDict, total=False):
    """What is known of a thread apart from its messages. Later headers add to earlier ones."""

    id: str
    source: str
    native_id: str
    title: str
    name: str
    cwd: str
    root: str
    remote: str
    first_commit: str
    commit: str
    seen: int
    presumed: bool
    branch: str
    pull_request: str
    parent: str
    forked_from: str
    subagent: bool
    scripted: bool
    born: int
    origins: list[str]
    reader: int
    redactor: int
    redacted_again: bool
    author: str
    shared_as: str


class StoredAnchor(TypedDict, total=False):
    """A symbol or a path that a fact names, as it was then. See docs/memory.md."""

    symbol: str
    path: str
    hash: str
    namesakes: list[str]


class FactLine(TypedDict, total=False):
    """A line of a repository's memory: a fact, or the retraction of one. See docs/memory.md."""

    v: int
    id: str
    kind: str
    text: str
    rationale: str
    replaces: str
    at: str
    origin: str
    agent: str
    thread: str
    paths: list[str]
    commands: list[str]
    guard: bool
    cites: str
    anchors: list[StoredAnchor]
    edited: bool
    reviewed: bool
    retracts: str
    restores: bool
    in_favour_of: str


def digest(*parts: str) -> str:
    """Hash strings into the 16 hex digits that every id is made of."""
    return blake2b("\0".join(parts).encode("utf-8", "replace"), digest_size=8).hexdigest()


def thread_id(source: str, native_id: str, scope: str = "") -> str:
    """A thread's lasting id. `scope` is a folder, for agents whose own ids are not unique."""
    return digest(source, native_id, scope) if scope else digest(source, native_id)


def fact_id(kind: str, text: str, replaces: str | None) -> str:
    """A fact's id, which is the same for everyone who records the same thing."""
    return digest(kind, text, replaces or "")


compiled = cache(re.compile)
"""For a pattern that is used often, in a module that must be quick to import."""


def now() -> int:
    """The present time. Whatever depends on the calendar asks here, so that a test can set the clock."""
    return time.time_ns() // 1_000_000


def today() -> date:
    """The present date in the local time zone."""
    return date.fromtimestamp(now() // 1000)


def iso(at: int) -> str:
    """A time as ISO 8601 in UTC."""
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(at // 1000)) + f".{at % 1000:03}Z"


def to_millis(value: object) -> int | None:
    """Read an ISO 8601 time (UTC unless it has a zone) or an epoch number; None if it is neither."""
    if isinstance(value, str):
        if len(value) < 20 and value.isdecimal():
            return to_millis(int(value))
        try:
            moment = datetime.fromisoformat(value)
            millis = int((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() * 1000 + 0.5)
        except (ValueError, OverflowError):
            return None
    elif isinstance(value, int | float) and 1 < value < 1e14:
        millis = int(value if value > 1e11 else value * 1000)
    else:
        return None
    return millis if 0 < millis < 32_000_000_000_000 else None  # Windows cannot format later years.


# Folders and files


def _folder(kind: str) -> Path:
    if home := os.environ.get("CALLIMACHUS_HOME"):
        return _own_folder(home if os.path.isabs(home) else os.path.abspath(os.path.expanduser(home)), kind)
    return _usual_folder(kind, os.environ.get("HOME", ""), os.environ.get(f"XDG_{kind.upper()}_HOME", ""))


@cache
def _own_folder(home: str, kind: str) -> Path:
    return Path(os.path.abspath(home), kind)


_IN_HOME = {
    "linux": {"data": ".local/share", "cache": ".cache", "config": ".config"},
    "darwin": {
        "data": "Library/Application Support",
        "cache": "Library/Caches",
        "config": "Library/Application Support",
    },
}


@cache
def _usual_folder(kind: str, home: str, xdg: str) -> Path:
    """What platformdirs says. The plain cases are decided here, since it is slow to import."""
    if sys.platform in _IN_HOME and home.startswith("/") and not xdg:
        return Path(home, _IN_HOME[sys.platform][kind], "callimachus")
    if sys.platform == "linux" and xdg.startswith("/") and xdg == xdg.strip():
        return Path(xdg, "callimachus")
    import platformdirs

    return Path(getattr(platformdirs, f"user_{kind}_dir")("callimachus", appauthor=False))


def data_dir() -> Path:
    """The folder for all that cannot be derived again: the archive, the journal and snapshots."""
    return _folder("data")


def cache_dir() -> Path:
    """The folder for all that can be derived again."""
    return _folder("cache")


def settings_path() -> Path:
    """The settings file, which need not exist."""
    return _folder("config") / "config.toml"


def disabled() -> bool:
    """Whether the user has switched Callimachus off for this process."""
    return os.environ.get("CALLIMACHUS_DISABLE", "").lower() not in ("", "0", "false", "no")


def private_dir(path: Path) -> Path:
    """Create a folder, and any missing parent, for this user alone."""
    if not path.is_dir():
        private_dir(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
    return path


def stamp(path: str | Path) -> str:
    """A value that changes whenever the file does; empty if there is no file."""
    try:
        return stamp_of(os.stat(path))
    except OSError:
        return ""


def stamp_of(status: os.stat_result) -> str:
    """The stamp of a file whose status has been read already."""
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def decode_text(data: bytes, errors: str = "strict") -> str:
    """Turn a file's bytes into text. A byte order mark, as Windows programs write it, names the encoding."""
    return data.decode(encoding_of(data), errors)


def encoding_of(data: bytes) -> str:
    """UTF-16 if the bytes begin with its byte order mark, and otherwise UTF-8."""
    return "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"


def replace_file(path: Path, data: bytes, *, mode: int = 0o600) -> None:
    """Write a file whole or not at all."""
    with drafting(path, mode) as file:
        file.write(data)


@contextmanager
def drafting(path: Path, mode: int = 0o600) -> Iterator[BinaryIO]:
    """Write a file whole or not at all. An existing file keeps its permissions."""
    with suppress(FileNotFoundError):
        mode = path.stat().st_mode & 0o777
    draft = private_dir(path.parent) / f".{path.name}.{os.urandom(4).hex()}.tmp"
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        _rename(draft, path)
    except OSError as error:
        error.filename = str(path)
        raise
    finally:
        with suppress(OSError):
            draft.unlink()


def _rename(draft: Path, path: Path) -> None:
    for _ in range(100 if sys.platform == "win32" else 0):
        with suppress(PermissionError):  # Windows refuses while a reader or a virus scanner has either open.
            return os.replace(draft, path)
        time.sleep(0.05)
    os.replace(draft, path)
    with suppress(OSError):  # Or a power cut could undo the rename and keep a deletion that relied on it.
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
    return None


def remove_drafts(folder: Path, of: str = "*") -> None:
    """Clear away what killed writers left. The caller holds the lock that guards the folder."""
    for draft in folder.glob(f".{of}.????????.tmp"):
        draft.unlink(missing_ok=True)


def append_file(path: Path, data: bytes, *, flush: bool = True) -> None:
    """Append to a file whose lock the caller holds. Many files reach the disk sooner if flushed together, later."""
    private_dir(path.parent)
    with open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(data)
    if flush:
        flush_file(path)


def flush_file(path: Path) -> None:
    """Wait until a file is on the disk. One that is gone is passed over."""
    with suppress(FileNotFoundError), open(path, "r+b") as file:
        os.fsync(file.fileno())


def _try_lock(descriptor: int) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True


@contextmanager
def lock(name: str, wait: float = 30) -> Iterator[None]:
    """Hold a lock shared by every process and version. The system frees it if its holder dies."""
    path = private_dir(data_dir() / "locks") / name
    access = os.O_RDONLY if os.access(path, os.R_OK) and not os.access(path, os.W_OK) else os.O_RDWR | os.O_CREAT
    descriptor = os.open(path, access, 0o600)  # A folder that has turned read-only can still be backed up.
    try:
        deadline = time.monotonic() + wait
        while not _try_lock(descriptor):
            if time.monotonic() >= deadline:
                raise Busy(f"another Callimachus process holds the {name} lock", "try again when it ends")
            time.sleep(0.02)
        with suppress(OSError):
            os.write(descriptor, b" %-10d" % os.getpid())  # After the first byte, which Windows locks.
        yield
    finally:
        os.close(descriptor)


def lock_holder(name: str) -> int | None:
    """The id of the process that holds a lock, 0 if it is unknown, or None if the lock is free."""
    with suppress(OSError), open(data_dir() / "locks" / name, "rb", buffering=0) as file:
        if not _try_lock(file.fileno()):
            file.seek(1)
            return int(holder) if (holder := file.read(10).strip()).isdigit() else 0
    return None


def machine() -> str:
    """The name under which this machine writes its own archive and journal files."""
    return _machine(data_dir())


@lru_cache
def _machine(folder: Path) -> str:
    path = folder / "machine"
    with lock("machine"):
        name = path.read_text("ascii", "replace").strip() if path.exists() else ""
        if not name.isalnum():
            name = os.urandom(4).hex()
            replace_file(path, f"{name}\n".encode())
    return name


# Settings


class Setting(NamedTuple):
    default: Any
    meaning: str


SETTINGS = {
    "exclude.projects": Setting([], "Folders (or patterns with *) whose threads are never read or shown"),
    "exclude.sources": Setting([], "Agents whose history is never read or shown"),
    "briefing.size": Setting(2500, "Characters in the briefing at a conversation's start; 0 sends none"),
    "embeddings.model": Setting("Xenova/all-MiniLM-L6-v2", "A fastembed model, an ONNX repository or a local folder"),
    "embeddings.cpu_seconds": Setting(120, "CPU seconds an hour that the background pass may spend on embedding"),
    "prompt.recall": Setting(True, "Add earlier work to a prompt that strongly matches it"),
    "engine.name": Setting("", "The engine that model calls go to. Set it with `engine use`, which asks first"),
    "engine.model": Setting("", "Its model"),
    "engine.url": Setting("", "Its address, for an engine that is a server"),
    "engine.command": Setting([], "The program and its arguments, for the engine `program`"),
    "engine.key_variable": Setting("", "The environment variable that holds its key, if not the usual one"),
    "engine.variables": Setting([], "More environment variables that it needs, for Codex to pass to the MCP server"),
    "engine.timeout": Setting(180, "Seconds that one model call may take"),
    "engine.daily_tokens": Setting(500_000, "Tokens a day over all model calls"),
    "distill.auto": Setting(False, "Distil finished threads in the background, and review the facts each week"),
    "distill.daily_threads": Setting(50, "Threads a day that are distilled automatically"),
    "wiki.folder": Setting("", "A folder in which the wiki and a note for each handoff are kept up to date"),
    "errors.recall": Setting(True, "Tell an agent how an error was fixed before, when a command meets it"),
    "memory.share": Setting(True, "Write recorded facts to the repository, and not only to your journal"),
    "memory.language": Setting("", "The language in which models write facts, if not that of the conversation"),
    "sync.target": Setting("", "The git remote or folder that `sync` uses. Set it with `sync TARGET`"),
    "backup.auto": Setting(True, "Make a backup each week in the background, and keep the last two"),
    "backup.folder": Setting("", "The folder for those backups, if not the one beside the data folder"),
    "obsidian.exclude": Setting([], "Folders of a vault (or patterns with *) whose notes are not read"),
    "roots.*": Setting([], "More folders to read for a source, each laid out like the agent's own"),
}
"""A `*` stands for any one name."""


def setting_spec(key: str) -> Setting | None:
    """The definition of a setting, or None for an unknown key."""
    return SETTINGS.get(key) or SETTINGS.get(key.rpartition(".")[0] + ".*")


def check_setting(key: str, value: Any) -> Any:
    """Return the value in the setting's type, or raise ValueError saying what it takes."""
    spec = setting_spec(key)
    if spec is None:
        return value
    if isinstance(spec.default, list):
        value = [value] if isinstance(value, str) else value
        if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
            raise ValueError(f'{key} takes a list of strings, such as ["a", "b"]')
    elif type(value) is not type(spec.default) or (isinstance(value, int) and value < 0):
        wanted = {bool: "true or false", int: "a whole number", str: "a string"}[type(spec.default)]
        raise ValueError(f"{key} takes {wanted}")
    return value


def saved_settings() -> Json:
    """The settings file by dotted key. A bad file is an error, since it may hold exclusions."""
    path = settings_path()
    version = stamp(path)
    return _load_settings(path, version) if version else {}


def parse_settings(data: bytes) -> Json:
    """Parse a settings file into checked values by dotted key."""
    import tomllib

    def flatten(table: Json, prefix: str) -> Iterator[tuple[str, Any]]:
        for name, value in table.items():
            if isinstance(value, dict):
                yield from flatten(value, f"{prefix}{name}.")
            else:
                yield prefix + name, check_setting(prefix + name, value)

    try:
        return dict(flatten(tomllib.loads(decode_text(data)), ""))
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


@lru_cache(maxsize=1)
def _load_settings(path: Path, _version: str) -> Json:
    try:
        return parse_settings(path.read_bytes())
    except UnicodeError:
        raise Failure(f"{path} is not UTF-8 text", "save it again as UTF-8") from None
    except (OSError, ValueError) as error:
        raise Failure(f"cannot use {path}: {error}", "correct the file or move it away") from None


def setting(key: str) -> Any:
    """A setting's saved value, or else its default."""
    spec = setting_spec(key)
    assert spec is not None, key
    return saved_settings().get(key, spec.default)


# Project identity


class Checkout(NamedTuple):
    """A git working tree. `root` is the main one, which all of a repository's worktrees share."""

    top: str
    root: str
    remote: str | None
    branch: str | None
    remotes: tuple[str, ...]
    """All its remotes, with `remote` first."""
    git_folder: str
    """The `.git` folder that its worktrees share."""


def normal_path(path: str) -> str:
    """One spelling for a path from any system: forward slashes, no trailing one, a small drive letter."""
    if path[1:2] == ":" or path.startswith("\\\\"):
        path = path[0].lower() + path[1:].replace("\\", "/")
    return path.rstrip("/") or path


def is_full_path(path: str) -> bool:
    """Whether a path starts at a root or a drive, on this system or another."""
    return path[:1] == "/" or path[1:2] == ":"


def is_within(path: str, folder: str) -> bool:
    """Whether a normal path is the folder or lies below it."""
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def normal_remote(url: str) -> str | None:
    """Reduce every way to write a remote to `host/owner/name`, which also drops its credentials."""
    url = url.strip().strip('"').removeprefix("file://")[:2000]
    if url.startswith("/") or url[1:2] == ":":
        return normal_path(url).removesuffix("/.git")
    found = re.match(r"[\w+]+://(?:[^/]*@)?([^/:]+)(?::\d*)?/([^?#]+)|(?:[^/]*@)?([^/:]+):(?!//)(.+)", url)
    if not found:
        return None
    host, path = filter(None, found.groups())
    return f"{host}/{path.strip('/').removesuffix('.git')}".lower()


def _git_file(*parts: str) -> str:
    try:
        with open(os.path.join(*parts), encoding="utf-8", errors="replace") as file:
            return file.read(1 << 20).strip()
    except (OSError, ValueError):
        return ""


def _remotes(git_dir: str) -> tuple[str, ...]:
    """A repository's remotes, with `origin` first."""
    urls: dict[str, str] = {}
    name = None
    for line in map(str.strip, _git_file(git_dir, "config").splitlines()):
        if line.startswith("["):
            name = line.split('"')[1] if line.startswith('[remote "') else None
        elif name and line.partition("=")[0].strip().lower() == "url":
            urls.setdefault(name, line.partition("=")[2])
    in_order = sorted(urls, key=lambda name: name != "origin")
    return tuple(filter(None, (normal_remote(urls[name]) for name in in_order)))


def _reftable_head(git_dir: str) -> str:
    """The ref that HEAD points to, by the newest table that has it. Empty if HEAD is detached or cannot be read."""
    for name in reversed(_git_file(git_dir, "reftable", "tables.list").split()):
        try:
            with open(os.path.join(git_dir, "reftable", name), "rb") as file:
                head = _head_in_table(file.read(1 << 16))
        except (OSError, IndexError, ValueError):
            return ""
        if head is not None:
            return head
    return ""


def _head_in_table(table: bytes) -> str | None:
    """Read a reftable's first block, as git's `technical/reftable` describes it. Names are sorted, so HEAD is early."""
    start = 24 if table[4] == 1 else 28
    if table[start : start + 1] != b"r":
        return None
    id_size = 32 if table[24:start] == b"s256" else 20
    block = table[: int.from_bytes(table[start + 1 : start + 4])]
    records = io.BytesIO(block[start + 4 : -2 - 3 * int.from_bytes(block[-2:])])

    def number() -> int:
        byte = records.read(1)[0]
        value = byte & 127
        while byte & 128:
            byte = records.read(1)[0]
            value = (value + 1) << 7 | byte & 127
        return value

    name = b""
    while name < b"HEAD" and records.tell() < len(records.getbuffer()):
        shared, (length, kind) = number(), divmod(number(), 8)
        name = name[:shared] + records.read(length)
        number()  # When it was updated.
        value = records.read(number() if kind == 3 else kind * id_size)  # Another ref's name, or up to two ids.
        if name == b"HEAD":
            return value.decode(errors="replace") if kind == 3 else ""
    return None


def find_checkout(folder: str) -> Checkout | None:
    """The working tree that holds a folder, or held it before it vanished. It starts no process."""
    if not os.path.isabs(folder) or "\0" in folder:
        return None
    start = top = os.path.realpath(folder)
    while True:
        git_dir = os.path.join(top, ".git")
        if pointer := _git_file(git_dir).partition("gitdir:")[2].strip():
            git_dir = os.path.normpath(os.path.join(top, pointer))
        if head := _git_file(git_dir, "HEAD"):
            break
        if top == os.path.dirname(top):
            return None
        top = os.path.dirname(top)
    if top != start and top == os.path.realpath(os.path.expanduser("~")):
        return None  # A dotfiles repository would swallow every folder in the home.
    common = _git_file(git_dir, "commondir")
    shared = os.path.realpath(os.path.join(git_dir, common))
    root = top
    if common:  # A linked worktree, of an ordinary repository or of a bare one.
        root = os.path.dirname(shared) if os.path.basename(shared) == ".git" else shared
    if head.endswith("refs/heads/.invalid"):  # With reftable, this file only keeps older versions of git away.
        head = _reftable_head(git_dir)
    branch = head.partition("refs/heads/")[2] or None
    remotes = _remotes(shared)
    return Checkout(normal_path(top), normal_path(root), next(iter(remotes), None), branch, remotes, shared)


# The journal: journal/<machine>/<topic>.jsonl


def json_line(record: Json) -> bytes:
    """A record as one line of JSON in UTF-8."""
    return json.dumps(record, ensure_ascii=False, separators=(",", ":")).encode("utf-8", "replace") + b"\n"


class Topic(NamedTuple):
    """One subject of the journal, with a file of its own. store/journal.py lists them."""

    name: str
    fields: dict[str, Any]
    """The type of each field that its readers rely on. A record may lack any of them, and may have others."""
    not_before: Callable[[], int] | None = None
    """Gives the earliest time that a new record may have, if it has to sort after others whatever the clock says."""


def journal_files(topic: Topic) -> list[Path]:
    """Each machine's file for a topic."""
    folder = data_dir() / "journal"
    names = sorted(os.listdir(folder)) if folder.is_dir() else []
    return [path for name in names if (path := folder / name / f"{topic.name}.jsonl").exists()]


def journal_stamp(topic: Topic) -> str:
    """A value that changes whenever any machine's file on the topic does."""
    return " ".join(map(stamp, journal_files(topic)))


def _has_types(record: Json, fields: dict[str, Any]) -> bool:
    return all(isinstance(value, fields.get(name, object)) for name, value in record.items())


def parse_record(data: bytes, fields: dict[str, Any]) -> Json | None:
    """Parse a journal's line or a snapshot. None if it is torn, of a later format, or has a mistyped field."""
    with suppress(ValueError, RecursionError):
        record = json.loads(data)
        is_ours = isinstance(record, dict) and record.get("v") == FORMAT and isinstance(record.get("at"), str)
        if is_ours and _has_types(record, fields):
            # We escape no surrogate, so one may be half a character, which SQLite refuses.
            return cast(Json, json.loads(json_line(record)) if b"\\ud" in data else record)
    return None


def read_journal(topic: Topic) -> list[Json]:
    """Every machine's readable records on a topic, oldest first."""
    lines = (line for path in journal_files(topic) for line in path.read_bytes().split(b"\n") if line)
    records = (parse_record(line, topic.fields) for line in lines)
    return sorted(filter(None, records), key=lambda record: record["at"])


def write_journal(topic: Topic, records: Sequence[Json]) -> None:
    """Append records, dated now unless they say otherwise. Their text must be redacted already."""
    assert all(_has_types(record, topic.fields) for record in records), f"{topic.name} could not be read back"
    path = data_dir() / "journal" / machine() / f"{topic.name}.jsonl"
    with lock("journal"):
        at, earliest = now(), topic.not_before() if topic.not_before else 0
        dates = {"at": iso(at)} if at >= earliest else {"at": iso(earliest), "recorded": iso(at)}
        data = b"".join(json_line({"v": FORMAT, **dates, **record}) for record in records)
        with suppress(OSError), open(path, "rb") as file:
            file.seek(-1, os.SEEK_END)
            if file.read(1) != b"\n":
                data = b"\n" + data  # A torn line must not take the next record with it.
        append_file(path, data)


# The cache

DAMAGE = (apsw.CorruptError, apsw.NotADBError, apsw.FormatError)
"""What SQLite raises, at any query, over a cache file that has to be rebuilt."""
UNWRITABLE = (OSError, apsw.FullError, apsw.ReadOnlyError, apsw.IOError, apsw.CantOpenError)
"""What a full disk or a read-only folder raises."""


def open_cache(path: Path, schema: str, *, wait: float = 30, reset: bool = False) -> apsw.Connection:
    """Open a cache database, creating it if it is missing. `reset` empties it first, damaged or not."""
    if not reset and path.exists():
        db = connect(path, wait)
        if db.execute("PRAGMA user_version").get == 1:
            return db
        db.close()
    private_dir(path.parent)
    with lock(f"create-{path.stem}", wait):  # Switching a new file to WAL ignores the busy timeout.
        if reset:
            _empty(path, wait)
        db = _connect(path, wait)
        if db.execute("PRAGMA user_version").get != 1:
            _wipe(db)
            db.execute("PRAGMA journal_mode = WAL").fetchall()
            with db:
                db.execute(f"{schema}; PRAGMA user_version = 1")
        return db


def discard_cache(path: Path, schema: str) -> None:
    """Empty a cache, leaving no trace of its text."""
    with closing(open_cache(path, schema, reset=True)) as db:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()


def connect(path: Path, wait: float) -> apsw.Connection:
    """Connect to a cache that exists. On a full disk or in a read-only folder, it is opened for reading only."""
    try:
        return _connect(path, wait)
    except UNWRITABLE:  # Even a reader writes beside the file, unless it is told that nobody else can.
        return apsw.Connection(f"{path.as_uri()}?immutable=1", apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI)


def _connect(path: Path, wait: float) -> apsw.Connection:
    db = apsw.Connection(str(path))
    db.set_busy_timeout(int(wait * 1000))
    # Otherwise a statement that compares a column of a partial index with `?` is compiled again at each use.
    db.config(apsw.SQLITE_DBCONFIG_ENABLE_QPSG, 1)
    try:
        db.execute("PRAGMA synchronous = NORMAL")
    except Exception:
        db.close()
        raise
    return db


def _wipe(db: apsw.Connection) -> None:
    db.config(apsw.SQLITE_DBCONFIG_RESET_DATABASE, 1)
    db.execute("VACUUM")
    db.config(apsw.SQLITE_DBCONFIG_RESET_DATABASE, 0)


def _empty(path: Path, wait: float) -> None:
    """Empty a database in place, which is safe beside its readers; remove it if it is past that."""
    try:
        db = _connect(path, wait)
        try:
            _wipe(db)
        finally:
            db.close()
    except (*DAMAGE, apsw.SQLError, UnicodeError):
        for suffix in ("-wal", "-shm", ""):
            Path(f"{path}{suffix}").unlink(missing_ok=True)
