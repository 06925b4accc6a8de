"""The environment variables of gmail-mcp, as settings that never loosen config.toml."""

import logging
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from mailward.config.model import GmailSettings
from mailward.config.source import Table
from mailward.errors import Invalid
from mailward.home import typed_path

_log = logging.getLogger(__name__)
_LIMIT = re.compile(r"\s*0*[1-9][0-9]{0,11}\s*/\s*(day|month)\s*")
# That product's own. The limit on search terms guards masked codes, and no variable lifts it.
_FAMILIES = ("send", "drafts", "modify", "delete", "labels", "filters", "pairing")
_NO_LIMIT = f"{10**12}/day"
_PAIRING_SECONDS = 600


@dataclass(frozen=True)
class Environment:
    defaults: Table  # config.toml beats these, but for a limit, where the lower holds
    restrictions: Table  # these can only tighten, so they beat config.toml
    audit_log: Path | None
    verbose: bool
    remote_images: bool
    pairing_seconds: float

    @classmethod
    def read(cls, pairing: bool) -> Self:
        files = {
            "attach_from": str(_path("ATTACHMENT_DIR") or "~/GmailAttachments"),
            "download_to": str(_path("DOWNLOAD_DIR") or "~/GmailDownloads"),
            "mark_downloads": _value("QUARANTINE") != "false",
        }
        defaults: dict[str, Any] = {"files": files, "limits": _limits()}
        if timeout := _seconds("TIMEOUT_MS"):
            deadline = max(timeout, GmailSettings().deadline_seconds)
            defaults["gmail"] = {"timeout_seconds": timeout, "deadline_seconds": deadline}
        restrictions: dict[str, Any] = {}
        if _is_on("DRY_RUN"):
            restrictions["dry_run"] = True
        if pairing:
            restrictions["send"] = {"pairing": True}
        return cls(
            defaults,
            restrictions,
            audit_log=_path("AUDIT_LOG"),
            verbose=_is_on("AUDIT_LOG_VERBOSE"),
            remote_images=_is_on("EXPORT_REMOTE_IMAGES"),
            pairing_seconds=_seconds("PAIRING_CONFIRM_TIMEOUT_MS") or _PAIRING_SECONDS,
        )


def _value(name: str) -> str:
    return os.environ.get(f"GMAIL_MCP_{name}", "")


def _is_on(name: str) -> bool:
    return _value(name) == "true"


def _path(name: str) -> Path | None:
    if not (text := _value(name).strip()):
        return None
    path = typed_path(text, f"GMAIL_MCP_{name}")
    if not path.is_absolute():
        raise Invalid(f"GMAIL_MCP_{name} is not an absolute path.", "Correct or remove it.")
    return path


def _seconds(name: str) -> float | None:
    text = _value(name).strip()
    if re.fullmatch("0*[1-9][0-9]{0,11}", text):
        return int(text) / 1000
    if text:
        _log.warning("GMAIL_MCP_%s is not a number of milliseconds, so its default holds.", name)
    return None


def _limits() -> dict[str, str]:
    if _is_on("RATE_LIMIT_DISABLE"):
        return dict.fromkeys(_FAMILIES, _NO_LIMIT)
    limits = {}
    for family in _FAMILIES:
        text = _value(f"RATE_LIMIT_{family}")
        windows = [(match := _LIMIT.fullmatch(part)) and match[1] for part in text.split(",")]
        if windows in (["day", "month"], ["month", "day"]):
            limits[family] = text
        elif text:
            _log.warning(
                "GMAIL_MCP_RATE_LIMIT_%s is not like 400/day,6000/month, so its default holds.",
                family,
            )
    return limits
