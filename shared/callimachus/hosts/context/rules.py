"""The rules that an agent is given at its start, and the request that it record new ones."""

from collections.abc import Container

from callimachus.hosts.context.page import Page
from callimachus.memory import notes, view
from callimachus.memory.model import Fact
from callimachus.memory.scope import Scope
from callimachus.memory.view import View
from callimachus.text import frame

REQUEST = frame.request(
    "When the user states a lasting rule or preference, or corrects how you work, call record_rule, "
    "with their exact words as the quote."
)
_HEADING = "Rules:"
_RULE_SIZE = 320
_MOST_RULES = 200
_SUBAGENT_SIZE = 600
_TIMEOUT = 0.3


def waits_for_its_file(fact: Fact) -> bool:
    """A rule about files comes when one is read, which is in time. One about a command would come after the command
    has run, so it is briefed as well, and so is any rule that the user has pinned or had to repeat."""
    is_about_files = fact["kind"] == "rule" and bool(fact["paths"]) and not fact["commands"]
    return is_about_files and not fact["pinned"] and fact["said_in"] <= 1


class BriefedRules:
    """The section that leads a briefing. It takes up to half of the page at first, and later what room is left."""

    def __init__(self, memory: View, agent: str, page: Page, *, in_block: Container[str] = ()) -> None:
        """`in_block` has the short ids of those that the agent already has as the repository's rules."""
        rules = [
            rule
            for rule in memory.in_force("rule", for_agent=agent)
            if not waits_for_its_file(rule) and (notes.is_the_users(rule) or rule["id"][:8] not in in_block)
        ]
        self._page = page
        self._waiting = [notes.line(rule, _RULE_SIZE) for rule in rules[:_MOST_RULES]]
        self.left_out = len(rules)
        page.make_room_for_opening(self._waiting)

    def add_first(self) -> None:
        half = self._page.characters_left // 2
        self._add_one()
        while self._waiting and self._page.characters_left - len(self._waiting[0]) > half:
            self._add_one()

    def add_the_rest(self) -> None:
        while self._waiting:
            self._add_one()

    def _add_one(self) -> None:
        self.left_out -= self._page.section(_HEADING, self._waiting[:1])
        del self._waiting[:1]


def for_subagent(scope: Scope, agent: str) -> str:
    """The first rules that hold everywhere, in their frame. It is empty if there are none."""
    with view.opened(scope, _TIMEOUT) as memory:
        rules = [rule for rule in memory.in_force("rule", for_agent=agent) if not rule["paths"] + rule["commands"]]
    lines: list[str] = []
    for rule in rules[:_MOST_RULES]:
        line = notes.line(rule, _RULE_SIZE)
        if len(notes.framed([*lines, line])) <= _SUBAGENT_SIZE:
            lines.append(line)
    return notes.framed(lines) if lines else ""
