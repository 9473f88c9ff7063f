"""Recall at the prompt: when a prompt strongly matches earlier work or a fact, say so. Otherwise say nothing.

A rank only says which thread is best, and some thread always is. So this asks an absolute question: how much of
the prompt does one place in that thread hold, and how unlikely is that by chance? It loads no model.
"""

from collections.abc import Container
from contextlib import closing
from math import inf, log
from typing import NamedTuple

from callimachus.memory import render, view
from callimachus.memory.scope import Scope
from callimachus.search import answers, snippets
from callimachus.search.finding import as_prose
from callimachus.search.postings import rarity
from callimachus.search.query import Query
from callimachus.search.rank import Candidate, Ranking
from callimachus.store import index
from callimachus.store.index import PASSAGE_BITS, POSITION_SHIFT, Db, Texts
from callimachus.text import frame, words
from callimachus.text.frame import one_line
from callimachus.threads import exchanges, projects, staleness
from callimachus.threads.filters import Filters

SIZE = 1200
_TIMEOUT = 0.3
_LONGEST_PROMPT = 2000

_STRENGTH = 1.05
"""Surprise times share. On the coding set no negative passes 0.9, and three tasks in four pass 1.15."""
_LEAST_SHARE = 0.45
_FEWEST_WORDS = 3
"""Not tuned: they keep a long prompt from passing on surprise alone, and a short one on share alone."""
_SMALLEST_HISTORY = 200
"""Passages. In a smaller history, counts say nothing about which words are rare."""
_STEERING = frozenset(
    """add again ahead back change check commit continue diff done everything first fix go good great last let look
    make need next no not now ok okay one please push run see show something still stop sure test tests thanks thing
    try undo use wait want work works yes""".split()
)
"""What people say to any agent about any work. A large history learns this by itself; a small one cannot."""
_STEERING_RARITY = 2.5
"""The most that such a word weighs: that of a word in one passage in twelve."""


class Recalled(NamedTuple):
    context: str
    ids: list[str]


def at_prompt(
    scope: Scope, prompt: str, agent: str, thread: str | None, shown: Container[str], news: dict[str, str] | None = None
) -> Recalled:
    """`shown` holds the ids of what the conversation has been given already. `news` goes first, whatever the prompt."""
    text = as_prose(prompt[:_LONGEST_PROMPT])
    found: dict[str, str] = {}
    if sum(word.lower() not in words.STOP_WORDS | _STEERING for word in words.split(text)) >= 2:
        found = _facts(scope, text, agent, shown)
        if (index.folder() / "index.db").exists():
            with closing(index.open_index(wait=_TIMEOUT)) as db, db:
                found |= _thread(db, scope, text, thread, shown)
    kept = dict(news or {})
    for id, note in found.items():
        if id not in kept and len(frame.framed([*kept.values(), note])) <= SIZE:
            kept[id] = note
    return Recalled(frame.framed(kept.values()) if kept else "", list(kept))


def _telling(query: Query) -> set[str]:
    return {term.word for term in query.terms if term.word} - set(query.stem(list(_STEERING)))


def _facts(scope: Scope, text: str, agent: str, shown: Container[str]) -> dict[str, str]:
    with view.opened(scope, _TIMEOUT) as memory:
        if not memory.count():
            return {}
        query = Query(memory.db, text)
        telling = _telling(query)
        query.terms = [term for term in query.terms if term.word in telling]
        weights, whole = memory.weights(query)
        strong = []
        for row in sorted(weights, key=lambda row: (-weights[row], row))[:5]:
            if (fact := memory.fact_at(row, agent)) and fact["id"] not in shown:
                held = telling & {stem for _, _, stem in query.spans(f"{fact['text']} {fact['rationale'] or ''}")}
                share = weights[row] / whole
                # A fact is one sentence, so it holds less of a prompt than a thread does, and seldom by chance.
                if (len(held) >= _FEWEST_WORDS and share >= 0.35) or (len(held) == 2 and share >= 0.6):
                    strong.append(fact)
        return {f["id"]: render.fact_line(f, 220) + _changed(f["changed_files"]) for f in memory.checked(strong[:2])}


def _changed(paths: list[str]) -> str:
    return f" Changed since: {one_line(', '.join(paths), 100)}" if paths else ""


def _is_strong(ranking: Ranking, candidate: Candidate) -> bool:
    lookup, telling = ranking.lookup, _telling(ranking.query)
    total = max(lookup.totals["speech"], _SMALLEST_HISTORY)
    # A word that the history lacks weighs most. One that was too common to look up weighs nothing.
    weights = {word: rarity(lookup.sizes[word], total) for word in telling if lookup.sizes.get(word) == 0}
    places = {}
    for posting in ranking.speech:
        if word := posting.term.word:
            weights[word] = min(rarity(lookup.sizes[word], total), inf if word in telling else _STEERING_RARITY)
            places[word] = {id >> POSITION_SHIFT for id in posting.passages if id >> PASSAGE_BITS == candidate.number}
    for centre in (id >> POSITION_SHIFT for id in candidate.speech[:10]):
        held = {word for word, at in places.items() if not at.isdisjoint((centre - 1, centre, centre + 1))}
        if len(held & telling) >= _FEWEST_WORDS:
            weight = sum(weights[word] for word in held)
            surprise, share = weight / log(total), weight / sum(weights.values())
            if share >= _LEAST_SHARE and surprise * share >= _STRENGTH:
                return True
    return False


def _thread(db: Db, scope: Scope, text: str, current: str | None, shown: Container[str]) -> dict[str, str]:
    texts, query = Texts(db), Query(db, text)
    ranking = Ranking(db, texts, query, Filters(project=projects.key_at(db, scope.folder), live=[current or ""]))
    best = next(iter(ranking.best(1, thorough=False)), None)
    if best is None or not _is_strong(ranking, best):
        return {}
    described = "SELECT id, source, updated_at, branch, title, cwd FROM threads WHERE no = ?"
    id, source, at, branch, title, cwd = index.rows(db, described, best.shown)[0]
    conclusion = _conclusion(db, texts, query, best)
    if id in shown or not conclusion:
        return {}
    with view.opened(scope, _TIMEOUT) as memory:  # What a thread concluded may have been reversed since.
        if memory.outdated().is_repeated_in(f"{title} {conclusion}"):
            return {}
    edits = "SELECT DISTINCT value FROM traces WHERE message BETWEEN ? AND ? AND kind = 'edit' LIMIT 10"
    paths = staleness.inside(cwd or "", scope.folder, index.column(db, edits, *index.message_range(best.shown)))
    [changed] = staleness.changed(scope.folder, [(at, paths)])
    heading = render.thread_line(id, source, at, branch, title)
    return {id: f"{heading}\n  Concluded: {conclusion}{_changed(changed)}\n  get_thread reads more."}


def _conclusion(db: Db, texts: Texts, query: Query, candidate: Candidate) -> str:
    """What the agent said last in the exchange that matches best."""
    matches = (answers.message_of(db, passage) for passage in candidate.speech[:4])
    for message in [*filter(None, matches), index.message_range(candidate.number)[0]]:
        answer = texts.get(exchanges.around(db, message).answer or -1)
        if answer and not answers.is_non_answer(answer["text"]):
            whole = one_line(answer["text"])
            return (
                whole
                if len(whole) <= 420
                else f"{one_line(whole, 170)} {snippets.excerpt(query, whole[170:])[0][:250]}"
            )
    return ""
