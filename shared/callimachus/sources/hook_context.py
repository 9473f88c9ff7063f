"""What a host's transcript shows of the text that hooks gave its model."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from callimachus import core
from callimachus.core import Json
from callimachus.sources.jsonl import records
from callimachus.sources.transcript import Reading
from callimachus.sources.values import as_dict, as_list, as_text, text_of


class HookEvidence(NamedTuple):
    """What one record of a transcript shows."""

    given: list[str]
    """The texts that hooks added."""
    is_answer: bool


def _claude_code(record: Json) -> HookEvidence:
    attachment = as_dict(record.get("attachment"))
    given = as_list(attachment.get("content")) if attachment.get("type") == "hook_additional_context" else []
    return HookEvidence(list(map(as_text, given)), record.get("type") == "assistant")


def _codex(record: Json) -> HookEvidence:
    payload = as_dict(record.get("payload"))
    given = as_list(payload.get("content")) if payload.get("role") == "developer" else []
    return HookEvidence([text_of([block]) for block in given], payload.get("role") == "assistant")


SHOWN_BY: dict[str, Callable[[Json], HookEvidence]] = {"claude-code": _claude_code, "codex": _codex}
"""The sources whose transcripts show it, each with the function that examines a record."""


def reached_model(source: str, path: str, digest: str, sent_at: int) -> bool | None:
    """Whether the text with this digest reached the model. None while the model has not answered since it was sent."""
    answered = False
    for record in records(path, Reading()):
        given, is_answer = SHOWN_BY[source](record)
        if digest in map(core.digest, given):
            return True
        answered = answered or (is_answer and (core.to_millis(record.get("timestamp")) or 0) >= sent_at)
    return False if answered else None
