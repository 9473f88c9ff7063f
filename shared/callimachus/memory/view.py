"""A checkout's facts, cached in memory.db. It is apart from index.db so that an indexer never holds it up."""

from __future__ import annotations

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from callimachus import core
from callimachus.memory.model import Fact
from callimachus.memory.scope import Scope, at
from callimachus.search import query as queries
from callimachus.search.postings import rarity
from callimachus.search.query import Query
from callimachus.sources.claude_code import auto_memory
from callimachus.store import index, journal
from callimachus.store.index import Db
from callimachus.text import words
from callimachus.threads import staleness

_BITS = 24
_SCHEMA = f"""
CREATE TABLE views (no INTEGER PRIMARY KEY, folder TEXT UNIQUE, inputs, problems);
CREATE TABLE facts (no INTEGER PRIMARY KEY, id, kind, status, in_force, pinned, origin, body);
CREATE INDEX facts_by_id ON facts (id);
CREATE VIRTUAL TABLE fact_words USING {index.FULL_TEXT}
"""
_TEXTS = "SELECT no, (body ->> 'text') || coalesce(' ' || (body ->> 'rationale'), '') FROM facts"
_UNRELATED = 0.25
_MEANING = 1.5
"""A fact's cosine over _UNRELATED, times this, adds to the share of the query that it holds. Not measured on facts:
the weight is the one for threads, and the floor is above what unrelated sentences reach."""
_SHARE_OF_BEST = 0.4
"""A fact that matches less than this share of the best one's weight is about something else."""
_USUAL: dict[str, Any] = dict.fromkeys(Fact.__annotations__) | {"status": "active", "in_force": True, "rivals": []}
_USUAL |= {"origin": "user", "visibility": "shared", "mine": False, "pinned": False, "edited": False}
_USUAL |= {"evidence": [], "everywhere": False}
"""Values that are left out of a stored fact, since parsing is most of listing thousands."""
_UNLISTED = ("retracted", "hidden")


class Checked(Fact):
    replacement: Fact | None
    """For a superseded fact, what holds now."""
    changed_files: list[str]
    """Files that it names and that have changed since."""


def _body(fact: Fact) -> str:
    return json.dumps({key: value for key, value in fact.items() if value != _USUAL[key]})


def _precedence(fact: Fact) -> tuple[bool, bool, str, str]:
    return fact["pinned"], fact["everywhere"], fact["at"] or "", fact["id"]


def _unwanted(agent: str | None) -> str:
    """Claude Code has its own notes already, so they are not given back to it."""
    return auto_memory.ORIGIN if agent == auto_memory.SOURCE else ""


def path() -> Path:
    return index.folder() / "memory.db"


@contextmanager
def opened(scope: Scope, wait: float = 30) -> Iterator[View]:
    with index.filled(path().name, _SCHEMA, lambda db: View(db, scope), wait) as view, view.db:
        yield view  # One snapshot, whatever is recorded meanwhile.


def cached_texts() -> list[str]:
    """Of every fact that has been looked at, in any project, as they are embedded."""
    with suppress(*core.DAMAGE), closing(core.open_cache(path(), _SCHEMA)) as db:
        return [text for _, text in db.execute(_TEXTS)]
    return []


def renew_recent() -> None:
    with closing(core.open_cache(path(), _SCHEMA)) as db:
        for folder in index.column(
            db, "SELECT folder FROM views WHERE folder NOT IN ('*', '-') ORDER BY no DESC LIMIT 10"
        ):
            View(db, at(folder))


def discard() -> None:
    core.discard_cache(path(), _SCHEMA)


class View:
    """Rows are numbered pinned first, then global, then newest first, which is the order they are listed in."""

    def __init__(self, db: Db, scope: Scope) -> None:
        self.db = db
        self.scope = scope
        self.notice: str | None = None
        self.inputs = inputs = self._inputs()
        row = "SELECT no, problems FROM views WHERE folder = ? AND inputs = ?"
        number, problems = (index.rows(db, row, scope.folder, inputs) or [self._build(inputs)])[0]
        self.problems: list[str] = json.loads(problems)
        self.span = number << _BITS, ((number + 1) << _BITS) - 1

    def _inputs(self) -> str:
        scope = self.scope
        files = [core.fact_log(scope.top, kind) for kind in core.FACT_KINDS] if scope.top else []
        files += [index.playbooks_path(), *auto_memory.files((scope.root, *scope.former))]
        stamps = [*map(core.stamp, files), core.journal_stamp(journal.FACTS), core.journal_stamp(journal.TOMBSTONES)]
        return core.digest(str(scope), *map(str, files), *stamps)

    def _build(self, inputs: str) -> tuple[int, str]:
        from callimachus.memory.gather import gather
        from callimachus.memory.model import resolve

        ledger, db = gather(self.scope), self.db
        facts = sorted(resolve(ledger).values(), key=_precedence, reverse=True)
        problems = json.dumps(ledger.problems)
        with db:
            number = db.execute(
                "INSERT INTO views VALUES (NULL, ?1, ?2, ?3) ON CONFLICT DO UPDATE SET inputs = ?2, problems = ?3 "
                "RETURNING no",
                (self.scope.folder, inputs, problems),
            ).get
            span = number << _BITS, ((number + 1) << _BITS) - 1
            db.execute("DELETE FROM fact_words WHERE rowid IN (SELECT no FROM facts WHERE no BETWEEN ? AND ?)", span)
            db.execute("DELETE FROM facts WHERE no BETWEEN ? AND ?", span)
            numbered = list(enumerate(facts, span[0]))
            db.executemany(
                "INSERT INTO facts VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                (
                    (no, f["id"], f["kind"], f["status"], f["in_force"], f["pinned"], f["origin"], _body(f))
                    for no, f in numbered
                ),
            )
            db.executemany(
                "INSERT INTO fact_words (rowid, text) VALUES (?, ?)",
                ((no, words.searchable(f"{f['text']}\n{f['rationale'] or ''}")) for no, f in numbered),
            )
        return number, problems

    def _select(self, condition: str, *values: Any, limit: int = -1) -> list[Fact]:
        select = f"SELECT body FROM facts WHERE no BETWEEN ? AND ? AND {condition} ORDER BY no LIMIT ?"
        bodies = index.column(self.db, select, *self.span, *values, limit)
        return [_USUAL | fact for fact in json.loads(f"[{','.join(bodies)}]")]

    def count(self, for_agent: str | None = None) -> int:
        count = "SELECT count(*) FROM facts WHERE no BETWEEN ? AND ? AND in_force AND origin != ?"
        return int(self.db.execute(count, (*self.span, _unwanted(for_agent))).get)

    def get(self, id: str) -> Fact | None:
        return next(iter(self._select("id = ?", id)), None)

    def in_force(self, kind: str | None = None, limit: int = -1, for_agent: str | None = None) -> list[Fact]:
        wanted = "in_force AND kind = coalesce(?, kind) AND origin != ?"
        return self._select(wanted, kind, _unwanted(for_agent), limit=limit)

    def for_briefing(self, limit: int, for_agent: str) -> tuple[list[Fact], int]:
        """The first facts that are worth a briefing's room, and how many there are. A playbook must be pinned."""
        wanted, values = "in_force AND origin != ? AND (pinned OR origin != 'playbook')", (_unwanted(for_agent),)
        total = self.db.execute(
            f"SELECT count(*) FROM facts WHERE no BETWEEN ? AND ? AND {wanted}", self.span + values
        ).get
        return self._select(wanted, *values, limit=limit), total

    def from_thread(self, thread: str, for_agent: str | None = None) -> list[Fact]:
        wanted = "(body ->> 'thread' = ? OR instr(body ->> 'evidence', ?)) AND origin != ? AND status NOT IN (?, ?)"
        return self._select(wanted, thread, thread, _unwanted(for_agent), *_UNLISTED)

    def ids_in_force(self) -> str:
        """On one line, between spaces."""
        select = "SELECT group_concat(id, ' ') FROM facts WHERE no BETWEEN ? AND ? AND in_force"
        return str(self.db.execute(select, self.span).get or "")

    def among(self, ids: Iterable[str], for_agent: str) -> list[Fact]:
        wanted = "id IN (SELECT value FROM json_each(?)) AND origin NOT IN ('playbook', ?)"
        return self._select(wanted, index.as_list(ids), _unwanted(for_agent))

    def outdated_texts(self) -> list[str]:
        """What is no longer so, folded for comparing. Text that a fact in force repeats is left out."""
        current = [fact["text"].casefold() for fact in self.in_force(limit=50)]
        texts = (fact["text"].casefold().rstrip(".") for fact in self._select("NOT in_force", limit=500))
        return [text for text in texts if not any(text == now.rstrip(".") for now in current)]

    def every(self, kind: str, limit: int = -1) -> list[Fact]:
        return self._select("kind = ?", kind, limit=limit)

    def weights(self, query: Query) -> tuple[dict[int, float], float]:
        """By row, the weight of the query's terms that the fact holds; and the weight of them all."""
        last = self.db.execute("SELECT max(no) FROM facts WHERE no BETWEEN ? AND ?", self.span).get or 0
        total = last - self.span[0]
        holding = "SELECT json_group_array(rowid) FROM fact_words WHERE fact_words MATCH ? AND rowid BETWEEN ? AND ?"
        weights: dict[int, float] = defaultdict(float)
        whole = 0.0
        for term in query.terms:
            rows = json.loads(self.db.execute(holding, (term.match, *self.span)).get)
            weight = term.weight * rarity(len(rows), max(total + 1, 20))
            whole += weight
            for row in rows:
                weights[row] += weight
        return weights, whole

    def search(
        self, text: str, kind: str | None, limit: int, for_agent: str | None = None, *, hybrid: bool = False
    ) -> list[Fact]:
        """The facts that bear on a text, best first, with those that were replaced or are on another branch."""
        weights, whole = self.weights(Query(self.db, queries.checked(text)))
        for row, closeness in self._close_in_meaning(text).items() if hybrid else ():
            weights[row] += closeness * _MEANING * whole
        found: list[Fact] = []
        floor = 0.0
        for row in sorted(weights, key=lambda row: (-round(weights[row], 6), row)):
            if len(found) == limit or weights[row] < floor:
                break
            for fact in self._select("no = ? AND kind = coalesce(?, kind)", row, kind):
                if fact["status"] not in _UNLISTED and fact["origin"] != _unwanted(for_agent):
                    floor = floor or weights[row] * _SHARE_OF_BEST
                    found.append(fact)
        return found

    def _close_in_meaning(self, text: str) -> dict[int, float]:
        from callimachus.search.semantic.meaning import cosines

        texts = dict(index.rows(self.db, f"{_TEXTS} WHERE no BETWEEN ? AND ?", *self.span))
        try:
            found = zip(texts, cosines(text, list(texts.values())), strict=True) if texts else ()
        except core.Failure as error:
            self.notice = f"Searched by keyword only: {error}."
            return {}
        return {row: cosine - _UNRELATED for row, cosine in found if cosine > _UNRELATED}

    def fact_at(self, row: int, for_agent: str | None = None) -> Fact | None:
        """The fact in a row of `weights`, if it is in force."""
        return next(iter(self._select("no = ? AND in_force AND origin != ?", row, _unwanted(for_agent))), None)

    def related(self, text: str, limit: int, for_agent: str | None = None, *, share: float = 0) -> list[Fact]:
        """The facts in force that have words of a text, and at least `share` of their weight, best first."""
        weights, whole = self.weights(Query(self.db, text))
        rows = sorted(
            (row for row in weights if weights[row] >= share * whole), key=lambda row: (-round(weights[row], 6), row)
        )[: limit * 3]
        return [fact for row in rows if (fact := self.fact_at(row, for_agent))][:limit]

    def checked(self, facts: list[Fact]) -> list[Checked]:
        checked: list[Checked] = [{**fact, "replacement": self._current(fact), "changed_files": []} for fact in facts]
        _mark_changed_files(self.scope.top, checked)
        return checked

    def _current(self, fact: Fact) -> Fact | None:
        seen, latest = {fact["id"]}, None
        while (id := fact["replaced_by"]) and id not in seen and (newer := self.get(id)):
            seen.add(id)
            fact = latest = newer
        return latest if latest and latest["status"] not in _UNLISTED else None


def _mark_changed_files(top: str | None, facts: Sequence[Checked]) -> None:
    """A fact is about the files that it names."""
    if top:
        wanted = [
            (core.to_millis(fact["at"]) or core.now(), _named_files(top, fact))
            for fact in facts[: staleness.MOST_FILES]
        ]
        for fact, paths in zip(facts, staleness.changed(top, wanted), strict=False):
            fact["changed_files"] = paths


def _named_files(top: str, fact: Checked) -> list[str]:
    words = re.findall(r"(?<![\w./-])\w[\w./-]{0,200}\.[A-Za-z]\w{0,5}\b", f"{fact['text']} {fact['rationale'] or ''}")
    paths = [word for word in dict.fromkeys(words) if ".." not in word]
    return [path for path in paths if "/" in path or os.path.isfile(os.path.join(top, path))][: staleness.MOST_FILES]
