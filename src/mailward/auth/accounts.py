"""The connected accounts. accounts.json names them and holds nothing secret."""

import asyncio
import json
import secrets
import shlex
import threading
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, get_args

from mailward.auth.vault import Vault, Where
from mailward.errors import AuthFailed, Invalid, Unavailable
from mailward.home import Home

Via = Literal["api", "hosted", "imap"]
_FORMAT = 1
_DATA_KEY = "data_key"
_BRIEF_SECONDS = 2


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
    starttls: bool = False
    username: str = ""  # for IMAP; left out, the address
    imported: bool | None = False  # another server made the login; None: it was not recorded
    # `Accounts.save` fills in the rest.
    kept_in: Where = "file"
    entry: str = ""  # names the secret; random, so two state folders never share a keychain entry
    login: str = ""  # new at each sign-in, so that a running server notices

    @property
    def connect_command(self) -> str:
        """The command that signs this account in again, the same way."""
        command = f"mailward connect --via {self.via} --address {self.address}"
        if self.via == "imap":
            command += f" --host {self.host} --port {self.port}" + ("" if self.tls else " --no-tls")
            command += " --starttls" if self.starttls else ""
            command += f" --username {shlex.quote(self.username)}" if self.username else ""
        return command


class Accounts:
    """Stores accounts and their secrets. Only `list`, `find` and `get` never block."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._keys: dict[str, bytes] = {}  # by login
        self._reads: dict[str, Future[dict[str, str]]] = {}  # the latest of the keychain, by login
        self._unclaimed: set[str] = set()  # logins whose latest read no caller has had yet
        self._reads_lock = threading.Lock()
        self._waits_for_keys = True

    def never_wait_for_keys(self) -> None:
        """Make `data_key` fail, not wait, while a keychain prompt is open. It is for servers.

        The store asks for the key on the event loop and inside transactions, where waiting
        would stop every other call and lock the database.
        """
        self._waits_for_keys = False

    async def load_keys(self, addresses: Iterable[str]) -> None:
        """Fetch data keys from the keychain, so that `data_key` does not wait on the event loop.

        It waits only briefly, and leaves any failure for `data_key` to report.
        """
        reads = []
        for account in filter(None, map(self.find, addresses)):
            if account.kept_in == "keychain" and account.login not in self._keys:
                read, is_new = self._read_keychain(account)
                if is_new:
                    self._unclaimed.add(account.login)
                    reads.append(read)
        if reads:
            await asyncio.to_thread(wait, reads, _BRIEF_SECONDS)

    def get(self, address: str) -> Account:
        if account := self.find(address):
            return account
        raise AuthFailed(f"{address} is not connected.", "Run `mailward connect` in a terminal.")

    def find(self, address: str) -> Account | None:
        return self._read().get(address.strip().lower())

    def secret(self, address: str) -> dict[str, str]:
        """Return `password` for IMAP, else `refresh_token`, `client_id` and `client_secret`."""
        account = self.get(address)
        secret = {key: value for key, value in self._kept(account).items() if key != _DATA_KEY}
        if not secret:
            raise SignedOut(
                f"{account.address} is signed out.",
                f"Run `{account.connect_command}` in a terminal.",
            )
        return secret

    def data_key(self, address: str) -> bytes:
        """Return the key that encrypts the account's stored data. It outlives a new sign-in."""
        account = self.get(address)
        if account.login not in self._keys:
            self._kept(account, patient=self._waits_for_keys)
        return self._keys[account.login]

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
                kept = self._load(now)
                self._vault(now).write(now.entry, {**kept, "refresh_token": refresh_token})
            if scopes != now.scopes:
                accounts[now.address] = replace(now, scopes=scopes)
                self._write(accounts.values())

    def mark_imported(self, address: str) -> None:
        with self._locked() as accounts:
            account = self.get(address)
            accounts[account.address] = replace(account, imported=True)
            self._write(accounts.values())

    def sign_out(self, account: Account) -> None:
        """Forget the token or password alone: what is stored about the account stays readable."""
        self.save(account, {}, account.kept_in)

    def remove(self, address: str) -> bool:
        """Remove the account, and return whether its secret could be deleted too."""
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

    def _kept(self, account: Account, patient: bool = True) -> dict[str, str]:
        if account.kept_in == "file":
            return self._load(account)
        read, is_new = self._read_keychain(account, claim=True)
        try:
            return read.result(None if patient else _BRIEF_SECONDS * is_new)
        except TimeoutError:
            raise Unavailable(
                "The system keychain has not answered. It may be showing a prompt.",
                "Ask the owner to answer it, then try again.",
            ) from None

    def _read_keychain(
        self, account: Account, claim: bool = False
    ) -> tuple[Future[dict[str, str]], bool]:
        """Return a read of the account's entry, and whether this call began it.

        There is one at a time, since each may open a prompt. It goes on if its caller gives up.
        `claim` takes the one that `load_keys` began, even if it has ended.
        """
        with self._reads_lock:
            is_spare = claim and account.login in self._unclaimed
            if claim:
                self._unclaimed.discard(account.login)
            if (read := self._reads.get(account.login)) and (is_spare or not read.done()):
                return read, False
            read = self._reads[account.login] = Future()
            threading.Thread(target=self._load_into, args=(account, read), daemon=True).start()
            return read, True

    def _load_into(self, account: Account, read: Future[dict[str, str]]) -> None:
        try:
            read.set_result(self._load(account))
        except Exception as error:
            read.set_exception(error)

    def _load(self, account: Account) -> dict[str, str]:
        kept = self._vault(account).read(account.entry)
        if _DATA_KEY not in kept:
            raise AuthFailed(
                f"The login of {account.address} is missing from its {account.kept_in}.",
                f"Run `{account.connect_command}` in a terminal.",
            )
        self._keys[account.login] = bytes.fromhex(kept[_DATA_KEY])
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
        """Return the accounts in the order in which they were first connected."""
        return [*self._read().values()]


def _account(fields: dict[str, Any]) -> Account:
    fields.setdefault("imported", None)
    account = Account(**fields)
    if (
        account.via not in get_args(Via)
        or account.kept_in not in get_args(Where)
        or not account.entry.isalnum()
    ):
        raise ValueError
    scopes = None if account.via == "imap" else frozenset(fields["scopes"])
    return replace(account, address=account.address.strip().lower(), scopes=scopes)
