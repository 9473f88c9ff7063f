"""What lies between two markers: a person's <private> span, our own output, and a private key."""

from collections.abc import Iterable
from re import Match

from callimachus.core import compiled
from callimachus.text.frame import BLOCK_END, BLOCK_START, NOTES_TAG, REQUEST_TAG
from callimachus.text.redact.found import PRIVATE_MARK, Secret

_ANY_OPENING = f"<(?:(?i:private>)|{NOTES_TAG}|{REQUEST_TAG}|{BLOCK_START[1:]})"
_LONGEST_OPENING = len(NOTES_TAG) + len(BLOCK_START)
_OUR_SPANS = (
    f"(?<!`)<{NOTES_TAG}[ >]|(?P<closing></{NOTES_TAG}>)",
    f"(?<!`)<{REQUEST_TAG}>|(?P<closing></{REQUEST_TAG}>)",
    f"(?<![`\"']){BLOCK_START}|(?P<closing>{BLOCK_END})",
)
_PRIVATE_TAG = r"(?i)<(?P<closing>/)?private>"
_PRIVATE_KEY = (
    r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?:[^-]|-(?!----)){0,20000}+-----END [A-Z0-9 ]{0,40}-----"
    r"|(?:[^\n]{0,12}\n|[^\n]{0,12}?[A-Za-z0-9+/=]{16,}+|\s*[\w-]{4,12}: [^\n]{0,80})*+)"
)

_CONTEXT = 200
"""Characters of its line, on each side, by which a <private> tag is judged."""
_LOG_LINE = r"\d\d:\d\d:\d\d|\w\[\d{1,7}[\]:]|com\.apple\.|\b0x[\da-f]{3}|Domain=|^\W{0,3}\[[\w.: -]{2,60}\] "
_BEFORE_A_VALUE = (
    r"(?i)(?:[=(\[{/@\"'] ?|\b(?:to|for|from|at|as|of|with|by|in|on|the|says?|shows?|prints?|logs?"
    r"|sees?|user|host|file|path|url|device|account|error|failed|id):? )$"
)
_FIELD_NAME = r"\s*[\w.-]+: "
_SOMEONE_SPEAKS = r"(?i) (?:my|our|i|we|his|her|their|the|this|here|please|do|don't)\b"
_AFTER_A_SUBJECT = r"[,;)]| (?:is|was|has|failed|returned|appears|shows) "
_AFTER_A_VALUE = (
    r"[,.;:?)\]}>\"'/]| [(\[-]| \w+[=:]"
    r"| (?:to|for|from|at|as|with|by|in|on|and|or|is|was|has|not|instead|because|tags?|placeholders?|[a-z]{3,}ed)\b"
)


def private_keys(text: str) -> list[Secret]:
    """Find each private key. One without its last line ends with the lines that look like part of it."""
    if "Y" not in text or "V" not in text or "PRIVATE KEY" not in text:  # One letter is far quicker to look for.
        return []
    return [Secret(*key.span(), "private key") for key in compiled(_PRIVATE_KEY).finditer(text)]


def without_tagged(text: str) -> str:
    """Remove <private> spans and our own output. A span that is left open runs to the end."""
    # Output can be long, and its brackets are found far quicker than a pattern is.
    if not compiled(_ANY_OPENING).search(text, text.find("<"), text.rfind("<") + _LONGEST_OPENING):
        return text
    text = _cut(text, _private_tags(text), PRIVATE_MARK)
    for tags in _OUR_SPANS:
        text = _cut(text, compiled(tags).finditer(text), "")
    return text


def _cut(text: str, tags: Iterable[Match[str]], mark: str) -> str:
    kept, position, depth = [], 0, 0
    for tag in tags:
        if not tag["closing"]:
            if depth == 0:
                kept += [text[position : tag.start()], mark]
            depth += 1
        elif depth > 0:
            depth -= 1
            position = tag.end()
    if depth == 0:
        kept.append(text[position:])
    return "".join(kept)


def _private_tags(text: str) -> list[Match[str]]:
    """The tags that a person meant, in order.

    Code has `PKey<Private>`, and a macOS log has `<private>` in place of each value that it hides. Such a tag opens
    a span only if a closing tag has no other to pair with.
    """
    meant: list[Match[str]] = []
    placeholders: list[Match[str]] = []
    generics: list[Match[str]] = []
    still_open: list[Match[str]] = []
    for tag in compiled(_PRIVATE_TAG).finditer(text):
        before, after = _line_around(tag)
        if before.endswith("`") and after.startswith("`"):
            continue
        if tag["closing"]:
            if candidates := still_open or placeholders or generics:
                meant += [candidates.pop(), tag]
        elif _is_generic(tag, before):
            generics.append(tag)
        elif _is_placeholder(before, after):
            placeholders.append(tag)
        else:
            still_open.append(tag)
    if len([tag for tag in still_open if not _leads_text(tag)]) > 1:  # Nobody leaves two spans open, but a log does.
        still_open = [tag for tag in still_open if _leads_text(tag)]
    return sorted(meant + still_open, key=Match.start)


def _line_around(tag: Match[str]) -> tuple[str, str]:
    """What stands before a tag on its line, and what stands after it."""
    before = tag.string[max(0, tag.start() - _CONTEXT) : tag.start()]
    after = tag.string[tag.end() : tag.end() + _CONTEXT]
    return before.rpartition("\n")[2], after.partition("\n")[0]


def _leads_text(tag: Match[str]) -> bool:
    """Whether a tag begins a line or touches the next word, as one that a person typed usually does."""
    before, after = _line_around(tag)
    return not before.strip() or after[:1].isalnum()


def _is_generic(tag: Match[str], before: str) -> bool:
    follows_name = before[-1:].isalnum() or before.endswith(("_", "::"))
    return follows_name and (tag[0] == "<Private>" or not _leads_text(tag))


def _is_placeholder(before: str, after: str) -> bool:
    """Whether a tag stands where a value would: in a line of a log, or as a word of a sentence."""
    if after[:1].isalnum():
        return False
    if not before.strip():
        return bool(compiled(_AFTER_A_SUBJECT).match(after))
    if compiled(_LOG_LINE).search(before) or (compiled(_FIELD_NAME).fullmatch(before) and not after.strip()):
        return True
    if compiled(_SOMEONE_SPEAKS).match(after):
        return False
    return bool(compiled(_BEFORE_A_VALUE).search(before[-60:]) or compiled(_AFTER_A_VALUE).match(after))
