from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from builders import Claude
from callimachus.upkeep.wiki import markup

PIECES = ["`", "```", "~~~", "\n", "\n\n", " ", "    ", "- ", "> ", "1. ", "# ", "|", "---", "===", "\\", "*", "_", "a"]
PIECES += [
    "<b>",
    "<!--",
    "&lt;",
    "[[x]]",
    "![[x]]",
    "![a](b)",
    "[a]: b",
    "[a]",
    '"',
    ": ",
    "\u2028",
    "\uffff",
    "dataviewjs",
]
hostile = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)


@pytest.fixture
def log(home):
    log = Claude(home, "one").ask('Why: "retries" / backoff?').run("pytest -q", "1 failed", exit=1)
    return log.say("## Cause\n\nThe `cap` is **wrong**:\n\n```python\ncap = [[0]]\n```")


def tokens(text):
    blocks = MarkdownIt("commonmark").enable("table").parse(text)
    return blocks + [child for block in blocks for child in block.children or ()]


def test_markdown_goes_to_stdout_or_a_file(log, home, cli):
    text = cli.run("export", "one").out
    assert '## User\n\nWhy: "retries" / backoff?\n\n## Agent\n\n**Bash** (exit 1)\n\n```\npytest -q\n' in text
    assert "#### Cause\n\nThe `cap` is **wrong**:\n\n```python\ncap = [[0]]\n```" in text
    assert cli("export", "one")["markdown"] == text
    assert [cli("export", "one", "-o", "one.md")["changed"] for _ in range(2)] == [True, False]
    assert (home / "one.md").read_text("utf-8") == text
    assert "pytest" not in cli.run("export", "one", "--no-tools").out


def test_a_note_has_front_matter_and_keeps_its_file_until_it_is_edited(log, home, cli):
    cli("tag", "one", "billing")
    note = Path(cli("export", "one", "--vault", home)["path"])
    fields = yaml.safe_load(note.read_text("utf-8").split("\n---\n")[0])
    assert note == home / "Callimachus" / "threads" / f"why-retries-backoff {fields['thread'][:8]}.md"
    assert (fields["title"], fields["project"], fields["tags"]) == ('Why: "retries" / backoff?', "shop", ["billing"])
    log.raw({"type": "custom-title", "customTitle": "Renamed", "sessionId": "one"})
    assert cli("export", "one", "--vault", home)["path"] == str(note)
    assert "# Renamed" in note.read_text("utf-8")
    note.write_bytes(note.read_bytes() + b"Mine")
    result = cli.run("export", "one", "--vault", home)
    assert result.status == 1 and "edited by hand" in result.err and note.read_bytes().endswith(b"Mine")


@pytest.mark.parametrize(
    ("words", "status", "says"),
    [
        (("-o", "mine.md"), 1, "not an export of ours"),
        (("-o", "."), 1, "not an export of ours"),
        (("-o", "missing/one.md"), 1, "is not a folder"),
        (("--vault", "missing"), 1, "is not a folder"),
        (("--vault", ".", "-o", "one.md"), 2, "give one"),
    ],
)
def test_bad_places(words, status, says, log, home, cli):
    (home / "mine.md").write_text("Mine")
    result = cli.run("export", "one", *words)
    assert (result.status, says in result.err, (home / "mine.md").read_text()) == (status, True, "Mine")


@settings(max_examples=500)
@given(hostile)
def test_a_message_cannot_break_out(text):
    parsed = tokens("\n".join([*markup.prose(text), "", "## User"]))
    assert not {token.type for token in parsed} & {"html_block", "html_inline", "image", "link_open"}
    assert [token.tag for token in parsed if token.type == "heading_open"][-1] == "h2"
    assert not any(token.info == "dataviewjs" for token in parsed)
    assert not any(token.type == "inline" and "[[" in token.content for token in parsed)


@settings(max_examples=500)
@given(hostile)
def test_a_fact_or_a_title_is_one_plain_line(text):
    blocks = {"bullet_list", "list_item", "paragraph", "inline", "text", "code_inline"}
    assert {t.type.removesuffix("_open").removesuffix("_close") for t in tokens(f"- {markup.inline(text)}")} <= blocks
    assert "[[" not in markup.inline(text) and markup.link("page", text).count("]") == 2
    assert set(yaml.safe_load("\n".join(markup.front_matter({"a": "b", "title": text})[:-1]))) <= {"a", "title"}
