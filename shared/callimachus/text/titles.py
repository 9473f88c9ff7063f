"""Make a line fit to be a title, and judge how much it says."""

from __future__ import annotations

from callimachus.core import compiled
from callimachus.text import wrappers
from callimachus.text.words import STOP_WORDS

_LONGEST = 100
_PLAN_PROMPT = "Implement the following plan:"
_HEADING = r"\s*#+ +(.+)"
_PLAN_LABEL = r"(?i)^(?:(?:implementation )?plan(?: ?[:：]| [-–—] | for )|計画[:：])\s*"
_LONG_PATH = r"(?<![^\s(`'\"])@?[~\w.:-]*/+(?=\S{40})(?:[^\s/]+/)++(?=[^\s/\d]|\d\S*[^\W\d])"
_SLUG = r"[a-z][a-z0-9]*(?:[-_][a-z0-9]+)*[-_][a-z][a-z0-9]*(?:[-_]\d+)?"
_UNSPACED = "\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30ff\u3400-\u9fff\uac00-\ud7a3"
_LETTERS_TO_A_WORD = 3
"""About how many characters of an unspaced script say as much as one word of English."""
_NOT_A_SUBJECT = r"^/\S+|https?://\S+|\[Image[^\]]*\]"
_REQUEST_TAG = r"(?:user[_-])?(?:task|goal|objective|request|question|query|prompt)"
_PLEASANTRY = r"(?i)(?:hi|hey|hello|good|ok|okay|yes|yeah|thanks|thank|go)\b"
_TIDYING = (
    r"(?i)^style\b[^:]{0,40}:"
    r"|\b(?:gofmt|goimports|rustfmt|cargo fmt|prettier|clippy|typos?|nits?|whitespace)\b"
    r"|\b(?:fix(?:e[sd])?|apply|run|resolve|address(?:e[sd])?|chore):? (?:\w+ )?"
    r"(?:formatting|fmt|lint(?:er|ing)?|(?:es|golangci-)lint|ruff|merge conflicts?)(?: \w+)?$"
    r"|\b(?:review|reviewer|PR) (?:comments|feedback|findings)\b"
)
_GENERAL_WORDS = STOP_WORDS | frozenset(
    """add address addressed afternoon ahead alright another anything apply around ask back based begin bit branch
    bring bug bugbot carry change changed check chore ci clean cleanup code codebase coderabbit comment commit
    committed conflict continue copilot create current currently date day debug diff done draft earlier else error
    everything execute explain fail failed failing failure feedback few file find fine finish first fix fixed fixing
    follow following get getting give go going good got great happen hello help hey hi idea implement implementation
    improve init initial investigate issue keep know last latest leave left let like lint local look looking made main
    make master maybe merge merged minor morning need new next no not now off ok okay one open pick plan please pls
    point pr previous problem proceed project pull push quick quickly re read ready really rebase refactor remaining
    repo repository request resolve rest resume review reviewer reviewing right run see session ship show small
    something sort start started status step still stuff suggestion sure take task tell test thank thing think thought
    tidy time today try typo uncommitted update use valid want way well whether wip work worked working wrap wrong
    yeah yep yes yesterday""".split()
)
"""Words that could open any thread."""


def line(text: str) -> str:
    """A text's opening on one line, cut between words. A plan is named by its heading."""
    whole = " ".join((plan_heading(text) or text).split(maxsplit=_LONGEST)[:_LONGEST])[: 10 * _LONGEST]
    if len(whole) > _LONGEST:
        whole = compiled(_LONG_PATH).sub("", whole)
    if len(whole) <= _LONGEST:
        return whole
    # Text without spaces is cut at a punctuation mark, or else between two characters of an unspaced script.
    for boundary in (r" ", r"[^\w'’]", f"[{_UNSPACED}]"):
        if fitting := compiled(f"(.{{{_LONGEST // 2},{_LONGEST - 1}}}){boundary}").match(whole):
            return f"{fitting[1]}…"
    return (whole[:_LONGEST].rpartition(" ")[0] or whole[:_LONGEST]) + "…"


def of_prompt(text: str) -> str:
    """The line for a prompt. Where it begins with tagged blocks, that is what follows them, or else what they hold."""
    if blocks := wrappers.opening_blocks(text):
        request = next((block for block in blocks if compiled(_REQUEST_TAG).fullmatch(block.tag)), blocks[-1])
        text = text[blocks[-1].end :] or compiled(r"</?[A-Za-z][^<>]*>").sub(" ", request.body[:2000])
    return line(text)


def of_name(name: str) -> str:
    """The line for a title that somebody gave. A slug such as `fix-slow-query` becomes words."""
    if compiled(_SLUG).fullmatch(name):
        name = name.replace("-", " ").replace("_", " ").capitalize()
    return line(name)


def is_plan_prompt(text: str) -> bool:
    """Whether a prompt hands over a plan that was approved in an earlier thread."""
    return text.startswith(_PLAN_PROMPT)


def plan_heading(text: str) -> str:
    """The heading that a plan begins with, without a label such as "Plan:". It is empty if there is none."""
    heading = compiled(_HEADING).match(text[:1000].removeprefix(_PLAN_PROMPT))
    return compiled(_PLAN_LABEL).sub("", heading[1].strip()) if heading else ""


def is_tidying(subject: str) -> bool:
    """Whether a commit's subject is about formatting, lint or a reviewer's remarks, which come up in any work."""
    return bool(compiled(_TIDYING).search(subject))


def is_request(prompt: str) -> bool:
    """Whether a line is more than one word, a greeting or a go-ahead."""
    words = len(prompt.split())
    return words > 3 or (words > 1 and not compiled(_PLEASANTRY).match(prompt))


def subject_words(title: str) -> set[str]:
    """The words of a line that tell its thread from others. "Can you review this branch" has none."""
    text = compiled(_NOT_A_SUBJECT).sub(" ", title).lower()
    found = set(compiled(f"[{_UNSPACED}]{{{_LETTERS_TO_A_WORD}}}").findall(text))
    for word in compiled(f"[^\\W_{_UNSPACED}]{{2,}}").findall(text):
        singular = word.removesuffix("s")
        if not word.isdigit() and _GENERAL_WORDS.isdisjoint((word, singular, word.removesuffix("es"))):
            found.add(singular)
    return found
