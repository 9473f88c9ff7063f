"""Ask `how` a list of questions, and print the answers for someone to judge.

uv run benchmarks/how.py QUESTIONS HOME [--state FOLDER] [--sample N --seed N]

Each line of QUESTIONS is a repository, a colon, and its questions with semicolons between them. HOME holds the
transcripts and a truth.json that gives each one's repository and folder.
"""

import argparse
import random
from contextlib import closing
from pathlib import Path

from callimachus.indexing.refresh import refresh
from callimachus.insight.how.answers import worked
from callimachus.store import index
from callimachus.threads import projects
from harness import isolated
from wide_history import folder_of, link_repositories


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
    asked = []
    with isolated(args.home, args.state):
        link_repositories(args.home)
        refresh()
        with closing(index.open_index()) as db:
            for line in args.questions.read_text().splitlines():
                repository, _, questions = line.partition(": ")
                project = projects.key_at(db, folder_of(repository))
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
