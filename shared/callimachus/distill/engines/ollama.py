"""Ollama's own API. Its OpenAI-compatible one cannot set the context size, and silently cuts a text to fit it."""

from __future__ import annotations

from callimachus.distill.engines.contract import Answer, Call, count, part, words
from callimachus.distill.engines.web import Server


def send(call: Call) -> Answer:
    server, limit = Server(call), call.engine.answer_tokens
    server.url = server.url.removesuffix("/v1")
    about = server.post("/api/show", {"model": call.choice.model}).get("model_info")
    largest = count(about, f"{words(about, 'general.architecture')}.context_length")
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
    tokens = count(data, "prompt_eval_count", "eval_count") or None
    if data.get("done_reason") == "length":
        raise call.too_long(tokens) if count(data, "eval_count") < limit else call.cut_off(tokens)
    if part(data, "message") is None:
        raise server.strange()
    return Answer(words(data, "message", "content"), tokens, words(data, "model"))
