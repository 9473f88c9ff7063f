"""A fact knows what has become of the code that it names."""

import json
import subprocess
import sys

import pytest

from builders import context, git
from callimachus import core
from callimachus.hosts import agents, worker
from callimachus.hosts.hooks.quick_look import is_uneventful
from callimachus.memory import scope, view
from callimachus.memory.anchors import judging
from facts import commit, decide

CHARGE = "def charge_card(amount):\n    return amount * 100\n"
REFUND = "def refund(amount):\n    return -amount\n"
NOTES = "".join(f"Step {number} of the release is number {number * 7}.\n" for number in range(40))
LOG = ".callimachus/memory/decisions.jsonl"


@pytest.fixture(autouse=True)
def code(repo):
    (repo / "billing.py").write_text(CHARGE + REFUND)
    (repo / "notes.md").write_text(NOTES)
    commit(repo)


@pytest.fixture
def anchors(cli):
    return lambda: [tuple(anchor.values()) for fact in cli("decisions")["results"] for anchor in fact["anchors"]]


def test_a_symbol_is_followed_through_every_state(repo, cli, anchors):
    recorded = cli("remember", "decision", "charge_card in billing.py takes cents")
    assert recorded["anchors"] == [{"symbol": "charge_card", "path": "billing.py", "state": "intact"}]
    (repo / "billing.py").write_bytes(b"def charge_card(amount,):\r\n  # Cents.\r\n  return (amount*100)\r\n")
    assert anchors() == [("charge_card", "billing.py", "intact")]
    (repo / "billing.py").write_text(CHARGE.replace("100", "10"))
    assert anchors() == [("charge_card", "billing.py", "changed")]
    assert "changed since: charge_card" in cli.run("check", "cents").out
    (repo / "billing.py").write_text(REFUND)
    assert anchors() == [("charge_card", "billing.py", "gone")]
    (repo / "cards.py").write_text(CHARGE)
    assert anchors() == [("charge_card", "cards.py", "moved")]
    assert "since" not in cli.run("check", "cents").out
    (repo / "cards.py").write_text(CHARGE.replace("100", "10"))
    assert anchors() == [("charge_card", "cards.py", "changed")]
    with view.opened(scope.at(str(repo))) as memory:
        asked = [("cards.py", None), ("cards.py", "charge_card"), ("cards.py", "charge"), ("billing.py", None)]
        assert [len(memory.anchored_to(*each)) for each in asked] == [1, 1, 0, 0]


@pytest.mark.parametrize(
    ("text", "symbols"),
    [
        ("Never refund twice", []),
        ("Call `refund` once", ["refund"]),
        ("Call refund() once", ["refund"]),
        ("charge_card takes cents", []),
        ("charge_card in old.py takes cents", ["charge_card"]),
        ("billing.charge_card takes cents", ["charge_card"]),
        ("old.py:charge_card takes cents", ["charge_card"]),
    ],
)
def test_only_a_name_that_means_one_symbol_anchors(repo, cli, anchors, text, symbols):
    (repo / "old.py").write_text(CHARGE)
    decide(cli, text)
    assert [symbol for symbol, _, _ in anchors()] == symbols


@pytest.mark.parametrize("name", ["übertrage_daten", "保存"])
def test_a_name_need_not_be_english(repo, cli, anchors, name):
    (repo / "other.py").write_text(f"def {name}(): pass", encoding="utf-8")
    decide(cli, f"Call {name}() once")
    assert anchors() == [(name, "other.py", "intact")]


@pytest.mark.parametrize(
    ("text", "symbol"),
    [("Till#open! raises", "Till.open!"), ("`Till#open` does not", "Till.open"), ("Mind charge_card!", "charge_card")],
)
def test_a_mark_after_a_name_is_part_of_it_if_the_code_says_so(repo, cli, anchors, text, symbol):
    (repo / "till.rb").write_text("class Till\n  def open; end\n  def open!; end\nend\n")
    decide(cli, text)
    assert [found for found, _, _ in anchors()] == [symbol]


def test_a_syntax_error_does_not_make_its_neighbours_gone(repo, cli, anchors):
    decide(cli, "Call refund() once")
    broken = "def charge_card(amount):\n    cents = (100\n    return amount * cents\n"
    (repo / "billing.py").write_text(broken + REFUND)
    assert anchors() == [("refund", "billing.py", "intact")]
    (repo / "billing.py").write_text(broken)
    assert anchors() == [("refund", "billing.py", "gone")]


def test_a_namesake_is_not_taken_for_the_new_place(repo, cli, anchors):
    (repo / "old.py").write_text(CHARGE)
    decide(cli, "charge_card in old.py takes cents")
    (repo / "old.py").unlink()
    assert anchors() == [("charge_card", "old.py", "gone")]


def test_a_file_changes_only_when_it_is_rewritten(repo, cli, anchors):
    decide(cli, "Releases go by the list", "--path", "notes.md")
    (repo / "notes.md").write_text(NOTES + "One more step.")
    assert anchors() == [(None, "notes.md", "intact")]
    (repo / "notes.md").write_text("Ask Ada.")
    assert anchors() == [(None, "notes.md", "changed")]


def test_a_path_that_is_said_again_in_short_is_one_anchor(repo, cli, anchors):
    (repo / "docs").mkdir()
    (repo / "docs/notes.md").write_text("Ask Ada.")
    decide(cli, "In docs/ only docs/notes.md counts, so keep that notes.md short")
    assert anchors() == [(None, "docs/notes.md", "intact")]


def test_a_shallow_clone_agrees(home, repo, cli, anchors, monkeypatch):
    decide(cli, "charge_card and `refund` follow notes.md")
    git(repo, "mv", "notes.md", "release.md")
    (repo / "release.md").write_text(NOTES + "One more step.")
    (repo / "billing.py").write_text(REFUND.replace("-", "+"))
    commit(repo)
    ours = anchors()
    assert [state for _, _, state in ours] == ["gone", "changed", "moved"]
    git(home, "clone", "-q", "--depth=1", repo.as_uri(), "theirs")
    monkeypatch.chdir(home / "theirs")
    monkeypatch.setenv("CALLIMACHUS_HOME", str(home / "teammate"))
    assert anchors() == ours


def test_an_older_fact_is_anchored_as_of_its_date(repo, anchors, monkeypatch):
    for year, factor in ((2031, "10"), (2033, "1")):
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"{year}-01-01T00:00:00Z")
        (repo / "billing.py").write_text(CHARGE.replace("100", factor))
        commit(repo)
    lines = "".join(
        json.dumps({"text": f"charge_card in {year}", "at": f"{year}-01-01"}) + "\n" for year in (2032, 2034)
    )
    (repo / LOG).parent.mkdir(parents=True)
    (repo / LOG).write_text(lines)
    assert [state for _, _, state in anchors()] == ["intact", "changed"]
    assert (repo / LOG).read_text() == lines


def test_recording_does_not_wait_for_an_anchor(repo, cli, anchors, monkeypatch):
    monkeypatch.setattr(judging, "WHILE_RECORDING", 0)
    assert cli("remember", "decision", "charge_card takes cents")["anchors"] == []
    assert anchors() == [("charge_card", "billing.py", "intact")]


@pytest.mark.parametrize("bad", [7, [7], [{"path": "../secret", "hash": ""}], [{"path": "a", "hash": "", "symbol": 1}]])
def test_bad_anchors_are_passed_over(repo, cli, bad):
    (repo / LOG).parent.mkdir(parents=True)
    (repo / LOG).write_text(json.dumps({"text": "Use cents", "anchors": bad}))
    assert [fact["anchors"] for fact in cli("decisions")["results"]] == [[]]


def test_a_fact_that_was_reworded_by_hand_loses_the_symbols_that_it_no_longer_names(repo, cli, anchors):
    line = {"text": "Call refund() once", "anchors": [{"symbol": "charge", "path": "billing.py", "hash": "0"}]}
    line["anchors"].append({"symbol": "refund", "path": "billing.py", "hash": ""})
    (repo / LOG).parent.mkdir(parents=True)
    (repo / LOG).write_text(json.dumps(line))
    assert anchors() == []


def test_hooks_use_cached_verdicts_and_are_right_after_a_switch(repo, cli, fire):
    decide(cli, "charge_card takes cents")
    commit(repo)
    git(repo, "checkout", "-qb", "other")
    (repo / "billing.py").write_text(CHARGE.replace("100", "10"))
    commit(repo)
    assert "since:" not in context(fire())
    worker.one_round()
    assert "[changed since: charge_card]" in context(fire())
    git(repo, "checkout", "-q", "-")
    assert "since:" not in context(fire())
    git(repo, "checkout", "-q", "other")
    assert "[changed since: charge_card]" in context(fire())


def test_a_hook_tells_a_deleted_file_from_a_renamed_one(repo, cli, fire):
    decide(cli, "charge_card follows notes.md")
    git(repo, "mv", "billing.py", "cards.py")
    git(repo, "mv", "notes.md", "release.md")
    assert "since:" not in context(fire())
    git(repo, "rm", "-qf", "cards.py", "release.md")
    assert "[gone since: charge_card, notes.md]" in context(fire())


def test_hooks_load_no_parser():
    modules = ", ".join(f"callimachus.hosts.context.{name}" for name in ("at_tool", "briefing", "recall"))
    script = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "ast_grep_py" not in loaded


def test_a_fact_arrives_with_the_present_file_of_its_symbol(repo, cli, fire):
    def read(name):
        call = {"tool_name": "Read", "tool_input": {"file_path": str(repo / name)}, "session_id": name}
        payload = {"hook_event_name": "PostToolUse", "cwd": str(repo), **call}
        return "" if is_uneventful(agents.load("claude-code"), payload) else context(fire("PostToolUse", **call))

    decide(cli, "charge_card takes cents")
    assert "takes cents" in read("billing.py")
    (repo / "billing.py").rename(repo / "cards.py")
    cli("index")
    (repo / "cards.py").write_text(CHARGE)
    assert "takes cents" in read("cards.py")
    assert not read("notes.md")


def test_keeping_settles_code_that_is_gone_or_changed(repo, cli, anchors):
    id = decide(cli, "charge_card undoes `refund`")
    (repo / "billing.py").write_text(REFUND.replace("-", "+"))
    assert [(item["issue"], item["in_force"]) for item in cli("memory", "review")["results"]] == [("gone", True)]
    cli("memory", "keep", id)
    assert cli("memory", "review")["results"] == []
    assert anchors() == [("refund", "billing.py", "intact")]
    (repo / "billing.py").write_text(REFUND)
    assert anchors() == [("refund", "billing.py", "changed")]


def test_forgetting_reaches_the_anchors(repo, cli):
    id = decide(cli, "charge_card takes cents")
    (repo / "billing.py").write_text(REFUND)
    cli("memory", "keep", id)
    assert b"billing.py" in stored_bytes()
    cli("forget", id, "--yes")
    assert b"billing.py" not in stored_bytes()


def stored_bytes():
    files = [*core.data_dir().rglob("*"), *core.cache_dir().rglob("*")]
    return b"".join(file.read_bytes() for file in files if file.is_file())
