"""The manual, held to the program. `uv run python tests/cli/test_manual.py` writes docs/reference.md anew."""

import argparse
import re
import shlex
from pathlib import Path

import pytest

from callimachus import core
from callimachus.cli.dispatch import parser_for
from callimachus.cli.table import COMMANDS, GROUPS
from callimachus.hosts.server.tools import TOOLS

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMON = {"-h", "--json", "--json-version", "--demo", "--no-refresh", "--no-pager"}
OPENING = """# Command reference

This page lists every command with its arguments, as `callimachus COMMAND --help` gives them.
[Using the command line](commands.md) explains the options that they all take, queries, filters and JSON output.
The page is generated: `uv run python tests/cli/test_manual.py` writes it.
"""
EXPLAINED_IN = {
    "Find": ["commands.md", "search-by-meaning.md"],
    "Trace": ["why.md", "commits.md", "errors.md", "how.md", "cost.md"],
    "Remember": ["memory.md", "commands.md"],
    "With a model": ["engines.md", "distilling.md"],
    "Publish": ["wiki.md"],
    "Carry on": ["commands.md"],
    "Organise": ["commands.md", "privacy.md"],
    "Connect": ["install.md", "hooks.md", "mcp.md"],
    "Operate": ["sources.md", "settings.md", "doctor.md"],
    "Keep safe": ["backup.md"],
    "Script": ["commands.md", "install.md"],
}


def arguments(name):
    return [
        action
        for action in parser_for(name)._actions
        if COMMON.isdisjoint(action.option_strings) and action.help != argparse.SUPPRESS
    ]


def row(action):
    value = action.metavar or "|".join(action.choices or [action.dest.upper()])
    value = {0: "", "?": f"[{value}]", "*": f"[{value}…]", "+": f"{value}…"}.get(action.nargs, value)
    typed = " ".join(filter(None, [", ".join(action.option_strings), value]))
    cells = [f"`{typed}`", " ".join(action.help.split())]
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def reference():
    lines = [OPENING]
    for title, group in GROUPS.items():
        links = ", ".join(f"[{page}]({page})" for page in EXPLAINED_IN[title])
        lines += [f"## {title}", "", f"These commands are explained in {links}.", ""]
        for name, command in group.items():
            lines += [f"### {name}", "", f"{command.summary}: `callimachus {command.example}`", ""]
            if rows := list(map(row, arguments(name))):
                lines += ["| Argument | Meaning |", "| --- | --- |", *rows, ""]
    return "\n".join(lines)


def text_of(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def test_the_reference_is_true():
    assert text_of("reference.md") == reference(), "run `uv run python tests/cli/test_manual.py`"


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_an_example_that_parses(name, cli):
    first, *words = shlex.split(COMMANDS[name].example)
    assert first == name
    parser_for(name).read(words)
    assert f"callimachus {COMMANDS[name].example}" in cli.run(name, "--help").out


def test_every_tool_and_setting_is_described():
    assert [name for name in TOOLS if f"`{name}" not in text_of("mcp.md")] == []
    assert [key for key in core.SETTINGS if f"`{key.rstrip('*')}" not in text_of("settings.md")] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_quoted_commands_exist(page):
    text = page.read_text("utf-8")
    for file, anchor in re.findall(r"\]\((?!https?:)([\w./-]*)#?([\w-]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.+)", target.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
    for name, rest in re.findall(r"(?m)(?:^|`|uv run )callimachus ([a-z][\w-]*)([^`\n#|]*)", text):
        name = "install" if name == "uninstall" else name
        known = {option for action in parser_for(name)._actions for option in action.option_strings}
        assert set(re.findall(r"(?<= )--[a-z-]+", rest.partition(" -- ")[0])) <= known, (name, rest)


if __name__ == "__main__":
    (ROOT / "docs/reference.md").write_text(reference(), "utf-8", newline="\n")
