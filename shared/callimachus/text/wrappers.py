"""Tell a launcher's preamble from the prompt that follows it. This needs only the standard library.

A wrapper is a tagged block at the start of a prompt. A few are known by their wording. The others are learned: a block
is a wrapper if most of its phrases also open several other threads under the same tag. Comparing phrases lets the paths
and names in it vary. The sentence with which `resume` hands a thread over is a wrapper too.
"""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any, NamedTuple
from zlib import crc32

from callimachus.core import compiled
from callimachus.text.frame import HANDOVER

Learned = Mapping[str, frozenset[int]]
"""For each tag, the phrases that open many threads under it."""

META_KEY = "wrappers"
_MANY_THREADS = 3
_ALIKE = 0.6
"""The share of a block's phrases that must be common."""
_FEWEST_PHRASES = 4
_MOST_BLOCKS = 8
_COMPARED_CHARACTERS = 2000

_OPENING_TAG = r"\s*<([A-Za-z][\w:.-]{1,60})(?:\s[^<>]{0,500})?>"
_OPENING_BRACKET = r"\s*\[([A-Za-z][\w .-]{1,60})\]"
_KNOWN_TAG = r"system[_-]instructions?"
_KNOWN_WORDING = r"\s*(?:You are working inside\b|The user has attached\b)"
_INTRODUCTION = (
    r"\s*(?:#.*\s+)?You(?: are|'re| were| have been) (?:currently )?"
    r"(?:(?:running|operating|working|executing) (?:inside|within|under)(?: of)?|running in|(?:launched|started) by)"
    r" (?:the )?[A-Z]"
)
"""How a launcher tells the agent its own name."""
_PROGRAMS_WORDS = frozenset(
    """agent bootstrap context env environment harness host ide injected instruction instructions launcher meta metadata
    orchestrator preamble reminder runner runtime sandbox session system workspace worktree""".split()
)
"""A tag with one of these in its name is likely to be a program's."""
_PERSONS_WORDS = frozenset(
    """code diff doc document error errors example exception file html input issue log logs message output paste pasted
    pre query question quote request schema script snippet sql stack stacktrace stderr stdout style svg table task
    template trace traceback xml""".split()
)
"""A tag with one of these, and none of the others, holds what a person asked or pasted."""


class Block(NamedTuple):
    tag: str
    body: str
    end: int
    """Where the text after it begins."""


class Likeness(NamedTuple):
    """What a block is compared by."""

    tag: str
    phrases: frozenset[int]
    """A checksum of each pair of neighbouring words."""

    def is_common(self, learned: Learned) -> bool:
        """Whether a block like this opens many threads."""
        shared = len(self.phrases.intersection(learned.get(self.tag, ())))
        return shared >= max(_FEWEST_PHRASES, _ALIKE * len(self.phrases))


def real_prompt(text: str, db: Any = None) -> str:
    """A prompt without its wrappers, which is empty if it has nothing else.

    With `db`, an open index, the wrappers that were learned from the history go too.
    """
    if not may_be_wrapped(text):
        return text
    return text[prompt_start(text, {} if db is None else learned_in(db)) :]


def learned_in(db: Any) -> Learned:
    """What an open index has learned."""
    saved = db.execute("SELECT value FROM meta WHERE key = ?", (META_KEY,)).fetchone()
    return {tag: frozenset(phrases) for tag, phrases in json.loads(saved[0]).items()} if saved else {}


def opening_blocks(text: str) -> list[Block]:
    """The tagged blocks that a text begins with, whoever wrote them. One that is never closed is not a block."""
    blocks: list[Block] = []
    position = 0
    while len(blocks) < _MOST_BLOCKS:
        if opening := compiled(_OPENING_TAG).match(text, position):
            closing = f"</{opening[1]}>"
        elif opening := compiled(_OPENING_BRACKET).match(text, position):
            closing = f"[/{opening[1]}]"
        else:
            break
        body_end = text.find(closing, opening.end())
        if body_end < 0:
            break
        position = len(text) - len(text[body_end + len(closing) :].lstrip())
        blocks.append(Block(opening[1].lower(), text[opening.end() : body_end], position))
    return blocks


def starts_with_tag(text: str) -> bool:
    """Whether a text begins with a block, or with a tag in angle brackets that is never closed."""
    return bool(compiled(_OPENING_TAG).match(text) or opening_blocks(text))


def may_be_wrapped(prompt: str) -> bool:
    """Whether a prompt begins with something that may not be the person's."""
    return starts_with_tag(prompt) or prompt.lstrip().startswith(HANDOVER)


def prompt_start(text: str, learned: Learned) -> int:
    """Where the person's words begin. It is the length of the text if there are none."""
    if text.lstrip().startswith(HANDOVER):
        return len(text) - len(text.lstrip().removeprefix(HANDOVER).lstrip())
    start = 0
    for block in opening_blocks(text):
        is_introduction = block.end < len(text) and _introduces_a_launcher(block)
        if not is_introduction and not _is_known(block, follows_wrapper=start > 0):
            likeness = likeness_of(block)
            if not likeness or not likeness.is_common(learned):
                break
            if block.end == len(text) and not _has_programs_tag(block):
                break  # Someone's own template, which holds their whole request.
        start = block.end
    return start


def likeness_of(block: Block) -> Likeness | None:
    """What to compare a block by. None if it is known already, or is a person's however often it comes."""
    if _is_known(block, follows_wrapper=False):
        return None
    body = block.body[:_COMPARED_CHARACTERS].lower()
    if not _has_programs_tag(block) and (_tag_words(block) & _PERSONS_WORDS or not _is_prose(body)):
        return None
    words = [word for token in body.split() if not _varies(token) for word in compiled(r"[^\W\d_]+").findall(token)]
    phrases = frozenset(crc32(f"{one} {other}".encode()) for one, other in pairwise(words))
    return Likeness(block.tag, phrases) if len(phrases) >= _FEWEST_PHRASES else None


def learn(threads: Iterable[Iterable[Likeness]]) -> Learned:
    """Find the common phrases, given the blocks of each thread. The order of the threads makes no difference."""
    counts: Counter[tuple[str, int]] = Counter()
    for blocks in threads:
        counts.update({(block.tag, phrase) for block in blocks for phrase in block.phrases})
    common: dict[str, set[int]] = {}
    for (tag, phrase), count in counts.items():
        if count >= _MANY_THREADS:
            common.setdefault(tag, set()).add(phrase)
    return {tag: frozenset(phrases) for tag, phrases in common.items()}


def _is_known(block: Block, *, follows_wrapper: bool) -> bool:
    if not compiled(_KNOWN_TAG).fullmatch(block.tag):
        return False
    return follows_wrapper or bool(compiled(_KNOWN_WORDING).match(block.body))


def _introduces_a_launcher(block: Block) -> bool:
    """People write such a sentence too, but under a plain tag such as `context` or `task`."""
    words = _tag_words(block)
    is_plain = block.tag in ("context", "instruction", "instructions", "role") or words <= _PERSONS_WORDS
    return not is_plain and bool(compiled(_INTRODUCTION).match(block.body))


def _tag_words(block: Block) -> set[str]:
    return set(compiled(r"[a-z]+").findall(block.tag))


def _has_programs_tag(block: Block) -> bool:
    return not _PROGRAMS_WORDS.isdisjoint(_tag_words(block))


def _is_prose(body: str) -> bool:
    """Whether a block is mostly sentences, unlike markup, code or a log."""
    if starts_with_tag(body) and not compiled(r"\byour?\b").search(body):
        return False
    tokens = body.split()
    plain = [token for token in tokens if token.strip(".,:;!?-*()`'\"").replace("'", "").isalpha()]
    return len(plain) >= 0.6 * len(tokens)


def _varies(token: str) -> bool:
    """Whether a token is a path, a number or a made-up name, which differ from one thread to the next."""
    return bool(compiled(r"(?<!<)/|[\\\d@]|\w-\w").search(token)) and "</" not in token
