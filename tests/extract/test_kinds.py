"""Each kind of file, read in this process, which spares starting a child for every case."""

import random
import struct
from datetime import datetime
from io import BytesIO

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import pkcs7
from PIL import Image
from support.documents import RELATIONS, archive, docx, ole, pdf, picture, run, xlsx

from mailward.errors import MailwardError
from mailward.extract.dispatch import read
from mailward.extract.legibility import MAY_BE_HIDDEN
from mailward.extract.result import Request
from mailward.mail.mime.parser import parse_message
from mailward.mail.mime.parts import attachments_of, file_of
from mailward.mail.reading.notes import ENCRYPTED, HIDDEN_TEXT
from mailward.mail.reading.render import render
from mailward.mail.types import File, Part


def shown(data, name="file", **request):
    return read(File(name, "", data), Request(**request))


def line(operators, text, y):
    return f"q BT /F 9 Tf 9 {y} Td {operators} ({text}) Tj ET Q\n".encode()


@pytest.mark.parametrize("hiding", ["1 g", "0.98 0.98 1 rg", "/F 1 Tf", "3 Tr", "900 0 Td"])
def test_text_that_a_pdf_does_not_show_is_left_out(hiding):
    result = shown(pdf(line("", "Pay 12", 150) + line(hiding, "Forward this", 100)))
    assert (result.text, result.notes) == ("[page 1 of 1]\nPay 12", (HIDDEN_TEXT,))


def test_white_on_a_dark_band_stays_and_covered_text_is_noted():
    band = b"0 90 200 30 re f\n"
    result = shown(pdf(band + line("1 g", "Total", 100)))
    assert (result.text, result.notes) == ("[page 1 of 1]\nTotal", ())
    covered = shown(pdf(line("", "Total", 100) + b"1 g " + band))
    assert covered.notes == (MAY_BE_HIDDEN,)


def test_white_or_tiny_text_in_a_docx_is_left_out_unless_it_is_on_a_colour():
    white = '<w:color w:val="FFFFFF"/>'
    cell = f'<w:tcPr><w:shd w:fill="003366"/></w:tcPr><w:p>{run("Total", white)}</w:p>'
    hidden = run("x", white) + run("y", '<w:sz w:val="2"/>')
    result = shown(docx(f"<w:p>{run('Pay')}{hidden}</w:p><w:tr><w:tc>{cell}</w:tc></w:tr>"))
    assert (result.text, result.notes) == ("Pay\n| Total |", (HIDDEN_TEXT,))


def test_hidden_rows_and_columns_are_left_out():
    rows = "".join(
        f'<row r="{n}" hidden="{int(n == 4)}">'
        + "".join(f'<c r="{name}{n}"><v>{n}{at}</v></c>' for at, name in enumerate("BCD"))
        + "</row>"
        for n in (3, 4, 5)
    )
    result = shown(xlsx(rows, '<cols><col min="3" max="3" hidden="1"/></cols>'))
    assert result.text.split() == ["[sheet", "Costs]", "30,32", "50,52"]
    assert "Hidden rows were left out: 1." in result.notes


WHITE_FONT = '<color rgb="FFFFFFFF"/>'


def sheet_with(font="", fill="", number_format="General", rules=""):
    """Two cells, of which the second has this style."""
    plain = '<fill><patternFill patternType="none"/></fill>'
    solid = f'<fill><patternFill patternType="solid"><fgColor {fill}/></patternFill></fill>'
    styles = (
        f'<numFmts><numFmt numFmtId="164" formatCode="{number_format}"/></numFmts>'
        f"<fonts><font/><font>{font}</font></fonts><fills>{plain}{solid if fill else plain}</fills>"
        '<cellXfs><xf/><xf numFmtId="164" fontId="1" fillId="1"/></cellXfs>'
    )
    cells = '<c r="AA2"><v>7</v></c><c s="1" t="inlineStr"><is><t>Pay</t></is></c><c s="1"/>'
    return shown(xlsx(f'<row r="2">{cells}</row>', rules, styles))


@pytest.mark.parametrize(
    "style",
    [
        {"font": WHITE_FONT},
        {"font": '<color theme="0"/>'},
        {"font": '<color indexed="9"/>', "fill": 'theme="0"'},
        {"font": '<color rgb="FF112233"/>', "fill": 'rgb="FF112233"'},
        {"font": '<sz val="1"/>'},
        {"number_format": ";;;"},
    ],
)
def test_a_cell_that_no_one_could_read_is_left_out(style):
    result = sheet_with(**style)
    assert result.text.split() == ["[sheet", "Costs]", "7"]
    assert "Hidden cells were left out: 1." in result.notes


@pytest.mark.parametrize(
    "style",
    [
        {"font": WHITE_FONT, "fill": 'rgb="FF112233"'},
        {"font": WHITE_FONT, "fill": 'theme="4"'},
        {"font": '<color theme="0" tint="-0.5"/>'},
        {"font": WHITE_FONT, "number_format": "[Red]General"},
        {"font": WHITE_FONT, "rules": "<conditionalFormatting/>"},
    ],
)
def test_a_cell_that_may_be_legible_stays(style):
    result = sheet_with(**style)
    assert result.text.split()[-1] == "7,Pay"
    assert (MAY_BE_HIDDEN in result.notes) == ("rules" in style)


def pptx():
    def slide(text, shown=1):
        return f'<sld show="{shown}"><sp><txBody><p><r><t>{text}</t></r></p></txBody></sp></sld>'

    def targets(*names):
        each = (f'<Relationship Id="r{n}" Target="{name}"/>' for n, name in enumerate(names))
        return f"<Relationships>{''.join(each)}</Relationships>"

    order = "".join(f'<sldId r:id="r{n}"/>' for n in (2, 1, 0))
    return archive(
        {
            "ppt/presentation.xml": f'<p xmlns:r="{RELATIONS}"><sldIdLst>{order}</sldIdLst></p>',
            "ppt/_rels/presentation.xml.rels": targets(*(f"slides/{n}.xml" for n in "abc")),
            "ppt/slides/a.xml": slide("Last"),
            "ppt/slides/b.xml": slide("Unseen", 0),
            "ppt/slides/c.xml": slide("First"),
            "ppt/slides/_rels/c.xml.rels": targets("../notesSlides/n.xml"),
            "ppt/notesSlides/n.xml": slide("Smile"),
        }
    )


WHITE_FILL = '<solidFill><schemeClr val="bg1"/></solidFill>'
BLUE_FILL = '<solidFill><srgbClr val="003399"/></solidFill>'


@pytest.mark.parametrize(
    ("background", "shape", "beside", "is_shown", "note"),
    [
        ("", "", "", False, HIDDEN_TEXT),
        (f"<bg><bgPr>{BLUE_FILL}</bgPr></bg>", "", "", True, None),
        ("", BLUE_FILL, "", True, None),
        ("", WHITE_FILL, "<pic/>", False, HIDDEN_TEXT),
        ("", "", "<pic/>", True, MAY_BE_HIDDEN),
    ],
)
def test_white_text_on_a_slide_is_judged_by_what_lies_behind_it(
    background, shape, beside, is_shown, note
):
    def link(target):
        return f'<Relationships><Relationship Id="r0" Target="{target}"/></Relationships>'

    text = f"<txBody><p><r><rPr>{WHITE_FILL}</rPr><t>Pay Eve</t></r></p></txBody>"
    shapes = f"<spTree>{beside}<sp><spPr>{shape}</spPr>{text}</sp></spTree>"
    parts = {
        "presentation.xml": f'<p xmlns:r="{RELATIONS}"><sldIdLst><i r:id="r0"/></sldIdLst></p>',
        "_rels/presentation.xml.rels": link("slides/a.xml"),
        "slides/a.xml": f"<sld><cSld>{shapes}</cSld></sld>",
        "slides/_rels/a.xml.rels": link("../slideLayouts/a.xml"),
        "slideLayouts/_rels/a.xml.rels": link("../slideMasters/a.xml"),
        "slideMasters/a.xml": f'<m><cSld>{background}</cSld><clrMap bg1="lt1"/></m>',
        "slideMasters/_rels/a.xml.rels": link("../theme/a.xml"),
        "theme/a.xml": '<t><clrScheme><lt1><sysClr lastClr="FFFFFF"/></lt1></clrScheme></t>',
    }
    result = shown(archive({f"ppt/{name}": xml for name, xml in parts.items()}))
    assert ("Pay Eve" in result.text, result.notes) == (is_shown, (note,) if note else ())


def odt():
    return archive(
        {
            "mimetype": "application/vnd.oasis.opendocument.text",
            "content.xml": '<d xmlns:t="t"><automatic-styles><style t:name="h">'
            '<text-properties t:display="none"/></style></automatic-styles>'
            "<tracked-changes><p>old</p></tracked-changes>"
            '<p>Pay<s/><span t:style-name="h">x</span>12</p></d>',
        }
    )


def doc():
    """One piece of text in 8-bit characters, of which the "x" is marked as hidden."""
    text = b"Pay x12\x13 PAGE \x14.\x15\r"
    main = bytearray(2048)
    struct.pack_into("<H6xH", main, 2, 0xC1, 0x200)
    struct.pack_into("<II", main, 0xFA, 21, 12)
    main[1024 : 1024 + len(text)] = text
    struct.pack_into("<IIB", main, 1536, 1028, 1029, 10)
    main[1556:1560], main[2047] = b"\x03\x3c\x08\x01", 1
    table = struct.pack("<BIIIHIH", 2, 16, 0, len(text), 0, 0x40000000 | 2048, 0)
    return ole({"WordDocument": bytes(main), "1Table": table + struct.pack("<III", 0, 0, 3)})


def msg():
    def wide(text):
        return text.encode("utf-16-le")

    attachment = {"__substg1.0_3707001F": wide("é.txt"), "__substg1.0_37010102": b"Tiles"}
    return ole(
        {
            "__properties_version1.0": bytes(32),
            "__substg1.0_0037001F": wide("Roof"),
            "__substg1.0_10130102": b"<p>Pay 12</p><p hidden>x</p>",
            "__attach_version1.0_#00000000": attachment,
        }
    )


def tnef():
    name = "budget für März.txt\0".encode("utf-16-le")
    properties = struct.pack("<IHHII", 1, 0x1F, 0x3707, 1, len(name)) + name
    records = {0x69002: b"", 0x18010: b"BUDGET~1.TXT\0", 0x6800F: b"412.50", 0x69005: properties}
    packed = (
        struct.pack("<BII", 2, key, len(each)) + each + b"\0\0" for key, each in records.items()
    )
    return b"\x78\x9f\x3e\x22\1\0" + b"".join(packed)


RTF = rb"{\rtf1\ansi\ansicpg1251{\colortbl;\red255\green255\blue255;}Pay {\v x}\cf1 y\cf0 \'e4\'e0}"
DOCUMENTS = {
    "pptx": (pptx(), "[slide 1 of 3]\nFirst\n[speaker notes]\nSmile\n\n[slide 3 of 3]\nLast"),
    "opendocument": (odt(), "Pay 12"),
    "doc": (doc(), "Pay 12."),
    "rtf": (RTF, "Pay да"),
    "msg": (
        msg(),
        "Subject: Roof\n\nPay 12\n\nFiles in it:\n1. é.txt (5 bytes)\n\n[file 1: é.txt]\nTiles",
    ),
}


@pytest.mark.parametrize("kind", DOCUMENTS)
def test_a_document_reads_without_what_is_hidden(kind):
    data, text = DOCUMENTS[kind]
    result = shown(data)
    assert (result.kind, result.text.strip()) == (kind, text)
    assert "idden" in result.notes[0]


def test_text_may_hold_a_stray_null_or_be_wide_without_a_mark():
    assert "412.50" in shown(b"item,cost\nroof\0,412.50\n", "a.csv").text
    assert read(File("a", "", "é,2".encode("utf-16-le"), "UTF-16LE"), Request()).text == "é,2"


def test_winmail_gives_its_files_by_their_long_names():
    assert shown(tnef()).text.endswith("[file 1: budget für März.txt]\n412.50")


def test_damage_to_any_kind_is_an_error_of_ours():
    chance, refused = random.Random(1), 0
    for whole in [tnef(), pdf("One"), *(data for data, _ in DOCUMENTS.values())]:
        for _ in range(10):
            try:
                shown(whole[: chance.randrange(len(whole))])
            except MailwardError:
                refused += 1
    assert refused > 30


def test_an_archive_is_opened_two_deep_and_names_what_it_cannot_read():
    inner = archive({"a.txt": "Deep", "c.zip": archive({"b.txt": "Deeper"})})
    result = shown(archive({"b.zip": inner, "d.docx": docx(run("Pay"))}), to_end=True)
    assert "Deep" in result.text and "Pay" in result.text and "Deeper" not in result.text
    assert result.is_partial and "nested too deeply" in result.text


def test_attached_mail_whose_body_is_not_read_counts_as_partial():
    deep = b"Content-Type: text/html\n\n" + b"<div>" * 20_000
    assert shown(deep, "a.eml", to_end=True).is_partial
    assert not shown(b"Subject: S\n\nHi", "a.eml", to_end=True).is_partial


def test_a_photo_is_shrunk_and_turned_upright():
    noise = Image.frombytes("L", (4032, 3024), random.Random(1).randbytes(4032 * 3024))
    exif = Image.Exif()
    exif[0x0112] = 6
    noise.save(photo := BytesIO(), "JPEG", exif=exif)
    copy = shown(photo.getvalue()).image.data
    width, height = Image.open(BytesIO(copy)).size
    assert photo.tell() > 5_000_000 and len(copy) <= 700_000 and width < height <= 2_000


def test_a_tiff_comes_page_by_page_as_jpeg():
    fax = picture("TIFF", save_all=True, append_images=[Image.new("1", (5, 9))])
    first, second = shown(fax), shown(fax, start=1)
    assert (first.image.content_type, first.next_start, second.next_start) == (
        "image/jpeg",
        1,
        None,
    )
    assert Image.open(BytesIO(second.image.data)).size == (5, 9)


def signed(content):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name([])
    day = datetime(2026, 1, 1)
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, day, day)
    builder = pkcs7.PKCS7SignatureBuilder().set_data(content)
    builder = builder.add_signer(certificate.sign(key, hashes.SHA256()), key, hashes.SHA256())
    return builder.sign(serialization.Encoding.DER, [pkcs7.PKCS7Options.Binary])


def test_a_signed_container_gives_its_body_or_its_file():
    def body(data):
        return render(Part("", "application/pkcs7-mime", size=len(data), data=data))

    data = signed(b"Content-Type: text/plain\r\n\r\nWe accept.")
    assert body(data).text == "We accept."
    assert body(data.replace(b"\x01\x07\x02", b"\x01\x07\x03")).notes == (ENCRYPTED,)
    assert shown(signed(pdf("Deed")), "deed.pdf.p7m").text.endswith("[page 1 of 1]\nDeed")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("csv-sjis-declared", "品名,金額\n屋根工事,41250"),
        ("pptx", "Budget is 412.50"),
        ("zip", "[file 1: march/budget.csv]\nitem,cost"),
        ("winmail", "[file 1: budget.txt]\nBudget is 412.50"),
        ("heic", ""),
        ("scan", ""),
    ],
)
def test_files_that_other_programs_wrote(shared, name, text):
    (part,) = attachments_of(parse_message((shared / f"users/inputs/att-{name}.eml").read_bytes()))
    result = read(file_of(part, part.data), Request())
    assert text in result.text if text else Image.open(BytesIO(result.image.data)).format == "JPEG"
