"""Find open work in one message. Precision comes first: a wrong TODO costs every later briefing.

Whether the work is still open depends on what followed, which memory/todos.py decides.
"""

from collections.abc import Iterator
from typing import NamedTuple

from callimachus.core import Message, compiled
from callimachus.text import deferrals, prose

MARKED, TICKED, PUT_OFF, UNFINISHED, PROPOSED, NOT_NOW = (
    "todo",
    "ticked",
    "put-off",
    "unfinished",
    "proposed",
    "not-now",
)
"""The kinds of trace. store/traces.py says what each means."""

_LONGEST_ANSWER, _LONGEST_PROMPT, _LONGEST_LINE = 20_000, 1500, 1500
"""A longer prompt is a pasted plan, issue or log."""
_HINTS = (
    *("todo", "to do", "to-do", "fixme", "[ ]", "[x]", "follow", "defer", "postpone", "parked", "later", "future"),
    *("scope", "separate", "another", "own pr", "next ", "tomorrow", "not ", "n't do", "left", "leav", "still"),
    *("open", "outstanding", "remaining"),
)
"""A message without any of these is not read, which keeps indexing quick."""
_PUT_OFF_HEADING = (
    r"(?i)(?:open |recommended |intentionally )?"
    r"(?:follow[- ]?ups?|deferred|postponed|future work|(?:left|noted) for later)(?: items| tasks| work)?"
    r"|.{0,30} (?:for|as|to) (?:a )?(?:follow[- ]?up|separate pr)"
)
_UNFINISHED_HEADING = (
    r"(?i)(?:\w{1,12} ){0,2}(?:not (?:yet )?(?:done|implemented|fixed|addressed)(?: yet)?|(?:still|left) to do"
    r"|(?:still|left) (?:open|undone|untested)|open items)"
    r"|to-?dos?|what i (?:did not|didn.t) do|what.s left|(?:outstanding|remaining)(?: work| items| tasks)?"
)
_RECAP = (
    r"(?i)(?:(?:key|current|project|plan|recent) )?(?:decisions(?: made)?|status|progress|position|recap|recent work)"
    r"|.{0,40}\b(?<!not )(?<!yet )(?<!be )(?:fixed|resolved|addressed|applied)\)?"
)
"""The line above a list that tells again how things stand. What it calls deferred was put off somewhere else."""
_PLAN_REPORT = r"(?i)(?:the )?plan (?:is |was |has been )?(?:posted|written|saved|created|updated|complete|ready)\b"
"""The opening of a message that sums up a plan, whose later stages the plan itself keeps."""
_CHECKLIST = r"(?i)\btest(?:s|ing|ed)?\b|verif|check|\bplan\b|type of change|criteria|template|pull request|\bpr\b"
"""The line above boxes that are a form to fill in, or a plan's own steps."""
_ITEM = r"(?:[-*+•]|\d{1,3}[.)]) +(?:\[([ xX])\] +)?"
_MARKER = r"(?:TODO|FIXME)(?:\(\w+\))?: +"
_NOT_WORK = (
    r"(?i)^(?:none\b|nothing\b|n/a|no (?:further|more|remaining|open)|~~|if you\b)|[✅✓✔]|\?$|\(done\)"
    r"|\b(?:is already|already (?:done|fixed)|false positive|by design|won.t fix|not applicable|not needed)\b"
)


class _Line(NamedTuple):
    text: str
    """Without its markup."""
    indent: int
    is_item: bool
    box: str | None
    """What is between the brackets of its checkbox."""
    is_heading: bool


class Trace(NamedTuple):
    kind: str
    text: str


def todo_traces(message: Message) -> Iterator[Trace]:
    """What a message says of open work. Plans, summaries, subagents' words and pasted text say nothing."""
    text = message.get("text", "")
    by_person = message["role"] == "user"
    if message.get("sidechain") or (message.get("kind") and not by_person):
        return
    if len(text) > (_LONGEST_PROMPT if by_person else _LONGEST_ANSWER):
        return
    lowered = text.lower()
    if not text.endswith("?") and not any(hint in lowered for hint in _HINTS):
        return
    lines = list(_lines(text))
    if lines:
        yield from _of_person(lines, message) if by_person else _of_agent(lines)


def _of_person(lines: list[_Line], message: Message) -> Iterator[Trace]:
    if any(line.is_heading for line in lines):
        return  # People do not type headings, so it was pasted.
    yield from _boxes(lines)
    for line in lines:
        yield from _markers(line)
        for deferral in deferrals.in_paragraph(prose.sentences(line.text), by_person=True):
            if deferral:
                yield Trace(PUT_OFF, deferral)
            elif message.get("kind") == "answer":
                if work := deferrals.proposed_work(prose.sentences(message.get("context", "")[:_LONGEST_LINE])):
                    yield Trace(PUT_OFF, work)
            elif line is lines[0]:
                yield Trace(NOT_NOW, "")


def _of_agent(lines: list[_Line]) -> Iterator[Trace]:
    yield from _boxes(lines)
    yield from _listed(lines)
    asks_to_choose = lines[-1].text.endswith("?")
    kind = UNFINISHED if asks_to_choose else PUT_OFF  # The person may yet answer that it should be done now.
    reports_a_plan = compiled(_PLAN_REPORT).match(lines[0].text)
    lead = ""
    for line in lines:
        yield from _markers(line)
        if not line.is_item:
            lead = line.text.rstrip(":")
        may_be_an_option = line.is_item and asks_to_choose
        is_recap = reports_a_plan or (line.is_item and compiled(_RECAP).fullmatch(lead))
        if not line.is_heading and not may_be_an_option and not is_recap:
            found = deferrals.in_paragraph(prose.sentences(line.text), by_person=False)
            yield from (Trace(kind, deferral) for deferral in found if deferral)
    if work := deferrals.proposed_work(prose.sentences(lines[-1].text)):
        yield Trace(PROPOSED, work)


def _lines(text: str) -> Iterator[_Line]:
    """The lines of prose. Code, tables and quotations are left out."""
    in_code = False
    for raw in text.split("\n"):
        line = raw.strip()
        if line.startswith(("```", "~~~")):
            in_code = not in_code
        elif line and not in_code and len(line) <= _LONGEST_LINE and not line.startswith(("|", ">", "<", "//")):
            item = compiled(_ITEM).match(line)
            is_heading = line.startswith("#") or (line.startswith("**") and line.rstrip(":").endswith("**"))
            plain = line[item.end() :] if item else line.lstrip("# ")
            plain = " ".join(prose.without_bold_and_links(plain).split())
            yield _Line(plain, len(raw) - len(raw.lstrip()), bool(item), item[1] if item else None, is_heading)


def _as_work(kind: str, text: str) -> Iterator[Trace]:
    """An item's first whole sentences that fit in a TODO, if it is work at all."""
    kept = prose.sentences(text.rstrip(":"))
    while len(" ".join(kept)) > deferrals.LONGEST:
        kept.pop()
    work = " ".join(kept)
    if (" " in work or not work.isascii()) and not compiled(_NOT_WORK).search(text):
        yield Trace(kind, work)


def _markers(line: _Line) -> Iterator[Trace]:
    if "TODO" in line.text or "FIXME" in line.text:
        for sentence in prose.sentences(line.text):
            if marker := compiled(_MARKER).match(sentence):
                yield from _as_work(MARKED, sentence[marker.end() :])


def _boxes(lines: list[_Line]) -> Iterator[Trace]:
    """Ticked boxes, and the open ones that are not part of a template, a test plan or a plan."""
    is_document = sum(line.is_heading for line in lines) > 1
    lead = ""
    for line in lines:
        if not line.is_item:
            lead = line.text
        elif line.box in ("x", "X"):
            yield from _as_work(TICKED, line.text)
        elif line.box and (_kind_of_list(lead) or not (is_document or compiled(_CHECKLIST).search(lead))):
            yield from _as_work(UNFINISHED, line.text)


def _kind_of_list(heading: str) -> str | None:
    """The kind of the items under a heading, if they are open work. A remark in brackets is ignored."""
    heading = heading.partition(" (")[0].strip("_*: ")
    if compiled(_PUT_OFF_HEADING).fullmatch(heading):
        return PUT_OFF
    return UNFINISHED if compiled(_UNFINISHED_HEADING).fullmatch(heading) else None


def _listed(lines: list[_Line]) -> Iterator[Trace]:
    """The outermost items of each list under a heading such as "Follow-ups"."""
    kind, outermost = None, None
    for line in lines:
        if not line.is_item:
            if not line.indent:
                kind, outermost = _kind_of_list(line.text), None
        elif kind and not line.box and (outermost is None or line.indent <= outermost):
            outermost = line.indent
            if not deferrals.is_declined(line.text):
                yield from _as_work(kind, line.text)
