"""Turning the bytes of mail into text, when the charset label may be odd, missing or wrong."""

import codecs
import re

import webencodings

# Mail uses these, but the web's list of labels leaves them out or knows them by other names.
_MAIL_CODECS = {"utf-7", "iso2022_kr", "hz", "cp437", "cp850", "cp852", "cp874", "cp932", "cp949"}
_MAIL_CODECS |= {"cp950", "mac-roman"}
_JAPANESE_ESCAPE = re.compile(rb"\x1b\$[B@]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_DECODED_BEYOND_ASCII = re.compile("[^\0-\x7f\ufffd]")


def decode(data: bytes, label: str = "", *, transcoded: bool = False) -> str:
    """Never raises. `transcoded` bytes may already be UTF-8, whatever the label says."""
    if data.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return str(webencodings.decode(data, "utf-8")[0])
    codec = _codec_for(label)
    if data.isascii() and _JAPANESE_ESCAPE.search(data):
        return _decode_iso_2022_jp(data)
    # Western labels are what programs write when they do not know, so they prove nothing.
    doubtful = codec in {"utf-8", "cp1252"} or (codec == "iso2022_jp" and not data.isascii())
    # UTF-16 and the 7-bit charsets pass for UTF-8 even when nobody has transcoded them.
    still_encoded = (codec.startswith("utf-16") and b"\0" in data) or b"\x1b$)C" in data
    if doubtful or (transcoded and not still_encoded):
        try:
            return data.decode("utf-8")
        except UnicodeDecodeError:
            pass
    if codec == "utf-8":
        text = data.decode("utf-8", "replace")
        if _DECODED_BEYOND_ASCII.search(text):
            return text
        codec = "cp1252"
    text = data.decode(codec, "replace")
    return _SURROGATE.sub("\ufffd", text) if codec == "utf-7" else text


def _codec_for(label: str) -> str:
    label = label.strip("\\\"' \t").encode("ascii", "ignore").decode()
    if codec := _web_codec(label):
        return codec
    try:  # programs also write their own platform's name for it, as in ISO8859_2 and EUC_KR
        name = codecs.lookup(label[:40]).name
    except (LookupError, ValueError):
        return "utf-8"
    return name if name in _MAIL_CODECS else _web_codec(name.replace("_", "-")) or "utf-8"


def _web_codec(label: str) -> str:
    encoding = webencodings.lookup(label)
    if not encoding or encoding.name in {"replacement", "x-user-defined"}:
        return ""
    # Mail labelled GB2312 or GBK often holds characters that only their superset has.
    return "gb18030" if encoding.name == "gbk" else str(encoding.codec_info.name)


def _decode_iso_2022_jp(data: bytes) -> str:
    try:
        return data.decode("iso2022_jp_ext")
    except UnicodeDecodeError:
        # Windows adds signs such as № and ①, which JIS X 0213 has in the same places.
        return _JAPANESE_ESCAPE.sub(b"\x1b$(Q", data).decode("iso2022_jp_2004", "replace")
