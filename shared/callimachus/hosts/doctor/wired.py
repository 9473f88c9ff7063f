"""Whether the agents are wired, whether what they run can start, and whether it gets through to them."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from callimachus import core
from callimachus.hosts import agents
from callimachus.hosts.agents.contract import Host
from callimachus.hosts.context import sessions
from callimachus.hosts.doctor import queries, starting
from callimachus.hosts.doctor.findings import REBUILD, CheckResult, fault, note, of_failure, ok
from callimachus.hosts.install import allowing, stage
from callimachus.hosts.install.document import dig
from callimachus.hosts.install.hosts import HostSetup
from callimachus.hosts.install.plan import FAILED, NOT_INSTALLED, OUT_OF_DATE, SKIPPED, HostJob, InstallPlan
from callimachus.sources import hook_context
from callimachus.store import archive, worker_flags
from callimachus.text.human import counted, when

_LATELY = 7 * core.DAY
_REMEDIES = {
    "no uv": "install uv, or run `callimachus install`",
    "uv failed": "run `callimachus install`, which builds the hooks' environments again",
    "backup failed": "check the disk of the automatic backups, or choose another with the setting backup.folder",
    "review failed": "run `callimachus engine test`; the weekly review of facts tries again each day",
    "too slow": "look for a slow or a network disk under Callimachus's folders",
    **dict.fromkeys(("Busy", "BusyError"), "nothing, unless it goes on; then end the process that holds the lock"),
    **dict.fromkeys((error.__name__ for error in core.DAMAGE), REBUILD),
}
"""By the cause that the hooks' log gives, which is one of these codes or the name of an exception."""


class _GivingUp(NamedTuple):
    cause: str
    who: str
    """A host's name, or `worker`."""


def wiring() -> Iterator[CheckResult]:
    """For each host on this machine: whether it is wired, and whether its hooks and its server start."""
    plan = InstallPlan([], removing=False)
    for job in plan.jobs:
        yield from _wiring_of(job)
    if not plan.jobs:
        yield note("No agent that can be wired was found.", "to name one, run `callimachus install --only AGENT`")


def _wiring_of(job: HostJob) -> Iterator[CheckResult]:
    setup, host = job.setup, job.setup.host
    fix = f"run `callimachus install --only {host.name}`"
    root = setup.root
    if setup.plugin_step and (own_copy := setup.plugin_step.copy_from_elsewhere()):
        # The installer refuses to touch such a plugin, but it may work well.
        root, fix = own_copy, "update the plugin with the agent's own command, and start it once online"
    elif job.state == FAILED and job.failure:
        yield of_failure(job.failure, host.label, agent=host.name)
        return
    if job.state in (NOT_INSTALLED, SKIPPED):
        yield note(f"{host.label} is not wired.", fix, agent=host.name)
        return
    trouble = {"MCP server": _server_trouble(setup, root)} if setup.has_server() else {}
    if host.events:
        trouble["hooks"] = starting.hook_trouble(root, host)
    details = {"agent": host.name, "starts": {part: cause is None for part, cause in trouble.items()}}
    if broken := [f"its {part} cannot start ({cause})" for part, cause in trouble.items() if cause]:
        yield fault(f"{host.label}: {' and '.join(broken)}.", fix, **details)
        return
    if job.state == OUT_OF_DATE:
        yield note(f"{host.label} is wired to another version, or only in part.", fix, **details)
    elif trouble:
        yield ok(f"{host.label}: its {' and '.join(trouble)} can start.", **details)
    else:
        yield ok(f"{host.label} is wired. It takes no MCP server and no hooks.", **details)
    if host.events and (doubt := _doubt_about_hooks(host, root)):
        advice = host.advice or "restart it, and check that its hooks are on"
        yield note(f"{host.label}: {doubt}.", advice, agent=host.name)
    if _asks_before_searching(host):
        text = f"{host.label} asks before each search, and refuses it when nobody is there to ask."
        yield note(text, "to allow the tools that only read, run `callimachus install allow-tools`", agent=host.name)


def _asks_before_searching(host: Host) -> bool:
    """It goes by the search alone, since a user who allowed only some of the tools meant to."""
    with suppress(core.Failure, OSError):  # A broken config has a finding of its own.
        return any(entry.endswith("__search_threads") for step in allowing.of(host) for entry in step.missing())
    return False


def _server_entry(setup: HostSetup, root: Path) -> object:
    """Our server's entry as it now stands, in the host's config or in its plugin."""
    try:
        if step := setup.server_step:
            return step.first_entry()
        config = json.loads((root / "plugins" / setup.name / "mcp.json").read_bytes())
    except (OSError, ValueError):
        return None
    return dig(config, ("mcpServers", "callimachus"))


def _server_trouble(setup: HostSetup, root: Path) -> str | None:
    entry = _server_entry(setup, root)
    if not isinstance(entry, dict):
        return "its entry is missing"
    command = [str(word) for word in setup.host.server_command(entry)]
    if variable := setup.host.root_variable:
        command = [word.replace(variable, str(root)) for word in command]
    given = entry.get(setup.host.server_variables_key)
    variables = {name: str(value) for name, value in given.items()} if isinstance(given, dict) else {}
    return starting.server_trouble(command, variables, root if root.is_dir() else stage.folder().parent)


def _doubt_about_hooks(host: Host, root: Path) -> str | None:
    """A sign that the host does not run our hooks, though they can start."""
    installed_at = (root / "plugins/launch.sh").stat().st_mtime * 1000
    with suppress(queries.NothingIndexed, *core.DAMAGE), queries.opened_index() as db:
        if thread := queries.newest_conversation(db, host.name, max(installed_at, core.now() - _LATELY)):
            has_markers = any(worker_flags.sessions_dir().glob(f"{thread}-*"))
            return None if has_markers else "no hook ran in its newest conversation"
    if host.advice and not sessions.last_briefing(host.name).exists():
        return "no hook of ours is known to have run in it"
    return None


def _logged_lately() -> dict[_GivingUp, list[str]]:
    """The times in the hooks' log. Its details are left out, since they may name a project."""
    times = defaultdict(list)
    log, since = worker_flags.log_path(), core.iso(core.now() - _LATELY)
    for path in filter(Path.exists, (log.with_suffix(".old"), log)):
        for line in core.decode_text(path.read_bytes(), "replace").split("\n"):
            fields = line.split("\t")
            if len(fields) < 3:
                continue
            at, who, cause = fields[:3]
            if core.to_millis(at) and at >= since:
                times[_GivingUp(cause, who)].append(at)
    return times


def hooks_that_gave_up() -> Iterator[CheckResult]:
    """The hooks and passes that gave up this week, by cause. Three times, one in the last day, is a fault."""
    logged = _logged_lately()
    for (cause, who), times in sorted(logged.items()):
        last = max(times)
        report = fault if len(times) >= 3 and last > core.iso(core.now() - core.DAY) else note
        label = agents.load(who).label if who in agents.NAMES else who or "no known agent"
        what = "The background pass" if who == "worker" else f"A hook for {label}"
        text = f"{what} gave up {counted(len(times), 'time')} this week ({cause}), last {when(last)}."
        fix = _REMEDIES.get(cause, f"read the details in {worker_flags.log_path()}")
        yield report(text, fix, cause=cause, agent=who, times=len(times), last_at=last)
    if not logged:
        yield ok("No hook gave up this week.")


def briefings() -> Iterator[CheckResult]:
    """For each host, whether the last briefing that it was sent reached its model."""
    noted = {host: path for host in agents.NAMES if (path := sessions.last_briefing(host)).exists()}
    for host, path in noted.items():
        with suppress(ValueError, LookupError, TypeError):  # A hook is writing it.
            yield _briefing(host, json.loads(path.read_bytes()))
    if not noted:
        yield note(
            "No briefing was sent lately.",
            "start an agent in a project; `callimachus hook --explain` there shows what it is told",
        )


def _briefing(host: str, sent: core.Json) -> CheckResult:
    at = core.iso(sent["at"])
    text = f"{agents.load(host).label}: the briefing sent {when(at)}"
    if host not in hook_context.SHOWN_BY:
        return ok(f"{text} cannot be traced in its transcript.", agent=host, at=at, reached=None)
    reached = None
    paths = [sent["transcript"], *archive.load(sent["thread"]).header.get("origins", ())]
    if path := next((path for path in paths if Path(path).is_file()), None):
        reached = hook_context.reached_model(host, path, sent["digest"], sent["at"])
    if reached is False:
        fix = "update the agent, and run `callimachus install`; check that no other hook or policy drops context"
        return fault(f"{text} is not in its transcript.", fix, agent=host, at=at, reached=False)
    outcome = "reached the model" if reached else "has no answer after it in a transcript yet"
    return ok(f"{text} {outcome}.", agent=host, at=at, reached=reached)
