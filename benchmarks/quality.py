"""Ranking quality, through the shipped readers and search.

    uv run benchmarks/quality.py coding QUESTIONS.json HOME
    uv run benchmarks/quality.py locomo LOCOMO.json

docs/benchmarks.md describes the data and the protocol.
"""

import argparse
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from callimachus.indexing.embed import embed
from callimachus.indexing.refresh import refresh
from callimachus.search.finding import search
from callimachus.store import index
from callimachus.threads.filters import Filters
from harness import isolated

DEPTH = 20
LOCOMO_KINDS = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop", 5: "adversarial"}


class Question(NamedTuple):
    kind: str
    text: str
    answered_by: set[str]
    """The native ids of the threads that answer it."""


def ranks(home: Path, questions: list[Question], kept: Path | None, hybrid: bool) -> Iterator[tuple[str, int | None]]:
    """Yield each question's kind and the rank of its first right thread, or None if none was found."""
    with isolated(home, kept):
        refresh()
        if hybrid:
            embed(download=True)
        with closing(index.open_index()) as db:
            for kind, text, right in questions:
                hits = search(db, text, Filters(), DEPTH, hybrid=hybrid).hits
                yield kind, next((n for n, hit in enumerate(hits, 1) if hit["native_id"] in right), None)


def coding_questions(path: Path) -> list[Question]:
    return [Question(q["kind"], q["query"], set(q["threads"])) for q in json.loads(path.read_text())["questions"]]


def write_locomo(sample: dict, home: Path) -> list[Question]:
    """Write a LoCoMo conversation as history, and return its questions.

    Each session becomes a transcript, and each turn a prompt a minute after the last.
    """
    folder = home / ".claude/projects/locomo"
    folder.mkdir(parents=True)
    for name, turns in sample["conversation"].items():
        if re.fullmatch(r"session_\d+", name):
            stamp = sample["conversation"][f"{name}_date_time"]
            start = datetime.strptime(stamp, "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
            records = (
                {
                    "type": "user",
                    "uuid": turn["dia_id"],
                    "sessionId": name,
                    "cwd": "/locomo",
                    "timestamp": (start + timedelta(minutes=index)).isoformat(),
                    "message": {"role": "user", "content": f"{turn['speaker']}: {turn['text']}"},
                }
                for index, turn in enumerate(turns)
            )
            (folder / f"{name}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    questions = [
        Question(
            LOCOMO_KINDS[q["category"]],
            q["question"],
            {f"session_{n}" for n in re.findall(r"D(\d+):", str(q["evidence"]))},
        )
        for q in sample["qa"]
    ]
    return [question for question in questions if question.answered_by]


def locomo_ranks(path: Path, hybrid: bool) -> Iterator[tuple[str, int | None]]:
    for sample in json.loads(path.read_text()):
        with isolated() as home:
            yield from ranks(home, write_locomo(sample, home), None, hybrid)


def report(results: Iterator[tuple[str, int | None]]) -> None:
    by_kind = defaultdict(list)
    for kind, rank in results:
        by_kind[kind].append(rank or float("inf"))
    by_kind = dict(sorted(by_kind.items()), all=[rank for found in by_kind.values() for rank in found])
    print(f"{'kind':<12}{'questions':>10}{'hit@1':>8}{'hit@5':>8}{'MRR':>8}")
    for kind, found in by_kind.items():
        sums = sum(r == 1 for r in found), sum(r <= 5 for r in found), sum(1 / r for r in found)
        print(f"{kind:<12}{len(found):>10}" + "".join(f"{total / len(found):>8.3f}" for total in sums))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("set", choices=("coding", "locomo"))
    parser.add_argument("questions", type=Path)
    parser.add_argument("home", type=Path, nargs="?")
    parser.add_argument("--hybrid", action="store_true", help="embed first, and search by meaning too")
    parser.add_argument("--keep", type=Path, help="coding: keep the index and the vectors in this folder between runs")
    args = parser.parse_args()
    if not args.questions.exists() or (args.set == "coding" and not (args.home and args.home.is_dir())):
        print("skipped: the questions or the history are missing; docs/benchmarks.md says what they are")
    elif args.set == "coding":
        report(ranks(args.home, coding_questions(args.questions), args.keep, args.hybrid))
    else:
        report(locomo_ranks(args.questions, args.hybrid))


if __name__ == "__main__":
    main()
