"""Turn what a model said into an object of the schema."""

from __future__ import annotations

import re

from callimachus.core import Json
from callimachus.distill.engines.contract import BadReply, json_or_none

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
    """Find the JSON object in a model's answer and check it against the schema.

    Only the top level is checked, so that one bad item need not cost the caller all the others.
    """
    data = _object_in(text)
    if data is None:
        raise BadReply(f"the answer from {label} is {'not a JSON object' if text.strip() else 'empty'}", _REMEDY)
    for name in schema.get("required", ()):
        if name not in data:
            raise BadReply(f"the answer from {label} lacks {name!r}", _REMEDY)
        wanted = schema.get("properties", {}).get(name, {}).get("type", list(_TYPES))
        kinds = [wanted] if isinstance(wanted, str) else wanted
        if not any(type(data[name]) in _TYPES[kind] for kind in kinds):
            raise BadReply(f"in the answer from {label}, {name!r} is no {' or '.join(kinds)}", _REMEDY)
    return data


def _object_in(text: str) -> Json | None:
    """The JSON object in a text.

    Where no schema is enforced, models may think aloud first or put it in a code fence.
    """
    said = text.partition("</think>")[2] or text
    fenced = re.search(r"(?s)```(?:json)?(.*)```", said)
    for candidate in (text, said, fenced[1] if fenced else ""):
        if isinstance(data := json_or_none(candidate), dict):
            return data
    return None
