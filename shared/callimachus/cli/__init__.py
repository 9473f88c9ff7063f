"""The `callimachus` command."""

from __future__ import annotations

import sys
from collections.abc import Sequence

_FOR_A_PERSON = {"--explain", "--mute", "--unmute", "--help", "-h", "--demo"}


def main(argv: Sequence[str] | None = None) -> int:
    words = [word.encode("utf-8", "replace").decode() for word in (sys.argv[1:] if argv is None else argv)]
    if words[:1] == ["hook"] and not _FOR_A_PERSON.intersection(words):  # Ahead of anything that could fail.
        from callimachus import hooks

        hooks.run(words[1:])
    from callimachus.cli.dispatch import dispatch

    return dispatch(words)
