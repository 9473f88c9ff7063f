"""Replay a history in order, and print a random sample of the TODOs that its conversations leave, for judging.

uv run benchmarks/todos.py HOME [--seed N] [--size N] [--state FOLDER]

HOME holds the transcripts and a truth.json that gives each one's repository and folder. A TODO counts if it is open
when its own thread ends, which is when the next briefing would show it. The sample says which were dropped later.
"""

import argparse
import random
from contextlib import closing
from pathlib import Path

from callimachus import core
from callimachus.indexing.refresh import refresh
from callimachus.memory import open_work, render, todo_topics, todos
from callimachus.memory.open_work import DatedText
from callimachus.store import index, thread_rows, traces
from callimachus.store.index import Db
from callimachus.store.thread_rows import ThreadRow
from callimachus.threads import conversation
from harness import isolated
from wide_history import link_repositories


def left_by(db: Db, thread: ThreadRow) -> list[DatedText]:
    """The TODOs that were open when a thread ended. Without its project, no later thread is known."""
    alone = thread._replace(project=None)
    return [DatedText(todo["text"], core.to_millis(todo["at"])) for todo in todos.open_in_thread(db, alone)]


def passage(db: Db, thread: ThreadRow, item: DatedText) -> str:
    """The words around a TODO in the message that it came from."""
    for message in conversation.own_messages(db, thread.number):
        if message.get("at") == item.at and message["role"] != "tool":
            text = " ".join(f"{message.get('context', '')} {message.get('text', '')}".replace("**", "").split())
            start = max(text.find(item.text[:25]), 0)
            return f"{message['role']}: {text[max(start - 350, 0) : start + 550]}"
    return ""


def describe(db: Db, thread: ThreadRow, item: DatedText) -> str:
    later = thread_rows.shown(db, "project = ? AND NOT subagent AND started_at > ?", thread.project, item.at)
    following = sorted(later, key=lambda other: other.started_at)[:4]
    commits = [
        subject
        for other in [thread, *following]
        for subject in index.column(
            db,
            "SELECT value FROM traces JOIN messages ON id = message "
            "WHERE message BETWEEN ? AND ? AND traces.kind = ? AND at > ?",
            *index.message_range(other.number),
            traces.COMMIT_SUBJECT,
            item.at,
        )
    ]
    stays = open_work.LaterWork(db).not_dealt_with(thread, [item])
    printed = render.with_topic({"topic": todo_topics.topic(thread, item.text)}, item.text)
    return (
        f"{printed}\n"
        f"   From: {Path(thread.project_path or '').name}, {thread.id[:8]}, {thread.title}\n"
        f"   Passage: {passage(db, thread, item)}\n"
        f"   Next threads: {' | '.join(other.title for other in following) or 'none'}\n"
        f"   Next commits: {' | '.join(commits[:6]) or 'none'}\n"
        f"   Afterwards: {'stays open' if stays else 'dropped once a later thread dealt with it'}\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("home", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--size", type=int, default=40)
    parser.add_argument("--state", type=Path, help="keep the index in this folder")
    args = parser.parse_args()
    if not (args.home / "truth.json").exists():
        print("skipped: the history is missing; docs/benchmarks.md says what it is")
        return
    with isolated(args.home, args.state):
        link_repositories(args.home)
        refresh()
        with closing(index.open_index()) as db:
            threads = thread_rows.shown(db, "NOT subagent")
            found = [(thread, item) for thread in threads for item in left_by(db, thread)]
            speaking = {thread for thread, _ in found}
            repositories = {thread.project for thread in speaking}
            print(
                f"{len(found)} TODOs in {len(speaking)} of {len(threads)} threads, {len(repositories)} repositories\n"
            )
            sample = random.Random(args.seed).sample(found, min(args.size, len(found)))
            for number, (thread, item) in enumerate(sample, 1):
                print(f"{number}. {describe(db, thread, item)}")


if __name__ == "__main__":
    main()
