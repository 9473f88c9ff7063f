"""The engines that are servers, and their keys. Every address is the test's own, and so is the keychain."""

import json
import time
from email.utils import formatdate

import keyring
import keyring.backend
import keyring.backends.fail
import pytest

from callimachus import core
from callimachus.distill import engines
from callimachus.distill.engines import BadReply, TooLong, Unavailable, web
from callimachus.store import settings
from callimachus.text.frame import framed
from loopback_model import DROP, HANG, TRICKLE, LoopbackModel, Raw, Said, error

SCHEMA = {"type": "object", "properties": {"colour": {"type": "string"}}, "required": ["colour"]}
GREEN = {"colour": "green"}
KEY = "plain-words-that-no-pattern-knows"
SERVERS = ["openai", "openrouter", "gemini", "lm-studio", "openai-compatible", "anthropic", "ollama"]


class Keychain(keyring.backend.KeyringBackend):
    priority = 0

    def __init__(self):
        self.held = {}

    def get_password(self, service, username):
        return self.held.get((service, username))

    def set_password(self, service, username, password):
        self.held[service, username] = password

    def delete_password(self, service, username):
        del self.held[service, username]


@pytest.fixture(autouse=True)
def keychain(monkeypatch):
    monkeypatch.setattr(keyring.core, "_keyring_backend", Keychain())
    return keyring.get_keyring()


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    pauses = []
    monkeypatch.setattr(web, "sleep", pauses.append)
    return pauses


@pytest.fixture
def model(monkeypatch):
    for provider in ("OPENAI", "OPENROUTER", "GEMINI", "ANTHROPIC"):
        monkeypatch.setenv(f"{provider}_API_KEY", KEY)
    with LoopbackModel(GREEN) as model:
        yield model.use()


def ask(text="The door is green."):
    return engines.complete("Name the colour.", text, SCHEMA, "ask")


def failure(kind, text="The door is green."):
    with pytest.raises(kind) as raised:
        ask(text)
    message = str(raised.value)
    assert type(raised.value) is kind and "; " in message and "\n" not in message and KEY not in message
    return message


@pytest.mark.parametrize("engine", SERVERS)
def test_each_server_gets_the_schema_a_limit_and_only_its_own_key(model, engine):
    model.use(engine)
    assert ask("Zoë \ud83d <private>walrus</private>") == (GREEN, 120, "scripted-1")
    [request] = model.requests
    assert request.text == framed(["Zoë  [private]"]) and request.system.startswith("Name the colour.")
    assert engines.spent_by_purpose() == {"ask": 120}
    assert request.body.get("store") is (False if engine == "openai" else None)
    uncompressed = [{"id": "context-compression", "enabled": False}]
    assert request.body.get("plugins") == (uncompressed if engine == "openrouter" else None)
    sent = {name: value for name, value in request.headers.items() if KEY in value}
    if engine == "anthropic":
        assert (request.path, sent) == ("/v1/messages", {"x-api-key": KEY})
        assert request.body["output_config"]["format"]["schema"] == SCHEMA
        assert request.body["max_tokens"] and request.headers["anthropic-version"]
    elif engine == "ollama":
        assert (request.path, sent, request.body["format"]) == ("/api/chat", {}, SCHEMA)
    else:
        assert request.path == "/v1/chat/completions"
        assert sent == ({"authorization": f"Bearer {KEY}"} if engine in SERVERS[:3] else {})
        assert request.body["response_format"]["json_schema"]["schema"] == SCHEMA
        limits = [name for name in request.body if name.startswith("max_")]
        assert limits == ["max_completion_tokens" if engine == "openai" else "max_tokens"]


def test_it_waits_as_long_as_the_server_asks(model, pauses):
    gemini = [{"error": {"message": "You exceeded your current quota", "details": [{"retryDelay": "12s"}]}}]
    date = formatdate(time.time() + 100, usegmt=True)
    model.steps = [Raw(429, "", {"Retry-After": "7"}), Raw(429, gemini), Raw(503, "", {"Retry-After": date}), GREEN]
    assert ask().data == GREEN
    assert pauses[:2] == [7, 12] and 60 < pauses[2] <= 100
    assert engines.spent_today() == 120


def test_it_backs_off_where_the_server_names_no_time(model, pauses):
    model.steps = [Raw(500, "", {"Retry-After": "soon"})]
    failure(Unavailable)
    assert [int(pause) for pause in pauses] == [1, 2, 4]


QUOTA_FOR_THE_DAY = [{"error": {"message": "Quota", "details": [{"quotaId": "GenerateRequestsPerDayPerProject"}]}}]
# What the server does, the error, a part of its message, the requests made, and whether tokens are counted.
FAULTS = [
    (error(429, "Slow down", {"Retry-After": "2"}), Unavailable, "limiting your rate (HTTP 429: Slow down)", 4, False),
    (error(429, "Slow down", {"Retry-After": "3600"}), Unavailable, "try again in 3,600 s", 1, False),
    (error(429, "Quota", code="insufficient_quota"), Unavailable, "billing", 1, False),
    (Raw(429, QUOTA_FOR_THE_DAY), Unavailable, "no quota", 1, False),
    (error(400, "Your credit balance is too low"), Unavailable, "billing", 1, False),
    (error(402, "Insufficient credits"), Unavailable, "billing", 1, False),
    (error(529, "Overloaded"), Unavailable, "is overloaded", 4, False),
    (Raw(502, f"<html>\n\x1b[31mBad gateway for {KEY}</html>"), Unavailable, "Bad gateway for [REDACTED]", 4, False),
    (Raw(504), Unavailable, "HTTP 504", 1, True),
    (error(401, f"Incorrect API key provided: {KEY[:8]}***"), Unavailable, "(HTTP 401); check the key in", 1, False),
    (error(404, "No such model"), Unavailable, "check the model's name", 1, False),
    (error(400, "Unknown field"), Unavailable, "rejected the request (HTTP 400: Unknown field)", 1, False),
    (error(200, "Provider went away", code=502), Unavailable, "Provider went away", 1, True),
    (Raw(200, "<html>Sign in</html>"), Unavailable, "check the engine's URL", 1, True),
    (Raw(200, {"choices": 3}), Unavailable, "check the engine's URL", 1, True),
    (DROP, Unavailable, "broke", 1, True),
    (error(400, "This model's maximum context length is 8192 tokens"), TooLong, "too long", 1, False),
    (error(400, "prompt is too long: 9 tokens > 8 maximum"), TooLong, "too long", 1, False),
    (error(429, "Request too large for gpt on tokens per min"), TooLong, "too long", 1, False),
    (Raw(500, {"error": "the input length exceeds the context length"}), TooLong, "too long", 1, False),
    (Raw(413), TooLong, "too long", 1, False),
    (error(403, "Your input was flagged"), BadReply, "refused", 1, False),
    (Raw(200, {"choices": [{"message": {"content": None, "refusal": "I cannot"}}]}), BadReply, "I cannot", 1, True),
    (Said("", "content_filter"), BadReply, "refused", 1, True),
    (Said('{"colour": "gr', "length", output=16_000), BadReply, "cut off", 1, True),
    (Said('{"colour": "gr', "length", output=40), TooLong, "larger context", 1, True),
    (Said('{"colour": green}'), BadReply, "not a JSON object", 1, True),
    (Said(""), BadReply, "empty", 1, True),
]


@pytest.mark.parametrize(("step", "kind", "words", "requests", "counted"), FAULTS)
def test_each_fault_has_its_own_message_retries_and_price(model, step, kind, words, requests, counted):
    model.use("openai").steps = [step]
    assert words in failure(kind)
    assert (len(model.requests), engines.spent_today() > 0) == (requests, counted)


@pytest.mark.parametrize(
    ("engine", "said", "kind", "words"),
    [
        ("anthropic", Said("{", "max_tokens"), BadReply, "cut off"),
        ("anthropic", Said("No.", "refusal"), BadReply, "refused"),
        ("anthropic", Said("{", "model_context_window_exceeded"), TooLong, "too long"),
        ("ollama", Said("{", "length", output=8000), BadReply, "cut off"),
        ("ollama", Said("{", "length"), TooLong, "too long"),
    ],
)
def test_the_other_apis_stop_in_their_own_words(model, engine, said, kind, words):
    model.use(engine).steps = [said]
    assert words in failure(kind)
    assert engines.spent_today() == said.input + said.output


@pytest.mark.parametrize("step", [HANG, TRICKLE])
def test_a_time_out_counts_and_is_not_repeated(model, step):
    model.steps = [step]
    settings.save("engine.timeout", 1)
    assert "raise engine.timeout" in failure(Unavailable)
    assert len(model.requests) == 1 and engines.spent_today() > 0


def test_a_server_that_is_down_costs_nothing():
    with LoopbackModel() as model:
        model.use()
    assert f"cannot connect to the model server at {model.url}" in failure(Unavailable)
    assert engines.spent_today() == 0


def test_a_request_shrinks_to_what_the_server_takes(model, pauses):
    model.steps = [
        error(400, "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead."),
        error(400, "max_completion_tokens is too large: this model supports at most 4096"),
        error(400, "This response_format type is unavailable now"),
        error(422, "'response_format.type' must be 'text'"),
        Said('<think>Or {"colour": "red"}?</think>Here:\n```json\n{"colour": "green"}\n```'),
    ]
    assert ask().data == GREEN
    assert model.requests[3].body["response_format"] == {"type": "json_object"}
    last = model.requests[-1]
    assert last.body.keys() == {"model", "messages", "max_completion_tokens"}
    assert last.body["max_completion_tokens"] == 4096 and json.dumps(SCHEMA) in last.system and not pauses

    model.steps = [error(400, "unsupported: max_tokens, max_completion_tokens, response_format")]
    assert "rejected" in failure(Unavailable)


def test_a_server_that_rejects_store_is_asked_without_it(model):
    model.use("openai")
    model.steps = [error(400, "Unrecognized request argument supplied: store"), Said(json.dumps(GREEN))]
    assert ask().data == GREEN
    assert ["store" in request.body for request in model.requests] == [True, False]


def test_openai_is_known_by_its_address():
    from callimachus.distill.engines.openai_chat import is_openais

    assert all(
        is_openais(f"https://{host}/v1") for host in ("api.openai.com", "eu.api.openai.com", "a.openai.azure.com")
    )
    assert not any(is_openais(url) for url in ("https://api.openai.com.example/v1", "http://localhost/api.openai.com"))


def test_an_older_claude_gets_the_schema_in_words(model):
    model.use("anthropic").steps = [error(400, "'claude-3' does not support output format."), GREEN]
    assert ask().data == GREEN
    assert "output_config" not in model.requests[1].body and json.dumps(SCHEMA) in model.requests[1].system


def test_ollama_is_never_left_to_cut_the_text(model):
    model.use("ollama")
    ask("word " * 8000)
    body = model.requests[0].body
    assert (body["options"]["num_ctx"], body["truncate"], body["shift"]) == (32_768, False, False)
    model.context = 8192
    failure(TooLong, "word " * 8000)
    ask()
    assert [request.body["options"]["num_ctx"] for request in model.requests] == [32_768, 8192]
    model.steps = [Raw(404, {"error": "model 'scripted' not found"})]
    assert "ollama pull scripted" in failure(Unavailable)


def test_neither_a_redirect_nor_a_proxy_takes_a_request_elsewhere(model, monkeypatch):
    with LoopbackModel(GREEN) as other:
        monkeypatch.setenv("HTTP_PROXY", other.url)
        model.use("anthropic").steps = [Raw(307, "", {"Location": f"{other.url}/v1/messages"})]
        assert "redirects" in failure(Unavailable)
    assert (len(model.requests), other.requests) == (1, [])


def test_a_key_comes_from_the_environment_or_else_the_keychain(model, cli, monkeypatch, keychain):
    model.use("openai")
    assert cli.run("engine", "key", stdin="from-the-keychain\n").status == 0
    ask()
    monkeypatch.delenv("OPENAI_API_KEY")
    ask()
    assert [r.headers["authorization"] for r in model.requests] == [f"Bearer {KEY}", "Bearer from-the-keychain"]
    shown = cli.run("engine", "status").out
    assert "OPENAI_API_KEY, from the keychain" in shown
    stored = "".join(path.read_text() for path in core.data_dir().parent.rglob("*") if path.is_file())
    assert KEY not in shown + stored and "from-the-keychain" not in shown + stored

    cli("engine", "key", "--remove")
    assert keychain.held == {} and "set OPENAI_API_KEY" in failure(Unavailable)
    assert "no key" in cli("engine")["problem"]
    monkeypatch.setenv("OPENAI_API_KEY", f"{KEY}\n“")
    assert "copy the key again" in failure(Unavailable)
    assert (len(model.requests), engines.spent_today()) == (2, 240)
    assert cli.run("engine", "key", stdin="\n").status == 2


def test_a_machine_without_a_keychain(model, cli):
    keyring.set_keyring(keyring.backends.fail.Keyring())
    settings.save("engine.key_variable", "MY_KEY")
    assert "set MY_KEY" in failure(Unavailable)
    result = cli.run("engine", "key", stdin=KEY)
    assert result.status == 1 and "keychain is locked or absent" in result.err
