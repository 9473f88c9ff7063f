"""The words of a question, a command or a description, reduced so that different names for one job meet."""

from __future__ import annotations

import re

from callimachus.search.query import Query
from callimachus.store.index import Db
from callimachus.text import words

_PHRASES = {
    r"(?:pull|merge)[ -]requests?|\bprs\b": "pr",
    r"type[ -]?check\w*|check[ -](?:the |for )?types?(?: errors)?|type errors": "typecheck",
    r"end[ -]to[ -]end": "e2e",
    r"continuous integration|github actions": "ci",
    r"\bset up\b": "setup",
    r"\bone\b": "single",
}
_SAME = """lint linter; format formatter fmt; build compile rebuild; dependency deps; doc documentation; database db;
    create open; generate regenerate gen codegen; start launch serve; single specific individual; coverage cover;
    benchmark bench; delete remove; fix autofix; web frontend; website site; migration migrate; update upgrade"""
"""Each group is words for one thing."""
_FILLER = """run execute project repo repository code codebase source local locally whole entire full everything suite
    command use get make need want way app application change file work current automatically just only binary go
    executable sure see show latest onto please new"""
"""Words that a question may hold without asking for anything more."""
_JOBS = {
    r"\b(?:pytest|unittest|tox|nox|jest|vitest|mocha|rspec|phpunit|ctest|nextest|playwright)\b": "test",
    r"\b(?:ruff check|eslint|flake8|pylint|clippy|go vet|rubocop|shellcheck|biome|lintr)\b": "lint",
    r"\b(?:prettier|black|gofmt|rustfmt|isort|styler)\b": "format",
    r"^make$|\b(?:cmake|webpack)\b": "build",
    r"\b(?:mypy|pyright|tsc)\b": "typecheck type",
    r"^(?:uv sync|go mod download|npm ci|(?:npm|pnpm|yarn|bun|poetry|bundle|composer) (?:install|i))$": (
        "install dependency setup package"
    ),
    r"^(?:go get|(?:uv|pnpm|yarn|bun|poetry|cargo) add)\b": "add dependency package",
    r"^R CMD check|\bdevtools::check$": "check package",
    r"^go mod tidy": "dependency module",
    r" (?:dev|serve|start|runserver)(?::\w+)?$|\buvicorn\b": "start server dev development",
    r"compose\b.* up\b": "start docker service container",
    r"\b(?:alembic upgrade|prisma migrate)\b": "migration database",
    r"^gh (?:pr checks|run watch)": "ci check status",
    r"\bnew\b": "create write add",
    r"\b(?:docs?|document|swagger|openapi|graphql|proto)$|::document\b": "generate update",
    r"\b(?:docs?|document)$": "build",
    r"(?:\btest|pytest|jest|vitest)$": "unit",
    r"^git push": "branch remote",
}
"""By a command's name, the jobs that it does without bearing their names."""
_ARGUMENT_JOBS = {
    r"test.*(?: -run[ =]| -k | -t | --grep[ =]|::test|filter ?=|[._](?:test|spec)\.\w+| \S*test_\w+\.py)"
    r"|test_file": "single",
    r"^git (?:checkout -b|switch -c)": "create branch",
    r" -race\b": "detector detection",
}


class Wording:
    def __init__(self, db: Db) -> None:
        self._stem = Query(db, "").stem
        groups = [self._stem(group.split()) for group in _SAME.split(";")]
        self._first_of_group = {stem: group[0] for group in groups for stem in group}
        self._filler = set(self._stem(_FILLER.split()))
        self._known: dict[str, frozenset[str]] = {}

    def of(self, text: str) -> frozenset[str]:
        """The stems that say something in a text, with one stem for all the words that mean the same."""
        if text not in self._known:
            parts = [part.lower() for word in words.split(_with_short_names(text)) for part in _parts(word)]
            stems = self._stem([part for part in parts if part not in words.STOP_WORDS])
            self._known[text] = frozenset(self._first_of_group.get(stem, stem) for stem in stems) - self._filler
        return self._known[text]

    def jobs_by_name(self, name: str) -> frozenset[str]:
        """What a command of this name does, such as `test` for `pytest`."""
        return self.of(" ".join(job for pattern, job in _JOBS.items() if re.search(pattern, name)))

    def of_command(self, command: str) -> frozenset[str]:
        """The words of a whole command, and what its arguments do. A placeholder and a `--no-` flag say nothing."""
        jobs = [job for pattern, job in _ARGUMENT_JOBS.items() if re.search(pattern, command)]
        return self.of(" ".join([re.sub(r"<\w+>|--no-\S+", "", command), *jobs]))


def _with_short_names(text: str) -> str:
    for pattern, word in _PHRASES.items():
        text = re.sub(pattern, word, text, flags=re.IGNORECASE)
    return text


def _parts(word: str) -> list[str]:
    return [word] if word.lower() == "e2e" else list(words.parts(word))
