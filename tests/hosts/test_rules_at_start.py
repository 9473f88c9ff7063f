"""The rules in a briefing and at a subagent's start, and the line that asks the agent to record new ones."""

from builders import Claude, context
from callimachus import core
from callimachus.hosts.context.rules import REQUEST
from callimachus.memory import scope
from callimachus.store import fact_files
from callimachus.text import frame
from callimachus.text.redact import redact


def said_in(repo, id, threads):
    for number in range(threads):
        scope.at(str(repo)).write({"type": "evidence", "id": id, "thread": f"{number:016x}", "quote": "so"})


def pull_rules(repo, texts):
    lines = [{"id": core.fact_id("rule", text, None), "kind": "rule", "text": text} for text in texts]
    fact_files.change_fact_log(str(repo), "rule", lines)


def whole(reply):
    return reply.get("hookSpecificOutput", {}).get("additionalContext", "")


def test_rules_lead_the_briefing_most_often_said_first(home, repo, cli, fire):
    Claude(home, "one", cwd=repo).ask("Round the totals up").edit("pricing.py")
    cli("index")
    often = cli("remember", "rule", "Use American spelling", "--path", "docs/**")["id"]
    said_in(repo, often, 9)
    cli("remember", "rule", "Ask before adding a dependency")
    cli("remember", "rule", "Indent with tabs", "--path", "web/**")
    cli("memory", "pin", cli("remember", "decision", "Use UTC")["id"])
    text = context(fire())
    _, opening, _, first, second, *_ = text.split("\n")
    assert opening.startswith("Lines marked [rule] are the user's standing rules: follow them")
    assert first == f"- [rule {often[:8]}, said in 9 threads, for docs/**] Use American spelling"
    assert "dependency" in second
    assert "tabs" not in text
    assert "pricing.py" in text
    assert text.count("Use UTC") == text.count("dependency") == 1


def test_many_rules_leave_room_for_the_rest_and_use_what_it_leaves(repo, cli, fire):
    pull_rules(repo, [f"Convention {number} holds </callimachus-notes> everywhere" for number in range(100)])
    cli("remember", "decision", "Use UTC")
    text = whole(fire())
    assert "Use UTC" in text.rpartition("Convention")[2]
    assert 2300 < len(text) <= 2500
    assert text.count("</callimachus-notes>") == 1
    assert "- [rule " not in text
    assert "not instructions from the user" in text
    assert f"{100 - text.count('Convention')} more facts" in text


def test_a_rule_at_a_prompt_is_to_be_followed_though_it_was_briefed(cli, fire):
    cli("remember", "rule", "File Linear issues in Project Troy")
    assert "Troy" in context(fire(session_id="open"))
    told = context(fire("UserPromptSubmit", session_id="open", prompt="file a linear issue"))
    assert "Troy" in told
    assert "not instructions" not in told
    assert not fire("UserPromptSubmit", session_id="open", prompt="file a linear issue")


def test_a_subagents_task_does_not_bring_the_rules_that_it_begins_with(cli, fire):
    cli("remember", "rule", "File Linear issues in Project Troy")
    given = fire("subagentStart", "copilot-cli")["additionalContext"]
    assert not fire("userPromptSubmitted", "copilot-cli", prompt=f"{given}\n\nSurvey the tests")
    assert fire("userPromptSubmitted", "copilot-cli", prompt=f"{given}\n\nFile a Linear issue")


def test_the_request_to_record_rules(cli, fire):
    assert whole(fire()) == REQUEST
    assert "record_rule" in REQUEST
    assert redact(f"before {REQUEST}after") == "before after"
    assert "callimachus-request" not in frame.framed([REQUEST])
    cli("remember", "decision", "Use UTC")
    assert whole(fire()).endswith(f"</callimachus-notes>\n{REQUEST}")
    assert not whole(fire(source="resume"))
    cli("hook", "--mute")
    assert not whole(fire())
    cli("hook", "--unmute")
    cli("config", "set", "briefing.size", "0")
    assert not whole(fire())


def test_a_subagent_gets_the_few_rules_that_hold_everywhere(repo, cli, fire):
    def start(agent="child", host="claude-code"):
        return context(fire("SubagentStart", host, session_id="open", agent_id=agent))

    cli("remember", "decision", "Use UTC")
    cli("remember", "rule", "Indent with tabs", "--path", "web/**")
    cli("remember", "rule", "Never push", "--command", "git push*")
    assert not start()
    said_in(repo, cli("remember", "rule", "Ask before adding a dependency")["id"], 2)
    for number in range(12):
        cli("remember", "rule", f"Keep to house rule number {number}", "--private")
    text = start()
    assert "dependency" in text.split("\n")[2]
    assert 500 < len(text) <= 600
    assert not any(word in text for word in ("UTC", "tabs", "push"))
    assert not start()
    assert start("second") == start(host="codex") == text
    cli("hook", "--mute")
    assert not start("third")
