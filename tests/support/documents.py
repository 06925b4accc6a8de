"""Small files of each kind that Mailward reads."""

import struct
import zipfile
from io import BytesIO

from PIL import Image
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

WORD = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
SHEET = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def picture(form="PNG", size=(8, 6), **options):
    Image.new("RGB", size, "teal").save(stream := BytesIO(), form, **options)
    return stream.getvalue()


def names(**entries):
    return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})


def pdf(*pages, password=None, repeat=1):
    """A page is its text, or the bytes of its operators."""
    writer = PdfWriter()
    font = names(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    for text in pages:
        page, content = writer.add_blank_page(200, 200), DecodedStreamObject()
        drawn = text if isinstance(text, bytes) else f"BT /F 9 Tf 9 9 Td ({text}) Tj ET\n".encode()
        content.set_data(drawn * repeat)
        page[NameObject("/Resources")] = names(Font=names(F=font))
        page.replace_contents(content.flate_encode())
    if password is not None:
        writer.encrypt(password, "owner", algorithm="AES-128")
    writer.write(stream := BytesIO())
    return stream.getvalue()


def archive(entries):
    with zipfile.ZipFile(stream := BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as out:
        for name, text in entries.items():
            out.writestr(name, text)
    return stream.getvalue()


def docx(body, prologue=""):
    return archive(
        {
            "word/document.xml": f"{prologue}<w:document {WORD}>{body}</w:document>",
            "word/styles.xml": f'<w:styles {WORD}><w:style w:styleId="a"><w:rPr><w:vanish/></w:rPr>'
            '</w:style><w:style w:styleId="b"><w:basedOn w:val="a"/></w:style></w:styles>',
        }
    )


def run(text, formatting=""):
    return f"<w:r><w:rPr>{formatting}</w:rPr><w:t>{text}</w:t></w:r>"


def xlsx(rows, columns="", styles=""):
    sheet = f"<worksheet {SHEET}>{columns}<sheetData>{rows}</sheetData></worksheet>"
    relations = "".join(
        f'<Relationship Id="r{n}" Type="{RELATIONS}/worksheet" Target="worksheets/s{n}.xml"/>'
        for n in (1, 2)
    )
    return archive(
        {
            "_rels/.rels": f'<Relationships><Relationship Id="r" Type="{RELATIONS}/officeDocument"'
            ' Target="xl/workbook.xml"/></Relationships>',
            "xl/workbook.xml": f'<workbook {SHEET} xmlns:r="{RELATIONS}"><sheets>'
            '<sheet name="Costs" sheetId="1" r:id="r1"/>'
            '<sheet name="Unseen" sheetId="2" state="hidden" r:id="r2"/></sheets></workbook>',
            "xl/_rels/workbook.xml.rels": f"<Relationships>{relations}</Relationships>",
            "xl/styles.xml": f"<styleSheet {SHEET}>{styles}</styleSheet>",
            "xl/theme/theme1.xml": '<theme><lt1><sysClr lastClr="FFFFFF"/></lt1></theme>',
            "xl/worksheets/s1.xml": sheet,
            "xl/worksheets/s2.xml": sheet,
        }
    )


def ole(tree):
    """A compound file, in which a dict is a folder. Its streams come to at most 4 KB."""
    end, none = 0xFFFFFFFE, 0xFFFFFFFF
    small, chains, entries = bytearray(), [], [None]

    def entry(name, kind, sibling, child, start, size):
        wide = f"{name}\0".encode("utf-16-le")
        fields = wide, len(wide), kind, 1, none, sibling, child, start, size
        return struct.pack("<64sHBBIII36xIQ", *fields)

    def add(folder):
        sibling = none
        for name, value in folder.items():
            if isinstance(value, dict):
                entries.append(entry(name, 1, sibling, add(value), 0, 0))
            else:
                start, count = len(chains), -(-len(value) // 64)
                chains.extend([*range(start + 1, start + count), end])
                small.extend(value.ljust(count * 64, b"\0"))
                entries.append(entry(name, 2, sibling, none, start, len(value)))
            sibling = len(entries) - 1
        return sibling

    def table(numbers):
        return struct.pack(f"<{len(numbers)}I", *numbers).ljust(4096, b"\xff")

    first = add(tree)
    entries[0] = entry("Root Entry", 5, none, first, 3, len(small))
    fields = 62, 4, 0xFFFE, 12, 6, 1, 1, 1, 0, 4096, 2, 1, end, 0, 0
    header = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + struct.pack("<16x5H6x10I", *fields)
    sectors = header.ljust(512, b"\xff"), table([end] * 4), b"".join(entries), table(chains), small
    return b"".join(sector.ljust(4096, b"\0") for sector in sectors)
