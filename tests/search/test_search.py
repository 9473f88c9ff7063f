import pytest
from hypothesis import given
from hypothesis import strategies as st

from builders import Claude, Codex
from callimachus.search import postings
from callimachus.search.finding import search
from callimachus.threads.filters import Filters

TEXT = (
    "We capped webhook retries at five in retryPolicy, see src/auth.rs and max_batch_size; don't ask-codex. "
    "C++ v2.1 TODO: fix. GitHub Actions at the Café. 修改cache服务的用户身份 db データベース接続 데이터베이스에서 "
    "การเชื่อมต่อฐานข้อมูล हिन्दी ⚠️Warning"
)


@pytest.mark.parametrize(
    "query",
    [
        *"don't ask-codex src/auth.rs v2.1 C++ retrypolicy RetryPolicy maxBatchSize cafe github warning".split(),
        *"用户 份 cache db 用户身份 接続 データ 데이터베이스 ฐานข้อมูล हिन्दी".split(),
        *("why did we limit the webhook retries?", "retry policy", '"retry policy"', '"github actions"', "TODO: fix"),
        *('"webhook', "NOT webhook", "cafe\u0301", "--- FAIL: webhook (0.1s)", '"修改cache服务"', "webhook* AND ("),
    ],
)
def test_any_wording_finds_and_highlights(query, home, cli):
    Claude(home, "one").ask("Tell me").say(TEXT)
    Claude(home, "other").ask("Something else").say("Unrelated.")
    [hit] = cli("search", query)["results"]
    assert hit["native_id"] == "one"
    assert hit["snippets"][0]["highlights"]


def test_any_string_is_a_query(home, cli, db):
    Claude(home, "one").ask("alpha").say(TEXT)
    cli("index")

    @given(st.text() | st.text(alphabet='"*():^-+ NEAR file:\0{}用a\udcb2'))
    def check(query):
        found = search(db, query, Filters(), 5)
        assert found.hits or "Threads indexed" in found.notice

    check()


def test_quotes_are_exact_unless_they_were_pasted(home, cli):
    Claude(home, "exact").ask("the blue whale swims")
    Claude(home, "apart").ask("the whale is blue, blue, blue")
    assert cli.found('"blue whale" swims') == ["exact"]
    assert cli.found('"whale blue"') == []
    assert "exactly" in cli("search", 'error: whale "abc def"')["notice"]


@pytest.mark.parametrize(
    "error",
    ["src/cart.go:{}:7: undefined: total", 'File "cart.py", line {}: undefined total', "FAIL: cart total (0.{}s)"],
)
def test_a_pasted_error_is_the_same_one_at_another_line(error, home, cli):
    Claude(home, "met").ask("Build it").run("make", error.format(40), exit=1).say("Declared it.")
    Claude(home, "jumbled").ask("Build it").run("make", " ".join(reversed(error.format(55).split()))).say("Done.")
    found = cli("search", error.format(55))
    assert found["results"][0]["native_id"] == "met"
    assert "40" in found["results"][0]["snippets"][0]["text"]
    assert not found.get("notice")


def test_the_snippet_shows_the_answer(home, cli):
    log = Claude(home, "one").ask("Why do we cap the webhook retries?").say("Looking.").run("ls")
    log.say("A dead endpoint used up the rate limit.").ask("Thanks").say("Welcome.")
    answer, question = cli("search", "why cap webhook retries")["results"][0]["snippets"]
    assert answer["text"] == "A dead endpoint used up the rate limit."
    assert [question["text"][start:end] for start, end in question["highlights"]] == ["cap", "webhook", "retries"]


def test_an_answer_beats_echoes_and_non_answers(home, cli, monkeypatch):
    question = "What port does the staging database use?"
    Claude(home, "answers", days_ago=9).ask("Set up staging").say("The staging database listens on port 6543.")
    Claude(home, "asks").ask(question)
    Claude(home, "shrugs").ask(question).say("I don't have the staging database port stored.")
    Claude(home, "live").ask(question).say("Let me look up the staging database port.")
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "live")
    assert cli.found(question, "-n", 1) == ["answers"]


def test_speech_outranks_tool_output(home, cli):
    Claude(home, "dump").ask("Look").run("cat log", "ABC-123 ABC-123")
    Claude(home, "talk", days_ago=5).ask("Please pick up ticket ABC-123 and see what the customer needs from us")
    assert cli.found("ABC-123") == ["talk", "dump"]


def test_a_subagent_counts_lower_for_its_parent(home, cli):
    Claude(home, "parent").ask("Survey")
    Claude(home, "agent-1", parent="parent").ask("Look").say("Found the narwhal.")
    Claude(home, "direct", days_ago=5).ask("Look").say("Found the narwhal.")
    assert cli.found("narwhal") == ["direct", "parent"]
    assert cli.found("narwhal", "--subagents") == ["direct", "agent-1"]
    message = cli("search", "narwhal")["results"][1]["snippets"][0]["message"]
    assert cli("cat", "parent", "--around", message)["native_id"] == "agent-1"
    assert len(cli("recent")["results"]) == 2


def test_filters(home, cli):
    Claude(home, "long", days_ago=180).ask("ancient alpha").later(175).ask("recent beta")
    Codex(home, "codex", cwd="/code/shop-admin").ask("beta")
    cli("star", "codex")
    cli("tag", "long", "#Ops")
    assert cli.found("beta", "--since", "30", "--project", "shop") == ["long"]
    assert cli.found("alpha", "--since", "30") == []
    assert cli.found("beta", "--source", "codex") == cli.found("beta", "--starred") == ["codex"]
    assert cli.found("beta", "--tag", "ops") == ["long"]
    cli("tag", "long", "ops", "--remove")
    cli("star", "codex", "--remove")
    assert cli.found("beta", "--tag", "ops") == cli.found("beta", "--starred") == []


def test_files(home, cli):
    Claude(home, "edits", days_ago=3).ask("alpha").edit("src/auth.py")
    Claude(home, "reads").ask("beta").call("Read", file_path="/code/shop/src/auth.py").returns("x")
    Claude(home, "near").ask("alpha").edit("src/oauth.py")
    assert cli.found("file:auth.py") == ["edits", "reads"]
    assert cli.found("alpha file:src/auth.py") == ["edits"]
    assert [(t["native_id"], t["edited"]) for t in cli("files", "auth.py")["results"]] == [("edits", 1), ("reads", 0)]
    assert len(cli("files", "/code/shop/src")["results"]) == 3
    assert [row["path"] for row in cli("files")["results"]] == ["src/auth.py", "src/oauth.py"]


def test_words_too_common_for_the_budget_still_find(home, cli, monkeypatch):
    monkeypatch.setattr(postings, "BUDGET", {"speech": 2, "tools": 2})
    for number in range(4):
        Claude(home, f"t{number}").ask("common" + " rare" * (number == 2))
    assert cli.found("common rare", "-n", 1) == ["t2"]
    assert len(cli.found("common rare")) == 4


def test_a_huge_scripted_prompt_is_kept_whole_and_indexed_in_part(home, cli, db):
    prompt = "opening " + "filler words here " * 50_000 + "closing"
    Claude(home, "one").ask(prompt, entrypoint="sdk-cli")
    assert cli.texts("one") == [prompt]
    assert cli.found("closing") == ["one"]
    assert db.execute("SELECT count(*) FROM passages").get < 60


def test_an_empty_result_explains_itself(home, cli):
    assert str(home / ".codex") in cli("search", "alpha")["notice"]
    Claude(home, "one").ask("beta")
    assert "1 from Claude Code" in cli("search", "alpha")["notice"]
