"""The kinds of fact, and all that differs between them.

To add a kind, add its name to `core.FACT_KINDS`, and here an entry in `KINDS` and a field in `FactsByKind`. Its
command, its MCP tools, its JSON fields and its place in the wiki, the managed block and distilling follow from that.
"""

from collections.abc import Iterable
from typing import NamedTuple, TypedDict, cast

from callimachus.memory.model import Fact


class FactKind(NamedTuple):
    name: str
    meaning: str
    """A few words for the help of `remember`."""
    definition: str
    """What a model that distils a thread is told."""
    when_to_record: str
    """Completes "Call record_NAME when" in the MCP server's instructions."""
    record_description: str
    recall_description: str
    """The descriptions of its two MCP tools."""
    from_history: bool = False
    """Whether indexing derives facts of this kind, so that a listing has to catch up with history first."""

    @property
    def plural(self) -> str:
        """The name of its command and of its JSON field."""
        return f"{self.name}s"

    @property
    def heading(self) -> str:
        return self.plural.title()


RULE = FactKind(
    name="rule",
    meaning="a standing instruction or preference",
    definition="A rule is a standing instruction or preference of the user's that would hold in other tasks too.",
    when_to_record="the user states a lasting rule or corrects you, quoting their words",
    record_description="Record the user's standing instruction or preference. quote: their exact words. paths, "
    'commands: globs for when it applies, such as "*.sql" or "git push*".',
    recall_description="The user's and the team's standing rules on a topic.",
)
KINDS = (
    FactKind(
        name="decision",
        meaning="a choice that was settled",
        definition="A decision is a choice that was settled, with its reason as the rationale. A proposal that nobody "
        "accepted is none.",
        when_to_record="a choice is settled",
        record_description="Record a settled choice in the repository, for the team. replaces: the id of a fact that "
        "it reverses, whose privacy it keeps unless share. thread_id, quote: only when distilling a past conversation.",
        recall_description="What was decided on a topic, and why. With no match, the closest conversations.",
    ),
    FactKind(
        name="gotcha",
        meaning="a trap that cost time",
        definition="A gotcha is a trap whose cause the code does not show, with the way around it.",
        when_to_record="something cost time for a hidden reason",
        record_description="Record a trap that cost time, with the way around it, in the repository.",
        recall_description="Known traps on a topic. With no match, the closest conversations.",
        from_history=True,
    ),
    RULE,
)


class FactsByKind(TypedDict):
    """The fields of every result that lists facts by kind. They are spelled out for the type checker."""

    decisions: list[Fact]
    gotchas: list[Fact]
    rules: list[Fact]


def plurals() -> str:
    """The kinds for use in a sentence: "decisions, gotchas, rules"."""
    return ", ".join(kind.plural for kind in KINDS)


def grouped(facts: Iterable[Fact]) -> FactsByKind:
    """Sort facts into a list for each kind, keeping their order."""
    facts = list(facts)
    return cast(FactsByKind, {kind.plural: [fact for fact in facts if fact["kind"] == kind.name] for kind in KINDS})


def sections(result: FactsByKind) -> dict[str, list[Fact]]:
    """The facts of a result by heading, such as "Decisions"."""
    lists = cast(dict[str, list[Fact]], result)
    return {kind.heading: lists[kind.plural] for kind in KINDS}


def flattened(result: FactsByKind) -> list[Fact]:
    """The facts of a result in one list, kind after kind."""
    return [fact for facts in sections(result).values() for fact in facts]
