"""Tell a person's words from what Codex and its desktop and editor programs put in the user's place."""

from __future__ import annotations

import html
import re
from collections.abc import Iterator
from typing import NamedTuple

from callimachus import core
from callimachus.core import Message
from callimachus.sources.blocks import between
from callimachus.sources.corrections import in_place_of, with_replies
from callimachus.sources.jsonl import embedded
from callimachus.sources.transcript import Transcript
from callimachus.sources.values import as_dict, as_list, as_text

_OWN_TAGS = """environment_context user_instructions skill turn_aborted subagent_notification user_shell_command
    user_action recommended_plugins hook_prompt goal_context heartbeat in-app-browser-context""".split()
_OPENING_TAG = re.compile(r"\s*<([a-z][\w-]{0,60})(?: [^<>]{0,400})?>")
_NOTICES = (
    "Warning: apply_patch was requested via ",
    "Warning: The maximum number of unified exec processes",
    "Warning: Your account was flagged for ",
)
_REQUEST = re.compile(r"(?m)^## My request(?: for \w+)?:")
_CONTEXT_HEADING = re.compile(r"# [^\n]{1,80}:\s*\n|## My request")
_COMMENT = re.compile(r"(?ms)^Comment:\s(.*?)(?=^#{1,2} |\Z)")
_ANSWERS_TAG = "send_user_message_question_reply"
_PLAN = "PLEASE IMPLEMENT THIS PLAN:"
_INIT = "Generate a file named AGENTS.md that serves as a contributor guide for this repository.\n"


class ShellEscape(NamedTuple):
    """A command that the person ran with `!`."""

    command: str
    output: str
    exit: int | None


def shell_escape(part: str) -> ShellEscape | None:
    """The command that a user item reports, if it is such an item."""
    if not part.startswith("<user_shell_command>"):
        return None
    result = part.partition("<result>")[2].rsplit("</result>", 1)[0]
    head, found, output = result.partition("Output:\n")
    code = re.search(r"Exit code: (-?\d{1,9})", head)
    return ShellEscape(between(part, "command"), output if found else result, int(code[1]) if code else None)


def goal_in(text: str) -> str:
    """The objective in the reminder with which Codex opens each turn of a goal. Any other text has none."""
    if not text.startswith(('<codex_internal_context source="goal"', "<goal_context>")):
        return ""
    return html.unescape(between(text, "objective") or between(text, "untrusted_objective"))


def looks_internal(part: str) -> bool:
    """Whether a part of a user item has the form of Codex's own: one block of prose in a tag of several words.

    Codex adds such tags in most releases. A block that holds only further elements is taken for pasted XML.
    """
    tag = _OPENING_TAG.match(part)
    if not tag or "_" not in tag[1] or not part.endswith(f"</{tag[1]}>") or tag[1] == _ANSWERS_TAG:
        return False
    body = part[tag.end() : -len(f"</{tag[1]}>")].strip()
    is_data = body.startswith("<") and body.endswith(">")
    return not is_data or tag[1].endswith(("_context", "_instructions", "_notification"))


def typed(text: str) -> str:
    """A user message without the blocks that are known to be Codex's, or the context that its programs put first."""
    start = 0
    while (tag := _OPENING_TAG.match(text, start)) and (tag[1] in _OWN_TAGS or tag[1].startswith("codex_")):
        end = text.find(f"</{tag[1]}>", start)
        if end < 0:
            break
        start = end + len(f"</{tag[1]}>")
    text = text[start:].strip()
    if text.startswith(_NOTICES) and "\n" not in text:
        return ""
    if text.startswith(_INIT):
        return "/init"  # Codex logs the command's own long prompt in its place.
    request = _REQUEST.search(text)
    if not request or not (_CONTEXT_HEADING.match(text) or request[0].endswith("for Codex:")):
        return text
    context = text[: request.start()]
    # Comments on a diff or a page are typed too, and stand among the context.
    comments = _COMMENT.findall(context) if re.search(r"(?m)^# \w+ comments:", context) else []
    return "\n\n".join(filter(None, map(str.strip, [*comments, text[request.end() :]])))


def add(thread: Transcript, id: str, text: str, interrupts: bool = False) -> None:
    """Add what `typed` left of a user message, as what it is. `interrupts` says that the agent was at work."""
    if text.startswith(f"<{_ANSWERS_TAG}>") and (entries := _answers(text)):
        answers, questions = ([as_text(entry.get(key)) for entry in entries] for key in ("answer", "question"))
        thread.remark(id, "\n".join(answers), "answer", "\n".join(questions))
    elif text.startswith(_PLAN):  # A button sends the model's own plan back to it.
        thread.answer(id, text.removeprefix(_PLAN), kind="plan")
    elif interrupts:
        thread.remark(id, text, "interjection")
    else:
        thread.prompt(id, text)


def _answers(text: str) -> list[core.Json]:
    given = embedded(between(text, _ANSWERS_TAG))
    return [entry for entry in map(as_dict, as_list(given) or [given]) if "answer" in entry]


def goal_id(objective: str) -> str:
    """A goal's id. It comes from the objective alone, so that a goal counts once however often it is repeated."""
    return f"goal:{core.digest(objective.strip())}"


def reclassify(messages: list[Message]) -> Iterator[Message]:
    """Correct an archived thread: unwrap its prompts, keep each goal once, and lift answers out of calls."""
    known = {message["id"] for message in messages}
    for message in messages:
        if message["role"] == "tool":
            yield from with_replies(message)
        elif message["role"] != "user" or "kind" in message:
            yield message
        else:
            thread, text = Transcript("codex"), message.get("text", "")
            if (goal := goal_in(text)) and goal_id(goal) not in known:
                known.add(goal_id(goal))
                thread.remark(goal_id(goal), goal, "goal")
            if looks_internal(words := typed(text)):  # Only the rollout could tell for sure, so it stays findable.
                thread.answer(message["id"], words, kind="attachment")
            else:
                add(thread, message["id"], words)
            yield from (in_place_of(message, new) for new in thread.messages.values())
