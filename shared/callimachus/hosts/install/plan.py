"""What an install or an uninstall would do for each agent, and doing it. A failure costs only its own agent."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from callimachus import core
from callimachus.hosts.install import hosts, programs, stage, uv
from callimachus.hosts.install.steps import Step


@dataclass
class Job:
    host: hosts.Host
    state: str = "not installed"
    steps: list[Step] = field(default_factory=list)
    problem: str | None = None

    @contextmanager
    def guarded(self) -> Iterator[None]:
        try:
            yield
        except core.Failure as error:
            self.state, self.problem = "failed", str(error)
        except OSError as error:
            self.state, self.problem = "failed", f"{error}; check that path and its permissions, and run this again"


class Plan:
    def __init__(self, only: list[str], *, removing: bool) -> None:
        found = uv.find(core.data_dir())
        self.needs_uv = found is None and not removing
        self.uv = found or uv.private_program(uv.private_folder(core.data_dir()))
        self.files = stage.contents(self.uv)
        self.hosts = hosts.every(self.uv, self.files)
        names = [host.name for host in self.hosts]
        if unknown := [name for name in only if name not in names]:
            raise core.BadUsage(f"there is no agent {unknown[0]!r}", f"choose from {', '.join(names)}")
        self.staged = stage.holds(stage.folder(), self.files)
        self.jobs = [Job(host) for host in self.hosts if (host.name in only if only else host.found)]
        for job in self.jobs:
            with job.guarded():
                self._look(job, removing=removing, asked=bool(only))

    def _look(self, job: Job, *, removing: bool, asked: bool) -> None:
        present = [step for step in job.host.steps if step.present()]
        if removing:
            job.steps, job.state = present, "installed" if present else "not installed"
        elif job.host.lacks and not present:  # Such as a folder that a desktop app or an old install left.
            job.state = "failed" if asked else "skipped"
            job.problem = f"the `{job.host.lacks}` command is not on PATH; put it there and run this again"
        else:
            job.steps = [step for step in job.host.steps if not step.current()]
            if present:
                job.state = "out of date" if job.steps or not self.staged else "installed"

    def workable(self) -> list[Job]:
        return [job for job in self.jobs if not job.problem]

    def install(self) -> None:
        if self.needs_uv:
            try:
                uv.fetch(uv.private_folder(core.data_dir()))
            except uv.Unavailable as error:
                raise core.Failure(str(error)) from None
        stage.sync(stage.folder(), self.files)
        warm = set()
        for job in self.workable():
            with job.guarded():
                for step in job.steps:
                    step.install()
                for script in job.host.scripts:
                    if script not in warm:
                        programs.warm(self.uv, script)
                        warm.add(script)
                job.state = "installed"

    def uninstall(self) -> None:
        for job in self.workable():
            with job.guarded():
                for step in reversed(job.steps):
                    step.uninstall()
                    job.state = "removed"
        if not self._in_use():
            for folder in (stage.folder(), uv.private_folder(core.data_dir())):
                shutil.rmtree(folder, ignore_errors=True)

    def _in_use(self) -> bool:
        try:
            return any(step.present() for host in self.hosts for step in host.steps)
        except (core.Failure, OSError):
            return True
