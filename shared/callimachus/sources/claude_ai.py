"""A conversation of a claude.ai export."""

from __future__ import annotations

from callimachus.core import Json
from callimachus.sources import blocks
from callimachus.sources.transcript import Reading, Transcript
from callimachus.sources.values import as_dict, as_list, as_text, text_of

MARK = "chat_messages"
"""The key by which its conversations are known."""


def convert(conversation: Json, reading: Reading) -> Transcript:
    """Make a thread of one conversation. Messages off the live branch are kept, marked as abandoned."""
    thread = Transcript("claude-ai", as_text(conversation.get("uuid")))
    thread.describe(title=conversation.get("name"))
    thread.set_time(conversation.get("created_at"))
    messages = [as_dict(message) for message in as_list(conversation[MARK])]
    live = _live_branch(messages)
    for index, message in enumerate(messages):
        with reading.record():
            id, before = as_text(message.get("uuid")) or str(index), len(thread.messages)
            _add(thread, id, message, as_text(conversation.get("model")))
            if live and id not in live:
                thread.abandon_latest(len(thread.messages) - before)
    return thread


def _live_branch(messages: list[Json]) -> set[str]:
    """The ids of the last message and its ancestors. Empty if the export does not link its messages."""
    parents = {as_text(message.get("uuid")): as_text(message.get("parent_message_uuid")) for message in messages}
    live: set[str] = set()
    if not all(list(parents.values())[1:]):
        return live
    id = next(reversed(parents), "")
    while id in parents and id not in live:
        live.add(id)
        id = parents[id]
    return live


def _add(thread: Transcript, id: str, message: Json, model: str) -> None:
    thread.set_time(message.get("created_at"))
    content = message.get("content")
    text = blocks.spoken(content) or text_of(blocks.of_type(content, "voice_note"))
    if not text and not blocks.of_type(content, "tool_use"):
        text = as_text(message.get("text"))
    if message["sender"] == "human":
        thread.prompt(id, text)
        for index, attachment in enumerate(map(as_dict, as_list(message.get("attachments")))):
            pasted = f"{as_text(attachment.get('file_name'))}\n{as_text(attachment.get('extracted_content'))}"
            thread.answer(f"{id}:attachment:{index}", pasted, kind="attachment")
        return
    thread.answer(id, text, model)
    unanswered: dict[str, object] = {}  # The tool of each call. A result has no id, so it goes by name and order.
    for index, block in enumerate(map(as_dict, as_list(content))):
        name, arguments, call = block.get("name"), as_dict(block.get("input")), f"{id}:{index}"
        if block.get("type") == "tool_use" and name == "artifacts":  # The work itself, so it is kept whole.
            body = as_text(arguments.get("content") or arguments.get("new_str"))
            thread.answer(call, f"{as_text(arguments.get('title'))}\n{body}", model, "attachment")
        elif block.get("type") == "tool_use":
            thread.call(call, as_text(name), arguments)
            unanswered[call] = name
        elif block.get("type") == "tool_result":
            answered = next((call for call, tool in unanswered.items() if name in (tool, None)), None)
            if answered:
                del unanswered[answered]
                thread.result(answered, text_of(block.get("content")), failed=bool(block.get("is_error")))
