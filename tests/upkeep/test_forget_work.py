"""The work of forgetting grows in step with the number of threads."""

import sys
from collections import Counter

import pytest

from builders import Claude
from callimachus import core
from callimachus.indexing import pool

SIZES = (10, 60, 110)


@pytest.fixture
def work(monkeypatch):
    """Counts SQLite's instructions, in tens. All indexing stays in this process."""
    work, connect = Counter(), core.connect

    def count():
        work["sql"] += 1
        return False

    def counting(*arguments):
        db = connect(*arguments)
        db.set_progress_handler(count, 10)
        return db

    monkeypatch.setattr(core, "connect", counting)
    monkeypatch.setattr(pool, "_WORTH_WORKERS", float("inf"))
    return work


def write_history(home, threads):
    for number in range(threads):
        log = Claude(home, f"t{number}", days_ago=9).ask(f"question {number}")
        log.fork(home, f"fork{number}").ask("own words")
        log.later(8).ask("later").raw({"type": "summary", "summary": "A title", "leafUuid": log.last})


@pytest.mark.parametrize("excluded", [False, True])
@pytest.mark.parametrize("words", [["--project", "/code/shop"], ["--until", "5"]])
def test_each_further_thread_costs_the_same(words, excluded, work, tmp_path, cli, monkeypatch):
    def count_call(_frame, _event, _argument):
        work["calls"] += 1

    totals = []
    for threads in (1, *SIZES):  # The first run pays for the imports.
        home = tmp_path / f"home-{threads:03}"
        for variable, value in (("HOME", home), ("USERPROFILE", home), ("CALLIMACHUS_HOME", home / "state")):
            monkeypatch.setenv(variable, str(value))
        write_history(home, threads)
        cli("index")
        if excluded:
            cli("config", "set", "exclude.projects", "/code/shop")
            cli("index")
        work.clear()
        sys.setprofile(count_call)
        try:
            printed = cli.run("forget", *words, "--yes").out
        finally:
            sys.setprofile(None)
        assert printed.count("question") + printed.count("own words") + printed.count("A title") == 2 * threads
        totals.append(work.copy())
    _, small, middle, large = totals
    for kind in ("calls", "sql"):
        assert 0 < large[kind] - middle[kind] <= 1.1 * (middle[kind] - small[kind]), (kind, totals)
