"""A checkout's facts, cached in memory.db. It is apart from index.db so that an indexer never holds it up."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from callimachus import core
from callimachus.core import StoredAnchor
from callimachus.memory.anchors import verdicts
from callimachus.memory.model import GONE, Fact, stale_anchors
from callimachus.memory.scope import EVERYWHERE, NOWHERE, Scope, at
from callimachus.search import query as queries
from callimachus.search.query import Query
from callimachus.sources.claude_code import auto_memory
from callimachus.store import fact_files, index, journal
from callimachus.store.index import Db
from callimachus.text import words

if TYPE_CHECKING:
    from callimachus.memory.outdated import Outdated
    from callimachus.memory.scoring import Scorer, Scores

_FACT_BITS = 24
"""A fact's row number is its view's number followed by this many bits, so that a view's facts are one range."""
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
_DEFAULTS: dict[str, Any] = dict.fromkeys(Fact.__annotations__) | {"status": "active", "in_force": True, "rivals": []}
_DEFAULTS |= {"origin": "user", "visibility": "shared", "mine": False, "pinned": False, "edited": False}
_DEFAULTS |= {"evidence": [], "everywhere": False, "paths": [], "commands": [], "said_in": 0}
_DEFAULTS |= {"guard": False, "guard_offered": False, "anchors": []}
"""Values that are left out of a stored fact, since parsing is most of listing thousands."""
_BODIES = "2"
"""Raise it when a stored fact gets a field that another version would misread."""
_RECENT = 10
_UNLISTED = ("retracted", "hidden")
_ONLY_SHARED = ContextVar("only shared facts", default=False)


class Checked(Fact):
    replacement: Fact | None
    """For a superseded fact, what holds now."""
    changed_files: list[str]
    """The files of its anchors that have changed or gone."""


class _ViewRow(NamedTuple):
    number: int
    problems: str
    """A list, as JSON."""


class Listing(NamedTuple):
    facts: list[Checked]
    problems: list[str]
    notice: str | None


def _rows_of(view: int) -> tuple[int, int]:
    """The first and the last row number that a view's facts can have."""
    return view << _FACT_BITS, ((view + 1) << _FACT_BITS) - 1


def _body(fact: Fact, recorded: list[StoredAnchor] | None) -> str:
    body = {key: value for key, value in fact.items() if value != _DEFAULTS[key]}
    return json.dumps(body if recorded is None else body | {"recorded_anchors": recorded})


def _changed_files(fact: Fact) -> list[str]:
    return list(dict.fromkeys(anchor["path"] for anchor in stale_anchors(fact)))


def _precedence(fact: Fact) -> tuple[bool, int, bool, str, str]:
    repeats = max(fact["said_in"] - 1, 0) if fact["kind"] == "rule" else 0
    return fact["pinned"], repeats, fact["everywhere"], fact["at"] or "", fact["id"]


def _origin_withheld_from(agent: str | None) -> str:
    """Claude Code has its own notes already, so they are not given back to it."""
    return auto_memory.ORIGIN if agent == auto_memory.SOURCE else ""


def path() -> Path:
    """The file of the facts' cache."""
    return index.folder() / "memory.db"


@contextmanager
def only_shared_facts() -> Iterator[None]:
    """Within this block, every view holds what a teammate's clone would, and nothing from the user's journal."""
    token = _ONLY_SHARED.set(True)
    try:
        yield
    finally:
        _ONLY_SHARED.reset(token)


@contextmanager
def _uncached(scope: Scope) -> "Iterator[View]":
    with closing(Db(":memory:")) as db:
        db.execute(_SCHEMA)
        yield View(db, scope)


@contextmanager
def opened(scope: Scope, wait: float = 30, *, judging: bool = False) -> "Iterator[View]":
    """A checkout's facts. They are derived again first if anything that they come from has changed.

    Their anchors have the cached verdicts. With `judging`, code is parsed to renew those, which no hook may do.
    """
    if _ONLY_SHARED.get():  # The cache has one view for each checkout, and that is the user's.
        opening = _uncached(scope)
    else:
        opening = index.filled(path().name, _SCHEMA, lambda db: View(db, scope), wait)
    with opening as view, view.db:
        if judging:
            view.start_judging()
        yield view  # One snapshot, whatever is recorded meanwhile.


def cached_texts() -> list[str]:
    """The text of every cached fact, in any project, in the form in which it is embedded."""
    with suppress(*core.DAMAGE), closing(core.open_cache(path(), _SCHEMA)) as db:
        return [text for _, text in db.execute(_TEXTS)]
    return []


def renew_recent() -> None:
    """Bring the ten newest views up to date, so that no hook has to."""
    with closing(core.open_cache(path(), _SCHEMA)) as db:
        newest = "SELECT folder FROM views WHERE folder NOT IN (?, ?) ORDER BY no DESC LIMIT 10"
        for folder in index.column(db, newest, EVERYWHERE.root, NOWHERE.root):
            View(db, at(folder))


def judge_recent(also: Scope | None = None) -> None:
    """Bring the verdicts on anchors up to date for the hooks, in the checkouts that were used last and in `also`."""
    from callimachus.memory.anchors.judging import IN_THE_BACKGROUND

    folders = []
    if path().exists():
        with suppress(*core.DAMAGE), closing(core.open_cache(path(), _SCHEMA)) as db:
            folders = index.column(db, "SELECT folder FROM views")
    checkouts = [folder for folder in folders if os.path.exists(os.path.join(folder, ".git")) and os.path.isabs(folder)]
    recent = sorted(checkouts, key=_last_used, reverse=True)[:_RECENT]
    for scope in dict.fromkeys([*filter(None, [also]), *map(at, recent)]):
        with suppress(core.Failure), opened(scope) as memory:
            memory.start_judging(IN_THE_BACKGROUND)
            memory.in_force()


def _last_used(top: str) -> float:
    """Git writes in its folder at most commands. In a linked worktree, `.git` is a file that names that folder."""
    folder = Path(top, ".git")
    with suppress(OSError):
        if folder.is_file():
            folder = Path(top, core.decode_text(folder.read_bytes(), "replace").removeprefix("gitdir:").strip())
        return folder.stat().st_mtime
    return 0


def discard() -> None:
    """Empty the cache, leaving no trace of its text."""
    core.discard_cache(path(), _SCHEMA)
    verdicts.discard()


def listing(
    scope: Scope,
    kind: str | None,
    query: str,
    limit: int,
    for_agent: str | None = None,
    *,
    hybrid: bool = False,
    every_status: bool = False,
) -> Listing:
    """The facts of a kind that bear on a query. With no query, those in force, or with `every_status` all."""
    with opened(scope, judging=True) as memory:
        if query.strip():
            facts = memory.search(query, kind, limit, for_agent, hybrid=hybrid)
        elif every_status:
            facts = memory.every(kind, limit)
        else:
            facts = memory.in_force(kind, limit, for_agent)
        return Listing(memory.checked(facts), memory.problems, memory.notice)


def fact_with_id(scope: Scope, id: str) -> Fact | None:
    """The fact with a whole id, whatever its status."""
    with opened(scope) as memory:
        return memory.get(id)


class View:
    """One checkout's facts. They are listed pinned first, then the rules that were said most often, then global,
    then newest first, and numbered in that order. A method's `for_agent` leaves out what that agent has already."""

    def __init__(self, db: Db, scope: Scope) -> None:
        self.db = db
        self.scope = scope
        self.notice: str | None = None
        self.inputs = self._inputs()
        row = self._cached() or self._build(self.inputs)
        self.problems: list[str] = json.loads(row.problems)
        self.span = _rows_of(row.number)
        self._verdicts = verdicts.Verdicts(scope.top) if scope.top else None
        self._recorded_anchors: dict[str, list[StoredAnchor]] = {}

    def start_judging(self, seconds: float | None = None) -> None:
        """From now on, parse whatever it takes to give the facts that are read the present state of their anchors."""
        from callimachus.memory.anchors.judging import WHILE_ANSWERING, Judge

        if self.scope.top:
            self._verdicts = Judge(self.scope.top, seconds or WHILE_ANSWERING)

    def _cached(self) -> _ViewRow | None:
        select = "SELECT no, problems FROM views WHERE folder = ? AND inputs = ?"
        found = index.rows(self.db, select, self.scope.folder, self.inputs)
        return _ViewRow(*found[0]) if found else None

    def _inputs(self) -> str:
        """A value that changes whenever anything that the facts come from does."""
        scope = self.scope
        files = [index.playbooks_path(), *auto_memory.files((scope.root, *scope.former))]
        stamps = [*map(core.stamp, files), core.journal_stamp(journal.FACTS), core.journal_stamp(journal.TOMBSTONES)]
        if scope.top:
            stamps.append(fact_files.stamp(scope.top))
        return core.digest(_BODIES, str(scope), *map(str, files), *stamps)

    def _build(self, inputs: str) -> _ViewRow:
        from callimachus.memory.gather import gather, shared_only
        from callimachus.memory.model import resolve

        records, db = shared_only(self.scope.top) if _ONLY_SHARED.get() else gather(self.scope), self.db
        facts = sorted(resolve(records).values(), key=_precedence, reverse=True)
        problems, anchors = json.dumps(records.problems), records.anchors()
        with db:
            number = db.execute(
                "INSERT INTO views VALUES (NULL, ?1, ?2, ?3) ON CONFLICT DO UPDATE SET inputs = ?2, problems = ?3 "
                "RETURNING no",
                (self.scope.folder, inputs, problems),
            ).get
            span = _rows_of(number)
            db.execute("DELETE FROM fact_words WHERE rowid IN (SELECT no FROM facts WHERE no BETWEEN ? AND ?)", span)
            db.execute("DELETE FROM facts WHERE no BETWEEN ? AND ?", span)
            numbered = list(enumerate(facts, span[0]))
            db.executemany(
                "INSERT INTO facts VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                (
                    (
                        no,
                        f["id"],
                        f["kind"],
                        f["status"],
                        f["in_force"],
                        f["pinned"],
                        f["origin"],
                        _body(f, anchors.get(f["id"])),
                    )
                    for no, f in numbered
                ),
            )
            db.executemany(
                "INSERT INTO fact_words (rowid, text) VALUES (?, ?)",
                ((no, words.searchable(f"{f['text']}\n{f['rationale'] or ''}")) for no, f in numbered),
            )
        return _ViewRow(number, problems)

    def _select(self, condition: str, *values: Any, limit: int = -1, with_anchors: bool = True) -> list[Fact]:
        select = f"SELECT body FROM facts WHERE no BETWEEN ? AND ? AND {condition} ORDER BY no LIMIT ?"
        bodies = index.column(self.db, select, *self.span, *values, limit)
        stored = json.loads(f"[{','.join(bodies)}]")
        for body in stored:
            if "recorded_anchors" in body:
                self._recorded_anchors[body["id"]] = body.pop("recorded_anchors")
        facts: list[Fact] = [_DEFAULTS | body for body in stored]
        if self._verdicts and with_anchors:
            self._verdicts.fill(facts, self._recorded_anchors)
        return facts

    def anchored_to(self, path: str, symbol: str | None = None) -> list[Fact]:
        """The facts in force on a file or anything in it, or on the symbol of that file with this full name or on its
        members. It may parse, so no hook may call it."""
        self.start_judging()
        return [
            fact
            for fact in self.in_force()
            if any(
                anchor["path"] == path and (not symbol or f"{anchor['symbol']}.".startswith(f"{symbol}."))
                for anchor in fact["anchors"]
                if anchor["state"] != GONE
            )
        ]

    def known_places(self, facts: list[Fact]) -> dict[str, set[str]]:
        """By id, the paths at which the code of some facts that were read has been seen, on any branch."""
        return self._verdicts.known_places(facts, self._recorded_anchors) if self._verdicts else {}

    def count(self, for_agent: str | None = None) -> int:
        """How many facts are in force."""
        count = "SELECT count(*) FROM facts WHERE no BETWEEN ? AND ? AND in_force AND origin != ?"
        return int(self.db.execute(count, (*self.span, _origin_withheld_from(for_agent))).get)

    def get(self, id: str) -> Fact | None:
        """The fact with a whole id, whatever its status."""
        return next(iter(self._select("id = ?", id)), None)

    def in_force(self, kind: str | None = None, limit: int = -1, for_agent: str | None = None) -> list[Fact]:
        """The facts in force, of one kind or of all."""
        wanted = "in_force AND kind = coalesce(?, kind) AND origin != ?"
        return self._select(wanted, kind, _origin_withheld_from(for_agent), limit=limit)

    def for_briefing(self, limit: int, for_agent: str) -> tuple[list[Fact], int]:
        """The first facts that are worth a briefing's room, and how many there are. A playbook must be pinned, and
        rules are briefed apart."""
        wanted, values = (
            "in_force AND origin != ? AND kind != 'rule' AND (pinned OR origin != 'playbook')",
            (_origin_withheld_from(for_agent),),
        )
        total = self.db.execute(
            f"SELECT count(*) FROM facts WHERE no BETWEEN ? AND ? AND {wanted}", self.span + values
        ).get
        return self._select(wanted, *values, limit=limit), total

    def from_thread(self, thread: str, for_agent: str | None = None) -> list[Fact]:
        """The facts that a thread recorded or repeated, less retracted and hidden ones."""
        wanted = "(body ->> 'thread' = ? OR instr(body ->> 'evidence', ?)) AND origin != ? AND status NOT IN (?, ?)"
        return self._select(wanted, thread, thread, _origin_withheld_from(for_agent), *_UNLISTED)

    def ids_in_force(self) -> str:
        """The ids of the facts in force, on one line with spaces between them."""
        select = "SELECT group_concat(id, ' ') FROM facts WHERE no BETWEEN ? AND ? AND in_force"
        return str(self.db.execute(select, self.span).get or "")

    def among(self, ids: Iterable[str], for_agent: str) -> list[Fact]:
        """The facts with these ids, less playbooks."""
        wanted = "id IN (SELECT value FROM json_each(?)) AND origin NOT IN ('playbook', ?)"
        return self._select(wanted, index.as_list(ids), _origin_withheld_from(for_agent))

    def outdated(self) -> "Outdated":
        """The facts that no longer hold, less any whose text a fact in force repeats. It outlives the view."""
        from callimachus.memory.outdated import Outdated

        current = {
            fact["text"].casefold().rstrip(".") for fact in self._select("in_force", limit=50, with_anchors=False)
        }
        old = [
            fact
            for fact in self._select("NOT in_force", limit=500, with_anchors=False)
            if fact["text"].casefold().rstrip(".") not in current
        ]
        return Outdated((fact, self._current(fact)) for fact in old)

    def every(self, kind: str | None, limit: int = -1) -> list[Fact]:
        """The facts of a kind, in force or not."""
        return self._select("kind = coalesce(?, kind)", kind, limit=limit)

    @cached_property
    def scorer(self) -> "Scorer":
        """Matches these facts against text. It is loaded late, since most hooks score nothing."""
        from callimachus.memory.scoring import Scorer

        return Scorer(self.db, *self.span)

    def weights(self, query: Query) -> "Scores":
        """How much of a query each fact holds. `fact_at` turns a row into its fact."""
        return self.scorer.against_query(query)

    def search(
        self, text: str, kind: str | None, limit: int, for_agent: str | None = None, *, hybrid: bool = False
    ) -> list[Fact]:
        """The facts that bear on a text, best first, with those that were replaced or are on another branch."""
        scores = self.weights(Query(self.db, queries.checked(text)))
        weights = scores.by_row
        if hybrid:
            for row, closeness in self._close_in_meaning(text).items():
                weights[row] += closeness * _MEANING * scores.total
        found: list[Fact] = []
        floor = 0.0
        for row in scores.best_first():
            if len(found) == limit or weights[row] < floor:
                break
            for fact in self._select("no = ? AND kind = coalesce(?, kind)", row, kind):
                if fact["status"] not in _UNLISTED and fact["origin"] != _origin_withheld_from(for_agent):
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
        return next(
            iter(self._select("no = ? AND in_force AND origin != ?", row, _origin_withheld_from(for_agent))), None
        )

    def related(self, text: str, limit: int, for_agent: str | None = None, *, share: float = 0) -> list[Fact]:
        """The facts in force that have words of a text, and at least `share` of their weight, best first."""
        scores = self.weights(Query(self.db, text))
        # Some of the best rows may hold facts that are not in force, so more are read than are wanted.
        rows = [row for row in scores.best_first() if scores.by_row[row] >= share * scores.total][: limit * 3]
        return [fact for row in rows if (fact := self.fact_at(row, for_agent))][:limit]

    def checked(self, facts: list[Fact]) -> list[Checked]:
        """Add to each fact what replaced it, and the files in which its code has changed or gone."""
        return [{**fact, "replacement": self._current(fact), "changed_files": _changed_files(fact)} for fact in facts]

    def _current(self, fact: Fact) -> Fact | None:
        """The fact at the end of the chain of replacements that starts at this one."""
        seen, latest = {fact["id"]}, None
        while (id := fact["replaced_by"]) and id not in seen and (newer := self.get(id)):
            seen.add(id)
            fact = latest = newer
        return latest if latest and latest["status"] not in _UNLISTED else None
