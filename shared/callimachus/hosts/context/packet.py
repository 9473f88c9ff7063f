"""The packet: what a summary drops of a conversation, for the agent that carries it on."""

from callimachus.core import Message
from callimachus.hosts.context import commands_in_use
from callimachus.text import frame, instructions
from callimachus.text.instructions import Instruction
from callimachus.text.redact import redact

AFTER_COMPACTION = "From this conversation, before it was compacted."
HANDED_OVER = "From the conversation that you are carrying on."

_INSTRUCTIONS = "The user's own words, oldest first. They still count, unless the user said otherwise later:"
_COMMANDS = "For reference, the commands that were in use and their last results, latest first:"
_MOST_COMMANDS = 5
_COMMANDS_BEFORE_PREFERENCES = 2
_CONTEXT_SIZE = 110


class _Packet:
    """Takes lines for as long as the whole fits both a number of characters and a number of bytes."""

    def __init__(self, opening: str, size: int, most_bytes: int) -> None:
        self._opening, self._size, self._most_bytes = opening, size, most_bytes
        self.said: dict[int, str] = {}
        self.commands: dict[int, str] = {}
        self.closing: dict[int, str] = {}

    def add(self, part: dict[int, str], position: int, line: str) -> bool:
        """Put a line in its place in one of the parts. False if there is no room for it."""
        part[position] = line
        text = self.text()
        if len(text) > self._size or len(text.encode()) > self._most_bytes:
            del part[position]
        return position in part

    def text(self) -> str:
        lines = []
        for heading, part in ((_INSTRUCTIONS, self.said), (_COMMANDS, self.commands)):
            if part:
                lines += [heading, *(part[position] for position in sorted(part))]
        lines += self.closing.values()
        return frame.framed(lines, self._opening) if lines else ""


def compose(messages: list[Message], opening: str, snapshot: str | None, size: int, most_bytes: int) -> str:
    """The packet for a thread's messages, in its frame. It is empty if there is nothing to say, or no room.

    When room is short the oldest instructions go first, so that none stays without a later one that reverses it.
    """
    packet = _Packet(opening, size, most_bytes)
    said = instructions.standing(_redacted(message) for message in messages if message["role"] == "user")
    newest_first = list(enumerate(said))[::-1]
    commands = [
        f"- `{line}`{' (before later edits)' if is_outdated else ''}: {result}"
        for line, result, is_outdated in commands_in_use.latest_first(messages)[:_MOST_COMMANDS]
    ]
    if snapshot and messages:
        how = f"the tool load_snapshot, or `callimachus snapshots read {snapshot[:8]}`"
        packet.add(packet.closing, 0, f"Snapshot {snapshot[:8]} has the earlier turns: use {how}.")
    has_all_rules = all(packet.add(packet.said, at, _line(one)) for at, one in newest_first if one.is_firm)
    for position, line in enumerate(commands[:_COMMANDS_BEFORE_PREFERENCES]):
        packet.add(packet.commands, position, line)
    for position, instruction in newest_first if has_all_rules else ():
        if not packet.add(packet.said, position, _line(instruction)):
            break
    for position, line in enumerate(commands):
        packet.add(packet.commands, position, line)
    return packet.text()


def _redacted(message: Message) -> Message:
    return {**message, "text": redact(message.get("text", "")), "context": redact(message.get("context", ""))}


def _line(instruction: Instruction) -> str:
    context = frame.one_line(instruction.context, _CONTEXT_SIZE)
    if instruction.kind == "refusal" and context:
        return f'- "{instruction.words}" (refusing {context})'
    if instruction.kind == "answer" and context:
        return f'- "{instruction.words}" (asked: {context})'
    return f'- "{instruction.words}"'
