"""Put untrusted text into file names, front matter and Markdown, where it must stay text."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from unicodedata import category, normalize

from callimachus.text.frame import clean, one_line

_SLUG_BYTES = 48
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(?:com|lpt)\d")
_CODE_OR_MARKUP = re.compile(r"(?<![`\\])`(?P<code>[^`]+)`(?!`)|[\\`\[\]<$]|&(?=#?\w+;)|%%+|~~+|(?<!\w)#")
_LIVE_IN_CODE = re.compile(r"<|\[\[|\]\(|%%|^\s*\$?=")
"""Renderers disagree on where a code span ends, and Obsidian's Dataview runs one that begins with `=` or `$=`."""
_EMPHASIS = re.compile(r"\*|(?<![^\W_])_|_(?![^\W_])|=(?==)|(?<==)=|\^(?=[\w-]+$)")
_FENCE = re.compile(r"( *+)(`{3,}+(?=[^`]*+$)|~{3,}+)\s*+(\S*+).*")
_LANGUAGES = frozenset(
    """bash c console cpp csharp css diff dockerfile go html ini java javascript js json jsonl jsx kotlin lua makefile
    markdown md php powershell py python rb ruby rust scala sh shell sql swift text toml ts tsx typescript xml yaml yml
    zsh""".split()
)
"""A list, since Obsidian's plugins run the blocks of languages that they make up."""


def slug(text: str, fallback: str) -> str:
    """Part of a file name that is the same on every disk: small letters, digits and hyphens."""
    folded = normalize("NFKC", normalize("NFKC", text).casefold())
    words = "".join(letter if category(letter)[0] in "LNM" else " " for letter in folded).split()
    whole = "-".join(words)
    name = whole.encode()[:_SLUG_BYTES].decode(errors="ignore")
    if name != whole:
        name = name.rpartition("-")[0] or name
    return f"{name}-{fallback}" if _WINDOWS_DEVICE.fullmatch(name) else name or fallback


def label(text: str) -> str:
    """Make text safe for a link's label or a property. A backslash escapes nothing there, so look-alikes are used."""
    lookalikes = str.maketrans("[]<>|\\`$", "()‹›¦⧵'﹩", "\ufffe\uffff")
    return re.sub("%+", "%", one_line(text, 200).translate(lookalikes))


def link(name: str, text: str) -> str:
    """A wikilink to the page `name` that shows `text`."""
    shown = label(text)
    return f"[[{name}|{shown}]]" if shown and shown != name else f"[[{name}]]"


def front_matter(fields: Mapping[str, str | list[str] | None]) -> list[str]:
    """The lines of a page's front matter, without empty fields. JSON's strings and lists are also YAML."""
    safe = {key: label(v) if isinstance(v, str) else list(map(label, v)) for key, v in fields.items() if v}
    return ["---", *(f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in safe.items()), "---"]


def _escaped(line: str, *, emphasis: bool) -> str:
    def between(text: str) -> str:
        return text if emphasis else _EMPHASIS.sub(r"\\\g<0>", text)

    result, position = "", 0
    for found in _CODE_OR_MARKUP.finditer(line):
        result += between(line[position : found.start()])
        position, code = found.end(), found["code"]
        if code is None:
            result += {"<": "&lt;", "&": "&amp;"}.get(found[0]) or "".join(f"\\{mark}" for mark in found[0])
        else:
            result += rf"\`{_escaped(code, emphasis=False)}\`" if _LIVE_IN_CODE.search(code) else found[0]
    return result + between(line[position:])


def inline(text: str) -> str:
    """One line that shows as it was typed. Of all markup, only harmless code spans stay."""
    line = _escaped(one_line(text), emphasis=False)
    return re.sub(r"^(\d+(?=[.)](?: |$))|(?=[-+>]))", r"\1\\", line)


def fenced(text: str, language: str = "") -> list[str]:
    """A code block that nothing inside can close."""
    text = clean(text)
    fence = "`" * max(3, max(map(len, re.findall("`+", text)), default=0) + 1)
    return [fence + (language if language in _LANGUAGES else ""), *text.split("\n"), fence]


def prose(text: str) -> Iterator[str]:
    """The lines of a message, made safe. It keeps lists, tables, emphasis and code, and its headings go below the
    speaker's."""
    lines, previous = iter(clean(text).split("\n")), ""
    for line in lines:
        gap = [""] if previous.strip() else []
        previous = line
        if opening := _FENCE.fullmatch(line):
            indent, fence, language = opening.groups()
            code = []
            for inner in lines:
                if inner.strip().startswith(fence) and not inner.strip().strip(fence[0]):
                    break
                code.append(inner.removeprefix(indent))
            # At the margin: inside a list, a renderer could end the block sooner than we do.
            yield from (*gap, *fenced("\n".join(code), language.lower()))
        elif heading := re.fullmatch(r"(#{1,6}) (.*)", line):
            yield f"{'#' * min(6, len(heading[1]) + 2)} {_escaped(heading[2], emphasis=True)}"
        elif re.fullmatch(r"\s*(-+|=+)\s*", line):
            yield from (*gap, line)  # Straight under text, it would make a heading.
        else:
            yield _escaped(line, emphasis=True)
