"""Ask `how` a list of questions, and print the answers for someone to judge.

uv run benchmarks/how.py QUESTIONS HOME [--state FOLDER] [--sample N --seed N]

Each line of QUESTIONS is a repository, a colon, and its questions with semicolons between them. HOME holds the
transcripts and a truth.json that gives each one's repository and folder.
"""

import argparse
import json
import random
from contextlib import closing
from pathlib import Path

from callimachus import core
from callimachus.indexing.refresh import refresh
from callimachus.insight.how.answers import worked
from callimachus.store import index
from callimachus.threads import projects
from harness import isolated


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("questions", type=Path)
    parser.add_argument("home", type=Path)
    parser.add_argument("--state", type=Path, help="keep the index here between runs")
    parser.add_argument("--sample", type=int, help="show this many answers, chosen at random, and no silences")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if not args.questions.exists() or not args.home.is_dir():
        print("skipped: the questions or the history are missing; docs/benchmarks.md says what the history is")
        return
    truth = json.loads((args.home / "truth.json").read_text())["threads"]
    asked = []
    with isolated(args.home, args.state):
        folders = core.cache_dir() / "repositories"
        for cwd, repository in {thread["cwd"]: thread["repo"] for thread in truth.values()}.items():
            projects.link(cwd, str(core.private_dir(folders / repository)))
        refresh()
        with closing(index.open_index()) as db:
            for line in args.questions.read_text().splitlines():
                repository, _, questions = line.partition(": ")
                project = projects.key_at(db, str(folders / repository))
                asked += [(repository, text, worked(db, project, text, 3)) for text in questions.split("; ")]
    answered = [(repository, text, results) for repository, text, results in asked if results]
    print(f"`how` answered {len(answered)} of {len(asked)} questions.")
    shown = random.Random(args.seed).sample(answered, min(args.sample, len(answered))) if args.sample else asked
    for number, (repository, text, results) in enumerate(shown, 1):
        print(f"{number}. {repository}: {text}")
        for result in results:
            purpose = f"; {result['purpose']}" if result["purpose"] else ""
            print(f"     {result['command']}    [threads: {result['threads']}{purpose}]")


if __name__ == "__main__":
    main()
