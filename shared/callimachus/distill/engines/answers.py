"""Turn what a model said into an object of the schema."""

from __future__ import annotations

import re

from callimachus.core import Json
from callimachus.distill.engines.contract import BadReply, loaded

_TYPES: dict[str, tuple[type, ...]] = {
    "object": (dict,),
    "array": (list,),
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "null": (type(None),),
}
_REMEDY = "try again, or choose a stronger model"


def parse(text: str, schema: Json, label: str) -> Json:
    """Only the top level is checked, so that one bad item need not cost the caller all the others."""
    data = _object_in(text)
    if data is None:
        raise BadReply(f"the answer from {label} is {'not a JSON object' if text.strip() else 'empty'}", f"{_REMEDY}")
    for name in schema.get("required", ()):
        if name not in data:
            raise BadReply(f"the answer from {label} lacks {name!r}", f"{_REMEDY}")
        wanted = schema.get("properties", {}).get(name, {}).get("type", list(_TYPES))
        kinds = [wanted] if isinstance(wanted, str) else wanted
        if not any(type(data[name]) in _TYPES[kind] for kind in kinds):
            raise BadReply(f"in the answer from {label}, {name!r} is no {' or '.join(kinds)}", f"{_REMEDY}")
    return data


def _object_in(text: str) -> Json | None:
    """Where no schema is enforced, models think aloud first or put a code fence around the object."""
    said = text.partition("</think>")[2] or text
    fenced = re.search(r"(?s)```(?:json)?(.*)```", said)
    for candidate in (text, said, fenced[1] if fenced else ""):
        if isinstance(data := loaded(candidate), dict):
            return data
    return None
