"""Who wrote what Claude Code logs in the user's place: the person, another agent, or Claude Code itself."""

from __future__ import annotations

import re
from typing import NamedTuple

from callimachus.sources.blocks import between, without
from callimachus.sources.jsonl import embedded
from callimachus.sources.values import as_text

_NOTICES = (
    "[Request interrupted",
    "<local-command-",
    "<task-notification>",
    "<agent-notification>",
    "<bash-notification>",
    "<background-task-output>",
    "<user-prompt-submit-hook>",
    "Operation stopped by hook:",
    "Caveat: The messages below were generated",
    "Base directory for this skill:",
    "[SYSTEM NOTIFICATION - NOT USER INPUT]",
)
_NOTICE = re.compile(
    r"(?:Stop|SubagentStop|TeammateIdle|TaskCompleted|TaskCreated|(?:Pre|Post)ToolUse\S*) hook feedback:"
    r"|(?:Tool loaded\.|Continue from where you left off\.|Unknown (?:skill|slash command): \S+)\Z"
)
_INJECTED_TAGS = ("system-reminder", "ide_opened_file", "ide_selection", "ide_diagnostics")
_LOCAL_COMMANDS = frozenset(
    """add-dir agents branch cd color compact config context copy effort export fast fork ide login mcp memory
    model output-style permissions plugin rename resume rewind status tasks theme""".split()
)
_PLAN_FOOTERS = (
    "\n\nIf you need specific details from before exiting plan mode",
    "\n\nIf this plan can be broken down into multiple independent tasks",
)
_PLAN_FEEDBACK = "\n\nUser feedback on this plan:"

_FROM_ANOTHER_SESSION = re.compile(r"(?:Another Claude|A peer) session sent a message[^\n<]{0,60}:\s*")
_AGENT_TAG = re.compile(r"\s*<(teammate-message|cross-session-message|agent-message)\s[^<>=]{1,40}=[^\n]{0,2000}?\">")
_AGENT_FOOTERS = ("This came from another", "IMPORTANT: This is NOT from your user")
_WORDS_OF_A_SIGNAL = ("subject", "description", "summary", "content", "planContent", "feedback", "result")

_REFUSAL = re.compile(
    r"(?:Error: )?(?P<notice>The user doesn.t want to [^.\n]+\.|Permission for this tool use was denied\.)"
    r"[^\n]{0,400}?[Tt]he user (?:said|provided the following reason for the rejection):"
)
_AFTER_A_REFUSAL = re.compile(r"(?:\A|\n)\s{0,20}Note: The user.s next message")
_WANTS_TO_TALK = ("The user wants to clarify these questions.", "The user has indicated they have provided enough")
_LISTED_ANSWER = re.compile(r'^- "(.*)"\n  Answer: ((?s:.*?))(?=\n- "|\Z)', re.MULTILINE)
_ANSWERED = re.compile(
    r'(?:User has answered your questions|Your questions have been answered|The user answered): (?=")'
)
_AFTER_THE_ANSWERS = re.compile(r"\. (?:You can now continue with|Read the answers carefully)[^\n]*\s*\Z")
_NO_CHOICE = ("[User dismissed", "(no option selected)", "(notes only)")
_MID_TURN = re.compile(
    r"(?:\A|\n)<system-reminder>\s*The user sent (?:the following message|a new message while you were working):\n"
    r"(?P<words>(?:(?!<system-reminder>).)*?)\n\n(?:Please address this message|IMPORTANT: After completing)[^<]*"
    r"</system-reminder>\s*\Z",
    re.DOTALL,
)
_NUMBERED_ANSWERS = "User responses:\n"
ANSWERED = "The user answered."
"""What stays of a question's result once the answers are messages of their own."""


class Answer(NamedTuple):
    question: str
    text: str


class Refusal(NamedTuple):
    notice: str
    """Claude Code's sentence that says that the call was refused."""
    reason: str
    answers: list[Answer]
    """What the person had answered before they left a list of questions to talk it over."""


def without_injections(text: str) -> str:
    """The text without the reminders and editor context that Claude Code adds to it."""
    return without(text, *_INJECTED_TAGS)


def sent_in_mid_turn(text: str) -> str:
    """The message in a reminder that ends a text and passes on what was typed while the agent worked."""
    found = _MID_TURN.search(text) if "The user sent " in text else None
    return found["words"].strip() if found else ""


def typed(text: str) -> str:
    """What the person typed, if anything. Commands that never reach the model are not prompts."""
    if text.startswith(_NOTICES) or _NOTICE.match(text) or from_agents(text) is not None:
        return ""
    if text.startswith(("<command-name>", "<command-message>")):
        name, arguments = between(text, "command-name"), between(text, "command-args")
        local = name.lstrip("/") in _LOCAL_COMMANDS or not arguments
        return "" if local and text.startswith("<command-name>") else f"{name} {arguments}".strip()
    for footer in _PLAN_FOOTERS:
        text, _, rest = text.partition(footer)
        if feedback := rest.partition(_PLAN_FEEDBACK)[2].strip():
            text = f"{text}\n\n{feedback}"
    return text.strip()


def from_agents(text: str) -> str | None:
    """What other agents wrote, without the tags, or None if the text is not theirs.

    A signal such as "I am idle" has no words. A tagged block with a person's words around it was pasted, and is theirs.
    """
    announced = _FROM_ANOTHER_SESSION.match(text)
    position, bodies = announced.end() if announced else 0, []
    while tag := _AGENT_TAG.match(text, position):
        closing = f"</{tag[1]}>"
        end = text.find(closing, tag.end())
        if end < 0:
            break
        bodies.append(_words_of(text[tag.end() : end].strip()))
        position = end + len(closing)
    rest = text[position:].strip()
    if not bodies or (rest and not announced and not rest.startswith(_AGENT_FOOTERS)):
        return None
    return "\n\n".join(filter(None, bodies))


def _words_of(body: str) -> str:
    signal = embedded(body)
    if isinstance(signal, dict) and "type" in signal:
        return "\n".join(filter(None, (as_text(signal.get(field)) for field in _WORDS_OF_A_SIGNAL)))
    return body


def refusal_in(output: str) -> Refusal | None:
    """What the person said in refusing a call, or None if the failed call's output holds nothing of theirs."""
    output = output.removeprefix("<tool_use_error>").removesuffix("</tool_use_error>")
    found = _REFUSAL.match(output)
    if not found:
        return None
    reason = _AFTER_A_REFUSAL.split(output[found.end() :])[0].strip()
    if reason.startswith(_WANTS_TO_TALK):
        return Refusal(found["notice"], "", [Answer(*pair) for pair in _LISTED_ANSWER.findall(reason)])
    return Refusal(found["notice"], reason, [])


def answers_in_details(details: dict[str, object]) -> list[Answer]:
    """The answers in a question's `toolUseResult`, each with any note that the person added."""
    answers, annotations = details.get("answers"), details.get("annotations")
    if not isinstance(answers, dict):
        return []
    found = []
    for question, chosen in answers.items():
        annotation = annotations.get(question) if isinstance(annotations, dict) else None
        note = as_text(annotation.get("notes")) if isinstance(annotation, dict) else ""
        choice = ", ".join(map(as_text, chosen)) if isinstance(chosen, list) else as_text(chosen)
        found.append(Answer(question, _with_note(choice, note)))
    if response := as_text(details.get("response")):  # Typed in place of any one answer.
        found.append(Answer("", response))
    return found


def numbered_answers(output: str, asked: str) -> list[Answer]:
    """The answers that a launcher's own question tool lists by number. `asked` is the text of the call."""
    if not output.startswith(_NUMBERED_ANSWERS):
        return []
    questions = re.findall(r"(?m)^question: (.*)", asked)
    rest = output.removeprefix(_NUMBERED_ANSWERS).removeprefix("1. ")
    found: list[Answer] = []
    for number, question in enumerate(questions or [""], 1):
        if number < len(questions):
            said, _, rest = rest.partition(f"\n{number + 1}. ")
        else:
            said = rest
        found.append(Answer(question, said))
    return found


def answers_in_output(output: str) -> list[Answer]:
    """The answers in the sentence that the model is given: `"question"="answer"`, with commas between the pairs."""
    opening = _ANSWERED.match(output)
    if not opening:
        return []
    listed = _AFTER_THE_ANSWERS.sub("", output[opening.end() + 1 :])
    question, *parts = listed.split('"="')
    found = []
    for number, part in enumerate(parts, 1):
        said, following = (part, "") if number == len(parts) else _answer_and_next_question(part)
        said, _, note = said.partition(" user notes: ")
        choice = said.partition(" selected preview:\n")[0].removesuffix('"')
        found.append(Answer(question, _with_note(choice, note)))
        question = following
    return found


def _answer_and_next_question(part: str) -> tuple[str, str]:
    # Quotes are not escaped, so a comma right after a closing quote is the likeliest place.
    said, found, question = part.partition('", "')
    if not found:
        said, _, question = part.rpartition(', "')
    return said, question


def _with_note(choice: str, note: str) -> str:
    if choice.startswith(_NO_CHOICE):
        return note
    return choice if note.strip() in choice else f"{choice}\n{note}"
