import pytest

from builders import Claude
from callimachus import core
from callimachus.memory.kinds import KINDS, FactsByKind
from mcp_client import call


def test_the_names_the_table_and_the_fields_agree():
    assert tuple(kind.name for kind in KINDS) == core.FACT_KINDS
    assert list(FactsByKind.__annotations__) == [kind.plural for kind in KINDS]


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.name)
def test_a_kind_is_recorded_and_shown_everywhere(kind, repo, home, cli):
    Claude(home, "now", cwd=repo).ask("From now on the walrus comes second")
    quoted = {"quote": "the walrus comes second"} if kind.name == "rule" else {}
    second = call(f"record_{kind.name}", text="Walrus second", **quoted)
    ids = {cli("remember", kind.name, "Walrus first")["id"], second["id"]}
    for facts in (
        cli(kind.plural, "walrus")["results"],
        cli("memory")[kind.plural],
        call(f"recall_{kind.plural}")["results"],
        call("project_memory")[kind.plural],
    ):
        assert {fact["id"] for fact in facts} == ids
    cli("agents")
    cli("wiki", home / "wiki")
    hub = home / "wiki" / "projects" / "shop" / "shop.md"
    for text in (cli.run("memory").out, (repo / "AGENTS.md").read_text("utf-8"), hub.read_text("utf-8")):
        assert "Walrus first" in text.partition(kind.heading)[2]
