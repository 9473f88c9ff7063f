"""One Gemini session file, a JSON object or a log to replay, and the thread that it holds."""

from __future__ import annotations

from typing import Any, NamedTuple

from callimachus import core
from callimachus.core import Json
from callimachus.sources import genai
from callimachus.sources.jsonl import load_file, records
from callimachus.sources.transcript import Reading, Transcript
from callimachus.sources.values import as_count, as_dict, as_list, as_text

_NOTICES = ("info", "error", "warning")
_ACKNOWLEDGEMENTS = ("Got it. Thanks for the additional context!", "Got it. Thanks for the context!")


class CopyRank(NamedTuple):
    """How good one copy of a session is. The fields are compared in this order."""

    has_conversation: bool
    """False for a start that came to nothing, which holds only injected context."""
    updated_at: int
    is_log: bool
    messages: int


class SessionFile:
    """The file's final state. Messages that it dropped are kept, and named in `dropped`."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.reading = Reading()
        self.header: Json = {}
        self.messages: dict[str, Json] = {}
        self.dropped: set[str] = set()
        self._compacted: set[str] = set()
        self._new_summary = ""
        if path.endswith(".jsonl"):
            for record in records(path, self.reading):
                with self.reading.record():
                    self._replay(record)
        else:
            self._set(as_dict(load_file(path)))

    @property
    def id(self) -> str:
        """The session's id, or an empty string if the file names none."""
        return as_text(self.header.get("sessionId"))

    def rank(self) -> CopyRank:
        """Rank this file among the copies of its session. The highest is the best."""
        messages = self.messages.values()
        times = [self.header.get("lastUpdated"), *(message.get("timestamp") for message in messages)]
        talks = any(message.get("type") != "user" or genai.typed(message.get("content")) for message in messages)
        return CopyRank(
            talks, max(core.to_millis(at) or 0 for at in times), self.path.endswith(".jsonl"), len(messages)
        )

    def _replay(self, record: Json) -> None:
        if "$rewindTo" in record:
            if not isinstance(target := record["$rewindTo"], str):
                raise TypeError
            ids = list(self.messages)
            self.dropped.update(ids[ids.index(target) if target in self.messages else 0 :])
        elif "$patch" in record:
            self._patch(record["$patch"])
        elif "$set" in record:
            self._set(record["$set"])
        elif "id" in record:
            self._put(record)
        elif "sessionId" in record:
            self._set(record)
        else:
            self.reading.note_unknown(record.get("type") or next(iter(record), ""))

    def _put(self, message: Json) -> str:
        id = as_text(message.get("id")) or f"message-{len(self.messages)}"
        if id not in self.messages:
            if message.get("type") == "user" and genai.snapshot(message.get("content")):
                self._new_summary = id
            elif message.get("tokens"):
                self._new_summary = ""  # The conversation went on, so a later removal is no compaction.
        self.messages[id] = self.messages.get(id, {}) | message
        self.dropped.discard(id)
        return id

    def _set(self, fields: Json) -> None:
        self.header |= {key: value for key, value in fields.items() if key != "messages" and value}
        if isinstance(fields.get("messages"), list):
            ids = []
            for message in fields["messages"]:
                with self.reading.record():
                    ids.append(self._put(message))
            self._order(ids)
            self._remove(self.messages.keys() - ids - self._compacted)

    def _patch(self, patch: Json) -> None:
        for update in map(as_dict, [patch, *as_list(patch.get("updates"))]):
            if "content" in update and (message := self.messages.get(as_text(update.get("id")))):
                message["content"] = update["content"]
        self._order(list(map(as_text, as_list(patch.get("orderIds")))))
        if removed := set(map(as_text, as_list(patch.get("removeIds")))):
            self._remove(removed)

    def _order(self, ids: list[str]) -> None:
        """Put the named messages in this order. The others keep their places."""
        named = dict.fromkeys(id for id in ids if id in self.messages)
        order = iter(named)
        self.messages = {id: self.messages[id] for id in (next(order) if id in named else id for id in self.messages)}

    def _remove(self, ids: set[str]) -> None:
        """Note that messages were removed: rewound, unless a new summary shows that they were compacted.

        Compacted messages did happen, so they stand. The last few, which a compaction writes again, count once.
        """
        if not self._new_summary:
            self.dropped |= ids
            return
        self._new_summary = ""
        self._compacted |= ids
        said = {genai.spoken(self.messages[id].get("content")) for id in ids - self.dropped if id in self.messages}
        for id, message in self.messages.items():
            copied = id not in self._compacted and not message.get("tokens") and not message.get("toolCalls")
            if copied and genai.spoken(message.get("content")) in said - {""}:
                message["copy"] = True

    def fill(self, thread: Transcript) -> None:
        """Add the messages to the thread, marking those that the file dropped as abandoned."""
        thread.set_time(self.header.get("startTime"))
        later_results = {
            as_text(response.get("id")): response
            for message in self.messages.values()
            for response in genai.parts_of(message.get("content"), "functionResponse")
        }
        for id, message in self.messages.items():
            known = len(thread.messages)
            with self.reading.record():
                _add(thread, id, message, later_results, self.reading)
            if id in self.dropped and len(thread.messages) > known:
                thread.abandon_from(list(thread.messages)[known])


def _add(thread: Transcript, id: str, message: Json, later_results: dict[str, Json], reading: Reading) -> None:
    kind, content = message.get("type"), message.get("content")
    if message.get("copy"):
        return
    thread.set_time(message.get("timestamp"))
    if kind == "user":
        if summary := genai.snapshot(content):
            thread.answer(id, summary, kind="summary")
        else:
            genai.add_user_message(thread, id, message.get("displayContent") or content)
    elif kind in ("gemini", "qwen"):
        _reply(thread, id, message, later_results)
    elif kind not in _NOTICES:
        reading.note_unknown(kind)


def _reply(thread: Transcript, id: str, message: Json, later_results: dict[str, Json]) -> None:
    text, model = genai.spoken(message.get("content")).strip(), as_text(message.get("model"))
    if text not in _ACKNOWLEDGEMENTS:
        thread.answer(id, text, model)
    if tokens := as_dict(message.get("tokens")):
        input, cached, tool, output, thoughts = (
            as_count(tokens.get(key)) for key in ("input", "cached", "tool", "output", "thoughts")
        )
        if as_count(tokens.get("total")) != input + tool + output:  # The output does not include the thoughts.
            output += thoughts
        thread.usage(id, model, max(input - cached, 0) + tool, output, cached)
    for index, call in enumerate(map(as_dict, as_list(message.get("toolCalls")))):
        key, display = f"{id}:{index}", call.get("resultDisplay")
        if call.get("name") == "complete_task":
            if (report := _report(call.get("args")).strip()) != text:
                thread.answer(key, report, model)
        elif call:
            genai.add_call(thread, key, call, as_text(as_dict(display).get("filePath")))
            own = genai.parts_of(call.get("result"), "functionResponse")
            result = own[0] if own else later_results.get(as_text(call.get("id")) or key, {})
            if result or call.get("status") in ("success", "error", "cancelled"):
                response = result.get("response") or genai.spoken(call.get("result")) or as_text(display)
                genai.add_result(thread, key, response, call.get("status"))


def _report(value: Any, depth: int = 0) -> str:
    """All the text in a subagent's answer. Each kind of subagent hands it in with a shape of its own."""
    if isinstance(value, dict | list) and depth < 6:
        inner = value.values() if isinstance(value, dict) else value
        return "\n".join(filter(None, (_report(item, depth + 1) for item in inner)))
    return as_text(value)
