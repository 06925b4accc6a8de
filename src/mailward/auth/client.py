"""The owner's own OAuth client. Mailward ships none."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from mailward.auth import google_files
from mailward.auth.google_files import CLIENT
from mailward.auth.oauth import CLIENTS_PAGE
from mailward.errors import Invalid
from mailward.home import Home

SAVED_CLIENT = "oauth-client.json"
_EXAMPLE = "http://localhost:3000/oauth2callback"


@dataclass(frozen=True)
class Callback:
    """Where Google sends the browser after consent."""

    host: str = "127.0.0.1"
    port: int = 0  # any free one
    path: str = "/oauth/callback"

    @classmethod
    def parse(cls, url: str) -> Self:
        match = re.fullmatch(
            r"http://(127\.0\.0\.1|localhost):([1-9][0-9]{3,4})(/[\w./~-]*)?", url.strip(), re.ASCII
        )
        if not match or not 1024 <= int(match[2]) <= 65535:
            raise Invalid(
                f"{url.strip()!r} is not a loopback address with a port from 1024 to 65535.",
                f"Use one such as {_EXAMPLE}.",
            )
        return cls(match[1], int(match[2]), urlsplit(match[0]).path)

    @property
    def url(self) -> str:
        return f"http://{self.host}:{self.port}{self.path}"


@dataclass(frozen=True)
class OAuthClient:
    id: str
    secret: str = field(repr=False)
    registered: Callback | None = None  # a Web client's; a Desktop client may use any port

    @classmethod
    def from_file(cls, file: Path) -> Self:
        return cls.from_json(google_files.read_file(file), str(file))

    @classmethod
    def from_json(cls, content: bytes | str, name: str) -> Self:
        document = google_files.parse(content, name, CLIENT)
        desktop = isinstance(document.get("installed"), dict)
        fields = document["installed" if desktop else "web"]
        return cls.from_values(
            google_files.text_field(fields, "client_id", name, CLIENT),
            google_files.text_field(fields, "client_secret", name, CLIENT),
            None if desktop else _first_loopback(fields.get("redirect_uris"), name),
        )

    @classmethod
    def from_values(cls, client_id: str, secret: str, registered: Callback | None = None) -> Self:
        client_id, secret = client_id.strip(), secret.strip()
        if not re.fullmatch(r"[\w.-]{1,200}\.apps\.googleusercontent\.com", client_id, re.ASCII):
            raise Invalid(
                "That is not a client ID: one ends in .apps.googleusercontent.com.",
                f"Copy it from {CLIENTS_PAGE}.",
            )
        if not re.fullmatch(r"[!-~]{1,200}", secret):
            raise Invalid(
                "The client secret is missing or malformed.",
                f"Google shows it only once. If it is lost, add a new one at {CLIENTS_PAGE}.",
            )
        return cls(client_id, secret, registered)


def _first_loopback(addresses: object, name: str) -> Callback:
    for address in addresses if isinstance(addresses, list) else ():
        with suppress(Invalid):
            return Callback.parse(str(address))
    raise Invalid(
        f"{name} is a Web client with no loopback redirect address.",
        f"At {CLIENTS_PAGE}, create a Desktop client instead, or add {_EXAMPLE} to this one.",
    )


class SavedClient:
    """The client offered at the next sign-in. Each account keeps its own copy with its token."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._file = home.secrets / SAVED_CLIENT

    def load(self) -> OAuthClient | None:
        return OAuthClient.from_file(self._file) if self._file.exists() else None

    def save(self, client: OAuthClient) -> None:
        fields = {"client_id": client.id, "client_secret": client.secret}
        document: dict[str, object] = {"installed": fields}
        if client.registered:
            document = {"web": {**fields, "redirect_uris": [client.registered.url]}}
        self._home.write(self._file, json.dumps(document))

    def delete(self) -> None:
        self._file.unlink(missing_ok=True)
