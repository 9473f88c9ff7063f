"""Every command, in the groups that the help shows.

A command's module has a function of its name, and `<name>_options` if it takes arguments. Where Python or an import has
taken the name, the function's ends in an underscore, as in `import_`.
"""

from typing import NamedTuple

from callimachus import core


class Command(NamedTuple):
    module: str
    """The file of this package that holds it."""
    summary: str
    example: str
    when_disabled: bool = False
    """Whether it still runs under CALLIMACHUS_DISABLE."""


_FACT_LISTS = {
    f"{kind}s": Command("remember", f"List or search {kind}s", f"{kind}s retries") for kind in core.FACT_KINDS
}
"""One command for each kind of fact."""

PRINT_IDS = (*_FACT_LISTS, *"recent wip files commits issues how cost memory knowledge ask snapshots".split())
"""The commands that list ids, and have no better next step to name than `cat`."""
CAT_HINT = "`callimachus cat ID` shows a thread, a fact or a snapshot."

GROUPS = {
    "Find": {
        "search": Command("find", "Find threads by words, phrases, errors or files", 'search "why cap the retries?"'),
        "similar": Command("find", "Find earlier work like a task", 'similar "add rate limiting to the API"'),
        "related": Command("find", "Find other threads on a thread's subject", "related 3f2a9c1e"),
        "recent": Command("find", "List the newest threads", "recent --project . --since 7"),
        "wip": Command("wip", "Show where the work stands on this branch, or on all", "wip --all"),
        "cat": Command("read", "Read a thread", "cat 3f2a9c1e --budget 4000"),
        "files": Command("find", "List the threads that touched a file, or the most edited files", "files src/auth.py"),
    },
    "Trace": {
        "code": Command("code", "Outline a file, or show a name's callers, callees or impact", "code callers save"),
        "why": Command("why", "Show the conversation behind a line or a function", "why src/auth.py:42"),
        "commits": Command("commits", "List commits with the threads that made them", "commits . -n 10"),
        "audit-pr": Command("why", "Bundle what history knows about a change", "audit-pr . --base main --json"),
        "trace": Command("why", "Write Agent Trace records for linked commits", "trace export --dry-run"),
        "issues": Command("errors", "List errors that keep coming back, with their fixes", "issues --all"),
        "how": Command("how", "Show the commands that worked in this project", 'how "run the tests"'),
        "cost": Command("spend", "Estimate what conversations cost at list prices", "cost --by project --since 30"),
        "report": Command("spend", "Sum up a stretch of work", "report --since 30 --png card.png"),
    },
    "Remember": {
        "remember": Command(
            "remember", "Record a decision, a gotcha or a rule", 'remember decision "Use UTC" --because "DST"'
        ),
        "memory": Command("memory", "Show this project's memory, or pin, edit, review and publish", "memory review"),
        **_FACT_LISTS,
        "rules": Command("rules", "List or search rules, try one on past history, or make it a guard", "rules"),
        "check": Command("remember", "Show the decisions that bear on a proposal", 'check "retry webhooks forever"'),
        "todos": Command("remember", "List what conversations left open", "todos --since 7"),
        "done": Command("remember", "Close a TODO", "done 9c1e3f2a"),
        "agents": Command("memory", "Write the shared memory into AGENTS.md or CLAUDE.md", "agents --file CLAUDE.md"),
    },
    "With a model": {
        "engine": Command(
            "engine", "Choose, test or turn off the model that is used", "engine use ollama --model qwen3"
        ),
        "learn": Command("learn", "Find this project's rules in what you have typed", "learn --print"),
        "distill": Command("distilling", "Turn a thread into facts and a handoff", "distill 3f2a9c1e"),
        "knowledge": Command("distilling", "Show what came of a thread", "knowledge 3f2a9c1e"),
        "ask": Command("distilling", "Answer a question from history, with citations", 'ask "why five retries?"'),
    },
    "Publish": {
        "export": Command(
            "publish", "Write a thread as Markdown or an Obsidian note", "export 3f2a9c1e --vault ~/vault"
        ),
        "wiki": Command("publish", "Write every project's memory as linked pages", "wiki ~/vault/Callimachus"),
        "team": Command("team", "Share chosen threads with teammates, through a git remote", "team share --branch"),
    },
    "Carry on": {
        "snapshot": Command("carry_on", "Mark a thread as it stands now", 'snapshot 3f2a9c1e -l "before the rewrite"'),
        "snapshots": Command("carry_on", "List, read or delete snapshots", "snapshots read 77d0a4b2"),
        "resume": Command("carry_on", "Reopen a thread, or hand it to another agent", "resume 3f2a9c1e -a codex"),
    },
    "Organise": {
        "projects": Command("organise", "List projects, or link a moved folder to one", "projects link /old/shop ."),
        "star": Command("organise", "Star a thread", "star 3f2a9c1e"),
        "tag": Command("organise", "Tag a thread", "tag 3f2a9c1e billing"),
        "tags": Command("organise", "List tags", "tags"),
        "forget": Command("erase", "Erase a thread, a fact, a project or a date range for good", "forget 3f2a9c1e"),
    },
    "Connect": {
        "install": Command(
            "install", "Wire Callimachus into your agents, or take it out", "install --dry-run", when_disabled=True
        ),
        "hook": Command(
            "connect", "Answer a host's hook, or explain or mute the briefing", "hook --explain", when_disabled=True
        ),
        "mcp": Command("connect", "Serve the MCP tools on stdin and stdout", "mcp --lean", when_disabled=True),
    },
    "Operate": {
        "index": Command("operate", "Read new history now", "index --rebuild"),
        "embed": Command("operate", "Download the model and turn on search by meaning", "embed"),
        "sources": Command("agents_history", "Show which agents were found, and how well each is read", "sources"),
        "import": Command("agents_history", "Import a claude.ai or ChatGPT export", "import ~/Downloads/export.zip"),
        "tasks": Command("agents_history", "List Claude Desktop's scheduled tasks", "tasks"),
        "stats": Command("operate", "Show what is indexed, and what could not be read", "stats"),
        "config": Command(
            "operate", "Show or change settings", "config set exclude.projects ~/clients", when_disabled=True
        ),
        "doctor": Command(
            "doctor", "Check the installation, and say how to mend each fault", "doctor --deep", when_disabled=True
        ),
        "watch": Command("watch", "Index new history as it is written", "watch"),
    },
    "Keep safe": {
        "backup": Command("keep", "Write everything that cannot be rebuilt to one file", "backup --to /mnt/backups"),
        "restore": Command("keep", "Merge a backup into what is here", "restore callimachus-2026-03-01-120000.zip"),
        "sync": Command("sync", "Merge the history of your own machines", "sync git@example.com:me/history.git"),
    },
    "Script": {
        "completion": Command("completion", "Print a shell's completion script", "completion zsh", when_disabled=True),
        "schema": Command(
            "schema", "Print the JSON Schema of a command's output or an MCP tool", "schema search", when_disabled=True
        ),
    },
}
COMMANDS = {name: command for group in GROUPS.values() for name, command in group.items()}
FIRST = ("install", "search", "resume", "why", "learn", "remember", "doctor")
"""The commands that most people need, in the order in which they come to need them."""


def overview() -> list[str]:
    """The lines of `callimachus --help`. Each command is listed once."""

    def entry(name: str) -> str:
        return f"  {name:<11}{COMMANDS[name].summary}"

    lines = ["usage: callimachus [--demo] COMMAND [options]", "", "Local search and memory for AI coding agents."]
    lines += ["", "Start here"]
    for name in FIRST:
        lines += [entry(name), f"  {'':<11}$ callimachus {COMMANDS[name].example}"]
    lines += [
        "",
        "`callimachus COMMAND --help` shows a command's options and an example. Every",
        "command takes --json, and --demo to try it on a small made-up history.",
    ]
    for title, group in GROUPS.items():
        lines += ["", title, *(entry(name) for name in group if name not in FIRST)]
    return lines
