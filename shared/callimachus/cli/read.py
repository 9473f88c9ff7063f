"""cat: read a thread, or whatever else an id stands for."""

from __future__ import annotations

import os

from callimachus import core
from callimachus.cli import style, transcript
from callimachus.cli.command import Args, Output, Parser, index_for, positive
from callimachus.store.index import Db
from callimachus.threads import conversation, listing, snapshots

_AROUND_BUDGET = 8000
"""The characters that --around shows when no --budget is given."""


def cat_options(parser: Parser) -> None:
    help = "a thread's id, a unique start of it, or the agent's own id; or that of a fact, a TODO or a snapshot"
    parser.add_argument("id", metavar="ID", help=help)
    parser.add_argument(
        "--budget", type=positive, metavar="CHARS", help="keep what matters most in this many characters"
    )
    parser.add_argument("--around", metavar="MESSAGE", help="centre on the message with this id")
    parser.flag("--no-tools", "leave out the tool calls")


def cat(args: Args) -> Output:
    """Show a thread, whole or cut to a budget."""
    with index_for(args) as db:
        budget = args.budget or (_AROUND_BUDGET if args.around else None)
        if listing.matching(db, args.id):
            number, until = listing.find(db, args.id), None
        elif snapshot := _snapshot(args.id):
            number, until = listing.find(db, snapshot["thread"]), core.to_millis(snapshot["at"])
        else:
            return _fact(db, args.id)
        thread = conversation.read(db, number, budget, args.around, until, tools=not args.no_tools)
    notice = None
    if thread["omitted"]:
        notice = f"Left out: {style.counted(thread['omitted'], 'message')}. Raise --budget, or use --around."
    elif not thread["messages"] and not args.no_tools:
        notice = "Its archive file cannot be read. `callimachus index` restores it if the agent still has it."
    short = thread["id"][:8]
    hint = (
        f"`callimachus cat {short} --around MESSAGE` centres on a message, and `callimachus resume {short}` carries on."
    )
    return Output(thread, lambda: transcript.lines(thread), notice, hint)


def _snapshot(id: str) -> core.Json | None:
    found = [record for record in snapshots.records() if id and record["id"].startswith(id.lower())]
    return dict(found[0]) if len(found) == 1 else None


def _fact(db: Db, id: str) -> Output:
    """Show the fact of this project, or the TODO, that an id names. With neither, fail as for an unknown thread."""
    from callimachus.cli.facts import fact_lines
    from callimachus.memory import scope, todos
    from callimachus.memory.editor import Editor

    found = Editor(scope.at(os.getcwd())).matching(id)
    found += [todo for todo in todos.open_todos(db, None, since=1) if id and todo["id"].startswith(id.lower())]
    if len(found) != 1:
        raise core.Failure(
            f"no thread has the id {id!r}", "`callimachus recent` and `search` show ids, and `memory` shows facts"
        )
    [fact] = found
    notice = f"`callimachus cat {fact['thread'][:8]}` reads the thread that it came from." if fact["thread"] else None
    return Output(fact, lambda: fact_lines(fact, quotes=True), notice)
