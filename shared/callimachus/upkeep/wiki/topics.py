"""Group a project's facts by subject, with no model: common concerns, and the names that its facts keep using.

Whether a fact is on a topic depends on its own words alone, so a new fact never moves an old one.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from callimachus.memory.model import Fact
from callimachus.text import words

_FEWEST_FOR_CONCERN = 2
_FEWEST_FOR_NAME = 3
_CONCERNS = {
    "API": "api endpoint graphql grpc http openapi rpc",
    "Build and release": "ci changelog compiler deploy deployed deployment docker dockerfile helm kubernetes makefile "
    "packaging release terraform webpack",
    "Caching": "cache cached caching memcached redis ttl",
    "Code style": "eslint formatter gofmt golangci lint linter linting mypy naming prettier ruff",
    "Concurrency": "async concurrency concurrent deadlock goroutine lock locking mutex parallel race",
    "Configuration": "config configuration configured dotenv env setting",
    "Database": "database db migration mongodb mysql orm postgres postgresql sql sqlite transaction",
    "Dependencies": "cargo dependency lockfile npm pip pnpm upgrade vendored yarn",
    "Documentation": "doc docstring documentation readme",
    "Errors and retries": "backoff crash exception panic retried retry timeout",
    "Git": "branch git gitignore rebase rebased squash stash worktree",
    "Logging": "log logged logger logging telemetry tracing",
    "Performance": "benchmark faster latency performance profiling slow slower throughput",
    "Security": "auth authentication credential csrf encryption jwt login oauth password redact redaction secret "
    "security tls xss",
    "Testing": "e2e fixture flaky jest mock playwright pytest test tested testing vitest",
    "User interface": "accessibility accessible css frontend tailwind tui ui ux",
}
_VAGUE = frozenset(
    """add all always app base before case change check cmd code common core create current data default delete
    dir end entry error every file find first fix format full get helper impl index info init internal keep last level
    lib line list local main make manual max mode module must name never new next no non not now old one only out
    output package path per pkg read remove result run same set shared src start step stop time tmp two type update
    use user util utility value version way work write""".split()
)
"""Words that name files in any project, and so say nothing of this one."""


class WikiTopic(NamedTuple):
    title: str
    facts: list[Fact]


def _singular(word: str) -> str:
    """A word in a form that its singular and its plural share."""
    return re.sub(r"(?<=ch|sh|ss)es$|(?<=[^sui])s$", "", re.sub(r"(?<=..)ies$", "y", word.casefold())).removesuffix("e")


def _spellings(text: str) -> dict[str, str]:
    """Each word and each part of an identifier, as it is first written."""
    found: dict[str, str] = {}
    for word in re.findall(r"[^\W_]+", text):
        for part in (word, *words.parts(word)):
            found.setdefault(_singular(part), part)
    return found


def _names(facts: list[Fact], files: Iterable[str]) -> set[str]:
    """The words that stand for things: in a file's path, in code, or with a capital inside a sentence."""
    texts = [re.sub(r"\.\w+$", "", path) for path in files]
    for fact in facts:
        texts += re.findall(r"`[^`\s]+`|(?<=[a-z,] )[A-Z]\w+", fact["text"])
    return set(_spellings(" ".join(texts)))


def of(facts: list[Fact], files: Iterable[str], project: str) -> list[WikiTopic]:
    """The topics of a project's facts, by title. The facts come oldest first, so a topic keeps the spelling of the
    first one to name it."""
    spelled = [(fact, _spellings(fact["text"])) for fact in facts]
    unusable = set(map(_singular, (*words.STOP_WORDS, *_VAGUE, *_spellings(project).values())))
    topics = []
    for title, listed in _CONCERNS.items():
        keywords = set(map(_singular, listed.split()))
        unusable |= keywords | {_singular(title)}
        if (
            len(about := [fact for fact, spellings in spelled if not keywords.isdisjoint(spellings)])
            >= _FEWEST_FOR_CONCERN
        ):
            topics.append(WikiTopic(title, about))
    names = _names(facts, files) - unusable
    named: dict[str, WikiTopic] = {}
    for fact, spellings in spelled:
        for name in names.intersection(spellings):
            if len(word := spellings[name]) > 2 and word[0].isalpha():
                named.setdefault(name, WikiTopic(word.capitalize() if word.islower() else word, [])).facts.append(fact)
    topics += [topic for topic in named.values() if len(topic.facts) >= _FEWEST_FOR_NAME]
    return sorted(topics, key=lambda topic: topic.title.casefold())
