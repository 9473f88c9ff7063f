"""Google's content parts and tool results, which Gemini CLI and its fork Qwen Code both store."""

from __future__ import annotations

import json
import re
from typing import Any, NamedTuple

from callimachus.core import Json
from callimachus.sources import replies
from callimachus.sources.blocks import between, without
from callimachus.sources.transcript import Transcript
from callimachus.sources.values import as_dict, as_list, as_text, text_of
from callimachus.text.frame import NOTES_TAG

_CONTEXT_TAGS = ("session_context", "loaded_context", "hook_context", "qwen:user-prompt-submit-context")
_OUR_ESCAPED_NOTES = (f"\n\n&lt;{NOTES_TAG}&gt;", f"&lt;/{NOTES_TAG}&gt;")
_NOTICES = (
    "This is the Gemini CLI. We are setting up the context",
    "This is the Qwen Code. We are setting up the context",
    "Here is the user's editor context",
    "Here is a summary of changes in the user's editor context",
    "System: Please continue.",
    "System: Potential loop detected",
    "<task-notification>",
    "Background execution update:",
    "User has manually exited Plan Mode.",
    "- **Workspace Directories:**",
)
_SHELL_ESCAPE = re.compile(
    r"(?s)I ran the following shell command:\n```sh\n(.*?)\n```\n\nThis produced the following result:\n```\n(.*)```"
)
_INTERJECTIONS = (
    re.compile(r"(?s)User (?:steering update|hints):\s*<user_input>(.*)</user_input>"),  # Gemini
    re.compile(r"(?s)\[User message received during tool execution\]:(.*)"),  # Qwen
)


def _parts(content: Any) -> list[Json]:
    listed = content if isinstance(content, list) else [content]
    return [{"text": part} if isinstance(part, str) else as_dict(part) for part in listed]


def parts_of(content: Any, key: str) -> list[Json]:
    """The parts of one kind in a message's content, such as each `functionCall`."""
    return [part[key] for part in _parts(content) if isinstance(part.get(key), dict)]


def spoken(content: Any) -> str:
    """The text without reasoning. A streamed answer can be cut into parts anywhere."""
    return "".join(as_text(part.get("text")) for part in _parts(content) if not part.get("thought"))


def add_user_message(thread: Transcript, id: str, content: Any, interrupts: bool = False) -> None:
    """Add a user message: the commands that the person ran with `!`, what they interjected, and their prompt.

    The last of these that it holds gets its id. `interrupts` says that the agent was at work.
    """
    escapes, interjected, rest = [], [], []
    for part in _parts(content):
        text = as_text(part.get("text")).strip()
        if escape := _SHELL_ESCAPE.fullmatch(text):
            escapes.append(escape)
        elif marked := next(filter(None, (pattern.match(text) for pattern in _INTERJECTIONS)), None):
            interjected.append(marked[1].strip())
        else:
            rest.append(part)
    words = "\n".join(filter(None, [*interjected, typed(rest)]))
    for index, escape in enumerate(escapes):
        call = f"{id}:shell:{index}" if words or escape is not escapes[-1] else id
        code = re.match(r"Command exited with code (\d{1,9})\.\n", escape[2])
        thread.call(call, "run_shell_command", escape[1])
        thread.result(call, escape[2][code.end() if code else 0 :], exit=int(code[1]) if code else None)
    if interjected or interrupts:
        thread.remark(id, words, "interjection")
    else:
        thread.prompt(id, words)


def typed(content: Any) -> str:
    """What the person typed: a user message without injected context or the files that an `@path` pulled in."""
    if parts_of(content, "functionResponse"):
        return ""
    texts = (without(as_text(part.get("text")), "system-reminder", *_CONTEXT_TAGS).strip() for part in _parts(content))
    injected = (*_NOTICES, *(f"<{tag}>" for tag in _CONTEXT_TAGS))
    text = "\n".join(text for text in texts if text and not text.startswith(injected))
    return text.partition("--- Content from referenced files ---")[0].strip()


def snapshot(content: Any) -> str:
    """The summary, if this is the message that stands in for a compacted history."""
    text = spoken(content).lstrip()
    return between(text, "state_snapshot") if text.startswith(("<state_snapshot>", "<scratchpad>")) else ""


def add_call(thread: Transcript, id: str, call: Json, edited: str = "") -> None:
    """Add a `functionCall` to the thread. `edited` is the file that it changed, if the log names that apart."""
    name, arguments = as_text(call.get("name")), call.get("args")
    paths = [edited] if edited else []
    if name == "read_many_files":
        listed = as_list(as_dict(arguments).get("paths") or as_dict(arguments).get("include"))
        paths = [path for path in map(as_text, listed) if "*" not in path]
    thread.call(id, name, arguments, paths=paths)


def add_result(thread: Transcript, id: str, response: Any, status: object) -> None:
    """Add a call's result. A command's exit status is only in its text: Gemini calls one that failed a success."""
    fields = as_dict(response)
    failed = bool(fields.get("error")) or status in ("error", "cancelled")
    value = fields.get("error") or fields.get("output", fields.get("content", response))
    text = json.dumps(value, ensure_ascii=False) if value and isinstance(value, dict) else text_of(value)
    if text.endswith("</hook_context>"):  # What hooks added. Its brackets are escaped, so our frame is not seen in it.
        text = text.rsplit("<hook_context>", 1)[0].rstrip("\n")
    if _OUR_ESCAPED_NOTES[0] in text:  # Qwen Code escapes them too, and marks them in no other way.
        before, _, rest = text.rpartition(_OUR_ESCAPED_NOTES[0])
        text = before + rest.partition(_OUR_ESCAPED_NOTES[1])[2]
    if text.startswith("<untrusted_context>"):
        text = text.removeprefix("<untrusted_context>").rstrip().removesuffix("</untrusted_context>").strip("\n")
    exit = None
    if thread.messages.get(id, {}).get("action") == "shell":
        text, exit = _command_output(text, failed)
    thread.result(id, replies.take(thread, id, text, failed), exit=exit, failed=failed)


class _CommandOutput(NamedTuple):
    text: str
    exit: int | None


def _command_output(text: str, failed: bool) -> _CommandOutput:
    """A command's own output and exit status, out of the report that the shell tool wraps them in."""
    head = re.match(r"(?:Command: .*?\nDirectory: [^\n]*\n)?Output: ", text, re.DOTALL)
    lines = text[head.end() if head else 0 :].split("\n")
    report: dict[str, str] = {}
    labels = ("Process Group PGID", "Background PIDs", "Signal", "Exit Code")
    for label in labels:  # From the end and once each, since the output can hold such lines too.
        if lines and lines[-1].startswith(f"{label}: "):
            report[label] = lines.pop().partition(": ")[2].strip()
    output = "\n".join(lines).removesuffix("\nError: (none)")
    code = report.get("Exit Code", "")
    if re.fullmatch(r"-?[0-9]{1,10}", code):
        exit: int | None = int(code)
    else:  # Later releases leave a zero out.
        exit = 0 if head and not (failed or code or "Signal" in report) else None
    return _CommandOutput("" if output == "(empty)" else output, exit)
