"""Quote the part of a thread that answers a query."""

from collections.abc import Iterator, Sequence
from typing import TypedDict

from callimachus import core
from callimachus.search import answers, sentences
from callimachus.search.conclusions import Choice, Chooser, Close
from callimachus.search.rank import Candidate, Ranking
from callimachus.store import index, thread_rows
from callimachus.text import quotable
from callimachus.text.passages import tool_text

_ROOM = (700, 700, 620, 560, 560)
_LATER_ROOM = 460
"""Characters for all the snippets of each of the first hits, and of any later one."""
_FIRST_SHARE = 0.55
"""The most that the first of two snippets may take, unless the second needs less than the rest."""
_CALL_ROOM = 280
_MOST_SNIPPETS = 2
_LONGEST_NARRATION = 300
_WHOLE_QUERY = 0.8
"""A passage with this share of the query's weight is what was asked for, and is quoted whoever said it."""


class Snippet(TypedDict):
    role: str
    text: str
    highlights: list[list[int]]
    at: str | None
    thread: str
    message: str


def of(ranking: Ranking, candidate: Candidate, position: int, close: Sequence[Close] = ()) -> Iterator[Snippet]:
    """Quote up to two messages of the hit at a position in the results, the likeliest answer first.

    `close` holds the thread's places that are closest in meaning, closest first.
    """
    thread = thread_rows.numbered(ranking.db, candidate.number).id
    chosen = _worth_quoting(ranking, candidate, close)
    room = _ROOM[position] if position < len(_ROOM) else _LATER_ROOM
    for choice in chosen:
        share = room if choice is chosen[-1] else max(int(room * _FIRST_SHARE), room - chosen[-1].length)
        if snippet := _quote(ranking, thread, choice, share):
            yield snippet
            room -= len(snippet["text"])


def _worth_quoting(ranking: Ranking, candidate: Candidate, close: Sequence[Close]) -> list[Choice]:
    let_through = ranking.lookup.filtered([place.first_passage for place in close if place.first_passage])
    close = [place for place in close if place.first_passage in let_through]
    chooser = Chooser(ranking.db, candidate.number, ranking.speech, close)
    call = _matching_call(ranking, candidate)
    choices = [] if candidate.tool_leads or candidate.touched else chooser.best_first(candidate.speech)
    if call and not choices:
        return [call, *chooser.best_first([], [call.message])[:1]]
    if not choices:  # Only its title matched.
        first, _ = index.message_range(candidate.number)
        return chooser.best_first([], [first])[:1] or [Choice(first)]
    chosen = _answer_and_runner_up(ranking, choices)
    if match := _match_to_show(ranking, candidate, chooser, chosen):
        weighed = next((choice for choice in choices if choice.message == match.message), match)
        match = weighed._replace(passage=match.passage, close=())
        chosen = [match, *chosen[1:]] if match.message == chosen[0].message else [chosen[0], match]
    chosen.sort(key=lambda choice: (choice.is_prompt, not choice.concludes))
    return [*chosen, call] if call and len(chosen) < _MOST_SNIPPETS else chosen


def _answer_and_runner_up(ranking: Ranking, choices: list[Choice]) -> list[Choice]:
    """The best thing that the agent stated, and the best of the rest, which may be a prompt."""
    answer = next((each for each in choices if not each.is_prompt and not _is_narration(ranking, each)), None)
    other = next((each for each in choices if each is not answer and not _is_narration(ranking, each)), None)
    return [choice for choice in (answer, other) if choice] or choices[:1]


def _is_narration(ranking: Ranking, choice: Choice) -> bool:
    if choice.is_prompt or choice.length > _LONGEST_NARRATION:
        return False
    return quotable.is_all_filler((ranking.texts.get(choice.message) or {}).get("text", ""))


def _match_to_show(ranking: Ranking, candidate: Candidate, chooser: Chooser, chosen: list[Choice]) -> Choice | None:
    """The best passage of speech, if the chosen messages would not show why the thread was found.

    That is so if it holds a quoted phrase, if it alone holds nearly all of the query, or if they hold none of it.
    """
    message = answers.message_of(ranking.db, candidate.speech[0]) if candidate.speech else None
    if message is None:
        return None
    words, shown = chooser.weight_of(candidate.speech[0]), max(choice.words for choice in chosen)
    is_whole_query = words >= _WHOLE_QUERY * sum(posting.rarity for posting in ranking.speech)
    if ranking.query.phrases or (words > shown and (is_whole_query or not shown)):
        return Choice(message, passage=candidate.speech[0])
    return None


def _matching_call(ranking: Ranking, candidate: Candidate) -> Choice | None:
    """The tool call that touched the file asked for, or else the one that matches best."""
    message = candidate.touched or (answers.message_of(ranking.db, candidate.tools[0]) if candidate.tools else None)
    return Choice(message) if message else None


def _quote(ranking: Ranking, thread: str, choice: Choice, room: int) -> Snippet | None:
    message = ranking.texts.get(choice.message)
    if message is None or message["role"] not in ("user", "assistant", "tool"):
        return None
    if message["role"] == "tool":
        quoted = sentences.of_text(ranking.query, tool_text(message), min(room, _CALL_ROOM))
    else:
        rarities = {posting.term.word: posting.rarity for posting in ranking.speech if posting.term.word}
        by_agent = message["role"] == "assistant"
        matching = choice.matching(ranking.db)
        quoted = sentences.of_speech(ranking.query, rarities, message["text"], matching, room, by_agent=by_agent)
    return {
        "role": message["role"],
        "text": quoted.text,
        "highlights": sentences.highlights(quoted.spans),
        "at": core.iso(message["at"]) if "at" in message else None,
        "thread": thread,
        "message": core.digest(thread, message["id"]),
    }
