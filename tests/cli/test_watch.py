"""The watcher, as a process of its own."""

import json
import queue
import signal
import subprocess
import sys
import threading
import time

import pytest

from builders import Claude, Codex
from callimachus import core
from callimachus.cli import watch
from callimachus.store import index

SEVERAL_LOOKS = 0.4


class Watcher:
    def __init__(self, *words):
        command = [sys.executable, "-m", "callimachus", "watch", "--interval", "0.05", *words]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8")
        self.lines = queue.Queue()
        self.reader = threading.Thread(target=lambda: [self.lines.put(line) for line in self.process.stdout])
        self.reader.start()

    def line(self):
        return self.lines.get(timeout=60)

    def batch(self):
        return json.loads(self.line())

    def is_quiet(self):
        time.sleep(SEVERAL_LOOKS)
        return self.lines.empty() and self.process.poll() is None

    def stop(self, how):
        self.process.send_signal(how)
        self.reader.join(60)
        self.process.stdout.close()
        return self.process.wait(60)


@pytest.fixture
def start(home):
    Claude(home, "first").ask("walrus")
    started = []
    yield lambda *words: started.append(Watcher(*words)) or started[-1]
    for watcher in started:
        watcher.stop(signal.SIGTERM)


def test_it_follows_history_and_agents_that_appear_later(start, home, cli):
    watcher = start("--json")
    batch = watcher.batch()
    assert batch.keys() == {"schema_version", *watch.Batch.__annotations__}
    assert (batch["schema_version"], batch["threads_changed"], batch["messages_indexed"]) == (1, 1, 1)
    assert watcher.is_quiet()
    with core.lock("index", 0):  # Free while it idles; and now it has to outlast us.
        Codex(home, "second").ask("narwhal")
        assert watcher.is_quiet()
    assert watcher.batch()["messages_indexed"] == 1
    assert cli.found("narwhal", "--no-refresh") == ["second"]


def test_it_outlasts_a_damaged_cache_and_tells_a_lasting_fault_once(start, home, cli):
    watcher = start()
    assert "1 message in 1 thread" in watcher.line()
    core.replace_file(core.settings_path(), b"[exclude")
    assert "correct the file" in watcher.line()
    assert watcher.is_quiet()
    (index.folder() / "index.db").write_bytes(b"not a database" * 1000)
    core.settings_path().unlink()
    assert "in 1 thread" in watcher.line()
    assert cli.found("walrus", "--no-refresh") == ["first"]
    Claude(home, "first").raw(b"not json\n")
    assert "is not JSON" in watcher.line()
    assert watcher.is_quiet()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signals")
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_it_stops_cleanly(start, how):
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # A child inherits an ignored signal.
    watcher = start()
    signal.signal(signal.SIGINT, usual)
    watcher.line()
    assert watcher.stop(how) == 0
    assert watcher.lines.empty()


@pytest.mark.parametrize("interval", ["0", "-1", "soon", "nan", "inf"])
def test_a_bad_interval(cli, interval):
    result = cli.run("watch", f"--interval={interval}")
    assert (result.status, result.err.count("\n")) == (2, 1)
    assert "number of seconds" in result.err
