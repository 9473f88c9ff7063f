"""Take the statements out of what an agent wrote, and leave its narration, pleasantries and markup behind.

The patterns are English. In other languages, only markup and questions are left out.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from callimachus.core import compiled
from callimachus.text.frame import one_line

_LONGEST_READ = 6000
_LONGEST_LINE = 1500
_SHORTEST = 12
_COLONS = (":", "：")
_VERB_HEADING = r"(?i)(?:removed|deleted|added|kept|renamed|reverted|skipped|not \w+)\b.*"
_ITEM = r"(?:[-*+•]|\d{1,2}[.)]) +(?:\[[ xX]\] +)?"
_SENTENCE_END = r"(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)(?<=[.!?])\s+(?=[A-Z`(\"'])|(?<=[。！？])"
_LINK = r"!?\[([^\[\]]{0,200})\]\([^()]{0,500}\)"
_DECORATION = "[\u2300-\u23ff\u2500-\u27bf\u2b00-\u2bff\ufe0f\U0001f300-\U0001faff]"
_EXCLAMATION = (
    r"(?i)(?:(?:all )?(?:done|set|clean|good|green|passing|fixed)|perfect|great|excellent|ok|okay|alright|sure|got it"
    r"|(?:good|great|nice|fair) (?:catch|point|question|call|idea|find)"
    r"|you(?:.re| are) (?:absolutely )?(?:right|correct)"
    r"|found it|i see|understood|interesting|ah|right|sorry)(?:[.!,:]+| [—–-]) *"
)
_NARRATION = (
    r"(?i)(?:(?:now|next|first|then|so|but|and),? )?(?:let me|let.s|i.ll|i will|i need to|i.m going to|i should)\b"
    r"|now,? (?:i|we|for|to|the|add|update|run|check)\b"
    r"|i(?:.ve)? (?:now )?(?:have|understand|can see|see|found|got) (?:now |a |the )*"
    r"(?:good|clear|full|complete|enough|thorough|everything|all|issue|problem|picture|situation)\b"
    r"|(?:here.s|here is|here are|below is|to summari[sz]e|summary\b|the following"
    r"|what (?:was|i) (?:done|did|changed))"
    r"|(?:would you|do you want|want me|shall i|should i|if you(?:.d)? (?:like|want)"
    r"|feel free|please |ready (?:to|for))"
    r"|(?:api error|you.ve hit your|no response requested)"
)
_STATUS_WORDS = frozenset(
    """a ahead all also and applied are as been both branch build builds changes check checks ci clean
    cleanly commit commits committed compile compiles complete completed correct correctly created done e2e
    errors everything existing expected fail failures files fine fix fixed fixes fmt format formatted
    formatting fully good green has have hook hooks implementation implemented in including integration is
    issues it lint linted linter linting look looks new no now of ok origin pass passed passes passing place
    pre properly pushed ready remote s still succeeded succeeds successful successfully suite task tasks
    test tests that the they three to tree two type typecheck unit updated verified vet warnings was were
    with work working works zero""".split()
)
"""A sentence made of these alone, such as "All tests pass and lint is clean", says nothing of what was done."""


class _Line(NamedTuple):
    text: str
    is_item: bool
    is_heading: bool


def _lines(markdown: str) -> Iterator[_Line | None]:
    """The lines of prose without their markup. None stands for code or a table, which a line may have led up to."""
    in_code = False
    for raw in markdown[:_LONGEST_READ].split("\n"):
        line = raw.strip()[:_LONGEST_LINE]
        if line.startswith(("```", "~~~")):
            in_code = not in_code
        if in_code or line.startswith(("```", "~~~", "|", "<", ">", "`★", "`─")):
            yield None
            continue
        is_heading = line.startswith("#") or (line.startswith("**") and line.rstrip(":").endswith("**"))
        item = compiled(_ITEM).match(line)
        text = line[item.end() :] if item else line.lstrip("# ")
        text = compiled(_LINK).sub(r"\1", text).replace("**", "")
        if not text.isascii():
            text = compiled(_DECORATION).sub("", text)
        if text.strip("-*_= "):
            yield _Line(" ".join(text.split()), bool(item), is_heading)


def _says_something(sentence: str) -> bool:
    if len(sentence.encode()) < _SHORTEST or sentence.endswith(("?", "？")) or compiled(_NARRATION).match(sentence):
        return False
    if not sentence.isascii() and sum(letter.isalpha() and not letter.isascii() for letter in sentence) > 3:
        return True
    words = compiled(r"[a-z0-9]+").findall(sentence.lower())
    return any(word.isalpha() and word not in _STATUS_WORDS for word in words)


def sentences(line: str) -> list[str]:
    """A line of prose in its sentences."""
    return [sentence for sentence in compiled(_SENTENCE_END).split(line) if sentence]


def statements(markdown: str) -> list[str]:
    """The whole sentences and list items of a text that state something, in their order."""
    found = []
    for line, following in pairwise([*_lines(markdown), None]):
        if line is None:
            continue
        leads_a_list = bool(following and following.is_item)
        if line.is_heading and len(line.text.split()) < 5:
            if leads_a_list and compiled(_VERB_HEADING).fullmatch(line.text):  # Its items say nothing without it.
                found.append(f"{line.text.rstrip(':')}:")
            continue
        for sentence in sentences(line.text):
            while exclamation := compiled(_EXCLAMATION).match(sentence):
                sentence = sentence[exclamation.end() :]
            if sentence.endswith(_COLONS) and not leads_a_list:
                # It leads up to something that is left out, so it must be able to stand alone.
                sentence = sentence[:-1] if len(sentence.split()) > 12 or "`" in sentence else ""
            if not _says_something(sentence):
                continue
            if sentence[-1] not in ".!:。！：":
                sentence += ";" if line.is_item and leads_a_list else "."
            found.append(sentence)
    return list(dict.fromkeys(found))


def gist(markdown: str, size: int) -> str:
    """A text's first statements, as many whole ones as fit in `size` characters. It is empty if there are none."""
    found = statements(markdown)
    kept: list[str] = []
    for statement in found:
        if len(" ".join([*kept, statement])) > size:
            break
        kept.append(statement)
    while kept and kept[-1].endswith(_COLONS):
        kept.pop()
    if len(" ".join(kept)) < size * 2 // 5 and len(found) > len(kept):  # One long sentence is better cut than lost.
        return one_line(" ".join(found), size).rstrip(":：;")
    text = " ".join(kept)
    return f"{text[:-1]}." if text.endswith(";") else text
