"""The `callimachus` command."""

from __future__ import annotations

import gc
import sys
from collections.abc import Sequence

_FOR_A_PERSON = {"--explain", "--mute", "--unmute", "--help", "-h", "--demo"}


def main(argv: Sequence[str] | None = None) -> int:
    gc.set_threshold(100_000)  # Imports and commands make many objects and few cycles.
    words = [word.encode("utf-8", "replace").decode() for word in (sys.argv[1:] if argv is None else argv)]
    if words[:1] == ["hook"] and not _FOR_A_PERSON.intersection(words):  # Ahead of anything that could fail.
        from callimachus.hosts import hooks

        hooks.run(words[1:])
    from callimachus.cli.dispatch import dispatch

    status = dispatch(words)
    if argv is None:
        gc.freeze()  # Or Python would spend a tenth of a search looking for cycles on its way out.
    return status
