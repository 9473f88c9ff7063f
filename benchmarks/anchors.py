"""Record facts on 200 functions a month before a Go repository's tip, and score the states of their anchors at the tip.

The truth is from Go's own parser and scanner, so `go` must be installed.

uv run benchmarks/anchors.py REPOSITORY [GO]
"""

import contextlib
import io
import json
import os
import random
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from callimachus import cli
from harness import CALLIMACHUS, isolated

FUNCTIONS = 200
MONTH = 30 * 86_400


class Function(NamedTuple):
    path: str
    name: str


class Verdict(NamedTuple):
    state: str
    path: str


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def functions(lister: Path) -> dict[Function, str]:
    rows = (line.split("\t") for line in output(lister, ".").splitlines())
    return {Function(path, name): hash for path, name, hash in rows}


def truths(function: Function, before: dict[Function, str], after: dict[Function, str]) -> list[Verdict]:
    """The right verdicts. A function has moved to any file that has gained one of its name."""
    if function in after:
        return [Verdict("intact" if after[function] == before[function] else "changed", function.path)]
    arrivals = [other for other in after if other.name == function.name and other not in before]
    moved = [Verdict("moved", other.path) for other in arrivals if after[other] == before[function]]
    return moved or [Verdict("changed", other.path) for other in arrivals] or [Verdict("gone", function.path)]


def remember(text: str) -> None:
    """The command, in this process, which spares 200 start-ups."""
    with contextlib.redirect_stdout(io.StringIO()):
        cli.main(["remember", "decision", text, "--json"])


def score(label: str, expected: dict[str, list[Verdict]]) -> None:
    facts = json.loads(output(CALLIMACHUS, "decisions", "--json", "-n", "1000"))["results"]
    right: Counter[str] = Counter()
    for fact in facts:
        found = [Verdict(anchor["state"], anchor["path"]) for anchor in fact["anchors"] if anchor["symbol"]]
        wanted = expected[fact["text"]]
        if len(found) == 1 and found[0] in wanted:
            right[wanted[0].state] += 1
        else:
            print(f"  wrong: {fact['text']} {found}, not {wanted}")
    totals = Counter(verdicts[0].state for verdicts in expected.values())
    print(f"{label}: {right.total()} of {len(expected)};", ", ".join(f"{s} {right[s]}/{n}" for s, n in totals.items()))


def main() -> None:
    source, go = Path(sys.argv[1]).resolve(), sys.argv[2] if sys.argv[2:] else "go"
    program = Path(__file__).resolve().with_name("go_functions.go")
    with isolated() as home:
        lister, clone = home / "lister", home / "clone"
        output(go, "build", "-o", lister, program)
        output("git", "clone", "-q", source, clone)
        os.chdir(clone)
        tip, date = output("git", "log", "-1", "--format=%H %ct").split()
        start = output("git", "rev-list", "-1", "--first-parent", f"--before={int(date) - MONTH}", tip)
        after = functions(lister)
        output("git", "checkout", "-q", start)
        before = functions(lister)
        chosen = random.Random(1).sample(sorted(before), FUNCTIONS)
        expected = {f"Keep `{each.name}` in {each.path} simple": truths(each, before, after) for each in chosen}
        for text in expected:
            remember(text)
        output("git", "checkout", "-q", tip)
        print(f"{start[:8]} to {tip[:8]}")
        score("As recorded", expected)

        log = Path(".callimachus/memory/decisions.jsonl")
        recorded = log.read_bytes()
        at = output("git", "log", "-1", "--format=%cI", start)
        log.write_text("".join(json.dumps({"text": text, "at": at}) + "\n" for text in expected))
        os.environ["CALLIMACHUS_HOME"] = str(home / "older")
        output(CALLIMACHUS, "index")
        score("From git, by date", expected)

        output("git", "clone", "-q", "--depth=1", clone.as_uri(), home / "shallow")
        os.chdir(home / "shallow")
        log.parent.mkdir(parents=True)
        log.write_bytes(recorded)
        os.environ["CALLIMACHUS_HOME"] = str(home / "teammate")
        output(CALLIMACHUS, "index")
        score("In a teammate's shallow clone", expected)
        os.chdir(source)


if __name__ == "__main__":
    main()
