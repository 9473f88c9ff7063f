"""Changing one member of a JSON or JSONC text, and no byte outside it."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

# A string or a comment that is left open is matched too, or each later one would scan to the end again.
_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_COMMENT = r"//[^\r\n]*|/\*[\s\S]*?\*/"
_OPEN_COMMENT = r"/\*[\s\S]*"
_TOKEN = re.compile(rf"{_STRING}|[\[\]{{}}]|[^\s\[\]{{}},:\"]+")


class _JsonSpan(NamedTuple):
    """Where a value lies in the text."""

    start: int
    """Where its key begins or, if it has none, where it begins itself."""
    value_start: int
    end: int
    members: dict[str | int, _JsonSpan]


def _without_comments(text: str) -> str:
    """Replace comments by spaces, so that every position stays as it is."""
    return re.sub(
        f"{_COMMENT}|({_STRING}|{_OPEN_COMMENT})", lambda found: found[1] or re.sub(r"[^\n]", " ", found[0]), text
    )


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError("an object has the same key twice")
    return members


def parse(text: str, *, comments: bool = False, trailing_commas: bool = False) -> Any:
    """Read JSON, where an empty text counts as an empty object. A key that occurs twice is a ValueError."""
    if comments:
        text = _without_comments(text)
    if trailing_commas:
        text = re.sub(rf"({_STRING})|,(?=\s*[\]}}])", lambda found: found[1] or " ", text)
    return json.loads(text, object_pairs_hook=_unique) if text.strip() else {}


def _find(bare: str, keys: Sequence[str | int]) -> _JsonSpan:
    """The span that some keys lead to, in a valid text without comments."""
    tokens = _TOKEN.finditer(bare)

    def read(start: int, first: re.Match[str]) -> _JsonSpan:
        members: dict[str | int, _JsonSpan] = {}
        last = first
        while first[0] in "[{" and (last := next(tokens))[0] not in "]}":
            if first[0] == "{":
                members[json.loads(last[0])] = read(last.start(), next(tokens))
            else:
                position = len(members)
                members[position] = read(last.start(), last)
        return _JsonSpan(start, first.start(), last.end(), members)

    node = read(0, next(tokens))
    for key in keys:
        node = node.members[key]
    return node


def _indent_at(text: str, position: int) -> str:
    line = text[text.rfind("\n", 0, position) + 1 : position]
    return line[: len(line) - len(line.lstrip(" \t"))]


def put(text: str, keys: Sequence[str | int], value: Any) -> str:
    """Set a member of an object or array that exists."""
    newline = "\r\n" if "\r\n" in text else "\n"
    if not _without_comments(text).strip():
        if text:
            text += newline
        text += "{}" + newline
    bare = _without_comments(text)
    indent = found[1] if (found := re.search(r'\n([ \t]+)"', bare)) else "  "
    parent = _find(bare, keys[:-1])
    written = json.dumps(value, indent=indent, ensure_ascii=False)
    if old := parent.members.get(keys[-1]):
        return text[: old.value_start] + written.replace("\n", newline + _indent_at(text, old.start)) + text[old.end :]
    if isinstance(keys[-1], str):
        written = f"{json.dumps(keys[-1])}: {written}"
    outer = _indent_at(text, parent.value_start)
    written = f"\n{written}".replace("\n", newline + outer + indent)
    at = len(text[: parent.end - 1].rstrip())  # After any comment on the last member.
    if "\n" not in text[at : parent.end]:
        written += newline + outer
    if not parent.members:
        return text[:at] + written + text[at:]
    end = list(parent.members.values())[-1].end
    if "," in bare[end : parent.end]:  # The last member has a trailing comma, so ours gets one too.
        return text[:at] + written.rstrip() + "," + written[len(written.rstrip()) :] + text[at:]
    return text[:end] + "," + text[end:at] + written + text[at:]


def drop(text: str, keys: Sequence[str | int]) -> str:
    """Remove a member and one comma beside it: the one after it or, if there is none, the one before."""
    bare = _without_comments(text)
    parent = _find(bare, keys[:-1])
    node = parent.members[keys[-1]]
    start = len(text[: node.start].rstrip())
    if "//" in text[text.rfind("\n", 0, start) + 1 : start] and not re.match(r",?[ \t]*\r?\n", text[node.end :]):
        start = node.start  # What follows must not join a comment's line.
    following = re.match(r"\s*,", bare[node.end :])
    if following:
        comma = node.end + following.end() - 1
        return text[:start] + text[node.end : comma] + text[comma + 1 :]
    if len(parent.members) == 1:
        return text[:start] + text[node.end :]
    comma = bare.rindex(",", 0, node.start)
    return text[:comma] + text[comma + 1 : start] + text[node.end :]
