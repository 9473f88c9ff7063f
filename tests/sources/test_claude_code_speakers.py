"""Whose words Claude Code's records hold, and how the person's are shown."""

import pytest

from builders import ROOT, Claude, delete_cache, everything_stored, use_home
from callimachus import sources
from callimachus.distill import parts
from callimachus.memory import render
from callimachus.sources import claude_code
from callimachus.sources.claude_code import log as claude_log
from callimachus.store import archive

REFUSED = (
    "The user doesn't want to proceed with this tool use. The tool use was rejected (eg. if it was a file edit, the "
    "new_string was NOT written to the file). To tell you how to proceed, the user said:\n"
)
NOTE = "\n\nNote: The user's next message may contain a correction or preference. Pay close attention."
TEAMMATE = '<teammate-message teammate_id="tester" summary="a > b">\n{}\n</teammate-message>'


def misread(name, home):
    use_home(ROOT / "tests" / "misreads" / name, home)


def said(cli, thread="one"):
    return [(m.get("kind"), m["text"], m.get("context")) for m in cli.messages(thread, "user")]


def queue(log, operation, content=None):
    named = {"content": content} if content else {}
    return log.raw({"type": "queue-operation", "operation": operation, "timestamp": log.tick(), **named})


def attach(log, prompt):
    attachment = {"type": "queued_command", "prompt": prompt, "commandMode": "prompt"}
    return log.raw({"type": "attachment", "uuid": prompt, "timestamp": log.tick(), "attachment": attachment})


@pytest.mark.parametrize(
    ("name", "word", "prompts", "kind", "text"),
    [
        ("prompt-beside-tool-result", "juniper", 2, "interjection", "and page the juniper list, it can be huge"),
        ("prompt-only-in-queue", "tarragon", 2, "interjection", "keep the tarragon flag off by default"),
        ("rejection-feedback", "sorrel", 2, "refusal", "no, never drop the sorrel table, rename it instead"),
        (
            "question-answers",
            "marjoram",
            5,
            "answer",
            "Read them again, because the marjoram contract forbids stale prices",
        ),
    ],
)
def test_words_outside_a_prompt_are_the_users(home, cli, name, word, prompts, kind, text):
    misread(name, home)
    [hit] = cli("search", word)["results"]
    assert hit["prompts"] == prompts
    assert [snippet["role"] for snippet in hit["snippets"] if word in snippet["text"]] == ["user"]
    assert (kind, text) in [remark[:2] for remark in said(cli, hit["id"])]


def test_teammates_are_found_but_are_not_the_user(home, cli):
    misread("teammate-message", home)
    prompts = {thread["title"]: thread["prompts"] for thread in cli.threads()}
    assert prompts == {"Split the invoice work among a team": 1, "Run the invoice tests and report.": 0}
    [hit] = cli("search", "forty")["results"]
    reports = [m["text"] for m in cli.messages(hit["id"]) if m.get("kind") == "report"]
    assert reports == ["All forty invoice tests pass now."]


def test_bookkeeping_is_not_unknown(home, cli):
    misread("bookkeeping-records", home)
    assert len(cli.threads()) == 2
    assert [source["name"] for source in cli("sources")["results"] if source["unknown"]] == []


@pytest.mark.parametrize("in_steps", [False, True])
def test_what_was_queued_counts_once_and_in_order(home, cli, in_steps):
    log = Claude(home, "one").ask("start").call("Bash", command="make")
    queue(log, "enqueue", "<task-notification>done</task-notification>")
    for text in ("first", "repeated", "taken back"):
        queue(log, "enqueue", text)
    queue(queue(log, "remove"), "remove").returns("ok").say("Going on.")
    attach(queue(log, "remove"), "repeated").run("make")
    queue(queue(log, "popAll", "taken back"), "enqueue", "/model")
    queue(queue(queue(log, "enqueue", "first"), "remove"), "remove").say("Again.")
    attach(log, "first")
    queue(queue(log, "enqueue", "next turn").say("Done."), "dequeue").ask("next turn").say("Yes.").ask("first")
    queue(log, "enqueue", "never sent")
    if in_steps:
        lines = log.path.read_bytes().splitlines(keepends=True)
        log.path.unlink()
        for line in lines:
            log.raw(line)
            cli("index")
    spoken = [m["text"] for m in cli.messages("one") if m["role"] != "tool"]
    assert spoken == [
        "start",
        "first",
        "Going on.",
        "repeated",
        "first",
        "Again.",
        "Done.",
        "next turn",
        "Yes.",
        "first",
    ]
    assert [kind for kind, _, _ in said(cli)] == [None, "interjection", "interjection", "interjection", None, None]


def test_a_refusal_keeps_what_was_refused(home, cli):
    long = "Not like that.\n" + "Keep every column. " * 400 + "Really."
    log = Claude(home, "one").ask("go").call("Bash", command="make migrate").returns(REFUSED + long + NOTE, True)
    log.call("ExitPlanMode", plan="# Plan: Drop it\n\nSteps").returns(REFUSED + "rename it", True)
    log.run("cat old.log", REFUSED + "only quoted")
    talk = 'The user wants to clarify these questions.\n    Questions asked:\n- "Where?"\n  Answer: Here\n- "When?"\n'
    log.call("AskUserQuestion").returns(REFUSED + talk + "  (No answer provided)", True)
    assert said(cli)[1:] == [
        ("refusal", long, "Bash: make migrate"),
        ("refusal", "rename it", "Plan: Drop it"),
        ("answer", "Here", "Where?"),
    ]


def test_answers_are_read_from_the_output_alone_and_redacted(home, cli):
    secret = "ghp_" + "a1B2c3" * 6
    pairs = f'"Use {secret}?"="No, "never"" user notes: rotate it, "And then?"="Stop" selected preview:\nexit()'
    log = Claude(home, "one").ask("go").call("AskUserQuestion")
    log.returns(f"Your questions have been answered: {pairs}. You can now continue with these answers in mind.")
    assert [text for _, text, _ in said(cli)] == ["go", 'No, "never"\nrotate it', "Stop"]
    assert secret.lower() not in everything_stored().lower()


def test_programs_are_not_the_user_but_pasted_tags_are(home, cli):
    theirs = [TEAMMATE.format("hello") + "\nWhy is this in my log?", "<config>\n<a/>\n</config>", "Tool loaded. Why?"]
    log = Claude(home, "one").ask(
        "Implement the following plan:\n\nA\n\nIf this plan can be broken down into multiple independent tasks, go."
    )
    log.call("ToolSearch")
    log.ask([{"type": "tool_result", "tool_use_id": log.pending}, {"type": "text", "text": "Tool loaded."}])
    log.ask("<agent-notification>x</agent-notification>").ask("A job ended", origin={"kind": "task-notification"})
    log.ask("SubagentStop hook feedback:\nrun the tests")
    for text in theirs:
        log.ask(text)
    log.raw({"type": "pr-link", "prUrl": "https://example.com/shop/pull/7"})
    assert cli.texts("one", "user") == ["Implement the following plan:\n\nA", *theirs]
    assert archive.load(cli("cat", "one")["id"]).header["pull_request"] == "https://example.com/shop/pull/7"


def test_a_refusal_survives_a_budget_and_is_shown_with_its_context(home, cli):
    log = Claude(home, "one").ask("Clean up").call("Bash", command="make migrate").returns(REFUSED + "rename it", True)
    for step in range(30):
        log.say(f"Step {step}. " * 30).run("make", "output " * 50)
    messages = cli("cat", "one", "--budget", 600)["messages"]
    assert sum(len(m["text"]) + len(m.get("context", "")) for m in messages) <= 600
    [refusal] = [m for m in messages if m.get("kind") == "refusal"]
    assert render.message_text(refusal).endswith("User (refusal): [Refused: Bash: make migrate] rename it")
    assert "Refused: Bash: make migrate\nrename it" in cli.run("cat", "one").out
    assert "Refused: Bash: make migrate" in cli.run("export", "one").out
    sent = [
        (piece.speaker, piece.text) for piece in parts.pieces(archive.load(cli("cat", "one")["id"]).messages.values())
    ]
    assert sent[sent.index(("User", "rename it")) - 1] == ("Tool", "Refused: Bash: make migrate")


def test_a_cut_list_of_answers_gives_only_the_whole_ones():
    output = 'User has answered your questions: "A?"="yes", "B?"="only ha\n…\nlf", "C?"="no". You can now continue with'
    call = {"id": "c", "role": "tool", "tool": "AskUserQuestion", "output": output}
    corrected = claude_code.reclassify([call])
    assert corrected == [call, {"id": "c:answer:0", "role": "user", "kind": "answer", "text": "yes", "context": "A?"}]
    assert claude_code.reclassify(corrected) == corrected


@pytest.mark.parametrize("source_survives", [False, True])
def test_what_the_first_reader_archived_is_corrected(home, cli, monkeypatch, source_survives):
    log = Claude(home, "one").ask("go").call("Bash", command="make migrate").returns(REFUSED + "rename it", True)
    log.call("AskUserQuestion").returns(
        'User has answered your questions: "Where?"="Here". You can now continue with it.'
    )
    log.ask(TEAMMATE.format("All pass.")).ask(TEAMMATE.format('{"type": "idle_notification"}')).say("Done.")
    with monkeypatch.context() as first_reader:
        source = sources.SOURCES["claude-code"]
        first_reader.setitem(sources.SOURCES, source.name, source._replace(version=1))
        first_reader.setattr(claude_log, "split_result", lambda id, messages, output, *_: (output, []))
        first_reader.setattr(claude_log, "from_agents", lambda text: None)
        first_reader.setattr(claude_log, "typed", str)
        cli("star", "one")
        before = [m["id"] for m in cli.messages("one")]
        assert len(said(cli)) == 3
    if not source_survives:
        log.path.unlink()
    for _ in range(2):
        assert said(cli) == [
            (None, "go", None),
            ("refusal", "rename it", "Bash: make migrate"),
            ("answer", "Here", "Where?"),
        ]
        assert cli.texts("one", "assistant") == ["All pass.", "Done."]
        assert [m["id"] for m in cli.messages("one") if m["id"] in before] == [*before[:4], before[5]]
        assert cli("cat", "one")["starred"]
        delete_cache()


@pytest.mark.parametrize(
    ("tool", "output", "answers"),
    [
        ("AskUserQuestion", 'The user answered: "Where?"="In Oslo". Read the answers carefully — they…', ["In Oslo"]),
        (
            "AskUserQuestion",
            'The user answered: "Where?"="[User dismissed — do not proceed]". Read the answers carefully',
            [],
        ),
        ("mcp__conductor__AskUserQuestion", "User responses:\n1. In Oslo\n2. At noon", ["In Oslo", "At noon"]),
    ],
)
def test_other_wordings_of_answers(home, cli, tool, output, answers):
    questions = [{"question": "Where?"}, {"question": "When?"}]
    Claude(home, "one").ask("Plan it").call(tool, questions=questions).returns(output)
    assert cli.texts("one", "user") == ["Plan it", *answers]


def test_a_refusal_inside_an_error_tag(home, cli):
    log = Claude(home, "one").ask("Clean up").call("Bash", command="rm a")
    log.returns(f"<tool_use_error>{REFUSED}keep it</tool_use_error>", True)
    assert said(cli)[1] == ("refusal", "keep it", "Bash: rm a")


def test_a_message_inside_a_reminder_counts_once_and_a_quoted_one_never(home, cli):
    reminder = (
        "\n<system-reminder>\nThe user sent the following message:\n{}\n\n"
        "Please address this message and continue with your tasks.\n</system-reminder>"
    )
    log = Claude(home, "one").ask("Clean up").run("cat notes", reminder.format("quoted") + "\nmore notes")
    queue(queue(log, "enqueue", "keep the logs"), "remove").run("ls", "a" + reminder.format("keep the logs"))
    attach(log, "keep the logs").say("Done.")
    assert said(cli)[1:] == [("interjection", "keep the logs", None)]


def test_a_reply_in_place_of_the_answers(home, cli):
    log = Claude(home, "one").ask("Plan it")
    log.record("assistant", [{"type": "tool_use", "id": "q", "name": "AskUserQuestion", "input": {}}])
    result = {"type": "tool_result", "tool_use_id": "q", "content": "The user responded: neither"}
    log.record("user", [result], toolUseResult={"answers": {}, "response": "neither"})
    assert said(cli)[1:] == [("answer", "neither", None)]
