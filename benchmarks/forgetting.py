"""How the time that forgetting takes grows with the number of threads.

    uv run benchmarks/forgetting.py [--threads 2500] [--how project|range|excluded]

It writes and indexes a history of that many short threads, then one of ten times as many, and forgets all of each.
"""

import argparse
import json
import os
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

from harness import CALLIMACHUS, isolated

FOLDER = "/code/shop"
REQUESTS = {"project": ["--project", FOLDER], "range": ["--until", "2026-02-01"], "excluded": ["--project", FOLDER]}


class Seconds(NamedTuple):
    elapsed: float
    cpu: float
    """Of the command and its workers, in user and in system mode."""


def write_history(home: Path, threads: int) -> None:
    """Write Claude Code threads with a title each. Every tenth is a fork of the one before it."""
    folder = home / ".claude" / "projects" / "shop"
    folder.mkdir(parents=True)
    for number in range(threads):
        session = f"thread-{number}"
        records: list[dict[str, object]] = []
        for author in (number - 1, number) if number % 10 == 9 else (number,):
            for role in ("user", "assistant"):
                content = [{"type": "text", "text": f"The {role} speaks of part{author} of the checkout."}]
                place = {"sessionId": session, "cwd": FOLDER, "timestamp": "2026-01-15T12:00:00Z"}
                message = {"role": role, "content": content}
                records.append({"type": role, "uuid": f"{role}-{author}", "message": message, **place})
        records.append({"type": "summary", "summary": f"Part {number}", "leafUuid": f"assistant-{number}"})
        (folder / f"{session}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))


def run(*words: str) -> bytes:
    return subprocess.run([CALLIMACHUS, *words], capture_output=True, check=True).stdout


def cpu_of_children() -> float:
    times = os.times()
    return times.children_user + times.children_system


def measure(threads: int, how: str) -> Seconds:
    """Time one `forget` of a whole history, and check that it listed and erased every thread."""
    with isolated() as home:
        write_history(home, threads)
        run("index")
        if how == "excluded":
            run("config", "set", "exclude.projects", FOLDER)
            run("index")
        start, cpu_before = time.perf_counter(), cpu_of_children()
        printed = run("forget", *REQUESTS[how], "--yes", "--json")
        taken = Seconds(time.perf_counter() - start, cpu_of_children() - cpu_before)
        assert len(json.loads(printed)["results"]) == threads
        assert not list(Path(os.environ["CALLIMACHUS_HOME"]).glob("data/archive/*/*.gz"))
    print(f"{threads:>7,} threads: {taken.elapsed:.1f} s, {taken.cpu:.1f} s of CPU", flush=True)
    return taken


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2500)
    parser.add_argument("--how", choices=REQUESTS, default="project")
    args = parser.parse_args()
    small, large = measure(args.threads, args.how), measure(args.threads * 10, args.how)
    print(f"Ten times the threads: {large.elapsed / small.elapsed:.1f} times as long, ", end="")
    print(f"and {large.cpu / small.cpu:.1f} times the CPU")


if __name__ == "__main__":
    main()
