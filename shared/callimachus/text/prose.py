"""Take the statements out of what an agent wrote, and leave its narration, pleasantries and markup behind.

The patterns are English. In other languages, only markup and questions are left out.
"""

from collections.abc import Iterator
from itertools import chain, pairwise
from typing import NamedTuple

from callimachus.core import compiled
from callimachus.text.frame import one_line
from callimachus.text.words import STOP_WORDS

_LONGEST_READ = 6000
_LONGEST_LINE = 1500
_SHORTEST = 6
_COLONS = (":", "：")
_VERB_HEADINGS = ("removed", "deleted", "added", "kept", "renamed", "reverted", "skipped", "not ")
_ITEM = r"(?:[-*+•]|\d{1,2}[.)]) +(?:\[[ xX]\] +)?"
_SENTENCE_END = r"(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)\s+(?=[A-Z`(\"'])|(?<=[。！？])"
_PAUSE = r"(?:[.!,:]+| [—–-]) *"
_LINK = r"!?\[([^\[\]]{0,200})\]\([^()]{0,500}\)"
_BOLD_OR_LITERAL = r"(`[^`]*`|/\*\*/|\*\*/\*)|\*\*"
_DECORATION = "[\u2300-\u23ff\u2500-\u27bf\u2b00-\u2bff\ufe0f\U0001f300-\U0001faff]"
# These are lists and not patterns, since compiling the patterns took a fifth of the briefing's time.
_EXCLAMATIONS = frozenset(
    """done|all done|all set|all clean|clean|all good|good|all green|all passing|all fixed|fixed|perfect|great|excellent
    |ok|okay|alright|sure|got it|good catch|great catch|nice catch|good point|fair point|great point|good question
    |great question|good call|good idea|you're right|you are right|you're absolutely right|you're correct|found it
    |i see|understood|interesting|ah|right|sorry|exactly|sounds good""".replace("\n    ", "").split("|")
)
_CONNECTIVES = ("now", "next", "first", "then", "so", "but", "and")
_NARRATION = tuple(
    """let me |let's |i'll |i will |i need to |i'm going to |i should |i have a |i have all |i have enough |i have every
    |i have the |i now |i understand|i can see|i see |i found the issue|i found the problem|i believe i have|here's
    |here is |here are |below is |to summari|summary|the following|what was done|what i did|what i changed|would you
    |do you want|want me |shall i |should i |if you want|if you like|if you'd like|feel free|please |ready to |ready for
    |still waiting|waiting for|waiting on|reply with |api error|you've hit your
    |no response requested""".replace("\n    ", "").split("|")
)
_DISCOVERIES = ("i see ", "i can see", "now i see ", "now i can see", "i found the ", "here's ", "here is ", "summary")
"""Narration that may go on to state something."""
_NARRATION_AFTER_NOW = ("i ", "we ", "for ", "to ", "add ", "update ", "run ", "check ")
_STATUS_WORDS = frozenset(
    """a ahead all also and applied are as been both branch build builds changes check checks ci clean
    cleanly commit commits committed compile compiles complete completed correct correctly created done e2e
    errors everything existing expected fail failures files fine fix fixed fixes fmt format formatted
    formatting fully good green has have hook hooks implementation implemented in including integration is
    issues it lint linted linter linting look looks new no now of ok origin pass passed passes passing place
    pre properly pushed ready remote s still succeeded succeeds successful successfully suite task tasks
    test tests that the they three to tree two type typecheck unit updated verified vet warnings was were
    with work working works zero changed deletions insertions""".split()
)
"""A sentence made of these alone, such as "All tests pass and lint is clean", says nothing of what was done."""


class _Line(NamedTuple):
    text: str
    is_item: bool
    is_heading: bool


def without_bold_and_links(line: str) -> str:
    """A line of Markdown with a link's text for each link. The stars of code, and of a pattern for files, stay."""
    if "**" in line:
        line = compiled(_BOLD_OR_LITERAL).sub(r"\1", line)
    return compiled(_LINK).sub(r"\1", line) if "](" in line else line


def without_markup(line: str) -> str:
    """A line of Markdown without the mark of a heading or an item, and without bold, links and emoji."""
    item = compiled(_ITEM).match(line)
    text = without_bold_and_links(line[item.end() :] if item else line.lstrip("# "))
    return text if text.isascii() else compiled(_DECORATION).sub("", text)


def is_heading(line: str) -> bool:
    """Whether a line of Markdown is a heading, or is all in bold and so serves as one."""
    return line.startswith("#") or (line.startswith("**") and line.rstrip(":").endswith("**"))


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
        text = without_markup(line)
        if text.strip("-*_= "):
            yield _Line(" ".join(text.split()), bool(compiled(_ITEM).match(line)), is_heading(line))


def _without_exclamations(sentence: str) -> str:
    """A sentence less an opening such as "Good catch, " or "Done — "."""
    while (mark := compiled(_PAUSE).search(sentence, 0, 30)) and sentence[: mark.start()].lower() in _EXCLAMATIONS:
        sentence = sentence[mark.end() :]
    return sentence


def _is_narration(sentence: str) -> bool:
    lowered = sentence[:60].lower().replace("’", "'")
    first, _, rest = lowered.partition(" ")
    if first.rstrip(",") in _CONNECTIVES:
        return rest.startswith(_NARRATION) or (first.startswith("now") and rest.startswith(_NARRATION_AFTER_NOW))
    return lowered.startswith(_NARRATION)


def _says_something(sentence: str) -> bool:
    if len(sentence.encode()) < _SHORTEST or sentence.endswith(("?", "？")) or _is_narration(sentence):
        return False
    if not sentence.isascii() and sum(letter.isalpha() and not letter.isascii() for letter in sentence) > 3:
        return True
    words = (found[0] for found in compiled(r"[a-z0-9]+").finditer(sentence.lower()))
    return any(word.isalpha() and word not in _STATUS_WORDS for word in words)


def stated(sentence: str) -> str:
    """What a sentence states, less an opening such as "Good catch, " or "I see the problem: ". Empty if nothing."""
    rest = _without_exclamations(sentence)
    if rest.lower().startswith(_DISCOVERIES):
        _, colon, after_colon = rest.replace(" — ", ": ", 1).partition(": ")
        rest = after_colon if colon else rest
    if not _says_something(rest):
        return ""
    if rest != sentence and rest.partition(" ")[0] in STOP_WORDS:  # Any other word may be a name in code.
        return rest[0].upper() + rest[1:]
    return rest


def sentences(line: str) -> list[str]:
    """A line of prose in its sentences."""
    return [sentence for sentence in compiled(_SENTENCE_END).split(line) if sentence]


def _statements(markdown: str) -> Iterator[str]:
    for line, following in pairwise(chain(_lines(markdown), [None])):
        if line is None:
            continue
        leads_a_list = bool(following and following.is_item)
        if line.is_heading and len(line.text.split()) < 5:
            if leads_a_list and line.text.lower().startswith(_VERB_HEADINGS):  # Its items say nothing without it.
                yield f"{line.text.rstrip(':')}:"
            continue
        for sentence in map(_without_exclamations, sentences(line.text)):
            if sentence.endswith(_COLONS) and not leads_a_list:
                # It leads up to something that is left out, so it must be able to stand alone.
                sentence = sentence[:-1] if len(sentence.split()) > 12 or "`" in sentence else ""
            if not _says_something(sentence):
                continue
            if sentence[-1] not in ".!:。！：":
                sentence += ";" if line.is_item and leads_a_list else "."
            yield sentence


def statements(markdown: str) -> list[str]:
    """The whole sentences and list items of a text that state something, in their order."""
    return list(dict.fromkeys(_statements(markdown)))


def gist(markdown: str, size: int) -> str:
    """A text's first statements, whole if they can be, in at most `size` characters. Empty if there are none.

    It stops at two thirds of that size, which leaves room for a long sentence to reach its point.
    """
    text = ""
    for statement in _statements(markdown):
        if statement in text:
            continue
        longer = f"{text} {statement}".lstrip()
        if len(longer) > size:
            if len(text) < size // 4:  # One long sentence is better cut than lost.
                return one_line(longer, size)
            break
        text = longer
        if len(text) * 3 >= size * 2 and not text.endswith(_COLONS):
            break
    while text.endswith(_COLONS):  # The list that it led up to did not fit.
        text = " ".join(sentences(text)[:-1])
    return f"{text[:-1]}." if text.endswith(";") else text
