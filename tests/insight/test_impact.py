"""`code impact`, `why` on a symbol, their MCP tools, and a hit's warning that its work is gone."""

import pytest

from builders import Claude, git
from callimachus.store import git as git_module
from callimachus.store import index
from mcp_client import call

SAVE = "def save(order):\n    journal = open_the_journal(order.shop)\n    return journal.append(order.as_line())\n"
LOAD = "def load(number):\n    return every_order_on_the_disk()[number]\n"
OTHERS = {
    "api.py": "from store import save\n\n\ndef checkout(cart):\n    save(cart.order)\n    save(cart.gift)\n",
    "web.py": "import api\n\n\ndef post(request):\n    return api.checkout(request.cart)\n",
    "main.py": "import web\n\nweb.post(None)\n",
    "image.py": "def thumbnail(picture):\n    picture.save()\n",
    "tests/test_api.py": "from api import checkout\n\n\ndef test_checkout():\n    checkout(None)\n",
}


@pytest.fixture
def shop(home, repo):
    """Two conversations wrote one function each of store.py, and the second wrote the whole file out again."""
    (repo / "tests").mkdir()
    for name, text in {"store.py": f"{SAVE}\n\n{LOAD}", **OTHERS}.items():
        (repo / name).write_text(text)
    Claude(home, "saver", repo, 3).ask("Keep orders in a journal").edit(repo / "store.py", SAVE).say("Saved.")
    Claude(home, "loader", repo, 2).ask("Read them back").edit(repo / "store.py", SAVE + LOAD).say("Loaded.")
    git(repo, "add", "-A")
    git(repo, "commit", "-qm", "Keep orders")
    return repo


def reached(found):
    return [(caller["name"], caller["path"], caller["line"], caller["depth"]) for caller in found["results"]]


def test_impact_gives_callers_to_a_depth_with_tests_facts_and_threads(cli, shop):
    cli("remember", "gotcha", "`checkout()` in api.py must stay idempotent")
    cli("remember", "gotcha", "`load()` in store.py reads every order")
    found = cli("code", "impact", "save")
    assert reached(found) == [
        ("checkout", "api.py", 5, 1),
        ("post", "web.py", 5, 2),
        ("test_checkout", "tests/test_api.py", 5, 2),
    ]
    assert [test["name"] for test in found["tests"]] == ["test_checkout"]
    assert [fact["text"] for fact in found["facts"]] == ["`checkout()` in api.py must stay idempotent"]
    assert [(thread["native_id"], thread["on"]) for thread in found["threads"]] == [("saver", "save")]
    assert reached(cli("code", "impact", "save", "--depth", "9"))[-1] == ("(top level)", "main.py", 3, 3)
    shown = cli.run("code", "impact", "save").out
    assert all(
        part in shown for part in ("api.py:5", "Tests (1)", "idempotent", "Keep orders", "types are not resolved")
    )


def test_the_impact_of_a_file(cli, shop):
    cli("remember", "gotcha", "`load()` in store.py reads every order")
    found = cli("code", "impact", "store.py", "--depth", "1")
    assert reached(found) == [("checkout", "api.py", 5, 1)]
    assert len(found["facts"]) == 1
    assert [thread["native_id"] for thread in found["threads"]] == ["loader", "saver"]
    assert "is not a file" in cli.run("code", "impact", "src/absent.py").err


def test_calls_in_a_circle_end(cli, repo):
    (repo / "a.py").write_text("def ping():\n    pong()\n\n\ndef pong():\n    ping()\n")
    assert reached(cli("code", "impact", "ping", "--depth", "50")) == [("pong", "a.py", 6, 1)]


def test_why_credits_a_symbol_to_the_thread_that_first_wrote_it(cli, shop):
    for place, writer in (("save", "saver"), ("store.py:load", "loader"), ("store.save", "saver")):
        found = cli("why", place)
        assert found["results"][0]["native_id"] == writer
        assert [commit["subject"] for commit in found["commits"]] == ["Keep orders"]
    assert found["results"][0]["exchange"]["prompt"]["text"] == "Keep orders in a journal"
    assert "store.py:1-3 save" in cli.run("why", "save").out
    assert call("threads_for_file", path="store.py", symbol="load")["results"][0]["native_id"] == "loader"


def test_why_names_the_choices_and_knows_uncommitted_code(cli, shop):
    (shop / "cache.py").write_text("def save():\n    pass\n")
    assert "cache.py:save or store.py:save" in cli.run("why", "save").err
    assert cli("why", "cache.py:save")["commits"] == []
    assert "did you mean save" in cli.run("why", "savee").err
    assert cli.run("why", "store.py").status == 2


def test_one_tool_serves_all_four(shop):
    def names(action, target):
        return [each["name"] for each in call("code_graph", action=action, target=target)["results"]]

    assert names("outline", "store.py") == ["save", "load"]
    assert names("callers", "checkout") == ["post", "test_checkout"]
    assert names("callees", "post") == ["checkout"]
    assert names("impact", "save") == ["checkout", "post", "test_checkout"]
    assert "`depth`" in call("code_graph", action="impact", target="save", depth=0)
    assert "use outline" in call("code_graph", action="draw", target="save")
    assert "is outside" in call("code_graph", action="outline", target=__file__)


def test_a_hit_warns_only_once_its_own_work_is_gone(cli, shop):
    def changed():
        return cli("search", "journal")["results"][0]["changed_files"]

    (shop / "store.py").write_text(f"import os\n\n\n{SAVE}")
    assert changed() == []
    (shop / "store.py").write_text("def save(order):\n    return database.insert(order)\n")
    assert changed() == ["store.py"]


def test_git_is_asked_about_a_hit_again_only_after_a_change(cli, shop, monkeypatch):
    def changed():
        asked.clear()
        return cli("search", "keep orders journal")["results"][0]["changed_files"]

    asked, run = [], git_module.run
    monkeypatch.setattr(git_module, "run", lambda *words, **options: asked.append(words) or run(*words, **options))
    (shop / "store.py").write_text("def save(order):\n    return database.insert(order)\n")
    assert changed() == ["store.py"]
    assert asked
    assert (changed(), asked) == (["store.py"], [])
    # Now git says that the file was like this before the conversation, though the file itself is untouched.
    git(shop, "commit", "-qa", "--amend", "--no-edit", "--date=2020-01-01T00:00:00Z")
    assert changed() == []
    (index.folder() / "lost-work.json").write_text('[["torn')
    assert changed() == []


def test_tests_in_callbacks_are_listed(cli, repo):
    (repo / "store.ts").write_text("export function save() {}\n")
    for number in range(42):
        (repo / f"{number:02}.test.ts").write_text('import { save } from "./store";\nit("saves", () => save());\n')
    tests = cli("code", "impact", "save")["tests"]
    assert (len(tests), tests[0]) == (42, {"name": "(top level)", "path": "00.test.ts", "line": 2, "owner": None})
    shown = cli.run("code", "impact", "save")
    assert all(part in shown.out for part in ("Tests (42)", "00.test.ts  line 2", "2 more files"))
    assert "raise -n" not in shown.out + shown.err


def test_the_callers_that_are_left_out_do_not_count_the_listed_tests(cli, shop):
    shown = cli.run("code", "impact", "save", "-n", 1)
    assert "1 more caller: raise -n" in shown.out + shown.err
    assert "2 more callers" in cli("code", "impact", "save", "-n", 1)["notice"]


def test_a_file_that_is_not_indexed_is_not_said_to_have_no_callers(cli, shop):
    (shop / "client.py").write_text("# Code generated by a tool. DO NOT EDIT.\ndef fetch():\n    pass\n")
    (shop / "app.py").write_text("from client import fetch\n\nfetch()\n")
    assert "not in the symbol index" in cli.run("code", "impact", "client.py").err
    assert cli("code", "callers", "fetch")["results"][0]["reason"] == "no indexed file defines it"


@pytest.mark.parametrize("words", [("callers", "test_api.py"), ("impact", "test_api.py"), ("callees", "test_api.py:5")])
def test_a_file_that_is_given_as_a_name_is_recognised(words, cli, shop):
    assert "code outline tests/test_api.py" in cli.run("code", *words).err


def test_every_choice_that_why_offers_can_be_made(cli, repo):
    (repo / "old").mkdir()
    for path in ("store.py", "old/store.py"):
        (repo / path).write_text("def save():\n    pass\n\n\nclass Store:\n    def save(self):\n        pass\n")
    choices = cli.run("why", "save").err.strip().partition("such as ")[2].split(" or ")
    assert len(choices) == 4
    assert [f"{found['path']}:{found['symbol']}" for found in (cli("why", choice) for choice in choices)] == choices


def test_a_place_may_be_written_as_other_commands_and_agents_write_it(home, cli, shop, monkeypatch):
    assert cli("code", "callers", f"{shop}/store.py:save")["results"][0]["name"] == "checkout"
    assert cli("why", "store.py:2-3")["line"] == 2
    monkeypatch.chdir(home)
    assert cli("code", "callers", "checkout", "--project", "shop")["results"][0]["name"] == "post"
    assert "no project is called" in cli.run("code", "callers", "checkout", "--project", "shpo").err


def test_a_fact_that_a_search_mentions_says_that_its_code_is_gone(cli, shop):
    cli("remember", "gotcha", "image.py leaks thumbnails")
    assert "gone since" not in cli("search", "leaks thumbnails")["notice"]
    git(shop, "rm", "-q", "image.py")
    cli("gotchas")
    assert "leaks thumbnails” [gone since: image.py]" in cli("search", "leaks thumbnails")["notice"]
