"""How text becomes searchable words. The index and every query go through the same rules."""

from __future__ import annotations

import re
from functools import cache, lru_cache

from callimachus.core import compiled

# Thai, Lao, Myanmar, Hangul, Khmer, kana and Han: scripts in which spaces do not mark off words.
_UNSPACED = (
    "\u0e01-\u0eff\u1000-\u109f\u1100-\u11ff\u1780-\u17ff\u3005-\u3007\u3041-\u30fa\u30fc-\u30ff"
    "\u3400-\u9fff\uac00-\ud7a3\U00020000-\U0003134f"
)
_ASCII = bytes(range(128))
_WORD_BREAKS = bytes(byte if chr(byte).isalnum() or byte > 127 else ord(" ") for byte in range(256))
"""For `bytes.translate`: turns ASCII punctuation into spaces."""
_CASES = b"".join(
    b"A" if byte.isupper() else b"a" if byte.isalnum() else b" " for byte in map(int.to_bytes, range(256))
)
"""For `bytes.translate`: turns capitals into `A`, other ASCII letters and digits into `a`, and the rest into spaces."""
_INNER_CAPITAL = rb" ([^ ][^ A-Z]*+[A-Z][^ ]*+)"

STOP_WORDS = frozenset(
    """a about after again all also am an and any are as at be because been before being both but by can could d
    did didn do does doesn doing don each for from had has have having he her here hers him his how i if in into
    is isn it its just ll m me might more most my of on once or other our ours out over own re s same shall she
    should so some such t than that the their theirs them then there these they this those through to too until
    up us ve very was wasn we were what when where which while who whom whose why will with would you your
    yours""".split()
)


_IRREGULAR = """begin/began/begun break/broke/broken bring/brought build/built buy/bought catch/caught child/children
    choose/chose/chosen come/came draw/drew/drawn drive/drove/driven eat/ate/eaten fall/fell/fallen feel/felt
    find/found fly/flew/flown forget/forgot/forgotten freeze/froze/frozen get/got/gotten give/gave/given
    go/goes/went/gone grow/grew/grown hang/hung hear/heard hide/hid/hidden hold/held index/indices keep/kept
    know/knew/known lead/led lose/lost make/made mean/meant meet/met overwrite/overwrote/overwritten pay/paid
    person/people rebuild/rebuilt rewind/rewound rewrite/rewrote/rewritten run/ran say/said see/saw/seen sell/sold
    send/sent show/shown sing/sang/sung speak/spoke/spoken spend/spent stick/stuck take/took/taken teach/taught
    tell/told think/thought throw/threw/thrown understand/understood win/won write/wrote/written"""


@cache
def irregular_forms() -> dict[str, list[str]]:
    """The English forms that a stemmer cannot bring together."""
    return {form: forms.split("/") for forms in _IRREGULAR.split() for form in forms.split("/")}


def _beyond_ascii(data: bytes) -> str:
    return data.translate(None, _ASCII).decode()


def unspaced_runs(text: str) -> list[str]:
    """The stretches of a text that are in a script without spaces between words, such as Chinese."""
    if text.isascii() or not any(map(_is_unspaced, set(_beyond_ascii(text.encode())))):
        return []
    return compiled(f"[{_UNSPACED}]+").findall(text)


@cache
def _is_unspaced(letter: str) -> bool:
    # Not a regular expression, since one over such wide ranges is slow to compile.
    return any(low <= letter <= high for low, high in zip(_UNSPACED[::3], _UNSPACED[2::3], strict=True))


@cache
def _is_plain(letter: str) -> bool:
    """Whether a character can go to the index as it is. Most text beyond ASCII is arrows and dashes."""
    from unicodedata import category, normalize

    if category(letter)[0] == "M" or _is_unspaced(letter):
        return False
    return letter == "…" or normalize("NFKC", letter) == letter


def _bigrams(run: re.Match[str]) -> str:
    text = run[0]
    return " " + " ".join(text[index : index + 2] for index in range(max(1, len(text) - 1))) + " "


def _composed(text: str) -> str:
    from unicodedata import normalize

    return normalize("NFKC", text).replace("\ufe0f", " ")  # The emoji selector would join the next word.


def spaced(text: str) -> str:
    """Text in one Unicode form, with each run of an unspaced script as its overlapping pairs."""
    if text.isascii():
        return text
    text = _composed(text)
    return compiled(f"[{_UNSPACED}]+").sub(_bigrams, text) if unspaced_runs(text) else text


def split(text: str) -> list[str]:
    """Words as the index sees them, before stemming."""
    if text.isascii():
        return text.encode().translate(_WORD_BREAKS).decode().split()
    from unicodedata import category

    text = spaced(text)
    for letter in set(_beyond_ascii(text.encode("utf-8", "replace"))):
        if category(letter)[0] not in "LNM":
            text = text.replace(letter, " ")
    return text.encode("utf-8", "replace").translate(_WORD_BREAKS).decode().split()


def parts(word: str) -> list[str]:
    """`retryPolicy` and `HTTPServer` in their parts; any other word alone."""
    if word[1:].islower() or word.isupper() or len(word) > 80:
        return [word]
    return compiled("(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})").split(word)


@lru_cache(maxsize=50_000)
def _in_parts(word: bytes) -> bytes:
    """An identifier with spaces between its parts, or nothing if it has only one."""
    found = parts(word.decode())
    return " ".join(found).encode() if len(found) > 1 else b""


def searchable(text: str) -> bytes:
    """What the index is given: the text, so that phrases stay exact, and then its identifiers in parts."""
    data = text.encode()
    extra = []
    if not text.isascii() and not all(map(_is_plain, set(_beyond_ascii(data)))):
        # A one-letter query matches the start of a pair, which the last letter of a run is not.
        extra = [run[-1].encode() for run in unspaced_runs(_composed(text))]
        data = spaced(text).encode()
    cases = data.translate(_CASES)
    if b"aA" in cases or b"AAaa" in cases:  # As in `retryPolicy` and `HTTPServer`.
        mixed = dict.fromkeys(compiled(_INNER_CAPITAL).findall(b" " + data.translate(_WORD_BREAKS)))
        extra += filter(None, map(_in_parts, mixed))
    return b" ".join([data, *extra]) if extra else data
