"""A scripted model server inside the test's process, for the OpenAI, Anthropic and Ollama APIs.

    with LoopbackModel({"colour": "green"}, Raw(429, headers={"Retry-After": "0"}), Said('{"col', "length")) as model:
        model.use()
        ...
        assert "door" in model.requests[0].text

Each request takes the next step, and the last step repeats. A step is a dict (the answer), a Said, a Raw, HANG, DROP,
TRICKLE, or a function from the Request to one of those. `model.steps` may be replaced at any time.
"""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from callimachus.store import settings

HANG, DROP, TRICKLE = "never answer", "close the connection", "send blanks for ever"


class Said(NamedTuple):
    """What the model says, and why it stops, in the words of the API that is called."""

    text: str
    stop: str = ""
    input: int = 100
    output: int = 20


class Raw(NamedTuple):
    """A whole HTTP response. A string for a body is sent as it is."""

    status: int
    body: object = ""
    headers: dict | None = None


class Request(NamedTuple):
    path: str
    headers: dict
    body: dict

    @property
    def text(self):
        return self.body["messages"][-1]["content"]

    @property
    def system(self):
        return self.body.get("system") or self.body["messages"][0]["content"]


def error(status, message, headers=None, **fields):
    return Raw(status, {"error": {"message": message, **fields}}, headers)


def _wrapped(said, path):
    if path.endswith("/messages"):
        content = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": said.text}]
        usage = {"input_tokens": said.input, "output_tokens": said.output}
        return {"content": content, "stop_reason": said.stop or "end_turn", "usage": usage}
    message = {"role": "assistant", "content": said.text}
    if path == "/api/chat":
        usage = {"prompt_eval_count": said.input, "eval_count": said.output}
        return {"message": message, "done": True, "done_reason": said.stop or "stop", **usage}
    usage = {"prompt_tokens": said.input, "completion_tokens": said.output, "total_tokens": said.input + said.output}
    return {"choices": [{"message": message, "finish_reason": said.stop or "stop"}], "usage": usage}


class LoopbackModel(ThreadingHTTPServer):
    def __init__(self, *steps):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.steps, self.requests = list(steps), []
        self.context = 131_072  # What Ollama's /api/show tells. That request takes no step and is not logged.
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.closing, self._lock = threading.Event(), threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def use(self, engine="openai-compatible"):
        """Make this server the engine. For a preset that needs a key, set its variable too."""
        url = self.url if engine in ("ollama", "anthropic") else f"{self.url}/v1"
        for name, value in {"url": url, "model": "scripted", "name": engine}.items():
            settings.save(f"engine.{name}", value)
        return self

    def step_for(self, request):
        if request.path == "/api/show":
            return Raw(200, {"model_info": {"general.architecture": "llama", "llama.context_length": self.context}})
        with self._lock:
            self.requests.append(request)
            step = self.steps.pop(0) if len(self.steps) > 1 else self.steps[0]
        step = step(request) if callable(step) else step
        step = Said(json.dumps(step)) if isinstance(step, dict) else step
        return Raw(200, {"model": "scripted-1", **_wrapped(step, request.path)}) if isinstance(step, Said) else step


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        step = self.server.step_for(Request(self.path, {k.lower(): v for k, v in self.headers.items()}, body))
        with suppress(ConnectionError):
            if step == HANG:
                self.server.closing.wait()
            elif step == TRICKLE:
                self._begin(200, {})
                while not self.server.closing.wait(0.05):
                    self.wfile.write(b" ")
            elif step != DROP:
                data = (step.body if isinstance(step.body, str) else json.dumps(step.body)).encode()
                self._begin(step.status, {"Content-Length": str(len(data)), **(step.headers or {})})
                self.wfile.write(data)

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass
