"""One request of a Copilot Chat session and its response.

The response is stored twice: as the parts on screen and, once it is complete, as rounds of calls with full
arguments under other ids. Text comes from the parts and calls from the rounds, if there are any. Messages are
numbered within the turn, so that a call keeps its id when the rounds arrive.
"""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator
from typing import Any

from callimachus.core import Json
from callimachus.sources import replies
from callimachus.sources.copilot_events import add_call, subagent_of
from callimachus.sources.jsonl import embedded
from callimachus.sources.tools import absolute, command_of
from callimachus.sources.transcript import Reading, Transcript
from callimachus.sources.values import as_count, as_dict, as_exit_status, as_list, as_text
from callimachus.sources.vscode import path_of

_SILENT = frozenset(
    """thinking prepareToolInvocation undoStop mcpServersStarting confirmation command warning info treeData
    elicitation elicitationSerialized questionCarousel extensions pullRequest multiDiffData workspaceEdit hook
    clearToPreviousToolInvocation disabledClaudeHooks usedContext reference codeCitation""".split()
)
_EDITS = ("textEditGroup", "notebookEditGroup", "codeblockUri")
_EDIT_MARK = "\0"
_EMPTY_FENCE = r"(?<!`)`{3,}[\w+#-]*\s*\0[\s\0]*(?:`{3,}|\Z)"


class ChatTurn:
    """Turns one request and its response into messages of the thread, and into threads for its subagents."""

    def __init__(self, reading: Reading, thread: Transcript, id: str, request: Json) -> None:
        self.reading, self.thread, self.id, self.request = reading, thread, id, request
        self.result = as_dict(request.get("result"))
        self.metadata = as_dict(self.result.get("metadata"))
        self.model = as_text(self.metadata.get("resolvedModel")) or as_text(request.get("modelId"))
        self.rounds = [as_dict(round) for round in as_list(self.metadata.get("toolCallRounds"))]
        self.parts = [{"value": p} if isinstance(p, str) else as_dict(p) for p in as_list(request.get("response"))]
        self.shown = [part for part in self.parts if _is_call(part) and not part.get("subAgentInvocationId")]
        self.text: list[str] = []
        self.calls: list[str] = []
        self.answers = 0
        self.edits: dict[str, list[str]] = {}
        self.subagents: dict[str, Transcript] = {}

    def add(self, removed: bool) -> None:
        """Add the turn's messages. Those of a request that was `removed` are marked as abandoned."""
        thread, request = self.thread, self.request
        before = len(thread.messages)
        thread.set_time(request.get("timestamp"))
        message = request.get("message")
        # Pressing a button such as Continue sends a request that nobody typed.
        if not request.get("confirmation") and not request.get("isSystemInitiated"):
            thread.prompt(self.id, as_text(as_dict(message).get("text", message)))
        if self.shown or any(_text_of(part).strip() for part in self.parts):
            self._add_parts()
        else:
            self._add_rounds()
        self._add_edits()
        self._add_summaries()
        self._add_usage()
        if removed and len(thread.messages) > before:
            thread.abandon_from(list(thread.messages)[before])
        for child in self.subagents.values():
            if child.messages:
                self.reading.threads.append(child)

    def _add_parts(self) -> None:
        waiting = deque(call for round in self.rounds for call in as_list(round.get("toolCalls")))
        from_rounds, to_show = bool(waiting), len(self.shown)
        while waiting and not to_show:
            self._add_full_call(waiting.popleft())
        for part in self.parts:
            with self.reading.record():
                if not _is_call(part):
                    self._add_text(part)
                elif agent := as_text(part.get("subAgentInvocationId")):
                    child = self._subagent(agent)
                    _add_shown_call(child, as_text(part.get("toolCallId")) or str(len(child.messages)), part)
                else:
                    self._flush()
                    to_show -= 1
                    if not from_rounds:
                        _add_shown_call(self.thread, self._next_call(), part)
                    if waiting:
                        self._add_full_call(waiting.popleft())
                    # Not every call is shown, so the last one that is takes the rest with it.
                    while waiting and not to_show:
                        self._add_full_call(waiting.popleft())
                    self._add_task(part)
        self._flush()
        for part in self.shown:
            if child_thread := self.subagents.get(as_text(part.get("toolCallId"))):
                child_thread.answer("report", as_text(_details(part).get("result")))

    def _add_rounds(self) -> None:
        for part in self.parts:
            self._add_text(part)
        for round in self.rounds:
            self.text = [as_text(round.get("response"))]
            self._flush()
            for call in as_list(round.get("toolCalls")):
                self._add_full_call(call)

    def _add_text(self, part: Json) -> None:
        kind = as_text(part.get("kind"))
        if text := _text_of(part):
            self.text.append(text)
        elif kind in _EDITS:
            self.text.append(_EDIT_MARK)
            if (path := path_of(part.get("uri"))) and part.get("isEdit") is not False:
                self.edits.setdefault(path, []).extend(_texts_in(part.get("edits")))
        elif kind and kind not in _SILENT and not kind.startswith(("progress", "markdown", "inline", "tool")):
            self.reading.note_unknown(kind)

    def _flush(self) -> None:
        """Add the text gathered so far as one answer, without the empty code fences that stood around edits."""
        text, self.text = "".join(self.text), []
        if _EDIT_MARK in text:
            text = re.sub(_EMPTY_FENCE, "", text).replace(_EDIT_MARK, "")
        if text.strip("`\n "):
            self.answers += 1
            self.thread.answer(f"{self.id}:text:{self.answers}", text, self.model)

    def _next_call(self) -> str:
        self.calls.append(f"{self.id}:call:{len(self.calls)}")
        return self.calls[-1]

    def _add_full_call(self, value: Any) -> None:
        call, id = as_dict(value), self._next_call()
        add_call(self.thread, id, call.get("name"), call.get("arguments"))
        native_id, shown = as_text(call.get("id")), {}
        if self.thread.messages[id]["action"] == "shell":
            shown = self._take_shown_command(
                native_id.partition("__vscode")[0], command_of(embedded(call.get("arguments")))
            )
        returned = as_dict(as_dict(self.metadata.get("toolCallResults")).get(native_id))
        _add_outcome(self.thread, id, shown, "".join(_texts_in(returned.get("content"))))

    def _take_shown_command(self, id: str, command: str) -> Json:
        """The part that showed a command, which alone has its exit status."""
        for index, part in enumerate(self.shown):
            if _command(part) and (part.get("toolCallId") == id or _command(part) == command):
                return self.shown.pop(index)
        return {}

    def _subagent(self, id: str) -> Transcript:
        if id not in self.subagents:
            self.subagents[id] = subagent_of(self.thread, id)
            self.subagents[id].at = self.thread.at
        return self.subagents[id]

    def _add_task(self, part: Json) -> None:
        details = _details(part)
        if details.get("kind") == "subagent" and (id := as_text(part.get("toolCallId"))):
            child = self._subagent(id)
            child.describe(title=details.get("description"))
            child.prompt("task", as_text(details.get("prompt")))

    def _add_edits(self) -> None:
        """Add the edits that no call names.

        Each belongs to a call shown without its file, or was made without tools.
        """
        thread = self.thread
        calls = [thread.messages[id] for id in self.calls if thread.messages.get(id, {}).get("action") == "edit"]
        named = {path.lower() for call in calls for path in call.get("paths", ())}
        unnamed = deque(call for call in calls if not call.get("paths"))
        for path, texts in self.edits.items():
            if absolute(path, thread.cwd).lower() not in named:
                if unnamed:
                    call = unnamed.popleft()
                    id, tool = call["id"], call["tool"]
                else:
                    id, tool = self._next_call(), "edit"
                thread.call(id, tool, {"content": "\n".join(texts)}, "edit", [path])

    def _add_summaries(self) -> None:
        summaries = [self.metadata.get("summary"), *as_list(self.metadata.get("summaries"))]
        summaries += [round.get("summary") for round in self.rounds]
        texts = dict.fromkeys(as_text(as_dict(summary).get("text", summary)) for summary in summaries)
        for index, text in enumerate(filter(None, texts)):
            self.thread.answer(f"{self.id}:summary:{index}", text, kind="summary")

    def _add_usage(self) -> None:
        """Builds differ in where they put the counts, and some put them in two places."""
        places = (self.request, self.metadata, as_dict(self.result.get("usage")))
        input = max(as_count(place.get("promptTokens")) for place in places)
        output = max(as_count(place.get(key)) for place in places for key in ("completionTokens", "outputTokens"))
        if input or output:
            self.thread.usage(self.id, self.model, input, output)


def _is_call(part: Json) -> bool:
    return part.get("kind") in ("toolInvocationSerialized", "toolInvocation")


def _details(part: Json) -> Json:
    return as_dict(part.get("toolSpecificData"))


def _command(part: Json) -> str:
    details = _details(part)
    return as_text(as_dict(details.get("commandLine")).get("original")) or as_text(details.get("command"))


def _text_of(part: Json) -> str:
    kind = part.get("kind")
    if kind == "inlineReference":
        target = part.get("inlineReference")
        name = as_text(part.get("name")) or as_text(as_dict(target).get("name"))
        return name or path_of(as_dict(target).get("uri", target)).replace("\\", "/").rstrip("/").rpartition("/")[2]
    if kind in ("markdownContent", "markdownVuln"):
        return as_text(as_dict(part.get("content")).get("value"))
    return "" if kind else as_text(part.get("value"))


def _add_shown_call(thread: Transcript, id: str, part: Json) -> None:
    tool, said = as_text(part.get("toolId")), part.get("invocationMessage")
    if command := _command(part):
        thread.call(id, tool or "tool", command, "shell")
    else:
        uris = as_dict(as_dict(said).get("uris"))
        paths = [path_of(uri) or path_of(key) for key, uri in uris.items()]
        description = as_text(as_dict(said).get("value", said))
        add_call(thread, id, tool, description)
        if paths and (action := thread.messages[id]["action"]) in ("read", "edit"):
            thread.call(id, tool, {}, action, paths)
    _add_outcome(thread, id, part, "")


def _add_outcome(thread: Transcript, id: str, part: Json, output: str) -> None:
    details, result = _details(part), as_dict(part.get("resultDetails"))
    exit = as_dict(details.get("terminalCommandState")).get("exitCode")
    output = output or as_text(as_dict(details.get("terminalCommandOutput")).get("text"))
    output = output or as_text(details.get("result")) or "\n".join(_texts_in(result.get("output")))
    failed = result.get("isError") is True
    thread.result(id, replies.take(thread, id, output, failed), exit=as_exit_status(exit), failed=failed)


def _texts_in(tree: Any) -> Iterator[str]:
    """The text of a render tree, of plain result parts or of a list of edits."""
    pending, line_open = [tree], False
    while pending:
        node = pending.pop()
        if isinstance(node, list):
            pending += reversed(node)
        elif isinstance(node, dict) and (node.get("type") != "embed" or node.get("isText")):
            if text := as_text(node.get("text")) or as_text(node.get("value")):
                yield "\n" + text if line_open and node.get("lineBreakBefore") else text
                line_open = not text.endswith("\n")
            else:
                pending += [node.get("children"), node.get("node"), node.get("value")]
