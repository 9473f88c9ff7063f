"""Forget a fact."""

from __future__ import annotations

import os

from callimachus import core
from callimachus.core import Json
from callimachus.indexing import sweep
from callimachus.memory import curate, documents
from callimachus.memory.editor import Editor
from callimachus.memory.model import Fact
from callimachus.memory.scope import EVERYWHERE
from callimachus.store import fact_files, journal
from callimachus.upkeep.forget import instruction_files


def copies(editor: Editor, fact: Fact) -> list[str]:
    """The places that will still hold a fact's text after it is forgotten, in words."""
    found = []
    if fact["origin"] == "claude-memory":
        found.append("Claude Code's own memory folder")
    if fact["visibility"] == "shared":
        if not fact["mine"] and editor.scope.top:
            found.append(str(editor.records.files[fact["id"]]))
            found += [
                os.path.join(editor.scope.top, name) for name in instruction_files.holding(editor.scope.top, fact)
            ]
        found.append("the repository's history, its other branches and its other clones, if it was committed")
    if fact["visibility"] == "shared" and fact["mine"] and editor.scope.top:
        found += instruction_files.stuck(editor.scope.top, fact)
    if fact["thread"]:
        found.append(f"thread {fact['thread'][:8]}, in which it was recorded, and its handoff if it has one")
    return found


def forget(editor: Editor, fact: Fact) -> None:
    """Erase a fact from the checkout, the journal and the caches. The checkout goes first: once there is a tombstone,
    any pass finishes the rest, but no pass edits a repository."""
    id, scope = fact["id"], editor.scope
    if scope.top and fact["mine"]:
        if id in editor.records.in_checkout:
            # A merge can bring the line back from another branch, so a retraction stays in its place.
            line = curate.retraction(fact)
            line["id"] = core.digest(line["id"], "forgotten")
            if replaces := editor.public(editor.records.lines[id]).get("replaces"):
                line["replaces"] = replaces
            fact_files.change_fact_log(scope.top, fact["kind"], [line], erase={id})
        documents.refresh_existing(scope.top)
        if fact["visibility"] == "shared":
            instruction_files.refresh(scope.top, fact)
    about_it = _events_about(editor, [fact])[id]
    core.write_journal(journal.TOMBSTONES, tombstones_for(editor, [fact]))
    journal.erase(journal.FACTS, about_it.__contains__)
    sweep.discard_caches()


def tombstones_for(editor: Editor, facts: list[Fact]) -> list[Json]:
    """The journal records that forget these facts."""
    events, found = _events_about(editor, facts), []
    for fact in facts:
        old = editor.facts.get(fact["replaces"] or "")
        restores = bool(old and old["status"] != "superseded") or fact["status"] == "elsewhere"
        home = EVERYWHERE if fact["everywhere"] else editor.scope
        # It may have been recorded in another clone, or on a machine that has the repository at another path.
        places = [(home.root, home.remote), *((event["root"], event.get("remote")) for event in events[fact["id"]])]
        tombstone = {"fact": fact["id"], "replaces": fact["replaces"], "restores": restores}
        found += [{**tombstone, "root": root, "remote": remote} for root, remote in dict.fromkeys(places)]
    return found


def _events_about(editor: Editor, facts: list[Fact]) -> dict[str, list[Json]]:
    """The journal's records on each fact, by its id. A global fact with the same text is not the project's."""
    found: dict[str, list[Json]] = {fact["id"]: [] for fact in facts}
    global_ids = {fact["id"] for fact in facts if fact["everywhere"]}
    for event in editor.records.events:
        for id in found.keys() & {event.get("id"), event.get("rival")}:
            if id in global_ids or event.get("root") != EVERYWHERE.root:
                found[id].append(event)
    return found
