"""Recall at the prompt: the facts that bear on it, and the one earlier conversation that would help. Often nothing."""

from collections.abc import Set
from contextlib import closing
from typing import NamedTuple

from callimachus.memory import render, view
from callimachus.memory.model import Fact
from callimachus.memory.scope import Scope
from callimachus.memory.view import View
from callimachus.search import stemmer
from callimachus.search.query import Query, as_prose
from callimachus.store import index, thread_rows, traces
from callimachus.store.index import Db
from callimachus.store.thread_rows import ThreadRow
from callimachus.text import frame, wrappers
from callimachus.threads import projects, staleness

SIZE = 1200
_THREAD_SIZE = 920
_TIMEOUT = 0.3
_LONGEST_PROMPT = 2000
_FACTS_TRIED = 5
_MOST_FACTS = 2


class Prompt(NamedTuple):
    """A prompt, and what is known of the conversation that it is typed in."""

    text: str
    agent: str
    thread: str | None = None
    is_first: bool = True
    """False if the hook has seen an earlier prompt of this conversation."""
    shown: Set[str] = frozenset()
    """The ids of the facts and threads that the conversation has been given already."""


class Recalled(NamedTuple):
    context: str
    ids: list[str]
    """The facts and threads that are in the context."""
    reason: str
    """Why it cites the conversation that it does, or why none."""


class _Citation(NamedTuple):
    notes: dict[str, str]
    reason: str


def at_prompt(scope: Scope, prompt: Prompt, news: dict[str, str] | None = None) -> Recalled:
    """What to add to a prompt. `news` holds lines by their facts' ids, and goes first whatever the prompt is."""
    with view.opened(scope, _TIMEOUT) as memory:
        citation = _Citation({}, "no history has been indexed yet")
        if index.path().exists():
            with closing(index.open_index(wait=_TIMEOUT)) as db, db:
                prompt = prompt._replace(text=wrappers.real_prompt(prompt.text, db))
                citation = _citation(db, memory, prompt)
        notes = _fact_notes(memory, prompt)
    kept = dict(news or {})
    for id, note in (notes | citation.notes).items():
        if id not in kept and len(frame.framed([*kept.values(), note])) <= SIZE:
            kept[id] = note
    return Recalled(frame.framed(kept.values()) if kept else "", list(kept), citation.reason)


def _fact_notes(memory: View, prompt: Prompt) -> dict[str, str]:
    if not memory.count():
        return {}
    query = Query(memory.db, as_prose(prompt.text[:_LONGEST_PROMPT]))
    own_terms = stemmer.own_terms(term.word for term in query.terms if term.word)
    query.terms = [term for term in query.terms if term.word in own_terms]
    scores = memory.weights(query)
    strong: list[Fact] = []
    for row in scores.best_first()[:_FACTS_TRIED]:
        if (fact := memory.fact_at(row, prompt.agent)) and fact["id"] not in prompt.shown:
            held = own_terms & {span.stem for span in query.spans(f"{fact['text']} {fact['rationale'] or ''}")}
            share = scores.by_row[row] / scores.total
            # A fact is one sentence, so it holds little of a prompt, and seldom by chance.
            if (len(held) >= 3 and share >= 0.35) or (len(held) == 2 and share >= 0.6):
                strong.append(fact)
    checked = memory.checked(strong[:_MOST_FACTS])
    return {fact["id"]: render.fact_line(fact, 220) + _changed(fact["changed_files"]) for fact in checked}


def _changed(paths: list[str]) -> str:
    return f" Changed since: {frame.one_line(', '.join(paths), 100)}" if paths else ""


def _citation(db: Db, memory: View, prompt: Prompt) -> _Citation:
    from callimachus.insight.earlier_work import Assessment, Situation
    from callimachus.search import subjects

    own = thread_rows.with_id(db, prompt.thread) if prompt.thread else None
    situation = Situation(
        prompt.text,
        projects.key_at(db, memory.scope.folder),
        memory.scope.branch,
        # The pass that runs at a conversation's start may have indexed this very prompt.
        is_opening=prompt.is_first and not (own and own.size > 1),
        has_citation=not prompt.is_first and any(thread_rows.with_id(db, id) for id in prompt.shown),
        so_far=subjects.load(db, own.number) if own else None,
        edited=traces.values(db, own.number, traces.EDIT) if own else (),
        without=thread_rows.ids_with_relatives(db, own) if own else (),
    )
    assessment = Assessment(db, situation)
    thread, reason = assessment.choice()
    if thread is None:
        return _Citation({}, reason)
    if thread.id in prompt.shown:
        return _Citation({}, f"the conversation that would help, {thread.id[:8]}, has been given already")
    if note := _thread_note(db, memory, thread, stemmer.own_terms(assessment.subject.counts)):
        return _Citation({thread.id: note}, reason)
    return _Citation({}, f"the closest conversation, {thread.id[:8]}, came to nothing that still holds")


def _thread_note(db: Db, memory: View, thread: ThreadRow, about: Set[str]) -> str | None:
    from callimachus.hosts.context import thread_notes
    from callimachus.insight import outcomes

    told = outcomes.told(db, thread, about)
    if not outcomes.says_something(told["outcome"]):
        return None
    note = thread_notes.note(told, thread.branch, memory.outdated(), _THREAD_SIZE)
    if note is None:
        return None
    [changed] = staleness.changed(memory.scope.folder, [(thread.updated_at, told["outcome"]["files"])])
    return f"{note}\n {_changed(changed)}{'.' if changed else ''} get_thread reads more."
