"""Record a rule that an agent reports the user to have just stated.

A rule is followed in every later conversation, so an agent's word is not enough: the rule holds only if its quote is in
what the user typed. Otherwise it waits for them as a proposal.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from callimachus import core
from callimachus.distill.parts import Quotable, Quoted, is_typed
from callimachus.memory import record, scope
from callimachus.memory.authors import Author
from callimachus.memory.editor import Update, editing, written_at
from callimachus.memory.model import Fact
from callimachus.memory.patterns import NO_TRIGGERS, Triggers
from callimachus.memory.record import Proposal
from callimachus.memory.scope import EVERYWHERE, Scope
from callimachus.store import journal, thread_rows
from callimachus.store.index import Db
from callimachus.store.thread_rows import ThreadRow
from callimachus.text.pasted import without_pastes
from callimachus.threads import conversation, projects

_NOT_FOUND = "its quote was not found in what the user typed"
_NO_QUOTE = "an agent recorded it without the user's words"
_FOR_EVERY_PROJECT = "an agent recorded it for every project"
_THREADS_SEARCHED = 5
"""Some hosts do not say which conversation is calling, so the project's latest ones are searched too."""


class Statement(NamedTuple):
    text: str
    quote: str
    rationale: str | None = None
    replaces: str | None = None
    triggers: Triggers = NO_TRIGGERS
    private: bool = False


def add(db: Db, here: Scope, statement: Statement, author: Author) -> Update:
    """Record a rule for this user alone. It is in force at once if they typed its quote within the last day."""
    said_in = None if here == EVERYWHERE else _where_typed(db, here, statement.quote, author.thread, core.now())
    proposal = None if said_in else Proposal(_why_it_waits(here, statement), statement.quote)
    if said_in:
        author = author._replace(agent=said_in.source, thread=said_in.id)
    with editing(here) as editor:
        old = editor.find(statement.replaces) if statement.replaces else None
        in_force = {id for id, fact in editor.facts.items() if fact["in_force"]}
        fact, notice = record.add_fact(
            editor,
            "rule",
            statement.text,
            statement.rationale,
            old,
            private=statement.private,
            local=True,
            author=author,
            triggers=statement.triggers,
            proposed=proposal,
        )
        if said_in:
            editor.add_evidence(fact["id"], said_in.id, statement.quote, heard=True)
            fact = editor.after(fact["id"])
    return Update(fact, _notice(fact, fact["id"] in in_force, notice))


def _why_it_waits(here: Scope, statement: Statement) -> str:
    if here == EVERYWHERE:
        return _FOR_EVERY_PROJECT
    return _NOT_FOUND if statement.quote.strip() else _NO_QUOTE


def _notice(fact: Fact, was_in_force: bool, usual: str) -> str:
    if fact["status"] == "proposed" and not fact["everywhere"]:
        return f"Not in force: {fact['reason']}. Record it again with their exact words, or leave it to their review."
    if fact["in_force"] and not was_in_force:
        return f"{usual} It is in force for this user, and reaches the team only if they publish it."
    return usual


def _where_typed(db: Db, here: Scope, quote: str, caller: str | None, at: int) -> ThreadRow | None:
    """The conversation in which the user typed a quote in the day before a time, if they did."""
    for thread in _conversations(db, here, caller, at - core.DAY):
        messages = filter(is_typed, conversation.own_messages(db, thread.number))
        typed = [Quoted(without_pastes(message.get("text", ""))) for message in messages]
        if Quotable(typed).find(quote) or any(_is_whole_message(quote, said.text) for said in typed):
            return thread
    return None


def _is_whole_message(quote: str, text: str) -> bool:
    """A quote as short as "use pnpm" proves something only if it is all that was said."""
    words = quote.casefold().strip("\"' .!").split()
    return len(words) > 1 and words == text.casefold().strip("\"' .!\n").split()


def _conversations(db: Db, here: Scope, caller: str | None, since: int) -> Iterator[ThreadRow]:
    """The caller's conversation and the project's latest. No person types a subagent's prompts."""
    calling = thread_rows.with_id(db, caller) if caller else None
    threads = [thread_rows.conversation_of(db, calling.number)] if calling else []
    latest = thread_rows.conversations_in(db, projects.key_at(db, here.folder), _THREADS_SEARCHED)
    threads += [thread for thread in latest if thread.updated_at >= since and thread not in threads]
    return (thread for thread in threads if not thread.subagent and not thread.author)


def confirm_waiting(db: Db) -> None:
    """Look again for the quotes of today's proposals, since a host may write its transcript only when a turn ends."""
    yesterday = core.iso(core.now() - core.DAY)
    events = core.read_journal(journal.FACTS)
    confirmed = {event.get("id") for event in events if event.get("heard")}
    for event in events:
        if event.get("proposed") != _NOT_FOUND or written_at(event) < yesterday or event["id"] in confirmed:
            continue
        here, quote = scope.at(str(event.get("root"))), str(event.get("quote", ""))
        if said_in := _where_typed(db, here, quote, event.get("thread"), core.to_millis(event.get("at")) or 0):
            with editing(here) as editor:
                editor.add_evidence(event["id"], said_in.id, quote, heard=True)
