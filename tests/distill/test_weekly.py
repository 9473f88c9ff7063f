"""The weekly review of facts, and the verdicts on what it proposes."""

import re

import pytest

from builders import Claude, context, delete_cache, everything_stored, git, repository
from callimachus.distill import weekly
from callimachus.hosts import worker
from callimachus.store import settings, worker_flags
from loopback_model import LoopbackModel, Said, error
from mcp_client import call

FLOATS, CENTS = "Prices are stored as floats", "Prices are stored as integer cents"
SHORT, FULL = "Deploy with the script", "Deploy with the script, and never on a Friday"


def pairs_in(request):
    return re.findall(r"Pair (\d+)\nA: \[\w+\] (.*)\nB: \[\w+\] (.*)", request.text)


def judge(request):
    """A model for which prices contradict, and a longer sentence covers its own beginning."""
    found = []
    for number, a, b in pairs_in(request):
        verdicts = {"contradict": {a, b} == {FLOATS, CENTS}, "a_covers_b": b in a, "b_covers_a": a in b}
        verdicts["same"] = sorted(a.lower().split()) == sorted(b.lower().split())
        found += [
            {"pair": number, "verdict": name, "reason": "One walrus too many"} for name in verdicts if verdicts[name]
        ]
    return {"pairs": found}


@pytest.fixture
def model(repo):
    with LoopbackModel(judge) as model:
        settings.save("distill.auto", True)
        yield model.use()


@pytest.fixture
def facts(model, cli, clock):
    """By text, the ids of four committed decisions."""
    ids = {}
    for text in (FLOATS, CENTS, FULL, SHORT):
        ids[text] = cli("remember", "decision", text)["id"]
        clock.advance(minutes=1)
    git(".", "add", ".")
    git(".", "commit", "-qm", "Record")
    return ids


def in_force(cli, *words):
    return {fact["text"] for fact in cli("decisions", *words)["results"]}


def proposals(cli):
    """By issue, what `memory review` lists after a background pass."""
    worker.one_round()
    return {item["issue"]: item for item in cli("memory", "review")["results"]}


def test_it_files_proposals_and_changes_nothing(facts, cli, repo, fire):
    before = cli("memory")["decisions"], context(fire())
    found = proposals(cli)
    assert {issue: (item["text"], item["old"]["text"]) for issue, item in found.items()} == {
        "contradiction": (CENTS, FLOATS),
        "duplicate": (FULL, SHORT),
    }
    assert found["duplicate"]["fact_id"] == facts[FULL]
    assert (cli("memory")["decisions"], context(fire())) == before
    assert git(repo, "status", "--porcelain") == ""
    assert "2 proposals from the weekly review" in cli("memory")["notice"]
    shown = cli.run("memory", "review").out
    assert f"{found['contradiction']['id'][:8]}  Two facts contradict. One walrus too many" in shown
    assert f"goes  {facts[FLOATS][:8]} {FLOATS}" in shown


def test_it_runs_weekly_and_pays_for_each_pair_once(facts, cli, model, clock):
    worker.one_round()
    cli("remember", "decision", "Prices are shown with tax")
    clock.advance(days=6)
    worker.one_round()
    assert len(model.requests) == 1
    for _ in range(2):
        clock.advance(days=7)
        worker.one_round()
        delete_cache()
    sent = [frozenset(pair[1:]) for request in model.requests for pair in pairs_in(request)]
    assert (len(model.requests), len(sent), len(set(sent))) == (2, 4, 4)


def test_keeping_is_for_you_publishing_for_the_team_and_both_can_be_undone(facts, cli, repo, home, monkeypatch):
    def for_a_teammate():
        git(repo, "commit", "-qam", "Tidy")
        with monkeypatch.context() as patch:
            patch.setenv("CALLIMACHUS_HOME", str(home / "teammate"))
            return in_force(cli)

    id = proposals(cli)["contradiction"]["id"][:8]
    assert f"{facts[FLOATS][:8]} gave way to {facts[CENTS][:8]}, for you" in cli.run("memory", "review", "keep", id).out
    assert in_force(cli) == {CENTS, FULL, SHORT}
    assert cli("check", "floats")["results"][0]["replacement"]["text"] == CENTS
    assert git(repo, "status", "--porcelain") == ""
    cli("memory", "review", "publish", id)
    assert for_a_teammate() == {CENTS, FULL, SHORT}
    cli("memory", "undo", facts[FLOATS])
    assert in_force(cli) == for_a_teammate() == set(facts)
    assert list(proposals(cli)) == ["duplicate"]


def test_a_fact_that_gave_way_still_holds_on_a_branch_that_lacks_the_other(model, cli, repo):
    for text in (FLOATS, CENTS):
        cli("remember", "decision", text)
        git(repo, "add", ".")
        git(repo, "commit", "-qm", "Record")
    cli("memory", "review", "keep", proposals(cli)["contradiction"]["id"])
    assert in_force(cli) == {CENTS}
    git(repo, "switch", "-qc", "older", "HEAD~")
    assert in_force(cli) == {FLOATS}


def test_a_dropped_proposal_never_comes_back(facts, cli, model, clock):
    worker.one_round()
    assert len(cli("memory", "review", "drop", "--all")["dropped"]) == 2
    delete_cache()
    clock.advance(days=8)
    assert (proposals(cli), in_force(cli), len(model.requests)) == ({}, set(facts), 1)
    clash = {"fact": facts[FLOATS], "other_fact": facts[CENTS], "thread": "", "quote": "", "reason": "Clash"}
    model.steps = [{"conflicts": [clash]}]
    assert cli("memory", "conflicts")["results"] == []


def test_an_agent_settles_them_only_through_the_approved_tool(facts, cli, monkeypatch):
    worker.one_round()
    listed = call("review_memory")
    contradiction, duplicate = listed["results"]
    assert (duplicate["issue"], duplicate["old"]["text"]) == ("duplicate", SHORT)
    assert "give way" in listed["notice"]
    monkeypatch.setenv("AI_AGENT", "1")
    assert cli.run("memory", "review", "keep", duplicate["id"]).status == 1
    assert call("settle_review", keep=[duplicate["id"][:8]], drop=[contradiction["id"]])["waiting"] == 0
    assert in_force(cli) == {FLOATS, CENTS, FULL}


def test_a_pinned_fact_never_goes_and_a_hidden_one_ends_the_proposal(facts, cli):
    worker.one_round()
    cli("memory", "pin", facts[FLOATS])
    cli("memory", "pin", facts[SHORT])
    [item] = proposals(cli).values()
    assert (item["text"], item["old"]["text"]) == (FLOATS, CENTS)
    cli("memory", "hide", facts[FLOATS])
    assert proposals(cli) == {}
    assert cli.run("memory", "review", "keep", item["id"]).status == 1


def test_accepting_every_proposal_leaves_one_of_several_wordings(model, cli):
    for text in (SHORT, FULL, f"{FULL} night", "with the script Deploy"):
        cli("remember", "decision", text)
    worker.one_round()
    assert cli("memory", "review", "keep", "--all")["waiting"] == 0
    assert f"{FULL} night" in in_force(cli) <= {f"{FULL} night", "with the script Deploy"}


def test_the_shared_wording_stays_and_gains_the_others_threads(model, cli, home, repo):
    cli("remember", "decision", SHORT)
    Claude(home, "said", cwd=repo, days_ago=60).ask("How do we ship?").say("We always deploy with the script.")
    call("record_decision", text="with the script deploy", thread_id="said", quote="deploy with the script")
    cli("memory", "review", "keep", proposals(cli)["duplicate"]["id"])
    [fact] = cli("decisions")["results"]
    assert (fact["text"], fact["evidence"]) == (SHORT, [cli("cat", "said")["id"]])


def test_private_facts_and_excluded_projects_are_not_sent(facts, cli, model, home):
    cli("remember", "decision", "Prices are stored as HUSH", "--private")
    cli("remember", "rule", "Prices are HUSH everywhere", "--global")
    client = repository(home / "client")
    for text in ("HUSH uses tabs", "HUSH uses spaces"):
        cli("remember", "decision", text, "--project", client)
    cli("config", "set", "exclude.projects", client)
    worker.one_round()
    [request] = model.requests
    assert "HUSH" not in request.text


@pytest.mark.parametrize(
    ("key", "off", "on"),
    [("distill.auto", False, True), ("distill.daily_threads", 0, 5), ("engine.daily_tokens", 50, 50_000)],
)
def test_it_keeps_to_the_caps_and_goes_on_the_next_day(key, off, on, facts, cli, model, clock):
    settings.save(key, off)
    assert (proposals(cli), model.requests) == ({}, [])
    settings.save(key, on)
    clock.advance(days=1)
    assert len(proposals(cli)) == 2


@pytest.mark.parametrize(("step", "is_sent_again"), [(error(401, "No such key"), True), (Said("Walrus!"), False)])
def test_a_fault_is_logged_and_only_what_was_not_paid_for_is_sent_again(step, is_sent_again, facts, cli, model, clock):
    model.steps = [step, judge]
    assert proposals(cli) == proposals(cli) == {}
    assert "review failed" in worker_flags.log_path().read_text("utf-8")
    clock.advance(days=1)
    assert (bool(proposals(cli)), len(model.requests)) == (is_sent_again, 1 + is_sent_again)


def test_a_small_context_gets_fewer_pairs_and_stray_verdicts_are_ignored(facts, cli, model):
    def small(request):
        if len(pairs_in(request)) > 1:
            return error(400, "This model's maximum context length is 10 tokens", code="context_length_exceeded")
        stray = [7, {"pair": "9", "verdict": "same"}, {"pair": "1", "verdict": "fine"}]
        return {"pairs": stray + judge(request)["pairs"] * 2}

    model.steps = [small]
    worker.one_round()
    assert [item["issue"] for item in cli("memory", "review")["results"]] == ["contradiction", "duplicate"]


def test_a_large_memory_is_spread_over_weeks(facts, cli, model, clock, monkeypatch):
    monkeypatch.setattr(weekly, "MOST_PAIRS", 1)
    assert list(proposals(cli)) == ["duplicate"]
    clock.advance(days=7)
    assert list(proposals(cli)) == ["contradiction", "duplicate"]


def test_forgetting_a_fact_erases_the_proposal_on_it(facts, cli):
    worker.one_round()
    for text in (FLOATS, FULL):
        cli("forget", facts[text], "--yes")
    assert proposals(cli) == {}
    assert "walrus" not in everything_stored()
