"""What the installer writes for a host that loads code. Its file in plugins/bridges starts our hook from there."""

import json
from pathlib import Path

from callimachus.hosts.agents import contract, launch_lines
from callimachus.hosts.agents.contract import Host

_LOADER = """\
// Written by `callimachus install`, and removed by `callimachus uninstall`. Edits are lost.
const hooks = {hooks}

{export} async (host) => {{
  try {{
    const bridge = await import({path})
    return bridge.default({{ name: "{name}", hooks }}, host)
  }} catch {{
    return {{}} // The agent must start even if Callimachus has been deleted.
  }}
}}
"""


def hooks_json(host: Host, folder: str) -> str:
    """For each event: the hook's command, the seconds to allow it, and any pattern of the tools that it is for."""
    hooks = {}
    for event in host.events:
        hook = {"command": launch_lines.without_shell(host, event, folder), "timeout": contract.HOOK_TIMEOUT}
        hooks[event] = {**hook, "matcher": host.matchers[event]} if event in host.matchers else hook
    return json.dumps(hooks, indent=2)


def loader(host: Host, folder: str, bridge: str, export: str) -> str:
    """A JavaScript module that hands over to a bridge. `export` is how the host wants its one function exported."""
    path = json.dumps(Path(folder, "bridges", bridge).as_uri())
    return _LOADER.format(name=host.name, hooks=hooks_json(host, folder), export=export, path=path)
