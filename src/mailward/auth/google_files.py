"""Reading the JSON files that Google hands out, and naming the ones given by mistake."""

import json
from pathlib import Path
from typing import Any

from mailward.auth.oauth import CLIENTS_PAGE
from mailward.errors import Invalid
from mailward.home import typed_path

MAX_BYTES = 64 * 1024
CLIENT, TOKEN = "an OAuth client", "a saved login"
_WANTED = {
    CLIENT: f"Create a Desktop client at {CLIENTS_PAGE} and download its JSON.",
    TOKEN: "Give Google's authorized_user JSON, with refresh_token, client_id and client_secret.",
}


def read_file(file: Path) -> bytes:
    try:
        with typed_path(file).open("rb") as stream:
            return stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise Invalid(f"{file} cannot be read: {error.strerror}.", "Check the path.") from None


def parse(content: bytes | str, name: str, wanted: str) -> dict[str, Any]:
    """Return the document if it is of the `wanted` kind. No error quotes it."""
    if len(content) > MAX_BYTES:
        raise Invalid(f"{name} is too large to be {wanted}.", _WANTED[wanted])
    if not content.strip():
        raise Invalid(f"{name} is empty.", _WANTED[wanted])
    try:
        document = json.loads(content)
    except json.JSONDecodeError as error:
        raise Invalid(
            f"{name} is not valid JSON (line {error.lineno}, column {error.colno}).",
            _WANTED[wanted],
        ) from None
    except (ValueError, RecursionError):
        raise Invalid(f"{name} is not JSON text.", _WANTED[wanted]) from None
    kind, advice = _kind(document) if isinstance(document, dict) else ("", "")
    if kind != wanted:
        problem = f"is {kind}, not {wanted}" if kind else f"is not {wanted}"
        raise Invalid(f"{name} {problem}.", f"{advice} {_WANTED[wanted]}".strip())
    return dict(document)


def text_field(document: dict[str, Any], key: str, name: str, wanted: str) -> str:
    value = document.get(key)
    if not isinstance(value, str) or not value.strip():
        raise Invalid(f"{name} has no {key}.", _WANTED[wanted])
    return value.strip()


def read_token_file(file: Path) -> dict[str, str]:
    """Return the secret in an authorized_user file. Its token_uri and scopes are ignored."""
    document = parse(read_file(file), str(file), TOKEN)
    keys = ("refresh_token", "client_id", "client_secret")
    return {key: text_field(document, key, str(file), TOKEN) for key in keys}


def _kind(document: dict[str, Any]) -> tuple[str, str]:
    declared = str(document.get("type", "")).strip().lower()
    if declared in {"service_account", "impersonated_service_account"}:
        return "a service account key", "A service account cannot sign in as you."
    if declared.startswith("external_account"):
        return "a workload identity configuration", ""
    if any(isinstance(document.get(key), dict) for key in ("installed", "web")):
        return CLIENT, "It belongs with --client-file."
    if declared == "authorized_user" or "refresh_token" in document:
        return TOKEN, "It belongs with `mailward connect --token-file`."
    if {"tokens", "refreshToken"} & document.keys():
        return "another Gmail server's token file", "`mailward import` takes those over."
    return "", ""
