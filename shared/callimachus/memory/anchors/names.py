"""The words of a fact that may name a symbol, a file or a folder. Whether there is such a thing is not checked."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from callimachus.memory import triggers
from callimachus.symbols import languages

_MOST_NAMES = 30
_WORD = re.compile(r"[\w$./:#@-]+")
_SYMBOL = re.compile(r"(?!\d)[\w$]{1,100}(?:(?:\.|::|#)(?!\d)[\w$]{1,100}){0,5}")
_GO_RECEIVER = re.compile(r"\(\*?(\w{1,99})\)\.")
_SHAPED_LIKE_CODE = re.compile(r"[_.:#]|[a-z\d][A-Z]|[A-Z]{2}[a-z]{2}")
_CALLED_CODE = re.compile(r" (?:function|method|class|struct)\b")
_BRANCHES = ("main", "master")


class Mention(NamedTuple):
    text: str
    is_certain: bool
    """It can only be code. A word such as `status` or GitHub may also be a value or a product."""


class Names(NamedTuple):
    symbols: list[Mention]
    paths: list[str]


def in_fact(text: str, patterns: Sequence[str]) -> Names:
    """What a fact's words and its literal path patterns may name."""
    text = _GO_RECEIVER.sub(r"\1.", text)
    symbols: dict[str, Mention] = {}
    paths = [pattern for pattern in patterns if not set(pattern) & set("*?{!")]
    paths += triggers.files_named_in(text)
    for match in _WORD.finditer(text):
        word = match[0].rstrip(".:-")
        file, _, name = word.replace("::", ":", 1).partition(":")
        if languages.of_path(file) and _SYMBOL.fullmatch(name):
            symbols[word] = Mention(f"{file}:{name}", True)
            paths.append(file)
        elif "/" in word:
            paths.append(word)
        else:
            before, after = text[match.start() - 1 : match.start()], text[match.start() + len(word) :][:13]
            if mention := _mention(word, before, after):
                symbols[mention.text] = max(mention, symbols.get(mention.text, mention))
    return Names(list(symbols.values())[:_MOST_NAMES], list(dict.fromkeys(paths))[:_MOST_NAMES])


def _mention(word: str, before: str, after: str) -> Mention | None:
    """An ordinary word counts only if it is quoted as code, has parentheses, or is called a function or the like."""
    if not _SYMBOL.fullmatch(word) or languages.of_path(word):
        return None
    if after.startswith(("?", "!")):  # In Ruby that may be part of the name.
        plain = _mention(word, before, after[1:])
        return plain and plain._replace(text=word + after[0])
    is_called = after.startswith("(") and not after.startswith(("(s)", "(es)"))
    is_quoted = before == "`" and after.startswith("`")
    if _SHAPED_LIKE_CODE.search(word):
        return Mention(word, is_called or is_quoted or not (word[0].isupper() and word.isalnum()))
    if is_called:
        return Mention(word, True)
    if (is_quoted and word not in _BRANCHES) or (word[0].isupper() and _CALLED_CODE.match(after)):
        return Mention(word, False)
    return None
