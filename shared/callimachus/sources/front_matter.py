"""The few fields that we read from a Markdown file's front matter."""

import re
from typing import NamedTuple

_OPENING = r"\s*---[^\S\n]*\n"
_CLOSING = r"(?m)^---+[^\S\n]*$"


class MarkdownParts(NamedTuple):
    fields: dict[str, str]
    body: str


def front_matter(text: str) -> MarkdownParts:
    """Split Markdown into the fields of its front matter and its body.

    Models write invalid YAML, so no YAML parser is used: splitting lines at a colon reads all that we need.
    """
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    opening = re.match(_OPENING, text)
    closing = re.compile(_CLOSING).search(text, opening.end()) if opening else None
    if not (opening and closing):
        return MarkdownParts({}, text.strip())
    head, body = text[opening.end() : closing.start()], text[closing.end() :]
    fields: dict[str, list[str]] = {}
    key = ""
    for line in head.split("\n"):
        name, colon, value = line.strip().partition(":")
        name = name.rstrip()
        if colon and name.isidentifier() and (line[:1] != " " or key not in ("name", "description")):
            key = name
            fields[key] = [value.strip().removeprefix(">-").removeprefix(">").removeprefix("|")]
        elif key:
            fields[key].append(line.strip())
    joined = {key: " ".join(lines).strip().strip("\"'") for key, lines in fields.items()}
    return MarkdownParts(joined, body.strip())
