"""A message's HTML as a page that is safe to open from disk."""

from mailward.mail.html.sanitize import inert_html

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"


def export_html(html: str, remote_images: bool = False) -> bytes:
    """Return a page that is safe to open from disk. Its policy backs up the sanitizer."""
    images = "; img-src https: http:" if remote_images else ""
    policy = _POLICY + images
    return (
        '<!doctype html>\n<html><head><meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        '<meta name="referrer" content="no-referrer">\n'
        '<meta http-equiv="X-DNS-Prefetch-Control" content="off">\n'
        f"</head><body>\n{inert_html(html, images=remote_images)}\n</body></html>\n"
    ).encode()
