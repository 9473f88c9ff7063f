"""The hooks, from their launch line down, beside a uv script that only imports what they must.

    uv run benchmarks/hooks.py HOME

HOME holds the history to index first, and is only read. HOME/truth.json gives the prompts as `long_queries`.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import uuid
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

from callimachus import core
from callimachus.store import fact_files
from harness import CALLIMACHUS, isolated, seconds

ROOT = Path(__file__).resolve().parents[1]
ROUNDS = 25


def ratio(baseline: list[str], event: str, cwd: Path, prompts: Sequence[str] = ("",)) -> str:
    line = json.loads((ROOT / "plugins/claude-code/hooks.json").read_text())["hooks"][event][0]["hooks"][0]["command"]
    rounds = []
    for _, prompt in zip(range(ROUNDS), cycle(prompts), strict=False):
        fields = {"prompt": prompt}
        payload = json.dumps({"hook_event_name": event, "session_id": str(uuid.uuid4()), "cwd": str(cwd), **fields})
        rounds.append((seconds(["sh", "-c", line], payload, cwd), seconds(baseline)))
    ours, floor = (statistics.median(times) for times in zip(*rounds, strict=True))
    return f"{ours:>7.3f}s{floor:>7.3f}s{ours / floor:>7.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("home", type=Path)
    parser.add_argument("--keep", type=Path, help="keep the index in this folder between runs")
    args = parser.parse_args()
    with isolated(args.home, args.keep), tempfile.TemporaryDirectory() as folder:
        os.environ["CLAUDE_PLUGIN_ROOT"] = str(ROOT)
        header = (ROOT / "plugins/claude-code/hook.py").read_text().partition('"""')[0]
        Path(folder, "floor.py").write_text(f"{header}import apsw, json, platformdirs\n")
        baseline = ["uv", "run", "--quiet", "--script", f"{folder}/floor.py"]
        repo = Path(folder, "repo")
        subprocess.run(["git", "init", "-q", "-b", "feature/retries", repo], check=True)
        listed = subprocess.run([CALLIMACHUS, "projects", "--json"], capture_output=True, check=True).stdout
        busiest = max(json.loads(listed)["results"], key=lambda project: project["threads"])
        seconds([CALLIMACHUS, "projects", "link", busiest["project"], str(repo)])
        with core.lock("worker"):  # A worker would compete with the very runs being timed.
            print(f"{'start, a digest':<22}{ratio(baseline, 'SessionStart', repo)}")
            prompts = json.loads((args.home / "truth.json").read_text()).get("long_queries", ["why did the hook fail"])
            print(f"{'a prompt':<22}{ratio(baseline, 'UserPromptSubmit', repo, prompts)}")
            print(f"{'end of a turn':<22}{ratio(baseline, 'Stop', repo)}")
            facts = [{"id": f"{n:016x}", "kind": "decision", "text": f"Fact {n} on retries"} for n in range(500)]
            fact_files.change_fact_log(str(repo), "decision", facts)
            print(f"{'start, 500 facts':<22}{ratio(baseline, 'SessionStart', repo)}")
        if (log := core.cache_dir() / "hooks.log").exists():
            print(log.read_text())


if __name__ == "__main__":
    main()
