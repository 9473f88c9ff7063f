import pytest

from builders import Claude, git
from callimachus import core
from callimachus.insight.spend.prices import Prices
from sample_homes import OWN


def configure(text):
    core.replace_file(core.settings_path(), text.encode())


def spend(log, model="house-1.5", **tokens):
    message = {"id": f"reply-{log.name}-{log.count}", "model": model, "usage": tokens or {"output_tokens": 1_000_000}}
    return log.record("assistant", [{"type": "text", "text": "Done."}], message)


@pytest.fixture
def dollar_a_reply():
    configure('[prices."house-1.5"]\ninput = 2\noutput = 1\ncache_read = 0.5\ncache_write = 4')


@pytest.mark.parametrize("sample", OWN, ids=lambda sample: sample.source)
def test_token_totals_equal_the_samples(cli, home, sample):
    sample.copy_to(home)
    sample.index(cli)
    threads = sample.expected["threads"]
    total = cli("cost")["total"]["tokens"]
    assert total == {kind: sum((thread["tokens"] or {}).get(kind, 0) for thread in threads) for kind in total}


def test_each_kind_of_token_has_its_rate(cli, home, dollar_a_reply):
    tokens = {"input_tokens": 1000, "output_tokens": 100, "cache_read_input_tokens": 1_000_000}
    spend(Claude(home, "a").ask("Go"), cache_creation_input_tokens=10_000, **tokens)
    assert cli("cost")["total"]["usd"] == pytest.approx(0.002 + 0.0001 + 0.5 + 0.04)
    assert "List-price estimates" in cli.run("cost").out


def test_an_unknown_model_is_unpriced_and_not_free(cli, home):
    spend(Claude(home, "a").ask("Go").say("Hello", output=100_000))
    known, unknown = cli("cost")["results"]
    assert known["usd"] > 1
    assert (unknown["usd"], unknown["unpriced"]) == (None, ["house-1.5"])
    shown = cli.run("cost").out
    assert "unpriced" in shown and f"${known['usd']:.2f}+" in shown


def test_spellings_of_a_model_share_its_price():
    prices = Prices()
    names = "anthropic/claude-sonnet-4.5 us.anthropic.claude-sonnet-4-5-20250929-v1:0 claude-sonnet-4-5[1m]"
    assert {prices.of(name) for name in [*names.split(), "claude-sonnet-4-5@20250929"]} == {(3, 15, 0.3, 3.75)}
    assert prices.of("claude-sonnet-4-5-turbo") is prices.of("ollama/claude-sonnet-4-5") is None


def test_an_override_keeps_the_rates_that_it_leaves_out():
    configure('[prices."claude-sonnet-4-5"]\noutput = 0')
    assert Prices().of("claude-sonnet-4-5-20250929") == (3, 0, 0.3, 3.75)


@pytest.mark.parametrize("line", ["input = -1", 'input = "3"', "input = true", "input = nan", "inptu = 3", "input = 3"])
def test_a_bad_price_is_refused(cli, line):
    configure(f"[prices.house]\n{line}")
    result = cli.run("cost")
    assert result.status and "house" in result.err and "config.toml" in result.err


@pytest.mark.parametrize("by", ["model", "thread", "project", "day"])
def test_forks_and_subagents_count_once(cli, home, dollar_a_reply, by):
    spend(spend(Claude(home, "a").ask("Go")).fork(home, "b").ask("Otherwise"))
    spend(Claude(home, "agent-1", parent="a").ask("Look"))
    found = cli("cost", "--by", by)
    assert sum(row["usd"] for row in found["results"]) == found["total"]["usd"] == 3
    assert found["total"]["threads"] == 2
    if by == "thread":
        assert found["results"][0]["notes"] == ["100% output", "50% in subagents"]


def test_since_cuts_through_a_thread(cli, home, dollar_a_reply):
    spend(spend(Claude(home, "a", days_ago=20).ask("Go")).later(19))
    assert cli("cost", "--since", 7)["total"]["usd"] == 1
    found = cli("cost", "--by", "day", "-n", 1)
    assert (found["total"]["usd"], found["omitted"]) == (2, 1)


def test_a_thread_is_divided_among_its_commits(cli, home, repo, dollar_a_reply, monkeypatch):
    log = Claude(home, "a", repo).ask("Go")
    for subject, replies in (("First", 2), ("Second", 3)):
        for _ in range(replies):
            spend(log)
        (repo / "a.py").write_text(subject)
        log.edit(repo / "a.py", subject)
        for who in ("AUTHOR", "COMMITTER"):
            monkeypatch.setenv(f"GIT_{who}_DATE", f"{log.at // 1000 + 1} +0000")
        git(repo, "add", ".")
        log.run(f"git commit -m {subject}", git(repo, "commit", "-m", subject))
    spend(log)
    rows = cli("cost", "--by", "commit")["results"]
    assert {row["label"]: row["usd"] for row in rows} == {"First": 2, "Second": 3, "(no commit)": 1}


def test_no_repository_and_no_history_are_explained(cli):
    assert "not in a git repository" in cli.run("cost", "--by", "commit").err
    assert "No agent history" in cli("cost")["notice"]
