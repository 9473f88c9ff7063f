"""The `callimachus` command."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Sequence

_HOOK_OPTIONS_FOR_A_PERSON = {"--explain", "--mute", "--unmute", "--help", "-h", "--demo"}


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command with these words, or else the process's own, and return its exit status."""
    gc.set_threshold(100_000)  # Imports and commands make many objects and few cycles.
    given = sys.argv[1:] if argv is None else argv
    words = [word.encode("utf-8", "replace").decode() for word in given]  # A shell may pass bytes that are not text.
    if words[:1] == ["hook"] and _HOOK_OPTIONS_FOR_A_PERSON.isdisjoint(words):
        # A host is calling. Its event is answered, and the process ended, ahead of anything that could fail.
        from callimachus.hosts import hooks

        hooks.run(words[1:])
    from callimachus.cli.dispatch import dispatch

    status = dispatch(words)
    if argv is None:
        gc.freeze()  # Or Python would spend a tenth of a command looking for cycles on its way out.
        if words[:1] == ["search"] and status == 0 and "threading" not in sys.modules:
            os._exit(0)  # All is flushed and closed and nothing else runs, so freeing each object would only take time.
    return status
