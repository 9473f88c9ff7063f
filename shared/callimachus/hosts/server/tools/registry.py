"""What a tool is, and the list of them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from callimachus import core

MOST_RESULTS = 100
Result = Mapping[str, Any]
Function = Callable[..., Result]


class ToolSpec(NamedTuple):
    function: Function
    description: str
    shape: type
    writes: bool
    lean: bool
    calls_model: bool
    needs_approval: bool
    """Whether it acts for the user, so that the host must ask them each time."""


TOOLS: dict[str, ToolSpec] = {}


def tool(
    shape: type,
    *,
    writes: bool = False,
    lean: bool = False,
    calls_model: bool = False,
    needs_approval: bool = False,
    name: str = "",
    description: str = "",
) -> Callable[[Function], Function]:
    """Offer a function as a tool. Its name and its docstring are the tool's, unless others are given."""

    def register(function: Function) -> Function:
        text = " ".join((description or function.__doc__ or "").split())
        TOOLS[name or function.__name__] = ToolSpec(function, text, shape, writes, lean, calls_model, needs_approval)
        return function

    return register


def bounded(limit: int, most: int = MOST_RESULTS) -> int:
    if limit < 1:
        raise core.BadUsage("`limit` and `budget` must be at least 1")
    return min(limit, most)
