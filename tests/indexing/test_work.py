"""Catching up takes work in step with what is new, and still misses nothing."""

import json
import os
import shutil
from collections import Counter

import pytest

from builders import Claude, Codex, repository
from callimachus import core
from callimachus.indexing.refresh import refresh
from callimachus.sources import contract
from callimachus.store import index
from callimachus.threads import grouping

FAILURE = "ModuleNotFoundError: No module named 'ledger'"


@pytest.fixture
def work(monkeypatch):
    """Counts SQLite's instructions, the items that are listed, and the times that all threads are grouped."""
    work = Counter()

    def counted(name, function):
        def counting(*arguments):
            work[name] += 1
            return function(*arguments)

        return counting

    def connect(*arguments, connect=core.connect):
        db = connect(*arguments)
        db.set_progress_handler(counted("sql", bool), 1)
        return db

    monkeypatch.setattr(core, "connect", connect)
    monkeypatch.setattr(contract, "Item", counted("items", contract.Item))
    monkeypatch.setattr(grouping, "derive", counted("groupings", grouping.derive))
    return work


def projects(cli):
    return {thread["native_id"]: thread["project"] for thread in cli.threads()}


@pytest.mark.parametrize("is_here", [True, False])
def test_a_new_thread_costs_the_same_however_many_others_there_are(is_here, home, work):
    shop = repository(home / "shop", "git@example.com:team/shop.git") if is_here else "/code/shop"
    Codex(home, "first", shop).ask("hello")
    costs = []
    for turn, others in enumerate((5, 100)):
        for number in range(others):
            Claude(home, f"other{turn}-{number}", f"/code/other{number % 3}").ask("go").run("make", FAILURE, exit=1)
        refresh()
        work.clear()
        log = Codex(home, f"new{turn}", shop).ask("hello")
        log.record("response_item", type="function_call", name="shell", call_id="1", arguments='{"cmd": "make test"}')
        log.record("response_item", type="function_call_output", call_id="1", output="ok")
        assert refresh()["threads_changed"] == 1
        assert (work["groupings"], work["items"]) == (0, turn + 2)
        costs.append(work["sql"])
    assert costs[1] < 1.1 * costs[0]


def test_with_nothing_new_no_item_is_listed(home, work):
    Claude(home, "one").ask("alpha")
    Codex(home, "two").ask("beta")
    refresh()
    work.clear()
    assert refresh()["items_read"] == 0
    assert work["items"] == 0


def test_an_old_file_that_grows_shows_in_the_next_search(home, cli):
    old = Claude(home, "old", days_ago=400).ask("alpha")
    Claude(home, "helper", parent="old").ask("beta")
    os.utime(old.path, (0, 0))
    cli("index")
    old.ask("gamma")
    os.utime(old.path, (0, 0))
    assert len(cli.found("gamma")) == 1


def test_a_new_title_shows_though_no_rollout_has_changed(home, cli):
    name = "0199a1b2-0000-7000-8000-000000000001"
    log = Codex(home, name).ask("alpha")
    log.path.rename(log.path.with_name(f"rollout-2026-01-01T00-00-00-{name}.jsonl"))
    cli("index")
    (home / ".codex/session_index.jsonl").write_text(json.dumps({"id": name, "thread_name": "Gift wrap"}) + "\n")
    assert [thread["title"] for thread in cli.threads()] == ["Gift wrap"]


def test_only_the_items_of_a_deleted_folder_are_dropped(home, db):
    kept = Claude(home, "one").ask("alpha")
    gone = Claude(home, "helper", parent="one").ask("beta")
    refresh()
    shutil.rmtree(gone.path.parent)
    refresh()
    assert index.column(db, "SELECT path FROM items") == [str(kept.path)]


def test_a_thread_that_joined_has_the_project_that_grouping_gives(home, cli, work):
    shop = repository(home / "shop", "git@example.com:team/shop.git")
    folders = [shop, shop / "src", "/code/gone", home / "plain"]
    for folder in (shop / "src", home / "plain"):
        folder.mkdir()
    for turn in range(2):
        work.clear()
        for number, folder in enumerate(folders):
            Claude(home, f"t{turn}-{number}", folder).ask("hello")
        joined = projects(cli)
    assert work["groupings"] == 0
    cli("index", "--rebuild")
    assert projects(cli) == joined


def test_all_are_grouped_for_a_new_folder_a_clue_or_after_an_hour(home, clock, work):
    Claude(home, "one").ask("hello")
    refresh()
    Claude(home, "two", "/code/elsewhere").ask("hello")
    refresh()
    Claude(home, "three").ask("push").run("git push", "To git@example.com:team/shop.git\n * [new branch]  a -> a\n")
    refresh()
    clock.advance(hours=2)
    Claude(home, "four", "/code/elsewhere").ask("hello")
    refresh()
    assert work["groupings"] == 4
