"""What to tell someone whose config.toml has one of the usual slips. No advice quotes the file."""

import re
from collections.abc import Iterator
from difflib import get_close_matches

from pydantic import BaseModel

from mailward.config.model import Settings

_SLIPS = {
    r'"[^"]*\\': "Write a Windows path with forward slashes, or in single quotes.",
    r"[“”„‘’]": "Use straight quotes, not the curly ones that a word processor makes.",
    r"[\u00a0\u3000]": "That line holds a special space. Type it again.",
    r'^\s*\[[^"\']*@': 'Put the address in quotes: [accounts."me@example.com"].',
    r"=\s*(True|False|TRUE|FALSE)\b": "Write true and false in lower case.",
    r"=\s*\[?\s*(?!true|false)[^\W\d]|=\s*[~/]": "Put text in double quotes.",
}


def about_syntax(text: str, error: Exception) -> str:
    place = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(place[1]) - 1] if place else ""
    return next((cure for slip, cure in _SLIPS.items() if re.search(slip, line)), "Correct it.")


def about_unknown(key: str) -> str:
    known = list(setting_keys())
    name = key.rpartition(".")[2]
    if name in known:
        return f"Move {name} above this table's heading, to the top of the file."
    elsewhere = [each for each in known if each.rpartition(".")[2] == name]
    if meant := elsewhere or get_close_matches(key.lower(), known, n=1, cutoff=0.75):
        return f"Did you mean {meant[0]}?"
    return "Correct or remove that key."


def setting_keys(table: type[BaseModel] = Settings, prefix: str = "") -> Iterator[str]:
    for name, field in table.model_fields.items():
        key, kind = prefix + (field.alias or name), field.annotation
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            yield from setting_keys(kind, f"{key}.")
        else:
            yield key
