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
from callimachus.hosts.install import stage, uv
from callimachus.hosts.install.plan import Plan
from callimachus.store import index, vectors

if TYPE_CHECKING:
    from callimachus.cli.schemas import shapes


_STATES = {"not installed": "not wired", "installed": "wired", "removed": "unwired"}
"""Beside an agent's name, the JSON's words would seem to be about the agent itself."""


def install_options(parser: Parser) -> None:
    parser.add_argument("action", nargs="?", choices=("status", "uninstall"), help="leave it out to install")
    parser.add_argument("--only", action="append", default=[], metavar="AGENT", help="only this agent (repeatable)")
    parser.flag("--dry-run", "only show the plan")
    parser.flag("--yes", "do not ask")
    parser.flag("--embed", "also download the model for search by meaning")


def install(args: Args) -> Output:
    removing = args.action == "uninstall"
    plan = Plan([name.strip() for names in args.only for name in names.split(",")], removing=removing)
    if args.action == "status":
        notice = None if plan.jobs else "No agent was found."
        return Output(_data(plan), lambda: _lines(plan, ""), notice)
    preview = list(_preview(plan, removing=removing))
    wanted = any(job.steps for job in plan.jobs) or stage.folder().exists() if removing else bool(plan.workable())
    # The demo's home is made up, but the agents on PATH are real.
    done = wanted and not args.demo and confirmed(args, "Go ahead?", preview)
    if done:
        next_steps = _uninstall(plan) if removing else _install(plan, args)
        notice = " ".join(next_steps)
    elif args.demo:
        notice = "The demo only shows the plan."
    elif wanted:
        notice = f"Nothing was changed. To go ahead, run this with --yes{' and without --dry-run' * args.dry_run}."
    else:
        notice = "Nothing to remove." if removing else "No agent can be wired. To name one, use --only."
    lines = list(_lines(plan, "removed" if removing else "added")) if done else preview
    data: shapes.Installed = {**_data(plan), "applied": done}
    if done and not args.json:  # These must not be overlooked, as a dim notice is.
        lines, notice = [*lines, "", *next_steps], None
    output = Output(data, lambda: lines, notice)
    if failed := [job.host.label for job in plan.jobs if job.state == "failed"]:
        output.show(as_json=args.json)
        raise core.Failure(f"failed for {', '.join(failed)}", "the report gives the cause and the remedy")
    return output


def _install(plan: Plan, args: Args) -> list[str]:
    if sys.stderr.isatty():
        style.warn("wiring the agents and preparing their environments; the first time takes a minute")
    with core.lock("install"):
        plan.install()
    notices = []
    if not args.no_refresh and not core.disabled():
        try:
            catch_up(wait=20)
            with closing(index.open_index()) as db:
                total = db.execute("SELECT count(*) FROM threads WHERE size > 0").get
            notices.append(f"The index holds {style.counted(total, 'thread')}.")
        except core.Failure as error:  # The wiring stands, and the user must still get its report.
            notices.append(f"History is not indexed yet: {error}.")
        notices += _offer_embedding(args)
    if not shutil.which("callimachus"):
        notices.append("To have the `callimachus` command on your PATH, run `uv tool install .` in the clone.")
    advice = [job.host.advice for job in plan.workable() if job.steps and job.host.advice]
    return [*notices, "Restart any agent that is running.", *advice]


def _offer_embedding(args: Args) -> list[str]:
    """--yes does not cover a download, so only --embed or an answer at the terminal starts one."""
    if vectors.model_in_use():
        return []
    question = "Also search by meaning? That downloads a 23 MB model from huggingface.co, and then runs locally."
    if not (args.embed or (not args.yes and not args.json and sys.stdin.isatty() and agrees(question))):
        return ["To search by meaning too, run `callimachus embed`."]
    from callimachus.indexing.embed import embed

    try:
        left = embed(download=True, cpu_seconds=10)["threads_left"]
    except core.Failure as error:
        return [f"Search by meaning is not on: {error}."]
    return ["Search by meaning is on." + " Older threads follow in the background." * bool(left)]


def _uninstall(plan: Plan) -> list[str]:
    with core.lock("install"):
        plan.uninstall()
    return [f"Your archive and journal stay in {_shown(core.data_dir())}, and the index in {_shown(core.cache_dir())}."]


def _shown(path: Path) -> str:
    return style.home_relative(path.as_posix())


def _data(plan: Plan) -> shapes.Wiring:
    results: list[shapes.AgentWiring] = [
        {
            "agent": job.host.name,
            "state": job.state,
            "changes": [{"what": step.what, "path": str(step.path)} for step in job.steps],
            "problem": job.problem,
        }
        for job in plan.jobs
    ]
    return {"results": results, "plugin": str(stage.folder()), "uv": None if plan.needs_uv else plan.uv}


def _lines(plan: Plan, verb: str) -> Iterator[str]:
    for job in plan.jobs:
        yield f"{style.bold(job.host.label.ljust(12))} {_STATES.get(job.state, job.state)}"
        if job.problem:
            yield f"  {style.one_line(job.problem)}"
        elif verb:
            yield from (f"  {verb} {step.what}: {_shown(step.path)}" for step in job.steps)


def _preview(plan: Plan, *, removing: bool) -> Iterator[str]:
    yield from _lines(plan, "remove" if removing else "add")
    if removing and stage.folder().exists():
        yield f"Once no agent uses it, remove {_shown(stage.folder())}."
    if not removing and plan.workable():
        if plan.needs_uv:
            yield f"uv was not found: install it from PyPI into {_shown(uv.private_folder(core.data_dir()))}."
        if not plan.staged:
            yield f"Copy the plugin to {_shown(stage.folder())}."
        yield f"Download its Python packages, and index your agents' history into {_shown(core.data_dir())}."
