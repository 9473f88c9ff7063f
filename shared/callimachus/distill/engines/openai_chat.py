"""OpenAI's Chat Completions, which most servers speak, each with gaps of its own."""

from __future__ import annotations

import re
from urllib.parse import urlsplit

from callimachus.core import Json
from callimachus.distill.engines import registry
from callimachus.distill.engines.contract import ModelCall, RawAnswer, sum_of, text_at, text_of, value_at
from callimachus.distill.engines.web import ModelServer

_SMALL_ANSWER = 4096


def send(call: ModelCall) -> RawAnswer:
    """Send a call. A server that rejects the schema or the answer's limit is asked again for less."""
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
    if call.choice.name == "openrouter" or _is_at(registry.address(call.choice), "openrouter.ai"):
        # Or it drops the middle of a text that is too long for a small model.
        body["plugins"] = [{"id": "context-compression", "enabled": False}]
    if call.choice.name == "openai" or is_openais(registry.address(call.choice)):
        body["store"] = False  # Other servers may reject a field that they do not know, as Gemini's does.
    server = ModelServer(call)
    data = server.post("/chat/completions", body, _simplified)
    message, reason = value_at(data, "choices", 0, "message"), text_at(data, "choices", 0, "finish_reason")
    usage = data.get("usage")
    tokens = sum_of(usage, "total_tokens") or sum_of(usage, "prompt_tokens", "completion_tokens") or None
    if text_at(message, "refusal") or reason.startswith("content_filter"):
        raise call.refused(text_at(message, "refusal") or "its content filter", tokens)
    if reason == "length":
        # An answer that stops well short of any limit of ours ran into the end of the context.
        context_is_full = tokens and tokens - sum_of(usage, "prompt_tokens") < _SMALL_ANSWER * 0.9
        raise call.too_long(tokens) if context_is_full else call.cut_off(tokens)
    if message is None:
        raise server.not_an_answer()
    return RawAnswer(text_of(value_at(message, "content")), tokens, text_at(data, "model"))


def is_openais(url: str) -> bool:
    """Whether an address is that of OpenAI's API, in any region or on Azure."""
    return _is_at(url, "api.openai.com") or _is_at(url, "openai.azure.com")


def _is_at(url: str, domain: str) -> bool:
    return f".{urlsplit(url).hostname}".endswith(f".{domain}")


def _simplified(body: Json, complaint: str) -> Json | None:
    """A request without what the server complained of, or None.

    No step can be undone by another, so no server can keep us asking.
    """
    if "store" in body and re.search(r"\bstore\b", complaint):
        return {name: value for name, value in body.items() if name != "store"}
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
