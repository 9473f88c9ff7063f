"""Fit the weights of recall at the prompt, and score them with each repository left out of the fit in turn.

uv run benchmarks/recall.py PROMPTS.json HOME [--log]

HOME holds the transcripts and a truth.json that gives each one's repository, folder and start. PROMPTS.json lists real
prompts by thread and time, each with the earlier threads that would help. A prompt meets only the threads that had
ended before its conversation began.
"""

import argparse
import json
import re
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy

from callimachus import core
from callimachus.indexing.refresh import refresh
from callimachus.insight import earlier_work
from callimachus.insight.earlier_work import Assessment, Evidence, Situation
from callimachus.search import subjects
from callimachus.store import index, thread_rows
from callimachus.store.index import Db
from callimachus.threads import conversation
from harness import isolated
from wide_history import link_repositories

LEAST_RECALL = 0.67
"""The threshold is set to the highest at which the fitted repositories keep this recall."""


class Replayed(NamedTuple):
    """One conversation."""

    repository: str
    helpful: set[str]
    prompts: list[str]
    assessments: list[Assessment]
    after_a_citation: list[Assessment]


class Score(NamedTuple):
    precision: float
    recall: float
    noise: float
    spoke: int


def replay(db: Db, home: Path, labels: list[dict], truth: dict, *, indexed: bool) -> list[Replayed]:
    """With `indexed`, a prompt also knows its conversation so far, as it does once the background pass has run."""
    threads = {thread.native_id: thread for thread in thread_rows.shown(db)}
    by_thread = defaultdict(list)
    for label in sorted(labels, key=lambda label: label["at"]):
        by_thread[label["thread"]].append(label)
    replayed = []
    for native_id, own in by_thread.items():
        thread, start = threads[native_id], core.to_millis(truth[native_id]["started"])
        later = [other.id for other in threads.values() if other.updated_at >= start]
        branch = re.search(rb'"gitBranch": ?"([^"]+)"', (home / truth[native_id]["path"]).read_bytes())
        messages = conversation.own_messages(db, thread.number)
        result = Replayed(truth[native_id]["repo"], set(), [], [], [])
        for label in own:
            at = core.to_millis(label["at"])
            before = [message for message in messages if message["at"] < at and indexed]
            prompt = next((m["text"] for m in messages if m["at"] == at and m["role"] == "user"), "")
            situation = Situation(
                prompt,
                thread.project,
                branch[1].decode() if branch else "main",
                is_opening=not result.prompts,
                so_far=subjects.of_messages(before, from_start=True),
                edited=[path for m in before if m.get("action") == "edit" for path in m.get("paths", ())],
                without=later,
            )
            result.helpful.update(label.get("helpful", ()))
            result.prompts.append(prompt)
            result.assessments.append(Assessment(db, situation))
            result.after_a_citation.append(Assessment(db, situation._replace(has_citation=True)))
        replayed.append(result)
    return replayed


def citations(replayed: Replayed, weights: Evidence, enough: float) -> dict[str, int]:
    """The threads that a conversation is given, each with the position of the prompt."""
    cited: dict[str, int] = {}
    for position in range(len(replayed.prompts)):
        assessment = (replayed.after_a_citation if cited else replayed.assessments)[position]
        if thread := assessment.choice(weights, enough).thread:
            cited.setdefault(thread.native_id, position)
    return cited


def score(results: list[tuple[Replayed, dict[str, int]]]) -> Score:
    spoke = sum(len(cited) for _, cited in results)
    right = [len(replayed.helpful & cited.keys()) for replayed, cited in results]
    needy = sum(bool(replayed.helpful) for replayed, _ in results)
    prompts = sum(len(replayed.prompts) for replayed, _ in results)
    figures = sum(right) / max(spoke, 1), sum(map(bool, right)) / needy, (spoke - sum(right)) / prompts
    return Score(*(round(figure, 3) for figure in figures), spoke)


def fit(conversations: list[Replayed]) -> tuple[Evidence, float]:
    """The weights by logistic regression over every opening prompt's candidates, and then the threshold."""
    rated = [(rating, each.helpful) for each in conversations for rating in each.assessments[0].ratings]
    inputs = numpy.array([[*rating.evidence, 1] for rating, _ in rated])
    helps = numpy.array([rating.thread.native_id in helpful for rating, helpful in rated])
    fitted, damping = numpy.zeros(inputs.shape[1]), 0.02
    for _ in range(12):  # Newton's method.
        chance = 1 / (1 + numpy.exp(-inputs @ fitted))
        curvature = (inputs.T * (chance * (1 - chance))) @ inputs + damping * numpy.eye(len(fitted))
        fitted -= numpy.linalg.solve(curvature, inputs.T @ (chance - helps) + damping * fitted)
    weights = Evidence(*(round(float(weight), 1) for weight in fitted[:-1]))
    for tenths in range(90, 0, -1):
        if score([(each, citations(each, weights, tenths / 10)) for each in conversations]).recall >= LEAST_RECALL:
            break
    return weights, tenths / 10


def report(conversations: list[Replayed], *, log: bool) -> None:
    shipped = [(each, citations(each, earlier_work.WEIGHTS, earlier_work.ENOUGH)) for each in conversations]
    print("  the weights in the code:", score(shipped))
    print("  fitted to all:", *fit(conversations))
    held_out = []
    for repository in sorted({each.repository for each in conversations}):
        weights, enough = fit([each for each in conversations if each.repository != repository])
        own = [(each, citations(each, weights, enough)) for each in conversations if each.repository == repository]
        print(f"    {repository}: {score(own)}")
        held_out += own
    print("  each repository left out in turn:", score(held_out))
    for each, cited in shipped if log else ():
        for native_id, position in cited.items():
            if native_id not in each.helpful:
                choice = each.assessments[position].choice()
                print(f"  wrong: {each.prompts[position][:90]!r} -> {choice.thread.title} ({choice.reason})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("prompts", type=Path)
    parser.add_argument("home", type=Path)
    parser.add_argument("--log", action="store_true", help="show each wrong citation")
    args = parser.parse_args()
    if not args.prompts.exists() or not args.home.is_dir():
        print("skipped: the prompts or the history are missing; docs/benchmarks.md says what they are")
        return
    labels = json.loads(args.prompts.read_text())["prompts"]
    truth = json.loads((args.home / "truth.json").read_text())["threads"]
    with isolated(args.home):
        link_repositories(args.home)
        refresh()
        with closing(index.open_index()) as db:
            for indexed in (False, True):
                print("With the conversation so far:" if indexed else "From the prompt alone:")
                report(replay(db, args.home, labels, truth, indexed=indexed), log=args.log and indexed)


if __name__ == "__main__":
    main()
