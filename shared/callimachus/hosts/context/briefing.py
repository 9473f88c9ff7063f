"""What an agent is told at the start: the last handoff, the facts, and with few of those the last threads."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING

import apsw

from callimachus import core
from callimachus.memory import purpose, render, todos, view
from callimachus.memory.model import Fact
from callimachus.memory.scope import Scope
from callimachus.memory.view import View
from callimachus.store import distilled, index, journal, worker_flags
from callimachus.store.index import Db
from callimachus.text import frame
from callimachus.text.frame import one_line
from callimachus.threads import exclusion, projects

if TYPE_CHECKING:
    from callimachus.memory.scoring import Outdated

MOST_BYTES = 8400
"""Hosts cut or replace context at about 9,000 bytes, and the first notice to the user may join it."""
_FACT_SIZE = 320
_FEW_FACTS = 8
_THREADS = 4
_TIMEOUT = 0.3
_CLOSING = "The callimachus tools find more: search_threads, get_thread, check_decision."
Filter = Callable[[str], str]


def is_muted(scope: Scope) -> bool:
    records = scope.own(core.read_journal(journal.MUTED))
    return bool(records and records[-1].get("on"))


def mute(scope: Scope, on: bool) -> None:
    core.write_journal(journal.MUTED, [{"on": on, **scope.stamp()}])


def why_silent(scope: Scope) -> str | None:
    if exclusion.is_excluded({"cwd": scope.folder, "root": scope.root, "remote": scope.remote or ""}):
        return f"{scope.root} is in exclude.projects"
    return f"{scope.root} is muted; `callimachus hook --unmute` undoes that" if is_muted(scope) else None


class _Page:
    """Lines that fit both limits. Nothing is cut in the middle of an item."""

    def __init__(self, size: int) -> None:
        self.lines: list[str] = []
        overhead = len(frame.framed([_CLOSING])) + 60
        self.characters, self.bytes = size - overhead, MOST_BYTES - overhead

    def fits(self, text: str) -> bool:
        return len(text) < self.characters and len(text.encode()) < self.bytes

    def section(self, heading: str, items: Iterable[str]) -> int:
        added = 0
        for item in items:
            text = item if added else f"{heading}\n{item}"
            if self.fits(text):
                self.lines.append(text)
                self.characters -= len(text) + 1
                self.bytes -= len(text.encode()) + 1
                added += 1
            elif self.characters < 120:
                break
        return added


def compose(scope: Scope, agent: str, thread: str | None, *, compacted: bool = False) -> tuple[str, list[str]]:
    """The briefing, and the ids of the facts in it."""
    size = core.setting("briefing.size")
    page = _Page(size // 2 if compacted else size)
    name = one_line(scope.root.rpartition("/")[2], 60)
    has_history = not compacted and (index.folder() / "index.db").exists()
    has_handoffs = has_history and bool(core.journal_stamp(journal.DISTILLED))
    with view.opened(scope, _TIMEOUT) as memory:
        facts, total = memory.for_briefing(40, agent)
        wants_digest = has_history and total - sum(fact["everywhere"] for fact in facts) < _FEW_FACTS
        current_only = partial(_unless_outdated, memory.outdated() if wants_digest or has_handoffs else None)
        told = None
        if has_handoffs:
            with _history(agent) as db:
                told = _add_handoff(page, db, scope, thread, current_only) if db else None
        page.section(f"What {name} is for:", filter(None, [purpose.of(scope)]))
        if not page.fits("\n".join(render.fact_line(fact, _FACT_SIZE) for fact in facts)) or total > len(facts):
            facts = _by_relevance(memory, facts, agent)
        shown = page.section(f"Recorded for {name}:", (render.fact_line(fact, _FACT_SIZE) for fact in facts))
    if wants_digest:
        with _history(agent) as db:
            if db:
                _add_digest(page, db, scope, [thread or "", told or ""], current_only)
    return _finished(page, facts, f"{total - shown} more facts are recorded. " if total > shown else "")


def beside_block(scope: Scope, agent: str, block: str) -> tuple[str, list[str]]:
    """For a host that loads the managed block: the facts that it cannot hold, and what has changed since."""
    page, listed = _Page(core.setting("briefing.size")), set(re.findall(r"(?m)^- \[\w+ (\w{1,8}),", block))
    with view.opened(scope, _TIMEOUT) as memory:
        outdated = listed - {id[:8] for id in memory.ids_in_force().split()}
        facts = memory.for_briefing(40, agent)[0]
    # A full block leaves out the oldest shared facts on purpose.
    oldest = min((fact["at"] or "" for fact in facts if fact["id"][:8] in listed), default="")
    is_full = "older facts are in" in block
    facts = [
        fact
        for fact in facts
        if fact["id"][:8] not in listed
        and (fact["pinned"] or fact["visibility"] != "shared" or not is_full or (fact["at"] or "") > oldest)
    ]
    page.section(
        "In the project memory that you were given, these no longer hold:",
        [", ".join(sorted(outdated)[:60])] if outdated else [],
    )
    page.section("Also recorded:", (render.fact_line(fact, _FACT_SIZE) for fact in facts))
    return _finished(page, facts)


def _finished(page: _Page, facts: list[Fact], more: str = "") -> tuple[str, list[str]]:
    text = frame.framed([*page.lines, more + _CLOSING]) if page.lines else ""
    return text, [fact["id"] for fact in facts if f" {fact['id'][:8]}," in text]


@contextmanager
def _history(agent: str) -> Iterator[Db | None]:
    """Trouble with the index is logged and passed over, since the facts are still worth sending."""
    opened = False
    try:
        with closing(index.open_index(wait=_TIMEOUT)) as db, db:
            opened = True
            yield db
    except (apsw.Error, core.Busy) as error:
        worker_flags.log(agent, type(error).__name__, str(error))
        if isinstance(error, core.DAMAGE):
            worker_flags.flag("damaged").touch()
        if not opened:
            yield None


def _unless_outdated(outdated: Outdated | None, text: str) -> str:
    """A thread may still say what has since been replaced."""
    return "" if outdated and outdated.is_repeated_in(text) else text


def _add_handoff(page: _Page, db: Db, scope: Scope, current: str | None, current_only: Filter) -> str | None:
    """Returns its thread. It takes at most a third of the page."""
    latest = "SELECT id, source, updated_at, branch, title FROM shown_threads WHERE project = ? "
    latest += "AND NOT subagent AND id IS NOT ? ORDER BY updated_at DESC LIMIT 20"
    threads = index.rows(db, latest, projects.key_at(db, scope.folder), current)
    handoffs = distilled.handoffs(row[0] for row in threads)
    for id, source, at, branch, title in threads:
        if id in handoffs:
            size = max(60, (page.characters // 3 - 160) // 4)
            whole = zip(render.handoff_lines(handoffs[id]), render.handoff_lines(handoffs[id], size), strict=True)
            lines = [short for line, short in whole if current_only(line)]
            entry = "\n".join([render.thread_line(id, source, at, branch, current_only(title)), *lines])
            if lines and page.section(f"Last handoff ({handoffs[id]['type']}):", [entry]):
                return str(id)
    return None


def _by_relevance(memory: View, newest: list[Fact], agent: str) -> list[Fact]:
    """Pinned and global facts, then those that share words with the branch or the changed files, then the newest."""
    branch = memory.scope.branch if memory.scope.branch not in ("main", "master", None) else ""
    topic = " ".join([branch or "", *_changed_files(memory.scope.top)])
    related = memory.related(topic, 20, agent) if topic.strip() else []
    ordered = [
        *(fact for fact in newest if fact["pinned"] or fact["everywhere"]),
        *(fact for fact in related if fact["origin"] != "playbook"),
        *newest,
    ]
    return list({fact["id"]: fact for fact in ordered}.values())


def _changed_files(top: str | None) -> list[str]:
    """Each by its folder and stem. A slow repository gives none."""
    from callimachus.store import git

    with suppress(core.Failure):
        status = git.run(top, "status", "--porcelain", "-z", "--no-renames", timeout=_TIMEOUT) if top else ""
        paths = [entry[3:] for entry in status.split("\0")[:30] if entry and not entry[3:].startswith(".callimachus")]
        return [" ".join((path.rpartition(".")[0] or path).split("/")[-2:]) for path in paths]
    return []


def _add_digest(page: _Page, db: Db, scope: Scope, without: list[str], current_only: Filter) -> None:
    key = projects.key_at(db, scope.folder)
    open_work = [
        f"- [todo {todo['id'][:8]}, {', '.join(render.provenance(todo))}] {one_line(todo['text'], 160)}"
        for todo in todos.open_todos(db, key, most_threads=20)[:4]
        if current_only(todo["text"])
    ]
    reserved = min(sum(map(len, open_work)) + 20, page.characters // 3) if open_work else 0
    page.characters -= reserved
    texts = index.Texts(db)

    def entries() -> Iterator[str]:
        for number, id, source, title, branch, at, cwd in index.rows(
            db,
            "SELECT no, id, source, title, branch, updated_at, cwd FROM shown_threads WHERE project = ? "
            "AND NOT subagent AND id NOT IN (?, ?) ORDER BY updated_at DESC LIMIT ?",
            key,
            *without,
            _THREADS,
        ):
            span = index.message_range(number)
            last = "SELECT id FROM messages WHERE id BETWEEN ? AND ? AND role = ? AND kind IS NULL AND NOT abandoned"
            said = [
                texts.get(id) for id in index.column(db, f"{last} ORDER BY id DESC LIMIT 1", *span, index.ASSISTANT)
            ]
            ending = current_only(said[0]["text"]) if said and said[0] else ""
            edits = "SELECT value FROM traces WHERE message BETWEEN ? AND ? AND kind = 'edit' "
            edits += "ORDER BY message DESC LIMIT 40"
            files = [path.removeprefix(f"{cwd}/") for path in dict.fromkeys(index.column(db, edits, *span))][:3]
            yield " ".join(
                [render.thread_line(id, source, at, branch, current_only(title))]
                + [f"| Ended: {one_line(ending, 220)}"] * bool(ending)
                + [f"| Files: {one_line(', '.join(files), 140)}"] * bool(files)
            )

    page.section("Latest conversations here:", entries())
    page.characters += reserved
    page.section("Left open:", open_work)
