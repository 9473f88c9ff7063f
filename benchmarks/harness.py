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
