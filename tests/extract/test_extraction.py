import anyio
import psutil
import pytest
from support.documents import archive, docx, ole, pdf, picture, run, xlsx

from mailward.errors import Invalid, LimitReached
from mailward.extract import Request, extract
from mailward.mail.mime.parser import parse_message
from mailward.mail.mime.parts import attachments_of
from mailward.mail.types import File

pytestmark = pytest.mark.anyio

PNG = picture()


def untyped(data, name="file"):
    return File(name, "application/octet-stream", data)


def parsers():
    return [
        child for child in psutil.Process().children() if "extract.child" in str(child.cmdline())
    ]


async def test_a_pdf_reads_by_page_and_names_a_blank_page():
    result = await extract(untyped(pdf("One", "", "Three", password="")))
    assert (result.kind, result.next_start) == ("pdf", None)
    assert result.text == "[page 1 of 3]\nOne\n\n[page 3 of 3]\nThree"
    assert result.notes == ("Blank: page 2.",)


async def test_a_long_pdf_goes_on_where_it_stopped():
    file = untyped(pdf(*range(1, 53)))
    first = await extract(file)
    rest = await extract(file, Request(first.next_start))
    assert first.text.endswith("[page 50 of 52]\n50") and rest.text.startswith("[page 51 of 52]")
    assert rest.next_start is None


async def test_a_docx_reads_as_shown():
    hidden = run("x", "<w:vanish/>") + run("y", '<w:rStyle w:val="b"/>')
    cells = "".join(f"<w:tc><w:p>{run(text)}</w:p></w:tc>" for text in ("Tea", "", "4"))
    body = f"<w:p>{run('Pay ')}<w:del>{run('9')}</w:del><w:ins>{run('12')}</w:ins>{hidden}</w:p>"
    result = await extract(untyped(docx(f"{body}<w:tbl><w:tr>{cells}</w:tr></w:tbl>")))
    assert result.text == "Pay 12\n| Tea |  | 4 |"
    assert "idden" in result.notes[0]


async def test_a_spreadsheet_reads_as_csv_without_hidden_sheets():
    row = '<c r="A1" t="inlineStr"><is><t>Tea, hot</t></is></c><c r="C1"><v>4</v></c>'
    result = await extract(untyped(xlsx(f'<row r="1">{row}</row>')))
    assert result.text == '[sheet Costs]\n"Tea, hot",,4'
    assert result.notes == ("Hidden sheets were left out: 1.",)


@pytest.mark.parametrize(
    ("name", "data", "kind", "text"),
    [
        ("A.CSV", "é;1\r\nb;2\r\n".encode("utf-16"), "csv", "é;1\nb;2"),
        ("a", "\ufeffpay\u200b\U000e0041 now".encode(), "text", "pay now"),
        ("a.htm", b"<p>Hi</p><p hidden>no</p>", "html", "Hi"),
        ("a", b"BEGIN:VCALENDAR\nBEGIN:VEVENT\nSUMMARY:Tea\nEND:VEVENT\n", "ics", "Event: Tea"),
        ("a.eml", b"Subject: S\n\nHi", "eml", "--- Enclosed message ---\nSubject: S\n\nHi"),
    ],
)
async def test_text_kinds(name, data, kind, text):
    result = await extract(untyped(data, name))
    assert (result.kind, result.text) == (kind, text)


async def test_a_picture_is_an_image_of_its_real_type():
    assert (await extract(File("a.jpg", "image/jpeg", PNG))).image == File(
        "a.jpg", "image/png", PNG
    )
    with pytest.raises(LimitReached):
        await extract(untyped(PNG + bytes(50_000_000)))


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.pdf", pdf("", ""), "blank"),
        ("a.pdf", pdf("One", password="secret"), "locked"),
        ("a.pdf", pdf("One")[:200], "damaged"),
        ("a.docx", ole({"EncryptedPackage": b"x"}), "locked"),
        ("a.docx", docx("")[:80], "damaged"),
        ("a.docx", docx("<w:p/>"), "no visible text"),
        ("a.docx", docx(run("&a;"), '<!DOCTYPE d [<!ENTITY a "aa">]>'), "damaged"),
        ("a.xlsx", xlsx(""), "no visible text"),
        ("a.png", b"not a picture", "damaged"),
        ("a.txt", b"", "empty"),
        ("a.mp3", b"ID3\3\0", r"kind of file \(.mp3\)"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_what_cannot_be_read_is_named(name, data, cause):
    with pytest.raises(Invalid, match=cause):
        await extract(untyped(data, name))


async def test_bombs_are_stopped():
    corners = (
        '<row r="1"><c r="A1"><v>1</v></c></row><row r="9000"><c r="XFD9000"><v>1</v></c></row>'
    )
    for data in (archive({"word/document.xml": bytes(201_000_000)}), xlsx(corners)):
        with pytest.raises((LimitReached, Invalid), match=r"time or memory|damaged"):
            await extract(untyped(data))


async def test_a_slow_parser_is_killed_at_the_deadline_and_on_cancel():
    endless = untyped(pdf("a", repeat=1_000_000))
    with pytest.raises(LimitReached):
        await extract(endless, seconds=0.5)
    assert parsers() == []
    async with anyio.create_task_group() as group:
        group.start_soon(extract, endless)
        while not parsers():
            await anyio.sleep(0.02)
        group.cancel_scope.cancel()
    assert parsers() == []


async def test_real_enclosed_messages(shared):
    for name in ("mikel-attachment_message_rfc822.eml", "imaptools-forwarded_message.eml"):
        part = attachments_of(parse_message((shared / "mail" / name).read_bytes()))[0]
        result = await extract(File(part.filename, part.content_type, part.data))
        assert result.kind == "eml" and "Subject: " in result.text
