"""The hosts that have hooks, by name, for shell completion."""

from callimachus.hosts import agents

HOSTS = {host.name: host for host in agents.with_hooks()}
