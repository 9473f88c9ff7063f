"""The learn skill in the real Claude Code and Codex, with the plugin alone and a scripted model."""

import json

from builders import Claude
from callimachus.distill.learning import batches, findings
from mcp_client import call

FINDING = {"kind": "rule", "text": "Use pnpm", "quote": "always use pnpm", "commands": ["npm install*"]}
COUNT = 150


def test_each_host_gets_a_whole_batch_and_records_its_findings(agents, home, repo, cli):
    log = Claude(home, "old", cwd=repo, days_ago=5).ask("We always use pnpm here").say("Yes.")
    for number in range(COUNT):
        log.ask(f"Request number {number}: " + "please move this thing along a little " * 10).say("Moved.")
    for number in range(60):
        cli("remember", "decision", f"Choice {number} " + "was made for a reason " * 6)

    def holds(turn, request):
        assert batches.size_of(turn) > 0.85 * (batches.BATCH_SIZE + findings.KNOWN_SIZE)
        return all(text in request for text in (*turn["known"], *(passage["text"] for passage in turn["passages"])))

    first, tool = call("learn"), "mcp__plugin_callimachus_callimachus__learn"
    steps = [{"tool": tool, "input": {}}, {"tool": tool, "input": {"batch": first["batch"], "findings": [FINDING]}}]
    requests = agents.claude("/learn", steps=steps)
    assert "should not have to say again" in requests[0]
    assert holds(first, requests[1])
    assert [rule["commands"] for rule in cli("rules")["results"]] == [["npm install*"]]

    second = call("learn")
    assert second["batch"] != first["batch"]
    answer = json.dumps({"batch": second["batch"], "findings": []})
    scripts = [f"text((await tools.mcp__callimachus__learn({given})).structuredContent)" for given in ("{}", answer)]
    requests = agents.codex("$callimachus:learn", steps=[{"tool": "exec", "input": script} for script in scripts])
    assert "should not have to say again" in requests[0]
    assert holds(second, requests[1])
    assert call("learn")["batch"] != second["batch"]

    # Neither the skill nor a batch has become history.
    assert cli.found('"should not have to say again"') == []
    assert cli.found('"please move this thing along"') == ["old"]
