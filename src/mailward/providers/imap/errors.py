"""What can go wrong with a server, each in words that name the cause."""

import re
import ssl

from mailward.auth.network import CERTIFICATE_HINT, proxy_hint
from mailward.errors import AuthFailed, LimitReached, MailwardError, Unavailable, Unfetchable
from mailward.mail.text import one_line
from mailward.providers.imap.hosts import GMAIL, provider_of
from mailward.providers.imap.login import ImapLogin

_SWITCHED_OFF = re.compile(r"not enabled for IMAP|IMAP (access )?is (disabled|not enabled)", re.I)
_OVER_LIMIT = re.compile(r"\[(THROTTLED|OVERQUOTA|LIMIT)\]|too many|bandwidth limit", re.I)


class Dropped(Unavailable):
    def __init__(self, timed_out: bool) -> None:
        cause = "did not answer in time" if timed_out else "dropped the connection"
        super().__init__(f"The mail server {cause}.", "Try again in a moment.")


class Refused(Unavailable):
    def __init__(self, reason: str) -> None:
        super().__init__(
            f"A request to the mail server failed: {_brief(reason)}",
            "Try again later, and tell the owner if it goes on.",
        )
        self.reason = reason

    @property
    def may_concern_one_message(self) -> bool:
        """Whether a FETCH was answered with NO, and not for a limit on the whole account."""
        return self.reason.startswith("FETCH failed") and not _OVER_LIMIT.search(self.reason)


def unfetchable() -> Unfetchable:
    return Unfetchable(
        "The mail server would not give this out.",
        "Ask the owner to open it in their mail program.",
    )


def no_starttls(login: ImapLogin) -> Unavailable:
    return Unavailable(
        f"{login.host}:{login.port} does not offer STARTTLS.",
        "The password was not sent. Try port 993, without --starttls.",
    )


def unreachable(login: ImapLogin, error: Exception) -> MailwardError:
    place = f"{login.host}:{login.port}"
    if isinstance(error, ssl.SSLCertVerificationError):
        return Unavailable(
            f"The certificate of {place} cannot be trusted: {error.verify_message}.",
            f"The password was not sent. Check the host name. {CERTIFICATE_HINT}",
        )
    if isinstance(error, ssl.SSLError):
        return Unavailable(
            f"No TLS connection could be made to {place}.",
            "Check the port: IMAP over TLS is usually on 993. Other ports may need --starttls.",
        )
    cause = "it did not answer in time" if isinstance(error, TimeoutError) else str(error)
    return Unavailable(
        f"The mail server {place} cannot be reached: {_brief(cause)}",
        proxy_hint("imap", login.host) or "Check the host name, the port and the network.",
    )


def login_failure(login: ImapLogin, reason: str) -> MailwardError:
    if _SWITCHED_OFF.search(reason):
        return AuthFailed(
            f"IMAP is switched off for {login.address}.",
            "Turn it on in the account's mail settings, or ask the account's administrator.",
        )
    if _OVER_LIMIT.search(reason):
        return LimitReached(
            "The mail server takes no more connections or traffic for this account just now.",
            "Close other mail programs, or wait an hour.",
        )
    if "[UNAVAILABLE]" in reason.upper():
        return Unavailable("The mail server cannot take logins just now.", "Try again later.")
    if re.search(r"\[WEBALERT|web browser", reason, re.I):
        return AuthFailed(
            f"The provider wants {login.address} to sign in with a browser first.",
            "Sign in there, then try again.",
        )
    provider = provider_of(login.address, login.host)
    if login.gmail or "application-specific" in reason.lower():
        provider = GMAIL
    advice = provider.password_advice if provider else "Check the address and the password."
    hint = f"{advice} Then run `mailward connect --via imap` again"
    hint += ", with --host if this is not a Google account." if provider is GMAIL else "."
    return AuthFailed(f"{login.host} did not accept the password for {login.address}.", hint)


def _brief(reason: str) -> str:
    return one_line(reason)[:200].rstrip(".") + "."
