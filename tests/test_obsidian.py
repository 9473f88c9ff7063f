from builders import delete_cache
from callimachus import archive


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
