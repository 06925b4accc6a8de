"""Reading Google's refusals for rate, for the day's quota and for the limit on sending."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from mailward import clock
from mailward.errors import DailyQuotaSpent, LimitReached, RateLimited, SendingLimit
from mailward.providers.google.errors import Effect

MINUTE = 60
_UNNAMED_SENDING_WAIT = 3600  # Gmail's block can last a day; asking hourly costs nothing
_DAILY = re.compile("dailylimitexceeded|per day|daily free requests")
_SENDING = re.compile("mail sending|sending limit|limit for sending")
_RATE = re.compile("rate.?limit.?exceeded|quota exceeded|resource.exhausted|too many .*requests")
_RETRY_TIME = re.compile(r"retry after (\d{4}-\d\d-\d\dt\d\d:\d\d:\d\d)")


class Throttled(RateLimited):
    """Google's own refusal for rate. `named_wait` is the least that it asked for, if it did."""

    def __init__(self, named_wait: float) -> None:
        super().__init__("Gmail is limiting this account's requests.", named_wait or MINUTE)
        self.named_wait = named_wait


def limit_in(status: int, words: str, retry_header: str, effect: Effect) -> LimitReached | None:
    """Return the limit that a refusal stands for, if any. `words` is its body in lower case.

    A 429 that does not name a limit may come from a proxy, so it invites another try only of a
    request that is safe to repeat.
    """
    if status not in (403, 429):
        return None
    wait = _named_wait(words, retry_header)
    if _SENDING.search(words):
        return SendingLimit(clock.now() + (wait or _UNNAMED_SENDING_WAIT), exact=bool(wait))
    if _DAILY.search(words):
        return day_spent("The Google Cloud project has used up its daily Gmail quota.")
    if _RATE.search(words) or (status == 429 and effect in (Effect.READ, Effect.REPEATABLE)):
        return Throttled(wait)
    if status == 429:
        return LimitReached("Gmail refused the request with status 429.", "Try again in a minute.")
    return None


def day_start() -> datetime:
    """Return the last midnight Pacific time, when Google's daily quotas began afresh."""
    now = clock.today(ZoneInfo("America/Los_Angeles"))
    return now.replace(hour=0, minute=0, second=0, microsecond=0, fold=0)


def day_spent(message: str) -> DailyQuotaSpent:
    renewed = (day_start() + timedelta(days=1)).timestamp()
    return DailyQuotaSpent(
        message, "It is renewed at midnight Pacific time.", renewed - clock.now()
    )


def _named_wait(words: str, retry_header: str) -> float:
    if re.fullmatch("[0-9]{1,6}", retry_header):
        return float(retry_header)
    if named := _RETRY_TIME.search(words):
        with suppress(ValueError):
            moment = datetime.fromisoformat(named[1].upper()).replace(tzinfo=UTC)
            return max(0, moment.timestamp() - clock.now())
    return 0
