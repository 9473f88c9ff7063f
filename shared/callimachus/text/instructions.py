"""Pick out of what a person said the instructions that outlast the turn, in their own words.

The cues are English, with the commonest words for "never" and "always" in a few other languages.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from callimachus.core import Message, compiled
from callimachus.text import prose, wrappers
from callimachus.text.frame import one_line

_LONGEST_TYPED = 1200
"""Characters. The middle of a longer message is taken to be pasted."""
_LONGEST_SENTENCE = 300
_LONGEST_FOLLOW_UP = 120
_STEM = 5

_FILLER = r"(?:(?:please|pls|and|but|also|so|just|ok|okay|oh|no|yes|yeah|actually|then|now)\W+){0,4}"
_CLAUSE_START = rf"(?:^|[,;:(—–] ?|\.\.\.? ?| - |\b(?:and|but|please) ){_FILLER}"
_PROHIBITION = (
    r"(?:(?:don['’]?t|do not|never|let['’]?s not) "
    r"(?!worry|know|think|see|understand|get|have|mind|care|remember|seem|bother|want|need|like|we|you|i\b|\w+ed\b)"
    r"|avoid |no more |stop \w+ing\b|(?:you|we) (?:must not|mustn.t|should not|shouldn.t|should never|may not) "
    r"|i (?:don.?t|do not|never) want (?:you to )?)"
)
_RULE = (
    rf"(?i){_CLAUSE_START}(?:{_PROHIBITION}|always (?!\w+(?:s|ed)\b)|only (?:ever|use|run|edit|change|touch|commit) "
    r"|(?:i |i.d |i would )?prefer |remember(?: to| that|[:,]) |(?:you|we) (?:must|should always|should only) "
    r"|(?:we|i) (?:always|never|only|don.?t|do not) (?:use|want|commit|push|allow) |stick (?:to|with) "
    r"|leave .{1,60} (?:alone|as is|untouched)|(?:whenever|every time|each time|before|after) you \w+"
    r"|(?:answer|reply|respond|speak) (?:only )?in |ask (?:me )?(?:first|before)|no (?:\w+ ){1,2}(?:please|allowed))"
    r"|\b(?:from now on|from here on|going forward|as a rule|at all times|not allowed to|off.limits|without asking)\b"
    r"|\byou(?:.re| are)? .{0,40}(?:do not|don.t) have access\b"
    r"|ないで(?:ください|下さい|ね|。|$)|必ず|今後は|不要(?![でなだ])|禁止|务必|始终|하지 ?마|항상"
    r"|^(?:nunca|siempre|sempre|niemals|immer|toujours|никогда|всегда) |^ne \w+ (?:pas|jamais) "
)
_PREFERENCE = (
    rf"(?i){_CLAUSE_START}(?:(?:let.?s )?use .{{1,80}}(?:instead|rather than|\bnot\b|for (?:all|every))"
    r"|(?:let.?s )?keep (?!going|in mind|it\b|on\b|\w+ing\b)|(?:make|be) sure (?:to|you|all|every)\b|match the existing"
    r"|follow the (?:existing|same))"
)
_CHANGE_OF_MIND = (
    rf"(?i){_CLAUSE_START}(?:you (?:can|may) (?:now \w+|.{{1,60}} (?:now|again|after all)\b)"
    r"|(?:it.?s|it is) (?:now )?(?:fine|ok|okay) to |feel free to |(?:scratch|forget|ignore) (?:that\W*$|what i said))"
    r"|\bchanged my mind\b|\bon second thoughts?\b|^actually,? (?:let.?s )?(?:use|go with|switch)\b"
)
_QUESTION = (
    rf"(?i).*[?？]\W*$|{_FILLER}(?:q:|why|what|how|(?:is|are|does|did|should|do) (?:it|we|you|there|this|the)\b)"
)
_POLITE_RULE = r"(?i)\b(?:can|could) (?:you (?:please )?not|(?:you|we) (?:please )?(?:never|always|stop|stick to))\b"
_GO_AHEAD = (
    rf"(?i){_FILLER}(?:let.?s )?(?:$|(?:yes|continue|proceed|go ahead|run|commit|push|create|approved?|looks good"
    r"|bump|merge|release|publish|deploy|tag|ship|delete|retry|apply|start)\b)"
)
_ASKS_LEAVE = (
    r"(?i)(?:^|[.!?:] )(?:(?:are you )?ready (?:for|to)|ok(?:ay)? to|(?:(?:shall|should|can|may) (?:i|we) )?"
    r"(?:proceed|continue|go ahead))\b"
)
"""A question whose answer lets one step go ahead, and is spent once that step is done."""
_POINTS_AWAY = (
    r"(?i)\b(?:go with|do|pick|take|option) #?\d\b|\bdo (?:the|that|this) (?:\w+ )?(?:thing|one)\b"
    r"|\bthe (?:former|latter)\b"
)
"""Words for something that only the turn before explains."""
_PASTED_LINE = (
    r"\s*(?:[>|<{\[$❯⏺⎿●│\"+@]|//|\d+[:→\t]|\d{4}[-/]\d\d|\S+:\d+|(?i:error|warning|fatal|hint|note)\S*: )|\t| {4}"
)
_PLAIN_WORDS = frozenset(
    """about actually add again all also always and any anything are avoid before but can change changes check code
    could don dont ever file files first fix for from going have here into just keep let lets make more need never not
    now okay only please prefer run should stop sure that the them then there they thing this use want when will with
    without would yeah yes yet you your""".split()
)


class Instruction(NamedTuple):
    words: str
    kind: str
    """The kind of the message, which is empty for a prompt."""
    context: str
    """What was refused or asked."""
    is_firm: bool
    """Whether it is a rule or may change one. A preference or an answer gives way to those when room is short."""


def standing(said: Iterable[Message]) -> list[Instruction]:
    """The standing instructions in a person's messages, oldest first. One that was repeated has its last place.

    The last short remark on the subject of a rule is kept too, since "commit it" may have lifted "don't commit".
    """
    messages = list(said)
    typed = [list(_typed_sentences(message["text"])) for message in messages]
    chosen = [set(_instructing(message, sentences)) for message, sentences in zip(messages, typed, strict=True)]
    firm = {position for position, message in enumerate(messages) if _is_firm(message, chosen[position])}
    for position in sorted(firm):
        for rule in sorted(chosen[position]):
            if later := _last_word_on(rule, typed, position + 1):
                chosen[later.position].add(later.sentence)
                firm.add(later.position)
    found: dict[str, Instruction] = {}
    subjects_of_rules: set[str] = set()
    for position, message in enumerate(messages):
        if words := _joined(typed[position], chosen[position]):
            is_firm = position in firm or not subjects_of_rules.isdisjoint(_stems(words))
            if position in firm:
                subjects_of_rules |= _stems(words)
            context = message.get("context", "")
            key = f"{words.lower()} {context}"
            found.pop(key, None)
            found[key] = Instruction(words, message.get("kind", ""), context, is_firm)
    return list(found.values())


def _typed_sentences(text: str) -> Iterator[str]:
    """A message's sentences, without code, logs, quotations and any document that was pasted under a heading."""
    text = compiled(r"(?s)```.*?(?:```|$)").sub("\n", wrappers.real_prompt(text))
    if len(text) > _LONGEST_TYPED:
        document = compiled(r"(?m)^(?:#{1,4} |<[\w-]+>)").search(text)
        paragraphs = text[: document.start() if document else None].strip().split("\n\n")
        ends = dict.fromkeys([paragraphs[0], paragraphs[-1]])
        text = "\n".join(paragraph for paragraph in ends if len(paragraph) <= _LONGEST_TYPED)
    for line in text.split("\n"):
        if not compiled(_PASTED_LINE).match(line):
            line = compiled(r"^(?:[-*•]|\d{1,2}[.)]|/[\w:-]+) +").sub("", one_line(line))
            for sentence in prose.sentences(line):
                yield from compiled(r"(?<=\w\w\w[.!?]) (?=[a-z])").split(sentence)  # People seldom type capitals.


def _instructing(message: Message, sentences: list[str]) -> list[str]:
    statements = [sentence for sentence in sentences if _is_statement(sentence)]
    if not compiled(_CHANGE_OF_MIND).search(message["text"]) and message.get("kind") != "goal":
        statements = [sentence for sentence in statements if not compiled(_POINTS_AWAY).search(sentence)]
    kind = message.get("kind")
    is_short = len(message["text"]) <= _LONGEST_SENTENCE
    is_approval = compiled(_GO_AHEAD).match(message["text"]) or compiled(_ASKS_LEAVE).search(message.get("context", ""))
    is_choice = kind == "answer" and is_short and not is_approval
    if kind == "goal" or (is_choice and statements == sentences):
        return statements
    cues = (_RULE, _PREFERENCE, _CHANGE_OF_MIND, _POLITE_RULE)
    found = [sentence for sentence in statements if any(compiled(cue).search(_unquoted(sentence)) for cue in cues)]
    if kind == "refusal" and is_short and (found or compiled(r"(?i)^no\b|\binstead\b").search(message["text"])):
        return statements
    # A rule such as "Don't do that." means nothing without the sentences around it.
    return statements if is_short and any(len(_stems(sentence)) < 2 for sentence in found) else found


def _is_statement(sentence: str) -> bool:
    is_question = compiled(_QUESTION).match(sentence) and not compiled(_POLITE_RULE).search(sentence)
    return len(sentence) <= _LONGEST_SENTENCE and not is_question


def _unquoted(sentence: str) -> str:
    return re.sub(r'"[^"]*"|`[^`]*`|“[^”]*”', "X", sentence)


def _is_firm(message: Message, sentences: set[str]) -> bool:
    cues = (_RULE, _CHANGE_OF_MIND, _POLITE_RULE)
    return message.get("kind") == "goal" or any(compiled(cue).search(text) for cue in cues for text in sentences)


def _stems(text: str) -> set[str]:
    words = compiled(r"[^\W\d_]{3,}").findall(text.lower())
    return {word.removesuffix("s")[:_STEM] for word in words if word not in _PLAIN_WORDS}


class _Place(NamedTuple):
    position: int
    sentence: str


def _last_word_on(rule: str, typed: list[list[str]], start: int) -> _Place | None:
    """The last short sentence from `start` on that asks for what a rule forbids, or shares most of its words."""
    forbidden = compiled(rf"(?i)\b{_PROHIBITION}(\w+)").search(rule)
    verb = forbidden[1] if forbidden and _stems(forbidden[1]) else None
    asks_for_it = rf"(?i){_CLAUSE_START}(?:(?:let.?s|you can|you may|go ahead and|can you|can we) )?{verb}\b"
    subject = _stems(rule)
    for position in reversed(range(start, len(typed))):
        for sentence in reversed(typed[position]):
            if len(sentence) > _LONGEST_FOLLOW_UP:
                continue
            is_about_it = _is_statement(sentence) and 2 * len(subject & _stems(sentence)) > len(subject)
            if is_about_it or (verb and compiled(asks_for_it).search(sentence)):
                return _Place(position, sentence)
    return None


def _joined(sentences: list[str], chosen: set[str]) -> str:
    """The chosen sentences in their order, with an ellipsis where others stood between them."""
    parts: list[str] = []
    last = None
    for position, sentence in enumerate(sentences):
        if sentence in chosen and sentence not in parts:
            if last is not None and position > last + 1:
                parts.append("…")
            elif parts and parts[-1][-1].isalnum():
                parts.append("/")  # They were separate lines.
            parts.append(sentence)
            last = position
    return " ".join(parts)
