"""Anthropic's Messages API."""

from __future__ import annotations

import re

from callimachus.core import Json
from callimachus.distill.engines.contract import ModelCall, RawAnswer, anthropic_tokens, text_at, text_of
from callimachus.distill.engines.web import ModelServer

_SMALL_ANSWER = 4096


def send(call: ModelCall) -> RawAnswer:
    """Send a call. An older model that rejects the schema or the answer's limit is asked again for less."""
    body = {
        "model": call.choice.model,
        "max_tokens": call.engine.answer_tokens,
        "system": call.system,
        "messages": [{"role": "user", "content": call.text}],
        "output_config": {"format": {"type": "json_schema", "schema": call.schema}},
    }

    def simplified(body: Json, complaint: str) -> Json | None:
        if "max_tokens" in complaint and body["max_tokens"] > _SMALL_ANSWER:
            return {**body, "max_tokens": _SMALL_ANSWER}
        if "output_config" in body and re.search(r"(?i)output.(?:config|format)|structured output|schema", complaint):
            rest = {name: value for name, value in body.items() if name != "output_config"}
            return {**rest, "system": call.system_with_schema()}
        return None

    server = ModelServer(call, "x-api-key", {"anthropic-version": "2023-06-01"})
    data = server.post("/messages" if server.url.endswith("/v1") else "/v1/messages", body, simplified)
    tokens, reason = anthropic_tokens(data.get("usage")) or None, data.get("stop_reason")
    if reason == "refusal":
        raise call.refused(text_of(data.get("content")), tokens)
    if reason == "max_tokens":
        raise call.cut_off(tokens)
    if reason == "model_context_window_exceeded":
        raise call.too_long(tokens)
    if "content" not in data:
        raise server.not_an_answer()
    return RawAnswer(text_of(data["content"]), tokens, text_at(data, "model"))
