"""The hooks, from their launch line down, as multiples of an empty `python -I -S` in the same run.

    uv run benchmarks/hooks.py HOME

HOME holds the history to index first, and is only read. The hooks run in its busiest project. A prompt that repeats
the title of a conversation there is the slow case, since the hook then has an earlier conversation to tell of.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import tempfile
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from callimachus import core
from callimachus.store import fact_files
from harness import CALLIMACHUS, isolated, seconds

ROOT = Path(__file__).resolve().parents[1]
ROUNDS = 25
RULES = 30
NEW_TASKS = (
    "the integration suite has become really slow, work out why and speed it up",
    "add a flag that prints the report as JSON",
    "why does the build fail on a fresh checkout? it works on my machine",
    "rename the helper that parses dates, and update everything that calls it",
    "write a short section in the README on how to configure logging",
)


class Cost(NamedTuple):
    wall: float
    cpu: float


def cost(command: list[str], stdin: str = "", cwd: Path | None = None) -> Cost:
    def cpu() -> float:
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        return used.ru_utime + used.ru_stime

    before = cpu()
    return Cost(seconds(command, stdin, cwd), cpu() - before)


def results(*words: str) -> list[core.Json]:
    return json.loads(subprocess.run([CALLIMACHUS, *words, "--json"], capture_output=True, check=True).stdout)[
        "results"
    ]


class Hooks:
    """Claude Code's hooks in one repository."""

    def __init__(self, repo: Path, titles: list[str]) -> None:
        self.repo, self.titles = repo, titles
        self.lines = json.loads((ROOT / "plugins/claude-code/hooks.json").read_text())["hooks"]
        self.fire("SessionStart", "warm")
        [record] = core.cache_dir().glob("launch/**/record")
        self.empty = [os.path.realpath(record.read_text().split("\n")[0]), "-I", "-S", "-c", "pass"]

    def fire(self, event: str, session: str, **fields: object) -> Cost:
        payload = json.dumps({"hook_event_name": event, "session_id": session, "cwd": str(self.repo), **fields})
        return cost(["sh", "-c", self.lines[event][0]["hooks"][0]["command"]], payload, self.repo)

    def start(self, session: str, _round: int) -> Cost:
        return self.fire("SessionStart", session)

    def first_prompt(self, session: str, round: int) -> Cost:
        self.start(session, round)
        return self.fire("UserPromptSubmit", session, prompt=NEW_TASKS[round % len(NEW_TASKS)])

    def later_prompt(self, session: str, round: int) -> Cost:
        self.first_prompt(session, round)
        return self.fire("UserPromptSubmit", session, prompt=NEW_TASKS[(round + 1) % len(NEW_TASKS)])

    def repeated_prompt(self, session: str, round: int) -> Cost:
        self.start(session, round)
        return self.fire("UserPromptSubmit", session, prompt=self.titles[round % len(self.titles)])

    def tool_event(self, event: str, tool: str, **fields: object) -> Callable[[str, int], Cost]:
        def fire(session: str, round: int) -> Cost:
            self.start(session, round)
            return self.fire(event, session, tool_name=tool, **fields)

        return fire

    def report(self, name: str, measure: Callable[[str, int], Cost]) -> None:
        rounds = [(measure(str(uuid.uuid4()), round), cost(self.empty)) for round in range(ROUNDS)]
        ours, empty = (Cost(*map(statistics.median, zip(*costs, strict=True))) for costs in zip(*rounds, strict=True))
        ratios = f"{ours.wall / empty.wall:>7.2f}{ours.cpu / empty.cpu:>7.2f}"
        print(f"{name:<34}{ours.wall * 1000:>7.1f}{empty.wall * 1000:>7.1f}{ratios}", flush=True)

    def report_all(self) -> None:
        command = {"tool_input": {"command": "cd src && ls -l | head"}}
        read = {"tool_input": {"file_path": str(self.repo / "src/main.py")}}
        output = {"stdout": "-rw-r--r-- 1 dev dev 120 main.py\n" * 20, "stderr": ""}
        self.report("Before a command", self.tool_event("PreToolUse", "Bash", **command))
        self.report("After a command", self.tool_event("PostToolUse", "Bash", **command, tool_response=output))
        self.report("A read", self.tool_event("PostToolUse", "Read", **read))
        self.report("A first prompt", self.first_prompt)
        self.report("A first prompt, repeating a title", self.repeated_prompt)
        self.report("A later prompt", self.later_prompt)
        self.report("Start", self.start)
        self.report("End of a turn", lambda session, _: self.fire("Stop", session))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("home", type=Path)
    parser.add_argument("--keep", type=Path, help="keep the index in this folder between runs")
    args = parser.parse_args()
    with isolated(args.home, args.keep), tempfile.TemporaryDirectory() as folder:
        os.environ["CLAUDE_PLUGIN_ROOT"] = str(ROOT)
        repo = Path(folder, "repo")
        subprocess.run(["git", "init", "-q", "-b", "feature/retries", repo], check=True)
        busiest = max(results("projects"), key=lambda project: project["threads"])["project"]
        titles = [thread["title"] for thread in results("recent", "--project", busiest, "-n", str(ROUNDS))]
        seconds([CALLIMACHUS, "projects", "link", busiest, str(repo)])
        with core.lock("worker"):  # A worker would compete with the very runs being timed.
            hooks = Hooks(repo, titles)
            print(f"{'With no facts':<34}{'ms':>7}{'empty':>7}{'wall':>7}{'CPU':>7}")
            hooks.report_all()
            for number in range(RULES):
                triggers = (["--path", f"part{number}/**"], ["--command", f"tool{number} run*"], [])[number % 3]
                text = f"Always check step {number} of the release before a merge"
                seconds([CALLIMACHUS, "remember", "rule", text, *triggers], cwd=repo)
            print(f"\nWith {RULES} rules")
            hooks.report_all()
            facts = [{"id": f"{n:016x}", "kind": "decision", "text": f"Fact {n} on retries"} for n in range(500)]
            fact_files.change_fact_log(str(repo), "decision", facts)
            hooks.report("Start, with 500 more facts", hooks.start)
        if (log := core.cache_dir() / "hooks.log").exists():
            print(log.read_text())


if __name__ == "__main__":
    main()
