"""Every agent that can be wired: how to tell that it is here, and what it gets."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import platformdirs

from callimachus import core
from callimachus.hosts.install import programs, stage
from callimachus.hosts.install.document import COMMENTED_JSON, JSON, JSONC, TOML, YAML, Keys, Syntax, dig
from callimachus.hosts.install.programs import PLUGIN, Plugin
from callimachus.hosts.install.steps import Config, Copy, Step

# Each event, with the words that follow the host's name on the launch line.
GEMINI_EVENTS = {"SessionStart": "start", "BeforeAgent": "", "PreCompress": "", "AfterAgent": "", "SessionEnd": ""}
COPILOT_EVENTS = {"sessionStart": "start", "userPromptSubmitted": "", "sessionEnd": ""}

_HOOK_SECONDS = 20
_SERVERS: Keys = ("mcpServers", "callimachus")


class Host(NamedTuple):
    name: str
    label: str
    found: bool
    steps: list[Step]
    scripts: list[Path]
    """Those that it will run. uv keeps an environment for each path."""
    advice: str = ""
    lacks: str = ""
    """The agent's command, if that is needed and cannot be found."""


def _folder(variable: str, usual: str) -> Path:
    return Path(os.path.abspath(os.path.expanduser(os.environ.get(variable) or usual)))


def _scripts(root: Path, host: str) -> list[Path]:
    return [root / "plugins" / name for name in (f"{host}/hook.py", f"{host}/server.py", "worker.py")]


def _launch(*words: str) -> str:
    script = re.sub(r'([\\"$`])', r"\\\1", (stage.folder() / "plugins/launch.sh").as_posix())
    return f'sh "{script}" {" ".join(filter(None, words))} || exit 0'


def _server(name: str) -> list[str]:
    script = stage.folder() / "plugins/claude-code/server.py"
    return ["run", "--quiet", "--script", str(script), "--for", name, "--lean"]


def _with_plugins(files: stage.Files) -> Iterator[Host]:
    def host(name: str, label: str, plugin: Plugin, advice: str = "") -> Host:
        lacks = "" if programs.find(plugin.program) else plugin.program
        found = not lacks or plugin.path.parent.is_dir()
        return Host(name, label, found, [plugin], _scripts(plugin.runs_from, name), advice, lacks)

    cache = "plugins/cache/callimachus/callimachus"
    home = _folder("CLAUDE_CONFIG_DIR", "~/.claude")
    market, enabled = ("extraKnownMarketplaces", "callimachus"), ("enabledPlugins", PLUGIN)
    config = Config(home / "settings.json", "", JSON, dict.fromkeys([market, enabled]))
    source: Keys = (*market, "source", "path")
    plugin = Plugin("claude", ("install", "uninstall"), config, source, enabled, home / cache, stage.folder(), files)
    yield host("claude-code", "Claude Code", plugin)

    home = _folder("CODEX_HOME", "~/.codex")
    market, enabled = ("marketplaces", "callimachus"), ("plugins", PLUGIN)
    config = Config(home / "config.toml", "", TOML, dict.fromkeys([market, enabled]))
    copy = home / cache / json.loads(files[".codex-plugin/plugin.json"])["version"]
    plugin = Plugin(
        "codex", ("add", "remove"), config, (*market, "source"), (*enabled, "enabled"), home / cache, copy, files
    )
    advice = "Start `codex` and trust the Callimachus hooks when it asks; until then it skips them silently."
    yield host("codex", "Codex", plugin, advice)

    home = Path.home() / ".cursor"
    copy = home / "plugins/local/callimachus"  # Cursor rejects a symlink here.
    yield Host("cursor", "Cursor", home.is_dir(), [Copy(copy, "the plugin", files)], _scripts(copy, "cursor"))


def _skills(home: Path, files: stage.Files) -> Iterator[Step]:
    """Outside a plugin a skill has no prefix, and the user may have a `recall` of their own."""
    for name in ("recall", "distill"):
        folder = f"skills/{name}/"
        skill = {path.removeprefix(folder): files[path] for path in files if path.startswith(folder)}
        skill["SKILL.md"] = skill["SKILL.md"].replace(b"name: ", b"name: callimachus-", 1)
        yield Copy(home / f"skills/callimachus-{name}", f"the {name} skill", skill)


def _with_hooks(uv: str, files: stage.Files) -> Iterator[Host]:
    scripts = _scripts(stage.folder(), "claude-code")

    home = _folder("GEMINI_CLI_HOME", "~") / ".gemini"
    hook = {"name": "callimachus", "type": "command", "timeout": _HOOK_SECONDS * 1000}
    hooks = {event: {**hook, "command": _launch("gemini", words)} for event, words in GEMINI_EVENTS.items()}
    server: core.Json = {"command": uv, "args": _server("gemini")}
    steps: list[Step] = [
        Config(home / "settings.json", "hooks and the MCP server", COMMENTED_JSON, {_SERVERS: server}, hooks),
        *_skills(home, files),
    ]
    yield Host("gemini", "Gemini CLI", home.is_dir() or bool(programs.find("gemini")), steps, scripts)

    home = _folder("COPILOT_HOME", "~/.copilot")
    hook = {"type": "command", "timeoutSec": _HOOK_SECONDS}
    events = {
        event: [{**hook, "command": _launch("copilot-cli", words, "--event", event)}]
        for event, words in COPILOT_EVENTS.items()
    }
    server = {"type": "local", "command": uv, "args": _server("copilot-cli"), "tools": ["*"]}
    steps = [
        Config(home / "mcp-config.json", "the MCP server", JSON, {_SERVERS: server}),
        Copy(home / "hooks/callimachus.json", "hooks", json.dumps({"version": 1, "hooks": events}, indent=2).encode()),
        *_skills(home, files),
    ]
    # Other tools have a command named copilot, so only the folder counts.
    yield Host("copilot-cli", "Copilot CLI", home.is_dir(), steps, scripts)


def _with_mcp(uv: str) -> Iterator[Host]:
    def host(
        name: str,
        label: str,
        files: dict[Path, Path],
        syntax: Syntax = JSON,
        keys: Keys = _SERVERS,
        entry: core.Json | None = None,
    ) -> Host:
        """`files` gives each config by the folder that shows it to be in use."""
        entry = entry or {"command": uv, "args": _server(name)}
        paths = [folder / file for folder, file in files.items() if folder.is_dir()]
        steps: list[Step] = [
            Config(path, "the MCP server", syntax, {keys: entry})
            for path in paths or [folder / file for folder, file in files.items()][:1]
        ]
        return Host(name, label, bool(paths), steps, _scripts(stage.folder(), "claude-code")[1:])

    home, config = Path.home(), _folder("XDG_CONFIG_HOME", "~/.config")
    editors = [
        Path(platformdirs.user_config_dir(editor, appauthor=False, roaming=True), "User/globalStorage")
        for editor in ("Code", "Code - Insiders", "VSCodium", "Cursor", "Windsurf")
    ]

    folder = config / "opencode"
    file = Path("opencode.jsonc" if (folder / "opencode.jsonc").exists() else "opencode.json")
    keys: Keys = ("mcp", "callimachus")
    with suppress(core.Failure, OSError):  # The step itself reports a broken file.
        data = Config(folder / file, "", JSONC, {}).read().data
        if isinstance(servers := dig(data, ("mcp", "servers")), dict) and "type" not in servers:
            keys = ("mcp", "servers", "callimachus")  # Version 2.
    entry: core.Json = {"type": "local", "command": [uv, *_server("opencode")]}
    yield host("opencode", "OpenCode", {folder: file}, JSONC, keys, entry)

    entry = {"type": "stdio", "name": "callimachus", "cmd": uv, "args": _server("goose"), "enabled": True}
    yield host("goose", "Goose", {config / "goose": Path("config.yaml")}, YAML, ("extensions", "callimachus"), entry)

    folders = [home / ".cline/data", *(editor / "saoudrizwan.claude-dev" for editor in editors)]
    yield host("cline", "Cline", dict.fromkeys(folders, Path("settings/cline_mcp_settings.json")))
    folders = [editor / "rooveterinaryinc.roo-cline" for editor in editors]
    yield host("roo", "Roo Code", dict.fromkeys(folders, Path("settings/mcp_settings.json")))
    yield host("windsurf", "Windsurf", {home / ".codeium/windsurf": Path("mcp_config.json")})
    entry = {"type": "stdio", "command": uv, "args": _server("crush")}
    yield host("crush", "Crush", {config / "crush": Path("crush.json")}, JSON, ("mcp", "callimachus"), entry)
    yield host("qwen", "Qwen Code", {home / ".qwen": Path("settings.json")}, COMMENTED_JSON)


def every(uv: str, files: stage.Files) -> list[Host]:
    return [*_with_plugins(files), *_with_hooks(uv, files), *_with_mcp(uv)]
