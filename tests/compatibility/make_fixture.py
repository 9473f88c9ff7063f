"""Have a release write its data and list its interface, and keep both as a folder of releases/.

    TEST_AGENTS=FOLDER uv run python tests/compatibility/make_fixture.py NAME COMMAND

COMMAND is that release's `callimachus`, and FOLDER holds the `claude` and `codex` that install its plugin. Everything
runs on Linux in a throwaway home. docs/releasing.md says what the fixture holds.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))

import interface
from agents_on_path import put_agents_in
from builders import Claude, Codex, repository
from callimachus import core

WORK = Path("/tmp/callimachus-fixture")
"""The release stores absolute paths, so it works in a folder whose name says nothing about the machine."""
HOME, STATE, PROGRAMS = WORK / "home", WORK / "state", WORK / "bin"
SHOP, BLOG = HOME / "shop", HOME / "blog"
REMOTE = "https://example.com/acme/shop.git"
FAR_BACK = "2020-01-01"

CONFIGS = {
    ".claude/settings.json": '{\n  "cleanupPeriodDays": 90\n}\n',
    ".codex/config.toml": '# mine\nmodel = "gpt-5"\n',
    ".cursor/mcp.json": "{}\n",
    ".gemini/settings.json": '{\n  // mine\n  "hooks": {"SessionStart": [{"hooks": [{"command": "echo mine"}]}]}\n}\n',
    ".copilot/mcp-config.json": '{"mcpServers": {"other": {"command": "other"}}}\n',
    ".config/opencode/opencode.jsonc": '{\n  /* mine */\n  "mcp": {"other": {}}\n}\n',
    ".config/goose/config.yaml": "# mine\nextensions:\n  other:\n    cmd: other\nmodel: m\n",
    ".config/crush/crush.json": "{}\n",
    ".config/Code/User/globalStorage/rooveterinaryinc.roo-cline/settings/mcp_settings.json": '{"mcpServers": {}}\n',
    ".cline/data/globalState.json": "{}\n",
    ".codeium/windsurf/mcp_config.json": "",
    ".qwen/settings.json": '{"theme": "dark"}\n',
}
"""The agents' files before the install, which an uninstall must bring back."""

KEPT = (
    "state/config/config.toml",
    "state/data/machine",
    "state/data/archive",
    "state/data/journal",
    "state/data/snapshots",
    "state/data/ledger",
    "state/data/install",
    "state/data/plugin/plugins/uv-path",
    "backups",
    "sync",
    "home/shop/.callimachus",
    "home/.claude/projects",
    "home/.claude/plugins/installed_plugins.json",
    "home/.claude/plugins/known_marketplaces.json",
    "home/.codex/sessions",
    "home/.copilot/hooks",
    "home/.cline",
    *(f"home/{name}" for name in CONFIGS),
)

MODEL = """
import json, re, sys

request = json.load(sys.stdin)
text = request["text"]
if "conflicts" in request["schema"]["properties"]:
    first, second = (re.search(r"([0-9a-f]{8})[^\\n]*Cache prices for " + span, text)[1] for span in ("an", "a day"))
    conflict = {"fact": first, "other_fact": second, "thread": "", "quote": "", "reason": "The two spans differ."}
    print(json.dumps({"conflicts": [conflict]}))
elif "engine is down" in text:
    sys.exit("the engine is down")
elif "I capped the retries" in text:
    fact = {"kind": "decision", "text": "Cap webhook retries at five", "rationale": "A dead endpoint used up the limit"}
    fact |= {"quote": "I capped the retries at five", "relation": "new", "known": ""}
    todo = {"text": "Add a dead-letter alert", "quote": "The dead-letter queue has no alert yet"}
    handoff = {"type": "bugfix", "asked": "Stop the storm", "done": "A cap", "learned": "", "next": "An alert"}
    print(json.dumps({"facts": [fact], "todos": [todo], "handoff": handoff}))
else:
    print("This is no JSON.")
"""


class Release:
    """Runs a release's command in the made-up repository. Calling it gives the JSON of a run that must succeed."""

    def __init__(self, command):
        self.command = command

    def run(self, *words, stdin="", may_fail=False, **environment):
        command = [self.command, *map(str, words)]
        done = subprocess.run(
            command, cwd=SHOP, input=stdin, env=os.environ | environment, capture_output=True, encoding="utf-8"
        )
        if done.returncode and not may_fail:
            sys.exit(f"{shlex.join(command)} failed: {done.stdout}{done.stderr}")
        return done.stdout

    def __call__(self, *words):
        return json.loads(self.run(*words, "--json"))

    def hook(self, name, session, fields=None, **environment):
        event = {"hook_event_name": name, "session_id": session, "cwd": str(SHOP), **(fields or {})}
        self.run("hook", "--for", "claude-code", stdin=json.dumps(event), **environment)


def enter_throwaway_home():
    """Replace the environment. PATH holds git, the two agents, a scripted model and a uv that downloads nothing."""

    def program(name, text):
        core.replace_file(PROGRAMS / name, text.encode(), mode=0o700)

    program("uv", "#!/bin/sh\n")
    program("model", f"#!{sys.executable}{MODEL}")
    put_agents_in(PROGRAMS, WORK)
    (PROGRAMS / "git").symlink_to(shutil.which("git"))
    os.environ.clear()
    os.environ.update(GIT_CONFIG_NOSYSTEM="1", LANG="C.UTF-8", TZ="UTC")
    os.environ.update(HOME=str(HOME), CALLIMACHUS_HOME=str(STATE), PATH=str(PROGRAMS))
    for role in ("AUTHOR", "COMMITTER"):
        os.environ.update({f"GIT_{role}_NAME": "Dev", f"GIT_{role}_EMAIL": "dev@example.com"})
    repository(SHOP, REMOTE)
    repository(BLOG)
    for name, text in CONFIGS.items():
        core.replace_file(HOME / name, text.encode())


def write_history(release):
    """Whatever holds the word `unmentionable` is forgotten later."""
    storm = Claude(HOME, "storm", SHOP, days_ago=9).ask("Stop the webhook retry storm, bitte schön 用户")
    storm.run("pytest tests/test_hooks.py", "TimeoutError: endpoint is dead", exit=1).edit(SHOP / "hooks.py")
    storm.run("git commit -m Cap", "[main 1a2b3c4] Cap").say("I capped the retries at five, with backoff.")
    storm.say("The dead-letter queue has no alert yet.")
    storm.raw({"type": "custom-title", "customTitle": "The retry storm", "sessionId": "storm"})
    storm.fork(HOME, "fork").ask("Try jitter as well").say("Jitter is in.")
    Claude(HOME, "agent-helper", SHOP, days_ago=9, parent="storm").ask("Find the retry loop").say("It is in hooks.py.")
    plan = Claude(HOME, "plan", SHOP, days_ago=3).ask("Plan the invoice work")
    plan.say("There are two steps.\n\n- [ ] Number the invoices\n- [ ] Mail the receipts")
    Codex(HOME, "cents", SHOP, days_ago=2).ask("Why is the total off by a cent?").say("Floats drift.").spend(40)
    Claude(HOME, "moved", HOME / "old-shop", days_ago=40).ask("Set up the shop").say("It is set up.")
    Claude(HOME, "post", BLOG, days_ago=41).ask("Draft a post").say("Here is a draft.")
    Claude(HOME, "by-id", SHOP, days_ago=42).ask("An unmentionable thread").say("It is unmentionable.")
    Claude(HOME, "by-project", HOME / "client", days_ago=43).ask("An unmentionable client").say("Quite unmentionable.")
    by_range = Claude(HOME, "by-range", SHOP, days_ago=70).ask("Before the gap").say("This stays.")
    by_range.later(10).ask("An unmentionable day").say("Also unmentionable.").later(10).ask("After the gap")
    rewound = Claude(HOME, "rewound", SHOP, days_ago=44).ask("Pick a queue").say("Use Redis.")
    fork_point = rewound.last
    rewound.ask("Try Kafka").say("Kafka is heavy.")
    release("index")
    rewound.last = fork_point
    rewound.ask("Stay with Redis").say("Redis stays.")  # This also gives its archive file a second gzip member.
    release("index")


def organise(release):
    release("star", "storm")
    release("star", "cents")
    release("star", "cents", "--remove")
    release("tag", "storm", "webhooks", "urgent")
    release("tag", "storm", "urgent", "--remove")
    release("projects", "link", HOME / "old-shop", SHOP)
    release("projects", "link", HOME / "mistake", SHOP)
    release("projects", "unlink", HOME / "mistake")
    release("snapshot", "storm", "--label", "before the rewrite")
    release("snapshots", "delete", release("snapshot", "cents")["id"])
    release.hook("PreCompact", "plan")
    release.hook("PostCompact", "plan", {"compact_summary": "Invoices come first."})
    first, second = release("todos")["results"]
    release("done", first["id"])
    release("done", second["id"])
    release("done", second["id"], "--undo")
    release("export", "cents", "--output", WORK / "cents.md")
    release("wiki", WORK / "wiki")


def record_facts(release):
    def remember(*words):
        return release("remember", *words)["id"]

    floats = remember("decision", "Keep money in floats")
    release("memory", "pin", remember("decision", "Keep money in cents", "--because", "drift", "--replaces", floats))
    release("memory", "edit", remember("gotcha", "The sandbox is slow"), "The sandbox sleeps after an hour")
    release("memory", "hide", remember("decision", "Deploy on Fridays"))
    release("memory", "undo", remember("decision", "Drop the staging server"))
    release("memory", "hide", remember("gotcha", "My laptop has an old Python", "--private"))
    release("memory", "flag", remember("gotcha", "The VPN blocks port 25"), "it was opened")
    flagged = remember("gotcha", "Stripe sends events twice")
    release("memory", "flag", flagged, "it may be fixed")
    release("memory", "keep", flagged)
    remember("decision", "Write short commit subjects", "--global")
    remember("decision", "Cache prices for an hour")
    remember("decision", "Cache prices for a day")
    release("config", "set", "memory.share", "false")
    release("memory", "publish", remember("gotcha", "Migrations lock the orders table"))
    release("config", "unset", "memory.share")
    with (SHOP / ".callimachus/memory/gotchas.jsonl").open("a") as file:
        file.write('{"text": "A teammate wrote this line by hand"}\n')
    contested = remember("decision", "Host it ourselves")
    with (SHOP / ".callimachus/memory/decisions.jsonl").open("a") as file:
        file.write(json.dumps({"text": "Rent a small server", "replaces": contested}) + "\n")
        file.write(json.dumps({"text": "Rent a large server", "replaces": contested}) + "\n")
    release("memory", "keep", core.fact_id("decision", "Rent a small server", contested))
    release("memory", "import")
    release("memory", "brief", "A shop that sells tea")
    release.hook("SessionStart", "briefed")
    release("hook", "--mute")
    release("hook", "--unmute")
    release("hook", "--mute")


def use_a_model(release):
    """The queue meets a bad answer, an engine that is down, and the daily cap."""
    release("engine", "use", "program", "--command", PROGRAMS / "model", "--yes")
    release("distill", "--auto")
    release("memory", "conflicts")
    Claude(HOME, "outage", SHOP).ask("Tell me when the engine is down").say("I will.")
    release.run("distill", "--auto", may_fail=True)
    release("config", "set", "engine.daily_tokens", "1")
    release.run("distill", "--auto", may_fail=True)
    release("config", "set", "engine.daily_tokens", "90000")


def forget(release):
    release("forget", "by-id", "--yes")
    release("forget", "--project", HOME / "client", "--yes")
    release("forget", "--since", "65", "--until", "55", "--yes")
    release("forget", release("remember", "gotcha", "An unmentionable fact")["id"], "--yes")
    Claude(HOME, "opted-out", SHOP).ask("An unmentionable session")
    release.hook("SessionStart", "opted-out", CALLIMACHUS_DISABLE="1")
    release.hook("SessionStart", "moved", CALLIMACHUS_DISABLE="1")  # A resumed one keeps what was archived.


def change_settings(release):
    core.replace_file(core.settings_path(), b'# mine\n[prices."claude-sonnet-4-5"]\ninput = 2\noutput = 9\n')
    release("config", "set", "exclude.projects", "*-private")
    release("config", "set", "exclude.sources", "aider")
    release("config", "set", "briefing.size", "1800")
    release("config", "set", "prompt.recall", "false")
    release("config", "set", "roots.codex", "/mnt/old-laptop/.codex")


def answers(release):
    """What the release shows of its data, by the words that ask for it."""

    def ask(*questions):
        return {question: release(*question.split()) for question in questions}

    history = ask("recent --subagents -n 100", "tags", "projects", "snapshots", "knowledge storm")
    history |= ask(*(f"cat {thread['id']}" for thread in history["recent --subagents -n 100"]["results"]))
    history |= ask(*(f"snapshots read {snapshot['id']}" for snapshot in history["snapshots"]["results"]))
    history |= ask("memory", "memory review", "decisions --all", "gotchas --all", f"todos --since {FAR_BACK}")
    changed = [entry["key"] for entry in release("config")["results"] if entry["value"] != entry["default"]]
    return {
        "history": history,
        "settings": ask(*(f"config get {key}" for key in changed), "cost", "distill --status"),
        "weeks": release("stats")["ledger"],
    }


def files_under(path):
    return [path] if path.is_file() else sorted(file for file in path.rglob("*") if file.is_file())


def plugin_copies():
    """The folders into which the install copied our own files, with the files' names. The contents are not kept."""
    plugins = [STATE / "data/plugin", HOME / ".cursor/plugins/local/callimachus"]
    plugins += sorted(HOME.glob(".c*/plugins/cache/callimachus/callimachus/*"))
    return [
        {
            "folders": [folder.relative_to(WORK).as_posix() for folder in folders],
            "names": [file.relative_to(folders[0]).as_posix() for file in files_under(folders[0])],
        }
        for folders in (plugins, sorted(HOME.glob(".*/skills/callimachus-*")))
    ]


def one_entry_a_line(value, depth):
    """JSON that is laid out down to a depth, which keeps the file short and a diff of it readable."""
    if not depth or not isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    entries = (f"{json.dumps(key)}: {one_entry_a_line(item, depth - 1)}" for key, item in value.items())
    return "{\n" + ",\n".join(entries) + "\n}"


def make(release, target):
    offered = interface.describe(release.run, [release.command])
    with core.lock("worker"):  # So that no hook starts a background pass.
        for step in (change_settings, write_history, organise, record_facts, use_a_model, forget):
            step(release)
    release("sync", WORK / "sync")
    release("backup", "--to", WORK / "backups")
    wired = release("install", "--yes")["results"]
    copies = plugin_copies()
    offered["scripts"] = {
        name: "file" for name in copies[0]["names"] if re.fullmatch(r"(plugins|skills)/.*\.(py|sh|md)", name)
    }
    about = {
        "made_in": str(WORK),
        "remote": REMOTE,
        "agents": [agent["agent"] for agent in wired if agent["state"] == "installed"],
        "configs_before_install": CONFIGS,
        "plugin_copies": copies,
        **answers(release),
        "made_at": core.iso(core.now()),
    }
    for name in KEPT:
        for file in files_under(WORK / name):
            core.replace_file(target / "files" / file.relative_to(WORK), file.read_bytes(), mode=0o644)
    (target / "interface.json").write_text(one_entry_a_line(offered, 1) + "\n", "utf-8")
    (target / "expected.json").write_text(one_entry_a_line(about, 2) + "\n", "utf-8")


def main():
    if len(sys.argv) != 3 or "TEST_AGENTS" not in os.environ:
        sys.exit(__doc__)
    target = Path(__file__).resolve().parent / "releases" / sys.argv[1]
    for folder in (target, WORK):
        if folder.exists():
            sys.exit(f"{folder} exists already; move it away first")
    release = Release(os.path.abspath(sys.argv[2]))
    try:
        enter_throwaway_home()
        make(release, target)
    finally:
        shutil.rmtree(WORK, ignore_errors=True)


if __name__ == "__main__":
    main()
