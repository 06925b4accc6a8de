"""The paired phones, and the pairing that is under way.

A terminal and the daemon meet in one file. The daemon can only add a candidate to an offer that a
terminal has made, and only that terminal turns the candidate into a device.
"""

import hashlib
import hmac
import secrets
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache

from pydantic import TypeAdapter, ValidationError

from mailward import clock
from mailward.errors import Invalid, NotAllowed, NotFound, Unavailable
from mailward.home import Home
from mailward.store import Store

OFFER_SECONDS = 300
_MAX_NAME = 40


@dataclass(frozen=True)
class Passkey:
    id: str  # this and the key are in base64url
    public_key: str
    sign_count: int


@dataclass(frozen=True)
class Device:
    name: str
    host: str  # the passkey works under this name only
    passkey: Passkey
    paired: float
    used: float = 0


@dataclass(frozen=True)
class Offer:
    secret_hash: str
    name: str
    host: str
    expires: float
    candidate: Passkey | None = None
    code: str = ""  # which the candidate's phone shows


@dataclass
class _Stored:
    devices: list[Device] = field(default_factory=list)
    offer: Offer | None = None


class Devices:
    """Reads the file on every call, so that a removal holds at once in every process."""

    def __init__(self, home: Home) -> None:
        self._home = home

    def all(self) -> list[Device]:
        return self._read().devices

    def find(self, passkey_id: str, host: str) -> Device | None:
        return next((d for d in self.all() if (d.passkey.id, d.host) == (passkey_id, host)), None)

    def note_use(self, device: Device, sign_count: int) -> None:
        passkey = replace(device.passkey, sign_count=sign_count)
        with self._editing() as stored:
            stored.devices = [
                replace(each, passkey=passkey, used=clock.now())
                if each.passkey.id == passkey.id
                else each
                for each in stored.devices
            ]

    def remove(self, name: str) -> Device:
        with self._editing() as stored:
            if not (device := _named(stored, name)):
                raise NotFound(f"No phone is named {name!r}.", "`mailward phone list` shows them.")
            stored.devices.remove(device)
        self._log("remove phone", device)
        return device

    def new_name(self, typed: str = "") -> str:
        """Return the name for one more device: the one typed, checked, or else a free one."""
        stored, name = self._read(), " ".join(typed.split())
        if not name:
            names = ["phone", *(f"phone {n}" for n in range(2, len(stored.devices) + 2))]
            return next(each for each in names if not _named(stored, each))
        if len(name) > _MAX_NAME or not name.isprintable():
            raise Invalid(f"A name has at most {_MAX_NAME} printable characters.", "Try another.")
        if _named(stored, name):
            raise Invalid(f"A phone is already named {name!r}.", "Remove it, or use another name.")
        return name

    @contextmanager
    def offering(self, name: str, host: str) -> Iterator[str]:
        """Let one phone register during the block. Give the secret for its link."""
        secret = secrets.token_urlsafe(24)
        with self._editing() as stored:
            stored.offer = Offer(_hash(secret), name, host, clock.now() + OFFER_SECONDS)
        try:
            yield secret
        finally:
            with self._editing() as stored:
                if stored.offer and stored.offer.secret_hash == _hash(secret):
                    stored.offer = None

    def offer(self, secret: str) -> Offer:
        return _live_offer(self._read(), secret)

    def propose(self, secret: str, passkey: Passkey) -> str:
        """Take a phone's new passkey, which uses up the link. Return the code that it must show."""
        code = f"{secrets.randbelow(10**6):06}"
        with self._editing() as stored:
            offer = _live_offer(stored, secret)
            require_unused(offer)
            expires = clock.now() + OFFER_SECONDS
            stored.offer = replace(offer, candidate=passkey, code=code, expires=expires)
        return code

    def confirm(self, secret: str, typed: str) -> Device | None:
        """Pair the candidate if the owner has typed its code."""
        with self._editing() as stored:
            offer = _live_offer(stored, secret)
            if not offer.candidate or "".join(typed.replace("-", " ").split()) != offer.code:
                return None
            device = Device(offer.name, offer.host, offer.candidate, clock.now())
            stored.devices.append(device)
            stored.offer = None
        self._log("pair phone", device)
        return device

    @contextmanager
    def _editing(self) -> Iterator[_Stored]:
        with self._home.lock(self._home.phones):
            yield (stored := self._read())
            self._home.write(self._home.phones, _format().dump_json(stored, indent=2).decode())

    def _read(self) -> _Stored:
        try:
            return _format().validate_json(self._home.phones.read_bytes())
        except FileNotFoundError:
            return _Stored()
        except (OSError, ValidationError):
            raise Unavailable(
                f"{self._home.phones} cannot be read, so no phone is accepted.",
                "Delete it, and run `mailward phone pair` again.",
            ) from None

    def _log(self, action: str, device: Device) -> None:
        """Log a change. It is in force by now, so a damaged database must not raise."""
        store = Store(self._home)
        with closing(store.database), suppress(Unavailable):
            store.audit.record("", action, "ok", subject=device.name)


def require_unused(offer: Offer) -> None:
    if offer.candidate:
        raise NotAllowed("This link has been used.", "Run `mailward phone pair` for a new one.")


@cache
def _format() -> TypeAdapter[_Stored]:
    return TypeAdapter(_Stored)


def _live_offer(stored: _Stored, secret: str) -> Offer:
    offer = stored.offer
    if (
        offer
        and clock.now() < offer.expires
        and hmac.compare_digest(offer.secret_hash, _hash(secret))
    ):
        return offer
    raise NotAllowed("This link is no longer valid.", "Run `mailward phone pair` for a new one.")


def _named(stored: _Stored, name: str) -> Device | None:
    wanted = " ".join(name.split()).casefold()
    return next((each for each in stored.devices if each.name.casefold() == wanted), None)


def _hash(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
