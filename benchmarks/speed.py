"""Indexing and search beside claude-recall, on the same files in the same run.

    uv run --with claude-recall benchmarks/speed.py HOME [--questions FILE]

HOME holds .claude/projects and is only read.
"""

import argparse
import json
import shutil
import statistics
import sys
from pathlib import Path

from callimachus import core
from harness import CALLIMACHUS, isolated, medians, peak_memory, seconds, size_of

TWO_WORDS = ["shadow branch", "rewind preview", "lint errors", "session state", "git hooks", "token usage"]
# The peer is several times quicker when one message holds every word of a sentence, as with most of these.
SENTENCES = [
    "why does the commit hook skip sessions that have no new transcript content",
    "how did we handle two agents working in the same worktree at the same time",
    "what was the reason for moving the metadata onto a separate orphan branch",
    "the integration tests fail when the user has a global git config with signing",
    "which flag makes the explain command print the full transcript without a pager",
    "where do we decide whether a file was changed by the human or by the agent",
]
ROUNDS = 5


def first_index(home: Path, command: list[str]) -> float:
    with isolated(home):
        return seconds(command)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("home", type=Path)
    parser.add_argument("--peer", default=shutil.which("claude-recall"), help="the claude-recall program")
    parser.add_argument("--questions", type=Path, help="also time the sentences of this labelled question set")
    args = parser.parse_args()
    if not args.peer or not (args.home / ".claude").is_dir():
        print("skipped: this needs claude-recall and a home with a .claude folder")
        return
    history = size_of(args.home / ".claude")
    programs = (CALLIMACHUS, args.peer)
    # Left to itself, the peer searches only recent days.
    searches = ([CALLIMACHUS, "search"], [args.peer, "search", "--days", "36500"])
    series = {"two words": TWO_WORDS * 5, "common words": SENTENCES * 5}
    if args.questions:
        questions = json.loads(args.questions.read_text())["questions"]
        series["a sentence"] = [q["query"] for q in questions if q["kind"] in ("question", "task", "paraphrase")]
    rounds = [[first_index(args.home, [program, "index"]) for program in programs] for _ in range(ROUNDS)]
    rows = {"first index": [statistics.median(times) for times in zip(*rounds, strict=True)]}
    with isolated(args.home):
        memory = peak_memory([CALLIMACHUS, "index"]) if sys.platform == "linux" else 0
        seconds([args.peer, "index"])
        kept = size_of(core.data_dir()) + size_of(core.cache_dir())
        for name, queries in series.items():
            rows[name] = medians(*([[*search, query] for query in queries] for search in searches))
    print(f"{'':<12}{'ours':>9}{'peer':>9}{'ratio':>7}")
    for name, (ours, peer) in rows.items():
        print(f"{name:<12}{ours:>8.3f}s{peer:>8.3f}s{ours / peer:>7.2f}")
    print(f"peak memory of a first index, all processes: {memory / 1e6:.0f} MB")
    print(f"archive and cache: {kept / 1e6:.1f} MB, {kept / history:.1%} of {history / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
