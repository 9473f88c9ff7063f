"""Remove secrets, <private> spans and our own output. Everything stored passes through here first.

A secret is known by its shape (`tokens`), by the name that it is given (`labels`), or by where it stands
(`places`). Randomness alone is never enough: that would take hashes, UUIDs and paths, which people search for.
Each pattern is compiled and run only once a cheap test has passed, and none can backtrack without bound.
"""

from bisect import bisect_right
from collections.abc import Iterable
from typing import Any, cast

from callimachus.core import Header, Json, Message, compiled
from callimachus.text.redact import labels, places, spans, tokens
from callimachus.text.redact.found import MARK, PRIVATE_MARK, Secret

__all__ = ["MARK", "PRIVATE_MARK", "Secret"]

_MESSAGE_FIELDS = ("text", "context", "output", "added", "purpose")
_SHORTEST = 7
"""No shorter text holds a secret together with what shows it to be one."""
_LONGEST_SECRET = 4000
_LONGEST_NAME = 120
"""How far before a cut a secret may begin, and how far before its line its name may stand."""
_LONGEST_PHRASE = 300
"""How far a secret with spaces in it, or what shows it to be one, may reach across a cut."""
_COLOUR = r"(?:\x1b|\\(?:u001[bB]|x1[bB]|033|e))\[[\d;]{0,40}[mK]"
_SENSITIVE = r"(?i)\[REDACTED\]|private[>\]]|pass|pwd|secret|token|key|credential|bearer|authorization|curl|mysql|@"


def redact(text: str) -> str:
    """Replace each secret with MARK, and each <private> span with PRIVATE_MARK."""
    if len(text) < _SHORTEST:
        return text
    if "<" in text or "Y" in text:
        text = redact_spans(text)
    found = _secrets_outside_spans(text)
    return _replaced(text, found) if found else text


def redact_spans(text: str) -> str:
    """Remove what can cover many lines. It runs before output is clipped, which could cut a marker off."""
    if "<" in text:
        text = spans.without_tagged(text)
    keys = spans.private_keys(text)
    return _replaced(text, keys) if keys else text


def redact_before_cut(text: str, cut: int) -> str:
    """Return about `text[:cut]` redacted, also of a secret that only its end, after the cut, reveals."""
    word_end = text.find(" ", cut + _LONGEST_PHRASE, cut + _LONGEST_SECRET)
    return redact(text[: word_end if word_end >= 0 else cut + _LONGEST_SECRET])[:cut]


def redact_after_cut(text: str, cut: int) -> str:
    """Return `text[cut:]` without the secrets whose name or beginning lies before the cut. Others may stay."""
    start = max(0, cut - _LONGEST_SECRET)
    if not places.may_be_in_manifest(text, cut):  # A manifest's values can be far from what marks them.
        word_start = max(start, text.rfind("\n", start, cut) + 1, text.rfind(" ", start, cut) + 1)
        is_between_lines = text[cut - 1] == "\n"
        start = max(start, word_start - (_LONGEST_NAME if is_between_lines else _LONGEST_PHRASE))
        if is_between_lines and not labels.has_value_across(text, start, cut):
            return text[cut:]
    found = _secrets_outside_spans(text[start:])
    cut -= start
    kept = [Secret(max(0, begin - cut), end - cut, kind) for begin, end, kind in found if end > cut]
    return _replaced(text[start + cut :], kept)


def redact_before_sifting(text: str) -> str:
    """Remove what only several lines together reveal, before some of the lines are dropped."""
    has_name_above_value = "value:" in text or '"value"' in text or ":\n " in text
    return redact(text) if has_name_above_value else redact_spans(text)


def secrets_in(text: str) -> list[Secret]:
    """Find a text's secrets, inside <private> spans too. Of two that overlap, the one with a known shape is given."""
    found = spans.private_keys(text) + _secrets_outside_spans(text)
    apart: list[Secret] = []
    for secret in sorted(found, key=lambda secret: secret.start):
        if not apart or secret.start >= apart[-1].end:
            apart.append(secret)
    return apart


def depends_on_version(text: str) -> bool:
    """Whether another version's rules may have made something else of the text that ours made this of."""
    return bool(compiled(_SENSITIVE).search(text))


def redact_messages(messages: Iterable[Message]) -> None:
    """Redact messages in place. A text that comes up again, as paths and commands do, is searched once."""
    redacted: dict[str, str] = {}
    for message in messages:
        if message["role"] == "usage":
            continue
        for field in _MESSAGE_FIELDS:
            if text := cast(str, message.get(field)):
                if text not in redacted:
                    redacted[text] = redact(text)
                message[field] = redacted[text]  # type: ignore[literal-required]


def is_redacted(message: Message) -> bool:
    """Whether anything was taken out of a message."""
    texts = (cast(str, message.get(field, "")) for field in _MESSAGE_FIELDS)
    return any(MARK in text or PRIVATE_MARK in text for text in texts)


def redact_header(header: Header) -> None:
    """Redact a thread's header in place."""
    for field in ("title", "name", "branch", "pull_request"):
        if text := header.get(field):
            header[field] = redact(text)  # type: ignore[arg-type]


def redact_fields(record: Json, *fields: str) -> Json:
    """Copy a stored record with some fields redacted, since older rules may have let a secret into it."""
    return record | {field: _redact_value(record[field]) for field in fields if field in record}


def _redact_value(value: Any) -> Any:
    if isinstance(value, list):
        return [_redact_value(item) for item in value]
    if isinstance(value, dict):
        return redact_fields(value, *value)
    return redact(value) if isinstance(value, str) else value


def _secrets_outside_spans(text: str) -> list[Secret]:
    found = _search(text)
    if "\x1b" in text or ("\\" in text and "[0m" in text):
        found += _search_without_colours(text)
    return found


def _search(text: str) -> list[Secret]:
    data = text.encode("ascii", "replace")  # Bytes are the quicker to scan, and have the same positions.
    lowered = text.lower() if text.isascii() else data.lower().decode()
    return tokens.find(text, data) + places.find(text, lowered) + labels.find(text, lowered)


def _search_without_colours(text: str) -> list[Secret]:
    """Find the secrets that a colour code splits, or parts from their name."""
    code_positions, removed = [], [0]
    for code in compiled(_COLOUR).finditer(text):
        code_positions.append(code.start() - removed[-1])
        removed.append(removed[-1] + len(code[0]))

    def in_text(position: int) -> int:
        return position + removed[bisect_right(code_positions, position)]

    found = _search(compiled(_COLOUR).sub("", text))
    return [Secret(in_text(start), in_text(end - 1) + 1, kind) for start, end, kind in found]


def _replaced(text: str, secrets: Iterable[Secret]) -> str:
    kept, position = [], 0
    for start, end, _ in sorted(secrets):
        if start >= position:
            kept += [text[position:start], MARK]
        position = max(position, end)
    return "".join(kept) + text[position:]
