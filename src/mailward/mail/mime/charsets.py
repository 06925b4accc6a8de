"""Turning bytes into text: by the declared charset, or else by a detector."""

import codecs
import re

import webencodings

# Mail uses these, but the web's list of labels leaves them out or knows them by other names.
_MAIL_CODECS = {"utf-7", "iso2022_kr", "hz", "cp437", "cp850", "cp852", "cp874", "cp932", "cp949"}
_MAIL_CODECS |= {"cp950", "mac-roman"}
_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_SURROGATE = re.compile("[\ud800-\udfff]")


def decode(data: bytes, label: str = "", *, transcoded: bool = False) -> str:
    """Return the text, and never raise. Gmail may have made `transcoded` bytes UTF-8 already."""
    if data.startswith(_BYTE_ORDER_MARKS):
        return str(webencodings.decode(data, "utf-8")[0])
    codec = _codec_for(label)
    # UTF-16 and the 7-bit charsets pass for UTF-8 even when nobody has transcoded them.
    still_encoded = b"\x1b$" in data or (codec.startswith("utf-16") and b"\0" in data)
    # These labels are what programs write when they do not know.
    if (transcoded or codec in {"", "utf-8", "cp1252", "iso2022_jp"}) and not still_encoded:
        text = data.decode("utf-8", "replace")
        bad = text.count("\ufffd") - data.count("\ufffd".encode())
        good = len(text) - len(text.encode("ascii", "ignore")) - bad
        if not bad or (codec in {"", "utf-8"} and good >= 2 * bad):  # a cut or a stray byte
            return text
    if codec in {"", "utf-8"} or (codec == "cp1252" and still_encoded):
        codec = _codec_for(_detect(data)) or "utf-8"
    if codec == "iso2022_jp":
        return _decode_iso_2022_jp(data)
    return _SURROGATE.sub("\ufffd", data.decode(codec, "replace"))


def _detect(data: bytes) -> str:
    try:
        import rs_chardet  # Firefox's chardetng, the better detector on short text
    except ImportError:  # it has no wheels for Intel Macs or for Windows on ARM
        import chardet

        # It takes short Chinese text, as Excel saves it, for EUC-JP, which is far rarer.
        era = chardet.EncodingEra.MODERN_WEB
        return str(chardet.detect(data, encoding_era=era, exclude_encodings=["euc-jp"])["encoding"])
    label = str(rs_chardet.detect_rs_enc_name(data[:1_000_000]))
    # It reads the pound sign of "£12" as a Polish letter.
    is_pounds = label in {"windows-1250", "ISO-8859-2"} and re.search(rb"\xa3\d", data)
    return "windows-1252" if is_pounds else label


def _codec_for(label: str) -> str:
    """Return Python's name for a charset, or nothing if the label says nothing of use."""
    label = label.strip("\\\"' \t").encode("ascii", "ignore").decode()
    if label.lower() in {"us-ascii", "ascii"}:
        return ""
    if codec := _web_codec(label):
        return codec
    try:  # programs also write their own platform's name for it, as in ISO8859_2 and EUC_KR
        name = codecs.lookup(label[:40]).name
    except (LookupError, ValueError):
        return ""
    return name if name in _MAIL_CODECS else _web_codec(name.replace("_", "-"))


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
        return re.sub(rb"\x1b\$[B@]", b"\x1b$(Q", data).decode("iso2022_jp_2004", "replace")
