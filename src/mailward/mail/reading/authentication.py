"""What the receiving server found when it checked who sent a message."""

import re

from mailward.mail.types import Headers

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
