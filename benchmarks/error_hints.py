"""Replay every failed shell call of a history in order, and print a sample of the hints that it would have got.

uv run benchmarks/error_hints.py HOME [--seed N] [--size N] [--state FOLDER]

HOME holds the transcripts and a truth.json that gives each one's repository and folder. A hint draws only on threads
that had ended. The sample takes from each repository in turn.
"""

import argparse
import random
from collections import defaultdict
from contextlib import closing
from itertools import chain, zip_longest
from pathlib import Path

from callimachus import core
from callimachus.hosts.context import error_hints
from callimachus.indexing.refresh import refresh
from callimachus.store import index, thread_rows
from callimachus.store.index import Db
from callimachus.text import shell_steps
from callimachus.threads import conversation
from harness import isolated
from wide_history import link_repositories


class Said(set[str]):
    """The errors that one thread has been told about."""

    def is_new(self, key: str) -> bool:
        is_new = key not in self
        self.add(key)
        return is_new


def replay(db: Db) -> tuple[int, dict[str, list[str]]]:
    """The number of calls that failed or printed an error, and by repository each hint with its context."""
    failures, hints = 0, defaultdict(list)
    for thread in sorted(thread_rows.shown(db), key=lambda thread: thread.id):
        said = Said()
        messages = [each for each in conversation.own_messages(db, thread.number) if each.get("action") == "shell"]
        for position, message in enumerate(messages):
            call = shell_steps.call_in(message)
            if not call.failed and not shell_steps.errors_of(*call):
                continue
            failures += 1
            at = message.get("at", 0)
            for hint in error_hints.after_command(db, thread.project, thread.id, call, said.is_new, ended_by=at):
                following = [each.get("text", "")[:140] for each in messages[position + 1 : position + 3]]
                hints[Path(thread.project).name].append(
                    f"thread {thread.id[:8]}, {core.iso(at)[:10]}\n"
                    f"  command: {conversation.shorten(call.command, 240)!r}\n"
                    f"  output: {conversation.shorten(call.output, 400)!r}\n"
                    f"  HINT: {hint}\n  without it, the agent next ran: {following}"
                )
    return failures, hints


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("home", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--size", type=int, default=40)
    parser.add_argument("--state", type=Path, help="keep the index in this folder between runs")
    args = parser.parse_args()
    if not args.home.is_dir():
        print("skipped: the history is missing; docs/benchmarks.md says what it is")
        return
    with isolated(args.home, args.state):
        link_repositories(args.home)
        refresh()
        with closing(index.open_index()) as db:
            failures, hints = replay(db)
    counts = {repository: len(own) for repository, own in sorted(hints.items())}
    print(f"It speaks at {sum(counts.values())} of {failures} commands that failed or printed an error: {counts}")
    chance = random.Random(args.seed)
    shuffled = [[f"{name}, {hint}" for hint in chance.sample(hints[name], count)] for name, count in counts.items()]
    in_turn = list(filter(None, chain.from_iterable(zip_longest(*shuffled))))
    for number, item in enumerate(in_turn[: args.size], 1):
        print(f"\n{number}. {item}")


if __name__ == "__main__":
    main()
