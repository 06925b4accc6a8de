"""The secrets of a message, unmasked. Only `services.read.reveal` may import this."""

from mailward.mail.mime.headers import subject_of
from mailward.view.masking import is_link, mask
from mailward.view.safe import SafeMessage


def secrets_of(message: SafeMessage) -> list[str]:
    """Return what its text masks, codes first. A token that is only part of a link is left out."""
    known = sorted(message._mask.secrets, key=lambda secret: (-len(secret), secret))
    body = message._rendered.full_text if message._rendered else ""
    text, whole = f"{subject_of(message._source.headers)}\n{body}", []
    for secret in known:
        if (masked := mask(text, [secret])) != text:
            text = masked
            whole.append(secret)
    return sorted(whole or known, key=is_link)
