"""Whether the agents are wired, whether what they run can start, and whether it gets through to them."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from callimachus import core, sources
from callimachus.hosts.context import sessions
from callimachus.hosts.doctor import starting
from callimachus.hosts.doctor.findings import NothingIndexed, Result, fault, note, ok, opened_index
from callimachus.hosts.hooks.hosts import HOSTS
from callimachus.hosts.install import stage
from callimachus.hosts.install.document import dig
from callimachus.hosts.install.hosts import Host
from callimachus.hosts.install.plan import Job, Plan
from callimachus.hosts.install.programs import Plugin
from callimachus.hosts.install.steps import Config, Copy
from callimachus.sources import hook_context
from callimachus.store import archive, worker_flags
from callimachus.text.human import counted, when

_LATELY = 7 * core.DAY
_REMEDIES = {
    "no uv": "install uv, or run `callimachus install`",
    "uv failed": "run `callimachus install`, which builds the hooks' environments again",
    "too slow": "look for a slow or a network disk under Callimachus's folders",
    **dict.fromkeys(("Busy", "BusyError"), "nothing, unless it goes on; then end the process that holds the lock"),
    **dict.fromkeys((error.__name__ for error in core.DAMAGE), "run `callimachus index --rebuild`"),
}


def wiring() -> Iterator[Result]:
    plan = Plan([], removing=False)
    for job in plan.jobs:
        yield from _wiring_of(job)
    if not plan.jobs:
        yield note("No agent that can be wired was found.", "to name one, run `callimachus install --only AGENT`")


def _wiring_of(job: Job) -> Iterator[Result]:
    host, again = job.host, f"run `callimachus install --only {job.host.name}`"
    own_copy = next((step.copy_from_elsewhere() for step in host.steps if isinstance(step, Plugin)), None)
    if job.state == "failed" and not own_copy:
        cause, _, remedy = str(job.problem).rpartition("; ")
        yield fault(f"{host.label}: {cause}.", remedy, agent=host.name)
        return
    if job.state in ("not installed", "skipped"):
        yield note(f"{host.label} is not wired.", again, agent=host.name)
        return
    root = own_copy or host.scripts[-1].parents[1]
    trouble = {"MCP server": _server_trouble(host, root)}
    if host.name in HOSTS:
        trouble["hooks"] = starting.hook_trouble(root, host.name)
    details = {"agent": host.name, "starts": {part: cause is None for part, cause in trouble.items()}}
    again = "update the plugin with the agent's own command, and start it once online" if own_copy else again
    if broken := [f"its {part} cannot start ({cause})" for part, cause in trouble.items() if cause]:
        yield fault(f"{host.label}: {' and '.join(broken)}.", again, **details)
    elif job.state == "out of date":
        yield note(f"{host.label} is wired to another version, or only in part.", again, **details)
    else:
        yield ok(f"{host.label}: its {' and '.join(trouble)} can start.", **details)
    if host.name in HOSTS and not broken and (doubt := _doubt_about_hooks(host, root)):
        yield note(
            f"{host.label}: {doubt}.", host.advice or "restart it, and check that its hooks are on", agent=host.name
        )


def _server_trouble(host: Host, root: Path) -> str | None:
    """Of the entry as it stands in the agent's files."""
    step, entry = host.steps[0], None
    with suppress(OSError, ValueError):
        if isinstance(step, Config):
            entry = dig(step.read().data, next(iter(step.entries)))
        elif isinstance(step, Plugin | Copy):
            entry = dig(
                json.loads((root / f"plugins/{host.name}/mcp.json").read_bytes()), ("mcpServers", "callimachus")
            )
    if not isinstance(entry, dict):
        return "its entry is missing"
    program = entry.get("command") or entry.get("cmd")
    words = [str(word) for word in (program if isinstance(program, list) else [program, *(entry.get("args") or ())])]
    for variable in ("${CLAUDE_PLUGIN_ROOT}", "${CURSOR_PLUGIN_ROOT}"):
        words = [word.replace(variable, str(root)) for word in words]
    return starting.server_trouble(words, root if root.is_dir() else stage.folder().parent)


def _doubt_about_hooks(host: Host, root: Path) -> str | None:
    installed = (root / "plugins/launch.sh").stat().st_mtime * 1000
    newest = "SELECT id FROM threads WHERE source = ? AND started_at > ? AND NOT subagent ORDER BY started_at DESC"
    with suppress(NothingIndexed, *core.DAMAGE), opened_index() as db:
        if thread := db.execute(f"{newest} LIMIT 1", (host.name, max(installed, core.now() - _LATELY))).get:
            return (
                None
                if any(worker_flags.sessions_dir().glob(f"{thread}-*"))
                else "no hook ran in its newest conversation"
            )
    is_untried = host.advice and not sessions.last_briefing(host.name).exists()
    return "no hook of ours is known to have run in it" if is_untried else None


def hooks_that_gave_up() -> Iterator[Result]:
    """By cause alone, since the rest of a line may name a project."""
    times: dict[tuple[str, str], list[str]] = {}
    log, lately = worker_flags.log_path(), core.iso(core.now() - _LATELY)
    for path in filter(Path.exists, (log.with_suffix(".old"), log)):
        for at, *rest in (line.split("\t") for line in path.read_text("utf-8", "replace").split("\n")):
            if len(rest) > 1 and core.to_millis(at) and at >= lately:
                times.setdefault((rest[1], rest[0]), []).append(at)
    for (cause, who), each in sorted(times.items()):
        report = fault if len(each) > 2 and max(each) > core.iso(core.now() - core.DAY) else note
        what = "The background pass" if who == "worker" else f"A hook for {sources.label(who) or 'no known agent'}"
        text = f"{what} gave up {counted(len(each), 'time')} this week ({cause}), last {when(max(each))}."
        fix = _REMEDIES.get(cause, f"read the details in {log}")
        yield report(text, fix, cause=cause, agent=who, times=len(each), last_at=max(each))
    if not times:
        yield ok("No hook gave up this week.")


def briefings() -> Iterator[Result]:
    noted = {host: path for host in HOSTS if (path := sessions.last_briefing(host)).exists()}
    for host, path in noted.items():
        with suppress(ValueError, LookupError, TypeError):  # A hook is writing it.
            yield _briefing(host, json.loads(path.read_bytes()))
    if not noted:
        yield note("No briefing was sent lately.", "`callimachus hook --explain`, in a project, shows what would be")


def _briefing(host: str, sent: core.Json) -> Result:
    at = core.iso(sent["at"])
    text, reached = f"{sources.label(host)}: the briefing sent {when(at)}", None
    if host not in hook_context.SHOWN_BY:
        return ok(f"{text} cannot be traced in its transcript.", agent=host, at=at, reached=None)
    paths = [sent["transcript"], *archive.load(sent["thread"]).header.get("origins", ())]
    if path := next((path for path in paths if Path(path).is_file()), None):
        reached = hook_context.reached_model(host, path, sent["digest"], sent["at"])
    if reached is False:
        fix = "update the agent, and run `callimachus install`; check that no other hook or policy drops context"
        return fault(f"{text} is not in its transcript.", fix, agent=host, at=at, reached=False)
    outcome = "reached the model" if reached else "has no answer after it in a transcript yet"
    return ok(f"{text} {outcome}.", agent=host, at=at, reached=reached)
