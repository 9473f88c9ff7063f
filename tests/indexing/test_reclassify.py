import pytest

from builders import Claude, delete_cache, everything_stored
from callimachus import sources
from callimachus.store import archive


def reclassify(messages):
    for message in messages:
        if message.get("text") == "boilerplate":
            continue
        if message["role"] == "user":
            message["text"] = message["text"].removeprefix("Mistaken words. ")
        yield message
        if message.get("output", "").startswith("Refused: "):
            words, message["output"] = message["output"].removeprefix("Refused: "), "Refused"
            yield {"id": f"{message['id']}:said", "role": "user", "text": words}


@pytest.fixture
def upgrade(monkeypatch):
    def install(hook=reclassify):
        source = sources.SOURCES["claude-code"]
        monkeypatch.setitem(sources.SOURCES, source.name, source._replace(version=source.version + 1))
        monkeypatch.setattr(source.reader, "reclassify", hook, raising=False)

    return install


@pytest.fixture
def log(home, cli):
    log = Claude(home, "one").ask("Mistaken words. Rotate the keys").ask("boilerplate")
    log.run("rotate", "Refused: keep the staging key").say("Kept.")
    cli("star", "one")
    return log


def spoken(cli):
    return [message["text"] for message in cli("cat", "one")["messages"] if message["role"] != "tool"]


def test_a_thread_without_its_source_is_corrected_once_and_loses_nothing(cli, log, upgrade):
    log.path.unlink()
    upgrade()
    assert spoken(cli) == ["Rotate the keys", "keep the staging key", "Kept."]
    [thread] = cli.threads()
    assert (thread["starred"], thread["prompts"]) == (True, 2)
    held = [message.get("text") for message in archive.load(thread["id"]).messages.values()]
    assert {"Mistaken words. Rotate the keys", "boilerplate"} <= set(held)
    sizes = archive.all_sizes()
    delete_cache()
    assert spoken(cli) == ["Rotate the keys", "keep the staging key", "Kept."]
    assert archive.all_sizes() == sizes


def test_hidden_text_is_forgotten_with_its_days(cli, log, upgrade):
    log.path.unlink()
    upgrade()
    cli("forget", "one", "--since", "3d", "--yes")
    assert "mistaken" not in everything_stored()


def test_a_surviving_source_has_the_last_word(cli, log, upgrade):
    upgrade()
    assert spoken(cli) == ["Mistaken words. Rotate the keys", "boilerplate", "Kept."]


def test_a_reader_that_fails_leaves_the_thread_as_it_was(cli, log, upgrade):
    log.path.unlink()
    upgrade(lambda messages: [message["no such field"] for message in messages])
    assert spoken(cli) == ["Mistaken words. Rotate the keys", "boilerplate", "Kept."]
