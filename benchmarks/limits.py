"""Input past each stated limit, given to a server with capped memory and time: scripts/bench limits

The server is the real command over stdio, with 1 GiB of address space and 10 s of CPU time.
It must refuse, or read only a part, and then still answer. The exit status is 1 if not.
"""

import base64
import io
import json
import resource
import sys
import zipfile

import rig
from reading import html_message, many_parts
from rig import MB

from mailward.mail.reading import notes
from mailward.services.read.attachments import attachment_id

CAPS = {resource.RLIMIT_AS: 2**30, resource.RLIMIT_CPU: 10, resource.RLIMIT_CORE: 0}
LETTER = {"to": ["ana@example.org"], "subject": "Proofs", "body": "Here they are."}
HEAD = b"From: ana@example.org\nTo: me@example.com\nSubject: Large\n"
DOCX = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"


def ids(count):
    return [f"{number + 2**60:x}" for number in range(count)]


def call(tool, **arguments):
    return lambda box, folder: (tool, arguments)


def draft(**fields):
    return call("save_drafts", messages=[LETTER | fields])


def attaching(size, letters=1):
    def prepare(box, folder):
        with (folder / "attach" / "large.bin").open("wb") as file:
            file.truncate(size)
        letter = LETTER | {"attach_paths": ["large.bin"]}
        return "prepare_send", {"messages": [letter | {"subject": f"{n}"} for n in range(letters)]}

    return prepare


def reading(build):
    return lambda box, folder: ("read_mail", {"message_ids": [box.add(HEAD + build()).id]})


def html(build):
    return reading(lambda: html_message(build()))


def file(name, content_type, build, tool="read_attachment"):
    def prepare(box, folder):
        part = f"Content-Type: {content_type}; name={name}\nContent-Disposition: attachment\n"
        part += "Content-Transfer-Encoding: base64\n\n"
        message = box.add(HEAD + many_parts(part.encode() + base64.b64encode(build()), 1))
        if tool == "download_mail":
            return tool, {"message_id": message.id}
        return tool, {"attachment_id": attachment_id(message.id, "0")}

    return prepare


def swollen_docx():
    packed = io.BytesIO()
    with (
        zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("word/document.xml", "w") as document,
    ):
        for _ in range(250):
            document.write(b" " * MB)
    return packed.getvalue()


def nested(depth):
    level = "Content-Type: multipart/mixed; boundary=b{0}x\n\n--b{0}x\n"
    return "".join(map(level.format, range(depth))).encode() + b"\nText"


def calendar(events, padding=0):
    event = "BEGIN:VEVENT\nSUMMARY:Meeting {}\nX-PAD:" + "x" * padding + "\nEND:VEVENT\n"
    return b"Content-Type: text/calendar\n\n" + "".join(map(event.format, range(events))).encode()


def many_matches(box, folder):
    box.fill(200_001, labels=["Old"])
    return "organize_mail", {"query": "label:Old", "actions": ["star"]}


STAR = {"actions": ["star"]}
LEFT_OUT = notes.PAST_LIMIT
# The limit, the input, how to make the call, and words that the answer must hold.
CASES = [
    ("Argument, 1,000,000 characters", "10 million", draft(body="x" * 10**7), "at most"),
    ("Query, 2,048 characters", "900,000", call("search_mail", query="(a " * 300_000), "2048"),
    ("Rows, 100", "1,000,000", call("search_mail", limit=10**6), "at most 100"),
    ("Messages read, 100", "100,000", call("read_mail", message_ids=ids(10**5)), "at most 100"),
    ("Letters, 50", "5,000", call("prepare_send", messages=[LETTER] * 5000), "at most 50"),
    (
        "Recipients, 100",
        "100,000",
        draft(to=[f"{n}@example.org" for n in ids(10**5)]),
        "recipients",
    ),
    ("Body, 500,000 characters", "999,999", draft(body="*a " * 333_333, markdown=True), "500"),
    ("Files in a letter, 25 MiB", "10 GB", attaching(10_000 * MB), "25"),
    ("Files in a call, 105 MB", "50 of 20 MB", attaching(20 * MB, 50), "MB"),
    (
        "Ids changed, 5,000",
        "100,000",
        call("organize_mail", message_ids=ids(10**5), **STAR),
        "5000",
    ),
    (
        "Threads changed, 100",
        "100,000",
        call("organize_mail", thread_ids=ids(10**5), **STAR),
        "100",
    ),
    ("Changes, 50", "5,000", call("organize_mail", changes=[{"query": "a", **STAR}] * 5000), "50"),
    ("Matches changed, 200,000", "200,001", many_matches, "200000"),
    ("Messages deleted, 1,000", "100,000", call("delete_forever", message_ids=ids(10**5)), "1000"),
    ("Label name, 225 characters", "900,000", call("save_label", name="a/" * 450_000 + "a"), "225"),
    ("Parts, 1,000", "10,000", reading(lambda: many_parts(b"\nx", 10_000)), LEFT_OUT),
    ("Nested parts, 30", "60", reading(lambda: nested(60)), LEFT_OUT),
    (
        "Header, 256,000 characters",
        "2 million",
        reading(lambda: b"Cc: " + b"a@b.org," * 250_000 + b"\n\nText"),
        "Text",
    ),
    ("Body part, 5 MB", "20 MB", reading(lambda: b"\n" + b"A line of text here\n" * MB), LEFT_OUT),
    (
        "Body, 10 MB in all",
        "24 MB",
        reading(lambda: many_parts(b"\n" + b"A line of text here\n" * 200_000, 6)),
        LEFT_OUT,
    ),
    ("Calendar, 200 KB", "2 MB", reading(lambda: calendar(1, 2 * MB)), LEFT_OUT),
    ("Calendar events, 20", "2,000", reading(lambda: calendar(2000)), notes.MORE_EVENTS),
    ("HTML tags, 300,000", "1,000,000", html(lambda: "<br>" * 10**6), LEFT_OUT),
    (
        "Attributes of a tag, 200",
        "200,000",
        html(lambda: "<p " + " a".join(ids(200_000)) + ">x"),
        LEFT_OUT,
    ),
    ("HTML nesting, 5,000", "100,000", html(lambda: "<div>" * 10**5), LEFT_OUT),
    (
        "Unclosed formatting, 60 MB",
        "5,000 tags",
        html(lambda: "".join(f"<p><b a={n}>x" for n in range(5000))),
        LEFT_OUT,
    ),
    (
        "CSS selector steps, 10,000",
        "100,000",
        html(
            lambda: (
                "<style>" + "".join(f".a{n}{{display:none}}" for n in range(10**5)) + "</style>x"
            )
        ),
        LEFT_OUT,
    ),
    ("File read, 50 MB", "60 MB", file("a.pdf", "application/pdf", lambda: bytes(60 * MB)), "50"),
    ("docx unpacked, 200 MB", "250 MB", file("a.docx", DOCX, swollen_docx), "more time or memory"),
    (
        "Download, 100 MB",
        "110 MB",
        file("a.bin", "application/octet-stream", lambda: bytes(110 * MB), "download_mail"),
        "100",
    ),
]


def attempt(prepare, words):
    """CPU seconds, peak megabytes, and what happened."""
    with rig.practice() as (google, folder):
        box = google.account(rig.ADDRESS)
        (folder / "attach").mkdir()
        rig.connect(google, folder, box, files={"attach_from": str(folder / "attach")})
        tool, arguments = prepare(box, folder)
        with rig.mailward(google, folder, rig.ALLOWED + ",download,delete") as server:
            for kind, cap in CAPS.items():
                resource.prlimit(server.process.pid, kind, (cap, cap))
            try:
                with server.measured() as cost:
                    try:
                        outcome, text = "read in part", server.text(tool, **arguments)
                    except rig.Refused as refusal:
                        outcome, text = "refused", json.loads(str(refusal))["message"]
                server.call("mailbox_status")
            except rig.Ended:
                return "", "", "**FAILED**: killed at a cap"
            if words.replace(",", "") not in text.replace(",", ""):
                outcome = f"**FAILED**: {text[:150]} … {text[-150:]}"
            return f"{cost.cpu_seconds:.2f}", f"{server.megabytes():.0f}", outcome


def main():
    rig.print_machine()
    chosen = [case for case in CASES if case[0].startswith(tuple(sys.argv[1:]) or "")]
    rows = [[limit, given, *attempt(prepare, words)] for limit, given, prepare, words in chosen]
    rig.print_table(["Limit", "Input", "CPU, s", "Peak memory, MB", "Outcome"], rows)
    sys.exit(any("FAILED" in row[-1] for row in rows))


if __name__ == "__main__":
    main()
