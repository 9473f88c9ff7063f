import difflib
import re
import shutil
import subprocess
import sys
from unicodedata import normalize

import pytest
import yaml

from builders import Claude, delete_cache, repository
from callimachus import core
from callimachus.memory import purpose, record, scope
from callimachus.memory.authors import Author
from callimachus.store import journal, worker_flags
from callimachus.upkeep import wiki
from callimachus.upkeep.wiki import contents

HUB = "projects/shop/shop.md"
THREAD = core.thread_id("claude-code", "one")


@pytest.fixture
def out(home):
    return home / "vault" / "Callimachus"


@pytest.fixture
def distilled(home, repo, cli):
    """A thread with a handoff and a quoted fact."""
    Claude(home, "one", repo).ask("Cap the retries").edit(repo / "src/webhooks.py").say("Five tries is the limit.")
    cli("index")
    here, author = scope.at(str(repo)), Author("distilled", "claude-code", THREAD)
    fact, _ = record.remember(here, "decision", "Stop after five tries", "The partner bans us", author=author)
    here.write({"type": "evidence", "id": fact["id"], "thread": THREAD, "quote": "Five tries is the limit."})
    handoff = {"at": "2026-03-01T10:00:00.000Z", "type": "bugfix", "asked": "Cap them", "done": "Capped at five"}
    core.write_journal(
        journal.DISTILLED, [{"thread": THREAD, "through": 0, "handoff": handoff | {"learned": "", "next": ""}}]
    )
    return fact


def pages(folder):
    return {path.relative_to(folder).as_posix(): path.read_text("utf-8") for path in sorted(folder.rglob("*.md"))}


def everything(folder):
    return str(pages(folder))


def edit(path):
    path.write_bytes(path.read_bytes() + b"My own words.\n")


def test_facts_cite_their_source_and_every_link_leads_to_one_page(distilled, repo, out, cli):
    purpose.save(scope.at(str(repo)), "Sells hats.")
    cli("export", "one", "--vault", repository(out.parent))
    report = cli("wiki", out)
    assert (report["projects"], report["facts"], report["handoffs"]) == (1, 1, 1)
    written = pages(out)
    assert "Sells hats." in written["Project index.md"]
    assert re.search(
        r"- Stop after five tries\n  - Why: The partner bans us\n  - Quote: “Five tries is the limit.”\n  - Source: "
        rf"\[\[[-\d]+ handoff {THREAD[:8]}\|Cap the retries]] \(thread {THREAD[:8]}\) · "
        rf"Claude Code · {distilled['at'][:10]}",
        written[HUB],
    )
    (note,) = (text for name, text in written.items() if "handoffs/" in name)
    assert "## Done\n\nCapped at five" in note and "## Next" not in note and "|the whole thread]]" in note
    names = [path.stem for path in out.rglob("*.md")]
    assert {names.count(target) for target in re.findall(r"\[\[([^]|]+)", "".join(written.values()))} == {1}


def test_output_is_stable_and_a_new_fact_only_adds_lines(distilled, out, cli):
    cli("wiki", out)
    before = pages(out)
    delete_cache()
    assert cli("wiki", out)["written"] == []
    cli("remember", "decision", "Prices are in cents")
    assert cli("wiki", out)["written"] == [HUB]
    changes = [line for line in difflib.ndiff(before[HUB].split("\n"), pages(out)[HUB].split("\n")) if line[0] in "+-"]
    assert [line[0] for line in changes if "callimachus: wiki-" not in line] == ["+", "+"]


def test_topics_are_concerns_and_names_but_not_filler(distilled, out, cli):
    for text in (
        "Webhooks should always be signed",
        "A webhook should always carry an id from Stripe",
        "We should always ask Stripe before replaying webhooks",
        "Refunds in Stripe are slow to show in tests",
        "The clock fixture is frozen",
    ):
        cli("remember", "gotcha", text)
    cli("wiki", out)
    topics = {name.partition(" - ")[2]: text.count("- Source") for name, text in pages(out).items() if " - " in name}
    assert topics == {"stripe.md": 3, "testing.md": 2, "webhooks.md": 3}


def test_what_stays_out(home, repo, out, cli):
    cli("remember", "decision", "A walrus, kept private", "--private")
    record.remember(scope.EVERYWHERE, "decision", "A narwhal, everywhere", private=True)
    cli("memory", "hide", cli("remember", "gotcha", "An okapi, hidden")["id"])
    cli("remember", "gotcha", "A tapir, current", "--replaces", cli("remember", "gotcha", "An ibex, replaced")["id"])
    cli("memory", "undo", cli("remember", "gotcha", "A dodo, retracted")["id"])
    cli("remember", "gotcha", "A lemur, excluded", "--project", repository(home / "client"))
    cli("config", "set", "exclude.projects", home / "client")

    def animals():
        return sorted(re.findall("walrus|narwhal|okapi|tapir|ibex|dodo|lemur|client", everything(out)))

    cli("wiki", out, "--private")
    assert animals() == ["narwhal", "tapir", "walrus"]
    assert "narwhal" in pages(out)["Facts for every project.md"]
    assert cli("wiki", out)["removed"] == ["Facts for every project.md"]
    assert animals() == ["tapir"]


def test_edited_and_foreign_files_are_left(distilled, out, cli):
    cli("wiki", out)
    edit(out / HUB)
    (out / "Project index.md").write_text("Mine")
    before = pages(out)
    cli("remember", "decision", "Prices are in cents")
    said = cli.run("wiki", out).out
    assert pages(out) == before
    assert f"{HUB} (edited by hand)" in said and "Project index.md (something that is not ours" in said
    assert "move or delete" in said
    (out / HUB).unlink()
    assert cli("wiki", out)["written"] == [HUB]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_saving_a_page_again_is_no_edit(encoding, distilled, out, cli):
    cli("remember", "gotcha", "Zoë owns the café")
    cli("wiki", out)
    (out / HUB).write_bytes(normalize("NFD", pages(out)[HUB]).rstrip().replace("\n", "\r\n").encode(encoding))
    report = cli("wiki", out)
    assert report["left"] == report["written"] == []
    cli("remember", "decision", "Prices are in cents")
    assert cli("wiki", out)["written"] == [HUB]


def test_pages_that_no_longer_apply_go_unless_edited_or_copied(distilled, repo, out, cli):
    cli("wiki", out)
    shutil.copy(out / HUB, out / "projects/shop/backup.md")
    edit(out / HUB)
    (out / "projects/shop/notes.md").write_text("Mine")
    cli("config", "set", "exclude.projects", repo)
    report = cli("wiki", out)
    assert [left["reason"] for left in report["left"]] == ["obsolete", "obsolete"]
    assert sorted(path.name for path in (out / "projects/shop").iterdir()) == ["backup.md", "notes.md", "shop.md"]


def test_namesakes_stay_apart_and_names_suit_any_disk(home, out, cli):
    folders = (
        "/a/Shop",
        "/b/shop",
        "/c/CON",
        '/d/..a:b*?"<[[x]]>|#. ',
        "/e/" + "長" * 80,
        "/f/project index",
        "/g/???",
    )
    for number, folder in enumerate(folders):
        Claude(home, f"t{number}", folder, days_ago=20 - number).ask("Hello").say("Hi")
        cli("remember", "gotcha", f"Only in number {number}", "--project", folder)
    cli("wiki", out)
    written = pages(out)
    assert len({name.rpartition("/")[2].casefold() for name in written}) == len(folders) + 1
    assert "number 0" in written[HUB] and "number 1" not in written[HUB]
    for part in {part for name in written for part in name.removesuffix(".md").split("/")}:
        assert re.fullmatch(r"\w[\w -]*\w", part) and part.lower() != "con" and len(part.encode()) < 100


def test_hostile_text_stays_text(home, repo, out, cli):
    hostile = '---\nx: "1" ]] ![[secret]] <img src=x> [a](javascript:b) %% ../../up'
    Claude(home, "one", repo, branch=hostile).ask(hostile).say("Done")
    cli("remember", "gotcha", hostile, f"--because={hostile}")
    purpose.save(scope.at(str(repo)), hostile)
    handoff = dict.fromkeys(("type", "asked", "done", "learned", "next"), hostile) | {"at": "2026-03-01"}
    core.write_journal(journal.DISTILLED, [{"thread": THREAD, "through": 0, "handoff": handoff}])
    assert cli("wiki", out)["handoffs"] == 1
    for text in pages(out).values():
        assert not re.search(r"\[\[secret|<img|(?<!\\)]\(|%%", text)
        assert "x" not in yaml.safe_load(text.split("\n---\n")[0])


@pytest.mark.skipif(sys.platform == "win32", reason="needs symbolic links")
def test_a_link_in_the_folder_leads_nowhere(distilled, home, out, cli):
    (home / "elsewhere").mkdir()
    out.mkdir(parents=True)
    (out / "projects").symlink_to(home / "elsewhere")
    assert {left["reason"] for left in cli("wiki", out)["left"]} == {"foreign"}
    assert list((home / "elsewhere").iterdir()) == []


def test_the_kept_wiki_follows_memory_and_rests_otherwise(distilled, out, cli, db, monkeypatch):
    cli("wiki", out, "--keep", "--private")
    cli("remember", "decision", "Prices are in cents", "--private")
    wiki.keep_up_to_date(db)
    assert "in cents" in pages(out)[HUB]
    (out / HUB).unlink()
    wiki.keep_up_to_date(db)
    assert "in cents" in pages(out)[HUB]
    monkeypatch.setattr(contents, "gather", lambda *_, **__: pytest.fail("nothing changed"))
    wiki.keep_up_to_date(db)


def test_with_no_folder_set_nothing_more_is_imported():
    code = "import sys; from callimachus.upkeep import wiki; wiki.keep_up_to_date(None); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "callimachus.upkeep.wiki" in loaded and "callimachus.upkeep.wiki." not in loaded


def test_forgetting_reaches_the_kept_wiki_and_names_the_rest(distilled, home, out, cli):
    cli("wiki", out, "--keep")
    cli("wiki", home / "once")
    cli("export", "one", "-o", home / "one.md")
    (note,) = out.rglob("handoffs/*.md")
    preview = cli("forget", "one", "--dry-run")["copies"]
    assert {str(home / "one.md"), str(home / "once" / HUB), str(home / "once" / note.relative_to(out))} < set(preview)
    assert not any(str(out) in copy for copy in preview)
    edit(note)
    assert str(note) in cli.run("forget", "one", "--yes", "--json").out
    note.unlink()
    assert not re.search("Cap the retries|is the limit|Capped", everything(out))

    fact = cli("remember", "gotcha", "A walrus [bites]")
    cli("wiki", home / "once")
    cli("wiki")
    copies = cli("forget", fact["id"], "--yes")["copies"]
    assert str(home / "once" / HUB) in copies and str(out / HUB) not in copies
    assert "walrus" not in everything(out)


def test_a_kept_wiki_that_is_away_is_reported_and_not_made_again(distilled, home, out, cli, db):
    cli("wiki", out, "--keep")
    out.parent.rename(home / "unplugged")
    wiki.keep_up_to_date(db)
    assert "is not there" in worker_flags.log_path().read_text("utf-8")
    assert str(out) in cli("forget", "one", "--yes")["copies"]
    assert not out.parent.exists()


@pytest.mark.parametrize(
    ("words", "status", "says"),
    [((), 2, "say where"), (("",), 2, "empty"), (("file",), 1, "is a file"), (("file/under",), 1, "cannot write")],
)
def test_bad_folders(words, status, says, home, cli):
    (home / "file").write_text("Mine")
    result = cli.run("wiki", *words, "--keep")
    assert (result.status, says in result.err, core.setting("wiki.folder")) == (status, True, "")
