"""Collect a checkout's memory from the repository, the journal, Claude Code's notes and the playbooks."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, Literal, cast
from unicodedata import normalize

from callimachus import core
from callimachus.core import FactLine, Json, StoredAnchor
from callimachus.memory.model import (
    LONGEST_PATTERN,
    LONGEST_RATIONALE,
    LONGEST_TEXT,
    MOST_ANCHORS,
    MOST_NAMESAKES,
    MOST_PATTERNS,
    Records,
)
from callimachus.memory.scope import EVERYWHERE, Scope, agents_notes
from callimachus.sources.claude_code import auto_memory
from callimachus.store import fact_files, index, journal
from callimachus.text.frame import one_line
from callimachus.text.redact import redact, redact_fields

_SHORT_FIELDS = ("id", "replaces", "retracts", "in_favour_of", "origin", "agent", "thread")
PATTERN_FIELDS: tuple[Literal["paths"], Literal["commands"]] = ("paths", "commands")


def tidy(text: str, size: int = 1 << 20) -> str:
    """Put text into the one form from which a fact's id is made: redacted, in NFC, on one line."""
    text = redact(text.encode("utf-8", "replace").decode())
    return one_line(text if text.isascii() else normalize("NFC", text), size)


def tidy_patterns(patterns: Iterable[object]) -> list[str]:
    """Globs in the form in which they are stored, without empty ones and repeats."""
    tidied = (tidy(pattern, LONGEST_PATTERN) for pattern in patterns if isinstance(pattern, str))
    found: dict[str, None] = {}
    for pattern in tidied:
        if len(found) < MOST_PATTERNS:
            found |= dict.fromkeys(filter(None, without_braces(pattern)))
    return list(found)[:MOST_PATTERNS]


def without_braces(pattern: str) -> list[str]:
    """`*.{ts,tsx}` as two globs, since that of .gitignore has no braces. It stops once there are too many."""
    found = [pattern]
    while "{" in pattern and len(pattern) <= LONGEST_PATTERN and len(found) <= MOST_PATTERNS:
        braces = next(filter(None, map(core.compiled(r"\{([^{}]*,[^{}]*)\}").search, found)), None)
        if not braces:
            break
        before, after = braces.string[: braces.start()], braces.string[braces.end() :]
        position = found.index(braces.string)
        found[position : position + 1] = [before + choice.strip() + after for choice in braces[1].split(",")]
    return found


def _usable_anchors(anchors: object) -> list[StoredAnchor]:
    """The anchors that are well formed and stay inside the repository."""
    return list(filter(_is_anchor, anchors[:MOST_ANCHORS])) if isinstance(anchors, list) else []


def _is_anchor(anchor: Any) -> bool:
    if not isinstance(anchor, dict) or not isinstance(namesakes := anchor.get("namesakes", []), list):
        return False
    names = [anchor.get("path"), anchor.get("symbol", "none")]
    texts = [*names, anchor.get("hash"), *namesakes]
    if len(namesakes) > MOST_NAMESAKES or not all(isinstance(text, str) and len(text) < 500 for text in texts):
        return False
    leads_out = {"", ".."}.intersection(anchor["path"].replace("\\", "/").split("/")) or anchor["path"][1:2] == ":"
    return not leads_out and all(name and name.isprintable() and redact(name) == name for name in names)


def _sanitised(line: FactLine) -> FactLine:
    """Anyone may have written a repository's line, so it is bounded and redacted like a transcript."""
    fields = cast(dict[str, Any], line)
    for key in _SHORT_FIELDS:
        if key in fields and not (fields[key].isascii() and fields[key].isalnum() and len(fields[key]) < 19):
            fields[key] = tidy(fields[key], 40)
        if fields.get(key) == "":
            del fields[key]
    for key, size in (("text", LONGEST_TEXT), ("rationale", LONGEST_RATIONALE), ("cites", LONGEST_PATTERN)):
        if key in fields:
            fields[key] = tidy(fields[key][: size * 4], size)
    for key in PATTERN_FIELDS:
        if key in fields:
            fields[key] = tidy_patterns(fields[key][:MOST_PATTERNS])
    if "anchors" in line:
        line["anchors"] = _usable_anchors(line["anchors"])
    if millis := core.to_millis(fields.pop("at", None)):
        line["at"] = core.iso(millis)
    line.setdefault("id", core.fact_id(line["kind"], line.get("text", ""), line.get("replaces")))
    return line


def _has_content(line: Mapping[str, Any]) -> bool:
    return bool(line.get("retracts" if line["kind"] == "retraction" else "text"))


def shared_only(top: str | None) -> Records:
    """The records in a checkout's own files, which are the same for everyone who has it."""
    records = Records()
    if not top:
        return records
    lines, records.problems, records.files = fact_files.read_fact_logs(top)
    # Two people can record one fact, and a line can be edited by hand under its old id. Either way, sort.
    for line in sorted(map(_sanitised, lines), key=lambda line: (line.get("at", ""), line.get("text", ""), str(line))):
        if not _has_content(line):
            continue  # It held only characters that cannot be shown.
        if line["kind"] == "retraction":
            records.retractions.append(line)
        else:
            if records.lines.get(line["id"], line)["text"] != line["text"]:
                line["id"] = core.digest(line["id"], line["text"])
            first = records.lines.setdefault(line["id"], line)
            if line.get("rationale"):
                first.setdefault("rationale", line["rationale"])
            if first is not line:
                _add_patterns(first, line)
        records.in_checkout.add(line["id"])
    _stand_in_for_erased(records)
    return records


def _add_patterns(first: FactLine, again: FactLine) -> None:
    """A fact that two people recorded applies wherever either said."""
    for key in PATTERN_FIELDS:
        if again.get(key):
            first[key] = tidy_patterns([*first.get(key, ()), *again[key]])
    if again.get("guard"):
        first["guard"] = again["guard"]


def _stand_in_for_erased(records: Records) -> None:
    """A forgotten fact's line is gone, but what it replaced must stay replaced."""
    for line in records.retractions:
        if "replaces" in line and line["retracts"] not in records.lines:
            records.lines[line["retracts"]] = {"id": line["retracts"], "replaces": line["replaces"]}
            records.in_checkout.add(line["retracts"])


def gather(scope: Scope) -> Records:
    """All the records that bear on a checkout, shared and personal."""
    records = shared_only(scope.top)
    records.events = scope.own(core.read_journal(journal.FACTS))  # First, since it may show that a folder was reused.
    for path in agents_notes(scope):
        for line in map(_sanitised, auto_memory.read(path)):
            records.lines.setdefault(line["id"], line)
    for line in _playbooks(scope):
        records.lines.setdefault(line["id"], line)
    # Older rules of redaction may have let a secret into the journal.
    records.events = [redact_fields(event, "text", "rationale", "reason", "quote") for event in records.events]
    for event in records.events:
        _apply(records, event)
    _add_own_lines(records)
    _erase_forgotten(records, scope)
    return records


def _add_own_lines(records: Records) -> None:
    for id, record in records.own_lines.items():
        line = cast(FactLine, {key: record[key] for key in FactLine.__annotations__ if record.get(key) is not None})
        for key in PATTERN_FIELDS:
            if key in line:
                line[key] = tidy_patterns(line[key])
        if "anchors" in line:
            line["anchors"] = _usable_anchors(line["anchors"])
        if line["kind"] == "retraction":
            if records.visibility(id) != "shared":
                records.retractions.append(line)
        elif id not in records.in_checkout:
            records.lines[id] = line
        elif "replaces" in line:  # The repository's line leaves out a link to a private fact.
            records.lines[id]["replaces"] = line["replaces"]


def _erase_forgotten(records: Records, scope: Scope) -> None:
    """Take the text out of each line that has a tombstone. Its link to what it replaced stays."""
    for tombstone in scope.own([record for record in core.read_journal(journal.TOMBSTONES) if "fact" in record]):
        is_global = records.own_lines.get(tombstone["fact"], {}).get("root") == EVERYWHERE.root
        if tombstone["fact"] in records.lines and is_global != (tombstone.get("root") == EVERYWHERE.root):
            continue  # A global fact and a project's have one id if they have one text, but are forgotten apart.
        erased: FactLine = {"id": tombstone["fact"]}
        if tombstone.get("replaces"):
            erased["replaces"] = tombstone["replaces"]
        records.lines[tombstone["fact"]] = erased
        if tombstone.get("restores"):
            records.hidden[tombstone["fact"]] = tombstone


def _playbooks(scope: Scope) -> list[FactLine]:
    """The gotchas that indexing made from recurring errors.

    A playbook's id is its error's, so it is refreshed in place and keeps its pin."""
    with suppress(OSError, ValueError):
        for playbook in json.loads(index.playbooks_path().read_bytes()):
            if not {scope.home, scope.remote}.isdisjoint(playbook["places"]):
                if scope.occupants == 1 or scope.remote in playbook["places"]:
                    return list(playbook["lines"])
                # The file may be from before the folder was reused.
                return [line for line in playbook["lines"] if scope.was_in(scope.root, core.to_millis(line["at"]) or 0)]
    return []


def _keep_own_line(records: Records, id: str, event: Json) -> None:
    """The first record of a line counts, unless the fact was recorded again in order to share it. Then only what was
    said that time may ever reach a repository."""
    first = records.own_lines.setdefault(id, event)
    if first.get("visibility") != "shared" and event.get("visibility") == "shared":
        records.own_lines[id] = event
        records.quotes.pop(id, None)
        if first.get("replaces") and not event.get("replaces"):
            records.own_lines[id] = {**event, "replaces": first["replaces"], "private_link": True}


def _apply(records: Records, event: Json) -> None:
    """Add the effect of one journal record."""
    id, type = str(event.get("id")), event.get("type")
    if type == "line" and event.get("kind") in (*core.FACT_KINDS, "retraction"):
        if event.get("id") and _has_content(event):
            _keep_own_line(records, id, event)
    elif type == "share" and id in records.own_lines:
        records.own_lines[id] = {**records.own_lines[id], "visibility": "shared", "branch": event.get("branch")}
    elif type == "pin":
        records.pins[id] = bool(event.get("on"))
    elif type == "hide" and event.get("on"):
        records.hidden[id] = event
    elif type == "hide":
        records.hidden.pop(id, None)
    elif type == "flag":
        records.flags[id] = f"an agent flagged it: {event.get('reason')}"
    elif type == "keep":
        records.accepted.add(id)
        records.flags.pop(id, None)
        for dispute in records.disputes.pop(id, ()):
            for other in {dispute["id"], dispute.get("rival", id)} - {id}:
                records.disputes[other] = [filed for filed in records.disputes.get(other, ()) if filed is not dispute]
    elif type == "dispute":
        for party in {id, event.get("rival", id)}:
            records.disputes.setdefault(party, []).append(event)
    elif type == "evidence":
        records.quotes.setdefault(id, {}).setdefault(str(event.get("thread")), str(event.get("quote")))
        if event.get("heard"):
            records.heard.add(id)
    elif type == "confirm":
        records.confirmed[id] = _usable_anchors(event.get("anchors"))
    elif type == "guard":
        records.guards[id] = event
    elif type == "seen":
        records.seen.update(event.get("ids", ()))
