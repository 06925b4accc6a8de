"""Checks each account's login, scopes and fence, and this computer's clock against Google's."""

import time
from collections.abc import AsyncIterator, Iterator, Sequence
from email.utils import parsedate_to_datetime

from mailward.admin.doctor.findings import Finding, Status
from mailward.admin.guidance import WAYS
from mailward.admin.status import AccountStatus, check
from mailward.auth.accounts import Account
from mailward.auth.google import endpoints, http_client
from mailward.auth.oauth import TIMEOUT_SECONDS
from mailward.config import Settings
from mailward.errors import Invalid, NotFound
from mailward.home import Home
from mailward.policy.capabilities import FULL, MODIFY, READONLY, covers, scopes_to_request

_MAX_SECONDS = 120  # of clock error: the narrowest window in which a lost send is looked for
_METADATA = "https://www.googleapis.com/auth/gmail.metadata"


async def check_login(home: Home, account: Account, settings: Settings) -> AsyncIterator[Finding]:
    status = await check(home, account)
    address, way = account.address, WAYS[account.via].name
    if status.problem and not fence_is_wrong(status):
        yield Finding.of("login", status.problem, address)
    else:
        yield Finding("login", Status.OK, f"It works ({way}; {account.kept_in}).", about=address)
    for finding in _scopes(status, settings):
        yield finding
    yield fence_of(status, "Create the label in Gmail, or correct `label` in config.toml.")


def fence_is_wrong(status: AccountStatus) -> bool:
    """Return whether the check failed on the fence, the only thing that it looks up by name."""
    return bool(status.label) and isinstance(status.problem, NotFound | Invalid)


def fence_of(status: AccountStatus, cure: str) -> Finding:
    address = status.account.address
    if not status.label:
        return Finding("fence", Status.OK, "No fence is set in config.toml.", about=address)
    if status.problem and fence_is_wrong(status):
        if status.account.via == "imap":
            cure += ' In Gmail, "Show in IMAP" must be ticked for it.'
        message = "Its label is not one of this account's own, so the server will not start."
        return Finding("fence", Status.BROKEN, message, cure, address)
    if status.problem or not status.permissions.has_scope(READONLY):
        message = "Its label cannot be looked up without a login that can read."
        return Finding("fence", Status.SKIPPED, message, about=address)
    return Finding("fence", Status.OK, "Its label exists.", about=address)


def _scopes(status: AccountStatus, settings: Settings) -> Iterator[Finding]:
    account, permissions = status.account, status.permissions
    address, granted = account.address, account.scopes
    again = f"Run `{account.connect_command}` and leave every box ticked on Google's page."
    in_effect = f"In effect: {', '.join(status.in_effect) or 'nothing'}."
    yield Finding("scopes", Status.OK, in_effect, about=address)
    for capability in status.denials:
        if capability in status.ungranted:
            cure = f"{again} Or take it out of `allow` in config.toml."
            yield Finding("scopes", Status.BROKEN, permissions.denial(capability), cure, address)
        elif capability in status.possible:
            yield Finding("scopes", Status.NOTE, status.denials[capability], about=address)
        else:
            message = f"'{capability}' is allowed, but this way in cannot do it."
            yield Finding("scopes", Status.NOTE, message, "Connect another way for it.", address)
    if granted is None:
        return
    if settings.processed_label and not covers(granted, MODIFY):
        message = f"processed_label needs the scope {MODIFY}, which Google has not granted."
        yield Finding("scopes", Status.BROKEN, message, again, address)
    if _METADATA in granted:
        message = "The login holds gmail.metadata, with which Gmail refuses to give out bodies."
        cure = "Run `mailward disconnect`, which revokes it, and connect again."
        yield Finding("scopes", Status.WARNING, message, cure, address)
    needed = scopes_to_request(settings.allow, bool(settings.processed_label))
    if wider := [each for each in (FULL, MODIFY) if each in granted and not covers(needed, each)]:
        message = f"The login holds {wider[0]}, which is more than `allow` needs."
        cure = "To narrow it, run `mailward disconnect` and connect again."
        yield Finding("scopes", Status.NOTE, message, cure, address)


async def check_clock(accounts: Sequence[Account]) -> AsyncIterator[Finding]:
    """Compare the clock with Google's, by a request with no credentials to the sign-in host."""
    import httpx2

    if all(each.via == "imap" for each in accounts):
        yield Finding("clock", Status.SKIPPED, "No account signs in at Google to compare with.")
        return
    try:
        async with http_client(TIMEOUT_SECONDS) as http:
            asked = time.time()
            answer = await http.get(endpoints().token)
            answered = time.time()
        theirs = parsedate_to_datetime(answer.headers.get("date", "")).timestamp()
    except (httpx2.HTTPError, ValueError):
        cure = "Check the date yourself: one that is far out makes every connection fail."
        yield Finding("clock", Status.SKIPPED, "Google did not give its time.", cure)
        return
    ahead, behind = asked - theirs, theirs - answered  # a slow answer is no error of the clock
    if (off := max(ahead, behind)) <= _MAX_SECONDS:
        yield Finding("clock", Status.OK, "It agrees with Google's.")
        return
    yield Finding(
        "clock",
        Status.BROKEN,
        f"It is {off / 60:,.0f} minutes {'ahead of' if ahead > 0 else 'behind'} Google's. Recent"
        " mail is judged wrongly, and a send whose answer was lost may not be found.",
        "Turn on automatic date and time in the system's settings.",
    )
