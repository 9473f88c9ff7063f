"""Forget a fact."""

from __future__ import annotations

from contextlib import suppress

from callimachus import core
from callimachus.indexing import sweep
from callimachus.memory import curate, documents
from callimachus.memory.model import Fact
from callimachus.memory.record import Book
from callimachus.memory.scope import EVERYWHERE
from callimachus.store import journal


def copies(book: Book, fact: Fact) -> list[str]:
    """Where the text will still be."""
    found = []
    if fact["origin"] == "claude-memory":
        found.append("Claude Code's own memory folder")
    if fact["visibility"] == "shared":
        if not fact["mine"] and book.scope.top:
            found.append(str(core.fact_log(book.scope.top, fact["kind"])))
        found.append("the repository's history, its other branches and its other clones, if it was committed")
    if fact["thread"]:
        found.append(f"thread {fact['thread'][:8]}, in which it was recorded, and its handoff if it has one")
    return found


def forget(book: Book, fact: Fact) -> None:
    """The checkout goes first: once there is a tombstone, any pass finishes the rest, but none edits a repository."""
    id, scope = fact["id"], book.scope
    if scope.top and fact["mine"]:
        if id in book.ledger.here:
            # A merge can bring the line back from another branch, so a retraction stays in its place.
            line = curate.retraction(fact)
            line["id"] = core.digest(line["id"], "forgotten")
            if replaces := book.public(book.ledger.lines[id]).get("replaces"):
                line["replaces"] = replaces
            core.change_fact_log(scope.top, fact["kind"], [line], erase={id})
        with suppress(core.Failure):
            documents.refresh_existing(scope.top)
    old = book.facts.get(fact["replaces"] or "")
    restores = bool(old and old["status"] != "superseded") or fact["status"] == "elsewhere"
    home = EVERYWHERE if fact["everywhere"] else scope
    doomed = [event for event in book.ledger.events if id in (event.get("id"), event.get("rival"))]
    # It may have been recorded in another clone, or on a machine that has the repository at another path.
    places = dict.fromkeys([(home.root, home.remote), *((event["root"], event.get("remote")) for event in doomed)])
    stone = {"fact": id, "replaces": fact["replaces"], "restores": restores}
    core.write_journal(journal.TOMBSTONES, [{**stone, "root": root, "remote": remote} for root, remote in places])
    core.erase_from_journal(journal.FACTS, doomed.__contains__)
    sweep.discard_caches()
