"""Kilo, whose command and editor extension are built on OpenCode and take its plugin."""

from callimachus.hosts.agents.opencode import OpenCodeHost


class KiloHost(OpenCodeHost):
    name = "kilo"
    label = "Kilo Code"


HOST = KiloHost()
