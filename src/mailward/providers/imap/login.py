"""What it takes to log in, checked before anything is sent."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

from mailward.auth.network import is_loopback
from mailward.errors import Invalid

_GMAIL_HOSTS = ("imap.gmail.com", "imap.googlemail.com")
_ADDRESS = re.compile(r"[A-Za-z0-9.!#$&'+/=?^_`|~-]+@[A-Za-z0-9.-]+")
_APP_PASSWORD = re.compile(r"\s*[A-Za-z0-9]{4}(\s+[A-Za-z0-9]{4}){3}\s*|\s*[a-z]{16}\s*")


@dataclass(frozen=True)
class ImapLogin:
    """Tidies what a person typed, and raises `Invalid` for what cannot work."""

    address: str
    password: str = field(repr=False)
    host: str = _GMAIL_HOSTS[0]
    port: int = 993
    tls: bool = True
    gmail: bool | None = None  # has Gmail's extensions; left out, it follows from the host name
    drafts_folder: str = ""  # left out, the folder that the server flags as \Drafts
    starttls: bool = False  # TLS begins after the greeting, not before it
    username: str = ""  # left out, the address
    # Instead of `password`: asked at each connection, so a locked keychain cannot stop a server.
    stored_password: Callable[[], str] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        host = self.host.strip().lower()
        tidied = {
            "address": self.address.strip(),
            "password": _as_meant(self.password),
            "host": host,
            "username": self.username.strip(),
            "gmail": host in _GMAIL_HOSTS if self.gmail is None else self.gmail,
            "drafts_folder": self.drafts_folder.strip(),
        }
        for name, value in tidied.items():
            object.__setattr__(self, name, value)
        self._check()

    def with_password(self) -> Self:
        return replace(self, password=self.stored_password()) if self.stored_password else self

    def _check(self) -> None:
        if not _ADDRESS.fullmatch(self.address):
            # Not echoed: what is typed here by mistake is often the password.
            raise Invalid("The address is not a mail address.", "Give it as name@example.com.")
        if not (self.password.strip() or self.stored_password):
            raise Invalid("The password is empty.", "Give the account's app password.")
        if not self.password.isprintable():
            raise Invalid(
                "The password holds a line break or an invisible character.",
                "Copy it again, with nothing around it.",
            )
        if not re.fullmatch(r"[A-Za-z0-9.!#$&'+/=?^_`|~@-]*", self.username):
            raise Invalid(
                "The user name holds a space or another character that IMAP's login cannot carry.",
                "Give it as your provider shows it, or leave it out to use the address.",
            )
        if not re.fullmatch(r"[\w.-]+|[0-9a-f]*:[0-9a-f]*:[0-9a-f:]*", self.host):
            raise Invalid(
                f"{self.host!r} is not a host name.",
                "Give the name alone, such as imap.example.com, and the port separately.",
            )
        if not 0 < self.port < 65536:
            raise Invalid(f"{self.port} is not a port.", "IMAP over TLS is usually on port 993.")
        if self.starttls and not self.tls:
            raise Invalid("--starttls and --no-tls contradict each other.", "Give one of them.")
        if not self.tls and not is_loopback(self.host):
            raise Invalid(
                f"Without TLS the password would travel to {self.host} in the clear.",
                "TLS can be turned off only for a server on this computer.",
            )


@dataclass(frozen=True)
class ServerFound:
    """What `check_login` learnt."""

    gmail: bool  # to be stored, and passed as `ImapLogin.gmail` from then on
    drafts_folder: str  # empty when there is none, and drafts cannot be saved


def _as_meant(password: str) -> str:
    """Remove the spaces from a Google app password. In any other password they count."""
    password = password.removeprefix("\ufeff").rstrip("\r\n")
    return "".join(password.split()) if _APP_PASSWORD.fullmatch(password) else password
