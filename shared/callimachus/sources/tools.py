"""Reduce a tool call and its output to what is worth keeping, whichever agent made it."""

from __future__ import annotations

import json
import posixpath
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import filterfalse
from typing import Any

from callimachus.core import Message, compiled, normal_path
from callimachus.sources import own_output
from callimachus.sources.values import as_dict, as_list
from callimachus.text import frame
from callimachus.text.redact import redact, redact_after_cut, redact_before_cut, redact_before_sifting, redact_spans

# Names are compared in small letters, without underscores, a `_v2` or a prefix such as `developer__`.
_NAMES = {
    "shell": """bash shell shellcommand execcommand localshell containerexec powershell execute executecommand
        runshellcommand runterminalcmd runterminalcommand runinterminal runcommands""",
    "read": "read notebookread readfile readfiles readmanyfiles view viewfile",
    "edit": """edit multiedit write notebookedit applypatch patch create createfile createnewfile writefile writetofile
        editfile editexistingfile editor replace searchreplace searchandreplace strreplace replaceinfile applydiff
        replacestringinfile inserteditintofile insertcontent singlefindandreplace delete deletefile""",
    "search": """grep glob ls find list listdir listdirectory listfiles search searchfiles searchfilecontent filesearch
        grepsearch codebasesearch searchcodebase semanticsearch globfilesearch""",
    "agent": "task agent subagent spawnagent invokeagent newtask",
}
_ACTIONS = {name: action for action, names in _NAMES.items() for name in names.split()}
_PATH_KEYS = """file_path filePath filepath notebook_path targetFile target_file absolute_path relativeWorkspacePath
    path""".split()
_NEW_TEXT_KEYS = """new_string newString new_str new_text newText content contents file_text code_edit new_source
    diff""".split()
_PURPOSE_KEYS = ["description", "explanation"]
_OLD_TEXT_KEYS = "old_string oldString old_str old_text oldText".split()

# Characters of output kept from the head and from the tail. File contents and listings are most of a
# history's bytes and can be had from the repository; a subagent's report exists nowhere else.
_KEPT = {"read": (120, 60), "edit": (100, 0), "search": (200, 80), "agent": (3000, 1000), "shell": (350, 350)}
_KEPT_BY_DEFAULT = (500, 200)
_KEPT_ON_FAILURE = (700, 700)
_ERROR_BUDGET = 1600
_LONGEST_LINE = 400
_LONGEST_INPUT = 4000
_LONGEST_PURPOSE = 200
LONGEST_PATH = 4096
_ERROR_WORDS = ("error", "fail", "panic", "exception", "fatal", "denied", "not found", "no such", "cannot")
_ERROR_HINT = r"err(?:or|!)|fa(?:il|tal)|panic|exception|denied|not found|no such|cannot f"
_ERROR_LINE = (
    r"(?i:\b(?:error|fatal|panic|failed|failure)(?:\[\w+\]| [A-Z]+\d+)?:)|\w(?:Error|Exception)(?::|$)|\bFAIL"
    r"|\bERR(?:OR|!)|(?i:permission denied|command not found|no such file|cannot find)"
)
_COMPILER_LINE = r"\.\w{1,5}:\d+(?::\d+)?: \S"
_COMMIT = r"(?m)^\[[^\]\n]{1,200} ([0-9a-f]{7,40})\] "
_PATCHED_FILE = r"(?m)^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)"
_OUR_TOOL_IN_CODE = r"\btools(?:\.|\[[\"'])\w{0,40}callimachus"


def describe(tool: str, arguments: Any, cwd: str, action: str, paths: Sequence[str]) -> Message:
    """The fields of a call: its action, the command or arguments, its purpose, its files and the added text."""
    fields = as_dict(arguments)
    action = action or _action_of(tool)
    text = command_of(arguments) if action == "shell" else ""
    patch = _patch_in(text or arguments) if action in ("shell", "edit") else ""
    added = ""
    if patch:
        action = "edit" if not text or text.startswith("apply_patch") else action
        paths = [*paths, *(path.strip() for path in compiled(_PATCHED_FILE).findall(patch))]
        added = added_lines(patch)
    elif action == "edit":
        added = "\n".join(_new_text(fields))
    if action in ("read", "edit"):
        paths = paths or ([path] if (path := _first(fields, _PATH_KEYS)) else [])
        text = ""
    elif action != "shell":
        text = arguments if isinstance(arguments, str) else "\n".join(_argument_lines(arguments))

    if _is_ours(tool, action, text, paths):
        rest = own_output.without_arguments(text[:_LONGEST_INPUT]) if action == "shell" else ""
        if not rest or ".callimachus/memory" in rest:
            return {"tool": tool, "action": "recall", "text": ""}
        if "callimachus" in tool.lower() or len(text) > _LONGEST_INPUT or not own_output.can_be_parted(text):
            return {"tool": tool, "action": "recall", "text": rest}
        text = rest
        fields = {"workdir": fields.get("workdir")}  # The description would tell what we were asked.
    message: Message = {"tool": tool, "action": action, "text": opening(text, _LONGEST_INPUT)}
    if action == "shell" and (purpose := _first(fields, _PURPOSE_KEYS).strip()):
        message["purpose"] = opening(purpose, _LONGEST_PURPOSE)
    if paths:
        workdir = fields.get("workdir")
        folder = absolute(workdir[:LONGEST_PATH], cwd) if isinstance(workdir, str) else cwd
        real = [absolute(path, folder) for path in paths if 0 < len(path) <= LONGEST_PATH and "\0" not in path]
        message["paths"] = list(dict.fromkeys(real))
    if added:
        message["added"] = opening(added, _LONGEST_INPUT)
    return message


@lru_cache(maxsize=500)
def _action_of(tool: str) -> str:
    return _ACTIONS.get(tool.lower().removeprefix("developer__").removesuffix("_v2").replace("_", ""), "other")


def _first(fields: dict[str, Any], keys: list[str]) -> str:
    for key in keys:
        if key in fields and isinstance(fields[key], str):
            return str(fields[key])
    return ""


def finish(message: Message, output: str, exit: int | None, failed: bool) -> None:
    """Add a call's outcome to its message: the exit status, any commits that it made, and the clipped output."""
    action = message["action"]
    if exit is not None and abs(exit) < 1 << 32:
        message["exit"] = exit
    if failed or exit:
        message["failed"] = True
    if action in ("shell", "recall") and "] " in output and (commits := compiled(_COMMIT).findall(output)):
        message["commits"] = list(dict.fromkeys(commits))
    if f"<{frame.NOTES_TAG}>\n{frame.NOT_RUN}" in output[:200]:
        # Our words are never archived, and the host's alone would tell of a broken hook.
        output = "Stopped by a guard."
    if action == "shell":
        output = own_output.removed_from(output, message.get("text", ""))
    if action != "recall":
        head, tail = _KEPT_ON_FAILURE if failed or exit else _KEPT.get(action, _KEPT_BY_DEFAULT)
        message["output"] = clip(output, head, tail, errors=action in ("shell", "other"))


def command_of(arguments: Any) -> str:
    """The command line, without the shell that an agent wrapped it in."""
    fields = as_dict(arguments)
    command = fields.get("command") or fields.get("cmd") or arguments
    if isinstance(command, list):
        words = [word for word in command if isinstance(word, str)]
        if len(words) == 3 and words[1].lower() in ("-c", "-lc", "-command", "/c"):
            return words[2]
        import shlex

        return "\n".join(words) if words[:1] == ["apply_patch"] else shlex.join(words)
    return command if isinstance(command, str) else ""


def absolute(path: str, cwd: str) -> str:
    """Resolve a path by the rules of the system that wrote it, which need not be this one."""
    if path.startswith(("/", "~", "\\\\")) or path[1:2] == ":" or not cwd:
        return normal_path(path)
    return posixpath.normpath(normal_path(f"{cwd}/{path}"))


def added_lines(diff: str) -> str:
    """The lines that a diff adds, without their plus signs."""
    lines = redact_before_sifting(diff).split("\n")
    return "\n".join(line[1:] for line in lines if line[:1] == "+" and line[:4] != "+++ ")


def _patch_in(value: Any) -> str:
    candidates = value.values() if isinstance(value, dict) else [value]
    for text in candidates:
        if isinstance(text, str) and "*** Begin Patch\n" in text[:200]:
            return text
    return ""


def _new_text(fields: dict[str, Any]) -> Iterator[str]:
    for edit in (fields, *map(as_dict, as_list(fields.get("edits")))):
        new = _first(edit, _NEW_TEXT_KEYS)
        if old := _first(edit, _OLD_TEXT_KEYS):
            context = set(old.split("\n"))  # It may hold a span's markers or a secret's name.
            new = "\n".join(filterfalse(context.__contains__, redact_before_sifting(new).split("\n")))
        yield new


def _argument_lines(value: Any, name: str = "", depth: int = 0) -> Iterator[str]:
    """Arguments as `name: value` lines. The name stays, since it is what marks a value as a secret."""
    if isinstance(value, dict | list) and depth < 6:
        for key, inner in value.items() if isinstance(value, dict) else ((name, item) for item in value):
            yield from _argument_lines(inner, key, depth + 1)
    elif isinstance(value, str | int | float) and value != "":
        text = value if isinstance(value, str) else json.dumps(value)
        yield f"{name}: {text}" if name else text


def _is_ours(tool: str, action: str, text: str, paths: Sequence[str]) -> bool:
    """Whether a call asks Callimachus, whose answers must not come back as history."""
    if "callimachus" in tool.lower():
        return True
    if action == "shell":
        return "callimachus" in text and (".callimachus/memory" in text or own_output.is_called_in(text))
    if action == "other":  # Some agents call their tools from a script.
        return "callimachus" in text and bool(compiled(_OUR_TOOL_IN_CODE).search(text))
    return action == "read" and ".callimachus/memory" in "\n".join(paths).replace("\\", "/")


def opening(text: str, size: int) -> str:
    """The start of a text, cut to about `size` characters in a way that exposes no secret."""
    return text if len(text) <= size else clip(text, size, 0, errors=False)


def clip(text: str, head: int, tail: int, *, errors: bool) -> str:
    """Keep the head, the tail and the error lines between them.

    A cut could part a secret from what marks it as one. So spans go first, cuts fall between lines where they can,
    and what is kept beside a cut is redacted in the light of what is dropped.
    """
    text = redact_spans(text).strip("\n")
    if len(text) <= head + tail + 100:
        return text
    start, end = text.rfind("\n", 0, head + 1), text.find("\n", len(text) - tail - 1)
    first = text[:start] if start > head // 3 else redact_before_cut(text, head)
    last = redact_after_cut(text, end + 1) if 0 <= end < len(text) - tail // 3 else ""
    if tail and not last:
        last = redact_after_cut(text, len(text) - tail)
    middle = _error_lines(text, max(start, 0), len(text) - len(last)) if errors else ""
    return "\n…\n".join(filter(None, (first, middle, last))) + ("" if last else "\n…")


def _error_lines(text: str, start: int, end: int) -> str:
    """Lines that report an error, each with the one after it, which often holds the detail."""
    text = text[start:end]
    lowered = text.encode("ascii", "replace").lower().decode()
    if not any(map(lowered.__contains__, _ERROR_WORDS)):
        return ""
    kept: dict[str, None] = {}
    size, follows, has_hint = 0, False, compiled(_ERROR_HINT).search
    has_places = bool(compiled(_COMPILER_LINE).search(text))
    for line, lowered_line in zip(text.split("\n"), lowered.split("\n"), strict=True):
        is_error = bool(
            has_hint(lowered_line, 0, _LONGEST_LINE) and compiled(_ERROR_LINE).search(line, 0, _LONGEST_LINE)
        )
        if (
            is_error
            or follows
            or (has_places and ": " in lowered_line and compiled(_COMPILER_LINE).search(line, 0, 200))
        ):
            line = line if len(line) <= _LONGEST_LINE else redact(line[:2000])[:_LONGEST_LINE]
            if line.strip() and line not in kept:
                kept[line] = None
                size += len(line)
                if size > _ERROR_BUDGET:
                    break
        follows = is_error
    return "\n".join(kept)
