import io
import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import closing, redirect_stderr, redirect_stdout
from datetime import datetime, timedelta
from itertools import count
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from builders import ROOT, repository, wait_for_worker
from callimachus import core
from callimachus.cli import main
from callimachus.cli.table import COMMANDS
from callimachus.hosts.hooks import events
from callimachus.search.semantic import model
from callimachus.store import index, worker_flags
from conformity import conform
from real_agents import Agents

settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

# Everything else goes, so that no test can meet a real agent's folders, keys or settings.
KEPT = ("PATH", "LANG", "LC_", "TMPDIR", "TEMP", "SYSTEMROOT", "COMSPEC", "CI", "PYTEST_", "UV_", "HF_HUB_", "SSL_")
KEPT += ("REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "TEST_")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    home = tmp_path.resolve() / "home of Zoë"
    home.mkdir()
    for name in list(os.environ):
        if not name.startswith(KEPT):
            monkeypatch.delenv(name)
    git = {f"GIT_{who}_{what}": "dev@example.com" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
    folders = {"HOME": home, "USERPROFILE": home, "CALLIMACHUS_HOME": tmp_path.resolve() / "state"}
    for name, value in {**git, **folders, "GIT_CONFIG_NOSYSTEM": "1"}.items():
        monkeypatch.setenv(name, str(value))
    if hasattr(time, "tzset"):
        time.tzset()  # TZ has just been cleared.
    monkeypatch.chdir(home)
    return home


class Clock:
    """The product's clock in this process, set to a local time. It goes on running from there."""

    def __init__(self):
        self.real_now, self.offset = core.now, 0

    def now(self):
        return self.real_now() + self.offset

    def set(self, moment):
        self.offset = int(datetime.fromisoformat(moment).timestamp() * 1000) - self.real_now()

    def advance(self, **span):
        self.offset += int(timedelta(**span).total_seconds() * 1000)


@pytest.fixture
def clock(monkeypatch):
    """For every test whose result depends on the date, or that needs time to pass."""
    clock = Clock()
    monkeypatch.setattr(core, "now", clock.now)
    return clock


class Result(NamedTuple):
    status: int
    out: str
    err: str


class Cli:
    """Runs the command in this process. Calling it gives the JSON of a run that must succeed.

    Whatever it prints for --json is held to the command's schema.
    """

    def run(self, *words, stdin=""):
        out, err, saved = io.StringIO(), io.StringIO(), sys.stdin
        sys.stdin = io.StringIO(stdin)
        try:
            with redirect_stdout(out), redirect_stderr(err):
                status = main([str(word) for word in words])
        finally:
            sys.stdin = saved
        if "--json" in words:
            conform(next((word for word in words if word in COMMANDS), ""), out.getvalue())
        return Result(status, out.getvalue(), err.getvalue())

    def __call__(self, command, *words):
        result = self.run(command, "--json", *words)
        assert result.status == 0, result.err
        data = json.loads(result.out)
        assert data["schema_version"] == 1
        return data

    def found(self, *words):
        """The native ids that a search finds, best first."""
        return [hit["native_id"] for hit in self("search", *words)["results"]]

    def messages(self, thread, role=None):
        return [m for m in self("cat", thread)["messages"] if role in (None, m["role"])]

    def texts(self, thread, role=None):
        return [m["text"] for m in self.messages(thread, role) if not m.get("abandoned")]

    def threads(self):
        return self("recent", "--subagents", "-n", 1000)["results"]


@pytest.fixture
def cli():
    return Cli()


@pytest.fixture
def repo(home, monkeypatch):
    """A repository that is also the working folder."""
    monkeypatch.chdir(repository(home / "shop"))
    return home / "shop"


@pytest.fixture
def db():
    with closing(index.open_index()) as db:
        yield db


@pytest.fixture(scope="session")
def uv_cache():
    if not shutil.which("uv"):
        pytest.skip("uv is not installed")
    return subprocess.run(["uv", "cache", "dir"], capture_output=True, text=True, check=True).stdout.strip()


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    return tmp_path_factory.mktemp("models")


@pytest.fixture
def with_model(models):
    """The real embedding model, downloaded once for the session. Outside CI a test skips if it cannot be."""
    core.private_dir(core.cache_dir()).joinpath("models").symlink_to(models)
    try:
        model.load(download=True)
    except core.Failure as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))


@pytest.fixture
def uv(uv_cache, monkeypatch):
    """Lets uv find its downloads and a Python from the throwaway home."""
    monkeypatch.setenv("UV_CACHE_DIR", uv_cache)
    monkeypatch.setenv("UV_PYTHON", os.path.realpath(sys.executable))


@pytest.fixture
def fire(repo, monkeypatch):
    """Answers an event in this process, and counts the workers that would have started."""
    sessions = count()

    def fire(name="SessionStart", host="claude-code", **fields):
        payload = {"hook_event_name": name, "session_id": f"s{next(sessions)}", "cwd": str(repo), **fields}
        return events.answer(host, None, payload, None) or {}

    fire.workers = []
    monkeypatch.setattr(worker_flags, "_detach", fire.workers.append)
    return fire


@pytest.fixture
def agents(home, repo, tmp_path, uv):
    agents = Agents(tmp_path, "claude", "codex")
    plugin = home / "plugin"
    for part in ("plugins", "skills", "shared", ".claude-plugin", ".codex-plugin", ".agents"):
        shutil.copytree(ROOT / part, plugin / part, ignore=shutil.ignore_patterns("__pycache__"))
    (home / ".codex").mkdir()
    agents.run("claude", "plugin", "validate", "--strict", plugin)
    for program, verb in (("claude", "install"), ("codex", "add")):
        agents.run(program, "plugin", "marketplace", "add", plugin)
        agents.run(program, "plugin", verb, "callimachus@callimachus")
    copies = {"claude-code": plugin, "codex": next(home.glob(".codex/plugins/cache/*/*/*"))}
    for host, root in copies.items():
        for script in (f"{host}/hook.py", f"{host}/server.py", "worker.py"):
            subprocess.run(["uv", "sync", "-q", "--script", root / "plugins" / script], check=True)
    agents.plugin = plugin
    yield agents
    wait_for_worker()
