"""Turns a name that a stranger chose into one that is harmless on every system."""

import re
import unicodedata

from mailward.mail.text import visible

MAX_NAME_BYTES = 120

_FORBIDDEN = re.compile(r'[<>:"/\\|?*]')
_EXTENSION = re.compile(r"(?:\.tar)?\.\w{1,20}\Z", re.ASCII)
# Windows devices, and names that agents, shells and build tools read without being asked.
_SPECIAL_NAME = re.compile(
    r"(?:con|prn|aux|nul|conin\$|conout\$|(?:com|lpt)[\d¹²³]) *(?:\..*)?"
    r"|(?:claude|agents?|gemini|qwen|codex|crush|warp|skill|memory|conventions|instructions|rules"
    r"|guidelines|copilot-instructions|readme)(?:\.\w+)?\.(?:md|txt)|llms\.txt"
    r"|(?:mcp|settings|opencode|package)(?:\.\w+)?\.jsonc?|pyproject\.toml|(?:gnu)?makefile"
    r"|desktop\.ini|autorun\.inf",
    re.IGNORECASE,
)
# Endings that run on a double click, act when their folder is shown, or are read as rules.
_ACTIVE_ENDING = re.compile(
    r"\.(?:exe|com|scr|pif|bat|cmd|ms[ipc]|msix|appx|cpl|dll|hta|jar|jse?|vb[es]|ws[fh]|ps1|reg|lnk"
    r"|url|scf|chm|library-ms|search-ms|command|terminal|desktop|py[wcz]?|pth|mdc"
    r"|sh|bash|appref-ms|application|gadget|settingcontent-ms|xll|(?:file|inet)loc"
    r"|(?:instructions|prompt|agent|chatmode)\.md)\Z",
    re.IGNORECASE,
)


def safe_name(name: str) -> str:
    name = " ".join(unicodedata.normalize("NFC", visible(name)).split())
    name = _FORBIDDEN.sub("_", name).lstrip(".-~ ").rstrip(". ")
    stem, extension = split_extension(name)
    stem = stem.encode()[: MAX_NAME_BYTES - len(extension)].decode(errors="ignore").rstrip(". ")
    name = (stem or "attachment") + extension
    if _SPECIAL_NAME.fullmatch(name):
        name = f"mail-{name}"
    return f"{name}.download" if _ACTIVE_ENDING.search(name) else name


def is_plain_folder_name(name: str) -> bool:
    """Return whether the name is valid everywhere and not hidden, as settings folders are."""
    return safe_name(name) in {name, f"{name}.download"}


def split_extension(name: str) -> tuple[str, str]:
    extension = _EXTENSION.search(name)
    return (name[: extension.start()], extension[0]) if extension else (name, "")
