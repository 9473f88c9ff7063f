"""A small made-up history, written out as the agents would write it, in a home that is then thrown away."""

from __future__ import annotations

import os
import tempfile
import tomllib
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

from callimachus import core, sources
from callimachus.core import FactLine
from callimachus.sources.demo_logs import WRITERS
from callimachus.store import fact_files

_HOUR = 3_600_000


@contextmanager
def throwaway_home() -> Iterator[Path]:
    """Run with the demo's home as the user's and its repository as the working folder."""
    saved = dict(os.environ)
    with tempfile.TemporaryDirectory(prefix="callimachus-demo-", ignore_cleanup_errors=True) as folder:
        home = Path(folder).resolve()
        for name in saved:
            if name in sources.variables() or name.startswith(("XDG_", "CALLIMACHUS_", "CLAUDE_", "CODEX_")):
                del os.environ[name]
        os.environ.update(HOME=str(home), USERPROFILE=str(home), CALLIMACHUS_HOME=str(home / "callimachus"))
        try:
            with chdir(_write_history(home)):
                yield home
        finally:
            os.environ.clear()
            os.environ.update(saved)


def _write_history(home: Path) -> Path:
    """Write the files, threads and facts of history.toml, and return the repository that they are about."""
    repository = home / "shop"
    for name in ("objects", "refs"):
        (repository / ".git" / name).mkdir(parents=True)
    (repository / ".git" / "HEAD").write_text("ref: refs/heads/main\n")
    script = tomllib.loads(Path(__file__).with_name("history.toml").read_text("utf-8"))
    for path, text in script["files"].items():
        core.replace_file(repository / path, text.encode())
    for thread in script["thread"]:
        start = core.now() - thread["days_ago"] * core.DAY - _HOUR
        name, records = WRITERS[thread["source"]](thread, str(repository), start)
        core.replace_file(home / name, b"".join(map(core.json_line, records)))
    threads = {thread["id"]: thread for thread in script["thread"]}
    for fact in script["fact"]:
        fact_files.change_fact_log(str(repository), fact["kind"], [_fact_line(fact, threads[fact["thread"]])])
    return repository


def _fact_line(fact: core.Json, thread: core.Json) -> FactLine:
    return {
        "id": core.fact_id(fact["kind"], fact["text"], None),
        "kind": fact["kind"],
        "origin": "agent",
        "text": fact["text"],
        "rationale": fact["because"],
        "agent": thread["source"],
        "thread": core.thread_id(thread["source"], thread["id"]),
        "at": core.iso(core.now() - thread["days_ago"] * core.DAY),
    }
