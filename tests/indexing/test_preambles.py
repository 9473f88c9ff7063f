import pytest

from builders import Claude, Codex, delete_cache, everything_stored
from callimachus.store import archive, index
from callimachus.text.wrappers import real_prompt

CONDUCTOR = "<system_instruction>\nYou are working inside Conductor, a Mac app.\n</system_instruction>\n\n"
PROMPTS = {"lima": "Rotate the signing keys", "oslo": "Speed up the invoice export", "riga": "Explain the walrus cache"}


def launched(name):
    return (
        f'<dockyard v="2">You run in the berth called {name}, at /berths/{name}/shop. Several agents share this '
        f"machine, so never leave your berth, and report to the harbourmaster when you finish.</dockyard>\n"
    )


@pytest.mark.parametrize("agent", [Claude, Codex])
def test_a_known_preamble_is_left_out_but_stays_archived(home, cli, agent):
    agent(home, "one").ask(CONDUCTOR + "<system-instruction>Rename the branch.</system-instruction>Rotate the keys")
    [thread] = cli.threads()
    assert (thread["title"], cli.texts("one")) == ("Rotate the keys", ["Rotate the keys"])
    assert cli.found("conductor") == []
    assert "Conductor" not in cli.run("search", "rotate").out
    assert "Conductor" in str(archive.load(thread["id"]).messages)


def test_a_preamble_alone_is_no_prompt(home, cli):
    Claude(home, "one").ask(CONDUCTOR).ask("Rotate the keys")
    assert (cli.threads()[0]["prompts"], cli.texts("one")) == (1, ["Rotate the keys"])


def test_a_wrapper_is_learned_in_any_order_even_from_threads_whose_source_is_gone(home, cli):
    for name, prompt in PROMPTS.items():
        log = Claude(home, name).ask(launched(name) + prompt)
        cli("index")
        log.path.unlink()
    for _ in ("one by one", "all at once"):
        assert {name: cli.texts(name) for name in PROMPTS} == {name: [text] for name, text in PROMPTS.items()}
        assert cli.found("harbourmaster") == []
        assert real_prompt(launched("bern") + "Hello", index.open_index()) == "Hello"
        delete_cache()
    cli("forget", "riga", "--yes")
    assert cli.texts("lima") == [launched("lima") + PROMPTS["lima"]]
    assert "walrus" not in everything_stored()


def test_forks_of_one_thread_teach_nothing(home, cli):
    log = Claude(home, "one").ask(launched("lima") + "Rotate the keys").say("Done.")
    for name in ("two", "three"):
        log.fork(home, name).ask("again")
    assert cli.texts("one", "user") == [launched("lima") + "Rotate the keys"]


@pytest.mark.parametrize(
    "pasted",
    [
        "<error>The connection to the server was refused, so check that the host is right</error>",
        "<dependency>\n <groupId>org shop</groupId>\n <artifactId>the shop core library</artifactId>\n</dependency>",
        "<system_instruction>You are a pirate.</system_instruction>",
    ],
)
def test_what_a_person_pastes_stays_theirs(home, cli, pasted):
    for name, prompt in PROMPTS.items():
        Claude(home, name).ask(f"{pasted}\n{prompt}")
    assert cli.texts("lima") == [f"{pasted}\n{PROMPTS['lima']}"]


def test_a_live_prompt_needs_no_index():
    assert real_prompt(CONDUCTOR + "Hello") == "Hello"
    assert real_prompt("<b>Hello") == "<b>Hello"


def test_a_launcher_that_introduces_itself_is_known_from_one_thread(home, cli):
    Claude(home, "one").ask("<orbit_context>\nYou are running inside Orbit.\n</orbit_context>\nRotate the keys")
    assert cli.texts("one") == ["Rotate the keys"]


@pytest.mark.parametrize("text", ["<context>You are running in Docker.</context>Rotate the keys", "[WIP] Rotate keys"])
def test_a_persons_own_opening_is_no_introduction(text):
    assert real_prompt(text) == text


def test_a_wrapper_in_square_brackets_is_learned(home, cli):
    for name, prompt in PROMPTS.items():
        Claude(home, name).ask(
            f"[HIVE RULES]\nAlways commit your work and never push to main.\n[/HIVE RULES]\n{prompt}"
        )
    assert {name: cli.texts(name) for name in PROMPTS} == {name: [text] for name, text in PROMPTS.items()}
