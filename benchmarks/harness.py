"""What the benchmarks share: a throwaway environment, and timing whole processes."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

CALLIMACHUS = str(Path(sys.executable).with_name("callimachus"))
KEPT = ("PATH", "LANG", "TMPDIR", "SYSTEMROOT", "UV_", "HF_", "SSL_", "REQUESTS_CA")


@contextmanager
def isolated(home: Path | None = None, state: Path | None = None) -> Iterator[Path]:
    """Read history from `home`, or from an empty one, and keep all state in a folder that is thrown away
    unless `state` names one."""
    saved = dict(os.environ)
    with tempfile.TemporaryDirectory() as folder:
        home = (home or Path(folder, "home")).resolve()
        home.mkdir(exist_ok=True)
        os.environ.clear()
        os.environ.update({name: value for name, value in saved.items() if name.startswith(KEPT)})
        os.environ.update(HOME=str(home), USERPROFILE=str(home), CALLIMACHUS_HOME=str(state or f"{folder}/callimachus"))
        os.environ.update({f"XDG_{kind}_HOME": f"{folder}/{kind}" for kind in ("CONFIG", "DATA", "CACHE")})
        os.environ["AGENTSVIEW_DATA_DIR"] = f"{folder}/agentsview"
        try:
            yield home
        finally:
            os.environ.clear()
            os.environ.update(saved)


def seconds(command: Sequence[str], stdin: str = "", cwd: Path | None = None) -> float:
    """Run a command, which must succeed, and return how long it took."""
    start = time.perf_counter()
    subprocess.run(command, input=stdin.encode(), cwd=cwd, capture_output=True, check=True)
    return time.perf_counter() - start


class Cost(NamedTuple):
    """Seconds on the clock, and seconds of CPU, which other work on the machine disturbs less."""

    wall: float
    cpu: float

    def over(self, other: "Cost") -> str:
        """Both ratios to another cost, for a table."""
        return f"{self.wall / other.wall:>7.2f} wall{self.cpu / other.cpu:>7.2f} CPU"

    def __str__(self) -> str:
        return f"{self.wall * 1000:>6.0f} ms wall{self.cpu * 1000:>6.0f} ms CPU"


def cost(command: Sequence[str], cwd: Path | None = None) -> Cost:
    """Run a command, which must succeed, and return what it and its children took (not on Windows)."""
    import resource

    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    wall = seconds(command, cwd=cwd)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return Cost(wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def median_cost(costs: Sequence[Cost]) -> Cost:
    """The median of each kind of time."""
    return Cost(statistics.median(each.wall for each in costs), statistics.median(each.cpu for each in costs))


def medians(*series: Sequence[Sequence[str]], stdin: str = "", cwd: Path | None = None) -> list[float]:
    """The median time of each series of commands. They take turns, so that noise falls on all alike."""
    rounds = [[seconds(command, stdin, cwd) for command in turn] for turn in zip(*series, strict=True)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def held_memory(pid: int) -> int:
    """The resident bytes of a process and its children, from /proc (Linux only). Shared pages count for each."""
    try:
        children = [c for task in Path(f"/proc/{pid}/task").iterdir() for c in (task / "children").read_text().split()]
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    except OSError:
        return 0
    return pages * os.sysconf("SC_PAGE_SIZE") + sum(held_memory(int(child)) for child in children)


def peak_memory(command: Sequence[str]) -> int:
    """Run a command and return the most bytes that it and its children were seen to hold."""
    process, peak = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL), 0
    while process.poll() is None:
        peak = max(peak, held_memory(process.pid))
        time.sleep(0.02)
    assert process.returncode == 0, command
    return peak


def size_of(folder: Path) -> int:
    """The bytes in all of the files under a folder."""
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
