"""Every setting, with its default and its check."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import idna
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    StrictBool,
    StringConstraints,
)

from mailward.errors import Invalid
from mailward.home import typed_path


class Capability(StrEnum):
    READ = "read"
    DRAFT = "draft"
    DOWNLOAD = "download"
    ORGANIZE = "organize"
    SEND = "send"
    BULK_SEND = "bulk-send"
    FILTERS = "filters"
    UNSUBSCRIBE = "unsubscribe"
    DELETE = "delete"


def _capabilities(names: object) -> frozenset[Capability]:
    if not isinstance(names, list | tuple | frozenset):
        raise ValueError('should be a list, such as ["read", "draft"]')
    cleaned = {str(name).strip().lower() for name in names}
    if unknown := cleaned - set(Capability):
        raise ValueError(f"{min(unknown)!r} is not one of: {', '.join(Capability)}")
    return frozenset(map(Capability, cleaned))


def _allowed(names: object) -> frozenset[Capability]:
    allowed = _capabilities(names)
    if Capability.BULK_SEND in allowed and Capability.SEND not in allowed:
        raise ValueError("bulk-send needs send too")
    return allowed


def parse_capabilities(text: str, flag: str = "--allow") -> frozenset[Capability]:
    """Read a comma-separated list. That of `--allow` must be able to stand alone."""
    check = _allowed if flag == "--allow" else _capabilities
    try:
        return check([name for name in text.split(",") if name.strip()] or [""])
    except ValueError as error:
        raise Invalid(f"{flag}: {error}.", f"For example: {flag} read,draft,send") from None


def capability_names(capabilities: Iterable[Capability]) -> list[str]:
    """Return the names in their usual order."""
    return [each.value for each in sorted(capabilities, key=list(Capability).index)]


def flag_overrides(allow: str | None, label: str | None) -> dict[str, object]:
    """Return what `--allow` and `--label` lay over config.toml."""
    overrides: dict[str, object] = {}
    if allow is not None:
        overrides["allow"] = sorted(parse_capabilities(allow))
    if label is not None:
        if not label.strip():
            raise Invalid("--label is empty.", "Name a label, or leave the flag out.")
        overrides["label"] = label
    return overrides


# Each drop-in tool set, with what it may do where config.toml has no `allow`.
TOOL_SETS = {
    "safe-gmail": ["read", "send", "bulk-send"],
    "gmail-mcp": sorted(each.value for each in Capability if each != "unsubscribe"),
    "gmail-reader": ["draft", "organize", "read"],
}


def check_tool_set(name: str) -> None:
    """Raise unless `--tools` knows this name."""
    if name not in (*TOOL_SETS, "mailward"):
        raise Invalid(
            f"--tools knows no set named {name!r}.", f"Use one of {', '.join(TOOL_SETS)}."
        )


@dataclass(frozen=True)
class Limit:
    """A budget over a rolling day and a rolling 30 days. None leaves that window open."""

    day: int | None = None
    month: int | None = None

    def __str__(self) -> str:
        return ", ".join(f"{most}/{span}" for span, most in vars(self).items() if most is not None)


def _limit(text: object) -> Limit:
    windows: dict[str, int] = {}
    for piece in str(text).lower().split(","):
        match = re.fullmatch(r"\s*([0-9]+)\s*/\s*(day|month)\s*", piece)
        if not match or match[2] in windows:
            raise ValueError('should look like "100/day, 2000/month"; either part may stand alone')
        windows[match[2]] = int(match[1])
    return Limit(**windows)


PUBLIC_DOMAINS = frozenset({
    "gmail.com", "googlemail.com", "outlook.com", "hotmail.com", "live.com", "msn.com", "yahoo.com",
    "ymail.com", "aol.com", "icloud.com", "me.com", "mac.com", "mail.com", "proton.me",
    "protonmail.com", "pm.me", "gmx.com", "gmx.de", "gmx.net", "web.de", "yandex.com", "yandex.ru",
    "mail.ru", "qq.com", "163.com", "126.com", "naver.com", "zoho.com", "fastmail.com", "hey.com",
    "tuta.com", "hotmail.co.uk", "yahoo.co.uk",
})  # fmt: skip


def _address_or_domain(text: str) -> str:
    """Normalise to what recipients are compared with: lower case, the domain in punycode."""
    local, _, domain = text.strip().lower().rpartition("@")
    try:
        domain = domain if domain.isascii() else idna.encode(domain, uts46=True).decode()
    except UnicodeError:
        domain = ""
    if not re.fullmatch(r"[a-z0-9_-]+(\.[a-z0-9_-]+)+", domain) or re.search(
        r'[\s@<>,;:"()*\\]', local
    ):
        raise ValueError(f"{text!r} is neither a bare address nor an exact domain")
    return f"{local}@{domain}" if local else domain


def _address(text: str) -> str:
    entry = _address_or_domain(text)
    if "@" not in entry:
        raise ValueError(f"{text!r} is not an address")
    return entry


def _not_public(entry: str) -> str:
    if entry in PUBLIC_DOMAINS:
        raise ValueError(f"anyone can get an address at {entry}; trust single addresses there")
    return entry


def _folder(text: object) -> Path:
    typed = str(text).strip()
    if re.search(r"[\x00-\x1f]", typed):  # in double quotes, C:\temp holds a tab
        raise ValueError("should have forward slashes, or stand in single quotes")
    with suppress(Invalid):
        if (folder := typed_path(typed)).is_absolute():
            return folder
    raise ValueError("should be an absolute path, or start with ~/")


def _keyword(text: object) -> object:
    return text.strip().lower() if isinstance(text, str) else text


def _none_if_false(value: object) -> object:
    return None if value is False else value


def _zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError('should name a time zone, such as "Europe/Lisbon"') from None
    return name


def _origin(text: str) -> str:
    """Normalise to the form in which a browser sends it, since requests are compared with that."""
    typed = text.strip().lower()
    parts = re.fullmatch(r"(?:https://)?([^\s/:@?#]+?)\.?(?::([0-9]{1,5}))?/?", typed)
    if not parts or not 0 < (port := int(parts[2] or 443)) < 65536:
        raise ValueError('should be an HTTPS address with no path, such as "https://pc.example"')
    try:
        host = idna.encode(parts[1], uts46=True).decode()
    except UnicodeError:
        host = ""
    if not host or host.rpartition(".")[2].isdecimal():
        raise ValueError("should have a host name; passkeys do not work with an IP address")
    return f"https://{host}" + ("" if port == 443 else f":{port}")


def _topic(text: str) -> str:
    """Check an ntfy topic's address. No message quotes it, since it may hold a password."""
    with suppress(ValueError):
        url = urlsplit(typed := text.strip().removesuffix("/"))
        named = re.fullmatch(r".*/[-\w]{1,64}", url.path, re.ASCII) and url.port != 0
        plain = not re.search(r"[\s?#]", typed)
        local = url.scheme == "http" and url.hostname in ("localhost", "127.0.0.1")
        secure = url.scheme == "https" or local or (url.scheme == "http" and not url.password)
        if url.hostname and named and plain and secure:
            return typed
    raise ValueError('should look like "https://ntfy.example/TOPIC"; a password needs https')


_Entry = Annotated[str, AfterValidator(_address_or_domain)]
_Address = Annotated[str, AfterValidator(_address)]
_Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
_Limit = Annotated[Limit, PlainValidator(_limit)]
_Folder = Annotated[Path, PlainValidator(_folder)]
_Channel = Annotated[Literal["page", "terminal", "client", "phone"], BeforeValidator(_keyword)]
_Count = Annotated[int, Field(strict=True, ge=0)]
_Positive = Annotated[float, Field(strict=True, gt=0, allow_inf_nan=False)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class ApprovalSettings(_Table):
    channels: Annotated[tuple[_Channel, ...], Field(min_length=1)] = ("page", "terminal")
    wait_seconds: Annotated[float, Field(strict=True, ge=0, le=3600)] = 45
    expires_minutes: Annotated[_Positive, Field(le=7 * 24 * 60)] = 1440
    late_minutes: _Positive = 60
    changes_over: _Count = 500
    trash_over: _Count = 25


class SendSettings(_Table):
    allowed: tuple[_Entry, ...] = ()
    blocked: tuple[_Entry, ...] = ()
    trusted: tuple[Annotated[_Entry, AfterValidator(_not_public)], ...] = ()
    unattended: StrictBool = False
    sender: _Address | None = Field(default=None, alias="from")
    pairing: StrictBool = False
    paired: tuple[_Address, ...] = ()


class LimitSettings(_Table):
    send: _Limit = Limit(100, 2000)
    drafts: _Limit = Limit(300, 3000)
    modify: _Limit = Limit(5000, 50000)
    delete: _Limit = Limit(1000, 10000)
    labels: _Limit = Limit(50, 500)
    filters: _Limit = Limit(20, 200)
    pairing: _Limit = Limit(50, 500)
    search_terms: _Limit = Limit(1000)


class FileSettings(_Table):
    attach_from: _Folder | None = None
    download_to: _Folder = Field(default_factory=lambda: _folder("~/Mailward/Downloads"))
    mark_downloads: StrictBool = True


class GmailSettings(_Table):
    units_per_minute: Annotated[int, Field(strict=True, ge=200)] = 5700
    timeout_seconds: _Positive = 20
    deadline_seconds: _Positive = 40
    backoff_seconds: _Positive = 1


class NotifySettings(_Table):
    ntfy: Annotated[str, AfterValidator(_topic)] | None = Field(default=None, repr=False)


class PhoneSettings(_Table):
    origin: Annotated[str, AfterValidator(_origin)] | None = None
    port: Annotated[int, Field(strict=True, ge=1, le=65535)] = 8766

    @property
    def host(self) -> str:
        """The name to which passkeys belong."""
        return urlsplit(self.origin or "").hostname or ""


class Settings(_Table):
    allow: Annotated[frozenset[Capability], PlainValidator(_allowed)] = frozenset(
        {Capability.READ, Capability.DRAFT}
    )
    # Loading subtracts it from `allow`. An account's list adds to the common one.
    deny: Annotated[frozenset[Capability], PlainValidator(_capabilities)] = frozenset()
    # In an account's table, `false` stands for no fence where the common table has one.
    label: Annotated[_Name | None, BeforeValidator(_none_if_false)] = None
    processed_label: _Name | None = None
    secrets: Annotated[Literal["keychain", "file"], BeforeValidator(_keyword)] = "keychain"
    mask_codes: StrictBool = True
    withhold_from: tuple[_Entry, ...] = ()
    security_senders: tuple[_Entry, ...] = ("accounts.google.com",)
    dry_run: StrictBool = False
    time_zone: Annotated[_Name, AfterValidator(_zone)] | None = None
    approval: ApprovalSettings = Field(default_factory=ApprovalSettings)
    send: SendSettings = Field(default_factory=SendSettings)
    limits: LimitSettings = Field(default_factory=LimitSettings)
    files: FileSettings = Field(default_factory=FileSettings)
    gmail: GmailSettings = Field(default_factory=GmailSettings)
    notify: NotifySettings = Field(default_factory=NotifySettings)
    phone: PhoneSettings = Field(default_factory=PhoneSettings)
    # Written by `mailward import`: by product, a mark of the recipient lists that it took; and for
    # an account, the file of gmail-mcp's that its login came from.
    imported: dict[Literal["safe-gmail", "gmail-mcp", "token_file"], str] = Field(
        default_factory=dict
    )
