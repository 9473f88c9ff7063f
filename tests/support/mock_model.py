#!/usr/bin/env python3
"""A scripted model server on loopback, for running real agent CLIs offline.

It answers Anthropic Messages (``POST /v1/messages``) and OpenAI Responses
(``POST /v1/responses``) and logs every request, so that a test can assert on
what the model was really shown. Standard library only; Python 3.10 or later.

    mock_model.py --script steps.json --log requests.jsonl [--port 8901]

The first line on stdout is the base URL, printed once the port is open
(``--port 0`` picks a free one). ``real_agents.py`` points
each host at it.

The script is a JSON list of steps. A request takes the first unused step that
matches it; with none left, it gets the text "ok". All keys are optional:

    when       text that must occur in the request body (as JSON text)
    unless     text that must not occur there
    thinking   reasoning to show before the reply
    text       what the assistant says
    tool       name of one tool to call after the text
    input      the tool's arguments: an object, or a string for a Responses
               free-form tool such as apply_patch
    namespace  Responses only: the namespace that holds the tool
    usage      {"input", "output", "cache_read", "cache_write"}, where "input"
               counts uncached tokens only
    error      refuse the request with this message, and HTTP status 400

    [{"text": "Running the tests.", "tool": "Bash", "input": {"command": "pytest"}},
     {"text": "They pass."}]

Each log line is ``{"path", "step", "usage", "body"}``: ``step`` is the index of
the step served (null for the fallback) and ``usage`` the token counts served
(null when the request was not a completion). Headers are never logged.
"""

from __future__ import annotations

import argparse
import json
import threading
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Usage:
    """Token counts for one reply. The four fields do not overlap."""

    input: int = 100
    output: int = 20
    cache_read: int = 0
    cache_write: int = 0


@dataclass(frozen=True)
class Step:
    """One scripted reply; the module docstring describes the fields."""

    when: str = ""
    unless: str = ""
    thinking: str = ""
    text: str = ""
    tool: str = ""
    input: Json | str | None = None
    namespace: str = ""
    usage: Usage = Usage()
    error: str = ""

    @classmethod
    def parse(cls, raw: Json) -> Step:
        return cls(**{**raw, "usage": Usage(**raw.get("usage", {}))})

    def matches(self, body: str) -> bool:
        return self.when in body and not (self.unless and self.unless in body)


def new_id(prefix: str) -> str:
    """Return an id that is unique across runs, since readers deduplicate on ids."""
    return f"{prefix}_{uuid.uuid4().hex[:24]}"


def anthropic_message(step: Step, model: str) -> Json:
    """Build the complete Messages reply for a step."""
    content: list[Json] = []
    if step.thinking:
        content.append({"type": "thinking", "thinking": step.thinking, "signature": "bW9jaw=="})
    if step.text:
        content.append({"type": "text", "text": step.text})
    if step.tool:
        content.append({"type": "tool_use", "id": new_id("toolu"), "name": step.tool, "input": step.input or {}})
    return {
        "id": new_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": content,
        "stop_reason": "tool_use" if step.tool else "end_turn",
        "stop_sequence": None,
        "usage": {
            "input_tokens": step.usage.input,
            "output_tokens": step.usage.output,
            "cache_read_input_tokens": step.usage.cache_read,
            "cache_creation_input_tokens": step.usage.cache_write,
        },
    }


def anthropic_events(message: Json) -> Iterator[Json]:
    """Stream a message. As with the real service, the output count comes last."""
    usage = message["usage"]
    opening: Json = {"content": [], "stop_reason": None, "usage": {**usage, "output_tokens": 1}}
    yield {"type": "message_start", "message": {**message, **opening}}
    for index, block in enumerate(message["content"]):
        kind = block["type"]
        if kind == "tool_use":
            empty = {**block, "input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        else:
            empty = {"type": kind, kind: ""}
            deltas = [{"type": f"{kind}_delta", kind: block[kind]}]
            if kind == "thinking":
                deltas.append({"type": "signature_delta", "signature": block["signature"]})
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": message["stop_reason"], "stop_sequence": None},
        "usage": {"output_tokens": usage["output_tokens"]},
    }
    yield {"type": "message_stop"}


def responses_items(step: Step) -> Iterator[Json]:
    """Build the Responses output items for a step."""
    if step.thinking:
        summary = [{"type": "summary_text", "text": step.thinking}]
        yield {"type": "reasoning", "id": new_id("rs"), "summary": summary}
    if step.text:
        content = [{"type": "output_text", "text": step.text, "annotations": []}]
        yield {"type": "message", "id": new_id("msg"), "role": "assistant", "content": content}
    if step.tool:
        call: Json = {"call_id": new_id("call"), "name": step.tool}
        if step.namespace:
            call["namespace"] = step.namespace
        if isinstance(step.input, str):
            yield {"type": "custom_tool_call", "id": new_id("ctc"), "input": step.input, **call}
        else:
            arguments = json.dumps(step.input or {})
            yield {"type": "function_call", "id": new_id("fc"), "arguments": arguments, **call}


def responses_events(step: Step) -> Iterator[Json]:
    """Stream a Responses reply. In this API the input count includes cached tokens."""
    response_id, items, usage = new_id("resp"), list(responses_items(step)), step.usage
    yield {"type": "response.created", "response": {"id": response_id}}
    for index, item in enumerate(items):
        yield {"type": "response.output_item.added", "output_index": index, "item": item}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    prompt_tokens = usage.input + usage.cache_read + usage.cache_write
    counts = {
        "input_tokens": prompt_tokens,
        "input_tokens_details": {"cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write},
        "output_tokens": usage.output,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": prompt_tokens + usage.output,
    }
    yield {
        "type": "response.completed",
        "response": {"id": response_id, "status": "completed", "output": items, "usage": counts},
    }


class MockModel(ThreadingHTTPServer):
    """The server, with the steps still to serve and the request log."""

    def __init__(self, steps: list[Step], log: Path | None = None, port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self._unused = dict(enumerate(steps))
        self._log = log
        self._lock = threading.Lock()

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_port}"

    def take(self, body: Json) -> tuple[int | None, Step]:
        """Use up the first step that matches a request."""
        text = json.dumps(body, ensure_ascii=False)
        with self._lock:
            for index, step in self._unused.items():
                if step.matches(text):
                    return index, self._unused.pop(index)
        return None, Step(text="ok")

    def record(self, path: str, body: Json, step: int | None, usage: Usage | None) -> None:
        """Append one request to the log."""
        if self._log is None:
            return
        entry = {"path": path, "step": step, "usage": usage and asdict(usage), "body": body}
        with self._lock, self._log.open("a", encoding="utf-8") as log:
            log.write(json.dumps(entry) + "\n")


class Handler(BaseHTTPRequestHandler):
    """Route one request to the API that its path names."""

    server: MockModel

    def do_GET(self) -> None:
        self._send_error(404, "only POST is served")

    def do_POST(self) -> None:
        path = self.path.partition("?")[0]
        try:
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))))
        except ValueError:
            body = None
        if not isinstance(body, dict):
            self._send_error(400, "the body must be an uncompressed JSON object")
        elif path.endswith(("/messages", "/responses")):
            self._complete(path, body)
        else:
            self.server.record(path, body, None, None)
            if path.endswith("/count_tokens"):
                self._send_json(200, {"input_tokens": len(json.dumps(body)) // 4})
            else:
                self._send_error(404, f"no such endpoint: {path}")

    def log_message(self, format: str, *args: Any) -> None:
        """Keep stderr quiet; the request log is the record."""

    def _complete(self, path: str, body: Json) -> None:
        index, step = self.server.take(body)
        self.server.record(path, body, index, step.usage)
        if step.error:
            self._send_error(400, step.error)
            return
        if path.endswith("/responses"):
            self._send_events(responses_events(step))
            return
        message = anthropic_message(step, body.get("model", "mock"))
        if body.get("stream"):
            self._send_events(anthropic_events(message))
        else:
            self._send_json(200, message)

    def _send_events(self, events: Iterator[Json]) -> None:
        frames = (f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
        self._send(200, "text/event-stream", "".join(frames))

    def _send_error(self, status: int, message: str) -> None:
        error = {"type": "invalid_request_error", "message": message}
        self._send_json(status, {"type": "error", "error": error})

    def _send_json(self, status: int, payload: Json) -> None:
        self._send(status, "application/json", json.dumps(payload))

    def _send(self, status: int, content_type: str, text: str) -> None:
        data = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(data)))
        self.send_header("request-id", new_id("req"))
        self.end_headers()
        self.wfile.write(data)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--script", type=Path, help="JSON list of steps")
    parser.add_argument("--log", type=Path, help="JSON Lines file to append requests to")
    parser.add_argument("--port", type=int, default=0, help="default: any free port")
    args = parser.parse_args()
    try:
        raw = json.loads(args.script.read_text(encoding="utf-8")) if args.script else []
        steps = [Step.parse(step) for step in raw]
    except (OSError, TypeError, ValueError) as error:
        parser.error(f"cannot use {args.script}: {error}")
    with MockModel(steps, args.log, args.port) as server, suppress(KeyboardInterrupt):
        print(server.url, flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
