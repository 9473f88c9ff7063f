"""What an agent is told at the start: the rules, where the work on its branch stands, and the project's facts."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, NamedTuple

import apsw

from callimachus import core
from callimachus.hosts.context.page import Page
from callimachus.hosts.context.rules import BriefedRules
from callimachus.memory import notes, purpose, render, view
from callimachus.memory.model import Fact
from callimachus.memory.scope import Scope
from callimachus.memory.view import View
from callimachus.store import index, worker_flags
from callimachus.text.frame import one_line
from callimachus.threads import branches

if TYPE_CHECKING:
    from callimachus.hosts.context.whereabouts import Whereabouts

_FACT_SIZE = 320
_MOST_FACTS = 40
_TIMEOUT = 0.3


class Briefing(NamedTuple):
    text: str
    ids: list[str]
    """The facts in it, and the conversation whose whole outcome it tells. Rules are not among them: one that was
    briefed still has to come when it applies."""


def compose(scope: Scope, agent: str, thread: str | None, page: Page, *, with_history: bool) -> Briefing:
    """The briefing for a conversation. Without its history, it has the facts alone."""
    name = one_line(scope.root.rpartition("/")[2], 60)
    with view.opened(scope, _TIMEOUT) as memory, _History(memory, agent, thread, wanted=with_history) as history:
        facts, total = memory.for_briefing(_MOST_FACTS, agent)
        rules = BriefedRules(memory, agent, page)
        rules.add_first()
        history.add_last_state(page)
        page.section(f"What {name} is for:", filter(None, [purpose.of(scope)]))
        if total > len(facts) or not page.fits("\n".join(_fact_lines(facts))):
            facts = _by_relevance(memory, facts, agent)
        shown = page.section(f"Recorded for {name}:", _fact_lines(facts))
        rules.add_the_rest()
        history.add_the_rest(page)
    left_out = total - shown + rules.left_out
    text = page.text(f"{left_out} more facts are recorded." if left_out else "")
    return Briefing(text, _ids_in(text, facts) + history.told)


def beside_block(
    scope: Scope, agent: str, thread: str | None, block: str, page: Page, *, with_history: bool
) -> Briefing:
    """The briefing for a host that loads the managed block. It leaves out the facts that the block holds, apart from
    the user's own rules, which the block gives only as the repository's."""
    lines = notes.ids_in(block)
    listed = set(lines)
    given = {id for id, line in lines.items() if notes.is_repository_rule(line)}  # An older block has them as notes.
    with view.opened(scope, _TIMEOUT) as memory, _History(memory, agent, thread, wanted=with_history) as history:
        rules = BriefedRules(memory, agent, page, in_block=given)
        rules.add_first()
        history.add_last_state(page)
        if outdated := listed - {id[:8] for id in memory.ids_in_force().split()}:
            heading = "In the project memory that you were given, these no longer hold:"
            page.section(heading, [", ".join(sorted(outdated)[:60])])
        facts = _not_in_block(memory.for_briefing(_MOST_FACTS, agent)[0], listed, is_full="older facts are in" in block)
        page.section("Also recorded:", _fact_lines(facts))
        rules.add_the_rest()
        history.add_the_rest(page)
    text = page.text()
    return Briefing(text, _ids_in(text, facts) + history.told)


def _not_in_block(facts: list[Fact], listed: set[str], *, is_full: bool) -> list[Fact]:
    """The facts that the block lacks, less the old shared ones that a full block leaves out on purpose."""
    oldest = min((fact["at"] or "" for fact in facts if fact["id"][:8] in listed), default="")
    return [
        fact
        for fact in facts
        if fact["id"][:8] not in listed
        and (fact["pinned"] or fact["visibility"] != "shared" or not is_full or (fact["at"] or "") > oldest)
    ]


def _fact_lines(facts: list[Fact]) -> Iterator[str]:
    return (render.fact_line(fact, _FACT_SIZE) for fact in facts)


def _ids_in(text: str, facts: list[Fact]) -> list[str]:
    return [fact["id"] for fact in facts if f" {fact['id'][:8]}," in text]


class _History:
    """The sections that come from the index. Trouble with it is logged and passed over, so that the facts still go."""

    def __init__(self, memory: View, agent: str, thread: str | None, *, wanted: bool) -> None:
        self._agent = agent
        self._db: index.Db | None = None
        self._whereabouts: Whereabouts | None = None
        if wanted and index.path().exists():
            from callimachus.hosts.context import whereabouts

            with self._tolerating_faults():
                self._db = index.open_index(wait=_TIMEOUT)
                self._db.execute("BEGIN")  # One snapshot, whatever an indexer commits meanwhile.
                self._whereabouts = whereabouts.Whereabouts(self._db, memory.scope, thread, memory.outdated())

    def __enter__(self) -> "_History":
        return self

    def __exit__(self, *_: object) -> None:
        if self._db:
            self._db.close()

    @property
    def told(self) -> list[str]:
        return self._whereabouts.told if self._whereabouts else []

    def add_last_state(self, page: Page) -> None:
        """It takes at most half of the page."""
        if self._whereabouts:
            with self._tolerating_faults():
                self._whereabouts.add_last_state(page, page.characters_left // 2)

    def add_the_rest(self, page: Page) -> None:
        if self._whereabouts:
            with self._tolerating_faults():
                self._whereabouts.add_the_rest(page)

    @contextmanager
    def _tolerating_faults(self) -> Iterator[None]:
        try:
            yield
        except (apsw.Error, core.Busy) as error:
            worker_flags.log(self._agent, type(error).__name__, str(error))
            if isinstance(error, core.DAMAGE):
                worker_flags.flag("damaged").touch()


def _by_relevance(memory: View, newest: list[Fact], agent: str) -> list[Fact]:
    """Pinned and global facts, then those that share words with the branch or the changed files, then the newest."""
    branch = memory.scope.branch if branches.is_for_one_task(memory.scope.branch) else ""
    topic = " ".join([branch or "", *_changed_files(memory.scope.top)])
    related = memory.related(topic, 20, agent) if topic.strip() else []
    ordered = [
        *(fact for fact in newest if fact["pinned"] or fact["everywhere"]),
        *(fact for fact in related if fact["origin"] != "playbook" and fact["kind"] != "rule"),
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
