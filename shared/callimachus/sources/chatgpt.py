"""A conversation of a ChatGPT export: a tree, of which one branch is live."""

from __future__ import annotations

import re

from callimachus import core
from callimachus.core import Json
from callimachus.sources.transcript import Reading, Transcript
from callimachus.sources.values import as_dict, as_list, as_text

MARK = "mapping"
"""The key by which its conversations are known."""
_SKIPPED = ("thoughts", "reasoning_recap", "user_editable_context", "model_editable_context")


def convert(conversation: Json, reading: Reading) -> Transcript:
    """Make a thread of one conversation. Messages off the live branch are kept, marked as abandoned."""
    thread = Transcript("chatgpt", as_text(conversation.get("conversation_id") or conversation.get("id")))
    thread.describe(title=conversation.get("title"))
    thread.set_time(conversation.get("create_time"))
    nodes = {id: as_dict(node) for id, node in as_dict(conversation[MARK]).items()}
    live = _live_branch(nodes, as_text(conversation.get("current_node")))
    for id in [*live, *sorted(nodes.keys() - live)]:
        if message := as_dict(nodes[id].get("message")):
            with reading.record():
                before = len(thread.messages)
                _add(thread, id, message, as_text(nodes[id].get("parent")), conversation)
                if id not in live:
                    thread.abandon_latest(len(thread.messages) - before)
    return thread


def _live_branch(nodes: dict[str, Json], id: str) -> dict[str, None]:
    """The ids from the root down to the node `id`, in order. If that is missing, down to the newest leaf."""
    if id not in nodes:
        leaves = [id for id, node in nodes.items() if not node.get("children")]
        id = max(
            leaves, key=lambda id: core.to_millis(as_dict(nodes[id].get("message")).get("create_time")) or 0, default=""
        )
    branch: dict[str, None] = {}
    while id in nodes and id not in branch:
        branch[id] = None
        id = as_text(nodes[id].get("parent"))
    return dict.fromkeys(reversed(branch))


def _add(thread: Transcript, id: str, message: Json, parent: str, conversation: Json) -> None:
    content, metadata, author = as_dict(message.get("content")), as_dict(message.get("metadata")), message["author"]
    if metadata.get("is_visually_hidden_from_conversation") or content.get("content_type") in _SKIPPED:
        return
    thread.set_time(message.get("create_time"))
    parts = (
        part if isinstance(part, str) else as_text(as_dict(part).get("text")) for part in as_list(content.get("parts"))
    )
    text = "\n".join(filter(None, parts)) or as_text(content.get("text") or content.get("result"))
    text = re.sub("\ue200[^\ue200\ue201]*\ue201|[\ue200-\ue204]", "", text)  # Citation marks.
    recipient = as_text(message.get("recipient")) or "all"
    if author["role"] == "user":
        thread.prompt(id, text)
    elif author["role"] == "assistant" and recipient == "all":
        thread.answer(id, text, as_text(metadata.get("model_slug") or conversation.get("default_model_slug")))
    elif author["role"] == "assistant":
        thread.call(id, recipient, text)
    elif author["role"] == "tool" and text:
        call = thread.messages.get(parent, {})
        if call.get("role") != "tool" or "output" in call:
            # No call is waiting for this output, so it stands as a call of its own.
            thread.call(id, as_text(author.get("name")) or "tool", "")
            thread.result(id, text)
        else:
            thread.result(parent, text)
