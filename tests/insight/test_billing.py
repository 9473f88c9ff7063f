"""Surcharges, and the costs that agents log themselves."""

import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from builders import Claude, Codex
from callimachus import core
from sample_homes import OWN

SAMPLES = {sample.source: sample for sample in OWN}


def reply(log, model, **usage):
    message = {"id": f"reply-{log.name}-{log.count}", "model": model, "usage": usage}
    return log.record("assistant", [{"type": "text", "text": "Done."}], message)


def log_total(log, model, usd, **more):
    record = {"type": "cost-state", "sessionId": log.name, "modelUsage": {model: {"costUSD": usd}}, **more}
    log.raw(json.dumps(record).encode() + b"\n")


@pytest.mark.parametrize("source", ["claude-code", "codex"])
def test_the_default_models_have_prices(cli, home, source):
    SAMPLES[source].copy_to(home)
    total = cli("cost")["total"]
    assert total["usd"] > 0
    assert total["unpriced"] == total["logged"] == []


def test_an_advisor_counts_under_its_own_model(cli, home):
    shutil.copytree(Path(__file__).parents[1] / "misreads/advisor-tokens", home, dirs_exist_ok=True)
    rows = {row["key"]: (row["tokens"]["input"], row["tokens"]["output"]) for row in cli("cost")["results"]}
    assert rows == {"claude-sonnet-4-6": (10, 300), "claude-opus-4-7": (90_000, 4000)}


@pytest.mark.parametrize(
    ("model", "usage", "usd"),
    [
        (
            "claude-opus-4-6",
            {"cache_creation_input_tokens": 3_000_000, "cache_creation": {"ephemeral_1h_input_tokens": 1_000_000}},
            2 * 6.25 + 10,
        ),
        ("claude-opus-4-6", {"output_tokens": 1_000_000, "speed": "fast"}, 150),
        ("claude-opus-5-5", {"output_tokens": 1_000_000, "speed": "fast"}, 40),
        ("claude-opus-5-5", {"output_tokens": 1_000_000, "speed": ["fast"], "cache_creation": 3}, 20),
        ("gpt-6.3-astra", {"input_tokens": 272_000, "output_tokens": 1000}, 0.272 * 8 + 0.04),
        ("gpt-6.3-astra", {"input_tokens": 272_000, "cache_read_input_tokens": 1000}, 0.272 * 16 + 0.0008),
        ("gpt-6.3-astra", {"input_tokens": 300_000, "iterations": [{"type": "message"}] * 2}, 0.3 * 8),
    ],
)
def test_surcharges(cli, home, model, usage, usd):
    reply(Claude(home, "a").ask("Go"), model, **usage)
    assert cli("cost")["total"]["usd"] == pytest.approx(usd)


def test_codex_is_dearer_while_its_fast_mode_is_on(cli, home):
    log = Codex(home, "a").ask("Go")
    for number, settings in enumerate([{"service_tier": "priority"}, {}]):
        log.record("event_msg", type="thread_settings_applied", thread_settings=settings)
        cli("index")
        log.record("token_usage_record", response_id=str(number), model="gpt-6.3-astra", usage={"output_tokens": 1000})
    assert cli("cost")["total"]["usd"] == pytest.approx(0.08 + 0.04)


def test_a_running_total_covers_the_unpriced_replies_before_it(cli, home):
    log = Claude(home, "a").ask("Go")
    for total in (1.0, 3.0):
        reply(log, "claude-next", output_tokens=1_000_000)
        log_total(log, "claude-next[1m]", total)
        assert cli("cost")["total"]["usd"] == total
    assert "$3.00 of the total is the cost that agents logged" in cli.run("cost").out

    reply(log, "claude-next", output_tokens=1_000_000)
    log_total(log, "claude-next", 99.0, hasUnknownModelCost=True)
    total = cli("cost")["total"]
    assert (total["usd"], total["logged_usd"], total["unpriced"]) == (3, 3, ["claude-next"])

    core.replace_file(core.settings_path(), b'[prices."claude-next"]\ninput = 1\noutput = 2')
    total = cli("cost")["total"]
    assert (total["usd"], total["logged"]) == (6, [])


@pytest.mark.parametrize(
    ("source", "pattern", "cost"),
    [
        ("pi", r'"total":0\b', '"total":0.25'),
        ("continue", r'"cost_cents": 0\b', '"cost_cents": 25'),
        ("opencode", r'"cost": 0\b', '"cost": 0.25'),
        ("cline", r'"outputTokens"', '"cost": 0.25, "outputTokens"'),
        ("roo", r'\\"tokensIn\\"([^}]*)}', r'\\"tokensIn\\"\1,\\"cost\\":0.25}'),
        ("aider", r" received\.", " received. Cost: $0.25 message, $9.10 session."),
        ("aider", r" received\.", " received.\nCost: $0.25 message, $9.10 session."),
    ],
)
def test_a_logged_cost_is_used_where_there_is_no_price(cli, home, source, pattern, cost):
    SAMPLES[source].copy_to(home)
    for path in home.rglob("*"):
        if path.suffix in (".json", ".jsonl", ".md"):
            unpriced = re.sub(rb"claude-|gpt-", b"house-", path.read_bytes())
            path.write_bytes(re.sub(pattern.encode(), cost.encode(), unpriced))
        elif source == "opencode" and path.suffix == ".db":
            path.unlink()
    cli("config", "set", "roots.aider", home / "shop/.aider.chat.history.md")
    SAMPLES[source].index(cli)
    total = cli("cost")["total"]
    assert total["logged_usd"] > 0
    assert total["logged_usd"] % 0.25 == 0


def test_crush_has_a_cost_and_no_tokens(cli, home):
    SAMPLES["crush"].copy_to(home)
    [path] = home.rglob("crush.db")
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE sessions SET cost = 0.5")
    cli("config", "set", "roots.crush", path.parent)
    total = cli("cost")["total"]
    assert total["usd"] == total["logged_usd"] == 0.5 * total["threads"] > 0
