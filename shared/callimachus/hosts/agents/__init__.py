"""The hosts: the agents that Callimachus can be wired into. Each has one file here, which says all about it.

A hook loads its own host's file after every shell command. So at their top these files import only `contract` and
the parts of the standard library that a hook has loaded anyway, and their paths are strings.
"""

from __future__ import annotations

from callimachus.hosts.agents.contract import Host

TYPE_CHECKING = False
if TYPE_CHECKING:
    from callimachus.core import Json

NAMES = (  # The file of `claude-code` is claude_code.py. The installer reports in this order.
    "claude-code",
    "codex",
    "cursor",
    "gemini",
    "copilot-cli",
    "opencode",
    "goose",
    "cline",
    "roo",
    "windsurf",
    "crush",
    "qwen",
    "kilo",
    "droid",
    "pi",
    "hermes",
    "antigravity",
    "continue",
    "aider",
)


def load(name: str) -> Host:
    """The host with one of the NAMES. No other host's file is read, but for one that it is built on."""
    module = "continue_dev" if name == "continue" else name.replace("-", "_")
    # importlib.import_module would add importlib to every hook's start.
    host: Host = __import__(f"{__name__}.{module}", fromlist=["HOST"]).HOST
    return host


def every() -> list[Host]:
    return [load(name) for name in NAMES]


def with_hooks() -> list[Host]:
    return [host for host in every() if host.events]


def named_for_hook(name: str) -> Host:
    """The host that `hook --for` names. One that has no hooks is refused, like an unknown one."""
    if name in NAMES and (host := load(name)).events:
        return host
    from callimachus import core

    raise core.BadUsage(f"--for takes one of {', '.join(host.name for host in with_hooks())}, not {name!r}")


def sender(name: str, payload: Json) -> Host:
    """The host that sent a payload to the hook for `name`. Some hosts run another's hooks too."""
    return load(named_for_hook(name).real_caller(payload))
