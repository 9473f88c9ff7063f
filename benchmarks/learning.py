"""Measure how many of the labelled rules the batches of `learn` hold, and how large the batches are.

uv run benchmarks/learning.py HOME LABELS [--state FOLDER]

HOME holds the transcripts and a truth.json that gives each one's repository and folder. LABELS lists each statement of
a rule by thread and time, and under `repos` how many utterances were labelled in each repository. A rule is held if a
passage has the thread and time of one of its statements. Statements that were dropped as repeats do not count.
"""

import argparse
import json
from contextlib import closing
from pathlib import Path

from callimachus import core
from callimachus.distill.learning.batches import Reading
from callimachus.indexing.refresh import refresh
from callimachus.memory import scope
from callimachus.store import index, thread_rows
from callimachus.store.index import Db
from harness import isolated
from wide_history import folder_of, link_repositories


def measure(db: Db, repository: str, labels: list[core.Json], utterances: int) -> tuple[set[str], set[str]]:
    """Print one repository's figures, and return its rules and those of them that were missed."""
    batches = list((reading := Reading(db, scope.at(folder_of(repository)))).batches())
    printed = [reading.printed(passage) for batch in batches for passage in batch]
    native_ids = {thread.id: thread.native_id for thread in thread_rows.shown(db)}
    shown = {(native_ids.get(passage["thread"] or ""), passage["at"]) for passage in printed}
    statements = [label for label in labels if label["repo"] == repository and label["label"] == "rule"]
    rules = {f"{repository} {label['group']}" for label in statements}
    held = {f"{repository} {label['group']}" for label in statements if (label["thread"], label["at"]) in shown}
    size = sum(len(passage["text"]) + len(passage["before"]) for passage in printed)
    print(
        f"{repository}: {len(held)} of {len(rules)} rules in {len(printed):,} passages and {len(batches)} batches; "
        f"{size:,} characters, or {size / utterances:.0f} for each labelled utterance"
    )
    return rules, rules - held


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--state", type=Path, help="keep the index in this folder")
    args = parser.parse_args()
    labelled = json.loads(args.labels.read_text())
    rules: set[str] = set()
    missed: set[str] = set()
    with isolated(args.home, args.state) as home:
        link_repositories(home)
        refresh()
        with closing(index.open_index()) as db:
            for repository, utterances in labelled["repos"].items():
                its_rules, its_missed = measure(db, repository, labelled["labels"], utterances)
                rules |= its_rules
                missed |= its_missed
    print(f"{len(rules) - len(missed)} of {len(rules)} rules ({1 - len(missed) / len(rules):.0%})")
    for rule in sorted(missed):
        print(f"missed: {rule}")


if __name__ == "__main__":
    main()
