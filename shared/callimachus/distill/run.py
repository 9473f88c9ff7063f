"""Distil one thread, part by part. Each answer is stored before the next is asked for."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypedDict

from callimachus import core
from callimachus.core import Json
from callimachus.distill import engines, facts, parts, request
from callimachus.distill.parts import Piece
from callimachus.distill.request import field
from callimachus.memory import language, scope
from callimachus.memory.editor import LONGEST_QUOTE, Editor, editing
from callimachus.memory.gather import tidy
from callimachus.memory.model import DISTILLED, Fact
from callimachus.store import distilled, journal, tombstones
from callimachus.store.distilled import HANDOFF_FIELDS, TYPES, OpenWork
from callimachus.store.index import Db
from callimachus.threads import conversation, listing

_SMALLEST_PART = 3000
_MOST_FACTS, _MOST_TODOS = 12, 10
"""In one answer."""


class DistillResult(TypedDict):
    thread: str
    calls: int
    tokens_spent: int
    recorded: list[str]
    """The ids of the facts that were made or gained evidence."""
    dropped: list[facts.Dropped]


def distill(db: Db, number: int, before_paying: Callable[[], None] = lambda: None) -> DistillResult:
    """Send the model what is new in a thread, and record what it finds. `before_paying` is called once, before the
    first call. The caller holds the lock `distill`."""
    run = _Distillation(db, number)
    paid = distilled.sent(run.id)
    waiting = [piece for piece in parts.pieces(run.messages) if piece.id not in paid]
    if not any(piece.speaker == "Agent" for piece in waiting):  # Nothing has been answered, so nothing concluded.
        if distilled.progress().get(run.id) != run.through:
            core.write_journal(journal.DISTILLED, [{"thread": run.id, "through": run.through}])
        return run.outcome
    before_paying()
    size = parts.PART_SIZE
    while waiting:
        part = parts.first_part(waiting, size)
        try:
            run.send(part, is_last=len(part) == len(waiting))
        except engines.TooLong:
            size = min(size, sum(len(piece.text) for piece in part)) // 2
            if size < _SMALLEST_PART // 2:
                raise
        else:
            waiting = waiting[len(part) :]
    return run.outcome


class _Distillation:
    def __init__(self, db: Db, number: int) -> None:
        self.thread = listing.describe(db, [number])[0]
        self.id = self.thread["id"]
        self.through = core.to_millis(self.thread["updated_at"]) or 0
        self.forgotten_at = tombstones.current().dates.get(self.id)
        self.messages = conversation.own_messages(db, number)
        self.quotable = facts.quotable_thread(db, number, self.messages)
        self.scope = scope.of_thread(self.thread["cwd"], self.thread["project"])
        self.outcome: DistillResult = {"thread": self.id, "calls": 0, "tokens_spent": 0, "recorded": [], "dropped": []}

    def send(self, part: list[Piece], *, is_last: bool) -> None:
        """Have the model read one part, and store its facts, its handoff and the work left open."""
        known = request.known_facts(self.scope, part)
        start, end = (core.iso(piece.at or self.through or core.now()) for piece in (part[0], part[-1]))
        handoff_so_far = distilled.handoffs([self.id]).get(self.id)
        text = request.text(start[:10], part, known, handoff_so_far, distilled.open_work().get(self.id, ()))
        system = language.added_to(request.SYSTEM, "every text and rationale, and the handoff,")
        reply = engines.complete(system, text, request.SCHEMA, "distill")
        self.outcome["calls"] += 1
        self.outcome["tokens_spent"] += reply.tokens

        answered = reply.data["handoff"]
        handoff = {name: tidy(field(answered, name), 500) for name in HANDOFF_FIELDS}
        kind = field(answered, "type") if field(answered, "type") in TYPES else "other"
        result: Json = {"thread": self.id, "pieces": [piece.id for piece in part], "model": reply.model}
        result |= {"handoff": {"at": end, "type": kind, **handoff}, "todos": self._open_work(reply.data["todos"])}
        with editing(self.scope) as editor:
            if tombstones.current().dates.get(self.id) != self.forgotten_at:
                raise core.Failure(f"thread {self.id[:8]} was forgotten while the model was reading it")
            for item in reply.data["facts"][:_MOST_FACTS]:
                self._record(editor, item, known)
            if is_last:
                result["through"] = self.through
            core.write_journal(journal.DISTILLED, [result])

    def _record(self, editor: Editor, item: object, shown: list[Fact]) -> None:
        try:
            claim = facts.claim_of(item, editor, shown)
            ground = facts.ground_in(self.thread, self.quotable, claim.quote)
            self.outcome["recorded"].append(facts.add(editor, claim, [ground], DISTILLED).fact["id"])
        except core.Failure as error:
            self.outcome["dropped"].append(facts.dropped(item, error))

    def _open_work(self, items: list[object]) -> list[OpenWork]:
        found: list[OpenWork] = []
        for item in items[:_MOST_TODOS]:
            try:
                at = facts.ground_in(self.thread, self.quotable, field(item, "quote")).at
            except core.Failure as error:
                self.outcome["dropped"].append(facts.dropped(item, error))
                continue
            if text := tidy(field(item, "text"), 300):
                found.append({"text": text, "quote": tidy(field(item, "quote"), LONGEST_QUOTE), "at": at})
        return found
