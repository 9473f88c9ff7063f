"""Have the engine read the batches. Each answer is stored before the next is asked for."""

from __future__ import annotations

from collections.abc import Callable

from callimachus import core
from callimachus.distill import engines, request
from callimachus.distill.learning import findings, instructions
from callimachus.distill.learning.batches import BATCH_SIZE, Reading, as_json, size_of
from callimachus.distill.learning.findings import Learned
from callimachus.distill.learning.passages import Passage
from callimachus.memory import language
from callimachus.text.human import counted

_SCHEMA = request.record_of(findings=request.list_of(**request.CLAIM_FIELDS, more_quotes=request.TEXTS))


class EngineRun(Learned):
    calls: int
    tokens_spent: int
    stopped: str | None
    """Why the rest was left for another run."""


def nothing() -> EngineRun:
    """The result of a run that has done nothing."""
    return {"recorded": [], "repeated": [], "dropped": [], "calls": 0, "tokens_spent": 0, "stopped": None}


def run(reading: Reading, report: Callable[[int], None] = lambda _: None) -> EngineRun:
    """Read all that is unread, or as much as today's cap allows. `report` is told how many passages are done."""
    outcome, size, done = nothing(), BATCH_SIZE, 0
    with core.lock("learn", core.setting("engine.timeout")):
        reading.progress.reload()  # Another process may have read some while this one waited.
        outcome["repeated"] += findings.count_repeats(reading)
        while batch := next(reading.batches(size), None):
            try:
                _send(reading, batch, outcome)
            except engines.OverCap as error:
                outcome["stopped"] = str(error)
                break
            except engines.TooLong:
                if len(batch) == 1:
                    raise
                size = size_of(reading.for_model(batch)) // 2
            except core.Failure as error:
                if not done:
                    raise
                stored = (
                    f"what was learned from {counted(done, 'passage')} is stored, and the next run goes on from there"
                )
                raise core.Failure(str(error), stored) from error
            else:
                report(done := done + len(batch))
    return outcome


def _send(reading: Reading, batch: list[Passage], outcome: EngineRun) -> None:
    reading.check_nothing_was_forgotten()
    known = findings.known_for(reading.scope, batch, "engine")
    lines = ["known:", *known.lines, "", "passages:", *map(as_json, reading.for_model(batch))]
    id = reading.progress.hand_out(batch)
    system = language.added_to(instructions.FOR_ENGINE, instructions.WRITTEN)
    reply = engines.complete(system, "\n".join(lines), _SCHEMA, "learn")
    outcome["calls"] += 1
    outcome["tokens_spent"] += reply.tokens
    learned = findings.take(reading, id, reply.data["findings"], known.facts)
    outcome["recorded"] += learned["recorded"]
    outcome["repeated"] += learned["repeated"]
    outcome["dropped"] += learned["dropped"]
