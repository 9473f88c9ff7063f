"""The Cursor editor's messages, which it calls bubbles. Every generation of its database has this shape."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from callimachus import core
from callimachus.core import Json
from callimachus.sources.cursor.messages import ChatCopy, model_named, output_of
from callimachus.sources.jsonl import embedded, members
from callimachus.sources.values import as_count, as_dict, as_list, as_text
from callimachus.sources.vscode import path_of

SHAPE = members("""type text rawText createdAt timestamp timingInfo modelInfo modelType tokenCount toolFormerData
    isThought workspaceProjectDir workspaceUris conversationSummary""")
"""The members that are used. Most of a bubble's bytes are attached context."""

_USER, _ASSISTANT = (1, "user"), (2, "ai")  # A bubble's type is a number, or a word in the oldest chats.
_TOOLS_CAPABILITY = 15
_EARLIEST = 10**12  # `clientStartTime` can count from the window's opening instead of the epoch.


def describe(copy: ChatCopy, chat: Json) -> None:
    """Take the title, branch, model, project and parent from a chat's record."""
    copy.describe(title=chat.get("name") or chat.get("chatTitle"), branch=chat.get("createdOnBranch"))
    copy.set_model(as_dict(chat.get("modelConfig")).get("modelName"))
    copy.set_folder(copy.cwd or path_of(as_dict(chat.get("workspaceIdentifier")).get("uri")))
    parent = as_text(as_dict(chat.get("subagentInfo")).get("parentComposerId"))
    if parent or chat.get("isSubagent") in (True, 1):
        copy.set_parent(parent)


def read(copy: ChatCopy, chat: Json, rows: dict[str, Any]) -> None:
    """Add a chat's messages in order. Bubbles that its list no longer names are marked as abandoned.

    `rows` are the bubbles that are stored apart from the chat, in the order they were written.
    """
    inline = {
        as_text(as_dict(bubble).get("bubbleId") or as_dict(bubble).get("id")) or f"bubble-{index}": bubble
        for index, bubble in enumerate(as_list(chat.get("conversation") or chat.get("bubbles")))
    }
    bubbles = inline | rows
    headers = {as_text(entry.get("bubbleId")): entry for entry in _dicts(chat.get("fullConversationHeadersOnly"))}
    headers.pop("", None)
    order = dict.fromkeys(headers or inline or _by_time(rows))
    if bubbles and not copy.cwd:
        copy.set_folder(next(filter(None, map(_folder_of, bubbles.values())), "") or copy.guess_folder())
    tools = _inline_tools(chat)

    def add(id: str) -> None:
        with copy.reading.record():
            _add(copy, id, {**headers.get(id, {}), **tools.get(id, {}), **bubbles[id]})

    for key in ("lastUpdatedAt", "lastSendTime", "createdAt"):
        copy.set_time(chat.get(key))
    for id in order:
        if bubbles.get(id) is not None:
            add(id)
    _summary(copy, as_dict(chat.get("latestConversationSummary")).get("summary"))
    with copy.rewound():
        for id in bubbles:
            if id not in order and bubbles[id] is not None:
                add(id)


def _dicts(value: Any) -> Iterator[Json]:
    return map(as_dict, as_list(value))


def _time_of(bubble: Json) -> int | None:
    values = bubble.get("createdAt"), bubble.get("timestamp"), as_dict(bubble.get("timingInfo")).get("clientStartTime")
    return next((at for at in map(core.to_millis, values) if at and at > _EARLIEST), None)


def _by_time(rows: dict[str, Any]) -> list[str]:
    """The rows' ids in order of time. A row without a time stays behind the one written before it."""
    times, at = {}, 0
    for id, bubble in rows.items():
        times[id] = at = _time_of(as_dict(bubble)) or at
    return sorted(times, key=times.__getitem__)


def _folder_of(bubble: Any) -> str:
    fields = as_dict(bubble)
    return path_of(fields.get("workspaceProjectDir")) or path_of(next(iter(as_list(fields.get("workspaceUris"))), ""))


def _inline_tools(chat: Json) -> dict[str, Json]:
    return {
        id: {"toolFormerData": tool}
        for capability in _dicts(chat.get("capabilities"))
        if capability.get("type") == _TOOLS_CAPABILITY
        for id, tool in as_dict(embedded(as_dict(capability.get("data")).get("bubbleDataMap"))).items()
    }


def _add(copy: ChatCopy, id: str, bubble: Json) -> None:
    kind, text = bubble.get("type"), as_text(bubble.get("text")) or as_text(bubble.get("rawText"))
    if kind not in (*_USER, *_ASSISTANT):
        copy.reading.note_unknown(f"bubble {kind}" if isinstance(kind, int | str) else None)
        return
    copy.at = _time_of(bubble) or copy.at
    # Often only the prompt names the model, which then holds for the whole reply.
    copy.set_model(model_named(as_dict(bubble.get("modelInfo")).get("modelName")) or bubble.get("modelType"))
    if kind in _USER:
        copy.prompt(id, text)
    elif not bubble.get("isThought"):
        copy.answer(id, text, copy.model)
    _tool(copy, f"{id}:tool", as_dict(embedded(bubble.get("toolFormerData"))))
    _summary(copy, bubble.get("conversationSummary"))
    tokens = [as_count(as_dict(bubble.get("tokenCount")).get(key)) for key in ("inputTokens", "outputTokens")]
    if any(tokens):
        copy.usage(id, copy.model, *tokens)


def _tool(copy: ChatCopy, id: str, tool: Json) -> None:
    raw, params = embedded(tool.get("rawArgs")), embedded(tool.get("params"))
    if not (tool.get("name") or raw or params):
        return  # Plain bubbles carry a stub.
    arguments: Any = {**as_dict(params), **as_dict(raw)}
    if raw and isinstance(raw, str):  # A patch, or arguments that were cut short.
        arguments = {**arguments, "input": raw} if arguments else raw
    copy.use_tool(id, as_text(tool.get("name")), arguments)
    result, error = embedded(tool.get("result")), embedded(tool.get("error"))
    failed = bool(error) or tool.get("status") == "error"
    if result or failed:
        copy.tool_result(id, error if error and not output_of(result) else result, failed)


def _summary(copy: ChatCopy, summary: Any) -> None:
    """Add a compaction's summary once. The chat and a bubble can both hold it, so its id comes from its text."""
    text = as_text(as_dict(embedded(summary)).get("summary"))
    if text and (id := f"summary:{core.digest(text)}") not in copy.messages:
        copy.answer(id, text, kind="summary")
