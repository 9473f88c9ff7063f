"""Find where a parameter or a local variable hides a function or a module of the same name."""

from collections.abc import Iterator
from typing import NamedTuple

from ast_grep_py import SgNode

from callimachus.symbols.languages import Variables

_NAMES = ("identifier", "shorthand_property_identifier_pattern")
_NO_NEW_NAME = frozenset(("attribute", "subscript", "member_expression", "subscript_expression", "call", "type"))
_NAMING_FIELDS = ("pattern", "name", "left", "declarator")
_MOST_LEVELS = 30
"""Between a declaration and its scope. Each step up costs a walk down from the root."""


class Variable(NamedTuple):
    name: str
    start: int
    """The offset in the text from which the name means it."""
    scope: SgNode


def _names_in(pattern: SgNode) -> Iterator[str]:
    """The names that a parameter list or the left side of an assignment declares, without types and defaults."""
    waiting = [pattern]
    while waiting:
        node = waiting.pop()
        kind = node.kind()
        if kind in _NAMES:
            yield node.text()
        elif kind not in _NO_NEW_NAME:
            named = next(filter(None, map(node.field_children, _NAMING_FIELDS)), None)
            of_type = node.field("type")
            waiting += named or [child for child in node.named_children() if child != of_type]


def _scope_of(node: SgNode | None, kinds: list[str]) -> SgNode | None:
    for _ in range(_MOST_LEVELS):
        if not node or node.kind() in kinds:
            return node
        node = node.parent()
    return None


def declared(node: SgNode, part: SgNode, shape: Variables, wanted: set[str]) -> Iterator[Variable]:
    """The variables with a wanted name that a node declares in one of its parts. Those at a file's top are left out."""
    names = wanted.intersection(_names_in(part))
    if names and (scope := _scope_of(node, shape.scopes.split())):
        # In `log := log.New()` the right side still means the module.
        value = node.field("right") or node.field("value") or part
        yield from (Variable(name, value.range().end.index, scope) for name in names)
