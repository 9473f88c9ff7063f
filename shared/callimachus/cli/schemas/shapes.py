"""The objects that a command puts together itself. The rest are the features' own types."""

from __future__ import annotations

from typing import Generic, Literal, NotRequired, TypedDict, TypeVar

from callimachus.core import Json
from callimachus.distill.engines import switch
from callimachus.indexing.report import IndexReport
from callimachus.insight.spend import costs, report
from callimachus.memory.purpose import Described
from callimachus.memory.view import Checked
from callimachus.search.finding import Hit
from callimachus.store import settings
from callimachus.threads.exclusion import PatternCount
from callimachus.threads.suggestions import Suggestion
from callimachus.upkeep.erasures.reach import Erasure
from callimachus.upkeep.forget.request import ErasedFact

Item = TypeVar("Item")


class Results(TypedDict, Generic[Item]):
    results: list[Item]


class Projects(TypedDict):
    results: list[Described]
    suggested_links: list[Suggestion]
    """Folders that are gone and may belong to a repository on this machine, as `projects link` would take them."""


class Hits(TypedDict):
    results: list[Hit]
    mode: Literal["keyword", "hybrid"]


class CostRows(costs.Costs):
    omitted: int


class DrawnReport(report.WorkReport):
    png: str | None


class EngineOffer(TypedDict):
    engine: str
    destination: str
    changed: bool


class EngineChosen(switch.EngineStatus):
    changed: bool


class EngineTest(TypedDict):
    engine: str
    model: str
    tokens_spent: int
    answer: Json


class EngineKey(TypedDict):
    key_variable: str
    stored: bool


class Deleted(TypedDict):
    id: str


class Forgotten(TypedDict, Generic[Item]):
    results: list[Item]
    erased: bool
    copies: list[str]


class ForgottenThreads(Forgotten[Erasure]):
    since: str | None
    until: str | None
    """The times that --since and --until were taken to mean."""
    facts: list[ErasedFact]
    purpose: str | None
    snapshots: list[str]


class FileChange(TypedDict):
    what: str
    path: str


class AgentWiring(TypedDict):
    agent: str
    state: str
    changes: list[FileChange]
    problem: str | None


class CommandWiring(TypedDict):
    """The `callimachus` command that the installer writes. It is left out if the user has their own."""

    path: str
    state: str
    on_path: bool
    problem: str | None


class Wiring(TypedDict):
    results: list[AgentWiring]
    plugin: str
    uv: str | None
    command: NotRequired[CommandWiring]


class Installed(Wiring):
    applied: bool


class Briefing(TypedDict):
    context: str
    reason: str | None


class Muted(TypedDict):
    project: str
    muted: bool


class Indexed(IndexReport):
    threads: int


class OneSetting(settings.SettingEntry, total=False):
    matches: list[PatternCount]
    """How many threads each pattern matches, when `exclude.projects` was set."""


class SettingsPath(TypedDict):
    path: str


class Settings(SettingsPath):
    results: list[settings.SettingEntry]


class Subject(TypedDict):
    name: str
    kind: Literal["command", "tool"]


class Schema(Subject):
    schema: Json


class Checks(TypedDict):
    results: list[Checked]
    threads: NotRequired[list[Hit]]
    """The closest conversations, if no decision bears on the proposal."""
