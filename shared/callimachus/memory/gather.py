"""Collect a checkout's memory from the repository, the journal, Claude Code's notes and the playbooks."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, cast
from unicodedata import normalize

from callimachus import core
from callimachus.core import FactLine, Json
from callimachus.memory.model import LONGEST_RATIONALE, LONGEST_TEXT, Ledger
from callimachus.memory.scope import EVERYWHERE, Scope
from callimachus.sources.claude_code import auto_memory
from callimachus.store import index, journal
from callimachus.text.frame import one_line
from callimachus.text.redact import redact

_SHORT_FIELDS = ("id", "replaces", "retracts", "in_favour_of", "origin", "agent", "thread")


def tidy(text: str, size: int = 1 << 20) -> str:
    """A fact's text in the one form from which its id is made."""
    text = redact(text.encode("utf-8", "replace").decode())
    return one_line(text if text.isascii() else normalize("NFC", text), size)


def _trusted(line: FactLine) -> FactLine:
    """Anyone may have written a repository's line, so it is bounded and redacted like a transcript."""
    fields = cast(dict[str, Any], line)
    for key in _SHORT_FIELDS:
        if key in fields and not (fields[key].isascii() and fields[key].isalnum() and len(fields[key]) < 19):
            fields[key] = tidy(fields[key], 40)
        if fields.get(key) == "":
            del fields[key]
    for key, size in (("text", LONGEST_TEXT), ("rationale", LONGEST_RATIONALE)):
        if key in fields:
            fields[key] = tidy(fields[key][: size * 4], size)
    if millis := core.to_millis(fields.pop("at", None)):
        line["at"] = core.iso(millis)
    line.setdefault("id", core.fact_id(line["kind"], line.get("text", ""), line.get("replaces")))
    return line


def _has_content(line: Mapping[str, Any]) -> bool:
    return bool(line.get("retracts" if line["kind"] == "retraction" else "text"))


def shared_only(top: str | None) -> Ledger:
    """What everyone who has this checkout sees."""
    ledger = Ledger()
    lines, ledger.problems = core.read_fact_logs(top) if top else ([], [])
    # Two people can record one fact, and a line can be edited by hand under its id. Either way, sort.
    for line in sorted(map(_trusted, lines), key=lambda line: (line.get("at", ""), line.get("text", ""), str(line))):
        if not _has_content(line):
            continue  # It held only characters that cannot be shown.
        if line["kind"] == "retraction":
            ledger.retractions.append(line)
        else:
            if ledger.lines.get(line["id"], line)["text"] != line["text"]:
                line["id"] = core.digest(line["id"], line["text"])
            first = ledger.lines.setdefault(line["id"], line)
            if line.get("rationale"):
                first.setdefault("rationale", line["rationale"])
        ledger.here.add(line["id"])
    _stand_in_for_erased(ledger)
    return ledger


def _stand_in_for_erased(ledger: Ledger) -> None:
    """A forgotten fact's line is gone, but what it replaced must stay replaced."""
    for line in ledger.retractions:
        if "replaces" in line and line["retracts"] not in ledger.lines:
            ledger.lines[line["retracts"]] = {"id": line["retracts"], "replaces": line["replaces"]}
            ledger.here.add(line["retracts"])


def gather(scope: Scope) -> Ledger:
    ledger = shared_only(scope.top)
    for path in auto_memory.files((scope.root, *scope.former)):
        for line in map(_trusted, auto_memory.read(path)):
            ledger.lines.setdefault(line["id"], line)
    for line in _playbooks(scope):
        ledger.lines.setdefault(line["id"], line)
    ledger.events = scope.own(core.read_journal(journal.FACTS))
    for event in ledger.events:
        _apply(ledger, event)
    for id, record in ledger.own.items():
        line = cast(FactLine, {key: record[key] for key in FactLine.__annotations__ if record.get(key) is not None})
        if line["kind"] == "retraction":
            if ledger.visibility(id) != "shared":
                ledger.retractions.append(line)
        elif id not in ledger.here:
            ledger.lines[id] = line
        elif "replaces" in line:  # The repository's line leaves out a link to a private fact.
            ledger.lines[id]["replaces"] = line["replaces"]
    for stone in scope.own([record for record in core.read_journal(journal.TOMBSTONES) if "fact" in record]):
        is_global = ledger.own.get(stone["fact"], {}).get("root") == EVERYWHERE.root
        if stone["fact"] in ledger.lines and is_global != (stone.get("root") == EVERYWHERE.root):
            continue  # A global fact and a project's have one id if they have one text, but are forgotten apart.
        erased: FactLine = {"id": stone["fact"]}
        if stone.get("replaces"):
            erased["replaces"] = stone["replaces"]
        ledger.lines[stone["fact"]] = erased
        if stone.get("restores"):
            ledger.hidden[stone["fact"]] = stone
    return ledger


def _playbooks(scope: Scope) -> list[FactLine]:
    """A playbook's id is its error's, so it is refreshed in place and keeps its pin."""
    with suppress(OSError, ValueError):
        for playbook in json.loads(index.playbooks_path().read_bytes()):
            if not {scope.root, scope.remote}.isdisjoint(playbook["places"]):
                return list(playbook["lines"])
    return []


def _apply(ledger: Ledger, event: Json) -> None:
    id, type = str(event.get("id")), event.get("type")
    if type == "line" and event.get("kind") in (*core.FACT_KINDS, "retraction"):
        if event.get("id") and _has_content(event):
            ledger.own.setdefault(id, event)
    elif type == "share" and id in ledger.own:
        ledger.own[id] = {**ledger.own[id], "visibility": "shared", "branch": event.get("branch")}
    elif type == "pin":
        ledger.pins[id] = bool(event.get("on"))
    elif type == "hide" and event.get("on"):
        ledger.hidden[id] = event
    elif type == "hide":
        ledger.hidden.pop(id, None)
    elif type == "flag":
        ledger.flags[id] = f"an agent flagged it: {event.get('reason')}"
    elif type == "keep":
        ledger.kept.add(id)
        ledger.flags.pop(id, None)
        for dispute in ledger.disputes.pop(id, ()):
            for other in {dispute["id"], dispute.get("rival", id)} - {id}:
                ledger.disputes[other] = [its for its in ledger.disputes.get(other, ()) if its is not dispute]
    elif type == "dispute":
        for party in {id, event.get("rival", id)}:
            ledger.disputes.setdefault(party, []).append(event)
    elif type == "evidence":
        ledger.quotes.setdefault(id, {}).setdefault(str(event.get("thread")), str(event.get("quote")))
    elif type == "seen":
        ledger.seen.update(event.get("ids", ()))
