"""Say when nothing matches a query well. docs/benchmarks.md has how often that is right."""

from callimachus.search.rank import Ranking

_MATCHES_POORLY = 0.5
"""The share of a query that one passage holds."""
CLOSE_IN_MEANING = 0.4
_VERY_CLOSE_IN_MEANING = 0.55
"""Cosines with the default model. Of the vague questions that have an answer, nine in ten reach the first. The second
outweighs a word that no thread holds."""
_STANDS_OUT = 0.5
"""A long question is seldom held by half, even where it is answered. Its best hit is believed all the same if the
strength of the best place, times the lead over other threads, comes to this. That halves the wrong doubts of a keyword
search, and loses one in nine of the right ones."""
_UNKNOWN_WORDS_NAMED = 5


def notice(ranking: Ranking, best_cosine: float) -> str | None:
    """Why the hits of a ranking are doubtful, or None if they are not. `best_cosine` is 0 without vectors."""
    query = ranking.query
    if not query.terms or ranking.covered >= _MATCHES_POORLY or ranking.strength * ranking.lead >= _STANDS_OUT:
        return None
    unknown = ranking.unknown_stems()
    spans = (span for span in query.spans(query.subject) if span.stem in unknown)
    words = list(dict.fromkeys(query.subject[span.start : span.end] for span in spans))
    if words and best_cosine < _VERY_CLOSE_IN_MEANING:
        return f"Nothing matches well. No thread holds: {', '.join(words[:_UNKNOWN_WORDS_NAMED])[:200]}."
    return None if best_cosine >= CLOSE_IN_MEANING else "Nothing matches well; these are the closest."
