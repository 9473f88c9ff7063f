import pytest

from builders import Claude, delete_cache
from callimachus.store import archive


def test_a_vault_is_opt_in_and_mirrored(home, cli):
    vault = home / "vault"
    for name in ("Plans.md", "Journal/Monday.md", "Journalism/Story.md", ".trash/Old.md"):
        (vault / name).parent.mkdir(parents=True, exist_ok=True)
        (vault / name).write_text("---\ntags: [okapi]\n---\nwalrus")

    def titles(query):
        return sorted(hit["title"] for hit in cli("search", query)["results"])

    assert titles("walrus") == []
    cli("config", "set", "roots.obsidian", vault)
    assert titles("okapi") == ["Monday", "Plans", "Story"]
    cli("config", "set", "obsidian.exclude", "Journal")
    (vault / "Plans.md").write_text("narwhal")
    assert (titles("walrus"), titles("narwhal")) == (["Story"], ["Plans"])
    vault.rename(home / "unplugged")
    assert titles("walrus") == ["Story"]
    (home / "unplugged").rename(vault)
    (vault / "Journalism/Story.md").unlink()
    delete_cache()
    assert titles("walrus") == []
    assert len(archive.all_sizes()) == 1


def test_our_own_pages_are_not_read(home, repo, cli):
    vault = home / "vault"
    vault.mkdir()
    Claude(home, "one", repo).ask("Feed the walrus").say("Done")
    cli("remember", "gotcha", "The walrus bites")
    cli("config", "set", "roots.obsidian", vault)
    (vault / "Once mine.md").write_text("walrus")
    assert len(cli.found("walrus")) == 2
    (vault / "Once mine.md").write_bytes(cli.run("export", "one").out.encode("utf-16"))
    cli("export", "one", "--vault", vault)
    cli("wiki", vault)
    hub = vault / "projects/shop/shop.md"
    (vault / "Quoting.md").write_bytes(b"A page looks like this:\n" + hub.read_bytes())
    hub.write_bytes(hub.read_bytes() + b"An edit")
    assert sorted(cli.found("walrus")) == [str(vault / "Quoting.md"), "one"]
    assert cli("wiki", vault)["projects"] == 1


@pytest.mark.parametrize("form", ["{} \n", "{}\t\r\n", "{}\r", "\n{}\n"])
def test_front_matter_survives_stray_white_space(form, home, cli):
    (home / "vault").mkdir()
    lines = ["---", "title: Feeding times", "---", "walrus"]
    (home / "vault/Note.md").write_bytes("".join(map(form.format, lines)).encode())
    cli("config", "set", "roots.obsidian", home / "vault")
    [hit] = cli("search", "walrus")["results"]
    assert (hit["title"], cli.texts(hit["id"])) == ("Feeding times", ["walrus"])
