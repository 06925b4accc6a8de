"""Mail from lists, with the headers that Gmail would show for it."""

from mailward.practice.large.templates import signed_by

BOTH = ("list-unsubscribe", "list-unsubscribe-post")
TOKEN = "k7Qx2mPz9w"


def url_of(name):
    return f"https://links.{name}.example/leave/{TOKEN}"


def list_headers(name, offers, signed=BOTH):
    return [
        *signed_by(f"{name}.example", *signed),
        ("List-Unsubscribe", offers),
        ("List-Unsubscribe-Post", "List-Unsubscribe=One-Click"),
    ]


def newsletter(box, name, way="click", offers=None, **options):
    """`way` is click, mail, or link for a one-click address that the signature does not cover."""
    usual = f"<mailto:leave@{name}.example?subject=stop>" if way == "mail" else f"<{url_of(name)}>"
    headers = dict(list_headers(name, offers or usual, BOTH if way == "click" else ()))
    return box.receive(f"{name} <news@{name}.example>", subject="News", headers=headers, **options)


def plant_lists(box, name="news", labels=("INBOX",)):
    """Newsletters that can be left, by one click and by mail."""
    return [newsletter(box, f"{name}-{way}", way, labels=labels) for way in ("click", "mail")]
