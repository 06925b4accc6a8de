import email.policy
import sys
from email.message import EmailMessage

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailward.mail.mime.parser import MAX_PARTS, describe_part, parse_headers, parse_message
from mailward.mail.mime.parts import MAX_BODY_BYTES, attachments_of, is_body, part_text
from mailward.mail.types import Headers, Part

MIXED = b"Content-Type: multipart/mixed; boundary=b\n\n"


def test_parts_are_numbered_as_gmail_numbers_them():
    inner = b"Subject: in\nContent-Type: multipart/mixed; boundary=bb\n\n--bb\n\nx\n--bb--"
    root = parse_message(MIXED + b"--b\n\nhi\n--b\nContent-Type: message/rfc822\n\n" + inner)
    assert [part.id for part in root.walk()] == ["", "0", "1", "1.0", "1.0.0"]
    assert root.children[1].data == inner


@given(st.lists(st.binary(max_size=200), min_size=1, max_size=4), st.booleans())
def test_files_come_back_byte_for_byte(files, crlf):
    message = EmailMessage(email.policy.SMTP if crlf else email.policy.default)
    message.set_content("hello")
    for data in files:
        message.add_attachment(data, "application", "pdf", filename="résumé " * 12 + ".pdf")
    found = attachments_of(parse_message(message.as_bytes()))
    assert [(part.data, part.size) for part in found] == [(data, len(data)) for data in files]
    assert {part.filename for part in found} == {"résumé " * 12 + ".pdf"}


@pytest.mark.parametrize(
    "raw",
    [
        b"\xef\xbb\xbfSubject: s\r\n\r\nhi",
        b"From a@x.test Mon May  2 16:07:05 2005\nSubject: s\n\nhi",
        b"  \nSubject: s\n\nhi",
        b"Subject: s\r\rhi",
        b"To: a@x.test,\nb@x.test\nSubject : s\n\nhi",
        b"Subject: s\nhi",
        b"Subject: s\nContent-Transfer-Encoding: BASE64 \n\naG\nk",
        b"Subject: s\nContent-Type: multipart/mixed; boundary=gone\n\nhi",
        b"Subject: s\nContent-Type: text\n\nhi",
    ],
)
def test_damaged_messages_keep_their_headers_and_body(raw):
    root = parse_message(raw)
    assert (root.headers.get("Subject"), root.content_type, root.data) == ("s", "text/plain", b"hi")


@pytest.mark.parametrize(
    ("encoding", "body"),
    [
        ("base64", "SGVs\nbG8=\nIHdv\ncg==\nbGQh\n"),
        ("base64", "SGVsbG8gdw==b3JsZCE=\n\n-- \nA list's footer"),
        ("base64", "SGVsbG8gdw==\r\nb3JsZCE=\r\nBye\r\n"),
        ("quoted-printable", "Hel= \r\nlo wor=\t\nld!"),
    ],
)
def test_padding_in_the_middle_loses_no_text(encoding, body):
    raw = f"Content-Transfer-Encoding: {encoding}\n\n{body}".encode()
    assert parse_message(raw).data == b"Hello world!"


def test_raw_header_bytes_follow_the_body_charset():
    raw = "Subject: Привет\nContent-Type: text/plain; charset=koi8-r\n\n".encode("koi8-r")
    assert parse_headers(raw).get("Subject") == "Привет"


@pytest.mark.parametrize(
    ("value", "name"),
    [
        ("attachment; filename=a b.txt; size=3", "a b.txt"),
        ('attachment; filename="a;\\"b\\".txt"', 'a;"b".txt'),
        ("attachment; filename=e.txt; filename*=iso-8859-1'fr'%E9.txt", "é.txt"),
        ("attachment; filename*1*=%A9.txt; filename*0*=utf-8''%C3", "é.txt"),
        ("attachment; FILENAME==?utf-8?b?w6kudHh0?=", "é.txt"),
        ("attachment; filename*", ""),
    ],
)
def test_file_names_are_decoded(value, name):
    assert describe_part(Headers((("Content-Disposition", value),))) == ("text/plain", name)


def labelled(label, data, transcoded=False):
    headers = Headers((("Content-Type", f"text/plain; charset={label}"),))
    return Part("", "text/plain", headers, size=len(data), data=data, transcoded=transcoded)


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("iso-2022-jp", "iso2022_jp", "会議"),
        ("x-sjis", "cp932", "①会議"),
        ("gb2312", "gb18030", "镕𠀀"),
        ("ks_c_5601-1987", "cp949", "똠방"),
        ("windows-874", "cp874", "ไทย"),
        ("iso-8859-8-i", "iso8859_8", "שלום"),
        ("iso-8859-1", "cp1252", "it’s €5"),
        ("utf-8", "cp1252", "café"),
        ("us-ascii", "utf-8", "café"),
        ("unknown-8bit", "cp1252", "café"),
        ("rot13", "utf-8", "plain"),
        ("utf-16le", "utf-16le", "plain"),
        ("utf-16", "utf-16", "café"),
        ("iso-2022-kr", "iso2022_kr", "한글"),
        ("ISO8859_2", "iso8859_2", "łódź"),
        ("EUC_KR", "euc_kr", "안녕"),
        ("EUC_JP", "euc_jp", "日本"),
        ("cp936", "gbk", "你好"),
    ],
)
def test_a_charset_is_applied_once_whether_or_not_gmail_transcoded(label, codec, text):
    assert part_text(labelled(label, text.encode(codec))) == text
    assert part_text(labelled(label, text.encode(codec), transcoded=True)) == text
    assert part_text(labelled(label, text.encode(), transcoded=True)) == text


def test_html_without_a_label_follows_its_meta_tag():
    data = '<meta charset="windows-1251">да'.encode("cp1251")
    assert part_text(Part("", "text/html", data=data)).endswith("да")


def test_a_part_is_a_body_or_a_named_file():
    attached = Headers((("Content-Disposition", "attachment"),))
    body, *files = parts = (
        Part("0", "text/html", size=5),
        Part("1", "text/plain", attached),
        Part("2", "image/png"),
        Part("3", "text/plain", size=MAX_BODY_BYTES + 1),
        Part("4", "text/plain", filename="notes.txt"),
    )
    assert is_body(body) and not any(map(is_body, files))
    names = [part.filename for part in attachments_of(Part("", "multipart/mixed", children=parts))]
    assert names == ["part-1.txt", "part-2.png", "part-3.txt", "notes.txt"]


def test_parts_past_the_limit_become_one_unread_part():
    root = parse_message(MIXED + b"--b\n\nx\n" * 5_000)
    assert len(root.children) == MAX_PARTS
    assert root.children[-1].data is None and root.children[-1].size > 0


@pytest.mark.parametrize("label", ["", "us-ascii", "utf-8"])
@pytest.mark.parametrize(
    ("codec", "text"),
    [
        ("cp1251", "имя;сумма\r\nКровля;41250\r\n"),
        ("cp932", "品名,金額\r\n屋根工事,41250\r\n"),
        ("gbk", "名称,金额\r\n屋顶工程,41250\r\n"),
        ("cp1250", "Název;Částka\r\nStřecha;4\r\n"),
        ("cp1252", "Item,Amount\r\nRoof tiles,£412.50\r\n"),
        ("cp1252", "Nombre;Año\r\nJosé Muñoz;2024\r\n"),
        ("iso2022_jp", "会議の議題"),
    ],
)
@pytest.mark.parametrize("has_wheel", [True, False])
def test_text_as_excel_saves_it_needs_no_true_label(label, codec, text, has_wheel, monkeypatch):
    if not has_wheel:
        monkeypatch.setitem(sys.modules, "rs_chardet", None)
    assert part_text(labelled(label, text.encode(codec))) == text


def test_utf8_that_is_cut_within_a_character_stays_utf8():
    assert part_text(labelled("utf-8", "Привет".encode()[:-1])) == "Приве\ufffd"
