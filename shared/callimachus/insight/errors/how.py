"""The commands that really worked in a project."""

from __future__ import annotations

from math import log1p
from typing import NamedTuple, TypedDict

from callimachus import core
from callimachus.search.query import Query, checked
from callimachus.store import index, traces
from callimachus.store.index import MESSAGE_BITS, Db
from callimachus.text import words

_TOOLS_FOR = {
    "test": "pytest unittest tox nox jest vitest mocha rspec phpunit ctest nextest playwright",
    "lint": "ruff eslint flake8 pylint clippy golangci vet rubocop shellcheck biome",
    "format": "fmt prettier black gofmt rustfmt isort",
    "build": "make compile cmake tsc gradle gradlew mvn webpack",
    "type": "mypy pyright tsc typecheck",
    "install": "sync add",
    "depend": "install sync tidy",
    "start": "dev serve up runserver",
    "server": "dev serve runserver uvicorn",
    "migrat": "alembic prisma",
}
"""By stem, what does the job without bearing its name."""
_SAYS_LITTLE = 0.2


class WorkingCommand(TypedDict):
    command: str
    runs: int
    threads: int
    last_at: str
    thread: str


class _ScoredCommand(NamedTuple):
    score: float
    command: WorkingCommand


def worked(db: Db, project: str, text: str, limit: int) -> list[WorkingCommand]:
    """The commands that worked in a project and fit the words best, with those that most conversations used first."""
    query = Query(db, checked(text))
    wanted = {
        stem: {stem, *query.stem(_TOOLS_FOR.get(stem, "").split())} for term in query.terms if (stem := term.word)
    }
    scored = []
    for found in _commands_in(db, project):
        unquoted = found["command"].partition(' "')[0].partition(" '")[0]  # A commit message may mention anything.
        held = set(query.stem([part for word in words.split(unquoted) for part in words.parts(word)]))
        fit = sum(_SAYS_LITTLE if stem == "run" else 1 for stem, names in wanted.items() if held & names)
        if fit > _SAYS_LITTLE or (fit and len(wanted) == 1) or not wanted:
            scored.append(_ScoredCommand(fit + 0.2 * log1p(found["threads"]) + 0.02 * log1p(found["runs"]), found))
    scored.sort(key=lambda entry: (entry.score, entry.command["last_at"]), reverse=True)
    return [entry.command for entry in scored[:limit]]


def _commands_in(db: Db, project: str) -> list[WorkingCommand]:
    rows = index.rows(
        db,
        "SELECT value, count(*), count(DISTINCT t.conversation), max(at), t.id FROM threads t JOIN traces ON message "
        f"BETWEEN t.no << {MESSAGE_BITS} AND ((t.no + 1) << {MESSAGE_BITS}) - 1 JOIN messages m ON m.id = message "
        "WHERE project = ? AND traces.kind = ? GROUP BY value",
        project,
        traces.RAN,
    )
    return [
        {"command": command, "runs": runs, "threads": threads, "last_at": core.iso(at), "thread": thread}
        for command, runs, threads, at, thread in rows
    ]
