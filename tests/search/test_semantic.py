"""With the real model."""

import shutil

import pytest

from builders import Claude
from callimachus.hosts import worker
from callimachus.search.semantic import model
from callimachus.store import index, vectors
from mcp_client import call

QUESTION = "automobile refuses to start"


@pytest.fixture
def history(home, repo):
    Claude(home, "car", cwd=repo).ask("My car won't turn over").say("The battery was flat.")
    Claude(home, "cake", cwd=repo).ask("How long do I bake a sponge?").say("Twenty minutes.")
    return Claude(home, "truck", days_ago=50).ask("The lorry's engine is dead").say("Bad ignition.")


@pytest.fixture
def embedded(history, with_model, cli):
    cli("embed")


def test_without_vectors_it_answers_by_keyword_and_says_so(history, cli):
    found = cli("search", "-y", "battery")
    assert (len(found["results"]), found["mode"]) == (1, "keyword")
    assert "callimachus embed" in found["notice"]
    assert "is not here" in cli.run("embed", "--no-download").err
    worker.one_round()
    assert vectors.model_in_use() is None


def test_meaning_finds_what_words_cannot_within_the_filters(embedded, repo, cli):
    assert cli.found("--keyword", QUESTION) == []
    found = cli("search", "-y", QUESTION)
    assert (found["mode"], {hit["native_id"] for hit in found["results"]}) == ("hybrid", {"car", "truck"})
    assert all(hit["snippets"] for hit in found["results"])
    assert cli.found("-y", QUESTION, "--project", "/code/shop", "-n", 1) == ["truck"]
    assert cli.found("-y", QUESTION, "--since", 10) == ["car"]
    assert cli("related", "car")["results"][0]["native_id"] == "truck"
    cli("remember", "decision", "Passwords are hashed with argon2")
    cli("remember", "decision", "Indent with tabs")
    assert [f["text"] for f in cli("check", "-y", "store login credentials in plaintext")["results"]] == [
        "Passwords are hashed with argon2"
    ]


@pytest.mark.parametrize("typed", ["databse", "pasword", "keybaord"])
def test_vectors_do_not_keep_a_typo_from_being_corrected(typed, home, embedded, cli):
    for word in ("database", "password", "keyboard", "data", "pas word", "key board"):
        Claude(home, word).ask(word)
    cli("embed")
    assert "Nothing matches as typed" in cli("search", typed)["notice"]


def test_the_server_is_hybrid_once_there_are_vectors(embedded):

    assert call("search_current_project", query=QUESTION)["results"][0]["native_id"] == "car"


def test_nothing_is_embedded_twice(embedded, history, cli):
    shutil.rmtree(index.folder())
    assert cli("embed", "--no-download")["embedded"] == 0
    history.ask("A new question " * 30)
    assert cli("embed")["embedded"] == 2


def test_the_background_pass_keeps_up_within_its_budget(embedded, home, cli):
    Claude(home, "boat").ask("The ship is taking on water")
    cli("config", "set", "embeddings.cpu_seconds", "0")
    worker.one_round()
    assert "boat" not in cli.found("-y", "sinking vessel")
    cli("config", "unset", "embeddings.cpu_seconds")
    worker.one_round()
    assert cli.found("-y", "sinking vessel")[0] == "boat"


def test_forgetting_takes_the_vectors(embedded, cli):
    cli("forget", "car", "--yes")
    with vectors.opened() as db:
        assert db.execute("SELECT count(*) FROM vectors").get == 4  # Of two threads, each with its title.


def test_a_local_folder_and_damage(embedded, home, cli, models):
    shutil.copytree(next(models.glob("*/snapshots/*")), home / "model")
    cli("config", "set", "embeddings.model", home / "model")
    assert "has changed" in cli("search", "-y", "battery")["notice"]
    assert cli("embed", "--no-download")["embedded"] == 6
    assert model.configured() == vectors.model_in_use()
    vectors.path().write_bytes(b"noise" * 999)
    assert cli("search", "-y", "battery")["mode"] == "keyword"

    assert cli("embed")["embedded"] == 6


def test_a_plugin_user_is_offered_vectors_once_and_accepts_through_the_agent(history, with_model, home, cli, fire):
    def is_offered(session):
        return "search by meaning" in str(fire(session_id=session))

    cli("index")
    assert not is_offered("too few threads")
    for number in range(20):
        Claude(home, f"other{number}", cwd=f"/code/other{number}").ask(f"Job {number}").say("Done.")
    cli("index")
    assert [is_offered(session) for session in ("one", "two", "three")].count(True) == 1
    assert call("enable_search_by_meaning")["threads"] > 0
    worker.one_round()
    assert call("search_threads", query=QUESTION)["results"][0]["native_id"] in ("car", "truck")


def test_the_filters_on_messages_hold_for_meaning_too(embedded, cli):
    assert cli.found("-y", QUESTION, "--until", 10) == ["truck"]
    hits = cli("search", "-y", QUESTION, "--mine")["results"]
    assert {snippet["role"] for hit in hits for snippet in hit["snippets"]} == {"user"}


def test_vectors_are_used_unasked_only_where_the_words_match_weakly(embedded, cli):
    assert cli("search", QUESTION)["mode"] == "hybrid"
    assert cli("search", "battery")["mode"] == "keyword"
    assert cli("search", QUESTION, "--keyword")["mode"] == "keyword"


def test_the_exchange_that_is_closest_in_meaning_is_quoted(home, with_model, cli):
    log = Claude(home, "mixed").ask("Start the oven for the sponge. " * 10).say("It bakes in twenty minutes. " * 12)
    log.ask("My car won't turn over. " * 12).say("The battery was flat.")
    cli("embed")
    [hit] = cli("search", "-y", QUESTION)["results"]
    assert hit["snippets"][0]["text"] == "The battery was flat."


def test_a_model_whose_cosines_are_all_high_does_not_find_everything_close(history, home, embedded, cli, monkeypatch):
    real = model.load()

    def bunched(text, is_query):
        vector = real._run(text, is_query)
        return vector / (vector @ vector) ** 0.5 + 0.1

    monkeypatch.setattr(model, "load", lambda **_: model.EmbeddingModel(bunched, "bunched"))
    log = Claude(home, "chores")
    for number in range(120):
        log.ask(f"Rename column {number} of the invoice table. " * 4).say(f"Column {number} is renamed. " * 6)
    with vectors.opened(reset=True):
        pass
    cli("embed")
    cli("remember", "decision", "Passwords are hashed with argon2")
    assert cli("search", "-y", QUESTION)["results"][0]["native_id"] in ("car", "truck")
    assert "Nothing matches well" in cli("search", "-y", "penguins migrating across glaciers")["notice"]
    assert cli("check", "-y", "penguins migrating across glaciers")["results"] == []
