"""What a person typed in a project, oldest first, with each text once."""

from __future__ import annotations

from typing import NamedTuple

from callimachus import core
from callimachus.core import compiled
from callimachus.distill import parts
from callimachus.store import index, thread_rows
from callimachus.store.index import Db
from callimachus.store.thread_rows import ThreadRow
from callimachus.text.frame import one_line
from callimachus.text.pasted import GAP, without_pastes
from callimachus.threads.conversation import context_line, shorten

_LONGEST = 1200
_LONGEST_CONTEXT, _LONGEST_CALL, _LONGEST_OPTION = 300, 70, 80
_MOST_OPTIONS = 4
_SHORT = 200
_BEFORE_SHORT, _BEFORE_LONG = 160, 100
"""A short passage leans more on what it answered."""


class Saying(NamedTuple):
    """One time that a text was typed."""

    at: int
    thread: str
    agent: str
    message: int
    """Its id in the index."""


class Passage(NamedTuple):
    key: str
    """The same for the same words, on any machine."""
    text: str
    sayings: list[Saying]
    """Oldest first. A passage of a document has none."""
    cites: str | None = None
    """The document or commit that it is from."""
    written_at: int | None = None
    """When that was written, if it is known."""


def typed_in(db: Db, project: str) -> list[Passage]:
    """The passages of a project's conversations. Subagents and scripted runs are left out, since no person typed
    their prompts, and so is whatever is too short to be quoted."""
    texts = index.Texts(db)
    found: dict[str, Passage] = {}
    for thread in thread_rows.conversations_in(db, project):
        if not thread.scripted:
            for passage in _typed_in_thread(db, texts, thread):
                found.setdefault(passage.key, passage._replace(sayings=[])).sayings.extend(passage.sayings)
    for passage in found.values():
        passage.sayings.sort()
    return sorted(found.values(), key=lambda passage: passage.sayings[0])


def _typed_in_thread(db: Db, texts: index.Texts, thread: ThreadRow) -> list[Passage]:
    select = "SELECT id FROM messages WHERE id BETWEEN ? AND ? AND role = ? AND NOT inherited ORDER BY id"
    found = []
    for id in index.column(db, select, *index.message_range(thread.number), index.USER):
        message = texts.get(id)
        if not message or not parts.is_typed(message):
            continue
        text = shorten(without_pastes(message.get("text", "")), _LONGEST)
        if parts.can_be_quoted(text.replace(GAP, "")):
            # The same choice from a menu means something else under another question.
            question = message.get("context", "") if message.get("kind") == "answer" else ""
            key = core.digest(parts.folded(text).strip(".!? "), question)
            saying = Saying(message.get("at") or thread.updated_at, thread.id, thread.source, id)
            found.append(Passage(key, text, [saying]))
    return found


def before(db: Db, texts: index.Texts, passage: Passage) -> str:
    """What a passage first answered: the question or the refused call, or else the agent's last words and any call
    that it made after them. It is empty at the start of a conversation."""
    saying = passage.sayings[0]
    size = _BEFORE_SHORT if len(passage.text) <= _SHORT else _BEFORE_LONG
    if context := context_line(texts.get(saying.message) or {}):
        return shorten(context, _LONGEST_CONTEXT)
    first, _ = index.message_range(saying.message >> index.MESSAGE_BITS)
    select = (
        "SELECT id FROM messages WHERE id >= ? AND id < ? AND role <= ? AND NOT coalesce(abandoned, 0) "
        "ORDER BY id DESC LIMIT 20"
    )
    call = ""
    for id in index.column(db, select, first, saying.message, index.TOOL):
        message = texts.get(id)
        if not message or message.get("sidechain"):
            continue
        if message["role"] == "user":
            break
        if message["role"] == "tool":
            call = call or one_line(parts.call_line(message).partition("\n")[0], _LONGEST_CALL)
        elif "kind" not in message:
            said = message.get("text", "").replace("**", "")
            words = " ".join([*_options_named(said, passage.text), _ending(said, size - len(call))])
            return f"{words} [{call}]" if call else words
    return f"[{call}]" if call else ""


def _options_named(said: str, reply: str) -> list[str]:
    """The start of each numbered or lettered item of an agent's that a reply names, as in "do 2" or "1. yes"."""
    items = compiled(r"(?m)^[#| ]{0,6}(?:[^\W\d_]{1,12} )?(\d|[A-D])[.):] .*").finditer(said)
    by_label = {item[1]: item[0].lstrip("#| ") for item in items}
    named = dict.fromkeys(compiled(r"(?<![\w./-])(\d|[A-D])(?![\w/-]|\.\d)").findall(reply))
    return [one_line(by_label[label], _LONGEST_OPTION) for label in named if label in by_label][:_MOST_OPTIONS]


def _ending(text: str, size: int) -> str:
    """The end of what an agent said, which is where it concludes. If it asked something near there, it ends at that."""
    line = one_line(text[-size * 4 :])
    if questions := list(compiled(r"\?(?!\S)|[？؟]").finditer(line)):
        line = line[: questions[-1].end()] if len(line) - questions[-1].end() > size // 2 else line
    if len(line) <= size:
        return line
    return "…" + (line[-size:].partition(" ")[2] or line[-size:])
