"""Access tokens that refresh by themselves.

They live in memory only: one lasts an hour, and may be too long for a Windows credential.
"""

from collections.abc import Callable
from typing import Protocol, TypeVar

import anyio
import anyio.to_thread

from mailward import clock
from mailward.auth import oauth
from mailward.auth.accounts import Account, Accounts
from mailward.errors import AuthFailed, MailwardError, Unavailable

T = TypeVar("T")
_KEYCHAIN_SECONDS = 30
_EARLY_SECONDS = 120


class TokenSource(Protocol):
    async def access_token(self) -> str: ...

    async def replace(self, rejected: str) -> str:
        """Return a token other than the one that Google has just answered with 401."""

    async def close(self) -> None: ...


class Tokens(TokenSource):
    def __init__(self, accounts: Accounts, address: str) -> None:
        self._accounts = accounts
        self._address = address
        self._flight = anyio.Lock()
        self._token = ""
        self._good_until = 0.0
        self._account: Account | None = None  # whose login the token, or the failure, came from
        self._failure: MailwardError | None = None

    async def access_token(self) -> str:
        earlier_failure = self._failure
        async with self._flight:
            account = self._accounts.get(self._address)
            self._notice_new_login(account)
            if self._token and clock.now() < self._good_until:
                return self._token
            # Those who waited share the failure that they waited for; a dead login stays dead.
            if (failure := self._failure) and (failure is not earlier_failure or _is_dead(failure)):
                raise failure.with_traceback(None)
            try:
                await self._refresh(account)
            except MailwardError as error:
                self._failure = error
                raise
            self._failure = None
            return self._token

    async def replace(self, rejected: str) -> str:
        if self._token == rejected:
            self._token = ""
        return await self.access_token()

    async def close(self) -> None:
        self._token = ""

    def _notice_new_login(self, account: Account) -> None:
        known = self._account or account
        if account.via != known.via:
            # Else an account moved to Google's hosted server would go on using the REST API.
            raise AuthFailed(
                f"{account.address} is now connected another way ({account.via}).",
                "Restart the assistant, so that it starts Mailward afresh.",
            )
        if account.login != known.login:
            self._token, self._failure = "", None
        self._account = account

    async def _refresh(self, account: Account) -> None:
        secret = await self._secret()
        try:
            grant = await oauth.refresh(secret, account.connect_command)
        except oauth.Refused:
            tried, secret = secret, await self._secret()
            if secret == tried:
                raise
            # Another process was given a new refresh token while we used the old one.
            grant = await oauth.refresh(secret, account.connect_command)
        rotated = "" if grant.refresh_token == secret["refresh_token"] else grant.refresh_token
        scopes = account.scopes if grant.scopes is None else grant.scopes
        if rotated or scopes != account.scopes:
            with anyio.CancelScope(shield=True):  # a rotated token is given only once
                await off_loop(lambda: self._accounts.renew(account, scopes, rotated))
        self._token = grant.access_token
        # The wall clock, because the monotonic one stops while a laptop sleeps.
        self._good_until = clock.now() + grant.seconds - min(_EARLY_SECONDS, grant.seconds / 2)

    async def _secret(self) -> dict[str, str]:
        return await off_loop(lambda: self._accounts.secret(self._address))


def _is_dead(failure: MailwardError) -> bool:
    return isinstance(failure, oauth.Refused) and failure.reason == "invalid_grant"


async def off_loop(keychain_call: Callable[[], T]) -> T:
    """Run a keychain call in a thread, since it can wait without end to be unlocked."""
    with anyio.move_on_after(_KEYCHAIN_SECONDS):
        return await anyio.to_thread.run_sync(keychain_call, abandon_on_cancel=True)
    raise Unavailable("The system keychain did not answer.", "Unlock it and try again.")
