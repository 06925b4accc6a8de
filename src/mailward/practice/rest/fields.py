"""Trim a reply as Google does: to its `fields` mask, and without empty lists."""

import re
from typing import Any

from mailward.practice.errors import Refusal

Mask = dict[str, "Mask"]
"""The fields to keep; an empty mask keeps everything below it."""


def parse_mask(text: str) -> Mask:
    root: Mask = {}
    groups, current = [root], root
    for token in re.findall(r"[(),]|[^(),/\s]+", text):
        if token == "(":
            groups.append(current)
        elif token == ")":
            groups.pop()
            if not groups:
                break
        elif token == ",":
            current = groups[-1]
        else:
            current = current.setdefault(token, {})
    if len(groups) != 1:
        raise Refusal(400, f"Invalid field selection {text}", "invalidParameter")
    return root


def trim(value: Any, mask: Mask) -> Any:
    if isinstance(value, list):
        return [trim(item, mask) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: trim(item, mask.get(key) or mask.get("*", {}))
        for key, item in value.items()
        if item is not None and item != [] and (not mask or key in mask or "*" in mask)
    }
