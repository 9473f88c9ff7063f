"""Tell what a person typed from what they pasted, by its shape alone. No word of any language is looked for."""

from __future__ import annotations

from itertools import groupby
from unicodedata import category

from callimachus.core import compiled
from callimachus.text.frame import HANDOVER, clean

GAP = "[…]"
"""Stands where something was left out."""
_LONG = 600
"""Few typed messages are longer, so a longer one is likely to hold a paste."""
_SHORTEST_LOG = 3
"""In lines."""
_LEAST_PROSE = 0.8
"""The share of a typed line that is letters and single spaces."""
_FENCE = r"(?s)```.*?(?:```|$)"
_HEADING = r"(?m)^#{1,4} \S"
_QUOTATION = r"\s*[>⏺⎿●│]"
_OUTPUT = r"\s*(?:[|<{}\[\]$❯+]|//|\d+[:→\t]|\d{4}[-/]\d\d|\S+:\d+)|\t| {4}(?! *[-*•\d])"
_LIST_ITEM = r" {0,8}(?:[-*•]|\d{1,2}[.)]) \S"
_SLASH_COMMAND = r"/[\w:-]+"


def without_pastes(text: str) -> str:
    """A message on one line, with a GAP for each document, block of code, log and quotation in it. It is empty if
    nothing else is left."""
    text = compiled(_FENCE).sub(f"\n{GAP}\n", clean(text).replace(HANDOVER, ""))
    if len(text) > _LONG and (heading := compiled(_HEADING).search(text)):
        text = f"{text[: heading.start()]}\n{GAP}"
    lines = [line for line in text.split("\n") if line.strip()]
    kept: list[str] = []
    for is_output, group in groupby(lines, _is_output):
        run = list(group)
        is_pasted = is_output and (len(run) >= _SHORTEST_LOG or len(text) > _LONG)
        for line in run:
            shown = GAP if is_pasted or compiled(_QUOTATION).match(line) else line
            if shown != GAP or kept[-1:] != [GAP]:
                kept.append(shown)
    typed = " ".join(" ".join(kept).split())
    return "" if typed == GAP or compiled(_SLASH_COMMAND).fullmatch(typed) else typed


def _is_output(line: str) -> bool:
    """Whether a line looks like a program's: by how it begins, or by how little of it is words. A sentence that names
    a path or a command has enough plain words in a row to pass."""
    if compiled(_OUTPUT).match(line):
        return True
    if compiled(r"(?<!\S)(?:[^\W\d_]{1,20}[,']?[^\W\d_]{0,2} ){5}").search(line) and len(line) < _LONG:
        return False
    if compiled(_LIST_ITEM).match(line):  # People answer in lists, with few words to a line.
        return False
    line = line.strip()
    letters = sum(category(character)[0] in "LM" for character in line)
    return letters + line.count(" ") - 2 * line.count("  ") < _LEAST_PROSE * len(line)
