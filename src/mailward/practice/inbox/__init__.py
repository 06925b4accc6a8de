"""The believable inbox: some weeks in the life of a small studio's owner. Everyone is invented."""

import tomllib
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from typing import Any

from mailward.practice.inbox import documents
from mailward.practice.mailbox import Mailbox
from mailward.practice.message import Message

ALIAS = "studio@example.com"


def seed(box: Mailbox) -> None:
    """Add the mail in mail.toml, an alias and a signature, dated back from now."""
    now = datetime.fromtimestamp(int(box.clock()), UTC)
    box.set_signature("<div>Sam Rivers<br>Rivers Studio</div>")
    box.add_alias(ALIAS, "Rivers Studio", "<div>Rivers Studio<br>Maps and wayfinding</div>")
    due, meeting = now + timedelta(days=12), now + timedelta(days=4)
    text = files(__name__).joinpath("mail.toml").read_text(encoding="utf-8")
    attachments = {
        "invoice": ("invoice-2041.pdf", "application/pdf", documents.invoice(due)),
        "invitation": ("invite.ics", "text/calendar", documents.invitation(box.address, meeting)),
        "budget": ("sign-budget.csv", "text/csv", documents.BUDGET),
    }
    for thread in tomllib.loads(text)["thread"]:
        parent: Message | None = None
        parent_body = ""
        for mail in thread["mail"]:
            received = now - timedelta(hours=mail["hours_ago"])
            if parent and mail.get("bounce"):
                # Gmail files a bounce with the message that caused it, whatever its subject.
                report = documents.bounce(parent, box.address, received)
                box.add(report, received=received, thread_id=parent.thread_id)
                continue
            body = mail["body"]
            if parent and mail.get("quotes", True):
                body += _quoted(parent, parent_body)
            content: dict[str, Any] = {
                "cc": mail.get("cc"),
                "subject": None if parent else thread["subject"],
                "body": body,
                "html": mail.get("html"),
                "headers": mail.get("headers"),
                "attachments": [attachments[name] for name in mail.get("attach", ())],
                "reply_to": parent,
                "received": received,
            }
            if "from" in mail:
                labels = [*thread.get("labels", ["INBOX"]), *mail.get("labels", ())]
                parent = box.receive(mail["from"], mail.get("to"), labels=labels, **content)
            else:
                parent = box.write(mail["to"], labels=mail.get("labels", ()), **content)
            parent_body = body


def _quoted(parent: Message, body: str) -> str:
    lines = "".join(f"> {line}".rstrip() + "\n" for line in body.splitlines())
    return f"\nOn {parent.received:%a, %d %b %Y at %H:%M}, {parent.header('From')} wrote:\n{lines}"
