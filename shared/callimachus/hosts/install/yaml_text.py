"""Changing one key or item of a YAML text, and no byte outside it.

pyyaml's writer loses all comments. ruamel.yaml's loses the comment after a removed key, and changes line endings, the
indents of lists and the spelling of values throughout the file.
"""

from __future__ import annotations

import json
import re
import textwrap
from collections.abc import Sequence
from itertools import chain
from math import inf
from typing import Any

import yaml

_MOST_VALUES = 100_000


def _size(node: Any, known: dict[int, float]) -> float:
    """Count a node's values with its aliases written out, up to just over the limit. One may hold itself."""
    if not isinstance(node, yaml.CollectionNode):
        return 1
    if id(node) not in known:
        known[id(node)] = inf
        inner = chain.from_iterable(node.value) if isinstance(node, yaml.MappingNode) else node.value
        known[id(node)] = min(1 + sum(_size(each, known) for each in inner), _MOST_VALUES + 1)
    return known[id(node)]


def parse(text: str) -> Any:
    """Read YAML, where an empty text counts as an empty mapping. Every fault is a ValueError."""
    try:
        if _size(yaml.compose(text, yaml.SafeLoader), {}) > _MOST_VALUES:
            raise ValueError(f"its aliases expand to over {_MOST_VALUES:,} values")
        data = yaml.safe_load(text)
    except (TypeError, AttributeError, LookupError, OverflowError):  # pyyaml's own, for a value such as `!!int`.
        raise ValueError("a value does not fit its tag") from None
    except yaml.MarkedYAMLError as error:
        line = f", at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ValueError(f"{' '.join(filter(None, (error.context, error.problem)))[:200]}{line}") from None
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).split())[:200]) from None
    return {} if data is None else data


def _pair(text: str, keys: Sequence[str | int]) -> tuple[Any, Any]:
    """The nodes of a key and of its value. An item of a list has no key."""
    key = None
    node: Any = yaml.compose(text)
    for name in keys:
        if isinstance(node, yaml.SequenceNode):
            key, node = None, node.value[name]
        else:
            key, node = {pair[0].value: pair for pair in node.value}[name]
    return key, node


def _end(node: Any) -> int:
    """Where a node's last value ends. A block's own end mark lies beyond the comments that follow it."""
    if isinstance(node, yaml.ScalarNode) or node.flow_style:
        return int(node.end_mark.index)
    if isinstance(node, yaml.MappingNode):
        _, last_value = node.value[-1]
        return _end(last_value)
    return _end(node.value[-1])


def _next_line(text: str, position: int) -> int:
    return text.find("\n", max(position - 1, 0)) + 1 or len(text)


def put(text: str, keys: Sequence[str | int], value: Any) -> str:
    """Set a key of a mapping that exists, or whose own key has no value yet. A number appends to a list."""
    if isinstance(keys[-1], int):
        return _append(text, keys[:-1], value)
    siblings = _value_at(text, keys[:-1])
    if keys[-1] in (siblings or {}):
        if siblings[keys[-1]] is None and isinstance(value, dict):  # The key's line stays, with any comment.
            for name, member in value.items():
                text = put(text, (*keys, name), member)
            return text
        if isinstance(siblings[keys[-1]], str) and isinstance(value, list):  # So does that of a single item.
            _, item = _pair(text, keys)
            if item.style not in ("|", ">"):
                return text[: item.start_mark.index] + json.dumps(value, ensure_ascii=False) + text[_end(item) :]
        text = drop(text, keys)
    key, parent = _pair(text, keys[:-1])
    if isinstance(parent, yaml.MappingNode) and parent.flow_style:
        at = parent.start_mark.index + 1
        member = json.dumps({keys[-1]: value}, ensure_ascii=False)[1:-1]
        if parent.value:
            member += ", "
        return text[:at] + member + text[at:]
    if isinstance(parent, yaml.MappingNode):
        first_key, _ = parent.value[0]
        at, column = _next_line(text, _end(parent)), first_key.start_mark.column
    elif key is None:  # The text holds nothing yet, or only comments.
        at, column = len(text), 0
    else:
        text = text[: parent.start_mark.index] + text[parent.end_mark.index :]  # A spelled-out null.
        at, column = _next_line(text, key.end_mark.index), key.start_mark.column + 2
    return _with_block(text, at, column, {keys[-1]: value})


def _append(text: str, keys: Sequence[str | int], value: Any) -> str:
    if _value_at(text, keys) is None:  # Its last item has just been dropped.
        return put(text, keys, [value])
    _, items = _pair(text, keys)
    if not items.flow_style:
        return _with_block(text, _next_line(text, _end(items)), _dash(text, items.value[0])[1], [value])
    at = _end(items.value[-1]) if items.value else items.start_mark.index + 1
    return text[:at] + (", " if items.value else "") + json.dumps(value, ensure_ascii=False) + text[at:]


def _value_at(text: str, keys: Sequence[str | int]) -> Any:
    value = parse(text)
    for name in keys:
        value = value[name]
    return value


def _dash(text: str, item: Any) -> tuple[int, int]:
    """Where the line with an item's dash begins, and the dash's column."""
    dash = text.rindex("-", 0, item.start_mark.index)
    line = text.rfind("\n", 0, dash) + 1
    return line, dash - line


def _with_block(text: str, at: int, column: int, value: Any) -> str:
    block = yaml.safe_dump(value, sort_keys=False, allow_unicode=True, width=1 << 20)
    block = textwrap.indent(block, " " * column)
    if at > 0 and text[at - 1] != "\n":
        block = "\n" + block
    return text[:at] + block.replace("\n", "\r\n" if "\r\n" in text else "\n") + text[at:]


def drop(text: str, keys: Sequence[str | int]) -> str:
    """Remove a key and its value, or an item: their whole lines in a block, and their comma within brackets."""
    key, node = _pair(text, keys)
    _, parent = _pair(text, keys[:-1])
    if not parent.flow_style:
        start = _dash(text, node)[0] if key is None else text.rfind("\n", 0, key.start_mark.index) + 1
        return text[:start] + text[_next_line(text, _end(node)) :]
    if key is None and keys[-1] != 0:
        return text[: _end(parent.value[int(keys[-1]) - 1])] + text[_end(node) :]
    return text[: (key or node).start_mark.index] + re.sub(r"^\s*, ?", "", text[_end(node) :])
