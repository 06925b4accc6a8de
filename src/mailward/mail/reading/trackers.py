"""Telling a sender's click tracker from a link that deceives."""

import re
from collections import Counter
from collections.abc import Collection, Iterable

from mailward.mail.html.links import MisleadingLink, host_of
from mailward.mail.mime.headers import sender_of
from mailward.mail.reading.authentication import failed_checks
from mailward.mail.types import Headers

_TRACKER = re.compile(
    r"""https?://(?:
        (?:[\w-]{1,63}\.){0,3}?
        (?:[\w-]{0,20}(?:click|link|track)\w{0,4}|e?mail|trk|url\d+|[celrt]\d{0,2}|c[lt]|em|go|news
           |list-manage|sendgrid|mandrillapp|mailchimp|rs6|createsend\d*|cmail\d+|mjt|awstrack)
        \.[\w.-]+/
      | [^/?]++/(?:[\w-]{1,20}/){0,2}?(?:click|track|redirect|ls|wf|ss|[ceflrt]|cl0|l0)[/?.]
    )""",
    re.VERBOSE | re.IGNORECASE,
)
_OPAQUE = re.compile(r"[\w%.=~-]{16}")
_SITE = re.compile(r"[^.]+\.(?:(?:com?|org?|net?|ac|gov|edu)\.[a-z]{2}|[^.]+)\Z")
_LINKS_OF_A_TRACKER = 3


def deceptive_links(
    links: Iterable[MisleadingLink], targets: Collection[str], headers: Headers
) -> list[tuple[str, str]]:
    """Return the host shown and the host reached, for each link that no click tracker explains."""
    sender = sender_of(headers)
    own, is_forged = _site(sender.domain if sender else ""), bool(failed_checks(headers))
    uses = Counter(map(host_of, targets))
    mailers = set(map(host_of, re.findall(r"<(http[^<>]+)>", headers.get("List-Unsubscribe"))))

    def is_tracked(link: MisleadingLink) -> bool:
        if not is_forged and link.reached in mailers and _site(link.shown) == own:
            return True
        tracker = _TRACKER.match(link.target)
        if is_forged or not (tracker and _OPAQUE.search(link.target, tracker.end())):
            return False
        sites = _site(link.shown), _site(link.reached)
        return own in sites or sites[0] == sites[1] or uses[link.reached] >= _LINKS_OF_A_TRACKER

    return list(dict.fromkeys((each.shown, each.reached) for each in links if not is_tracked(each)))


def _site(host: str) -> str:
    found = _SITE.search(host[-250:])
    return found[0] if found else host
