"""The connected accounts. accounts.json names them and holds nothing secret."""

import json
import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, get_args

from mailward.auth.vault import Vault, Where
from mailward.errors import AuthFailed, Invalid, Unavailable
from mailward.home import Home

Via = Literal["api", "hosted", "imap"]
_FORMAT = 1
_DATA_KEY = "data_key"


class Damaged(Invalid):
    """accounts.json is beyond reading, by this version or any other."""


class SignedOut(AuthFailed):
    """The account is known, and its owner has removed its token."""


@dataclass(frozen=True)
class Account:
    address: str
    via: Via
    scopes: frozenset[str] | None = None  # None: a password login, which has no scopes
    host: str = ""
    port: int = 0
    tls: bool = True
    gmail: bool | None = None  # the IMAP server has Gmail's extensions; None: not yet known
    drafts_folder: str = ""  # left out, the folder that the IMAP server flags for drafts
    # `Accounts.save` fills in the rest.
    kept_in: Where = "file"
    entry: str = ""  # names the secret; random, so two state folders never share a keychain entry
    login: str = ""  # new at each sign-in, so that a running server notices

    @property
    def connect_command(self) -> str:
        """What signs this account in again, the same way."""
        command = f"mailward connect --via {self.via} --address {self.address}"
        if self.via == "imap":
            command += f" --host {self.host} --port {self.port}" + ("" if self.tls else " --no-tls")
        return command


class Accounts:
    """`list` and `get` are cheap. The other methods may block on the keychain."""

    def __init__(self, home: Home) -> None:
        self._home = home

    def get(self, address: str) -> Account:
        if account := self.find(address):
            return account
        raise AuthFailed(f"{address} is not connected.", "Run `mailward connect` in a terminal.")

    def find(self, address: str) -> Account | None:
        return self._read().get(address.strip().lower())

    def secret(self, address: str) -> dict[str, str]:
        """`password` for IMAP; otherwise `refresh_token`, `client_id` and `client_secret`."""
        secret = {key: value for key, value in self._kept(address).items() if key != _DATA_KEY}
        if not secret:
            account = self.get(address)
            raise SignedOut(
                f"{account.address} is signed out.",
                f"Run `{account.connect_command}` in a terminal.",
            )
        return secret

    def data_key(self, address: str) -> bytes:
        """Encrypts what is stored about the account. It outlives a new sign-in."""
        return bytes.fromhex(self._kept(address)[_DATA_KEY])

    def save(self, account: Account, secret: Mapping[str, str], where: Where) -> Account:
        address = account.address.strip().lower()
        with self._locked() as accounts:
            old = accounts.get(address)
            key = None
            if old:
                # A keychain that is gone must not stop the move to a file.
                with suppress(*([Unavailable] if old.kept_in != where else [])):
                    key = self._vault(old).read(old.entry).get(_DATA_KEY)
            saved = accounts[address] = replace(
                account,
                address=address,
                kept_in=where,
                entry=old.entry if old else secrets.token_hex(8),
                login=secrets.token_hex(8),
            )
            self._vault(saved).write(
                saved.entry, {**secret, _DATA_KEY: key or secrets.token_hex(32)}
            )
            self._write(accounts.values())
            if old and old.kept_in != where:
                with suppress(Unavailable):
                    self._vault(old).delete(old.entry)
        return saved

    def renew(self, account: Account, scopes: frozenset[str] | None, refresh_token: str) -> None:
        """Keep what a refresh changed, unless the account has been signed in anew meanwhile."""
        with self._locked() as accounts:
            now = accounts.get(account.address)
            if not now or now.login != account.login:
                return
            if refresh_token:
                kept = self._kept(now.address)
                self._vault(now).write(now.entry, {**kept, "refresh_token": refresh_token})
            if scopes != now.scopes:
                accounts[now.address] = replace(now, scopes=scopes)
                self._write(accounts.values())

    def sign_out(self, account: Account) -> None:
        """Forget the token or password alone: what is stored about the account stays readable."""
        self.save(account, {}, account.kept_in)

    def remove(self, address: str) -> bool:
        """False when the account is gone but its secret could not be deleted."""
        with self._locked() as accounts:
            account = accounts.pop(self.get(address).address)
            try:
                self._vault(account).delete(account.entry)
            except Unavailable:
                return False
            finally:
                self._write(accounts.values())
        return True

    def _vault(self, account: Account) -> Vault:
        return Vault(self._home, account.kept_in)

    def _kept(self, address: str) -> dict[str, str]:
        account = self.get(address)
        kept = self._vault(account).read(account.entry)
        if _DATA_KEY not in kept:
            raise AuthFailed(
                f"The login of {account.address} is missing from its {account.kept_in}.",
                f"Run `{account.connect_command}` in a terminal.",
            )
        return kept

    def _read(self) -> dict[str, Account]:
        file = self._home.accounts
        try:
            document = json.loads(file.read_text(encoding="utf-8-sig"))
            if document["version"] > _FORMAT:
                raise Invalid(f"{file} was written by a newer Mailward.", "Upgrade Mailward.")
            return {each.address: each for each in map(_account, document["accounts"])}
        except FileNotFoundError:
            return {}
        except OSError as error:
            raise Unavailable(
                f"{file} cannot be read: {error.strerror}.", "Check its owner and mode."
            ) from None
        except (ValueError, KeyError, TypeError, AttributeError):
            raise Damaged(
                f"{file} is damaged.", "Delete it and run `mailward connect` again."
            ) from None

    def _write(self, accounts: Iterable[Account]) -> None:
        document = {"version": _FORMAT, "accounts": [asdict(each) for each in accounts]}
        self._home.write(self._home.accounts, json.dumps(document, indent=2, default=sorted) + "\n")

    @contextmanager
    def _locked(self) -> Iterator[dict[str, Account]]:
        with self._home.lock(self._home.accounts):
            yield self._read()

    def list(self) -> list[Account]:
        """In the order in which they were first connected."""
        return [*self._read().values()]


def _account(fields: dict[str, Any]) -> Account:
    account = Account(**fields)
    if (
        account.via not in get_args(Via)
        or account.kept_in not in get_args(Where)
        or not account.entry.isalnum()
    ):
        raise ValueError
    scopes = None if account.via == "imap" else frozenset(fields["scopes"])
    return replace(account, address=account.address.strip().lower(), scopes=scopes)
