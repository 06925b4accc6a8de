"""This computer's clock against Google's."""

import time
from collections.abc import AsyncIterator, Sequence
from email.utils import parsedate_to_datetime

from mailward.admin.doctor.findings import Finding, Status
from mailward.auth.accounts import Account
from mailward.auth.google import endpoints, http_client
from mailward.auth.oauth import TIMEOUT_SECONDS

_MAX_SECONDS = 120  # the narrowest window in which a lost send is looked for


async def check_clock(accounts: Sequence[Account]) -> AsyncIterator[Finding]:
    """Asks with no credentials, and only a host that a login here would contact anyway."""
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
