"""Record a fact that was read out of a thread. It needs a quote from that thread, and takes the quote's date."""

from __future__ import annotations

from typing import NamedTuple

from callimachus import core
from callimachus.distill.parts import LONGEST_QUOTE, Quotable
from callimachus.memory import record, scope
from callimachus.memory.gather import tidy
from callimachus.memory.model import DISTILLED, Fact
from callimachus.memory.record import Author, Editor, Update
from callimachus.store.index import Db
from callimachus.threads import conversation, listing
from callimachus.threads.listing import Thread


class Claim(NamedTuple):
    kind: str
    text: str
    rationale: str
    quote: str
    repeats: Fact | None = None
    reverses: Fact | None = None


def said_at(thread: Thread, quotable: Quotable, quote: str) -> int:
    """When a quote was said in a thread. Raises Failure if it never was."""
    found = quotable.find(quote)
    if not found:
        raise core.Failure(f"its quote is not in thread {thread['id'][:8]}", "copy a few words from it exactly")
    return found.at or core.to_millis(thread["updated_at"]) or core.now()


def add(editor: Editor, thread: Thread, quotable: Quotable, claim: Claim, private: bool = False) -> Update:
    """Record a claim as a fact, or as more evidence for a known one. Raises Failure, with the reason, if it cannot be
    accepted."""
    at, old = core.iso(said_at(thread, quotable, claim.quote)), claim.reverses
    if old and (old["at"] or "") > at:
        raise core.Failure(f"fact {old['id'][:8]} is later than this thread, which therefore cannot reverse it")
    # The same words are the same fact, and one that the user has hidden or replaced must not come back as new.
    same = (f for f in editor.facts.values() if (f["kind"], f["text"]) == (claim.kind, tidy(claim.text)))
    repeated = claim.repeats or max((f for f in same if not old or f["replaces"] == old["id"]), key=_rank, default=None)
    if repeated:
        id, notice = repeated["id"], "This is known; the thread was added as evidence."
    else:
        author = Author(DISTILLED, thread["source"], thread["id"], at)
        replaced = old if old and old["in_force"] else None
        fact, notice = record.add_fact(
            editor, claim.kind, claim.text, claim.rationale, replaced, private=private, local=True, author=author
        )
        id = fact["id"]
    if thread["id"] not in editor.records.quotes.get(id, ()):
        editor.scope.write(
            {"type": "evidence", "id": id, "thread": thread["id"], "quote": tidy(claim.quote, LONGEST_QUOTE)}
        )
    return Update(editor.after(id), notice)


def _rank(fact: Fact) -> tuple[bool, str]:
    return fact["in_force"], fact["at"] or ""


def from_agent(db: Db, number: int, claim: Claim, replaces: str, private: bool) -> Update:
    """Record a claim that comes from an agent that has read the thread itself."""
    thread = listing.describe(db, [number])[0]
    quotable = Quotable.of(conversation.own_messages(db, number))
    with record.editing(scope.of_thread(thread["cwd"], thread["project"])) as editor:
        return add(
            editor, thread, quotable, claim._replace(reverses=editor.find(replaces) if replaces else None), private
        )
