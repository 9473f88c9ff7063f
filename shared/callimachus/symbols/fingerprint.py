"""Hashes of code that formatting and comments do not change.

They are stored in repositories, so what is hashed must stay the same. It is the text of the tokens, and never the names
that a version of a grammar gives to its nodes.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from zlib import crc32

from ast_grep_py import SgNode, SgRoot

from callimachus import core
from callimachus.symbols.languages import Language

_SAMPLES = 16
_SAMPLE_DIGITS = 6
_OPEN, _CLOSE = "\x02", "\x03"
"""They stand around a block or an operation, whose extent indentation or optional parentheses would otherwise give."""
_OPERATION = re.compile(
    r"binary|unary|_operator$|conditional_expression|ternary|await|lambda$|as_expression|cast_expression"
    r"|(?:additive|multiplicative|comparison|equality|junction|prefix)_expression"
)
_PYTHON_TUPLES = ("tuple", "expression_list", "pattern_list", "tuple_pattern")
_OPTIONAL_PARENTHESES = ("parenthesized_expression", "import_from_statement", "with_clause", "formal_parameters")
_STRING = re.compile(r"""([A-Za-z]{0,3})("{3}|'{3}|["'`])(.*)\2""", re.DOTALL)
_HEXADECIMAL_ESCAPE = re.compile(r"\\(?:x\w{2}|u\w{4}|U\w{8})")
_INTERPOLATIONS = ("interpolation", "template_substitution")
_TEXT_IN_NO_CHILD = ("format_specifier", "interpolation_format_clause", "character_literal")
_MACRO_TOKEN = re.compile(r"""/\*(?s:.*?)(?:\*/|$)|//.*|("(?:\\.|[^"\\\n])*+"?|'\\?.'|\w+|[^\s\\])""")
"""The grammars leave the body of a C macro as one piece of text. A comment in it gives an empty token."""
_EITHER_QUOTE = ("python", "script", "ruby", "php")
_OPTIONAL_SEMICOLONS = ("python", "script", "go", "ruby", "swift", "kotlin")
_ATTACHED = ("decorator", "attribute_item")


class _Literal(NamedTuple):
    """A stretch of a string. Formatters join neighbouring ones."""

    prefix: str
    content: str


def of_definitions(nodes: Iterable[SgNode], language: Language) -> str:
    """The hash of a definition with its decorators, or of all the overloads of one name."""
    return core.digest(
        *(token for node in nodes for part in _with_decorators(node) for token in tokens(part, language))
    )


def _with_decorators(node: SgNode) -> list[SgNode]:
    parts = [node]
    before = node.prev()
    while before and (before.kind() in _ATTACHED or "comment" in before.kind()):
        parts.insert(0, before)
        before = before.prev()
    return parts


def tokens(node: SgNode, language: Language) -> list[str]:
    """The tokens of some code, without those that a formatter may add or take away."""
    found: list[str] = []
    before: _Literal | str = ""
    for leaf in _leaves(node, language):
        if isinstance(leaf, str):
            if leaf in (")", "]", "}", ">", _CLOSE) and before == ",":
                found.pop()
            found.append(leaf)
        elif isinstance(before, _Literal) and before.prefix == leaf.prefix:
            found[-1] += leaf.content
        else:
            found.append(f'{leaf.prefix}"{leaf.content}')
        before = leaf
    return found


def _leaves(root: SgNode, language: Language) -> Iterator[_Literal | str]:
    dialect = "script" if language.family == "script" else language.name
    waiting: list[SgNode | _Literal | str] = [root]  # Not recursion: a long chain of operators is a deep tree.
    while waiting:
        node = waiting.pop()
        if not isinstance(node, SgNode):
            yield node
            continue
        kind = node.kind()
        if "comment" in kind or kind == "line_continuation":
            continue
        if "string" in kind and kind != "concatenated_string" and (string := _STRING.fullmatch(node.text())):
            waiting += reversed(_string_parts(node, string)) if dialect in _EITHER_QUOTE else [string[0]]
        elif kind in ("preproc_def", "preproc_function_def"):
            yield from filter(None, _MACRO_TOKEN.findall(node.text()))
        elif kind not in _TEXT_IN_NO_CHILD and (children := node.children()):
            waiting += reversed(_parts(kind, children, dialect))
        elif kind in ("number", "integer", "float"):
            yield node.text().lower()
        else:
            yield from node.text().split()


def _string_parts(node: SgNode, string: re.Match[str]) -> list[SgNode | _Literal]:
    """A string's text, however it is quoted, and between its stretches the code that is interpolated."""
    letters, quote, content = string.groups()
    prefix = "`" if quote == "`" else "".join(sorted(set(letters.lower()) - {"u", "f"}))
    parts: list[SgNode | _Literal] = []
    for child in node.children():
        if child.kind() in _INTERPOLATIONS:
            text, _, content = content.partition(child.text())
            parts += _literal(prefix, text), child
    return [*parts, _literal(prefix, content)]


def _literal(prefix: str, text: str) -> _Literal:
    text = _HEXADECIMAL_ESCAPE.sub(lambda escape: escape[0].lower(), text)
    return _Literal(prefix, text.replace('\\"', '"').replace("\\'", "'"))


def _parts(kind: str, children: list[SgNode], dialect: str) -> list[SgNode | str]:
    """The children that count, with marks for the grouping that they no longer show."""
    if dialect == "python":
        if kind == "expression_statement" and [child.kind() for child in children] == ["string"]:
            return []
        if kind == "tuple_pattern" and len(children) == 3:  # With no comma, the parentheses only group.
            return [children[1]]
        if kind in _PYTHON_TUPLES:
            return [_OPEN, *_without(children, "(", ")"), _CLOSE]
        if kind == "block":
            return [_OPEN, *_without(children, ";"), _CLOSE]
    if kind in _OPTIONAL_PARENTHESES:
        inside = [child for child in children if child.kind() not in ("(", ")") and "comment" not in child.kind()]
        return [*inside[:-1], *_without(inside[-1:], ",")]
    if dialect == "script" and kind in ("pair", "property_signature") and children[0].kind() == "string":
        return [children[0].text()[1:-1], *children[1:]]
    if kind == "union_type":
        return _without(children, "|")
    if _OPERATION.search(kind):
        return [_OPEN, *children, _CLOSE]
    if dialect in _OPTIONAL_SEMICOLONS and not kind.startswith("for_"):
        return _without(children, ";")
    return [*children]


def _without(children: list[SgNode], *kinds: str) -> list[SgNode | str]:
    return [child for child in children if child.kind() not in kinds]


def _phrases(text: str, language: Language | None) -> set[str]:
    """The hashes of each three words in a row. Code is taken without its comments."""
    if language:
        text = " ".join(tokens(SgRoot(text, language.name).root(), language))
    words = re.findall(r"\w+", text)
    phrases = {" ".join(words[start : start + 3]) for start in range(max(len(words) - 2, 1))} if words else set()
    return {f"{crc32(phrase.encode()):08x}"[:_SAMPLE_DIGITS] for phrase in phrases}


def sample_of(text: str, language: Language | None) -> str:
    """A few of a file's phrases as hashes, by which to tell later how much of it is left."""
    return "".join(sorted(_phrases(text, language), key=lambda phrase: phrase[::-1])[:_SAMPLES])


def share_left(sample: str, text: str, language: Language | None) -> float:
    """The part of a sample that a text still has. An empty sample is in any text."""
    wanted = {sample[start : start + _SAMPLE_DIGITS] for start in range(0, len(sample), _SAMPLE_DIGITS)}
    return len(wanted & _phrases(text, language)) / len(wanted) if wanted else 1
