"""Score `commits` against known links.

    python benchmarks/commit_links.py HOME CLONE [--worked-in /Users] [--misses]

HOME holds agents' history and truth.json: {"commits": {full commit id: [native thread ids]}}.
Only the commits that the clone's HEAD reaches are scored.
"""

import argparse
import json
import subprocess
from pathlib import Path

from harness import CALLIMACHUS, isolated, seconds


def output(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("home", type=Path)
    parser.add_argument("clone")
    parser.add_argument("--worked-in", default="/Users", help="the folder above the history's working folders")
    parser.add_argument("--misses", action="store_true", help="list the commits whose top thread is wrong")
    args = parser.parse_args()
    with isolated(args.home) as home:
        reached = set(output("git", "-C", args.clone, "rev-list", "HEAD").split())
        known = json.loads((home / "truth.json").read_text())["commits"]
        truth = {sha: ids for sha, ids in known.items() if sha in reached}
        output(CALLIMACHUS, "projects", "link", args.worked_in, args.clone)
        output(CALLIMACHUS, "recent")
        command = [CALLIMACHUS, "commits", args.clone, "--json", "-n"]
        first, again = seconds([*command, "20"]), seconds([*command, "20"])
        rows = json.loads(output(*command, str(len(reached))))["results"]
    best = {row["sha"]: row for row in reversed(rows)}
    scored = [(row, row["thread"]["native_id"] in truth[sha]) for sha, row in best.items() if sha in truth]
    right = sum(hit for _, hit in scored)
    print(f"{len(truth)} commits with known threads, {len(scored)} linked, {right} right")
    print(f"right of linked {right / max(len(scored), 1):.1%}, right of all {right / max(len(truth), 1):.1%}")
    for low, high in ((1, 2), (0.8, 1), (0.5, 0.8), (0, 0.5)):
        band = [hit for row, hit in scored if low <= row["confidence"] < high]
        print(f"confidence from {low}: {sum(band)} of {len(band)} right")
    print(f"{len(best) - len(scored)} of the other {len(reached) - len(truth)} commits have a link")
    print(f"first run {first:.1f} s, unchanged {again:.2f} s")
    for row, hit in scored:
        if args.misses and not hit:
            print(row["sha"][:8], row["confidence"], row["subject"][:50], row["evidence"])


if __name__ == "__main__":
    main()
