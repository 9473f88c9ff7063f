"""What is said once reaches whom it is for, and `hook --explain` says why nothing is said."""

import pytest

from builders import Claude, context, git
from callimachus import core
from callimachus.hosts.hooks import events
from callimachus.store import index


@pytest.fixture
def prompt(fire):
    return lambda **more: context(fire("UserPromptSubmit", session_id="open", prompt="go on", **more))


def test_a_subagent_does_not_use_up_its_parents_hint(home, repo, cli, fire):
    error = "KeyError: no walrus ledger configured"
    log = Claude(home, "earlier", cwd=repo).ask("Check").run("sh check.sh", error, 1)
    log.run("make ledgers").run("sh check.sh").say("The ledgers had to be generated first.")
    cli("index")
    failure = {"session_id": "open", "tool_name": "Bash", "tool_input": {"command": "sh check.sh"}, "error": error}
    hearers = [{"agent_id": "a"}, {"agent_id": "a"}, {"agent_id": "b"}, {}, {}]
    heard = [bool(context(fire("PostToolUseFailure", **failure, **who))) for who in hearers]
    assert heard == [True, False, True, True, False]


def test_a_fact_that_did_not_fit_comes_later(cli, fire, prompt):
    fire(session_id="open")
    for number in range(6):
        cli("remember", "gotcha", f"okapi{number} {'lies ' * 40}")
    heard = [prompt() for _ in range(7)]
    assert ["".join(heard).count(f"okapi{number}") for number in range(6)] == [1] * 6
    assert heard[1]


def test_a_fact_outlasts_muting_and_a_failed_reply(repo, cli, fire, prompt):
    def fail(reply):
        raise BrokenPipeError

    cli("hook", "--mute")
    fire(session_id="open")
    cli("remember", "gotcha", "The okapi cache lies")
    assert not prompt()
    cli("hook", "--unmute")
    with pytest.raises(BrokenPipeError):
        events.answer("claude-code", "UserPromptSubmit", {"session_id": "open", "cwd": str(repo)}, None, fail)
    assert "okapi" in prompt()
    fire("PreCompact", session_id="open")
    assert not prompt()


def test_the_true_reason_for_silence(home, repo, cli):
    def reason():
        return cli("hook", "--explain", "--no-refresh")["reason"]

    Claude(home, "one", cwd=repo).ask("Mend the ledger").say("The walrus ledger balances.")
    assert "indexed yet" in reason()
    assert not (index.folder() / "index.db").exists()
    cli("index")
    assert reason() is None
    for size, part in (("0", "briefing.size is 0"), ("200", "no room")):
        cli("config", "set", "briefing.size", size)
        assert part in reason()
    cli("config", "set", "briefing.size", "2500")
    git(repo, "switch", "-qc", "fix/new")
    assert "fix/new has no conversations of its own" in reason()
    (index.folder() / "index.db").write_bytes(b"rubbish" * 1000)
    assert "damaged" in reason()
    cli("config", "set", "exclude.projects", str(repo))
    assert "exclude.projects" in reason()


def test_a_prompt_is_explained_and_nothing_is_noted(repo, cli):
    cli("remember", "gotcha", "The okapi cache serves stale invoices")
    cli("index")
    before = set(core.cache_dir().glob("sessions/*"))
    told = cli("hook", "--explain", "okapi cache serves stale invoices")
    assert "okapi" in told["context"]
    assert "1 of the recorded facts" in told["reason"]
    assert cli("hook", "--explain", "okapi cache serves stale invoices") == told
    assert set(core.cache_dir().glob("sessions/*")) == before
    cli("config", "set", "prompt.recall", "false")
    assert cli("hook", "--explain", "okapi")["reason"] == "prompt.recall is false"


def test_explaining_catches_up_first(home, repo, cli):
    Claude(home, "one", cwd=repo).ask("Cap the webhook retries").say("They are capped at five, with backoff.")
    assert "capped at five" in cli("hook", "--explain")["context"]
