"""A person's words are theirs wherever they were typed, and what a program put in their place is not."""

import json
from pathlib import Path

import apsw
import pytest

from builders import Codex, Log, use_home
from callimachus import core, sources
from callimachus.sources import crush, replies
from callimachus.sources.cline.sent_to_model import SentHistory
from callimachus.sources.cline.shown_to_user import ShownHistory
from callimachus.sources.cline.task_events import merge
from callimachus.sources.contract import Item
from callimachus.sources.cursor.messages import time_in
from callimachus.sources.goose.messages import MessageParser
from callimachus.sources.transcript import Reading, Transcript

MISREADS = Path(__file__).parents[1] / "misreads"
ESCAPE = "I ran the following shell command:\n```sh\nmake\n```\n\nThis produced the following result:\n```\nok\n```"
STEERING = "User steering update:\n<user_input>\nOnly the tests\n</user_input>\nInternal instruction: think again."
GOAL = '<codex_internal_context source="goal">\nGo on.<objective>Ship &amp; tag</objective>\n</codex_internal_context>'


def said(messages):
    return [(m.get("kind"), m["text"], m.get("context")) for m in messages if m["role"] == "user"]


def read(name):
    source = sources.named(name)
    (item,) = source.reader.find([root for root in source.roots() if Path(root).exists()])
    reading = source.reader.read(item, None)
    assert not reading.malformed
    return list(reading.threads[0].messages.values())


def item(log, *texts):
    return log.record("response_item", type="message", role="user", content=[{"text": text} for text in texts])


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("codex-desktop-wrapper", "Why is the basket icon blurred here?"),
        ("codex-goal", "Move every fennel report to the new exporter"),
        ("codex-injected-items", "Speed up the stock import"),
        ("codex-shell-escape", "Fix that failing test"),
        ("gemini-shell-escape", "Describe my pending change"),
    ],
)
def test_the_only_prompt_and_the_title_are_the_persons(name, words, home, cli):
    use_home(MISREADS / name, home)
    (thread,) = cli.threads()
    assert (thread["title"], thread["prompts"]) == (words, 1)
    assert [m["text"] for m in cli.messages(thread["id"]) if m["role"] == "user"] == [words]


@pytest.mark.parametrize(
    ("name", "word", "call"),
    [
        ("codex", "lemongrass", ("shell", "pytest -k lemongrass", "1 failed", 1)),
        ("gemini", "status", ("shell", "git status -s", " M cart.py", None)),
    ],
)
def test_a_shell_escape_is_a_shell_call(name, word, call, home, cli):
    use_home(MISREADS / f"{name}-shell-escape", home)
    assert [(m["action"], m["text"], m["output"], m.get("exit")) for m in read(name) if m["role"] == "tool"] == [call]
    assert cli.found(word)


def test_a_typed_answer_is_whole_and_found(home, cli):
    use_home(MISREADS / "codex-question-answers", home)
    kind, text, context = said(read("codex"))[1]
    assert (kind, context) == ("answer", "Which barcode?")
    assert text.startswith("We talked") and text.count("packing slip") == 4
    assert cli.found("hyssop")


def test_cursor_takes_the_project_from_a_description_without_a_store(home, cli):
    use_home(MISREADS / "cursor-meta-project", home)
    assert [thread["project"] for thread in cli.threads()] == ["/srv/shop"]


def test_cursor_takes_times_from_the_prompts(home, cli):
    use_home(MISREADS / "cursor-turn-times", home)
    assert cli("cat", "2ff76ac0-eb98-43e8-a79f-a526c496571d")["started_at"] == "2026-03-03T13:15:00.000Z"


@pytest.mark.parametrize(
    ("stamp", "time"),
    [
        ("Monday, June 1, 2026, 12:05 AM (UTC-7)", "2026-06-01T00:05:00-07:00"),
        ("Monday, Jun 1, 2026, 12:05\u202fPM (UTC+5:30)", "2026-06-01T12:05:00+05:30"),
        ("Monday, Jun 1, 2026, 17:05 (UTC)", "2026-06-01T17:05:00+00:00"),
        ("Monday, Jun 41, 2026, 17:05 (UTC)", None),
    ],
)
def test_cursors_timestamps(stamp, time):
    assert time_in(f"<timestamp>{stamp}</timestamp><user_query>hello</user_query>") == time


def test_codex_tells_its_unknown_blocks_from_pasted_xml(home):
    log = Codex(home, "one")
    pasted = ["<order_list><order/></order_list>", "<div>Why is this red?</div>", "<a_b>x</a_b> fails to parse"]
    for text in pasted:
        item(log, '<new_thing kind="x">\nBe brief.\n</new_thing>', text)
    log.record("response_item", type="message", role="assistant", content="Seen.")
    own = ["<error_log>It broke</error_log>", "# Bug\n\nIt is slow.\n\n## My request:\nFix it"]
    for text in own:
        log.ask(text)
    assert [text for _, text, _ in said(read("codex"))] == pasted + own


def test_codex_steering_answers_comments_and_plans(home):
    log = Codex(home, "one").record("event_msg", type="task_started", turn_id="a")
    log.ask("Tidy up").say("Starting.").ask("Not the docs")
    log.ask(
        '<send_user_message_question_reply>[{"question": "Tabs?", "answer": "No"}]</send_user_message_question_reply>'
    )
    log.record("event_msg", type="task_complete").record("event_msg", type="task_started", turn_id="b")
    log.ask("# Diff comments:\n\n## Comment 1\nFile: a.py\nComment:\nRename this\n\n## My request for Codex:\nThanks")
    log.ask("PLEASE IMPLEMENT THIS PLAN:\n# Rename")
    log.record("event_msg", type="task_complete")
    log.ask("Generate a file named AGENTS.md that serves as a contributor guide for this repository.\nBe clear.")
    assert said(read("codex")) == [
        (None, "Tidy up", None),
        ("interjection", "Not the docs", None),
        ("answer", "No", "Tabs?"),
        (None, "Rename this\n\nThanks", None),
        (None, "/init", None),
    ]


def test_a_goal_counts_once_across_passes_and_not_if_the_model_set_it(home, cli):
    log = Codex(home, "one")
    for status in ("active", "paused", "complete"):
        log.record("event_msg", type="thread_goal_updated", goal={"objective": "Ship & tag", "status": status})
        item(log, GOAL).say(f"It is {status}.")
        cli("index")
    log.record("response_item", type="function_call", name="create_goal", call_id="c", arguments="{}")
    log.record("event_msg", type="thread_goal_updated", goal={"objective": "My own idea"})
    assert said(cli.messages("one")) == [("goal", "Ship & tag", None)]


def test_a_shell_escape_that_is_logged_twice_is_one_call(home):
    log = Codex(home, "one").record("event_msg", type="exec_command_end", call_id="c", command=["sh", "-lc", "ls"])
    item(
        log, "<user_shell_command>\n<command>\nls\n</command>\n<result>\nExit code: 0\n</result>\n</user_shell_command>"
    )
    assert [message["id"] for message in read("codex")] == ["c"]


def test_a_dropped_wrapper_still_moves_the_chain_of_ids(home):
    item(Codex(home, "one"), GOAL).say("Done.")
    wrapper = core.digest("speech", f"user {GOAL}")
    assert read("codex")[-1]["id"] == core.digest(wrapper, f"assistant {core.digest('Done.')}")


def test_codex_keeps_the_commit_that_it_started_on(home):
    Codex(home, "one", git={"commit_hash": "ab" * 20}).ask("Hello")
    reader = sources.named("codex").reader
    assert reader.read(reader.find([str(home / ".codex")])[0], None).threads[0].header["commit"] == "ab" * 20


@pytest.mark.parametrize(
    ("name", "texts", "words", "calls"),
    [
        (
            "codex",
            [
                GOAL,
                GOAL,
                "<hook_prompt id='1'>Go</hook_prompt>\nFix it",
                "# Files:\n\n## My request:\nWhy?",
                "<p>Hi</p>",
            ],
            [("goal", "Ship & tag", None), (None, "Fix it", None), (None, "Why?", None), (None, "<p>Hi</p>", None)],
            [],
        ),
        (
            "gemini",
            [ESCAPE, "Fix it", STEERING],
            [(None, "Fix it", None), ("interjection", "Only the tests", None)],
            ["0"],
        ),
    ],
)
def test_archived_threads_are_reclassified(name, texts, words, calls):
    archived = [{"id": str(index), "role": "user", "text": text, "at": 5} for index, text in enumerate(texts)]
    question = {"tool": "ask_user", "text": "question: Tabs?", "output": '{"answers": {"0": "No"}}'}
    archived.append({"id": "q", "role": "tool", "at": 5, **question})
    reclassify = sources.named(name).reader.reclassify
    corrected = list(reclassify(archived))
    assert said(corrected) == [*words, ("answer", "No", "Tabs?")]
    assert [m["id"] for m in corrected if m["role"] == "tool"] == [*calls, "q"]
    assert {message["at"] for message in corrected} == {5}
    assert list(reclassify(corrected)) == corrected


@pytest.mark.parametrize(
    ("tool", "output"),
    [
        ("request_user_input", '{"answers": {"db": {"answers": ["Postgres (Recommended)"]}}}'),
        ("ask_user", '{"answers": {"0": "Postgres"}}'),
        ("ask_user", "User responded: Postgres"),
        ("ask_user_question", "User has provided the following answers:\n\n**Store**: Postgres"),
        ("AskQuestion", "User questions responses:\nQuestion db: Selected option(s) pg"),
        ("ask_question", '{"answers": [{"questionId": "db", "selectedOptionIds": ["pg"]}]}'),
        ("ask_question", "Postgres"),
        ("AskUser", "1. [question] Which store?\n[answer] Postgres"),
        ("vscode_askQuestions", '{"answers": {"Store": {"selected": [], "freeText": "Postgres"}}}'),
    ],
)
def test_answers_in_each_agents_wording(tool, output):
    thread = Transcript("any")
    question = {
        "id": "db",
        "header": "Store",
        "question": "Which store?",
        "options": [{"id": "pg", "label": "Postgres"}],
    }
    thread.call("c", tool, {"questions": [question]})
    thread.call("file", "read_file", {"path": "a"})
    assert replies.take(thread, "file", output) == output
    assert replies.take(thread, "c", output) == ""
    assert said(thread.messages.values()) == [("answer", "Postgres", "Which store?")]


def test_gemini_steering_beside_a_result_and_a_refused_plan(home):
    output = "Plan rejected. User feedback: Too big\n\nThe plan is stored at: p.md\nRevise the plan."
    result = {"functionResponse": {"response": {"output": output}}}
    call = {"name": "exit_plan_mode", "args": {"plan_path": "p.md"}, "result": [result]}
    log = Log(home / ".gemini/tmp/shop/chats/session-1.jsonl", 1).raw({"sessionId": "s"})
    log.raw({"id": "a", "type": "gemini", "toolCalls": [call]})
    log.raw({"id": "b", "type": "user", "content": [{"text": STEERING}, result]})
    refusal = ("refusal", "Too big", "exit_plan_mode: plan_path: p.md")
    assert said(read("gemini")) == [refusal, ("interjection", "Only the tests", None)]


def test_qwen_words_in_the_middle_of_a_turn(home):
    parts = [{"text": "\n[User message received during tool execution]: Keep the logs"}]
    record = {"uuid": "a", "sessionId": "s", "type": "user", "subtype": "mid_turn_user_message"}
    Log(home / ".qwen/projects/shop/chats/s.jsonl", 1).raw({**record, "message": {"parts": parts}})
    assert said(read("qwen")) == [("interjection", "Keep the logs", None)]


def test_copilot_refusals_and_steering(home):
    log = Log(home / ".copilot/session-state/s/events.jsonl", 1)
    request = {"toolCallId": "c", "name": "bash", "arguments": {"command": "git push"}}
    error = {"message": "The user rejected this tool call. User feedback: Not yet"}
    log.raw({"type": "assistant.message", "data": {"toolRequests": [request]}})
    log.raw({"type": "tool.execution_complete", "data": {"toolCallId": "c", "success": False, "error": error}})
    log.raw({"type": "user.message", "data": {"content": "Test first", "delivery": "steering"}})
    assert said(read("copilot-cli")) == [("refusal", "Not yet", "bash: git push"), ("interjection", "Test first", None)]


def test_pi_words_after_a_result_are_an_interjection(home):
    log = Log(home / ".pi/agent/sessions/shop/1_s.jsonl", 1).raw({"type": "session", "id": "s"})
    for role, text in [("user", "Go"), ("toolResult", "ok"), ("user", "Slowly"), ("assistant", "Yes"), ("user", "Bye")]:
        log.raw({"type": "message", "message": {"role": role, "content": text}})
    assert [kind for kind, _, _ in said(read("pi"))] == [None, "interjection", None]


@pytest.mark.parametrize(("stopped", "kind"), [(False, "interjection"), (True, None)])
def test_crush_words_after_a_result(stopped, kind, tmp_path):
    path = str(tmp_path / "crush.db")
    db = apsw.Connection(path)
    db.execute("CREATE TABLE sessions (id); CREATE TABLE messages (id, session_id, role, parts, created_at)")
    parts = {
        "tool": {"type": "tool_result", "data": {"is_error": stopped}},
        "user": {"type": "text", "data": {"text": "Slowly"}},
    }
    for role, part in parts.items():
        db.execute("INSERT INTO messages VALUES (?, 's', ?, ?, 1)", (role, role, json.dumps([part])))
    db.close()
    (thread,) = crush.read(Item(path, "", 0, "/code/shop", part="s"), None).threads
    assert said(thread.messages.values()) == [(kind, "Slowly", None)]


def test_goose_words_beside_a_result():
    thread = Transcript("goose")
    content = [{"type": "toolResponse", "id": "c"}, {"type": "text", "text": "Slowly"}]
    MessageParser(Reading(thread), "").add_all([{"role": "user", "content": content}])
    assert said(thread.messages.values()) == [("interjection", "Slowly", None)]


def test_droid_words_beside_a_result(home):
    content = [{"type": "tool_result", "tool_use_id": "c", "content": "ok"}, {"type": "text", "text": "Slowly"}]
    Log(home / ".factory/sessions/s.jsonl", 1).raw({"type": "message", "message": {"role": "user", "content": content}})
    assert said(read("droid")) == [("interjection", "Slowly", None)]


@pytest.mark.parametrize("with_shown", [True, False])
@pytest.mark.parametrize(
    "denial",
    [
        "The user denied this operation.\nThe user provided the following feedback:\n<feedback>\nNot yet\n</feedback>",
        json.dumps({"status": "denied", "feedback": "Not yet"}),
    ],
)
def test_cline_and_roo_refusals_and_answers(denial, with_shown):
    shown = [
        {"type": "say", "say": "task", "text": "Go"},
        {"type": "ask", "ask": "command", "text": "git push"},
        {"type": "say", "say": "user_feedback", "text": "Not yet"},
        {"type": "ask", "ask": "followup", "text": "When?"},
        {"type": "say", "say": "user_feedback", "text": "Friday"},
    ]
    sent = [
        "<task>Go</task>",
        "<execute_command><command>git push</command></execute_command>",
        f"[execute_command for 'git push'] Result:\n{denial}",
        "<ask_followup_question><question>When?</question></ask_followup_question>",
        "[ask_followup_question for 'When?'] Result:\n<answer>Friday</answer>",
    ]
    entries = [{"role": "assistant" if index % 2 else "user", "content": text} for index, text in enumerate(sent)]
    thread = Transcript("cline")
    for event in merge(
        ShownHistory(shown if with_shown else [], Reading()).events, SentHistory(entries, Reading()).events
    ):
        event.add_to(thread, "")
    assert said(thread.messages.values()) == [
        (None, "Go", None),
        ("refusal", "Not yet", "execute_command: git push"),
        ("answer", "Friday", "When?"),
    ]
