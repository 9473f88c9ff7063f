"""Continue: the MCP server, and a rule that asks the model to use it. Nothing in it fires hooks."""

from __future__ import annotations

import os

from callimachus.hosts.agents.contract import Host
from callimachus.hosts.agents.installer import Installer

_RULE = """\
---
name: Callimachus
alwaysApply: true
---

The Callimachus tools hold this project's memory and the user's earlier conversations with coding agents. When you have
them, call `project_memory` once before you start on a task, and `search_threads` when the user refers to earlier work.
When the user states a lasting rule, call `record_rule` with their words as the quote.
"""


class ContinueHost(Host):
    name = "continue"
    label = "Continue"
    config_file = "config.yaml"
    config_syntax = "yaml"

    def install(self, installer: Installer) -> None:
        [folder] = self.folders()
        config, apart = os.path.join(folder, self.config_file), os.path.join(folder, "mcpServers", "callimachus.json")
        # A config that we made would replace its default one, or the user's config.json. Without one, only the editor
        # extensions get the server, since the command reads no file of servers.
        if os.path.exists(config) and not os.path.exists(apart):
            installer.add_server(config, ("mcpServers", 0))
        else:
            installer.add_server(apart, self.server_keys, syntax="json")
        installer.add_text(os.path.join(folder, "rules", "callimachus.md"), "a rule", _RULE)


HOST = ContinueHost()
