"""Run a search and put its hits together."""

import os
from collections.abc import Callable, Sequence
from typing import NamedTuple

from callimachus import core
from callimachus.search import rank
from callimachus.search.query import Query, as_prose, checked
from callimachus.search.reversals import Reversal, undone_by
from callimachus.search.run import Match, Run
from callimachus.search.snippets import Snippet
from callimachus.store import index, thread_rows, traces
from callimachus.store.index import Db, Texts
from callimachus.threads import listing, staleness
from callimachus.threads.filters import Filters
from callimachus.threads.listing import Thread

MOST_PHRASINGS = 8
_HITS_CHECKED_FOR_CHANGES = 5
_CHECKED_FOR_REVERSING = 15
_SUBJECT_MESSAGES = 4
_SUBJECT_CHARACTERS = 400
_SUBJECT_FILES = 6
"""`related` searches for this many of a thread's messages, each cut to this length, and this many file names."""
_OTHER_PHRASINGS = 0.25
"""Not measured: a thread that two phrasings find should pass one that only one finds as well."""


class Hit(Thread):
    score: float
    snippets: list[Snippet]
    changed_files: list[str]
    """Files that it edited, and that have since lost most of what it wrote there."""
    reversed_by: Reversal | None
    """A later thread that undid the work which the query is about."""


class Found(NamedTuple):
    hits: list[Hit]
    notice: str | None
    hybrid: bool
    """Whether meaning was searched as well as words."""


def search(
    db: Db, text: str, filters: Filters, limit: int, *, also: Sequence[str] = (), hybrid: bool | None = None
) -> Found:
    """Find the best threads for any string, one hit a thread. `also` holds other phrasings of the same question.

    `hybrid` says whether to search by meaning too. With None, vectors are used if there are any and the words match
    weakly.
    """
    if len(also) >= MOST_PHRASINGS:
        raise core.BadUsage(f"a search takes at most {MOST_PHRASINGS} phrasings", "leave some out")
    run = Run(db, filters, limit, hybrid)
    matches: list[Match] = []
    with db:  # One snapshot, whatever an indexer commits meanwhile.
        for phrasing in (text, *also):
            matches += run.ranked(checked(phrasing))
        hits = _hits(run, _merged(matches)[:limit])
    _mark_changed_files(db, hits, run.add_notice)
    if not hits:
        from callimachus.threads.stats import explain_nothing

        run.add_notice(explain_nothing(db, _advice(Query(db, text), filters)))
    elif all(run.doubts):
        run.add_notice(run.doubts[0] or "")
    return Found(hits, " ".join(run.notices) or None, run.used_meaning)


def _hits(run: Run, matches: list[Match]) -> list[Hit]:
    described = listing.describe(run.db, [match.candidate.shown for match in matches])
    hits: list[Hit] = []
    for position, (match, thread) in enumerate(zip(matches, described, strict=True)):
        quoted = list(run.snippets(match, position))
        hits.append(
            {
                **thread,
                "score": round(match.candidate.score, 4),
                "snippets": quoted,
                "changed_files": [],
                "reversed_by": None,
            }
        )
    if matches:
        ranking = matches[0].ranking
        first = [match.candidate.shown for match in matches[:_HITS_CHECKED_FOR_CHANGES]]
        others = [candidate.shown for candidate in ranking.in_order[:_CHECKED_FOR_REVERSING]]
        for hit, reversal in zip(hits, undone_by(run.db, first, others, ranking.query.stems), strict=False):
            hit["reversed_by"] = reversal
    return hits


def _merged(matches: list[Match]) -> list[Match]:
    """One match a thread, best first. Where several phrasings find a thread, the weaker add to the best one."""
    by_thread: dict[int, Match] = {}
    for match in matches:
        better = match
        if earlier := by_thread.get(match.candidate.shown):
            worse, better = sorted((match, earlier), key=lambda found: found.candidate.score)
            better.candidate.score += _OTHER_PHRASINGS * worse.candidate.score
        by_thread[match.candidate.shown] = better
    return sorted(by_thread.values(), key=lambda found: rank.order(found.candidate))


def _advice(query: Query, filters: Filters) -> str:
    """What to try after a search that found nothing."""
    advice = "Try other words" if query.terms or query.files else "Give some words to look for"
    if query.phrases:
        advice += ", without the quotes"
    _, filter_values = filters.where()
    if filter_values:
        advice += ", or fewer filters"
    return f"{advice}. Only a distilled thread has a type." if filters.type else f"{advice}."


def similar(db: Db, task: str, filters: Filters, limit: int) -> Found:
    """Find threads that did something like a task, by meaning too if there are vectors."""
    return search(db, as_prose(task), filters, limit, hybrid=True)


def related(db: Db, number: int, filters: Filters, limit: int) -> Found:
    """Find other threads on the same subject as this one. Every thread of its own conversation is left out."""
    thread = thread_rows.numbered(db, number)
    same_conversation = [other.id for other in thread_rows.shown(db, "conversation = ?", thread.conversation)]
    said = _first_said(db, number)
    edited = traces.values(db, number, traces.EDIT)[:_SUBJECT_FILES]
    file_names = [path.rpartition("/")[2].partition(".")[0] for path in edited]
    subject = " ".join([thread.title, *said[:1], *file_names, *said[1:]])
    return similar(db, subject, filters._replace(without=[*filters.without, *same_conversation]), limit)


def _first_said(db: Db, number: int) -> list[str]:
    """The openings of a thread's first prompts, followed by its first answers if it has few prompts."""
    ids = index.column(
        db,
        "SELECT id FROM messages WHERE id BETWEEN ? AND ? AND role < ? AND NOT inherited ORDER BY role, id LIMIT ?",
        *index.message_range(number),
        index.TOOL,
        _SUBJECT_MESSAGES,
    )
    messages = map(Texts(db).get, ids)
    return [message.get("text", "")[:_SUBJECT_CHARACTERS] for message in messages if message]


def _mark_changed_files(db: Db, hits: Sequence[Hit], notify: Callable[[str], None]) -> None:
    """Fill in `changed_files` for the first few hits. Git is asked once for each working tree."""
    by_tree: dict[str, list[tuple[Hit, staleness.Edited]]] = {}
    for hit in hits[:_HITS_CHECKED_FOR_CHANGES]:
        if hit["files_edited"] and (top := _working_tree(hit)) and (thread := thread_rows.with_id(db, hit["id"])):
            paths = staleness.inside(hit["cwd"] or "", top, hit["files_edited"])
            by_tree.setdefault(top, []).append((hit, staleness.Edited(thread, paths)))
    for top, pairs in by_tree.items():
        lost = staleness.lost_work(db, top, [edited for _, edited in pairs], notify)
        for (hit, _), paths in zip(pairs, lost, strict=True):
            hit["changed_files"] = paths


def _working_tree(hit: Hit) -> str | None:
    """The top of the checkout that a thread worked in, or its plain folder. None if the folder is gone."""
    for folder in (hit["cwd"], hit["project"]):
        if folder and os.path.isdir(folder):
            checkout = core.find_checkout(folder)
            return checkout.top if checkout else core.normal_path(folder)
    return None
