"""Choose a title for a thread that nobody named, from what it was asked and what it made."""

from __future__ import annotations

from typing import NamedTuple

from callimachus.store import index, traces
from callimachus.store.index import Db
from callimachus.text import titles

_OWN = "id BETWEEN ? AND ? AND NOT inherited AND NOT abandoned"
_PROMPTS_CONSIDERED = 5
_SOME_WORDS, _ENOUGH_WORDS = 2, 4
"""How many words of its own a line needs to say something, and to say it well."""


class Title(NamedTuple):
    text: str
    is_summary: bool
    """Whether somebody wrote it to sum the work up. Otherwise it is the start of a message."""


def derive(db: Db, number: int) -> Title:
    """The first prompt if it names the subject, or else a plan, a pull request, a commit or a later prompt."""
    prompts = _prompts(db, number)
    with_subject = [prompt for prompt in prompts if titles.subject_words(prompt)]
    made = _made(db, number, tidying_will_do=not with_subject)
    if made and not (prompts and _says_as_much(prompts[0], made)):
        return Title(made, is_summary=True)
    best = with_subject or [prompt for prompt in prompts if titles.is_request(prompt)] or prompts
    return Title(best[0] if best else _first_words(db, number), is_summary=False)


def _says_as_much(prompt: str, made: str) -> bool:
    """A prompt that had to be cut short does not. A short one must share a word with what was made."""
    words = titles.subject_words(prompt)
    if prompt.endswith("…") or len(words) < _SOME_WORDS:
        return False
    return len(words) >= _ENOUGH_WORDS or not words.isdisjoint(titles.subject_words(made))


def _prompts(db: Db, number: int) -> list[str]:
    """The openings of the first prompts, or of a subagent's task. Remarks made along the way come after them."""
    return index.column(
        db,
        f"SELECT preview FROM messages WHERE {_OWN} AND role < {index.TOOL} AND preview != '' "
        f"ORDER BY coalesce(kind, 'goal') NOT IN ('goal', 'task'), id LIMIT {_PROMPTS_CONSIDERED}",
        *index.message_range(number),
    )


def _made(db: Db, number: int, *, tidying_will_do: bool) -> str:
    """The first approved plan's heading, pull request's title or commit's subject that says something.

    A commit that only tidies comes last, if it counts at all.
    """
    tidying = ""
    select = "SELECT message, value FROM traces WHERE message BETWEEN ? AND ? AND kind = ? ORDER BY message"
    for kind in (traces.PLAN_HEADING, traces.PULL_REQUEST_TITLE, traces.COMMIT_SUBJECT):
        for message, text in index.rows(db, select, *index.message_range(number), kind):
            if not titles.subject_words(text) or text.startswith(("Merge ", "fixup! ", "squash! ")):
                continue
            if kind == traces.COMMIT_SUBJECT and titles.is_tidying(text):
                tidying = tidying or text
            elif kind != traces.PLAN_HEADING or not _was_refused(db, message):
                return str(text)
    return tidying if tidying_will_do else ""


def _was_refused(db: Db, plan: int) -> bool:
    """Whether what follows a plan is a refusal, or a failed call that put it to the person."""
    _, last = index.message_range(plan >> index.MESSAGE_BITS)
    select = f"SELECT id FROM messages WHERE id > ? AND id <= ? AND role <= {index.TOOL} LIMIT 1"
    following = db.execute(select, (plan, last)).get
    if not following or not (message := index.Texts(db).get(following)):
        return False
    was_put = "plan" in message.get("tool", "").lower()
    return message.get("kind") == "refusal" or (was_put and message.get("failed", False))


def _first_words(db: Db, number: int) -> str:
    """For a thread without a prompt, the start of the first thing that its own agent said."""
    select = f"SELECT id FROM messages WHERE {_OWN} AND role < {index.TOOL}"
    texts = index.Texts(db)
    for id in index.column(db, select, *index.message_range(number)):
        if (message := texts.get(id)) and not message.get("sidechain"):
            return titles.line(message["text"])
    return "(no prompt)"
