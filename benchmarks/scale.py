"""What ten times the history costs, and what a turn costs at the end of a huge thread.

    uv run benchmarks/scale.py SMALL_HOME LARGE_HOME

Both homes come from make_history.py, and are only read. Memory is read from /proc (Linux only).
"""

import argparse
import json
import statistics
import tempfile
import time
import uuid
from contextlib import closing
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

from callimachus.search.finding import search
from callimachus.store import index
from callimachus.threads.filters import Filters
from harness import CALLIMACHUS, isolated, peak_memory, seconds

THREAD_BYTES = 200_000_000
ROUNDS = 15


class Setup(NamedTuple):
    """A home with history, and the folder for what is indexed from it."""

    home: Path
    state: Path


def row(name: str, small: float, large: float) -> None:
    print(f"{name:<28}{small:>9.3f}{large:>9.3f}{large / small:>7.2f}")


def in_turns(setups: list[Setup], commands: list[list[list[str]]]) -> list[float]:
    """The median time of each setup's commands."""
    times: list[list[float]] = [[] for _ in setups]
    for turn in zip(*commands, strict=False):
        for own, setup, command in zip(times, setups, turn, strict=True):
            with isolated(*setup):
                own.append(seconds(command))
    return list(map(statistics.median, times))


def missing(planted: list[dict[str, str]]) -> int:
    """How many planted words do not find their thread. It runs in this process, as there is one for every thread."""
    with closing(index.open_index()) as db:

        def finders(word: str) -> list[str]:
            return [hit["native_id"] for hit in search(db, word, Filters(subagents=True), 3).hits]

        return sum(plant["native_id"] not in finders(plant["word"]) for plant in planted)


def growth(setups: list[Setup]) -> None:
    truths = [json.loads((setup.home / "truth.json").read_text()) for setup in setups]
    took, peaks = [], []
    for setup, truth in zip(setups, truths, strict=True):
        with isolated(*setup):
            start = time.perf_counter()
            peaks.append(peak_memory([CALLIMACHUS, "index"]) / 1e6)
            took.append(time.perf_counter() - start)
            print(f"{truth['bytes'] / 1e6:.0f} MB: {missing(truth['planted'])} of {len(truth['planted'])} words missed")
    row("first index, s", *took)
    row("its peak memory, MB", *peaks)
    for name, key in (("search, two words, s", "short_queries"), ("search, twelve words, s", "long_queries")):
        row(name, *in_turns(setups, [[[CALLIMACHUS, "search", query] for query in truth[key] * 2] for truth in truths]))


def turn(text: str) -> bytes:
    common = {"sessionId": "long", "cwd": "/shop", "timestamp": "2026-01-01T00:00:00Z"}
    call = {"type": "tool_use", "id": str(uuid.uuid4()), "name": "Bash", "input": {"command": "make"}}
    result = {"type": "tool_result", "tool_use_id": call["id"], "content": f"{text}\n" * 100}
    contents = [("user", text), ("assistant", [call]), ("user", [result]), ("assistant", text)]
    records = ({"type": role, "uuid": str(uuid.uuid4()), **common, "message": {"content": c}} for role, c in contents)
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def appending(folder: Path, sentences: list[str]) -> None:
    texts, setups, logs = cycle(sentences), [], []
    for size in (1, THREAD_BYTES):
        setup = Setup(folder / f"home{size}", folder / f"state{size}")
        log = setup.home / ".claude/projects/shop/long.jsonl"
        setups.append(setup)
        logs.append(log)
        log.parent.mkdir(parents=True)
        with log.open("wb") as file:
            while file.tell() < size:
                file.write(turn(next(texts)))
        with isolated(*setup):
            peak = peak_memory([CALLIMACHUS, "index"])
    print(f"peak memory for one thread of {THREAD_BYTES / 1e6:.0f} MB: {peak / 1e6:.0f} MB")
    rounds = []
    for _ in range(ROUNDS):
        for log in logs:
            with log.open("ab") as file:
                file.write(turn(next(texts)))
        rounds.append(in_turns(setups, [[[CALLIMACHUS, "index"]]] * 2))
    row("a turn: new, huge thread, s", *(statistics.median(times) for times in zip(*rounds, strict=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("homes", type=Path, nargs=2, metavar="HOME")
    homes = parser.parse_args().homes
    with tempfile.TemporaryDirectory() as folder:
        growth([Setup(home, Path(folder, str(number))) for number, home in enumerate(homes)])
        appending(Path(folder), json.loads((homes[0] / "truth.json").read_text())["long_queries"])


if __name__ == "__main__":
    main()
