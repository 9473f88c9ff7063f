"""Which conversations shaped a function or a class: those that wrote its present lines, most lines first."""

from __future__ import annotations

import os
from collections import Counter
from typing import NamedTuple

from callimachus import core
from callimachus.insight import commits
from callimachus.insight.provenance import repository, why
from callimachus.insight.provenance.edits import (
    CLOCK_SLACK,
    SHORTEST_MATCH,
    ProjectEdits,
    ThreadEdit,
    exchange_of,
    without_spacing,
)
from callimachus.insight.provenance.repository import LineOrigin, ShownCommit
from callimachus.insight.provenance.why import LineThread, Support, Why
from callimachus.memory import scope, view
from callimachus.memory.model import Fact
from callimachus.store import git
from callimachus.store.index import Db
from callimachus.symbols import cache, graph, source_files
from callimachus.symbols.cache import Symbol
from callimachus.text.human import counted

_MOST_THREADS = 5
_MOST_COMMITS = 20
_CHOICES_NAMED = 5
_SURE_LINK = 0.9
"""A thread that surely made a commit may have written the file with a script, and not with an edit."""


class SymbolWhy(Why):
    """`line` and `commit` are those of its first line."""

    symbol: str
    end_line: int
    commits: list[ShownCommit]
    """The commits that wrote its present lines, most lines first."""
    facts: list[Fact]
    """The facts that name it."""


class History(NamedTuple):
    origins: list[LineOrigin]
    commits: list[git.Commit]
    threads: list[LineThread]


class _Credit(NamedTuple):
    written: dict[str, Counter[ThreadEdit]]
    """For each conversation, how many lines each of its edits was the first to hold."""
    unexplained: set[str | None]
    """The commits of the lines that no edit accounts for, leaving out short ones such as a brace."""


def in_file(db: Db, path: str, name: str, for_agent: str | None = None) -> SymbolWhy:
    """Like `of_name`, for a name in the file with this full path."""
    top = repository.top_of(os.path.dirname(os.path.realpath(path)))
    return of_name(db, top, f"{graph.path_from_top(top, path)}:{name}", for_agent)


def of_name(db: Db, top: str, name: str, for_agent: str | None = None) -> SymbolWhy:
    """The commits, conversations and facts behind the one definition that a name means."""
    with cache.opened(top) as code:
        symbol = _only(graph.find(code, name), name)
    path, definition = symbol.file.path, symbol.definition
    with view.opened(scope.at(top), judging=True) as memory:
        history = of_symbol(db, memory, ProjectEdits(db, top), symbol, for_agent)
        facts = memory.anchored_to(path, definition.full_name)
    first = history.origins[0]
    shown = {commit.sha: repository.shown(commit) for commit in history.commits}
    is_shallow = not repository.shallow_ends(top).isdisjoint(shown)
    notes = ["This clone is shallow, so some lines may be older than their commit."] if is_shallow else []
    if not first.exact:
        notes.append("This partial clone lacks older versions of the file, so only the text of edits was compared.")
    if not history.threads:
        notes.append(
            "No thread is known to have written it. If the project has moved, see `callimachus projects link`."
        )
    return {
        "project": top,
        "path": path,
        "line": definition.line,
        "text": source_files.read(top, path).split("\n")[definition.line - 1],
        "commit": shown.get(first.sha or ""),
        "original_path": first.path,
        "original_line": first.line,
        "shallow": is_shallow,
        "partial": not first.exact,
        "results": history.threads,
        "agent_trace": [],
        "notes": notes,
        "symbol": definition.full_name,
        "end_line": definition.end_line,
        "commits": list(shown.values()),
        "facts": facts,
    }


def _only(found: list[Symbol], name: str) -> Symbol:
    """Overloads in one file count as one, and a namesake in a test or an interface gives way to the real thing."""
    real = [each for each in found if each.definition.kind != "signature" and not each.is_test]
    choices = {f"{each.file.path}:{each.definition.full_name}": each for each in real or found}
    if len(choices) > 1:
        raise core.Failure(
            f"{name!r} has {len(choices)} definitions",
            f"choose one, such as {' or '.join(list(choices)[:_CHOICES_NAMED])}",
        )
    return next(iter(choices.values()))


def of_symbol(db: Db, memory: view.View, edits: ProjectEdits, symbol: Symbol, for_agent: str | None) -> History:
    """Credit each line of a definition to the first edit that held it, and to the threads behind its commit."""
    top, path, definition = memory.scope.checkout(), symbol.file.path, symbol.definition
    origins = repository.blame(top, path, definition.line, definition.end_line)
    origins = origins or [repository.origin_of(top, path, definition.line)]
    lines_by_commit = Counter(origin.sha for origin in origins if origin.sha)
    shas = [sha for sha, _ in lines_by_commit.most_common()]
    found_commits = sorted(git.commits_named(top, shas), key=lambda commit: shas.index(commit.sha))
    written, unexplained = _first_writers(edits, source_files.read(top, path), symbol, origins, found_commits)

    support: dict[str, Support] = {}
    committed: Counter[str] = Counter()
    editors = {edit.thread for edit in edits.of_file(path)}
    shallow_ends = repository.shallow_ends(top)
    telling = [sha for sha in shas if sha not in shallow_ends] if origins[0].exact else []
    for link in commits.links(db, top, telling[:_MOST_COMMITS]) if telling else ():
        may_have_written = link.sha in unexplained and (link.thread in editors or link.confidence >= _SURE_LINK)
        if link.thread not in written and not may_have_written:
            continue  # Its share of that commit lies elsewhere.
        committed[link.thread] += lines_by_commit[link.sha]
        evidence = f"its commit {link.sha[:8]} wrote {counted(lines_by_commit[link.sha], 'line')}"
        known = support.get(link.thread, Support(0, []))
        support[link.thread] = Support(max(known.confidence, link.confidence), [*known.evidence, evidence])
    for thread, lines in written.items():
        known = support.get(thread, Support(0, []))
        evidence = f"its edits first held {counted(lines.total(), 'line')}"
        support[thread] = Support(max(known.confidence, why.BY_TEXT), [evidence, *known.evidence])

    def size(thread: str) -> tuple[int, int]:
        return written[thread].total() if thread in written else 0, committed[thread]

    threads: list[LineThread] = [
        {
            **why.linked_thread(db, memory, id, support[id], for_agent),
            "exchange": exchange_of(db, written[id].most_common(1)[0][0]) if id in written else None,
        }
        for id in sorted(support, key=size, reverse=True)[:_MOST_THREADS]
    ]
    return History(origins, found_commits, threads)


def _first_writers(
    edits: ProjectEdits, text: str, symbol: Symbol, origins: list[LineOrigin], found_commits: list[git.Commit]
) -> _Credit:
    """Give each of a definition's lines to the first edit that held it.

    Only a line that is long enough, and found nowhere else in the file, can tell this definition from its neighbours.
    """
    lines = [without_spacing(line) for line in text.split("\n")]
    in_file = Counter(lines)
    committed_at = {commit.sha: commit.committed_at for commit in found_commits}
    own = lines[symbol.definition.line - 1 : symbol.definition.end_line]
    deadlines = {line: core.now() for line in own if len(line) >= SHORTEST_MATCH and in_file[line] == 1}
    for line, origin in zip(own, origins, strict=False):
        if line in deadlines and origin.sha in committed_at:
            deadlines[line] = committed_at[origin.sha]
    paths = {symbol.file.path, *(origin.path for origin in origins)}
    written: dict[str, Counter[ThreadEdit]] = {}
    unclaimed = set(deadlines) or set(own)
    for edit in sorted(
        {edit for path in paths for edit in edits.of_file(path)}, key=lambda edit: (edit.at, edit.message)
    ):
        for line in deadlines.keys() & edits.lines(edit) if deadlines else ():
            if edit.at <= deadlines.pop(line) + CLOCK_SLACK:
                written.setdefault(edit.thread, Counter())[edit] += 1
                unclaimed.remove(line)
    return _Credit(written, {origin.sha for line, origin in zip(own, origins, strict=False) if line in unclaimed})
