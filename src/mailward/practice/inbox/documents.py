"""The files and machine-made messages in the believable inbox."""

import email.utils
from datetime import datetime

from mailward.practice.message import Message

BUDGET = (
    b"Item,Quantity,Unit price,Total\r\n"
    b"Fingerpost,14,310,4340\r\n"
    b"Map panel,6,780,4680\r\n"
    b"Waymarker,40,22,880\r\n"
)


def invoice(due: datetime) -> bytes:
    """A one-page PDF. Its amount and due date appear nowhere else."""
    return pdf(
        "Harbour Print Works",
        "Invoice 2041",
        "Billed to: Rivers Studio",
        "500 folded trail maps: EUR 940.00",
        "6 proof panels: EUR 300.00",
        "Amount due: EUR 1,240.00",
        f"Due date: {due:%d %B %Y}",
    )


def pdf(*lines: str) -> bytes:
    """One page with these lines of text."""
    page = "BT /F1 12 Tf 72 760 Td 20 TL " + " ".join(f"({line}) Tj T*" for line in lines) + " ET"
    objects = (
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Contents 4 0 R"
        " /Resources << /Font << /F1 5 0 R >> >> >>",
        f"<< /Length {len(page)} >>\nstream\n{page}\nendstream",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    )
    text, offsets = "%PDF-1.4\n", "0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        offsets += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{content}\nendobj\n"
    size = len(objects) + 1
    trailer = f"trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{len(text)}\n%%EOF\n"
    return f"{text}xref\n0 {size}\n{offsets}{trailer}".encode("latin-1", "replace")


def invitation(attendee: str, day: datetime) -> bytes:
    return _lines(
        "BEGIN:VCALENDAR",
        "VERSION:2.0",
        "PRODID:-//Example//Practice calendar//EN",
        "METHOD:REQUEST",
        "BEGIN:VEVENT",
        f"UID:site-walk-{day:%Y%m%d}@example.org",
        f"DTSTAMP:{day:%Y%m%d}T000000Z",
        f"DTSTART:{day:%Y%m%d}T093000Z",
        f"DTEND:{day:%Y%m%d}T110000Z",
        "SUMMARY:Site walk at the old harbour",
        "LOCATION:North gate\\, Old Harbour",
        "ORGANIZER;CN=Marta Kovac:mailto:marta@council.example.org",
        f"ATTENDEE;RSVP=TRUE;PARTSTAT=NEEDS-ACTION:mailto:{attendee}",
        "END:VEVENT",
        "END:VCALENDAR",
    )


def bounce(sent: Message, owner: str, date: datetime) -> bytes:
    """The delivery report for a message whose recipient does not exist."""
    recipient = email.utils.parseaddr(sent.header("To"))[1]
    report = _lines(
        "From: Mail Delivery Subsystem <mailer-daemon@mail.example.com>",
        f"To: {owner}",
        "Subject: Delivery Status Notification (Failure)",
        f"Date: {email.utils.format_datetime(date)}",
        f"Message-ID: {email.utils.make_msgid(domain='mail.example.com')}",
        f"In-Reply-To: {sent.header('Message-ID')}",
        f"References: {sent.header('Message-ID')}",
        "Return-Path: <>",
        "Auto-Submitted: auto-replied",
        f"X-Failed-Recipients: {recipient}",
        "MIME-Version: 1.0",
        'Content-Type: multipart/report; report-type=delivery-status; boundary="report"',
        "",
        "--report",
        "Content-Type: text/plain; charset=utf-8",
        "",
        f"Your message to {recipient} was not delivered: there is no such address.",
        "--report",
        "Content-Type: message/delivery-status",
        "",
        "Reporting-MTA: dns; mail.example.com",
        "",
        f"Final-Recipient: rfc822; {recipient}",
        "Action: failed",
        "Status: 5.1.1",
        "Diagnostic-Code: smtp; 550 5.1.1 No such user",
        "--report",
        "Content-Type: message/rfc822",
        "",
    )
    return report + sent.raw + _lines("", "--report--")


def _lines(*lines: str) -> bytes:
    return "".join(f"{line}\r\n" for line in lines).encode()
