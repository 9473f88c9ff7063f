"""Ranking quality, through the shipped readers and search.

    uv run benchmarks/quality.py coding QUESTIONS.json HOME
    uv run benchmarks/quality.py hard QUESTIONS.json HOME
    uv run benchmarks/quality.py unanswerable QUESTIONS.json HOME
    uv run benchmarks/quality.py locomo LOCOMO.json

docs/benchmarks.md describes the data and the protocol.
"""

import argparse
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from callimachus.indexing.embed import embed
from callimachus.indexing.refresh import refresh
from callimachus.search.finding import search
from callimachus.store import index
from callimachus.threads import projects
from callimachus.threads.filters import Filters
from harness import isolated
from wide_history import folder_of, link_repositories

DEPTH = 20
LOCOMO_KINDS = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop", 5: "adversarial"}
MODES = {"keyword": False, "hybrid": True, "unasked": None}
SCREENFUL = 5
"""An answer counts as shown only in this many hits, which is what an agent gets unless it asks for more."""


class Question(NamedTuple):
    kind: str
    text: str
    answered_by: set[str]
    """The native ids of the threads that answer it."""
    answers: Sequence[str] = ()
    """A snippet shows the answer if it holds any of these."""
    asked_in: str | None = None
    """The repository from whose folder it is asked."""
    without: str | None = None
    """The repository whose threads are left out."""


class Result(NamedTuple):
    kind: str
    rank: float
    """The place of the first right thread. It is infinite if none was found."""
    shown: bool
    used_vectors: bool
    doubted: bool
    """Whether the search said that nothing matches well."""


def plain(text: str) -> str:
    """A text without what the comparison of answers ignores: case, runs of white space, backticks and asterisks."""
    return " ".join(re.sub(r"[`*]", "", text).lower().split())


def ask(db: index.Db, question: Question, hybrid: bool | None) -> Result:
    here = projects.key_at(db, folder_of(question.asked_in)) if question.asked_in else None
    left_out = question.without and projects.key_at(db, folder_of(question.without))
    without = index.column(db, "SELECT id FROM threads WHERE project = ?", left_out)
    found = search(db, question.text, Filters(here=here, without=without), DEPTH, hybrid=hybrid)
    right = {n: hit for n, hit in enumerate(found.hits, 1) if hit["native_id"] in question.answered_by}
    quoted = [plain(snippet["text"]) for n, hit in right.items() if n <= SCREENFUL for snippet in hit["snippets"]]
    shown = any(plain(answer) in text for answer in question.answers for text in quoted)
    doubted = not found.hits or "Nothing matches well" in (found.notice or "")
    return Result(question.kind, min(right, default=float("inf")), shown, found.hybrid, doubted)


def results_of(home: Path, questions: list[Question], kept: Path | None, hybrid: bool | None) -> Iterator[Result]:
    """Index a history, with vectors unless the search keeps to keywords, and ask each question."""
    with isolated(home, kept):
        if any(question.asked_in or question.without for question in questions):
            link_repositories(home)
        refresh()
        if hybrid is not False:
            embed(download=True)
        with closing(index.open_index()) as db:
            yield from (ask(db, question, hybrid) for question in questions)


def coding_questions(path: Path) -> list[Question]:
    return [Question(q["kind"], q["query"], set(q["threads"])) for q in json.loads(path.read_text())["questions"]]


def negative_prompts(path: Path) -> list[Question]:
    """The prompts in the coding questions' file that no thread answers."""
    return [Question(n["kind"], n["prompt"], set()) for n in json.loads(path.read_text())["negatives"]]


def hard_questions(path: Path, asked_from: str) -> list[Question]:
    """The vague questions, asked from their own repository, from each of the others in turn, or from none."""
    questions = json.loads(path.read_text())["questions"]
    repositories = sorted({q["repo"] for q in questions})
    asked = []
    for q in questions:
        others = [repository for repository in repositories if repository != q["repo"]]
        for place in {"own": [q["repo"]], "others": others, "nowhere": [None]}[asked_from]:
            asked.append(Question(q["kind"], q["query"], set(q["threads"]), q["answer"], place))
    return asked


def unanswerable_questions(path: Path) -> list[Question]:
    """The vague questions, each asked of a history that lacks its repository."""
    questions = json.loads(path.read_text())["questions"]
    return [Question(q["kind"], q["query"], set(), without=q["repo"]) for q in questions]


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


def locomo_results(path: Path, hybrid: bool | None) -> Iterator[Result]:
    for sample in json.loads(path.read_text()):
        with isolated() as home:
            yield from results_of(home, write_locomo(sample, home), None, hybrid)


def report(results: Iterator[Result], *, with_answers: bool = False) -> None:
    by_kind = defaultdict(list)
    for result in results:
        by_kind[result.kind].append(result)
    every = [result for found in by_kind.values() for result in found]
    in_view = [result for result in every if result.rank <= SCREENFUL]
    by_kind = dict(sorted(by_kind.items())) | ({"found": in_view} if in_view else {}) | {"all": every}
    columns = {
        "hit@1": lambda result: result.rank == 1,
        "hit@5": lambda result: result.rank <= 5,
        "MRR": lambda result: 1 / result.rank,
        "vectors": lambda result: result.used_vectors,
        "doubted": lambda result: result.doubted,
    }
    if with_answers:
        columns["shown"] = lambda result: result.shown
    print(f"{'kind':<16}{'questions':>10}" + "".join(f"{name:>9}" for name in columns))
    for kind, found in by_kind.items():
        print(f"{kind:<16}{len(found):>10}" + "".join(f"{fmean(map(of, found)):>9.3f}" for of in columns.values()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("set", choices=("coding", "negatives", "hard", "unanswerable", "locomo"))
    parser.add_argument("questions", type=Path)
    parser.add_argument("home", type=Path, nargs="?")
    parser.add_argument("--mode", choices=MODES, default="keyword", help="the last two embed first")
    parser.add_argument("--hybrid", dest="mode", action="store_const", const="hybrid", help="the same as --mode hybrid")
    parser.add_argument("--asked-from", choices=("own", "others", "nowhere"), default="own", help="hard: which folder")
    parser.add_argument("--keep", type=Path, help="keep the index and the vectors of HOME in this folder between runs")
    args = parser.parse_args()
    hybrid = MODES[args.mode]
    if not args.questions.exists() or (args.set != "locomo" and not (args.home and args.home.is_dir())):
        print("skipped: the questions or the history are missing; docs/benchmarks.md says what they are")
    elif args.set == "locomo":
        report(locomo_results(args.questions, hybrid))
    elif args.set == "hard":
        questions = hard_questions(args.questions, args.asked_from)
        report(results_of(args.home, questions, args.keep, hybrid), with_answers=True)
    else:
        read = {"coding": coding_questions, "negatives": negative_prompts, "unanswerable": unanswerable_questions}[
            args.set
        ]
        report(results_of(args.home, read(args.questions), args.keep, hybrid))


if __name__ == "__main__":
    main()
