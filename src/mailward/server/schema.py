"""Writing flat input schemas, and holding arguments to them."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from mailward.errors import Invalid

Schema = dict[str, Any]
Arguments = Mapping[str, Any]

MAX_CHARACTERS = 1_000_000
_KINDS: dict[str, tuple[type, str]] = {
    "string": (str, "text"),
    "integer": (int, "a whole number"),
    "boolean": (bool, "true or false"),
    "array": (list, "a list"),
    "object": (dict, "an object"),
}


def _typed(kind: str, description: str, keywords: Schema) -> Schema:
    return {"type": kind, **({"description": description} if description else {}), **keywords}


def string(description: str = "", **keywords: object) -> Schema:
    return _typed("string", description, keywords)


def integer(description: str = "", **keywords: object) -> Schema:
    return _typed("integer", description, keywords)


def boolean(description: str = "", **keywords: object) -> Schema:
    return _typed("boolean", description, keywords)


def array(items: Schema, description: str = "", **keywords: object) -> Schema:
    return _typed("array", description, {"items": items, **keywords})


def strings(description: str = "", **keywords: object) -> Schema:
    return array(string(), description, **keywords)


def record(properties: Mapping[str, Schema], *required: str) -> Schema:
    schema = {"type": "object", "properties": dict(properties), "additionalProperties": False}
    return schema | ({"required": list(required)} if required else {})


def conform(value: Any, schema: Schema, name: str = "") -> Any:
    """Return the value with its defaults filled in, or raise and name the argument at fault.

    Some clients send lists and numbers as JSON text, and null for what they leave out.
    """
    kind, in_words = _KINDS[schema["type"]]
    if isinstance(value, str) and kind is not str:
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if kind is int and isinstance(value, float) and value.is_integer():
        value = int(value)
    if type(value) is not kind:
        raise _refuse(name, f"should be {in_words}")
    if isinstance(value, dict):
        return _conform_record(value, schema, name)
    _check_limits(value, schema, name)
    if isinstance(value, list):
        return [conform(each, schema["items"], f"{name}[{n}]") for n, each in enumerate(value)]
    return value


def _conform_record(given: Arguments, schema: Schema, name: str) -> Arguments:
    properties, prefix = schema["properties"], f"{name}." if name else ""
    if unknown := [key for key in given if key not in properties]:
        known = f"The arguments are: {', '.join(properties)}." if properties else "It takes none."
        raise Invalid(f"There is no argument {prefix + unknown[0][:80]!r}.", known)
    conformed = {}
    for key, part in properties.items():
        if given.get(key) is not None:
            conformed[key] = conform(given[key], part, prefix + key)
        elif key in schema.get("required", ()):
            raise _refuse(prefix + key, "is required")
        elif "default" in part:
            conformed[key] = part["default"]
    return conformed


def _check_limits(value: Any, schema: Schema, name: str) -> None:
    if "enum" in schema and value not in schema["enum"]:
        raise _refuse(name, f"should be one of: {', '.join(schema['enum'])}")
    size, least, most, unit = value, "minimum", "maximum", ""
    if isinstance(value, str):
        size, least, most, unit = len(value), "minLength", "maxLength", " characters long"
    elif isinstance(value, list):
        size, least, most, unit = len(value), "minItems", "maxItems", " items long"
    if least in schema and size < schema[least]:
        raise _refuse(name, f"should be at least {schema[least]}{unit}")
    if size > (ceiling := schema.get(most, MAX_CHARACTERS if unit else size)):
        raise _refuse(name, f"should be at most {ceiling}{unit}")
    if "pattern" in schema and not re.fullmatch(schema["pattern"], value):
        raise _refuse(name, f"should match {schema['pattern']}")


def _refuse(name: str, fault: str) -> Invalid:
    return Invalid(f"`{name}` {fault}.", "Correct that argument and call again.")
