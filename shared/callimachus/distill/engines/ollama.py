"""Ollama's own API. Its OpenAI-compatible one cannot set the context size, and silently cuts a text to fit it."""

from __future__ import annotations

from callimachus.distill.engines.contract import ModelCall, RawAnswer, sum_of, text_at, value_at
from callimachus.distill.engines.web import ModelServer


def send(call: ModelCall) -> RawAnswer:
    """Send a call with a context that is large enough for it, or fail if the model has none so large."""
    server, limit = ModelServer(call), call.engine.answer_tokens
    server.url = server.url.removesuffix("/v1")
    model_info = server.post("/api/show", {"model": call.choice.model}).get("model_info")
    largest = sum_of(model_info, f"{text_at(model_info, 'general.architecture')}.context_length")
    # A power of two, since Ollama loads the model again for every new size.
    context = 1 << (call.estimate("") + limit).bit_length()
    if largest:
        context = min(context, largest)
    if call.estimate("") > context:  # Versions before 0.12.6 ignore `truncate`.
        raise call.too_long()
    body = {
        "model": call.choice.model,
        "messages": call.messages(),
        "format": call.schema,
        "stream": False,
        "truncate": False,
        "shift": False,
        "options": {"num_ctx": context, "num_predict": limit},
    }
    data = server.post("/api/chat", body)
    tokens = sum_of(data, "prompt_eval_count", "eval_count") or None
    if data.get("done_reason") == "length":
        raise call.too_long(tokens) if sum_of(data, "eval_count") < limit else call.cut_off(tokens)
    if value_at(data, "message") is None:
        raise server.not_an_answer()
    return RawAnswer(text_at(data, "message", "content"), tokens, text_at(data, "model"))
