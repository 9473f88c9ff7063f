"""How often the prompt hook cites a right thread for a task, and how often it speaks when it should not.

uv run benchmarks/prompt_recall.py QUESTIONS.json HOME
"""

import argparse
import json
from collections import Counter
from contextlib import closing
from pathlib import Path

from callimachus.hosts.hooks.events import answer
from callimachus.indexing.refresh import refresh
from callimachus.store import index, thread_rows
from harness import isolated


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("questions", type=Path)
    parser.add_argument("home", type=Path)
    args = parser.parse_args()
    if not args.questions.exists() or not args.home.is_dir():
        print("skipped: the questions or the history are missing; docs/benchmarks.md says what they are")
        return
    data = json.loads(args.questions.read_text())
    with isolated(args.home):
        refresh()
        with closing(index.open_index()) as db:
            threads = {thread.native_id: thread for thread in thread_rows.shown(db)}

        def context(prompt: str, cwd: str) -> str:
            event = {"hook_event_name": "UserPromptSubmit", "session_id": prompt, "cwd": cwd, "prompt": prompt}
            return json.dumps(answer("claude-code", None, event, None) or "").strip('"')

        outcomes = Counter()
        for task in (question for question in data["questions"] if question["kind"] == "task"):
            said = context(task["query"], threads[task["threads"][0]].cwd)
            right = any(threads[native].id[:8] in said for native in task["threads"])
            if right:
                outcomes["right"] += 1
            else:
                outcomes["wrong" if said else "silent"] += 1
        [(commonest, _)] = Counter(thread.cwd for thread in threads.values()).most_common(1)
        fired = sum(bool(context(negative["prompt"], commonest)) for negative in data["negatives"])
    print(f"tasks: {dict(outcomes)}\nnegatives: fired on {fired} of {len(data['negatives'])}")


if __name__ == "__main__":
    main()
