"""What the index keeps of a usage message, beside its tokens, so that it can be priced."""

from __future__ import annotations

import json

from callimachus.core import Json, Message

_SUMS = ("usage:total", "usage:session")
"""How the id of a whole session's count starts. Its size says nothing of how long any one call's context was."""
_TYPES = {"usd": (int, float), "cache_write_1h": (int,), "speed": (str,), "total_for": (str,), "summed": (bool,)}


def column(message: Message) -> str | None:
    """The column `billing` of a message, as JSON, or None if there is nothing to say."""
    if message["role"] != "usage":
        return None
    given = message.get("billing")
    billing: Json = {}
    if isinstance(given, dict):
        billing = {name: given[name] for name, types in _TYPES.items() if type(given.get(name)) in types}
    if message["id"].startswith(_SUMS):
        billing["summed"] = True
    return json.dumps(billing) if billing else None
