"""Tell the sentences that put work off, and make each one understandable without its conversation.

The patterns are English.
"""

from collections.abc import Iterator

from callimachus.core import compiled
from callimachus.text import words

LONGEST = 300
"""A longer TODO is left out, because it is never cut."""

_OTHER_CHANGE = (
    r"(?:a separate|a later|a future|another|its own) (?:pr|pull request|task|change|ticket|session|day|time)\b"
    r"|the next (?:pr|pull request)\b"
)
_FOLLOW_UP = (
    r"(?:an? (?:\w{1,12} )?)?follow[- ]?up(?: (?:prs?|change|release|work|issue|task))?"
    r"(?= ?(?:[.,;:)—–!]|- |$|since|because|once|when|if|as |so ))"
)
_ELSEWHERE = rf"(?:{_OTHER_CHANGE}|{_FOLLOW_UP})"
_PUTS_OFF = (
    rf"(?i)\b(?:defer(?:red|ring)?|postponed?|parked|left|leave|leaving|saved?|punt(?:ed)?)\b[^.;]{{0,40}}?"
    rf"\b(?:to|for|until|as) (?:{_ELSEWHERE}|(?:a |the )?(?:later|future|next (?:release|pass))\b|v?\d{{1,3}}\.\d|v\d)"
    rf"|\b(?:in|as|for|is|be|that.s) {_ELSEWHERE}"
    r"|\bseparate pr for\b"
    r"|\b(?:out of|outside(?: of)?(?: the)?|beyond the) scope (?:for|of) (?:this|the current|now|(?:the )?initial)\b"
    r"|\bseparate (?:issue|problem) (?:that )?(?:we can|to) \w{1,12} (?:later|after(?:wards)?)[.!]?$"
    r"|\b(?:is|as) (?:\w{1,12} )?future work\b"
)
_PERSON_PUTS_OFF = (
    r"(?i)\b(?:let.?s|we.ll|we will|we can|we should|i.ll|i will|remind me to|need to) "
    r"(?:[^.,;?]{0,60}? )?(?:later(?: on)?|tomorrow|next (?:week|sprint)|in (?:the )?future)(?= ?(?:[.,;:)!(]|$))"
    r"|^(?:(?:not now|no|nah|maybe),? )*later\b[.!]?$"
)
_LATER_HINTS = (
    *("defer", "postpone", "parked", "left", "leav", "save", "punt", "separate", "later", "future", "another"),
    *("its own", "next ", "follow", "scope", "tomorrow"),
)
"""Whatever those two patterns match holds one of these, and looking for them is quicker."""
_NOT_A_DECISION = (
    r"(?i)[?？]|\b(?:want me|would you|up to you|let me|say the word|if you|you can|you could|we could|i can|i could"
    r"|optional(?:ly)?|if (?:needed|desired|necessary)|either|whether"
    r"|maybe(?! later)|no need|doing now|nothing|or (?:in |as )?(?:a|an|later)\b"
    r"|i.m (?!leaving|deferring)\w{2,20}ing|(?:was|were|been|already) (?:fixed|done|added|addressed|merged|handled))\b"
    r"|^(?:committed|pushed|created|opened|fixed|addressed|done)\b"
    # In "log the id so we can trace it later", the work is for now and only its use is for later.
    r"|(?<!,) (?:which|so|so that|in case) (?:we|i) [^.,;]{0,60}\b(?:later|future)\b"
)
_DECLINED = (
    r"(?i)\b(?:nit(?:pick)?s?|marginal|negligible|over-?engineer\w{0,3}|overkill|yagni|(?:purely|just|only) cosmetic"
    r"|(?:little|no) (?:real )?(?:benefit|value|gain)|(?:fine|acceptable|sufficient) as[- ]is"
    r"|not worth(?![^.;]{0,60}\b(?:in this|now|yet|here)\b))\b"
)
_THINKING_ALOUD = r"(?i)(?:now,? )?(?:let me|i.ll (?:also|now)|i.m going to|i (?:also )?need to)\b"
_BARE_LABEL = r"(?i)(?:a )?(?:separate pr|follow[- ]?up) for(?: \S{1,30}){1,4}"
"""An agent's nod to what was agreed, which does not say what is to be done."""
_IN_A_TRACKER = (
    r"\b[A-Z]{2,10}-\d{2,6}\b"
    r"|(?i:\b(?:create|log|file|open|add) (?:an?|the) (?:\w{1,12} ){0,2}(?:issue|ticket)\b)"
)
_FILLER = (
    r"(?i)(?:(?:actually|and|but|so|also|yes|yeah|ok|okay|no(?=,)|nah|hmm|got it|agreed|note(?=:)|never mind)\b"
    r"[,:.!]? (?:[—–-] )?)*"
)
_POINTS_BACK = (
    r"(?i)^(?:this|that|it|these|those|they|both)\b|\b(?:them|here)\b"
    r"|\b(?:this|that|it|these|those|both)(?= (?:in|as|for|to|up|until|later|tomorrow|next|since)\b|[.,!]|$)"
)
_BY_NUMBER = r"(?i)^\W{0,3}(?:(?:issues?|threads?|items?|comments?|options?|bugs?) )?#?\d|\b(?:p[0-3]|option \w)\b"
_OFFER = r"(?i)(?:do you want me to|want me to|would you like me to|should (?:i|we)|shall (?:i|we)) (?:also |now )?"
_EMPTY_WORDS = frozenset(words.STOP_WORDS).union(
    """acknowledged address another back beyond change changes clean come current defer deferred existing fine
    fix follow followup future go good great handle issue issues item items later leave left let lets ll look low minor
    need next now out outside part pr pre pull request rest risk scope separate severity stuff tackle task thing things
    todo up work""".split()
)
"""Words that say how work was put off, and not which work."""


def subject_words(text: str) -> list[str]:
    """The words of a TODO that say which work it is."""
    return [
        word
        for word in words.split(text)
        if len(word) > 1 and not word.isdecimal() and word.lower() not in _EMPTY_WORDS
    ]


def _without_filler(sentence: str) -> str:
    filler = compiled(_FILLER).match(sentence)
    if not filler or not filler.end():
        return sentence
    rest = sentence[filler.end() :]
    return rest[:1].upper() + rest[1:]


def _stands_alone(sentence: str) -> bool:
    """Whether a sentence names its subject, and does so before any "that" which would point to it."""
    sentence = _without_filler(sentence)
    if pointer := compiled(_POINTS_BACK).search(sentence):
        return len(subject_words(sentence[: pointer.start()])) >= 4
    return len(subject_words(sentence)) >= 2 and not compiled(_BY_NUMBER).search(sentence)


def _with_its_subject(sentences: list[str]) -> str:
    """The last sentence, from as far back as it takes to learn what "that" is. It is empty if that is too far."""
    if not _stands_alone(sentences[-1]) and not compiled(_POINTS_BACK).search(_without_filler(sentences[-1])):
        return ""
    if " them " in sentences[-1] and not _stands_alone(sentences[-1]):
        return ""  # One earlier sentence seldom names several things.
    for start in reversed(range(len(sentences))):
        passage = _without_filler(" ".join(sentences[start:]))
        if len(passage) > LONGEST:
            break
        if _stands_alone(sentences[start]):
            return passage
    return ""


def is_declined(text: str) -> bool:
    """Whether work was judged not worth doing at all, which is often called "deferred" out of politeness."""
    return bool(compiled(_DECLINED).search(text))


def _is_agents_aside(passage: str) -> bool:
    is_taken_back = compiled(_THINKING_ALOUD).match(passage) and compiled(r"[.!] (?:Actually|Wait|But)\b").search(
        passage
    )
    return bool(is_taken_back or compiled(_BARE_LABEL).fullmatch(passage))


def puts_off(sentence: str, *, by_person: bool) -> bool:
    """Whether a sentence settles that work is for later. An offer does not, and a tracker's ticket needs no TODO."""
    lowered = sentence.lower()
    if len(sentence) > LONGEST or not any(hint in lowered for hint in _LATER_HINTS):
        return False
    says_later = compiled(_PUTS_OFF).search(sentence) or (by_person and compiled(_PERSON_PUTS_OFF).search(sentence))
    if not says_later:
        return False
    return not compiled(_NOT_A_DECISION).search(sentence) and not compiled(_IN_A_TRACKER).search(sentence)


def in_paragraph(sentences: list[str], *, by_person: bool) -> Iterator[str]:
    """Each deferral of a paragraph. It is empty if the paragraph does not name the work."""
    for position, sentence in enumerate(sentences):
        if puts_off(sentence, by_person=by_person):
            passage = _with_its_subject(sentences[: position + 1])
            if by_person or not (is_declined(passage) or _is_agents_aside(passage)):
                yield passage


def proposed_work(sentences: list[str]) -> str:
    """The work that a paragraph's closing question proposes, which the person may then put off. It is empty if the
    question leaves a choice between two pieces of work, or does not name any."""
    if not sentences or not (offer := compiled(_OFFER).match(sentences[-1])) or not sentences[-1].endswith("?"):
        return ""
    work, _, other_choice = sentences[-1][offer.end() : -1].partition(" or ")
    if other_choice and not compiled(r"(?i)\b(?:later|defer|leave|follow.?up|separate)\b").search(other_choice):
        return ""
    work = work.removesuffix(",").removesuffix(" now")
    if _stands_alone(work) and not compiled(r"(?i)\b(?:this|that|it|these|those|them)\b").search(work):
        found = f"{work[0].upper()}{work[1:]}."
    elif len(sentences) > 1 and _stands_alone(sentences[-2]):
        found = f"Left for later: {_without_filler(sentences[-2])}"
    else:
        return ""
    return found if len(found) <= LONGEST else ""
