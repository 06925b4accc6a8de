"""The IMAP servers of common mail providers, so that an address and an app password are enough.

The table is shipped: a look-up would tell a third party the domain, and let it choose who gets the
password.
"""

from dataclasses import dataclass

from mailward.errors import Invalid


@dataclass(frozen=True)
class Provider:
    name: str
    host: str
    domains: str  # of its addresses, with spaces between them
    password_advice: str
    port: int = 993
    tls: bool = True
    logs_in_by_local_part: bool = False


GMAIL = Provider(
    "Gmail",
    "imap.gmail.com",
    "gmail.com googlemail.com",
    "Make an app password at https://myaccount.google.com/apppasswords, since Gmail never takes"
    " the account's own.",
)
OUTLOOK = Provider(
    "Outlook",
    "outlook.office365.com",
    "outlook.com outlook.de outlook.fr live.com live.co.uk live.fr live.de msn.com"
    " hotmail.com hotmail.co.uk hotmail.fr hotmail.de hotmail.it hotmail.es",
    "Outlook.com and Microsoft 365 take no password over IMAP, not even an app password.",
)
_PROVIDERS = (
    GMAIL,
    OUTLOOK,
    Provider(
        "iCloud",
        "imap.mail.me.com",
        "icloud.com me.com mac.com",
        "Make an app-specific password at https://account.apple.com, as iCloud takes no other.",
        logs_in_by_local_part=True,
    ),
    Provider(
        "Yahoo",
        "imap.mail.yahoo.com",
        "yahoo.com ymail.com rocketmail.com yahoo.co.uk yahoo.ca yahoo.com.au yahoo.com.br"
        " yahoo.de yahoo.es yahoo.fr yahoo.it",
        "Yahoo takes an app password. Make one under Account security.",
    ),
    Provider(
        "Fastmail",
        "imap.fastmail.com",
        "fastmail.com fastmail.fm",
        "Fastmail takes an app password. Make one in its settings, under Privacy & Security.",
    ),
    Provider(
        "Proton Mail Bridge",
        "127.0.0.1",
        "proton.me protonmail.com protonmail.ch pm.me",
        "Proton needs its Bridge running on this computer, and the password that Bridge shows.",
        port=1143,
        tls=False,  # its certificate is self-signed, and nothing leaves this computer
    ),
)
_OTHER_NAMES = {"imap.googlemail.com": GMAIL, "imap-mail.outlook.com": OUTLOOK}


def provider_of(address: str, host: str = "") -> Provider | None:
    """Return the provider of the host, else of the address. Other domains count as Gmail."""
    domain, host = address.lower().rpartition("@")[2], host.strip().lower()
    by_domain = next((each for each in _PROVIDERS if domain in each.domains.split()), None)
    if not host or (by_domain and by_domain.host == host):
        return by_domain or GMAIL
    remote = (each for each in _PROVIDERS if each.tls and each.host == host)
    return next(remote, _OTHER_NAMES.get(host))


def require_passwords(provider: Provider | None) -> None:
    if provider is OUTLOOK:
        raise Invalid(
            OUTLOOK.password_advice,
            "Mailward cannot connect to them. Forward that mail to an account that it can.",
        )
