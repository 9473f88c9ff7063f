"""Replay every tool call of a history with rules in force, and print what the hooks would add.

uv run benchmarks/rule_notes.py HOME --state FOLDER [--rules FILE] [--prompts] [--seed N] [--size N]

HOME holds the transcripts. The state folder is a CALLIMACHUS_HOME in which the facts are recorded, and each project
that has any in force is replayed. With --rules they are recorded first, and HOME's truth.json says which threads
make up a repository. The file is JSON: {"OWNER/NAME": [{"text": "…", "paths": ["…"], "commands": ["…"]}]}.

A fact is given once to each agent until a compaction. The notes are counted with their frame, and every fact is taken
to have been in force from the start. The sample takes from each project in turn.

With --prompts, the prompts are replayed in place of the calls, and a fact is given once in a conversation.
"""

import argparse
import json
import random
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from itertools import chain, zip_longest
from pathlib import Path
from typing import NamedTuple

from callimachus import core
from callimachus.hosts.context import at_tool, prompt_facts
from callimachus.indexing.refresh import refresh
from callimachus.memory import notes, past_calls, record, scope, view
from callimachus.memory.model import Fact
from callimachus.memory.past_calls import Context, PastCall
from callimachus.memory.patterns import Triggers
from callimachus.memory.triggers import Matcher
from callimachus.memory.view import View
from callimachus.store import gates, index, thread_rows
from callimachus.store.index import Db
from callimachus.threads import conversation, projects
from harness import isolated
from wide_history import folder_of, link_repositories


class Given(gates.Given):
    """What one agent has been given, kept in memory so that a run leaves no marks behind."""

    def __init__(self) -> None:
        self.entries: set[str] = set()

    def read(self) -> set[str]:
        return set(self.entries)

    def add(self, entries: list[str]) -> None:
        self.entries.update(entries)


class Replayed(NamedTuple):
    calls: int
    """Or prompts."""
    characters: int
    notes: list[str]
    """Each with the call that brought it."""


def record_rules(file: Path) -> None:
    for repository, rules in json.loads(file.read_text(encoding="utf-8")).items():
        for rule in rules:
            triggers = Triggers(rule.get("paths", ()), rule.get("commands", ()))
            here = scope.at(folder_of(repository))
            record.remember(here, "rule", rule["text"], None, None, private=True, triggers=triggers)


def added_at(call: PastCall, matcher: Matcher[Fact], given: Given) -> str:
    """What the hook before a tool call replies."""
    facts, guards = at_tool.select(matcher, call.does)
    if stop := at_tool.stop(guards, given, "", can_ask=False):
        return stop.reason
    lines = at_tool.take_notes(facts, given, "")
    return notes.framed(lines.values()) if lines else ""


def described(thread: str, at: int, what: str, added: str) -> str:
    lines = [f"  NOTE: {line[2:]}" for line in added.split("\n") if line.startswith("- ")]
    return "\n".join([f"thread {thread[:8]}, {core.iso(at)[:10]}: {what}", *lines])


def replay_calls(db: Db, memory: View) -> Replayed:
    here = memory.scope
    matcher = Matcher([fact for fact in memory.in_force() if fact["origin"] != "playbook"], here.folder)
    given: dict[Context, Given] = defaultdict(Given)
    calls, characters, found = 0, 0, []
    for call in past_calls.in_project(db, projects.key_at(db, here.folder)):
        calls += 1
        if added := added_at(call, matcher, given[call.context]):
            characters += len(added)
            what = f"run {conversation.shorten(call.line, 240)!r}" if call.line else ""
            what = what or f"{'edit' if call.does.edited else 'read'} {', '.join(call.does.edited or call.does.read)}"
            found.append(described(call.thread.id, call.at, what, added))
    return Replayed(calls, characters, found)


def replay_prompts(db: Db, memory: View) -> Replayed:
    prompts, characters, found = 0, 0, []
    project = projects.key_at(db, memory.scope.folder)
    for thread in thread_rows.conversations_in(db, project):
        history = prompt_facts.History(db, project, thread.id)
        shown: set[str] = set()
        for message in conversation.own_messages(db, thread.number):
            if message["role"] != "user" or "kind" in message:
                continue
            prompts += 1
            if lines := prompt_facts.notes(history, memory, message["text"], thread.source, shown):
                shown.update(lines)
                added = notes.framed(lines.values())
                characters += len(added)
                what = repr(conversation.shorten(message["text"], 240))
                found.append(described(thread.id, message.get("at", 0), what, added))
    return Replayed(prompts, characters, found)


def replay_all(db: Db, replay: Callable[[Db, View], Replayed]) -> dict[str, Replayed]:
    """By its folder, each project that has a fact in force."""
    found = {}
    for project in projects.listing(db):
        with view.opened(scope.at(project["project"])) as memory:
            if memory.count():
                found[project["project"]] = replay(db, memory)
    return found


def summary(name: str, replayed: list[Replayed], unit: str) -> str:
    calls, characters = sum(each.calls for each in replayed), sum(each.characters for each in replayed)
    count = sum(len(each.notes) for each in replayed)
    return f"{name}: {characters / max(calls, 1):.1f} characters a {unit}; {count:,} notes in {calls:,} {unit}s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("home", type=Path)
    parser.add_argument("--state", type=Path, help="the folder that holds the facts and the index")
    parser.add_argument("--rules", type=Path, help="record these rules first")
    parser.add_argument("--prompts", action="store_true", help="replay prompts, not tool calls")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--size", type=int, default=40)
    args = parser.parse_args()
    if not args.home.is_dir():
        print("skipped: the history is missing; docs/benchmarks.md says what it is")
        return
    with isolated(args.home, args.state and args.state.resolve()):
        if args.rules:
            link_repositories(args.home)
            record_rules(args.rules)
        refresh()
        with closing(index.open_index()) as db:
            by_folder = replay_all(db, replay_prompts if args.prompts else replay_calls)
    if not by_folder:
        parser.error("no project has a fact in force; give --state or --rules")
    unit = "prompt" if args.prompts else "call"
    for folder, replayed in by_folder.items():
        print(summary(Path(folder).name, [replayed], unit))
    print(summary("In all", list(by_folder.values()), unit))
    chance = random.Random(args.seed)
    shuffled = [
        [f"{Path(folder).name}, {note}" for note in chance.sample(each.notes, len(each.notes))]
        for folder, each in sorted(by_folder.items())
    ]
    in_turn = list(filter(None, chain.from_iterable(zip_longest(*shuffled))))
    for number, item in enumerate(in_turn[: args.size], 1):
        print(f"\n{number}. {item}")


if __name__ == "__main__":
    main()
