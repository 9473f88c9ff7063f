"""Print the packets for a random sample of the compactions in a home's Claude Code history, for reading.

Usage: python benchmarks/packets.py HOME [SEED] [COUNT]
"""

import random
import sys
from collections import defaultdict
from itertools import zip_longest
from pathlib import Path

from callimachus.hosts.context import packet, page
from callimachus.sources.claude_code.log import ClaudeLog
from callimachus.sources.contract import file_item

SIZE = 2500 * 3 // 4
"""The packet's share of the default `briefing.size`."""


def packets_in(path: Path) -> list[str]:
    """The packet at each compaction of a transcript, from what had been said by then."""
    messages = [
        message
        for message in ClaudeLog.read_end(file_item(str(path)), sys.maxsize).messages.values()
        if not message.get("abandoned") and not message.get("sidechain")
    ]
    return [
        packet.compose(messages[:position], packet.AFTER_COMPACTION, None, SIZE, page.MOST_BYTES)
        for position, message in enumerate(messages)
        if message.get("kind") == "summary"
    ]


def main(home: str, seed: str = "0", count: str = "15") -> None:
    by_folder = defaultdict(list)
    total = 0
    for path in sorted(Path(home).glob(".claude/projects/*/*.jsonl")):
        if b"compact_boundary" in path.read_bytes():
            found = packets_in(path)
            total += len(found)
            by_folder[path.parent.name] += [f"{path.parent.name}/{path.name}\n{text}" for text in found if text]
    spoken = [text for texts in by_folder.values() for text in texts]
    with_words = sum("The user's own words" in text for text in spoken)
    print(
        f"Of {total} compactions, {len(spoken)} get more than the snapshot's line, and {with_words} get instructions."
    )
    chance = random.Random(seed)
    groups = [chance.sample(texts, len(texts)) for texts in by_folder.values()]
    chance.shuffle(groups)
    spread = [text for turn in zip_longest(*groups) for text in turn if text]
    for number, text in enumerate(spread[: int(count)], 1):
        print(f"\n{number}. {text}")


if __name__ == "__main__":
    main(*sys.argv[1:])
