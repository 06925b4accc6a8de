"""An account's login, its scopes and its fence."""

from collections.abc import AsyncIterator, Iterator

from mailward.admin.doctor.findings import Finding, Status
from mailward.admin.guidance import WAYS
from mailward.admin.status import AccountStatus, check
from mailward.auth.accounts import Account
from mailward.config import Settings
from mailward.errors import Invalid, NotFound
from mailward.home import Home
from mailward.policy.capabilities import FULL, MODIFY, READONLY, covers, scopes_to_request

_METADATA = "https://www.googleapis.com/auth/gmail.metadata"


async def check_login(home: Home, account: Account, settings: Settings) -> AsyncIterator[Finding]:
    standing = await check(home, account)
    address, way = account.address, WAYS[account.via].name
    if standing.problem and not fence_is_wrong(standing):
        yield Finding.of("login", standing.problem, address)
    else:
        yield Finding("login", Status.OK, f"It works ({way}; {account.kept_in}).", about=address)
    for finding in _scopes(standing, settings):
        yield finding
    yield fence_of(standing, "Create the label in Gmail, or correct `label` in config.toml.")


def fence_is_wrong(standing: AccountStatus) -> bool:
    """Trying a login asks for nothing by name but the fence's label."""
    return bool(standing.label) and isinstance(standing.problem, NotFound | Invalid)


def fence_of(standing: AccountStatus, cure: str) -> Finding:
    address = standing.account.address
    if not standing.label:
        return Finding("fence", Status.OK, "No fence is set in config.toml.", about=address)
    if standing.problem and fence_is_wrong(standing):
        if standing.account.via == "imap":
            cure += ' In Gmail, "Show in IMAP" must be ticked for it.'
        message = "Its label is not one of this account's own, so the server will not start."
        return Finding("fence", Status.BROKEN, message, cure, address)
    if standing.problem or not standing.permissions.has_scope(READONLY):
        message = "Its label cannot be looked up without a login that can read."
        return Finding("fence", Status.SKIPPED, message, about=address)
    return Finding("fence", Status.OK, "Its label exists.", about=address)


def _scopes(standing: AccountStatus, settings: Settings) -> Iterator[Finding]:
    account, permissions = standing.account, standing.permissions
    address, granted = account.address, account.scopes
    again = f"Run `{account.connect_command}` and leave every box ticked on Google's page."
    in_effect = f"In effect: {', '.join(standing.in_effect) or 'nothing'}."
    yield Finding("scopes", Status.OK, in_effect, about=address)
    for capability in standing.obstacles:
        if capability in standing.ungranted:
            cure = f"{again} Or take it out of `allow` in config.toml."
            yield Finding("scopes", Status.BROKEN, permissions.denial(capability), cure, address)
        elif capability in standing.possible:
            yield Finding("scopes", Status.NOTE, standing.obstacles[capability], about=address)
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
