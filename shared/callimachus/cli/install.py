"""install, and its actions status, uninstall, allow-tools and keep-transcripts."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from callimachus import core
from callimachus.cli import style
from callimachus.cli.command import Args, Output, Parser, agrees, catch_up, confirmed
from callimachus.distill.learning import offer
from callimachus.hosts.install import allowing, retention, stage
from callimachus.hosts.install.plan import FAILED, INSTALLED, NOT_INSTALLED, REMOVED, InstallPlan
from callimachus.store import backup_log, index, thread_rows, vectors

if TYPE_CHECKING:
    from callimachus.cli.schemas import shapes


_KEEP, _ALLOW = "keep-transcripts", "allow-tools"
_STATES = {NOT_INSTALLED: "not wired", INSTALLED: "wired", REMOVED: "unwired"}
"""Beside an agent's name, the JSON's words would seem to be about the agent itself."""


def install_options(parser: Parser) -> None:
    parser.add_argument(
        "action",
        nargs="?",
        choices=("status", "uninstall", _ALLOW, _KEEP),
        help=f"leave it out to install; {_ALLOW} lets Claude Code search without asking; "
        f"{_KEEP} has it keep its transcripts for a year",
    )
    parser.add_argument("--only", action="append", default=[], metavar="AGENT", help="only this agent (repeatable)")
    parser.flag("--dry-run", "only show the plan")
    parser.flag("--yes", "do not ask")
    parser.flag("--undo", f"with {_ALLOW} or {_KEEP}: take the change back")
    parser.flag("--no-command", "leave the `callimachus` command as it is")
    parser.flag("--embed", "also download the model for search by meaning")


def install(args: Args) -> Output | None:
    """Wire the agents, or carry out the action that was named instead."""
    only = [name.strip() for names in args.only for name in names.split(",")]
    if args.action == _KEEP:
        return _keep_transcripts(args, only)
    if args.action == _ALLOW:
        return _allow_tools(args, only)
    if args.undo:
        remedy = "to take Callimachus out, run `callimachus uninstall`"
        raise core.BadUsage(f"--undo goes with {_ALLOW} or {_KEEP}", remedy)
    removing = args.action == "uninstall"
    plan = InstallPlan(only, removing=removing, with_command=not (args.no_command or (removing and only)))
    if args.action == "status":
        return Output(_data(plan), lambda: _lines(plan, ""), None if plan.jobs else "No agent was found.")
    preview = list(_preview(plan))
    # The demo's home is made up, but the agents on PATH are real.
    if plan.has_work() and not args.demo and confirmed(args, "Go ahead?", preview):
        output = _carry_out(plan, args)
    else:
        unapplied: shapes.Installed = {**_data(plan), "applied": False}
        output = Output(unapplied, lambda: preview, _why_unchanged(plan, args))
    failed = [job.setup.host.label for job in plan.jobs if job.state == FAILED]
    failed += ["the command"] if plan.command_job.failure else []
    output.show(as_json=args.json, paged=False)  # Before a failure is raised, and before our own code may be removed.
    if output.data["applied"] and plan.is_last_use():
        plan.remove_programs()
    if failed:
        raise core.Failure(f"failed for {', '.join(failed)}", "the report gives the cause and the remedy")
    return None


def _why_unchanged(plan: InstallPlan, args: Args) -> str:
    if args.demo:
        return "The demo only shows the plan."
    if not plan.has_work():
        return "Nothing to remove." if plan.removing else "No agent can be wired. To name one, use --only."
    return _why_not_applied(args)


def _why_not_applied(args: Args) -> str:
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
                notices.append(f"The index holds {style.counted(thread_rows.count_shown(db), 'thread')}.")
                notices += offer.at_install(db)
        except core.Failure as error:  # The wiring stands, and the user must still get its report.
            notices.append(f"History is not indexed yet: {error}.")
        notices += _offer_embedding(args)
    notices += _offer_allowing(plan, args)
    no_agent = "No agent can be wired. To name one, use --only."
    notices.append("Restart any agent that is running." if plan.workable() else no_agent)
    return _with_a_way_to_the_command(plan, args, notices + plan.advice())


def _may_ask(args: Args) -> bool:
    return not args.yes and not args.json and sys.stdin.isatty()


def _with_a_way_to_the_command(plan: InstallPlan, args: Args, notices: list[str]) -> list[str]:
    """If the command's folder is not on PATH, offer to put it there, and name the command so that it runs at once."""
    command = plan.command
    if not command.is_ours() or command.is_on_path():
        return notices
    folder, typed = _shown(command.path.parent), _shown(command.path)
    if shlex.quote(typed.lstrip("~")) != typed.lstrip("~"):
        typed = shlex.quote(str(command.path))
    last = f"The command is {typed}. To run it as `callimachus`, put {folder} on your PATH."
    if _may_ask(args) and agrees(f"Put {folder} on your PATH, in your shell's start-up files?"):
        with suppress(core.Failure):  # uv does not know every shell.
            command.add_to_shell()
            last = f"The command is {typed}. In a new terminal, `callimachus` runs it."
    return [*(notice.replace("`callimachus ", f"`{typed} ") for notice in notices), last]


def _offer_allowing(plan: InstallPlan, args: Args) -> list[str]:
    """Offer to let the hosts search unasked. --yes does not cover that, since it widens what an agent may do."""
    notices = []
    for step in (step for job in plan.workable() for step in allowing.of(job.setup.host) if not step.present()):
        label = step.host.label
        try:
            if not (missing := step.missing()):
                continue
            if _may_ask(args) and agrees(f"Let {label} search your history and read its memory without asking?"):
                step.add(missing)
                notices.append(f"{label} may now call the tools that only read.")
            else:
                notices.append(f"{label} asks before each search. To allow them, run `callimachus install {_ALLOW}`.")
        except (core.Failure, OSError) as error:  # The wiring stands.
            notices.append(f"{label} still asks before each search: {error}.")
    return notices


def _offer_embedding(args: Args) -> list[str]:
    """Offer search by meaning. --yes does not cover its download: only --embed or an answer starts that."""
    if vectors.model_in_use():
        return []
    question = "Also search by meaning? That downloads a 23 MB model from huggingface.co, and then runs locally."
    if not (args.embed or (_may_ask(args) and agrees(question))):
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
    if sys.stderr.isatty():
        style.warn("unwiring the agents")
    plan.carry_out()
    installer = "python3 install.py" if plan.command_job.state == REMOVED else "callimachus install"
    told = [f"Your archive and journal stay in {_shown(core.data_dir())}, and the index in {_shown(core.cache_dir())}."]
    if folders := sorted({_shown(backup.path.parent) for backup in backup_log.automatic_backups()}):
        told.append(f"The automatic backups, which are copies of the archive, stay in {' and '.join(folders)}.")
    for edit in retention.editable():
        with suppress(core.Failure, OSError):  # The plan has reported a broken config.
            if edit.is_ours():
                told.append(
                    f"{edit.host.label} still keeps its transcripts for a year, since it would otherwise delete the "
                    f"older ones. To end that, run `{installer} {_KEEP} --undo`."
                )
    if plan.command.is_ours() and not plan.covers_command:
        told.append("The command stays too. `callimachus uninstall`, with no options, removes it.")
    return told


def _allow_tools(args: Args, only: list[str]) -> Output:
    """Add the tools that only read to the hosts' lists of allowed tools, or take out what we added."""
    steps = allowing.chosen(only)
    to_do = [step for step in steps if (step.present() if args.undo else step.missing())]
    preview = [
        f"{step.host.label}: {'remove' if args.undo else 'add'} {step.what}: {_shown(step.path)}" for step in to_do
    ]
    if to_do and not args.undo:
        preview += [f"They are {', '.join(allowing.reading_tools())}.", "They can read every project's history."]
    applied = bool(to_do) and not args.demo and confirmed(args, "Go ahead?", preview)
    for step in to_do if applied else ():
        with core.lock("install"):
            if args.undo:
                step.uninstall()
            else:
                step.add(step.missing())
    results: list[shapes.AgentWiring] = [
        {
            "agent": step.host.name,
            "state": INSTALLED if step.present() else NOT_INSTALLED,
            "changes": [{"what": step.what, "path": str(step.path)}] if step in to_do else [],
            "problem": None,
        }
        for step in steps
    ]
    data = _edited(results, applied=applied)
    if to_do and not applied:
        return Output(data, lambda: preview, _why_not_applied(args))
    if not steps:
        line = "No agent whose tools can be allowed was found. To name one, use --only."
    elif args.undo:
        line = "What was allowed is taken back." if applied else "There is nothing of ours to undo."
    else:
        line = f"{' and '.join(step.host.label for step in steps)} may call the tools that only read without asking."
    return Output(
        data, lambda: [line], "To undo this, run it again with --undo." if applied and not args.undo else None
    )


def _keep_transcripts(args: Args, only: list[str]) -> Output:
    """Have the agents that allow it keep their transcripts for a year, or undo that."""
    edits = retention.chosen(only)
    to_do = [edit for edit in edits if edit.would_change(undoing=args.undo)]
    preview = [_retention_change(edit, undoing=args.undo) for edit in to_do]
    applied = bool(to_do) and not args.demo and confirmed(args, "Go ahead?", preview)
    if applied and args.undo and not args.no_refresh and not core.disabled():
        catch_up()  # What the agent is about to delete goes into the archive first.
    for edit in to_do if applied else ():
        if args.undo:
            edit.undo()
        else:
            edit.apply()
    results: list[shapes.AgentWiring] = [
        {
            "agent": edit.host.name,
            "state": INSTALLED if edit.is_ours() else NOT_INSTALLED,
            "changes": [{"what": edit.host.retention_setting, "path": str(edit.path)}] if edit in to_do else [],
            "problem": None,
        }
        for edit in edits
    ]
    data = _edited(results, applied=applied)
    if to_do and not applied:
        return Output(data, lambda: preview, _why_not_applied(args))
    if not edits:
        notice = "No agent whose transcripts can be kept was found. To name one, use --only."
    elif not applied:
        notice = "There is nothing of ours to undo." if args.undo else "Nothing had to be changed."
    else:
        notice = "The earlier period is back." if args.undo else "To undo this, run it again with --undo."
    lines = [f"{edit.host.label} keeps its transcripts for {edit.days():g} days." for edit in edits]
    return Output(data, lambda: lines, notice)


def _edited(results: list[shapes.AgentWiring], *, applied: bool) -> shapes.Installed:
    return {"results": results, "plugin": str(stage.folder()), "uv": None, "applied": applied}


def _retention_change(edit: retention.YearOfTranscripts, *, undoing: bool) -> str:
    setting = f"{edit.host.retention_setting} in {_shown(edit.path)}"
    if undoing:
        return (
            f"Put {setting} back. {edit.host.label} will then delete its transcripts that are over "
            f"{edit.days_after_undoing():g} days old, and only the archive's shorter copies will be left."
        )
    return f"Raise {setting} from {edit.days():g} to {retention.YEAR}. The transcripts are not redacted, and take room."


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
    data: shapes.Wiring = {"results": results, "plugin": str(stage.folder()), "uv": None if plan.needs_uv else plan.uv}
    if plan.covers_command:
        command, job = plan.command, plan.command_job
        problem = str(job.failure) if job.failure else None
        data["command"] = {
            "path": str(command.path),
            "state": job.state,
            "on_path": command.is_on_path(),
            "problem": problem,
        }
    return data


def _lines(plan: InstallPlan, verb: str) -> Iterator[str]:
    """Each agent's state and, if there is a verb to put before them, its steps."""
    for job in plan.jobs:
        yield f"{style.bold(job.setup.host.label.ljust(12))} {_STATES.get(job.state, job.state)}"
        if job.failure:
            yield f"  {style.one_line(str(job.failure))}"
        elif verb:
            yield from (f"  {verb} {step.what}: {_shown(step.path)}" for step in job.steps)
    if plan.covers_command:
        yield f"{style.bold('Command'.ljust(12))} {plan.command_job.state}: {_shown(plan.command.path)}"
        if failure := plan.command_job.failure:
            yield f"  {style.one_line(str(failure))}"


def _preview(plan: InstallPlan) -> Iterator[str]:
    yield from _lines(plan, "remove" if plan.removing else "add")
    if plan.removing and plan.may_remove_plugin():
        command = " and the command" if plan.covers_command else ""
        yield f"Once no agent uses it, remove {_shown(stage.folder())}{command}."
    if not plan.removing and plan.has_work():
        if plan.needs_uv:
            yield f"uv was not found: install it from PyPI into {_shown(plan.uv_folder)}."
        if not plan.is_staged:
            yield f"Copy the plugin to {_shown(stage.folder())}."
        if plan.covers_command and not plan.command.is_ours():
            yield f"Add the command {_shown(plan.command.path)}."
        yield f"Download its Python packages, and index your agents' history into {_shown(core.data_dir())}."
