"""hook and mcp. Answering an event goes straight from `main` to the hooks, ahead of any parsing that could fail."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import TYPE_CHECKING

from callimachus import core
from callimachus.cli.command import Args, Output, Parser, index_for

if TYPE_CHECKING:
    from callimachus.cli.schemas import shapes


def hook_options(parser: Parser) -> None:
    parser.add_argument("--for", dest="host", default="claude-code", metavar="HOST", help="the agent that is calling")
    parser.add_argument("--event", metavar="NAME", help="the event, for a host that does not name it on stdin")
    parser.flag("--explain", "show what a conversation that starts here is told, or why nothing")
    parser.add_argument("prompt", nargs="*", metavar="PROMPT", help="with --explain, show what is added to this prompt")
    parser.flag("--mute", "add nothing to conversations in this repository")
    parser.flag("--unmute", "undo --mute")


def hook(args: Args) -> Output:
    """--explain, --mute and --unmute. A host's own call never comes here."""
    from callimachus.hosts import agents
    from callimachus.hosts.context import explaining, muting
    from callimachus.memory import scope

    if core.disabled():
        nothing: shapes.Briefing = {"context": "", "reason": "CALLIMACHUS_DISABLE is set"}
        return Output(nothing, list, "CALLIMACHUS_DISABLE is set.")
    if args.mute or args.unmute:
        here = scope.at(os.getcwd())
        muting.mute(here, args.mute)
        notice = "is muted. Its history is still indexed." if args.mute else "is no longer muted."
        muted: shapes.Muted = {"project": here.root, "muted": args.mute}
        return Output(muted, list, f"{here.root} {notice}")
    if not args.no_refresh:
        with suppress(core.Failure), index_for(args):  # What stops a pass is then given as the reason.
            pass
    host = agents.named_for_hook(args.host)
    if args.prompt:
        context, reason = explaining.prompt(host, os.getcwd(), " ".join(args.prompt))
    else:
        context, reason = explaining.start(host, os.getcwd())
    if not context:
        notice = f"Nothing would be sent: {reason}."
    elif reason:
        notice = f"{len(context):,} characters: {reason}."
    else:
        notice = f"{len(context):,} characters."
    told: shapes.Briefing = {"context": context, "reason": reason}
    return Output(told, context.splitlines, notice)


def mcp_options(parser: Parser) -> None:
    parser.add_argument("--for", dest="host", metavar="HOST", help="the agent that is calling")
    parser.flag("--lean", "offer only the essential tools, for hosts that load every tool up front")
    parser.flag("--read-only", "serve history and shared facts to a reader, who can change and spend nothing")
    parser.add_argument(
        "--project", action="append", default=[], metavar="PROJECT", help="with --read-only: only this (repeatable)"
    )


def mcp(args: Args) -> None:
    """Serve MCP on stdin and stdout."""
    from callimachus.hosts.server import serve

    if args.project and not args.read_only:
        raise core.BadUsage("--project goes with --read-only", "to say where an agent works, set CALLIMACHUS_PROJECT")
    only = [] if core.disabled() else [_folder_of(args, project) for project in args.project]
    serve(args.host, lean=args.lean, read_only=args.read_only, only=only)


def _folder_of(args: Args, project: str) -> str:
    from callimachus.cli.facts import scope_of

    return scope_of(Args(**{**vars(args), "project": project})).folder
