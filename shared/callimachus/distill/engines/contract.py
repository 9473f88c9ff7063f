"""What an engine is given and gives back. Each engine's module has `send(call: ModelCall) -> RawAnswer`."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

from callimachus import core
from callimachus.core import Json
from callimachus.text.frame import one_line
from callimachus.text.redact import redact

_BYTES_A_TOKEN = 3
"""Low for prose, about right for code, hashes and scripts other than Latin."""
_USUAL_ANSWER = 2000
_TOO_LONG = (
    r"(?i)context[ _-](?:length|window|size|limit)|(?:prompt|input) is too long|too many (?:input )?tokens"
    r"|exceeds the maximum number of tokens|request[ _]too[ _]large"
)


class CallFailure(core.Failure):
    """A call that failed.

    `tokens` is what it cost all the same. None means that nobody knows, so the estimate stands.
    """

    def __init__(self, cause: str, remedy: str = "", *, tokens: int | None = 0) -> None:
        super().__init__(cause, remedy)
        self.tokens = tokens


class OverCap(CallFailure):
    """Today's tokens do not cover this call."""


class Unavailable(CallFailure):
    """No model answered, through no fault of the text."""


class BadReply(CallFailure):
    """The model's answer is of no use."""


class TooLong(BadReply):
    """The text does not fit the model's context."""


class CheckedAnswer(NamedTuple):
    """A model's answer that has been checked against the schema."""

    data: Json
    tokens: int
    model: str


class RawAnswer(NamedTuple):
    """What a model said, not yet checked. `tokens` is None where the engine does not count them."""

    text: str
    tokens: int | None = None
    model: str = ""


class Engine(NamedTuple):
    """What we know about one engine. `module` is the one in this package that talks to it."""

    label: str
    module: str
    url: str = ""
    key_variable: str = ""
    """Set for an engine that cannot do without a key."""
    needs: tuple[str, ...] = ()
    takes: tuple[str, ...] = ()
    """Fields of an EngineChoice: those it must have, and those it may have besides."""
    answer_tokens: int = 8000
    """The most that an answer may take, reasoning included."""


class EngineChoice(NamedTuple):
    """The settings under `engine.` that say where calls go."""

    name: str
    model: str = ""
    url: str = ""
    command: Sequence[str] = ()
    key_variable: str = ""


class ModelCall(NamedTuple):
    """One request to a model."""

    system: str
    text: str
    schema: Json
    choice: EngineChoice
    engine: Engine
    timeout: int

    def estimate(self, answer: str | None = None) -> int:
        """Roughly how many tokens the call takes, with this answer or else with one of the usual size."""
        asked = rough_tokens(self.system + self.text + json.dumps(self.schema))
        return asked + (_USUAL_ANSWER if answer is None else rough_tokens(answer))

    def system_with_schema(self) -> str:
        """The system prompt with the schema in it, for servers that take no schema or do not show it to the model."""
        return f"{self.system}\n\nAnswer with one JSON object alone, of this JSON Schema:\n{json.dumps(self.schema)}"

    def messages(self) -> list[Json]:
        """The call as a list of chat messages."""
        return [{"role": "system", "content": self.system_with_schema()}, {"role": "user", "content": self.text}]

    def timed_out(self, tokens: int | None = None) -> Unavailable:
        """The failure for a call that ran out of time."""
        cause = f"{self.engine.label} gave no answer in {self.timeout} s"
        return Unavailable(cause, "try again, choose a faster model or raise engine.timeout", tokens=tokens)

    def too_long(self, tokens: int | None = 0) -> TooLong:
        """The failure for a text that does not fit the model's context."""
        return TooLong(
            f"the text is too long for {self.engine.label}", "use a model with a larger context", tokens=tokens
        )

    def cut_off(self, tokens: int | None) -> BadReply:
        """The failure for an answer that reached its length limit."""
        cause = f"the answer from {self.engine.label} was cut off at its length limit"
        return BadReply(cause, "try again, or choose a model that reasons less or has a larger context", tokens=tokens)

    def refused(self, reason: object, tokens: int | None) -> BadReply:
        """The failure for a text that the model would not answer."""
        cause = f"{self.engine.label} refused to answer ({quoted(reason)})"
        return BadReply(cause, "choose another model for this text", tokens=tokens)


def anthropic_tokens(usage: object) -> int:
    """All the tokens in Anthropic's `usage`, which counts cached input apart from the rest."""
    return sum_of(usage, "input_tokens", "output_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


def rough_tokens(text: str) -> int:
    """Estimate a text's tokens from its size."""
    return len(text.encode("utf-8", "replace")) // _BYTES_A_TOKEN + 1


def says_too_long(complaint: str) -> bool:
    """Whether a provider's error means that the text is too long. They share no code for it, so their words decide."""
    return bool(re.search(_TOO_LONG, complaint))


def quoted(complaint: object) -> str:
    """Another program's words, redacted and shortened to fit in an error of ours."""
    return one_line(redact(str(complaint)), 240) or "no reason given"


def value_at(value: object, *path: str | int) -> object:
    """What lies at a path in JSON of any shape, or None."""
    for step in path:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and isinstance(step, int) and step < len(value):
            value = value[step]
        else:
            return None
    return value


def text_at(value: object, *path: str | int) -> str:
    """The string at a path in JSON of any shape, or an empty one."""
    found = value_at(value, *path)
    return found if isinstance(found, str) else ""


def text_of(content: object) -> str:
    """The text of a message's content, which is a string or a list of blocks. Reasoning blocks are left out."""
    if isinstance(content, list):
        return "".join(text_at(block, "text") for block in content if value_at(block, "type") == "text")
    return text_at(content)


def sum_of(usage: object, *names: str) -> int:
    """Add up the named counts of a JSON object, skipping any that is missing or not a positive number."""
    return sum(number for name in names if isinstance(number := value_at(usage, name), int) and number > 0)


def json_or_none(text: str | bytes) -> object:
    """The JSON in a text, or None."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None
