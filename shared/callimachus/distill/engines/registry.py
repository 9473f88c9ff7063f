"""The engines, what each needs, and where each sends text."""

from __future__ import annotations

import shlex
from urllib.parse import urlsplit

from callimachus import core
from callimachus.distill.engines.contract import Engine, EngineChoice, Unavailable, quoted
from callimachus.text.redact import redact


def _local(label: str, module: str, url: str) -> Engine:
    return Engine(label, module, url, needs=("model",), takes=("url", "key_variable"))


def _hosted(label: str, module: str, url: str, key_variable: str) -> Engine:
    return _local(label, module, url)._replace(key_variable=key_variable, answer_tokens=16_000)


ENGINES = {
    "claude-code": Engine("Claude Code", "claude_code", takes=("model",)),
    "codex": Engine("Codex", "codex", takes=("model",)),
    "ollama": _local("Ollama", "ollama", "http://localhost:11434"),
    "lm-studio": _local("LM Studio", "openai_chat", "http://localhost:1234/v1"),
    "anthropic": _hosted("Anthropic", "anthropic", "https://api.anthropic.com", "ANTHROPIC_API_KEY"),
    "openai": _hosted("OpenAI", "openai_chat", "https://api.openai.com/v1", "OPENAI_API_KEY"),
    "openrouter": _hosted("OpenRouter", "openai_chat", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    "gemini": _hosted(
        "Gemini", "openai_chat", "https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY"
    ),
    "openai-compatible": Engine("the model server", "openai_chat", needs=("url",), takes=("model", "key_variable")),
    "program": Engine("the engine program", "program", needs=("command",), takes=("model",)),
}


def saved() -> EngineChoice:
    """The choice in the settings. It comes from one reading of the file, which `engine use` may be changing."""
    values = core.saved_settings()
    return EngineChoice(*(values.get(f"engine.{field}", "") for field in EngineChoice._fields))


def usable(choice: EngineChoice) -> Engine:
    """The engine of a choice. It fails unless the choice has all that the engine needs."""
    if not choice.name:
        raise Unavailable("no engine is set", "choose one with `callimachus engine use`")
    if choice.name not in ENGINES:
        raise Unavailable(f"there is no engine called {choice.name!r}", f"choose one of {', '.join(ENGINES)}")
    engine = ENGINES[choice.name]
    for field in engine.needs:
        if not getattr(choice, field):
            remedy = f"callimachus engine use {choice.name} --{field} {field.upper()}"
            raise Unavailable(f"the engine {choice.name} needs a {field}", f"run `{remedy}`")
    variable = choice.key_variable
    if variable and (not variable.isidentifier() or redact(variable) != variable):
        raise Unavailable(
            "--key-variable takes the name of an environment variable, and not the key", "give one such as MY_KEY"
        )
    if address(choice):
        _check_address(address(choice))
    return engine


def _check_address(url: str) -> None:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable()
    except ValueError:
        valid = False
    if not valid or " " in url:
        raise Unavailable("the engine's URL is no web address", "give one such as http://localhost:8080/v1")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise Unavailable("the engine's URL may hold no password, ? or #", "pass a key with --key-variable NAME")


def address(choice: EngineChoice) -> str:
    """The URL that a choice's calls go to. It is empty for an engine that is not a server."""
    engine = ENGINES[choice.name]
    return (choice.url or engine.url).rstrip("/") if "url" in engine.needs + engine.takes else ""


def is_loopback(url: str) -> bool:
    """Whether a URL names this machine."""
    from ipaddress import ip_address

    host = urlsplit(url).hostname or ""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def destination(choice: EngineChoice) -> str:
    """Where a choice sends text, in words for the user. Consent is given for these words."""
    usable(choice)
    if choice.name == "program":
        return f"the program `{quoted(shlex.join(choice.command))}`, and wherever that sends text"
    if not (url := address(choice)):
        maker = "Anthropic" if choice.name == "claude-code" else "OpenAI"
        return f"{maker} (or the provider that {ENGINES[choice.name].label} is set up for), on your login and plan"
    if choice.name == "ollama" and choice.model.endswith((":cloud", "-cloud")):
        return f"Ollama's cloud, by way of {url}"
    if is_loopback(url):
        return f"{url}, a server on this machine"
    if urlsplit(url).scheme == "http":
        return f"{url}, without encryption"
    return url
