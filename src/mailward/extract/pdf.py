"""A PDF page by page: the text that a reader sees, or a picture of a page that is a scan."""

import math
from collections.abc import Iterator
from ctypes import addressof, c_uint
from functools import cached_property
from io import BytesIO
from itertools import groupby
from typing import TYPE_CHECKING, Any

from mailward.errors import Invalid
from mailward.extract import pictures
from mailward.extract.legibility import MAY_BE_HIDDEN, WHITE, looks_alike
from mailward.extract.result import (
    ENOUGH_CHARACTERS,
    MAX_CHARACTERS,
    OTHER_WAY,
    SMALLEST_LEGIBLE_POINTS,
    Extract,
    Request,
    damaged,
    locked,
)
from mailward.mail.reading.notes import HIDDEN_TEXT
from mailward.mail.text import visible
from mailward.mail.types import File

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_PAGES = 50  # with text, in one pass
_LONGEST_STAMP = 100  # characters that a scanner or a fax adds to a scan
_CHECKED_SIDE = 1_000  # pixels


def read_pdf(file: File, request: Request) -> Extract:
    """Read from `request.start`. A pass ends before a scanned page, which gets its own."""
    import pypdfium2 as pdfium

    try:
        document = pdfium.PdfDocument(file.data)
    except pdfium.PdfiumError as error:
        if error.err_code == pdfium.raw.FPDF_ERR_PASSWORD:
            raise locked() from None
        return _salvaged(file.data)
    document.init_forms()
    total, number = len(document), request.start
    if not 0 <= number < total:
        raise Invalid(f"The PDF has {total} pages.", "Read it again from the start.")
    room = MAX_CHARACTERS if request.to_end else ENOUGH_CHARACTERS
    texts: list[str] = []
    notes: dict[str, None] = {}
    scans, blank, broken = list[int](), list[int](), list[int]()
    while number < total and room >= 0 and (request.to_end or len(texts) < MAX_PAGES):
        try:
            page = _Page(document, number, notes)
            text = page.text(check=not request.to_end)
            is_scan = page.is_scan(text)
        except pdfium.PdfiumError:  # one bad page leaves the others readable
            broken.append(number := number + 1)
            continue
        if is_scan and request.pictures and texts:
            break
        number += 1
        if text or (is_scan and request.pictures):
            texts.append(f"[page {number} of {total}]\n{text}")
            room -= len(text)
        if is_scan and request.pictures:
            image = pictures.fitted(page.picture(pictures.MAX_SIDE), file.name)
            following = number if number < total else None
            return Extract("pdf", texts[0], (*notes,), image, following, has_pictures=True)
        if is_scan or not text:
            (scans if is_scan else blank).append(number)
        page.close()
    if not (texts or scans or request.start or HIDDEN_TEXT in notes):
        return _salvaged(file.data)
    causes = {"Scanned, and not shown": scans, "Blank": blank, "Damaged, so left out": broken}
    notes |= {f"{cause}: {_listed(numbers)}.": None for cause, numbers in causes.items() if numbers}
    if request.start and not texts:
        texts.append(f"[no text after page {request.start} of {total}]")
    return Extract(
        "pdf",
        "\n\n".join(texts),
        tuple(notes),
        next_start=number if number < total else None,
        has_pictures=bool(scans),
        is_partial=bool(broken) or number < total,
    )


class _Page:
    def __init__(self, document: Any, index: int, notes: dict[str, None]) -> None:
        from pypdfium2 import raw

        self._api = raw
        self._notes = notes
        self._page = document[index]
        # The answers in a form are no part of the page's text until it is flattened.
        if raw.FPDFPage_Flatten(self._page, raw.FLAT_NORMALDISPLAY) == raw.FLATTEN_SUCCESS:
            self._page.close()
            self._page = document[index]
        self._characters = self._page.get_textpage()

    def close(self) -> None:
        self._page.close()

    def text(self, check: bool) -> str:
        """Return the page's text. With `check`, what no reader could see is left out."""
        api, characters = self._api, self._characters.raw
        pieces = []
        for text_object, indexes in self._runs():
            codes = (api.FPDFText_GetUnicode(characters, index) for index in indexes)
            text = "".join(chr(code) if code < 0x110000 else "\ufffd" for code in codes)
            inked = [index for index, each in zip(indexes, text, strict=True) if each.strip()]
            if check and text_object and inked and self._is_hidden(inked[0], inked[-1]):
                self._notes[HIDDEN_TEXT] = None
            else:
                pieces.append(text)
        text = "".join(pieces).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        text = text.replace("\r\n", "\n").replace("\x02", "-\n").strip()
        return text if visible(text).strip() else ""

    def is_scan(self, text: str) -> bool:
        """Return whether the page shows something that its text does not say."""
        if text:
            return len(text) <= _LONGEST_STAMP and self._is_covered_by_picture
        return self._shown.convert("L").getextrema() != (255, 255)

    def picture(self, side: int) -> "Image":
        image: Image = self._page.render(scale=side / max(self._page.get_size())).to_pil()
        return image.convert("RGB")

    @cached_property
    def _shown(self) -> "Image":
        return self.picture(_CHECKED_SIDE)

    @cached_property
    def _is_covered_by_picture(self) -> bool:
        images = self._page.get_objects(filter=[self._api.FPDF_PAGEOBJ_IMAGE])
        boxes = (each.get_bounds() for each in images)
        area = sum((right - left) * (top - bottom) for left, bottom, right, top in boxes)
        return bool(area >= math.prod(self._page.get_size()) / 3)

    def _runs(self) -> Iterator[tuple[int, list[int]]]:
        """Yield the characters that each operator draws. Spaces that PDFium adds have none."""

        def drawn_by(index: int) -> int:
            found = self._api.FPDFText_GetTextObject(self._characters.raw, index)
            return addressof(found.contents) if found else 0

        for key, indexes in groupby(range(self._characters.count_chars()), drawn_by):
            yield key, list(indexes)

    def _is_hidden(self, first: int, last: int) -> bool:
        api, characters = self._api, self._characters.raw
        api.FPDFText_GetMatrix(characters, first, matrix := api.FS_MATRIX())
        size = abs(api.FPDFText_GetFontSize(characters, first)) * math.hypot(matrix.c, matrix.d)
        mode = api.FPDFTextObj_GetTextRenderMode(api.FPDFText_GetTextObject(characters, first))
        if mode == api.FPDF_TEXTRENDERMODE_INVISIBLE:
            if not self._is_covered_by_picture:
                return True
            self._notes["The text of a scan is as its sender's program read it."] = None
            return False
        ends = [self._characters.get_charbox(index) for index in (first, last)]
        height = max(top - bottom for _, bottom, _, top in ends)
        if max(size, height) < SMALLEST_LEGIBLE_POINTS:
            return True
        if (region := self._region(ends)) is None:
            return True
        api.FPDFText_GetFillColor(characters, first, *(channels := [c_uint() for _ in range(4)]))
        *color, opacity = (channel.value for channel in channels)
        darkest, lightest = zip(*region.getextrema(), strict=True)
        if looks_alike(darkest, lightest):
            if opacity < 20 or looks_alike(color, darkest):
                return True
            self._notes[MAY_BE_HIDDEN] = None  # covered, or in a font that this computer lacks
        elif mode == api.FPDF_TEXTRENDERMODE_FILL and (opacity < 20 or looks_alike(color, WHITE)):
            shades = region.convert("L").histogram()
            if opacity < 20 or sum(shades[235:]) > 0.75 * sum(shades):  # it lies over other text
                self._notes[MAY_BE_HIDDEN] = None
        return False

    def _region(self, boxes: list[tuple[float, float, float, float]]) -> "Image | None":
        """Return what the page shows at and just around these boxes, if they are on it."""
        left, bottom, right, top = self._page.get_bbox()
        xs = [(box[side] - left) / (right - left) for box in boxes for side in (0, 2)]
        ys = [(top - box[side]) / (top - bottom) for box in boxes for side in (1, 3)]
        for _ in range(self._page.get_rotation() // 90):
            xs, ys = [1 - y for y in ys], xs
        if min(xs) > 1 or min(ys) > 1 or max(xs) < 0 or max(ys) < 0:
            return None
        width, height = self._shown.size
        return self._shown.crop(
            (
                max(int(min(xs) * width) - 1, 0),
                max(int(min(ys) * height) - 1, 0),
                min(int(max(xs) * width) + 2, width),
                min(int(max(ys) * height) + 2, height),
            )
        )


def _salvaged(data: bytes) -> Extract:
    """Read with pypdf, which finds text in damaged files where PDFium finds none."""
    from pypdf import PdfReader

    reader = PdfReader(BytesIO(data))
    pages = [page.extract_text().strip() for page in reader.pages]
    if not pages:
        raise damaged("pdf")
    texts = [f"[page {n} of {len(pages)}]\n{text}" for n, text in enumerate(pages, 1) if text]
    if not texts:
        raise Invalid("The pages of the PDF are blank.", OTHER_WAY)
    return Extract("pdf", "\n\n".join(texts), (f"The PDF is damaged. {MAY_BE_HIDDEN}",))


def _listed(numbers: list[int]) -> str:
    more = f" and {len(numbers) - 20} more" if len(numbers) > 20 else ""
    return f"page{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:20]))}{more}"
