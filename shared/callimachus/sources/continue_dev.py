"""Continue's CLI and editor extensions: sessions/<id>.json, rewritten whole."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

from callimachus import core
from callimachus.core import Json
from callimachus.sources import billing, replies
from callimachus.sources.blocks import spoken, without
from callimachus.sources.contract import Item, file_item, names_in
from callimachus.sources.jsonl import embedded, load_file
from callimachus.sources.transcript import Reading, Transcript
from callimachus.sources.values import as_count, as_dict, as_list, as_text, text_of

_INDEX = "sessions.json"


def find(roots: list[str]) -> Iterable[Item]:
    """List the session files. A root is one file, the sessions folder or the folder above it."""
    paths = []
    for root in roots:
        inner = os.path.join(root, "sessions")
        folder = inner if os.path.isdir(inner) else root
        paths += [root] if os.path.isfile(root) else [os.path.join(folder, name) for name in names_in(folder)]
    # The index is not part of the stamp: any session changes it, and all would be read again.
    return [file_item(path) for path in paths if path.endswith(".json") and os.path.basename(path) != _INDEX]


def read(item: Item, cursor: Json | None) -> Reading:
    """Read a session file whole."""
    from callimachus.sources.vscode import path_of

    session = as_dict(load_file(item.path))
    if not isinstance(session.get("history"), list):
        raise ValueError("it has no history")
    folder, name = os.path.split(item.path)
    thread = Transcript("continue", as_text(session.get("sessionId")) or name.removesuffix(".json"))
    index = os.path.join(folder, _INDEX)
    listed = _index(index, core.stamp(index)).get(thread.header["native_id"], {})
    thread.set_time(listed.get("dateCreated"))  # Messages have no times.
    thread.set_folder(path_of(session.get("workspaceDirectory") or listed.get("workspaceDirectory")))
    if session.get("title") not in ("Untitled Session", "New Session"):
        thread.describe(title=session.get("title"))

    history = _HistoryParser(thread, as_text(session.get("chatModelTitle")))
    for entry in session["history"]:
        with history.reading.record():
            history.take(entry)
    if not any(message["role"] == "usage" for message in thread.messages.values()):
        history.usage("total", as_dict(session.get("usage")))
    return history.reading


@lru_cache(maxsize=4)
def _index(path: str, stamp: str) -> dict[str, Json]:
    with suppress(OSError, ValueError):
        return {as_text(entry.get("sessionId")): entry for entry in map(as_dict, as_list(load_file(path)))}
    return {}


class _HistoryParser:
    """Fills a thread from the entries of a session's `history`."""

    def __init__(self, thread: Transcript, model: str) -> None:
        self.thread, self.model = thread, model
        self.reading = Reading(thread)
        self.seen: Counter[str] = Counter()
        self.calls: dict[str, str] = {}
        """Our id for each call, since some providers use one of theirs again and again."""

    def take(self, entry: Json) -> None:
        """Add one entry: a message with its calls, and any summary that it carries."""
        message = entry["message"]
        role, text = message.get("role"), spoken(message.get("content"))
        # Messages have no ids, and compaction moves them, so they go by what they hold.
        key = core.digest(as_text(role), text)
        self.seen[key] += 1
        id, summary = f"{key}-{self.seen[key]}", as_text(entry.get("conversationSummary"))
        if summary and summary.strip() in text:
            text = ""
        if role == "user":
            self.thread.prompt(id, without(text, "system-reminder"))
        elif role == "assistant":
            self._assistant(id, text, entry, message)
        elif role == "tool":
            call = self.calls.get(as_text(message.get("toolCallId")), id)
            answered = replies.reply_id(call, 0) in self.thread.messages
            if not answered and not self.thread.messages.get(call, {}).get("output"):  # The editor repeats it here.
                self._result(call, text, failed=False)
        elif role not in ("system", "thinking"):
            self.reading.note_unknown(role)
        self.thread.answer(f"{id}:summary", summary, kind="summary")

    def _assistant(self, id: str, text: str, entry: Json, message: Json) -> None:
        usage, log = as_dict(message.get("usage")), as_dict(next(iter(as_list(entry.get("promptLogs"))), None))
        logged = as_dict(log.get("completionOptions")).get("model") or log.get("modelTitle")
        self.model = as_text(usage.get("model") or logged) or self.model
        self.thread.answer(id, without(text, "think"), self.model)
        states = [as_dict(state) for state in as_list(entry.get("toolCallStates")) or [entry.get("toolCallState")]]
        stateless = [{"toolCall": call} for call in as_list(message.get("toolCalls"))]
        added = set()
        for index, state in enumerate(filter(None, states + stateless)):
            call = as_dict(state.get("toolCall"))
            native, function = as_text(state.get("toolCallId") or call.get("id")), as_dict(call.get("function"))
            if native not in added:
                added.add(native)
                self.calls[native] = f"{id}:{native or index}"
                self._call(self.calls[native], function, state)
        self.usage(id, usage)

    def _call(self, id: str, function: Json, state: Json) -> None:
        arguments = state.get("parsedArgs") or embedded(function.get("arguments"))
        if "changes" in as_dict(arguments):
            arguments = {"content": arguments["changes"], **arguments}
        self.thread.call(id, as_text(function.get("name")).removeprefix("builtin_"), arguments)
        output = text_of([as_dict(part).get("content") for part in as_list(state.get("output"))])
        failed = state.get("status") in ("errored", "canceled")
        if output or failed:
            self._result(id, output, failed)

    def _result(self, id: str, output: str, failed: bool) -> None:
        call, exit = self.thread.messages.get(id, {}), None
        if call.get("action") == "shell":
            status = re.search(r"exit code (\d{1,9})", output[:200]) if failed else None
            if status:
                exit = int(status[1])
            elif call["tool"] == "Bash" and not failed:  # The editor's terminal tool is `done` whatever happened.
                exit = 0
        self.thread.result(id, replies.take(self.thread, id, output, failed), exit=exit, failed=failed)

    def usage(self, id: str, usage: Json) -> None:
        """Add token counts. The CLI's messages spell them as OpenAI does; the editor and the totals use camel case."""
        details = as_dict(usage.get("prompt_tokens_details") or usage.get("promptTokensDetails"))
        total = as_count(usage.get("prompt_tokens") or usage.get("promptTokens"))
        output = as_count(usage.get("completion_tokens") or usage.get("completionTokens"))
        read = as_count(details.get("cached_tokens") or details.get("cache_read_tokens") or details.get("cachedTokens"))
        written = as_count(details.get("cache_write_tokens") or details.get("cacheWriteTokens"))
        if total or output:
            self.thread.usage(id, self.model, max(total - read - written, 0), output, read, written)
            cost = billing.dollars(usage.get("cost_cents")) / 100 or usage.get("totalCost")
            billing.note(self.thread, id, usd=cost)
