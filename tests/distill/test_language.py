"""The setting `memory.language` reaches every model that writes facts."""

import pytest

from builders import Claude
from callimachus import core
from callimachus.hosts import worker
from loopback_model import LoopbackModel
from mcp_client import ask, call

SAID = "Always cap the webhook retries at five"
HANDOFF = dict.fromkeys(("type", "asked", "done", "learned", "next"), "")


@pytest.fixture
def thread(home, repo):
    return Claude(home, "storm", cwd=repo).ask(SAID).say("I capped them.")


def instructions():
    async def read(client):
        return client.instructions

    return ask(read)


@pytest.mark.parametrize("language", ["", "German"])
def test_each_model_is_told_the_language_only_if_one_is_set(language, thread, cli):
    cli("config", "set", "memory.language", language)
    for unit in ("cents", "floats"):
        cli("remember", "decision", f"Prices are stored as {unit}")
    told = [instructions(), call("learn")["notice"]]
    lists = {name: [] for name in ("facts", "todos", "findings", "conflicts", "pairs")}
    with LoopbackModel({**lists, "handoff": HANDOFF, "purpose": "Ein Laden"}) as model:
        model.use()
        for words in (["distill", "storm"], ["learn", "--yes"], ["memory", "conflicts"], ["memory", "brief"]):
            cli(*words)
        cli("config", "set", "distill.auto", "true")
        worker.one_round()
    told += [request.system for request in model.requests]
    assert [("in German" in text, "Never translate a quote" in text) for text in told] == [(bool(language),) * 2] * 7


def test_quotes_stay_as_said_and_facts_in_the_other_language_are_shown_as_known(thread, cli):
    cli("config", "set", "memory.language", "German")
    cli("remember", "decision", "Geld wird in Cent gespeichert")
    rule = {"kind": "rule", "text": "Höchstens fünf Versuche", "quote": SAID}
    translated = {"kind": "rule", "text": "Immer begrenzen", "quote": "Begrenze die Versuche immer"}
    with LoopbackModel({"facts": [rule, translated], "todos": [], "handoff": HANDOFF}) as model:
        model.use()
        cli("distill", "storm")
    assert "Geld wird" in model.requests[0].text
    assert [(fact["text"], fact["quote"]) for fact in cli("rules")["results"]] == [(rule["text"], SAID)]


def test_a_bad_settings_file_does_not_stop_the_server(repo):
    core.replace_file(core.settings_path(), b"memory.language = 3")
    assert "record_decision" in instructions()
    assert "memory.language takes a string" in call("project_memory")
