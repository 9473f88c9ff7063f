"""What a person said in a tool's result: the answers to a question, or the reason for a refusal."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from callimachus.core import Json, Message
from callimachus.sources.jsonl import embedded
from callimachus.sources.transcript import RemarkKind, Transcript, call_summary
from callimachus.sources.values import as_dict, as_list, as_text

# Tools' names in small letters, without underscores.
_ASKING = frozenset(
    "requestuserinput askuser askuserquestion askquestion askquestions vscodeaskquestions question".split()
)
_PLANNING = ("exitplanmode", "exitspecmode")
_REFUSALS = (
    r"The user rejected this tool call\. User feedback: (.*)",  # Copilot
    r"Plan rejected\. User feedback: (.*?)(?:\n\nThe plan is stored at: [^\n]*\n[^\n]*)?",  # Gemini
    r"The user denied[^\n]*\s+The user provided the following feedback:\s*<feedback>(.*)</feedback>",  # Cline
)


class Reply(NamedTuple):
    """A person's words, with what they answered or refused."""

    kind: RemarkKind
    text: str
    context: str


def take(thread: Transcript, id: str, output: str, failed: bool = False) -> str:
    """Add the person's words in a call's output to the thread, and return the output that is left to keep."""
    found = replies_in(thread.messages.get(id, {}), output, failed)
    for index, reply in enumerate(found):
        thread.remark(reply_id(id, index), reply.text, reply.kind, reply.context)
    return "" if found else output


def reply_id(call: str, index: int) -> str:
    """The id of one of the replies to a call."""
    return f"{call}:reply:{index}"


def replies_in(call: Message, output: str, failed: bool) -> list[Reply]:
    """The person's replies to a call. The same wording in a file or a command's own output is not one."""
    tool = call.get("tool", "").lower().replace("_", "")
    if tool in _ASKING and not failed:
        return [reply for reply in _answers(call, output.strip()) if reply.text]
    if failed or tool in _PLANNING:
        for pattern in _REFUSALS:
            if (found := re.fullmatch(pattern, output.strip(), re.DOTALL)) and found[1].strip():
                return [Reply("refusal", found[1].strip(), call_summary(call))]
    return []


def _answers(call: Message, output: str) -> Iterator[Reply]:
    """The answers in any agent's wording. The call's text has its arguments as `name: value` lines."""
    asked = call.get("text", "")
    questions = _values(asked, "question|prompt")
    labels = dict(re.findall(r"(?m)^id: (.*)\nlabel: (.*)", asked))
    by_key = {str(index): question for index, question in enumerate(questions)}
    for keys in ([id for id in _values(asked, "id") if id not in labels], _values(asked, "header")):
        if len(keys) == len(questions):
            by_key |= zip(keys, questions, strict=True)

    def answer(key: str, words: str) -> Reply:
        return Reply("answer", words.strip(), by_key.get(key) or "\n".join(questions))

    if given := as_dict(embedded(output)).get("answers"):
        for key, value in as_dict(given).items():  # Codex, Gemini and Copilot Chat
            yield answer(key, _words(value, labels))
        for entry in map(as_dict, as_list(given)):  # Cursor's editor
            yield answer(as_text(entry.get("questionId")), _words(entry, labels))
    elif output.startswith("User has provided the following answers:"):  # Qwen
        for key, words in _sections(output, r"^\*\*(.{1,200}?)\*\*: "):
            yield answer(key, words)
    elif output.startswith("User questions responses:"):  # Cursor's terminal program
        for key, words in _sections(output, r"^Question (\S+): "):
            if words.startswith("Selected option(s) "):
                chosen = words.removeprefix("Selected option(s) ").split(", ")
                yield answer(key, ", ".join(labels.get(option, option) for option in chosen))
            elif words != "No answer provided":
                yield answer(key, words)
    elif re.match(r"\d+\. \[question\] ", output):  # Droid
        for question, rest in _sections(output, r"^\d+\. \[question\] (.*)"):
            yield Reply("answer", rest.partition("[answer]")[2].strip(), question)
    elif opening := re.match(r"User (?:responded|selected|answered|wrote): ", output):  # Copilot CLI and Pi
        yield answer("", output[opening.end() :])
    elif call["tool"] == "ask_question":  # Cline gives the answer bare.
        yield answer("", output)


def _values(arguments: str, names: str) -> list[str]:
    return re.findall(rf"(?m)^(?:{names}): (.*)", arguments)


def _sections(text: str, heading: str) -> Iterator[tuple[str, str]]:
    """What each heading's group holds, with the text up to the next heading."""
    _, *pieces = re.split(heading, text, flags=re.MULTILINE)
    return zip(pieces[::2], map(str.strip, pieces[1::2]), strict=True)


def _words(answer: Any, labels: Json) -> str:
    """The options that were chosen and the words that were typed, a line each."""
    fields = as_dict(answer)
    chosen = as_list(fields.get("answers") or fields.get("selected") or fields.get("selectedOptionIds"))
    parts = [as_text(labels.get(option, option)) for option in map(as_text, chosen)]
    if any(part.startswith("user_note: ") for part in parts):
        parts = [part.removeprefix("user_note: ") for part in parts if part != "None of the above"]
    parts += [as_text(answer), as_text(fields.get("freeText") or fields.get("freeformText"))]
    return "\n".join(part.removesuffix(" (Recommended)") for part in parts if part)
