"""Write histories and repositories for tests."""

import gzip
import io
import json
import os
import shutil
import subprocess
import sys
import time
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

import processes
from callimachus import core
from callimachus.hosts.context.rules import REQUEST
from callimachus.store import index, worker_flags

ROOT = Path(__file__).resolve().parents[2]
SAMPLES = ROOT / "tests" / "samples"
OUTSIDE = Path(os.environ.get("TEST_DATA", ROOT.parent / "shared"))
COMMAND = [sys.executable, "-m", "callimachus"]


def outside_data(*parts):
    """Other people's files, which the repository may not hold. Tests that need them skip without them."""
    path = OUTSIDE.joinpath(*parts)
    if not path.exists():
        pytest.skip(f"{parts[0]} is not in the repository; set TEST_DATA to the folder that holds it")
    return path


def use_home(source, home):
    shutil.copytree(source, home, dirs_exist_ok=True, copy_function=shutil.copyfile)
    for folder in [home, *home.rglob("*/")]:
        folder.chmod(0o700)


class Log:
    def __init__(self, path, days_ago):
        self.path = path
        self.at = core.now() - int(days_ago * core.DAY)
        self.count = 0
        path.parent.mkdir(parents=True, exist_ok=True)

    def raw(self, data):
        with self.path.open("ab") as file:
            file.write(data if isinstance(data, bytes) else json.dumps(data).encode() + b"\n")
        return self

    def later(self, days):
        self.at += int(days * core.DAY)
        return self

    def tick(self):
        self.at += 1000
        self.count += 1
        return core.iso(self.at)


class Claude(Log):
    def __init__(self, home, name, cwd="/code/shop", days_ago=1, parent=None, branch="main"):
        folder = home / ".claude" / "projects" / "project"
        super().__init__((folder / parent / "subagents" if parent else folder) / f"{name}.jsonl", days_ago)
        self.name, self.last = name, None
        self.common = {"sessionId": parent or name, "cwd": str(cwd), "gitBranch": branch}

    def record(self, role, content, message=None, **extra):
        at, parent, self.last = self.tick(), self.last, f"{self.name}-{self.count}"
        message = {"role": role, "content": content, **(message or {})}
        record = {"type": role, "uuid": self.last, "parentUuid": parent, "timestamp": at, "message": message}
        return self.raw({**record, **self.common, **extra})

    def ask(self, text, **extra):
        return self.record("user", text, **extra)

    def say(self, text, reply=None, output=10, **extra):
        usage = {"input_tokens": 100, "output_tokens": output}
        message = {"id": reply or f"reply-{self.name}-{self.count}", "model": "claude-sonnet-4-5", "usage": usage}
        return self.record("assistant", [{"type": "text", "text": text}], message, **extra)

    def call(self, name, **arguments):
        self.pending = f"call-{self.name}-{self.count}"
        return self.record("assistant", [{"type": "tool_use", "id": self.pending, "name": name, "input": arguments}])

    def returns(self, output, failed=False):
        block = {"type": "tool_result", "tool_use_id": self.pending, "content": output, "is_error": failed}
        return self.record("user", [block])

    def run(self, command, output="", exit=0):
        return self.call("Bash", command=command).returns(f"Exit code {exit}\n" * bool(exit) + output, bool(exit))

    def edit(self, path, text="changed"):
        return self.call("Edit", file_path=str(path), old_string="", new_string=text).returns("Updated.")

    def fork(self, home, name):
        """As Claude Code does it: a copy under a new session id, which does not name its origin."""
        fork = Claude(home, name, self.common["cwd"])
        fork.at, fork.last = self.at + 5000, self.last
        fork.raw({"type": "queue-operation", "sessionId": name, "timestamp": fork.tick()})
        for line in self.path.read_bytes().splitlines():
            fork.raw({**json.loads(line), "sessionId": name})
        return fork


class Codex(Log):
    def __init__(self, home, name, cwd="/code/shop", days_ago=1, **meta):
        super().__init__(home / ".codex" / "sessions" / f"rollout-2026-01-01T00-00-00-{name}.jsonl", days_ago)
        self.total = 0
        self.record("session_meta", id=name, cwd=str(cwd), **meta)

    def record(self, kind, **payload):
        return self.raw({"timestamp": self.tick(), "type": kind, "payload": payload})

    def _speak(self, role, event, text):
        self.record("response_item", type="message", role=role, content=[{"type": "input_text", "text": text}])
        return self.record("event_msg", type=event, message=text)

    def ask(self, text):
        return self._speak("user", "user_message", text)

    def say(self, text):
        return self._speak("assistant", "agent_message", text)

    def spend(self, tokens):
        self.total += tokens
        info = {"total_token_usage": {"output_tokens": self.total}, "last_token_usage": {"output_tokens": tokens}}
        return self.record("event_msg", type="token_count", info=info)


def git(folder, *words):
    done = subprocess.run(["git", "-C", str(folder), *map(str, words)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def repository(folder, remote=None):
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init", "-q", "-b", "main")
    git(folder, "commit", "-q", "--allow-empty", "-m", "Start")
    if remote:
        git(folder, "remote", "add", "origin", remote)
    return folder


def wait_for_worker():
    """Block until no background pass is running or asked for.

    A worker that is still starting holds no lock yet, so it is waited for as a process. Where the system shows no
    processes, the loop looks again until that worker has the lock.
    """
    deadline = time.monotonic() + 120

    def is_asked_for():
        return worker_flags.flag("wanted").exists() or worker_flags.flag("starting").exists()

    while True:
        for pid, words in processes.of_this_test().items():
            if any(word.endswith(("callimachus.hosts.worker", "worker.py")) for word in words):
                processes.wait_for_end(pid, 120)
        if not is_asked_for():
            with core.lock("worker", 120):
                if not is_asked_for():
                    return
        assert time.monotonic() < deadline, "the worker never ran"


def delete_cache():
    shutil.rmtree(core.cache_dir())


def unpacked(name, data):
    """The bytes of a file, or of all the files in a backup, without their compression."""
    if name.endswith(".zip"):
        with zipfile.ZipFile(io.BytesIO(data)) as bundle:
            return b"\n".join(unpacked(inner, bundle.read(inner)) for inner in bundle.namelist())
    return gzip.decompress(data) if name.endswith(".gz") else data


def everything_stored():
    """Every byte that we keep, unpacked and in small letters, with each word of the full-text index."""
    files = [path for path in core.data_dir().parent.rglob("*") if path.is_file()]
    stored = [unpacked(path.name, path.read_bytes()) for path in files]
    with closing(index.open_index()) as db:
        for table in ("speech", "tools"):
            db.execute(f"CREATE VIRTUAL TABLE temp.words_{table} USING fts5vocab(main, {table}, row)")
            stored += [term.encode() for (term,) in db.execute(f"SELECT term FROM words_{table}")]
    return b"\n".join(stored).decode(errors="replace").lower()


def context(reply):
    """What a hook's reply gives the model, apart from the line at every start that asks it to record rules."""
    return reply.get("hookSpecificOutput", {}).get("additionalContext", "").removesuffix(REQUEST).removesuffix("\n")


def tree(folder):
    return {path: (path.lstat().st_mode, path.is_file() and path.read_bytes()) for path in folder.rglob("*")}


def holdings(cli):
    """What a user could tell apart: each thread's marks and texts, and the facts in force here."""
    threads = {t["native_id"]: (t["starred"], t["tags"], cli.texts(t["id"])) for t in cli.threads()}
    memory = cli("memory")
    return threads, sorted(fact["text"] for fact in memory["decisions"] + memory["gotchas"])
