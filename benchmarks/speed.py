"""Indexing and search beside other tools, on the same files in the same run.

    uv run --with claude-recall benchmarks/speed.py HOME [--questions FILE] [--agentsview PATH] [--aise PATH]
    uv run benchmarks/speed.py HOME --fast-resume PATH [--checkout FOLDER]

HOME holds .claude/projects and is only read. The second form times only a search of two words. FOLDER is a clone of
the repository that the history is about, so that the hits' files can be checked against it.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

from callimachus import core
from callimachus.store import index
from harness import CALLIMACHUS, Cost, cost, isolated, median_cost, medians, peak_memory, seconds, size_of

TWO_WORDS = ["shadow branch", "rewind preview", "lint errors", "session state", "git hooks", "token usage"]
# claude-recall is several times quicker when one message holds every word of a sentence, as with most of these.
SENTENCES = [
    "why does the commit hook skip sessions that have no new transcript content",
    "how did we handle two agents working in the same worktree at the same time",
    "what was the reason for moving the metadata onto a separate orphan branch",
    "the integration tests fail when the user has a global git config with signing",
    "which flag makes the explain command print the full transcript without a pager",
    "where do we decide whether a file was changed by the human or by the agent",
]
ROUNDS = 5
PARSE = """
import json, pathlib
for path in pathlib.Path.home().glob(".claude/projects/**/*.jsonl"):
    for line in path.open("rb"):
        try:
            json.loads(line)
        except ValueError:
            pass
"""


class Tool(NamedTuple):
    index: list[str]
    search: list[str]
    daemon: list[str] | None = None
    """Takes `start` and `stop`, for a tool that searches only through a server of its own."""


def tools_of(args: argparse.Namespace) -> dict[str, Tool]:
    tools = {"ours": Tool([CALLIMACHUS, "index"], [CALLIMACHUS, "search"])}
    if args.peer:  # Left to itself, it searches only recent days.
        tools["claude-recall"] = Tool([args.peer, "index"], [args.peer, "search", "--days", "36500"])
    if program := args.agentsview:
        search = [program, "session", "search", "--fts", "--limit", "10"]
        tools["agentsview"] = Tool(["env", "AGENTSVIEW_NO_DAEMON=1", program, "sync"], search, [program, "daemon"])
    if args.aise:
        program = [args.aise, "--skip-release-notification"]
        tools["ai-session-search"] = Tool([*program, "reindex"], [*program, "search"])
    return tools


def first_index(home: Path, command: list[str]) -> float:
    with isolated(home):
        return seconds(command)


def beside_fast_resume(home: Path, program: str, checkout: Path | None) -> None:
    """Time whole searches that take turns with fast-resume's. Both check for new history, and find none."""
    peer = [program, "--list", "--limit", "10"]
    costs: dict[str, list[Cost]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder, isolated(home):
        linked = ["env", f"CALLIMACHUS_HOME={folder}/linked", CALLIMACHUS]
        seconds([*peer, "first"])
        seconds([CALLIMACHUS, "index"])
        if checkout:
            for top in {f"/{cwd.split('/')[1]}" for cwd in folders_of_threads() if cwd.startswith("/")}:
                seconds([*linked, "projects", "link", top, "."], cwd=checkout)
        for query in TWO_WORDS * ROUNDS:
            costs["fast-resume"].append(cost([*peer, query]))
            costs["an empty Python"].append(cost([sys.executable, "-c", "pass"]))
            costs["ours"].append(cost([CALLIMACHUS, "search", query], Path(folder)))
            if checkout:
                for answers in Path(folder).glob("linked/cache/*/lost-work.json"):
                    answers.unlink()
                costs["ours in the checkout, hits unseen"].append(cost([*linked, "search", query], checkout))
                costs["ours in the checkout, hits seen"].append(cost([*linked, "search", query], checkout))
    for name, each in costs.items():
        print(
            f"{name:<35}{median_cost(each)}   ÷ fast-resume{median_cost(each).over(median_cost(costs['fast-resume']))}"
        )


def folders_of_threads() -> list[str]:
    with closing(index.open_index()) as db:
        return index.column(db, "SELECT DISTINCT cwd FROM threads WHERE cwd NOTNULL")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("home", type=Path)
    for option, program in (("--peer", "claude-recall"), ("--agentsview", "agentsview"), ("--aise", "aise")):
        parser.add_argument(option, default=shutil.which(program), help=f"the {program} program")
    parser.add_argument("--questions", type=Path, help="also time the sentences of this labelled question set")
    parser.add_argument("--fast-resume", help="the fr program")
    parser.add_argument("--checkout", type=Path, help="with --fast-resume, also search from this clone")
    args = parser.parse_args()
    if args.fast_resume:
        beside_fast_resume(args.home, args.fast_resume, args.checkout)
        return
    if len(tools := tools_of(args)) < 2 or not (args.home / ".claude").is_dir():
        print("skipped: this needs another tool, and a home with a .claude folder")
        return
    series = {"two words": TWO_WORDS * 5, "common words": SENTENCES * 5}
    if args.questions:
        questions = json.loads(args.questions.read_text())["questions"]
        series["a sentence"] = [q["query"] for q in questions if q["kind"] in ("question", "task", "paraphrase")]
    indexers = [*(tool.index for tool in tools.values()), [sys.executable, "-c", PARSE]]
    rounds = [[first_index(args.home, command) for command in indexers] for _ in range(ROUNDS)]
    rows = {"first index": [statistics.median(times) for times in zip(*rounds, strict=True)]}
    with isolated(args.home), ExitStack() as daemons:
        memory = peak_memory([CALLIMACHUS, "index"]) if sys.platform == "linux" else 0
        kept = size_of(core.data_dir()) + size_of(core.cache_dir())
        for tool in tools.values():
            seconds(tool.index)
            if tool.daemon:
                daemons.callback(seconds, [*tool.daemon, "stop"])
                subprocess.run(
                    [*tool.daemon, "start"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True
                )
        for name, queries in series.items():
            rows[name] = medians(*([[*tool.search, query] for query in queries] for tool in tools.values()))
    for name, (ours, *others) in rows.items():
        print(f"{name}: {ours:.3f} s")
        for other, took in zip([*list(tools)[1:], "json.loads alone"], others, strict=False):
            print(f"  ÷ {other:<18}{took:>8.3f} s{ours / took:>7.2f}")
    history = size_of(args.home / ".claude")
    print(f"peak memory of a first index, all processes: {memory / 1e6:.0f} MB")
    print(f"archive and cache: {kept / 1e6:.1f} MB, {kept / history:.1%} of {history / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
