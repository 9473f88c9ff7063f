"""What an install or an uninstall would do for each host, and doing it. A failure costs only its own host."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from callimachus import core
from callimachus.hosts import agents
from callimachus.hosts.install import allowing, hosts, programs, stage, uv
from callimachus.hosts.install.command import Command
from callimachus.hosts.install.hosts import HostSetup
from callimachus.hosts.install.steps import Step

# A host's states, as `install --json` prints them.
NOT_INSTALLED = "not installed"
INSTALLED = "installed"
OUT_OF_DATE = "out of date"
REMOVED = "removed"
SKIPPED = "skipped"
FAILED = "failed"


@dataclass(kw_only=True)
class Job:
    """A part of a plan that can fail by itself."""

    state: str = NOT_INSTALLED
    failure: core.Failure | None = None

    @contextmanager
    def noting_failure(self) -> Iterator[None]:
        """Turn a fault into this job's state, so that the other jobs go on."""
        try:
            yield
        except core.Failure as failure:
            self.state, self.failure = FAILED, failure
        except OSError as error:
            self.state = FAILED
            self.failure = core.Failure(str(error), "check that path and its permissions, and run this again")


@dataclass
class HostJob(Job):
    """One host's part of a plan."""

    setup: HostSetup
    elsewhere: list[HostSetup]
    """For an uninstall, the host's other folders that it covers."""
    steps: list[Step] = field(default_factory=list)
    """Those of the host's steps that have something to do."""


class InstallPlan:
    """Making a plan only looks. It covers the hosts in `only` or, if that is empty, those on this machine."""

    def __init__(self, only: list[str], *, removing: bool, with_command: bool = False) -> None:
        if unknown := [name for name in only if name not in agents.NAMES]:
            raise core.BadUsage(f"there is no agent {unknown[0]!r}", f"choose from {', '.join(agents.NAMES)}")
        self.removing = removing
        self.uv_folder = uv.private_folder(core.data_dir())
        """Where uv is put if the machine has none."""
        found_uv = uv.find(core.data_dir())
        self.needs_uv = found_uv is None and not removing
        self.uv = found_uv or uv.private_program(self.uv_folder)
        self._plugin = stage.contents(self.uv)
        self._setups = hosts.every(self.uv, self._plugin)
        self.is_staged = stage.holds(stage.folder(), self._plugin)
        self.command = Command(self.uv)
        self.covers_command = with_command and (self.command.is_ours() if removing else self.command.is_wanted())
        self.command_job = Job(state=INSTALLED if self.command.is_ours() else NOT_INSTALLED)
        jobs = [HostJob(setup, setup.elsewhere(everywhere=not only) if removing else []) for setup in self._setups]
        self.jobs = [job for job in jobs if self._covers(job, only)]
        for job in self.jobs:
            with job.noting_failure():
                self._look(job, was_named=bool(only))

    def _covers(self, job: HostJob, only: list[str]) -> bool:
        if only:
            return job.setup.name in only
        return job.setup.is_found() or bool(job.elsewhere) or (self.removing and job.setup.has_receipts())

    def _look(self, job: HostJob, *, was_named: bool) -> None:
        setups = [job.setup, *job.elsewhere]
        present = [step for setup in setups for step in setup.steps if step.present()]
        allowed: list[Step] = [step for setup in setups for step in allowing.of(setup.host) if step.present()]
        if self.removing:
            job.steps = present + allowed
            job.state = INSTALLED if job.steps else NOT_INSTALLED
        elif job.setup.lacks_program() and not present:  # Such as a folder that a desktop app or an old install left.
            job.state = FAILED if was_named else SKIPPED
            job.failure = programs.not_on_path(job.setup.host.program)
        else:
            job.steps = [step for step in job.setup.steps + allowed if not step.current()]
            if present:
                job.state = OUT_OF_DATE if job.steps or not self.is_staged else INSTALLED

    def workable(self) -> list[HostJob]:
        """The jobs that have not failed or been skipped."""
        return [job for job in self.jobs if job.failure is None]

    def has_work(self) -> bool:
        """Whether carrying the plan out could change anything."""
        if self.removing:
            return any(job.steps for job in self.jobs) or self.covers_command or self.may_remove_plugin()
        return bool(self.workable()) or self.covers_command

    def may_remove_plugin(self) -> bool:
        """Whether an uninstall removes the plugin's copy once no host is wired. A command that stays runs from it."""
        return stage.folder().exists() and (self.covers_command or not self.command.is_ours())

    def advice(self) -> list[str]:
        """What the user must still do in the hosts that an install has changed."""
        hosts = [job.setup.host for job in self.workable() if job.steps]
        return [f"For {host.label}, {host.advice}." for host in hosts if host.advice]

    def carry_out(self) -> None:
        """Install or uninstall. Each job's state then says how it went. An uninstall ends with `remove_programs`."""
        with core.lock("install"):
            if self.removing:
                self._uninstall()
            else:
                self._install()

    def _install(self) -> None:
        if self.needs_uv:
            try:
                uv.fetch(self.uv_folder)
            except uv.FetchFailed as error:
                raise core.Failure(error.cause, error.remedy) from None
        stage.sync(stage.folder(), self._plugin)
        prepared: set[Path] = set()
        for job in self.workable():
            with job.noting_failure():
                job.setup.note_folders()
                for step in job.steps:
                    step.install()
                for script in job.setup.scripts():
                    if script not in prepared:
                        programs.build_environment(self.uv, script)
                        prepared.add(script)
                job.state = INSTALLED
        if self.covers_command:
            with self.command_job.noting_failure():
                self.command.install()
                self.command_job.state = INSTALLED

    def _uninstall(self) -> None:
        for job in self.workable():
            with job.noting_failure():
                for step in reversed(job.steps):
                    step.uninstall()
                    job.state = REMOVED
                for setup in (job.setup, *job.elsewhere):
                    setup.drop_receipts()
        if self.covers_command and self.is_last_use():
            self.command_job.state = REMOVED

    def is_last_use(self) -> bool:
        """After an uninstall: whether nothing needs our programs any more, so that `remove_programs` is due."""
        return self.removing and (self.covers_command or not self.command.is_ours()) and not self._is_any_host_wired()

    def remove_programs(self) -> None:
        """Remove the command, the plugin's copy and our uv. This process may be running from them, so it comes last."""
        with core.lock("install"):
            self.command.uninstall()
            for folder in (stage.folder(), self.uv_folder):
                shutil.rmtree(folder, ignore_errors=True)

    def _is_any_host_wired(self) -> bool:
        """A host whose config cannot be read counts as wired, so that its scripts are not taken away."""
        setups = [each for setup in self._setups for each in (setup, *setup.elsewhere(everywhere=True))]
        try:
            return any(step.present() for setup in setups for step in setup.steps)
        except (core.Failure, OSError):
            return True
