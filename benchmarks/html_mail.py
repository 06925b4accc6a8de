"""Made-up newsletters and receipts, built as mailing services build them today.

Each is nested tables with inline styles, a hidden preview line, a tracking pixel, and links that
go through a click counter. Senders differ most in their plain-text part, so there are four sorts.
"""

import base64
import random
from dataclasses import dataclass
from html import escape

from sample_mail import prose

PLAIN_PARTS = ("whole, with links", "whole, without links", "only a link to the web", "none")
_FONT = "font-family:Helvetica,Arial,sans-serif;font-size:15px;line-height:22px;color:#333333"
_GOODS = ("Oak frame", "Map paper A1", "Brass screws", "Ink, indigo", "Linen tape", "Steel rule")
_NAVIGATION = ("Shop", "Stories", "Account")
_FOOTER = ("Privacy", "Manage preferences", "Unsubscribe")


@dataclass(frozen=True)
class Mail:
    sender: str
    subject: str
    html: str
    plain: str | None
    phrases: list[str]
    """Every heading, paragraph, item and amount that a person sees."""


class _Builder:
    def __init__(self, name, plain_part):
        self._dice, self._name, self._plain_part = random.Random(name), name, plain_part
        self._domain = f"{name.lower().replace(' ', '-')}.example"
        self._rows, self._lines, self._phrases = [], [], []

    def text(self, words, tag="p"):
        self._row(f'<{tag} style="margin:0 0 12px;{_FONT}">{escape(words)}</{tag}>')
        self._lines.append(words)
        self._phrases.append(words)

    def picture(self, alt):
        source = f"https://cdn.{self._domain}/{self._token(18)}.jpg"
        image = f'<img src="{source}" alt="{alt}" width="560" style="display:block;border:0">'
        self._row(f'<a href="{self._tracked()}">{image}</a>')

    def links(self, *labels):
        links = {label: self._tracked() for label in labels}
        style = f"{_FONT};padding:10px 18px;text-decoration:none"
        self._row(" ".join(f'<a href="{to}" style="{style}">{n}</a>' for n, to in links.items()))
        with_links = self._plain_part == "whole, with links"
        self._lines += [f"{label} ( {to} )" if with_links else label for label, to in links.items()]

    def table(self, rows):
        cell = f'<td style="{_FONT};padding:6px 0;border-bottom:1px solid #eeeeee">{{}}</td>'
        body = "".join(f"<tr>{''.join(map(cell.format, row))}</tr>" for row in rows)
        self._row(f'<table width="100%" cellpadding="0" cellspacing="0">{body}</table>')
        self._lines.append("\n".join("  ".join(row) for row in rows))
        self._phrases += [each for row in rows for each in row if each]

    def finish(self, subject):
        self.text(f"{self._name}, 12 Quay Street, Porthaven")
        self.links(*_FOOTER)
        html = (
            '<!doctype html><html><head><meta name="viewport" content="width=device-width">'
            "<style>@media (max-width:600px){.wide{width:100%!important}}</style></head><body>"
            f'<div style="display:none;max-height:0">{subject}{"&zwnj;&nbsp;" * 90}</div>'
            '<!--[if mso]><table role="presentation" width="600"><tr><td><![endif]-->'
            f'<table role="presentation" class="wide" align="center">{"".join(self._rows)}</table>'
            "<!--[if mso]></td></tr></table><![endif]-->"
            f'<img src="{self._tracked()}" width="1" height="1" alt=""></body></html>'
        )
        plain = {"only a link to the web": f"View it in a browser: {self._tracked()}", "none": None}
        text = plain.get(self._plain_part, "\n\n".join(self._lines))
        return Mail(f"{self._name} <hello@{self._domain}>", subject, html, text, self._phrases)

    def _row(self, content):
        self._rows.append(
            '<tr><td style="padding:0 20px"><table role="presentation" width="100%" border="0">'
            f'<tr><td align="left" style="{_FONT}">{content}</td></tr></table></td></tr>\n'
        )

    def _tracked(self):
        return f"https://click.{self._domain}/ls/click?upn={self._token(120)}"

    def _token(self, size):
        return base64.urlsafe_b64encode(self._dice.randbytes(size)).decode()


def newsletter(name, plain_part, stories):
    mail = _Builder(name, plain_part)
    mail.picture(name)
    mail.links(*_NAVIGATION)
    for number in range(stories):
        mail.picture("")
        mail.text(prose(f"{name} heading {number}", 6).rstrip("."), "h2")
        mail.text(prose(f"{name} story {number}", 45))
        mail.links("Read more")
    return mail.finish(f"This week at {name}")


def receipt(name, plain_part, items):
    mail, dice = _Builder(name, plain_part), random.Random(name)
    prices = [dice.randrange(300, 9000) / 100 for _ in range(items)]
    mail.picture(name)
    mail.text("Thank you for your order", "h1")
    mail.text(f"Order A-{dice.randrange(10**6, 10**7)} is paid, and leaves us within two days.")
    rows = [(good, "1", f"EUR {price:.2f}") for good, price in zip(_GOODS, prices, strict=False)]
    mail.table([("Item", "Quantity", "Price"), *rows, ("Total", "", f"EUR {sum(prices):.2f}")])
    mail.text("Delivery to Sam Rivers, 4 Mill Lane, Porthaven")
    mail.links("Track your parcel", "Download the invoice")
    return mail.finish(f"Your receipt from {name}")


def of_sort(plain_part):
    """Return two newsletters and two receipts with that plain-text part."""
    return [
        newsletter("Fernway Outdoor", plain_part, 4),
        newsletter("Morning Ledger", plain_part, 10),
        receipt("Inkwell Supply", plain_part, 2),
        receipt("Maple Grocer", plain_part, 6),
    ]
