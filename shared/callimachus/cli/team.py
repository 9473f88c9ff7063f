"""The `team` command."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import TypedDict

from callimachus import core
from callimachus.cli import style, transcript
from callimachus.cli.command import Args, Output, Parser, catch_up, confirmed, index_for, progress_bar
from callimachus.indexing.report import Progress
from callimachus.memory import scope
from callimachus.memory.scope import Scope
from callimachus.upkeep.team import joining, sharing
from callimachus.upkeep.team.exchange import Exchanged, Skipped
from callimachus.upkeep.team.sharing import Offered, TeamStatus

_ACTIONS = """\
join REMOTE: tie this project to a private git remote that is not the code's. share ID...: show what would leave, ask,
and send it. sync: get the teammates' threads, and send what waits. unshare ID...: take threads back. status (the
default): say what is shared. leave: remove the teammates' threads from this machine"""
_OPTIONS = {"name": "join", "branch": "share", "base": "share", "full": "share", "all": "unshare"}
"""The action that each option goes with."""
_WAITING = {"waiting": "waits to be sent", "taking-back": "waits to be taken back"}
_STATES = {**_WAITING, "unusable": "cannot be read on the remote; share it again"}
_SKIPPED_SHOWN = 5
_LEFT_OUT = "such as calls to Callimachus, summaries, or files outside the project"


class Joined(Exchanged):
    author: str


class Shared(TypedDict):
    remote: str
    results: list[Offered]
    shared: bool
    sync: Exchanged | None
    """Null if nothing was sent."""


class Left(TeamStatus):
    """The state before leaving."""

    left: bool


def team_options(parser: Parser) -> None:
    parser.add_argument("action", nargs="?", default="status", choices=tuple(_RUN), metavar="ACTION", help=_ACTIONS)
    parser.add_argument("words", nargs="*", metavar="ARGUMENT", help="the remote, or threads' ids")
    parser.add_argument("--as", dest="name", metavar="NAME", help="join: your name for teammates (default: git's)")
    parser.add_argument(
        "--branch",
        nargs="?",
        const="HEAD",
        metavar="NAME",
        help="share: your threads behind this branch's commits (default: the current branch)",
    )
    parser.add_argument("--base", metavar="REF", help="share: where that branch began (default: the main branch)")
    parser.flag("--full", "share: show every message that would leave")
    parser.flag("--all", "unshare: every thread that you share in this project")
    parser.flag("--dry-run", "share, leave: only show what would happen")
    parser.flag("--yes", "do not ask")


def team(args: Args) -> Output:
    """Carry out the action that was named, for the project of the working folder."""
    for option, action in _OPTIONS.items():
        if getattr(args, option) and args.action != action:
            raise core.BadUsage(f"--{'as' if option == 'name' else option} goes with `team {action}` only")
    if args.dry_run and args.action not in ("share", "leave"):
        raise core.BadUsage("--dry-run goes with `team share` and `team leave` only")
    if args.words and args.action in ("sync", "status", "leave"):
        raise core.BadUsage(f"`team {args.action}` takes no argument", "run it in the project's folder")
    return _RUN[args.action](args, scope.at(os.getcwd()))


def _join(args: Args, here: Scope) -> Output:
    if len(args.words) != 1:
        raise core.BadUsage("`team join` takes one git remote", "such as git@example.com:acme/shop-threads.git")
    with _syncing() as progress:
        joined, done = joining.join(here, args.words[0], args.name, progress)
    data: Joined = {**done, "author": joined.author}
    heading = f"Joined {style.home_relative(joined.url)} as {joined.author}"
    notice = "Nothing of yours leaves until you share it: `callimachus team share ID`, or `team share --branch`."
    return Output(data, lambda: _exchanged_lines(done, heading, "There was nothing new to receive."), notice)


def _syncing() -> AbstractContextManager[Progress | None]:
    catch_up()  # Whatever --no-refresh says: what was forgotten must be erased before anything is sent.
    return progress_bar("Indexing history", 8 << 20)


def _synced(here: Scope, outbox: dict[str, bytes]) -> Exchanged:
    with _syncing() as progress:
        return sharing.sync(here, outbox, progress)


def _sync(_: Args, here: Scope) -> Output:
    done = _synced(here, {})
    return Output(done, lambda: _exchanged_lines(done))


def _exchanged_lines(done: Exchanged, heading: str = "", if_nothing: str = "Nothing is new.") -> Iterator[str]:
    yield heading or f"Synced with {style.home_relative(done['remote'])}"
    parts = {
        "sent": style.first_few([id[:8] for id in done["sent"]], 8),
        "taken back": style.first_few([id[:8] for id in done["taken_back"]], 8),
        "received": done["received"] and style.counted(done["received"], "thread"),
        "removed": done["removed"] and f"{style.counted(done['removed'], 'thread')} that the remote no longer offers",
    }
    yield from [f"  {label:<11}{text}" for label, text in parts.items() if text] or [f"  {if_nothing}"]
    yield from _skipped_lines(done["skipped"])
    if done["in_history"]:
        yield "The remote allows no forced push, so its earlier commits still hold what was taken back or replaced."


def _skipped_lines(skipped: list[Skipped]) -> Iterator[str]:
    for each in skipped[:_SKIPPED_SHOWN]:
        yield f"  {'skipped':<11}{each['file']}: {each['problem']}"
    if skipped[_SKIPPED_SHOWN:]:
        yield f"  {'skipped':<11}{len(skipped) - _SKIPPED_SHOWN:,} more, which --json lists"


def _share(args: Args, here: Scope) -> Output:
    if args.base and not args.branch:
        args.branch = "HEAD"
    if not args.words and not args.branch:
        raise core.BadUsage("no thread is named", "give ids from `callimachus recent --project .`, or --branch")
    url = joining.require(here).url
    with index_for(args) as db:
        offer = sharing.offer(db, here, args.words, args.branch, args.base, full=args.full)

    def preview() -> Iterator[str]:
        for thread in offer.threads:
            yield from _offered_lines(thread)
        yield from offer.notes
        if offer.threads:
            yield f"Everyone who can read {style.home_relative(url)} can read and keep this."

    question = "Share this?" if args.full else "To read every word first, say no and add --full.\nShare this?"
    is_agreed = bool(offer.threads) and confirmed(args, question, preview())
    done = _synced(here, offer.parcels) if is_agreed else None
    data: Shared = {"remote": url, "results": offer.threads, "shared": is_agreed, "sync": done}

    def lines() -> Iterator[str]:
        if args.yes or not is_agreed:
            yield from preview()
        if done:
            yield from _exchanged_lines(done)

    if done and not done["sent"]:
        notice = "The remote has this already."
    elif is_agreed:
        notice = "Teammates get this at their next `team sync`. What is said later stays here until you share again."
    else:
        notice = "Nothing was shared. Add --yes to share this." if offer.threads else "Nothing was shared."
    return Output(data, lines, " ".join([*(offer.notes if args.json else ()), notice]))


def _offered_lines(thread: Offered) -> Iterator[str]:
    yield from style.heading(thread)
    amounts = {
        "prompt": thread["prompts"],
        "answer": thread["answers"],
        "tool call": thread["tool_calls"],
        "subagent": thread["subagents"],
    }
    leaving = ", ".join(style.counted(count, noun) for noun, count in amounts.items() if count)
    yield f"{style.label('leaves')}{leaving} ({max(1, round(thread['bytes'] / 1000)):,} KB)"
    staying = [
        thread["left_out"] and f"{style.counted(thread['left_out'], 'message')} ({_LEFT_OUT})",
        thread["masked"] and f"the words of your unshared facts, in {style.counted(thread['masked'], 'place')}",
    ]
    if any(staying):
        text = "; ".join(str(part) for part in staying if part)
        yield from style.wrapped(text, style.label("stays"), style.MARGIN)
    yield from transcript.message_lines(thread, thread["messages"])
    yield ""


def _unshare(args: Args, here: Scope) -> Output:
    if bool(args.words) == args.all:
        raise core.BadUsage("`team unshare` takes threads' ids, or --all", "`callimachus team status` lists them")
    if args.all:
        with _syncing() as progress:
            done = sharing.take_back_all(here, progress)
    else:
        with index_for(args) as db:
            outbox = sharing.to_take_back(db, here, args.words)
        done = _synced(here, outbox)
    notice = "Teammates lose it at their next `team sync`. A clone or a copy that someone has made keeps it."
    return Output(done, lambda: _exchanged_lines(done), notice if done["taken_back"] else None)


def _status(args: Args, here: Scope) -> Output:
    with index_for(args) as db:
        state = sharing.status(db, here)
    if state["remote"] is None:
        return Output(state, list, f"This project has no team; {joining.advice_without_team()}.")

    def lines() -> Iterator[str]:
        synced = f"last synced {style.when(state['last_sync'])}" if state["last_sync"] else "never synced"
        yield f"{style.home_relative(state['remote'] or '')}, as {state['author']}, {synced}"
        yield from ("", style.bold(f"You share {style.counted(len(state['results']), 'thread')}"))
        for thread in state["results"]:
            note = _STATES.get(thread["state"], "has gone on since; share it again" if thread["has_gone_on"] else "")
            title = style.one_line(thread["title"] or "(not on this machine)", style.width() - 12 - len(note))
            yield f"{style.short(thread['id'])}  {title}  {style.dim(note)}".rstrip()
        yield from ("", style.bold(f"Teammates share {style.counted(_received(state), 'thread')}"))
        rows = [(each["author"], each["threads"], style.when(each["updated_at"])) for each in state["teammates"]]
        yield from style.table(("author", "threads", "latest"), rows)
        yield from _skipped_lines(state["skipped"])

    is_waiting = any(thread["state"] in _WAITING for thread in state["results"])
    return Output(state, lines, "`callimachus team sync` sends what waits." if is_waiting else None)


def _received(state: TeamStatus) -> int:
    return sum(teammate["threads"] for teammate in state["teammates"])


def _leave(args: Args, here: Scope) -> Output:
    url = style.home_relative(joining.require(here).url)
    with index_for(args) as db:
        state = sharing.status(db, here)
    preview = [f"Leaving {url} removes {style.counted(_received(state), 'thread')} of teammates from this machine."]
    if staying := sum(thread["state"] != "waiting" for thread in state["results"]):
        preview.append(
            f"The remote keeps {style.counted(staying, 'thread')} of yours, which `forget` will no longer take back. "
            "To take yours back, run `callimachus team unshare --all` first."
        )
    left = confirmed(args, "Leave?", preview)
    if left:
        joining.leave(here)
    data: Left = {**state, "left": left}
    notice = "Left." if left else "Nothing was changed. Add --yes to leave."
    return Output(data, lambda: preview if args.yes or not left else [], notice)


_RUN = {"join": _join, "share": _share, "sync": _sync, "unshare": _unshare, "status": _status, "leave": _leave}
