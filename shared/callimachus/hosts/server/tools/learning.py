"""The tool with which the user's own agent does the reading for `learn`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypedDict

from callimachus import core
from callimachus.core import Json
from callimachus.distill.learning import findings as recording
from callimachus.distill.learning import instructions
from callimachus.distill.learning.batches import Reading
from callimachus.distill.learning.findings import Finding
from callimachus.hosts.server.call import McpCall
from callimachus.hosts.server.tools.registry import tool
from callimachus.memory import language
from callimachus.text.human import counted


class Turn(TypedDict, total=False):
    caution: str
    notice: str
    recorded: int
    repeated: int
    refused: list[dict[str, str]]
    batch: str
    known: list[str]
    passages: list[Json]


@tool(Turn, writes=True)
def learn(
    call: McpCall, batch: str = "", findings: Sequence[Finding] = (), documents: bool = False, project: str = ""
) -> Turn:
    """For the learn skill or prompt: record a batch's findings, and get the next batch of what the user typed."""
    if findings and not batch:
        raise core.BadUsage("`findings` need the id of their `batch`", "call `learn` with no arguments to get one")
    scope = call.scope(project)
    with call.index() as db:
        reading = Reading(db, scope, [call.thread] if call.thread else [], with_documents=documents)
        if call.notices and not batch and not reading.typed:  # Or the documents would be taken for all that there is.
            return {"notice": "Call again in a moment."}
        turn: Turn = {}
        if batch:
            is_correction = bool(findings) and reading.progress.is_closed(batch)
            learned = recording.take(reading, batch, findings)
            turn["recorded"], turn["repeated"] = len(learned["recorded"]), len(learned["repeated"])
            if learned["dropped"]:
                turn["refused"] = [{"text": item["text"], "reason": item["reason"]} for item in learned["dropped"][:10]]
            if is_correction:
                return {**turn, "notice": "Go on with the batch that you have. With no arguments, it is given again."}
        recording.count_repeats(reading)
        return {**turn, **_next_batch(reading)}


def _next_batch(reading: Reading) -> Turn:
    if not (batches := list(reading.batches())):
        more = " The documents and commit messages were left out; ask the user before reading those."
        return {"notice": "Nothing is left to read." + (more if reading.leaves_documents() else "")}
    size = reading.size(batches)
    left = f"Left, with this one: {counted(size['batches'], 'batch')}, about {size['tokens']:,} tokens."
    return {
        "batch": reading.progress.hand_out(batches[0]),
        "known": recording.known_for(reading.scope, batches[0], "agent").lines,
        "passages": [dict(passage) for passage in reading.for_model(batches[0])],
        "notice": f"{left} {language.instruction(instructions.WRITTEN)}".strip(),
    }
