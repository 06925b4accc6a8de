"""mcp-gmail-reader's variables: an IMAP login, and the one label in reach."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from mailward.admin.migrate.files import read_text
from mailward.errors import Invalid
from mailward.policy.label_names import check_label_name, tidy_label_name
from mailward.providers.imap.login import ImapLogin

ADDRESS, PASSWORD, LABEL = "GMAIL_ADDRESS", "GMAIL_APP_PASSWORD", "GMAIL_LABEL"
_ASSIGNMENT = re.compile(
    r"""\s*(?:export\s+)?(\w+)\s*=\s*(?:"([^"]*)"|'([^']*)'|(.*?))\s*(?:\s#.*)?"""
)


@dataclass(frozen=True)
class ReaderVariables:
    """The environment variables of mcp-gmail-reader. Each may be empty."""

    address: str
    password: str = field(repr=False)
    label: str
    host: str
    port: str
    drafts_folder: str

    @classmethod
    def of(cls, variables: Mapping[str, str]) -> Self:
        names = (ADDRESS, PASSWORD, LABEL, "IMAP_HOST", "IMAP_PORT", "DRAFTS_FOLDER")
        return cls(*(variables.get(name, "").strip() for name in names))

    def login(self) -> ImapLogin:
        """Return the login: always over TLS, and taken for Gmail until shown otherwise."""
        password, port = "".join(self.password.split()), self.port or "993"
        if "@" not in self.address:
            raise _bad(ADDRESS, self.address, "a mail address")
        if not re.fullmatch("[A-Za-z0-9]{16}", password):
            raise _bad(PASSWORD, password, "an app password of 16 letters or digits")
        if not (re.fullmatch("[0-9]{1,5}", port) and 0 < int(port) < 65536):
            raise _bad("IMAP_PORT", port, "a number from 1 to 65535")
        return ImapLogin(
            self.address.lower(),
            password,
            self.host or ImapLogin.host,
            int(port),
            gmail=True,
            drafts_folder=self.drafts_folder,
        )

    def fence(self, configured: str | None) -> str:
        """Return the fence. The variable may supply one, and never moves a configured one."""
        label, configured = tidy_label_name(self.label), tidy_label_name(configured or "")
        if label and configured and label.casefold() != configured.casefold():
            raise Invalid(
                f"{LABEL} names another label than Mailward's own fence does.",
                "Make it agree with --label or config.toml, or unset one of them.",
            )
        if not (fence := configured or label):
            raise Invalid(f"{LABEL} is not set.", "Set it, or give --label.")
        check_label_name(fence)
        return fence


def read_env_file(file: Path) -> dict[str, str]:
    matches = map(_ASSIGNMENT.fullmatch, (read_text(file) or "").splitlines())
    return {each[1]: each[2] or each[3] or each[4] or "" for each in matches if each}


def _bad(name: str, value: str, wanted: str) -> Invalid:
    return Invalid(f"{name} {'is malformed' if value else 'is not set'}.", f"Set it to {wanted}.")
