"""The watcher: one look at a time, and as a process of its own."""

import json
import queue
import signal
import subprocess
import sys
import threading

import pytest

from builders import Claude, Codex
from callimachus import core
from callimachus.indexing.watch import Batch, Watcher
from callimachus.store import index


class WatchCommand:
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

    def stop(self, how):
        self.process.send_signal(how)
        self.reader.join(60)
        self.process.stdout.close()
        return self.process.wait(60)


@pytest.fixture
def start(home):
    Claude(home, "first").ask("walrus")
    started = []

    def start(*words):
        started.append(WatchCommand(*words))
        return started[-1]

    yield start
    for watcher in started:
        watcher.stop(signal.SIGTERM)


def test_a_look_tells_only_what_is_new_and_gives_way_to_another_indexer(home):
    faults = []
    watcher = Watcher(faults.append)
    Claude(home, "first").ask("walrus")
    assert watcher.look()["messages_indexed"] == 1
    assert watcher.look() is None
    with core.lock("index", 0):
        Codex(home, "second").ask("narwhal")
        assert watcher.look() is None
    assert watcher.look()["messages_indexed"] == 1
    assert faults == []


def test_a_lasting_fault_or_problem_is_told_once(home):
    faults = []
    watcher = Watcher(faults.append)
    for times_told in (1, 2):  # One that was mended and comes back is news again.
        core.replace_file(core.settings_path(), b"[exclude")
        assert [watcher.look(), watcher.look()] == [None, None]
        assert len(faults) == times_told
        core.settings_path().unlink()
        watcher.look()
    log = Claude(home, "first").ask("walrus").raw(b"not json\n")
    assert len(watcher.look()["problems"]) == 1
    assert watcher.look() is None
    log.ask("more")
    assert watcher.look()["problems"] == []


def test_it_follows_history_and_agents_that_appear_later(start, home, cli):
    watcher = start("--json")
    batch = watcher.batch()
    assert batch.keys() == {"schema_version", *Batch.__annotations__}
    assert (batch["schema_version"], batch["threads_changed"], batch["messages_indexed"]) == (1, 1, 1)
    with core.lock("index"):  # It lets go of the lock between looks.
        Codex(home, "second").ask("narwhal")
    assert watcher.batch()["messages_indexed"] == 1
    assert cli.found("narwhal", "--no-refresh") == ["second"]


def test_it_outlasts_bad_settings_and_a_damaged_cache(start, home, cli):
    watcher = start()
    assert "1 message in 1 thread" in watcher.line()
    core.replace_file(core.settings_path(), b"[exclude")
    assert "correct the file" in watcher.line()
    (index.folder() / "index.db").write_bytes(b"not a database" * 1000)
    core.settings_path().unlink()
    assert "in 1 thread" in watcher.line()
    assert cli.found("walrus", "--no-refresh") == ["first"]
    Claude(home, "first").raw(b"not json\n")
    assert "is not JSON" in watcher.line()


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
