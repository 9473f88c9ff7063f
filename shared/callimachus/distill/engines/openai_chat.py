"""OpenAI's Chat Completions, which most servers speak, each with gaps of its own."""

from __future__ import annotations

import re

from callimachus.core import Json
from callimachus.distill.engines.contract import Answer, Call, count, part, text_of, words
from callimachus.distill.engines.web import Server

_SMALL_ANSWER = 4096


def send(call: Call) -> Answer:
    # OpenAI's reasoning models reject max_tokens, and many other servers silently ignore its successor.
    limit = "max_completion_tokens" if call.choice.name == "openai" else "max_tokens"
    body: Json = {
        **({"model": call.choice.model} if call.choice.model else {}),
        "messages": call.messages(),
        limit: call.engine.answer_tokens,
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": "answer", "strict": True, "schema": call.schema},
        },
    }
    if call.choice.name == "openrouter":
        body["transforms"] = []  # Or it drops the middle of a text that is too long for a small model.
    server = Server(call)
    data = server.post("/chat/completions", body, _simplified)
    message, reason = part(data, "choices", 0, "message"), words(data, "choices", 0, "finish_reason")
    usage = data.get("usage")
    tokens = count(usage, "total_tokens") or count(usage, "prompt_tokens", "completion_tokens") or None
    if words(message, "refusal") or reason.startswith("content_filter"):
        raise call.refused(words(message, "refusal") or "its content filter", tokens)
    if reason == "length":
        # An answer that stops well short of any limit of ours ran into the end of the context.
        cramped = tokens and tokens - count(usage, "prompt_tokens") < _SMALL_ANSWER * 0.9
        raise call.too_long(tokens) if cramped else call.cut_off(tokens)
    if message is None:
        raise server.strange()
    return Answer(text_of(part(message, "content")), tokens, words(data, "model"))


def _simplified(body: Json, complaint: str) -> Json | None:
    """Every step leads one way, so that no server can keep us asking."""
    limit = "max_tokens" if "max_tokens" in body else "max_completion_tokens"
    if limit == "max_tokens" and re.search(r"(?i)(?:unsupported|not supported).*max_completion_tokens", complaint):
        return {("max_completion_tokens" if name == limit else name): value for name, value in body.items()}
    if limit in complaint and body[limit] > _SMALL_ANSWER:
        return {**body, limit: _SMALL_ANSWER}
    if "response_format" in body and re.search(r"(?i)response.format|json.(?:schema|object|mode)|grammar", complaint):
        if body["response_format"]["type"] == "json_schema":
            return {**body, "response_format": {"type": "json_object"}}
        return {name: value for name, value in body.items() if name != "response_format"}
    return None
