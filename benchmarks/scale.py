"""What ten times the history costs, and what a turn costs at the end of a huge thread.

    uv run benchmarks/scale.py SMALL_HOME LARGE_HOME
    uv run benchmarks/scale.py REAL_HOME MANY_HOME --new-thread [--state FOLDER]

Both homes come from make_history.py, and are only read. Memory is read from /proc (Linux only).

The second form times a search after one new thread, on a copy of a real history and on one of very many threads. It
adds threads to MANY_HOME and removes them again. FOLDER keeps MANY_HOME's index for the next run.
"""

import argparse
import json
import shutil
import statistics
import tempfile
import time
import uuid
from collections import defaultdict
from contextlib import ExitStack, closing
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

from callimachus.search.finding import search
from callimachus.store import index
from callimachus.threads.filters import Filters
from harness import CALLIMACHUS, Cost, cost, isolated, median_cost, peak_memory, seconds
from speed import TWO_WORDS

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


def turn(text: str, session: str = "long", cwd: str = "/shop") -> bytes:
    common = {"sessionId": session, "cwd": cwd, "timestamp": "2026-01-01T00:00:00Z"}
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


def busiest_folders(setup: Setup) -> list[str]:
    """The folders in which most threads ran."""
    with isolated(*setup):
        seconds([CALLIMACHUS, "index"])
        with closing(index.open_index()) as db:
            return index.column(
                db, "SELECT cwd FROM threads WHERE cwd NOTNULL GROUP BY 1 ORDER BY count(*) DESC LIMIT 5"
            )


def after_a_new_thread(real: Setup, many: Setup) -> None:
    queries = {real: cycle(TWO_WORDS), many: cycle(json.loads((many.home / "truth.json").read_text())["short_queries"])}
    folders = {setup: cycle(busiest_folders(setup)) for setup in queries}
    costs: dict[str, dict[Setup, list[Cost]]] = defaultdict(lambda: defaultdict(list))

    def search_after(name: str, setup: Setup, cwd: str | None) -> None:
        if cwd:
            session = str(uuid.uuid4())
            log = max((setup.home / ".claude/projects").iterdir()) / f"{session}.jsonl"
            log.write_bytes(turn("one more question", session, cwd))
            added.callback(log.unlink)
        with isolated(*setup):
            costs[name][setup].append(cost([CALLIMACHUS, "search", next(queries[setup])], real.home))

    with ExitStack() as added:
        for number in range(ROUNDS):
            for setup in queries:
                search_after("a new thread", setup, next(folders[setup]))
                search_after("nothing new", setup, None)
                if number % 5 == 0:
                    search_after("the first thread of a project", setup, f"/new/{uuid.uuid4()}")
    for name, by_setup in costs.items():
        small, large = median_cost(by_setup[real]), median_cost(by_setup[many])
        print(f"after {name}\n  real{small}\n  many{large}   ÷ real{large.over(small)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("homes", type=Path, nargs=2, metavar="HOME")
    parser.add_argument("--new-thread", action="store_true", help="time a search after one new thread")
    parser.add_argument("--state", type=Path, help="with --new-thread, where the second home's index is kept")
    args = parser.parse_args()
    homes = args.homes
    with tempfile.TemporaryDirectory() as folder:
        if args.new_thread:
            real = Setup(shutil.copytree(homes[0], Path(folder, "real")), Path(folder, "real-state"))
            after_a_new_thread(real, Setup(homes[1], (args.state or Path(folder, "many-state")).resolve()))
            return
        growth([Setup(home, Path(folder, str(number))) for number, home in enumerate(homes)])
        appending(Path(folder), json.loads((homes[0] / "truth.json").read_text())["long_queries"])


if __name__ == "__main__":
    main()
