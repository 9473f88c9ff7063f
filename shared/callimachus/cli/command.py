"""What commands share: their options, catching up with new history, asking first, and printing a result."""

import argparse
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any, NamedTuple, NoReturn

from callimachus import core, sources
from callimachus.cli import style
from callimachus.indexing.recovery import explain
from callimachus.indexing.refresh import refresh
from callimachus.indexing.report import IndexReport, Progress
from callimachus.store import index
from callimachus.store.index import Db
from callimachus.threads import clones, projects
from callimachus.threads.filters import Filters, moment

Args = argparse.Namespace

SCHEMA_VERSION = 1
_INDEXING_TIMEOUT = 20
"""Seconds for which a read command waits for another process's indexing before it answers anyway."""
_BYTES_WORTH_A_BAR = 8 << 20
_SHORT_ID = r"\b[0-9a-f]{8}\b"


class Unstated(int):
    """A default that a command can tell from the same number typed by the user."""


class Output(NamedTuple):
    """A command's result, in both of its forms."""

    data: Mapping[str, Any]
    """What --json prints."""
    lines: Callable[[], Iterable[str]]
    """Makes what a person reads. It is not called under --json."""
    notice: str | None = None
    """Guidance, which follows either form."""
    hint: str = ""
    """For a person only: the command that takes the ids in the lines. It is left out if they hold none."""

    def show(self, *, as_json: bool, paged: bool = True) -> None:
        """Print the result on stdout."""
        if as_json:
            print(self._json())
            return
        if paged and sys.stdout.isatty():
            from callimachus.cli import pager

            pager.show(self._text())
            return
        for line in self._text():
            print(line)

    def _text(self) -> Iterator[str]:
        has_ids = False
        for line in self.lines():
            has_ids = has_ids or bool(self.hint and core.compiled(_SHORT_ID).search(style.clean(line)))
            yield line
        if self.notice:
            yield style.dim(style.clean(self.notice))
        if has_ids:
            yield style.dim(self.hint)

    def _json(self) -> str:
        printed = {"schema_version": SCHEMA_VERSION, **self.data}
        if self.notice:
            printed["notice"] = self.notice
        text = json.dumps(printed, ensure_ascii=False, check_circular=False)
        if text.isascii():
            return text
        # JSON leaves these control characters as they are, and a terminal would obey them.
        return text.translate({code: f"\\u{code:04x}" for code in range(127, 160)})


class _Formatter(argparse.RawDescriptionHelpFormatter):
    def __init__(self, prog: str) -> None:
        super().__init__(prog, max_help_position=28, width=style.width())  # Its own way imports shutil.


class Parser(argparse.ArgumentParser):
    """One command's arguments. It starts with the options that every command takes."""

    def __init__(self, name: str, summary: str, example: str) -> None:
        super().__init__(
            prog=f"callimachus {name}",
            description=f"{summary}.",
            epilog=f"example:\n  callimachus {example}",
            formatter_class=_Formatter,
            allow_abbrev=False,
        )
        self.free_text = ""
        self.flag("--json", "print one JSON object")
        self.add_argument(
            "--json-version", type=_json_version, metavar="N", help="like --json, but fail unless the format is N"
        )
        self.flag("--demo", "use a small made-up history in a throwaway folder")
        self.flag("--no-refresh", "do not catch up with new history first")
        self.flag("--no-pager", "print long output without a pager")

    def error(self, message: str) -> NoReturn:
        """Raise bad usage as our own error, where argparse would print it and exit."""
        raise core.BadUsage(message, f"see `{self.prog} --help`")

    def flag(self, name: str, help: str, *aliases: str) -> None:
        """Add an option that takes no value."""
        self.add_argument(*aliases, name, action="store_true", help=help)

    def text(self, name: str, help: str, *, optional: bool = False) -> None:
        """Add words that are joined into one text, or None. It may begin with dashes, as a pasted error does."""
        self.free_text = name
        self.add_argument(name, nargs="*" if optional else "+", metavar=name.upper(), help=help)

    def limit(self, default: int) -> None:
        """Add -n."""
        self.add_argument(
            "-n",
            "--limit",
            type=positive,
            default=Unstated(default),
            metavar="N",
            help=f"at most N (default {default})",
        )

    def project(self, help: str = "only this project: a folder, a name or a remote") -> None:
        """Add --project."""
        self.add_argument("--project", metavar="PROJECT", help=help)

    def filters(self, limit: int) -> None:
        """Add the options that narrow a list of threads, which `filters_of` reads."""
        self.limit(limit)
        self.add_argument("--source", action="append", default=[], metavar="NAME", help="only this agent (repeatable)")
        self.project()
        self.add_argument("--since", metavar="WHEN", help="days (30), a span (12h, 2w) or a date (2026-03-01)")
        self.add_argument("--until", metavar="WHEN", help="the other end, in the same forms")
        self.add_argument("--branch", metavar="NAME", help="only this git branch, or those that fit a glob (fix/*)")
        self.add_argument("--type", metavar="TYPE", help="only distilled threads of this type, such as bugfix")
        self.flag("--subagents", "show subagents as threads of their own")
        self.flag("--starred", "only starred threads")
        self.add_argument("--tag", help="only threads with this tag")

    def read(self, words: list[str]) -> Args:
        """Parse the words after the command's name. Options may stand anywhere before a `--`."""
        if self.free_text:  # A leading space keeps argparse from taking such text for an option.
            words = [f" {word}" if _is_dashed_text(word) else word for word in words]
        has_options = "--" not in words and any(word.startswith("-") for word in words)
        args = self.parse_intermixed_args(words) if has_options else self.parse_args(words)
        args.json = args.json or args.json_version is not None
        if self.free_text:
            text = getattr(args, self.free_text)
            setattr(args, self.free_text, " ".join(text).strip() if text else None)
        return args


def _is_dashed_text(word: str) -> bool:
    """Whether a word starts with a dash but cannot be an option, like `->` or `--- FAIL`."""
    if not word.startswith("-") or word == "--":
        return False
    name = word.partition("=")[0]
    return name.startswith("---") or not name.replace("-", "").isalnum()


def positive(text: str) -> int:
    """Parse an argument that must be a whole number above 0."""
    if not text.isdecimal() or not 0 < int(text) < 1 << 31:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _json_version(text: str) -> int:
    """Refuse a format that we cannot print, before the command has done anything."""
    if positive(text) > SCHEMA_VERSION:
        cause = f"this Callimachus prints version {SCHEMA_VERSION} of the JSON format, and not version {text}"
        raise core.BadUsage(cause, f"upgrade it, or ask for `--json-version {SCHEMA_VERSION}`")
    return int(text)


def filters_of(db: Db, args: Args) -> Filters:
    """The filters that the options of `Parser.filters` ask for."""
    return Filters(
        sources=[sources.named(name.strip()).name for names in args.source for name in names.split(",")],
        project=None if args.project is None else projects.find(db, args.project),
        since=None if args.since is None else moment(args.since),
        subagents=args.subagents,
        starred=args.starred,
        tag=args.tag,
        until=None if args.until is None else moment(args.until, end=True),
        branch=args.branch,
        type=args.type,
    ).checked()


@contextmanager
def progress_bar(label: str, smallest: int = 0) -> Iterator[Progress | None]:
    """Show progress on a terminal. The bar appears only for a total over `smallest`, since rich is slow to import."""
    bar: Any = None

    def advance(done: int, total: int) -> None:
        nonlocal bar
        if bar is None and total > smallest:
            from rich.console import Console
            from rich.progress import Progress as Bar

            bar = Bar(console=Console(stderr=True), transient=True, refresh_per_second=5)
            bar.add_task(label)
            bar.start()
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done, total=total)

    try:
        yield advance if sys.stderr.isatty() else None
    finally:
        if bar is not None:
            bar.stop()


def catch_up(*, rebuild: bool = False, wait: float = float("inf")) -> IndexReport:
    """Index new history, with a progress bar. Raises Busy if another process indexes for over `wait` seconds."""
    from_scratch = rebuild or not index.path().exists()
    with progress_bar("Indexing history", 0 if from_scratch else _BYTES_WORTH_A_BAR) as progress:
        try:
            return refresh(progress, rebuild=rebuild, wait=0.5)
        except core.Busy:
            if sys.stderr.isatty():
                style.warn("waiting for another process, which is indexing")
            return refresh(progress, rebuild=rebuild, wait=wait)


def warn_of_idle_settings() -> None:
    """Name each entry of the settings file that has no effect."""
    if not core.saved_settings():
        return  # With no settings, a search is spared the import.
    from callimachus.store import settings

    for warning in settings.warnings():
        style.warn(warning)


@contextmanager
def index_for(args: Args) -> Iterator[Db]:
    """Open the index, caught up unless the user said not to. One that was never built is built regardless."""
    warn_of_idle_settings()
    if args.no_refresh:  # Catching up does it otherwise.
        clones.note_working_folder()
    with closing(index.open_index()) as db:
        if not args.no_refresh or not index.get_meta(db, "indexed_at"):
            _catch_up_or_warn(db)
        yield db


def _catch_up_or_warn(db: Db) -> None:
    """An index that is behind can still answer, so most faults are only a warning."""
    try:
        problems = catch_up(wait=_INDEXING_TIMEOUT)["problems"]
    except core.Busy:
        style.warn("another process is still indexing, so the newest history may be missing")
    except core.UNWRITABLE as error:
        if not index.get_meta(db, "indexed_at"):
            raise
        style.warn(f"the newest history is missing: {explain(error)}")
    else:
        if problems:
            style.warn(f"skipped in {style.first_problem(problems)}. The rest is indexed.")


def agrees(question: str) -> bool:
    """Ask a question on stderr. Any answer but yes is a no."""
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def confirmed(args: Args, question: str, preview: Iterable[str]) -> bool:
    """Whether to go ahead: with --yes, or if someone at a terminal agrees.

    With --dry-run, or with nobody to ask, it is False and the caller shows only the preview. A refusal is a Failure.
    """
    if getattr(args, "dry_run", False):
        return False
    if args.yes:
        return True
    if args.json or not sys.stdin.isatty():
        return False
    if not agrees("\n".join([*preview, question])):
        raise core.Failure("cancelled", "nothing was changed")
    return True
