"""The large mailbox's list mail: offers, notifications, newsletters and a discussion list."""

import random
from dataclasses import dataclass, field
from typing import Literal

from mailward.practice.large.templates import Batch, Header, Template, signed_by, template
from mailward.practice.message import Message

Way = Literal["one_click", "mail", "link"]

_SENDERS = {
    "PROMOTIONS": (
        *("Fernway Outdoor", "Paper Lantern", "Skylark Air", "Copper Kettle", "Tidewater Books"),
        *("Juniper Home", "Velo Parts", "Maple Grocer", "Inkwell Supply", "Northstar Hotels"),
        *("Pixel Depot", "Saffron Table", "Rail Saver", "Garden Post"),
    ),
    "UPDATES": (
        *("Codeforge", "Taskboard", "Parcel Track", "Cloud Harbor", "Morning Ledger"),
        *("Design Digest", "City Library", "Tender Alerts", "Uptime Watch", "Type Weekly"),
        *("Civic Bulletin", "Weather Brief"),
    ),
    "SOCIAL": ("Linkwork", "Photoloop", "Neighbourly", "Meetpoint"),
    "FORUMS": ("Makers Forum", "Print Guild"),
    "PERSONAL": ("Letters from Ida", "Slow Cartography", "Choir Notes"),
}
_ISSUES = (
    ("This week's highlights", "Here is what you may have missed since the last issue."),
    ("New for the season", "A first look at what has just arrived, picked by our team."),
    ("Your summary is ready", "There has been some activity since your last visit."),
    ("Last days of the sale", "Prices go back up on Monday. Delivery is free until then."),
    ("Five things worth reading", "Long reads on cities, craft and the way that people travel."),
    ("We have updated our terms", "Nothing changes in how you are billed or get an invoice."),
)
_POSTERS = ("Ivo Brandt", "Wen Zhao", "Ruth Adler", "Kofi Mensah", "Elin Berg", "Tom Vance")
_POSTS = 60
_OLD = 20_000


@dataclass
class MailingList:
    name: str
    address: str
    category: str
    unsubscribe: Way
    """The best way to leave that can be trusted."""
    claims_one_click: bool
    """It has List-Unsubscribe-Post, which its signature may or may not cover."""
    recent: list[Message] = field(default_factory=list)
    """Its mail in the inbox."""

    @property
    def domain(self) -> str:
        return self.address.partition("@")[2]

    @property
    def url(self) -> str:
        return f"https://{self.domain}/unsubscribe/sam"

    @property
    def mailto(self) -> str:
        return f"mailto:leave@{self.domain}?subject=unsubscribe"

    def issues(self, owner: str) -> list[Template]:
        links = {"one_click": [self.url, self.mailto], "mail": [self.mailto], "link": [self.url]}
        ways = links["one_click"] if self.claims_one_click else links[self.unsubscribe]
        signed = ("list-unsubscribe", "list-unsubscribe-post")
        headers: tuple[Header, ...] = (
            *signed_by(self.domain, *(signed if self.unsubscribe == "one_click" else ())),
            ("List-Id", f"{self.name} <news.{self.domain}>"),
            ("List-Unsubscribe", ", ".join(f"<{way}>" for way in ways)),
        )
        if self.claims_one_click:
            headers += (("List-Unsubscribe-Post", "List-Unsubscribe=One-Click"),)
        login, sender = f"https://{self.domain}/login", f"{self.name} <{self.address}>"
        issues = []
        for subject, text in _ISSUES:
            body = f"{text}\n\nLog in: {login}\nUnsubscribe: {self.url}"
            html = f'<p>{text}</p><a href="{login}">Log in</a> <a href="{self.url}">Unsubscribe</a>'
            part = ("text/html; charset=utf-8", html.encode())
            issues.append(template(sender, owner, subject, body, headers, part))
        return issues


def mailing_lists(dice: random.Random) -> list[MailingList]:
    """The busiest first. Most offer one click; one in seven claims to, without signing it."""
    named = [(name, category) for category, names in _SENDERS.items() for name in names]
    dice.shuffle(named)
    ways: list[Way] = ["one_click", "one_click", "one_click", "one_click", "mail", "link", "mail"]
    return [
        MailingList(
            name,
            f"news@{name.lower().replace(' ', '-')}.example",
            f"CATEGORY_{category}",
            ways[number % 7],
            claims_one_click=number % 7 not in (4, 5),
        )
        for number, (name, category) in enumerate(named)
    ]


def add_recent(
    batch: Batch, dice: random.Random, owner: str, lists: list[MailingList], count: int
) -> list[Message]:
    """`count` list mails of the last month in the inbox, a discussion among strangers included."""
    weights = [1 / (rank + 3) for rank in range(len(lists))]
    shares = [int((count - _POSTS) * weight / sum(weights)) for weight in weights]
    shares[0] += count - _POSTS - sum(shares)
    for each, share in zip(lists, shares, strict=True):
        issues, labels = each.issues(owner), ("INBOX", "UNREAD", each.category)
        for _ in range(share):
            each.recent.append(batch.add(dice.choice(issues), dice.uniform(0.1, 29.5), *labels))
    return [*(one for each in lists for one in each.recent), *_add_discussion(batch, dice)]


def add_old(
    batch: Batch, dice: random.Random, owner: str, lists: list[MailingList], label_id: str
) -> list[Message]:
    """Newsletters from two months to four years old, archived under one label."""
    issues = [(issue, each.category) for each in lists for issue in each.issues(owner)]
    return [
        batch.add(issue, dice.uniform(60, 1460), label_id, category)
        for issue, category in dice.choices(issues, k=_OLD)
    ]


def _add_discussion(batch: Batch, dice: random.Random) -> list[Message]:
    group = "mapping@lists.openmaps.example"
    headers = (
        ("List-Id", "<mapping.lists.openmaps.example>"),
        ("List-Post", f"<mailto:{group}>"),
        ("Precedence", "list"),
    )
    posts: list[Message] = []
    for topic in range(_POSTS // 5):
        days, last = dice.uniform(2, 29), None
        for turn, name in enumerate(dice.sample(_POSTERS, 5)):
            sender = f"{name} <{name.split()[0].lower()}@mappers.example>"
            subject = f"{'Re: ' if turn else ''}[mapping] Tagging footpaths, part {topic + 1}"
            post = template(sender, group, subject, "How do others tag these?", headers)
            last = batch.add(post, days - turn / 5, "INBOX", "CATEGORY_FORUMS", after=last)
            posts.append(last)
    return posts
