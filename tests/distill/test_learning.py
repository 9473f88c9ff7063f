import json

import pytest

from builders import Claude, Codex, delete_cache, everything_stored, git
from callimachus import core
from callimachus.distill.learning import instructions, offer
from callimachus.hosts import worker
from callimachus.store import journal, settings
from callimachus.text.frame import BLOCK_END, BLOCK_START, framed
from loopback_model import LoopbackModel, error
from mcp_client import ask, call

PNPM = "no, we always use pnpm in this repo"
YARN = "we have moved to yarn, so forget pnpm"
KEY = "ghp_" + "a1B2c3D4e5F6g7H8i9J0" * 2


def rule(text="Use pnpm", quote="always use pnpm", **more):
    return {"kind": "rule", "text": text, "quote": quote, **more}


def printed(cli, *words):
    return cli("learn", "--print", "--all", *words)["results"]


def texts(cli, *words):
    return [passage["text"] for passage in printed(cli, *words)]


def rules(cli):
    return {fact["text"]: fact for fact in cli("rules")["results"]}


def learn(*findings, **arguments):
    """One turn of an agent: take the next batch, and answer it."""
    return call("learn", batch=call("learn", **arguments)["batch"], findings=list(findings), **arguments)


@pytest.fixture
def first(home, repo):
    log = Claude(home, "first", cwd=repo, days_ago=9).ask("Add the date picker to the form")
    return log.say("I will install it with npm.").ask(PNPM).say("Done.")


@pytest.fixture
def model():
    with LoopbackModel({"findings": []}) as model:
        yield model.use()


def long_history(home, repo, count=150):
    log = Claude(home, "long", cwd=repo, days_ago=5)
    for number in range(count):
        log.ask(f"Request number {number}: " + "please move this thing along a little " * 10).say("Moved.")


# What is read


def test_only_what_the_person_typed_here_is_read_oldest_first(first, home, repo, cli):
    Codex(home, "older", cwd=repo, days_ago=20).ask("Keep the changelog short").say("Yes.").ask("ok")
    Claude(home, "helper", cwd=repo, parent="first").ask("A task that the agent wrote", isSidechain=True).say("Done.")
    Claude(home, "elsewhere", cwd="/code/blog").ask("Something about another project").say("Done.")
    Codex(home, "script", cwd=repo, source="exec").ask("A prompt that a script sent").say("Done.")
    wrapper = "<system_instruction>You are working inside Launcher, a tool.</system_instruction>\n"
    first.fork(home, "fork").ask(f"{wrapper}And make it blue please\n{framed(['- Never use red'])}").say("Blue.")
    found = printed(cli)
    assert [p["text"] for p in found][:3] == ["Keep the changelog short", "Add the date picker to the form", PNPM]
    assert found[3]["text"].startswith("And make it blue please")
    assert len(found) == 4
    assert "red" not in found[3]["text"].replace("redacted", "")
    assert (found[2]["thread"], found[2]["repeats"]) == (cli("cat", "first")["id"], [])
    assert [p["before"] for p in found[1:3]] == ["", "I will install it with npm."]
    assert PNPM in cli.run("learn", "--print").out
    settings.save("exclude.sources", ["claude-code"])
    assert texts(cli) == ["Keep the changelog short"]


def test_what_we_told_an_agent_is_not_learned_back(first, home, repo, cli):
    learn(rule())
    Codex(home, "resumed", cwd=repo).ask(cli("resume", "first", "-a", "codex")["prompt"]).say("It stands well.")
    Claude(home, "prompted", cwd=repo).ask(instructions.FOR_AGENT).say("I will learn.")
    assert texts(cli) == []


def test_a_refusal_comes_with_what_was_refused(first, cli):
    refused = "The user doesn't want to proceed with this tool use. The tool use was rejected (eg. if it was a file "
    refused += "edit, the new_string was NOT written to the file). To tell you how to proceed, the user said:\n"
    first.call("Bash", command="git push --force").returns(refused + "never do that on a shared branch", failed=True)
    last = printed(cli)[-1]
    assert last["text"] == "never do that on a shared branch"
    assert "git push --force" in last["before"]


def test_a_reply_comes_with_the_question_and_the_option_that_it_names(first, cli):
    first.say("1. Keep both\n2. Drop the old one\n\nWhich shall it be?\n\n" + "Some more remarks follow. " * 12)
    first.ask("go with 2, as ever")
    before = printed(cli)[-1]["before"]
    assert before.startswith("2. Drop the old one")
    assert before.endswith("Which shall it be?")


def test_a_few_last_passages_join_the_batch_before(home, repo, cli):
    long_history(home, repo, 55)
    assert cli("learn")["unread"]["batches"] == 1


def test_batches_fit_a_tool_result_and_cover_everything_once(home, repo, cli):
    long_history(home, repo)
    for number in range(80):
        cli("remember", "rule", f"Rule number {number} " + "says a lot " * 12)
    everything, seen = texts(cli), []
    assert len(cli("learn", "--print")["results"]) < len(everything) == 150
    turn = call("learn")
    while "batch" in turn:
        assert len(json.dumps(turn, separators=(",", ":"))) < 35_000
        seen += [passage["text"] for passage in turn["passages"]]
        turn = call("learn", batch=turn["batch"], findings=[])
    assert seen == everything


# Findings


def test_a_finding_needs_the_users_words_from_this_batch(first, repo, cli):
    turn = learn(
        rule(commands=["cd x && npm i", "npm install*", "*"], paths=["**", "/etc/passwd", "../x", "package.json"]),
        rule("Invented", "nobody ever typed this"),
        rule("The agent's words", "install it with npm"),
        rule("Too short", "pnpm"),
        {**rule("Of no kind"), "kind": "wish"},
    )
    assert [item["text"] for item in turn["refused"]] == ["Invented", "The agent's words", "Too short", "Of no kind"]
    [fact] = rules(cli).values()
    assert (fact["origin"], fact["visibility"], fact["quote"]) == ("learned", "local", "always use pnpm")
    assert (fact["paths"], fact["commands"]) == (["package.json"], ["npm install*"])
    assert fact["at"] < core.iso(core.now() - 8 * core.DAY)
    assert git(repo, "status", "--porcelain") == ""
    assert [item["id"] for item in cli("memory", "review")["results"]] == [fact["id"]]


def test_bad_calls_get_clear_errors_and_a_quote_can_be_corrected(first, cli):
    assert "`batch`" in call("learn", findings=[rule()])
    assert "no batch" in call("learn", batch="0123456789", findings=[rule()])
    batch = call("learn")["batch"]
    assert "wrong type" in call("learn", batch=batch, findings=[{"kind": "rule"}])
    assert call("learn")["batch"] == batch
    assert call("learn", batch=batch, findings=[rule(quote="allways use pnpm")])["refused"]
    assert call("learn", batch=batch, findings=json.dumps([rule()]))["recorded"] == 1
    assert "--print" in cli.run("learn", "--all").err


def test_repeats_are_read_once_and_count_as_evidence(first, home, repo, cli):
    Codex(home, "again", cwd=repo, days_ago=8).ask("No, we always use PNPM in this repo!").say("Yes.")
    Codex(home, "reworded", cwd=repo, days_ago=7).ask("pnpm please, not npm").say("Yes.")
    assert [len(passage["repeats"]) for passage in printed(cli)] == [0, 1, 0]
    learn(rule(more_quotes=["pnpm please, not npm"]))
    assert rules(cli)["Use pnpm"]["said_in"] == 3
    Codex(home, "late", cwd=repo, days_ago=30).ask(PNPM).say("Yes.")
    assert "batch" not in call("learn")
    assert rules(cli)["Use pnpm"]["said_in"] == 4
    Codex(home, "other", cwd=repo).ask("stop reaching for npm").say("Yes.")
    [known] = call("learn")["known"]
    assert learn({"quote": "reaching for npm", "relation": "repeats", "known": known[:8]})["repeated"] == 1
    assert [fact["said_in"] for fact in rules(cli).values()] == [5]


def test_the_later_statement_wins(first, home, repo, cli):
    learn(rule())
    pnpm = rules(cli)["Use pnpm"]["id"]
    Codex(home, "yarn", cwd=repo, days_ago=5).ask(YARN).say("Yes.")
    learn(rule("Use yarn", "moved to yarn", relation="reverses", known=pnpm))
    yarn = rules(cli)["Use yarn"]
    assert (list(rules(cli)), yarn["replaces"]) == (["Use yarn"], pnpm)
    Codex(home, "late", cwd=repo, days_ago=30).ask("plain npm is what we use").say("Yes.").ask(PNPM).say("Yes.")
    turn = learn(rule("Use npm", "npm is what we use", relation="reverses", known=yarn["id"]))
    assert "is later than" in turn["refused"][0]["reason"]
    assert list(rules(cli)) == ["Use yarn"]
    Codex(home, "back", cwd=repo, days_ago=1).ask(PNPM).say("Yes.")
    assert "batch" not in call("learn")
    assert [(text, fact["replaces"]) for text, fact in rules(cli).items()] == [("Use pnpm", yarn["id"])]
    before = core.journal_stamp(journal.FACTS)
    call("learn")
    assert core.journal_stamp(journal.FACTS) == before


def test_a_refinement_takes_the_facts_place_with_its_evidence_and_patterns(first, home, repo, cli):
    learn(rule(commands=["npm install*"]))
    for number in range(7):  # More than the replacements that an agent may make in a day.
        Codex(home, f"more{number}", cwd=repo, days_ago=8 - number).ask(f"in folder {number} as well").say("Yes.")
        [old] = rules(cli).values()
        learn(rule(f"Use pnpm up to folder {number}", f"folder {number} as well", relation="refines", known=old["id"]))
    Codex(home, "again", cwd=repo, days_ago=1).ask(PNPM).say("Yes.")
    Codex(home, "early", cwd=repo, days_ago=30).ask("pnpm only at the top").say("Yes.")
    [old] = rules(cli).values()
    assert learn(rule("Use pnpm at the top", "only at the top", relation="refines", known=old["id"]))["repeated"] == 1
    [fact] = rules(cli).values()
    assert (fact["text"], fact["said_in"], fact["commands"]) == ("Use pnpm up to folder 6", 10, ["npm install*"])
    cli("forget", "first", "--yes")  # Every later wording holds its words.
    assert "up to folder" not in everything_stored()


def test_a_learned_pattern_keeps_its_exception_but_an_exception_never_stands_alone(first, cli):
    learn(rule(commands=["npm *", "!npm view*"], paths=["*", "!docs/**"]))
    [fact] = rules(cli).values()
    assert (fact["commands"], fact["paths"]) == (["npm *", "!npm view*"], [])


def test_many_rules_do_not_crowd_out_other_known_facts(first, cli):
    for number in range(60):
        cli("remember", "rule", f"Rule number {number} " + "says a lot " * 16)
    cli("remember", "gotcha", "The cache lies")
    assert any("The cache lies" in line for line in call("learn")["known"])


def test_a_fact_is_as_new_as_the_last_time_it_was_said(first, home, repo, cli):
    Codex(home, "again", cwd=repo, days_ago=1).ask(PNPM).say("Yes.")
    learn(rule())
    Codex(home, "between", cwd=repo, days_ago=5).ask(YARN).say("Yes.")
    assert learn(rule("Use yarn", "moved to yarn", relation="reverses", known=rules(cli)["Use pnpm"]["id"]))["refused"]
    assert list(rules(cli)) == ["Use pnpm"]


def test_what_the_user_dropped_does_not_come_back(first, home, repo, cli):
    text = "Always use pnpm to install packages in this repository"
    learn(rule(text))
    id = rules(cli)[text]["id"]
    call("settle_review", drop=[id])
    Codex(home, "again", cwd=repo).ask(PNPM).say("Yes.").ask("I said: always use pnpm").say("Yes.")
    assert call("learn")["known"] == [f"{id[:8]} rule dropped: {text}"]
    turn = learn(rule(text), rule(text.replace("this", "the") + "."), rule("Other", relation="repeats", known=id))
    assert ["the user dropped it" in item["reason"] for item in turn["refused"]] == [True] * 3
    assert rules(cli) == {}


# Progress


def test_progress_survives_a_lost_cache_a_growing_thread_and_late_history(first, home, repo, cli):
    batch = call("learn")["batch"]
    first.ask("And keep commits small").say("Yes.")
    Codex(home, "late", cwd=repo, days_ago=40).ask("This arrived very late").say("Yes.")
    delete_cache()
    turn = call("learn", batch=batch, findings=[rule()])
    assert turn["recorded"] == 1
    assert [passage["text"] for passage in turn["passages"]] == ["This arrived very late", "And keep commits small"]
    call("learn", batch=turn["batch"])
    delete_cache()
    assert texts(cli) == []


def test_progress_reaches_another_machine(first, home, tmp_path, cli, monkeypatch):
    learn(rule())
    (target := tmp_path / "target").mkdir()
    cli("sync", target)
    first.path.unlink()
    monkeypatch.setenv("CALLIMACHUS_HOME", str(tmp_path / "laptop"))
    cli("sync", target)
    assert [thread["native_id"] for thread in cli.threads()] == ["first"]
    assert (texts(cli), list(rules(cli))) == ([], ["Use pnpm"])


def test_forgetting_a_thread_takes_its_facts_and_progress(first, home, repo, cli):
    Codex(home, "other", cwd=repo).ask("Keep the changelog short").say("Yes.")
    thread = cli("cat", "first")["id"]
    batch = call("learn")["batch"]
    call("learn", batch=batch, findings=[rule()])
    cli("forget", "first", "--yes")
    assert thread not in {record.get("thread") for record in core.read_journal(journal.LEARNED)}
    assert call("learn", batch=batch, findings=[rule()])["refused"]
    assert (texts(cli), rules(cli)) == ([], {})
    assert "pnpm" not in everything_stored()


# The engine


def test_with_no_engine_it_names_the_skill(first, cli):
    shown = cli.run("learn")
    assert (shown.status, "/learn" in shown.out, "2 passages in 1 batch" in shown.out) == (0, True, True)
    assert not cli("learn", "--yes")["applied"]


def test_the_engine_is_called_only_when_agreed_and_only_once(first, cli, model):
    cli("remember", "rule", "A private habit about pnpm", "--private")
    cli("remember", "decision", "The form has one page")
    model.steps = [{"findings": [rule(), 7, rule("Invented", "nobody ever typed this")]}]
    assert "tokens" in cli.run("learn").out
    assert cli("learn")["unread"]["tokens"] > 0
    assert model.requests == []
    done = cli("learn", "--yes")
    assert ([fact["text"] for fact in done["results"]], len(done["dropped"]), done["calls"]) == (["Use pnpm"], 2, 1)
    [request] = model.requests
    assert instructions.FOR_ENGINE in request.system
    assert (PNPM in request.text, "one page" in request.text, "private habit" in request.text) == (True, True, False)
    delete_cache()
    assert cli("learn", "--yes")["calls"] == 0


def test_a_run_stops_at_the_cap_or_a_fault_and_goes_on_from_there(home, repo, cli, model):
    long_history(home, repo)
    settings.save("engine.daily_tokens", 1000)
    assert "cap" in cli("learn", "--yes")["stopped"]
    assert model.requests == []
    settings.save("engine.daily_tokens", 1_000_000)
    model.steps = [{"findings": []}, error(401, "bad key")]
    failed = cli.run("learn", "--yes")
    assert (failed.status, "goes on from there" in failed.err) == (1, True)
    paid = model.requests[0].text
    model.requests.clear()
    too_long = error(400, "maximum context length exceeded", code="context_length_exceeded")
    model.steps = [lambda request: too_long if len(request.text) > 15_000 else {"findings": []}]
    assert cli("learn", "--yes")["stopped"] is None
    paid += "".join(request.text for request in model.requests if len(request.text) <= 15_000)
    assert [paid.count(f"Request number {number}:") for number in range(150)] == [1] * 150


def test_nothing_is_kept_of_a_thread_that_was_forgotten_meanwhile(first, cli, model):
    thread = cli("cat", "first")["id"]

    def forgets_first(_):
        core.write_journal(journal.TOMBSTONES, [{"thread": thread, "whole": True}])
        return {"findings": [rule()]}

    model.steps = [forgets_first]
    assert "was forgotten" in cli.run("learn", "--yes").err
    assert core.read_journal(journal.FACTS) == []


def test_distilling_records_a_rule_only_on_the_users_word(first, cli, model):
    facts = [rule(commands=["npm install*"]), rule("Use npm", "install it with npm")]
    model.steps = [{"facts": facts, "todos": [], "handoff": {}}]
    assert [item["reason"] for item in cli("distill", "first")["dropped"]] == ["the user did not type its quote"]
    assert rules(cli)["Use pnpm"]["commands"] == ["npm install*"]
    again = call("record_rule", text="No npm", quote="use pnpm in this", thread_id="first", paths=["package.json"])
    assert again["paths"] == ["package.json"]


# Documents


@pytest.fixture
def documented(home, repo):
    (repo / "docs" / "adr").mkdir(parents=True)
    (home / "outside.md").write_text("Words from outside the repository")
    block = f"{BLOCK_START} -->\nA note that we wrote ourselves\n{BLOCK_END}"
    (repo / "README.md").write_text(f"# Shop\n\nThe token is {KEY} for now.\n\n{block}\n\n" + "Filler words. " * 50_000)
    (repo / "CONTRIBUTING.md").write_text("Never edit the generated client by hand.")
    (repo / "docs" / "adr" / "001-money.md").write_text("Money is kept in cents, since floats lost a penny.")
    (repo / "docs" / "adr" / "002-link.md").symlink_to(home / "outside.md")
    git(repo, "add", ".")
    git(
        repo, "commit", "-qm", "Pin the driver\n\nVersion 5 drops idle connections.\n\nSigned-off-by: A <a@example.com>"
    )
    (repo / "docs" / "adr" / "003-untracked.md").write_text("A draft that git does not track")


def test_a_repository_with_no_history_gives_its_documents(documented, repo, cli):
    found = printed(cli)
    commit = f"commit {git(repo, 'rev-parse', 'HEAD')[:10]}"
    assert {p["cites"] for p in found} == {commit, "docs/adr/001-money.md", "README.md", "CONTRIBUTING.md"}
    everything = json.dumps(found)
    assert len(everything) < 25_000
    assert not [words for words in (KEY, "wrote ourselves", "outside the", "Signed-off") if words in everything]
    gotcha = {"kind": "gotcha", "text": "Driver 5 drops connections", "quote": "drops idle connections"}
    turn = learn(rule("Leave the client alone", "Never edit the generated client"), gotcha, rule())
    assert (turn["recorded"], len(turn["refused"]), "batch" in turn) == (2, 1, False)
    waiting = {item["cites"]: (item["status"], item["quote"]) for item in cli("memory", "review")["results"]}
    assert waiting == {
        "CONTRIBUTING.md": ("proposed", "Never edit the generated client"),
        commit: ("proposed", "drops idle connections"),
    }
    assert rules(cli) == {}
    cli("forget", "--project", repo, "--yes")
    assert core.read_journal(journal.LEARNED) == []


def test_documents_are_read_beside_history_only_if_asked(documented, first, repo, cli, monkeypatch):
    assert not any(passage["cites"] for passage in printed(cli))
    assert any(passage["cites"] for passage in printed(cli, "--documents"))
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "first")  # The conversation that asks is no history.
    assert "cites" in call("learn")["passages"][0]
    settings.save("exclude.projects", [str(repo)])
    assert printed(cli, "--documents") == []


# The offer


def offered(fire, **fields):
    return "/learn" in fire(**fields).get("systemMessage", "")


def test_a_start_offers_it_once_with_the_size_that_the_worker_found(first, fire, model, cli):
    cli("index")
    assert not offered(fire)
    worker.one_round()
    assert not offered(fire, source="compact")
    assert "2 of your messages, in about 3,000 tokens" in fire()["systemMessage"]
    delete_cache()
    worker.one_round()
    assert not offered(fire)
    assert model.requests == []


def test_it_is_not_offered_where_it_was_run_or_where_hooks_are_muted(first, fire, cli):
    worker.one_round()
    cli("hook", "--mute")
    assert not offered(fire)
    cli("hook", "--unmute")
    learn()
    assert not offered(fire)


def test_the_installer_offers_it_once(first, cli, db):
    cli("index")
    [told] = offer.at_install(db)
    assert "shop, a model would read 2 of your messages" in told
    assert offer.at_install(db) == []


def test_hosts_without_skills_have_the_same_instructions_as_a_prompt():
    prompt = ask(lambda client: client.get_prompt("learn"))
    assert prompt.messages[0].content.text == instructions.FOR_AGENT
