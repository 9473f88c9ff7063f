"""install, install status and install uninstall."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from callimachus import core
from callimachus.cli import style
from callimachus.cli.command import Args, Output, Parser, agrees, catch_up, confirmed
from callimachus.hosts.install import stage
from callimachus.hosts.install.plan import FAILED, INSTALLED, NOT_INSTALLED, REMOVED, InstallPlan
from callimachus.store import index, thread_rows, vectors

if TYPE_CHECKING:
    from callimachus.cli.schemas import shapes


_STATES = {NOT_INSTALLED: "not wired", INSTALLED: "wired", REMOVED: "unwired"}
"""Beside an agent's name, the JSON's words would seem to be about the agent itself."""


def install_options(parser: Parser) -> None:
    parser.add_argument("action", nargs="?", choices=("status", "uninstall"), help="leave it out to install")
    parser.add_argument("--only", action="append", default=[], metavar="AGENT", help="only this agent (repeatable)")
    parser.flag("--dry-run", "only show the plan")
    parser.flag("--yes", "do not ask")
    parser.flag("--embed", "also download the model for search by meaning")


def install(args: Args) -> Output:
    only = [name.strip() for names in args.only for name in names.split(",")]
    plan = InstallPlan(only, removing=args.action == "uninstall")
    if args.action == "status":
        return Output(_data(plan), lambda: _lines(plan, ""), None if plan.jobs else "No agent was found.")
    preview = list(_preview(plan))
    # The demo's home is made up, but the agents on PATH are real.
    if plan.has_work() and not args.demo and confirmed(args, "Go ahead?", preview):
        output = _carry_out(plan, args)
    else:
        unapplied: shapes.Installed = {**_data(plan), "applied": False}
        output = Output(unapplied, lambda: preview, _why_unchanged(plan, args))
    if failed := [job.setup.host.label for job in plan.jobs if job.state == FAILED]:
        output.show(as_json=args.json)
        raise core.Failure(f"failed for {', '.join(failed)}", "the report gives the cause and the remedy")
    return output


def _why_unchanged(plan: InstallPlan, args: Args) -> str:
    if args.demo:
        return "The demo only shows the plan."
    if not plan.has_work():
        return "Nothing to remove." if plan.removing else "No agent can be wired. To name one, use --only."
    if args.dry_run:
        return "Nothing was changed. To go ahead, run this with --yes and without --dry-run."
    return "Nothing was changed. To go ahead, run this with --yes."


def _carry_out(plan: InstallPlan, args: Args) -> Output:
    next_steps = _uninstall(plan) if plan.removing else _install(plan, args)
    applied: shapes.Installed = {**_data(plan), "applied": True}
    lines = list(_lines(plan, "removed" if plan.removing else "added"))
    if args.json:
        return Output(applied, lambda: lines, " ".join(next_steps))
    return Output(applied, lambda: [*lines, "", *next_steps])  # A notice is dim, and these must not be overlooked.


def _install(plan: InstallPlan, args: Args) -> list[str]:
    """Wire the agents and index their history. Returns what to tell the user afterwards."""
    if sys.stderr.isatty():
        style.warn("wiring the agents and preparing their environments; the first time takes a minute")
    plan.carry_out()
    notices = []
    if not args.no_refresh and not core.disabled():
        try:
            catch_up(wait=20)
            with closing(index.open_index()) as db:
                total = thread_rows.count_shown(db)
            notices.append(f"The index holds {style.counted(total, 'thread')}.")
        except core.Failure as error:  # The wiring stands, and the user must still get its report.
            notices.append(f"History is not indexed yet: {error}.")
        notices += _offer_embedding(args)
    if not shutil.which("callimachus"):
        notices.append("To have the `callimachus` command on your PATH, run `uv tool install .` in the clone.")
    return [*notices, "Restart any agent that is running.", *plan.advice()]


def _offer_embedding(args: Args) -> list[str]:
    """Offer search by meaning. --yes does not cover its download: only --embed or an answer starts that."""
    if vectors.model_in_use():
        return []
    question = "Also search by meaning? That downloads a 23 MB model from huggingface.co, and then runs locally."
    may_ask = not args.yes and not args.json and sys.stdin.isatty()
    if not (args.embed or (may_ask and agrees(question))):
        return ["To search by meaning too, run `callimachus embed`."]
    from callimachus.indexing.embed import embed

    try:
        left = embed(download=True, cpu_seconds=10)["threads_left"]
    except core.Failure as error:
        return [f"Search by meaning is not on: {error}."]
    if left:
        return ["Search by meaning is on. Older threads follow in the background."]
    return ["Search by meaning is on."]


def _uninstall(plan: InstallPlan) -> list[str]:
    plan.carry_out()
    return [f"Your archive and journal stay in {_shown(core.data_dir())}, and the index in {_shown(core.cache_dir())}."]


def _shown(path: Path) -> str:
    return style.home_relative(path.as_posix())


def _data(plan: InstallPlan) -> shapes.Wiring:
    results: list[shapes.AgentWiring] = [
        {
            "agent": job.setup.host.name,
            "state": job.state,
            "changes": [{"what": step.what, "path": str(step.path)} for step in job.steps],
            "problem": str(job.failure) if job.failure else None,
        }
        for job in plan.jobs
    ]
    return {"results": results, "plugin": str(stage.folder()), "uv": None if plan.needs_uv else plan.uv}


def _lines(plan: InstallPlan, verb: str) -> Iterator[str]:
    """Each agent's state and, if there is a verb to put before them, its steps."""
    for job in plan.jobs:
        yield f"{style.bold(job.setup.host.label.ljust(12))} {_STATES.get(job.state, job.state)}"
        if job.failure:
            yield f"  {style.one_line(str(job.failure))}"
        elif verb:
            yield from (f"  {verb} {step.what}: {_shown(step.path)}" for step in job.steps)


def _preview(plan: InstallPlan) -> Iterator[str]:
    yield from _lines(plan, "remove" if plan.removing else "add")
    if plan.removing and stage.folder().exists():
        yield f"Once no agent uses it, remove {_shown(stage.folder())}."
    if not plan.removing and plan.workable():
        if plan.needs_uv:
            yield f"uv was not found: install it from PyPI into {_shown(plan.uv_folder)}."
        if not plan.is_staged:
            yield f"Copy the plugin to {_shown(stage.folder())}."
        yield f"Download its Python packages, and index your agents' history into {_shown(core.data_dir())}."
