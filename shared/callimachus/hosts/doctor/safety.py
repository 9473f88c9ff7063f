"""What stands between the user and the loss of their history: the backups, and how long the agents keep their own."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from callimachus import core, sources
from callimachus.hosts import agents
from callimachus.hosts.agents.contract import Host
from callimachus.hosts.doctor import queries
from callimachus.hosts.doctor.findings import CheckResult, fault, note, of_failure, ok
from callimachus.hosts.install import retention
from callimachus.store import backup_log, worker_flags
from callimachus.text.human import counted, home_relative, when
from callimachus.upkeep.backup import automatic


def restore_command(path: Path) -> str:
    """The command that restores a backup, ready to be pasted into a shell."""
    word = f'"{path}"' if os.name == "nt" else shlex.quote(str(path))
    return f"callimachus restore {word}"


def copies() -> Iterator[CheckResult]:
    """When the last backup was made. With nothing archived yet, it says nothing."""
    backups = backup_log.backups()
    syncs = bool(core.setting("sync.target"))
    if backups:
        yield ok(f"Last backup or restore: {when(backups[-1]['at'])}.", at=backups[-1]["at"], syncs=syncs)
    elif made := backup_log.automatic_backups():
        yield ok("You have made no backup yourself.", at=core.iso(made[-1].at), syncs=syncs)
    elif syncs:
        yield ok("No backup is at hand, but a sync is set up.", at=None, syncs=True)
    elif (core.data_dir() / "archive").exists():
        coming = " The first automatic one is made while an agent runs." if core.setting("backup.auto") else ""
        fix = "to make one now, run `callimachus backup`"
        yield note(f"No backup is at hand.{coming}", fix, at=None, syncs=False)


def weekly_backups() -> Iterator[CheckResult]:
    """The last sound automatic backup, any that holds what the archive has lost, and what keeps the next from being
    made."""
    has_shown_last = has_offered = False
    for each, loss in automatic.losses():
        at, shown = core.iso(each.at), home_relative(str(each.path))
        if loss is None:
            yield note(f"The automatic backup {shown} is damaged.", "delete it, and another is made", file=shown)
            continue
        if not has_shown_last:
            yield ok(f"Last automatic backup: {when(at)}, verified, in {shown}.", at=at, file=str(each.path))
            has_shown_last = True
        if any(loss) and not has_offered:
            counts = {"thread": loss.threads, "record": loss.records}
            lost = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
            text = f"Damaged or missing here, but whole in the automatic backup made {when(at)}: {lost}."
            fix = f"run `{restore_command(each.path)}`"
            details = {"file": str(each.path), "threads": loss.threads, "records": loss.records}
            if each.is_own:
                yield fault(text, fix, **details)
            else:
                yield note(text, f"if it was this machine's and not another's, {fix}", **details)
            has_offered = True
    if not core.setting("backup.auto"):
        yield note("Automatic backups are off.", "to turn them on, run `callimachus config set backup.auto true`")
    elif core.data_dir().exists() and automatic.is_due() and (obstacle := automatic.obstacle()):
        yield note(f"An automatic backup is due and cannot be made: {obstacle.cause}.", obstacle.remedy)


def background_pass() -> Iterator[CheckResult]:
    """Whether the last background pass failed. The cause is left out, since it may name a project."""
    if worker_flags.last_failure():
        fix = f"run `callimachus index`, and read the cause in {home_relative(str(worker_flags.failure_path()))}"
        yield note("The last background pass could not archive everything.", fix)


def transcripts() -> Iterator[CheckResult]:
    """How soon each agent on this machine deletes its own transcripts."""
    names = {host.name for host in agents.every() if host.is_here()}
    with suppress(queries.NothingIndexed, *core.DAMAGE), queries.opened_index() as db:
        names |= {item.source for item in queries.known_items(db)}
    keeping = []
    for source in sources.SOURCES.values():
        if source.name not in names or source.mirrors:
            continue
        if source.name in agents.NAMES and (host := agents.load(source.name)).retention_setting:
            yield _retention(host)
        else:
            keeping.append(source)
    if keeping:
        labels = ", ".join(source.label for source in keeping)
        yield ok(f"Not known to delete transcripts unasked: {labels}.", agents=[source.name for source in keeping])


def _retention(host: Host) -> CheckResult:
    try:
        kept = retention.current(host)
    except core.Failure as failure:
        return of_failure(failure, host.label, agent=host.name)._replace(state="note")
    limits = []
    if kept.days is not None:
        limits.append(f"after {kept.days:g} day" if kept.days == 1 else f"after {kept.days:g} days")
    if kept.most is not None:
        limits.append(f"beyond the newest {kept.most:,} of a project")
    details = {"agent": host.name, "days": kept.days, "most": kept.most}
    if not limits:
        return ok(f"{host.label} is set to keep its transcripts.", **details)
    text = f"{host.label} deletes its transcripts {' and '.join(limits)} ({host.retention_setting})."
    if kept.most is None and kept.days is not None and kept.days >= retention.YEAR:
        return ok(text, **details)
    if host.retention_is_days:
        fix = "to keep them for a year, run `callimachus install keep-transcripts`"
    else:
        fix = f"to keep them longer, change that setting in {home_relative(str(retention.config_path(host)))}"
    return note(text, fix, **details)
