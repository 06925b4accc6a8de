"""Writes docs/reference/tools.md from what servers list."""

import json

_OPENING = """\
# Tools

<!-- Written by scripts/tools-doc from the server's own tool list. -->

The descriptions here are the ones that the model reads. It is offered only the tools that its
capabilities, the granted scopes, the way in and the fence let it use. With several accounts, every
tool also takes `account`. Without `bulk-send`, `prepare_send` takes one message.

A result is one JSON object. A failure is `{error, message, hint}`, where `error` is `invalid`,
`not_found`, `not_allowed`, `limit`, `conflict`, `auth` or `unavailable`. Unknown arguments are
refused.
"""
_HINTS = {
    "readOnlyHint": "read-only",
    "destructiveHint": "destructive",
    "idempotentHint": "idempotent",
    "openWorldHint": "open-world",
}
_LIMITS = {
    "enum": "One of {}",
    "default": "Default {}",
    "minimum": "At least {}",
    "maximum": "At most {}",
    "minItems": "Fewest items: {}",
    "maxItems": "Most items: {}",
    "minLength": "Least length: {}",
    "maxLength": "Greatest length: {}",
    "pattern": "Matches {}",
}


def tools_page(everything, by_capability):
    """`everything` is the listing with all capabilities; `by_capability`, with each one alone."""
    tools = everything["tools"]
    overview = [
        (f"[`{tool['name']}`](#{tool['name']})", _needs(tool, by_capability), _hints(tool))
        for tool in tools
    ]
    parts = [_OPENING, _table(("Tool", "Listed with", "Hints to the client"), overview)]
    for tool in tools:
        rows = list(_arguments(tool["inputSchema"]))
        parts += [f"## {tool['name']}\n", tool["description"] + "\n"]
        parts += [_table(("Argument", "Type", "Notes"), rows)] if rows else []
    prompts = [
        (
            f"`{prompt['name']}`",
            ", ".join(f"`{argument['name']}`" for argument in prompt["arguments"]),
            prompt["description"],
        )
        for prompt in everything["prompts"]
    ]
    return "\n".join([*parts, "## Prompts\n", _table(("Prompt", "Arguments", "Job"), prompts)])


def _needs(tool, by_capability):
    enough = [
        f"`{capability}`"
        for capability, listing in by_capability.items()
        if any(each["name"] == tool["name"] for each in listing["tools"])
    ]
    assert enough, f"{tool['name']} needs several capabilities at once, which this page cannot say"
    return "any capability" if len(enough) == len(by_capability) else " or ".join(enough)


def _hints(tool):
    return ", ".join(word for key, word in _HINTS.items() if tool["annotations"][key])


def _arguments(record, prefix=""):
    for name, schema in record.get("properties", {}).items():
        items = schema.get("items", {})
        notes = ["Required"] if name in record.get("required", ()) else []
        notes += [*_notes(schema), *_notes(items)]
        kind = f"list of {items['type']}s" if items else schema["type"]
        yield f"`{prefix}{name}`", kind, " ".join(note.rstrip(".") + "." for note in notes)
        yield from _arguments(items or schema, f"{prefix}{name}{'[]' if items else ''}.")


def _notes(schema):
    if "description" in schema:
        yield schema["description"]
    for key, wording in _LIMITS.items():
        if key in schema:
            values = schema[key] if key == "enum" else [schema[key]]
            yield wording.format(", ".join(map(_code, values)))


def _code(value):
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


def _table(columns, rows):
    lines = [" | ".join(cell.replace("|", r"\|") for cell in row) for row in (columns, *rows)]
    heading, *body = (f"| {line} |\n" for line in lines)
    return heading + "|---" * len(columns) + "|\n" + "".join(body)
