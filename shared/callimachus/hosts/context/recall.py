"""Recall at the prompt: the facts that bear on it, and the one earlier conversation that would help. Often nothing."""

from collections.abc import Set
from contextlib import closing
from typing import NamedTuple

from callimachus.hosts.context import prompt_facts
from callimachus.memory import view
from callimachus.memory.notes import framed
from callimachus.memory.scope import Scope
from callimachus.memory.view import View
from callimachus.search import stemmer
from callimachus.store import index, thread_rows, traces
from callimachus.store.index import Db
from callimachus.store.thread_rows import ThreadRow
from callimachus.text import wrappers
from callimachus.threads import projects, staleness

SIZE = 1200
_THREAD_SIZE = 920
_TIMEOUT = 0.3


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
        if index.path().exists():
            with closing(index.open_index(wait=_TIMEOUT)) as db, db:
                prompt = prompt._replace(text=wrappers.real_prompt(prompt.text, db))
                project = projects.key_at(db, scope.folder)
                citation = _citation(db, project, memory, prompt)
                history = prompt_facts.History(db, project, prompt.thread)
                notes = prompt_facts.notes(history, memory, prompt.text, prompt.agent, prompt.shown)
        else:
            citation = _Citation({}, "no history has been indexed yet")
            notes = prompt_facts.notes(None, memory, prompt.text, prompt.agent, prompt.shown)
    kept = dict(news or {})
    for id, note in (notes | citation.notes).items():
        if id not in kept and len(framed([*kept.values(), note])) <= SIZE:
            kept[id] = note
    return Recalled(framed(kept.values()) if kept else "", list(kept), citation.reason)


def _citation(db: Db, project: str, memory: View, prompt: Prompt) -> _Citation:
    from callimachus.insight.earlier_work import Assessment, Situation
    from callimachus.search import subjects

    own = thread_rows.with_id(db, prompt.thread) if prompt.thread else None
    situation = Situation(
        prompt.text,
        project,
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
    note = thread_notes.note(told, thread.branch, memory.outdated(), _THREAD_SIZE, author=thread.author)
    if note is None:
        return None
    folder = memory.scope.folder
    lost = staleness.overwritten(db, thread.number, folder, thread.updated_at, told["outcome"]["files"])
    [changed] = staleness.changed(folder, [(thread.updated_at, lost)])
    return f"{note}\n {prompt_facts.changed_since(changed)}{'.' if changed else ''} get_thread reads more."
