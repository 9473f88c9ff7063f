"""A type's JSON Schema. msgspec reads the type and the wording is ours, so no version of it changes a schema."""

from __future__ import annotations

from typing import Any

from msgspec import inspect as types

from callimachus.core import Json

_SCALARS: dict[type, str] = {
    types.StrType: "string",
    types.IntType: "integer",
    types.FloatType: "number",
    types.BoolType: "boolean",
    types.NoneType: "null",
}


class Generator:
    """Inner objects are collected in `definitions` and referred to, or with `inline` spelled out where they occur.

    No object is closed, since a later version may add fields.
    """

    def __init__(self, *, inline: bool = False) -> None:
        self.definitions: dict[str, Json] = {}
        self._inline = inline

    def object(self, shape: Any) -> Json:
        """The schema of a TypedDict."""
        info = types.type_info(shape)
        assert isinstance(info, types.TypedDictType), shape
        return self._fields(info)

    def _fields(self, info: types.TypedDictType) -> Json:
        fields = sorted(info.fields, key=lambda field: field.name)
        schema: Json = {"type": "object", "properties": {field.name: self._value(field.type) for field in fields}}
        if required := [field.name for field in fields if field.required]:
            schema["required"] = required
        return schema

    def _value(self, info: types.Type) -> Json:
        match info:
            case types.AnyType():
                return {}
            case types.LiteralType(values=values):  # Not an enum, since a later version may add a value.
                return self._value(types.type_info(type(values[0]))) | {"examples": sorted(values, key=str)}
            case types.ListType(item_type=item):
                return {"type": "array", "items": self._value(item)}
            case types.DictType(value_type=value):
                each = self._value(value)
                return {"type": "object", "additionalProperties": each} if each else {"type": "object"}
            case types.UnionType(types=members):
                return self._either(members)
            case types.TypedDictType():
                return self._fields(info) if self._inline else self._reference(info)
        if type(info) not in _SCALARS:
            raise TypeError(f"{info} has no JSON Schema; use a TypedDict, a list, a dict or a scalar")
        return {"type": _SCALARS[type(info)]}

    def _either(self, members: tuple[types.Type, ...]) -> Json:
        options = sorted(map(self._value, members), key=lambda option: (option == {"type": "null"}, str(option)))
        if all(option.keys() == {"type"} for option in options):
            return {"type": [option["type"] for option in options]}
        return {"anyOf": options}

    def _reference(self, info: types.TypedDictType) -> Json:
        schema, name = self._fields(info), info.cls.__name__
        while self.definitions.setdefault(name, schema) != schema:  # Two modules have a type of this name.
            name += "_"
        return {"$ref": f"#/$defs/{name}"}
