"""Take the person's words out of a call's result, in a log or in what an earlier reader archived."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from callimachus.core import Message
from callimachus.sources.claude_code import speakers
from callimachus.sources.transcript import RemarkKind, call_summary, remark_message

_QUESTION_TOOL = "AskUserQuestion"
_SHARED_WITH_THE_CALL = ("at", "cwd", "sidechain", "abandoned")


class Remark(NamedTuple):
    id: str
    text: str
    kind: RemarkKind
    context: str


class SplitResult(NamedTuple):
    output: str
    """What is left of the result without the person's words."""
    remarks: list[Remark]


def split_result(
    id: str, messages: Mapping[str, Message], output: str, failed: bool, details: dict[str, object]
) -> SplitResult:
    """Part the result of the call `id` from what the person said in it. Output that only quotes them stays whole."""
    call = messages.get(id, {})
    if failed and (refusal := speakers.refusal_in(output)):
        plan = messages.get(f"{id}:plan", {}).get("text", "")
        heading = plan.partition("\n")[0].lstrip("# ").removeprefix("Plan: ")
        refused = f"Plan: {heading}" if plan else call_summary(call)
        reason = [Remark(f"{id}:refusal", refusal.reason, "refusal", refused)] if refusal.reason else []
        return SplitResult(refusal.notice, reason + _answers(id, refusal.answers))
    tool = call.get("tool", "tool").rpartition("__")[2]  # A launcher may serve the tool itself, through MCP.
    if not failed and tool in (_QUESTION_TOOL, "tool"):
        answers = speakers.answers_in_details(details) or speakers.answers_in_output(output)
        answers = answers or speakers.numbered_answers(output, call.get("text", ""))
        if answers:
            return SplitResult(speakers.ANSWERED, _answers(id, answers))
    return SplitResult(output, [])


def _answers(id: str, answers: list[speakers.Answer]) -> list[Remark]:
    return [
        Remark(f"{id}:answer:{number}", answer.text.strip(), "answer", answer.question)
        for number, answer in enumerate(answers)
        if answer.text.strip()
    ]


def reclassify(messages: Iterable[Message]) -> list[Message]:
    """An archived thread's messages as today's reader would give them, as far as the archive tells.

    Ids are kept, the argument is not changed, and a second pass changes nothing.
    """
    archived = {message["id"]: message for message in messages}
    result: list[Message] = []
    has_replied = False
    for message in archived.values():
        if message["role"] == "user" and "kind" not in message:
            result += _prompt_again(message, has_replied)
        elif message["role"] == "tool":
            result += _call_again(message, archived)
        else:
            result.append(message)
        has_replied = has_replied or message["role"] in ("assistant", "tool")
    return result


def _prompt_again(prompt: Message, has_replied: bool) -> list[Message]:
    text = prompt.get("text", "")
    if words := speakers.from_agents(text):
        return [{**prompt, "role": "assistant", "kind": "report" if has_replied else "task", "text": words}]
    if words := speakers.typed(text):
        return [{**prompt, "text": words}]
    return []


def _call_again(call: Message, archived: Mapping[str, Message]) -> list[Message]:
    output = call.get("output", "")
    outcome = split_result(call["id"], archived, output, call.get("failed", False), {})
    if outcome.output == output:
        return [call]
    is_cut = "\n…" in output
    if is_cut and outcome.output == speakers.ANSWERED:
        # Past a cut, questions cannot be told from answers. The output stays, as the only copy of the rest.
        before_the_cut = speakers.answers_in_output(output.partition("\n…")[0])
        outcome = SplitResult(output, _answers(call["id"], before_the_cut[:-1]))
    result: list[Message] = [{**call, "output": outcome.output}]
    for remark in outcome.remarks:
        if remark.id not in archived:
            message = remark_message(*remark)
            for field in _SHARED_WITH_THE_CALL:
                if field in call:
                    message[field] = call[field]  # type: ignore[literal-required]
            result.append(message)
    return result
