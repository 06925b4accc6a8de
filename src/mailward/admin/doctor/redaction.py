"""Taking out of a finding whatever would identify its owner. Every finding passes through here."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from mailward.admin.doctor.findings import Finding
from mailward.auth.accounts import Account
from mailward.config import Capability
from mailward.home import Home

HIDDEN = "***"
_PUBLIC_HOSTS = frozenset(
    {"gmail.com", "googlemail.com", "imap.gmail.com", "imap.googlemail.com", "127.0.0.1"}
)
_KEYWORDS = frozenset({*Capability, "keychain", "file", "page", "terminal", "client", "phone"})
_ADDRESS = re.compile(r"""[^\s"`<>()\[\],;:@]{1,320}@([^\s"'`<>()\[\],;:@]*\w)""")
_ADDRESS_FLAG = re.compile(r"(--address|--account) [^\s`]+@[^\s`]+")
# As `repr` writes a string: in double quotes only when it holds an apostrophe.
_VALUE = re.compile(r"""(?<!\w)(?:'((?:[^'\\]|\\.)*)'|"(?=\S)[^"]*'[^"]*")(?!\w)""")
_ACCOUNT_TABLE = re.compile(r'accounts\."[^"]*"')
# A job's random id may look like a project's number, and the cure needs it whole.
_JOB_ID = r"(?P<job>(?:the send|mailward [a-z]+) [0-9a-f]{12}\b)"
_GOOGLE_IDENTIFIER = re.compile(_JOB_ID + r"|(?:ya29\.|1//|GOCSPX-)[\w./-]+|\d{9,}[\w.-]*\w|\d{9,}")
_PROFILE = re.compile(r"(?:/home|/Users|[A-Za-z]:\\Users)[/\\][^/\\\s]+")


class Redactor:
    def __init__(
        self,
        home: Home,
        accounts: Sequence[Account] = (),
        labels: Iterable[str] = (),
        files: Iterable[Path] = (),
    ) -> None:
        """`files` are those, outside the state folder, that a finding may name."""
        profile = Path.home()
        state = str(Path("~", ".mailward")) if home.path == profile / ".mailward" else ""
        linked = (form for file in files for form in (file, file.resolve()))
        paths = {file: file.name for file in linked if not file.is_relative_to(profile)}
        paths |= {profile: "~", home.path: state or "$MAILWARD_HOME"}
        self._paths = {
            str(form): name
            for path, name in paths.items()
            for form in (path.resolve(), path)
            if form != form.parent
        }
        self._numbers = {each.address: number for number, each in enumerate(accounts, 1)}
        self._hosts = {each.host for each in accounts} - _PUBLIC_HOSTS - {""}
        self._labels = {form for name in labels for form in (name, *name.split("/")) if form}

    def finding(self, finding: Finding) -> Finding:
        about = finding.about
        if number := self._numbers.get(about):
            about = f"Account {number} ({about})"
        return replace(
            finding,
            about=self.text(about),
            message=self.text(finding.message, finding.quoted),
            cure=self.text(finding.cure, finding.quoted),
        )

    def text(self, text: str, quoted: bool = False) -> str:
        for path in sorted(self._paths, key=len, reverse=True):
            text = text.replace(path, self._paths[path])
        text = _PROFILE.sub("~", text)
        text = _ADDRESS_FLAG.sub(r"\1 YOUR-ADDRESS", text)
        if quoted:
            text = _VALUE.sub(_value, text)
            text = _ACCOUNT_TABLE.sub(_account_table, text)
        text = _ADDRESS.sub(_address, text)
        text = _GOOGLE_IDENTIFIER.sub(lambda match: match["job"] or HIDDEN, text)
        # Only in an error's words: a label named "login" must not garble the checks' own.
        for name in sorted(self._hosts | (self._labels if quoted else set()), key=len)[::-1]:
            text = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", HIDDEN, text, flags=re.IGNORECASE)
        return text


def _address(match: re.Match[str]) -> str:
    """Return a stand-in for an address. A private domain goes too, since it identifies."""
    domain = match[1].lower()
    return f"{match[0][0]}{HIDDEN}@{domain if domain in _PUBLIC_HOSTS else domain[0] + HIDDEN}"


def _value(match: re.Match[str]) -> str:
    """Redact a quoted value, unless it is one of Mailward's keywords or punctuation."""
    is_ours = match[1] in _KEYWORDS or re.fullmatch(r"\W", match[1] or "")
    return match[0] if is_ours else f"'{HIDDEN}'"


def _account_table(match: re.Match[str]) -> str:
    name = match[0].split('"')[1]
    return match[0] if _ADDRESS.fullmatch(name.strip()) else f'accounts."{HIDDEN}"'
