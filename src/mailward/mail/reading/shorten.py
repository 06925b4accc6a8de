"""Shortening the addresses behind link labels, which are half the text of a newsletter.

It runs after masking, which needs the whole address to tell a sign-in link from a tracker.
"""

import re
from collections.abc import Collection

from mailward.mail.html.links import host_of, names_other_host
from mailward.mail.urls import SHORTENED

LONG_ADDRESS = 60

_LEAST_ROOM = 150  # for the short addresses of a message, however little else it says
_LINK = re.compile(r"\[((?:[^\[\]\n]|\[[^\[\]\n]*+\])*+)\]\(([^\s()]++)\)")


def shorten_links(text: str, targets: Collection[str]) -> str:
    """Replace each long address by its host, or by nothing once the host was said.

    Only `targets`, the addresses of HTML links, are touched: any other is text that a person sees.
    """
    if not targets:
        return text
    links = [link[2] for link in _LINK.finditer(text) if link[2] in targets]
    whole = _kept_whole(links, len(text) - sum(map(len, links)))
    said: set[str] = set()

    def shortened(link: re.Match[str]) -> str:
        label, target = link.groups()
        if target in whole or target not in targets:
            return link[0]
        if not (host := host_of(target)):  # mailto: or tel:
            return f"[{label}]({target.partition('?')[0]})"
        if host in said and not names_other_host(label, target):
            return label
        said.add(host)
        return f"[{label}]({host}{SHORTENED})"

    return _LINK.sub(shortened, text)


def _kept_whole(addresses: list[str], other_characters: int) -> set[str]:
    """Return the shortest addresses, as many as fill a twentieth of the text."""
    room, kept = max(_LEAST_ROOM, other_characters // 20), set()
    for address in sorted(addresses, key=len):
        room -= len(address)
        if room < 0 or len(address) > LONG_ADDRESS:
            break
        kept.add(address)
    return kept
