"""Which facts are on a prompt's subject. Usually none is.

A prompt and a fact are compared by the cosine of their words. A word weighs more the fewer of the project's
conversations use it, which works as well for a project's only fact as for one among hundreds.
"""

from collections.abc import Callable, Collection, Iterable
from functools import cache
from itertools import pairwise
from math import log, sqrt
from typing import NamedTuple

from callimachus.core import compiled
from callimachus.memory.model import Fact
from callimachus.memory.view import View
from callimachus.search import stemmer
from callimachus.search.query import Query, as_prose
from callimachus.search.subjects import Usage
from callimachus.text import words

ENOUGH = 0.45
"""The closeness at which a fact is given. docs/benchmarks.md says how it was chosen."""
_LEAST_SHARED = 0.55
"""What the shared words must weigh. Two short texts can be alike in words that say nothing."""
_TELLING = 0.35
"""What one of them must weigh: at most one conversation in five uses it."""
_FEWEST_APART = 3
"""Fewer shared words than this must form a phrase."""
_PHRASE = 1.5
"""A shared word counts so many times if it has the same neighbour in both, and again if the fact has it as a name."""
_LONGEST_PROMPT = 2000
_MOST_SENTENCES = 5
"""A prompt with more is a plan or a log, in which one sentence says little of the subject."""
GIST = 220
"""So much of a fact is shown. Words further on count half if they are shared, and nothing against it if not."""
_FACTS_TRIED = 12

_EVERYDAY = """added already build call case clean code complete content context current data default error exist file
    find full function generate get handle implement include instead issue keep like line list main match message name
    new only pass path pattern plan project read remove replace repo repository require result return set start state
    step time tool two type user value verify without write"""
"""Words of most conversations about any software. They stand in for a history that is still short."""
_JOINING = frozenset(["", *"a an the this that our my your of in".split()])
_IMAGINED = 10
"""Rarity is counted as if there were this many more conversations, half of which used each everyday word."""
_RAREST = 0.01
"""A word in this share of conversations, or fewer, weighs 1."""
_LIGHTEST = 0.1
"""What a word weighs that only steers, or that every conversation uses."""


class _Wording(NamedTuple):
    """Which of the prompt's words a text has."""

    stems: set[str]
    pairs: set[frozenset[str]]
    """Those that stand side by side in either order, with at most a word such as "the" between."""
    names: set[str]
    """Those that it writes with a capital in mid-sentence, or as code."""


class _Candidate(NamedTuple):
    fact: Fact
    gist: _Wording
    further: set[str]
    """The prompt's words that it has only beyond its gist."""
    others: set[str]
    """The words of its gist that the prompt lacks."""


def facts_for(
    memory: View, prompt: str, usage_of: Callable[[set[str]], Usage], agent: str | None, without: Collection[str] = ()
) -> list[Fact]:
    """The facts in force that are on a prompt's subject, closest first, less those whose ids are in `without`.

    `usage_of` counts words in the project's history. It is called only if some fact shares words with the prompt.
    """
    text = as_prose(prompt[:_LONGEST_PROMPT])
    query = Query(memory.db, text)
    own = stemmer.own_terms(term.word for term in query.terms if term.word)
    query.terms = [term for term in query.terms if term.word in own]
    candidates = []
    for row in memory.weights(query).best_first()[:_FACTS_TRIED]:
        if (fact := memory.fact_at(row, agent)) and fact["id"] not in without:
            candidate = _candidate(query, fact)
            if len(candidate.gist.stems | candidate.further) > 1:
                candidates.append(candidate)
    if not candidates:
        return []
    whole = _wording(query, text)
    sentences = compiled(r"(?<=[.?!])\s|\n").split(text.strip())
    parts = [_wording(query, sentence) for sentence in sentences] if 1 < len(sentences) <= _MOST_SENTENCES else []
    stems = {stem for said in (whole, *parts) for stem in said.stems}
    weights = _weights(usage_of, stems.union(*(candidate.gist.stems | candidate.others for candidate in candidates)))
    closeness = {
        candidate.fact["id"]: max(_closeness(said, candidate, weights) for said in (whole, *parts))
        for candidate in candidates
    }
    close = [candidate.fact for candidate in candidates if closeness[candidate.fact["id"]] >= ENOUGH]
    return sorted(close, key=lambda fact: -closeness[fact["id"]])


def _wording(query: Query, text: str) -> _Wording:
    spans = [span for span in query.spans(text) if text[span.start : span.end].lower() not in words.STOP_WORDS]
    pairs = {
        frozenset((first.stem, second.stem))
        for first, second in pairwise(spans)
        if first.stem != second.stem and _only_joins(text[first.end : second.start])
    }
    names = {span.stem for span in spans if _is_name(text, span.start)}
    return _Wording({span.stem for span in spans if not span.stem.isdecimal()}, pairs, names)


def _only_joins(gap: str) -> bool:
    return gap in ("-", "_", "/") or all(word.strip("`'\"@").lower() in _JOINING for word in gap.split())


def _is_name(text: str, start: int) -> bool:
    before = text[:start].rstrip()[-1:]
    return before == "`" or (text[start].isupper() and (before.isalnum() or before == ","))


def _candidate(query: Query, fact: Fact) -> _Candidate:
    gist = fact["text"][:GIST]
    wording = _wording(query, gist)
    further = _wording(query, f"{fact['text']} {fact['rationale'] or ''}").stems - wording.stems
    return _Candidate(fact, wording, further, stemmer.own_terms(stemmer.terms_in(gist)) - wording.stems)


@cache
def _everyday_terms() -> frozenset[str]:
    return frozenset(stemmer.stems(_EVERYDAY))


def _weights(usage_of: Callable[[set[str]], Usage], stems: set[str]) -> dict[str, float]:
    own = stemmer.own_terms(stems)
    usage = usage_of(own)
    weights = dict.fromkeys(stems, _LIGHTEST)
    for stem in own:
        imagined = _IMAGINED * (0.5 if stem in _everyday_terms() else 0.05)
        share = (usage.using[stem] + imagined) / (usage.conversations + _IMAGINED)
        weights[stem] = max(log(max(share, _RAREST)) / log(_RAREST), _LIGHTEST)
    return weights


def _closeness(said: _Wording, candidate: _Candidate, weights: dict[str, float]) -> float:
    """The cosine, with phrases and names counted more. It is 0 if what is shared could well be chance."""
    gist = candidate.gist
    shared, further = said.stems & gist.stems, said.stems & candidate.further
    in_phrases = {stem for pair in said.pairs & gist.pairs for stem in pair} & shared
    own = stemmer.own_terms(shared | further)
    if len(own) < _FEWEST_APART and not own & in_phrases:
        return 0

    def total(stems: Iterable[str]) -> float:
        return sum(weights[stem] for stem in stems)

    names = (gist.names & own) - _everyday_terms()
    # A name such as that of the team's tracker still tells, however often it is said.
    telling = {stem: max(weights[stem], _TELLING) if stem in names & in_phrases else weights[stem] for stem in own}
    product = total(further) / 2
    for stem in shared:
        factor = (_PHRASE if stem in in_phrases else 1) * (_PHRASE if stem in names else 1)
        product += telling.get(stem, _LIGHTEST) * factor
    if product < _LEAST_SHARED or max(telling.values()) < _TELLING:
        return 0
    return product / sqrt(total(said.stems) * total(gist.stems | candidate.others))
