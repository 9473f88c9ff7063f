"""The few fields that we read from a Markdown file's front matter."""

from __future__ import annotations

from typing import NamedTuple


class MarkdownParts(NamedTuple):
    fields: dict[str, str]
    body: str


def front_matter(text: str) -> MarkdownParts:
    """Split Markdown into the fields of its front matter and its body.

    Models write invalid YAML, so no YAML parser is used: splitting lines at a colon reads all that we need.
    """
    text = text.replace("\r\n", "\n")
    head, found, body = text.removeprefix("---\n").partition("\n---")
    if not (text.startswith("---\n") and found):
        return MarkdownParts({}, text.strip())
    fields: dict[str, list[str]] = {}
    key = ""
    for line in head.split("\n"):
        name, colon, value = line.strip().partition(":")
        if colon and name.isidentifier() and (line[:1] != " " or key not in ("name", "description")):
            key = name
            fields[key] = [value.strip().removeprefix(">-").removeprefix(">").removeprefix("|")]
        elif key:
            fields[key].append(line.strip())
    joined = {key: " ".join(lines).strip().strip("\"'") for key, lines in fields.items()}
    return MarkdownParts(joined, body.strip())
