"""What the receiving server found when it checked who sent a message."""

import re
from dataclasses import dataclass

from mailward.mail.mime.headers import addresses_in
from mailward.mail.types import Headers

_GOOGLE = "mx.google.com"
_CHECKS = ("spf", "dkim", "dmarc")
_REMARK = re.compile(r'\([^()]*+\)|"[^"]*+"')
_RESULT = re.compile(r"(?:^|;)\s*+(spf|dkim|dmarc)\s*+=\s*+(\w+)")


def check_results(headers: Headers) -> list[tuple[str, str]]:
    """Return pairs such as ("dmarc", "pass"), or none for mail that no server checked."""
    # The receiving server puts its verdict on top. Any below may be the sender's own writing.
    verdict = _REMARK.sub(" ", headers.get("Authentication-Results")[:10_000].lower())
    return _RESULT.findall(verdict)


def failed_checks(headers: Headers) -> list[str]:
    results = check_results(headers)
    return [
        check.upper()
        for check in _CHECKS
        if any((check, result) in results for result in ("fail", "softfail", "hardfail"))
        # One good signature is enough: lists break the author's and add their own.
        and not (check == "dkim" and (check, "pass") in results)
    ]


@dataclass(frozen=True)
class Signature:
    """A DKIM signature that Google has verified."""

    domain: str
    covers: frozenset[str]  # names of headers, in lower case


def verified_signatures(headers: Headers) -> list[Signature]:
    """Return the signatures that Google's verdict passes.

    The verdict names one by the start of its value, which a forged one can copy. So a verdict
    that fits more than one signature counts for none.
    """
    signatures = [_tags(value) for value in headers.get_all("DKIM-Signature")]
    verified = []
    for found in _passed_by_google(headers, "dkim"):
        start, selector = found.get("header.b", ""), found.get("header.s", "").lower()
        identity = (found.get("header.i") or found.get("header.d", "")).rpartition("@")[2].lower()
        fitting = [
            tags
            for tags in signatures
            if start
            and tags.get("b", "").startswith(start)
            and tags.get("s", "").lower() == selector
            and _is_within(identity, tags.get("d", "").lower())
        ]
        if len(fitting) == 1:
            covers = frozenset(fitting[0].get("h", "").lower().split(":"))
            verified.append(Signature(fitting[0]["d"].lower(), covers))
    return verified


def is_authenticated(headers: Headers) -> bool:
    """Return whether Google found that it comes from the domain of its one From address."""
    senders = addresses_in(headers, "From")
    if len(senders) != 1 or len(headers.get_all("From")) != 1:
        return False
    domains = [each.get("header.from", "").lower() for each in _passed_by_google(headers, "dmarc")]
    domains += [each.domain for each in verified_signatures(headers)]
    return any(_is_within(senders[0].domain, domain) for domain in domains)


def _passed_by_google(headers: Headers, check: str) -> list[dict[str, str]]:
    """Return the properties of each pass of that check, if the topmost verdict is Google's."""

    def plain(remark: re.Match[str]) -> str:  # a signature's start is quoted if it holds a slash
        return remark[0][1:-1] if re.fullmatch(r'"[\w+/]+"', remark[0]) else " "

    verdict = headers.get("Authentication-Results")[:10_000]
    # A remark repeats the sender's address, and a quoted one can close it and add any clause.
    verdict = _REMARK.sub(plain, re.split(r'\([^()"]*+"', verdict, maxsplit=1)[0])
    server, *clauses = (clause.split() for clause in verdict.split(";"))
    return [
        dict(word.partition("=")[::2] for word in words[1:])
        for words in clauses
        if server == [_GOOGLE] and words[:1] == [f"{check}=pass"]
    ]


def _tags(signature: str) -> dict[str, str]:
    return dict(tag.partition("=")[::2] for tag in "".join(signature.split()).split(";"))


def _is_within(name: str, domain: str) -> bool:
    return bool(domain) and f".{name}".endswith(f".{domain}")
