"""Pictures, in a format and a size that every client takes."""

from io import BytesIO
from typing import TYPE_CHECKING

from mailward.errors import Invalid
from mailward.extract.result import OTHER_WAY, Extract, Request, too_demanding
from mailward.mail.types import File

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_SIDE = 2_000  # pixels: the most that Claude takes once a conversation has many pictures
MAX_BYTES = 700_000  # under 1 MB in base64, the most that Claude Desktop takes in a result

_TAKEN_AS_IS = {"png", "jpeg", "gif", "webp"}
_ORIENTATION = 0x0112


def read_picture(file: File, kind: str, request: Request) -> Extract:
    if not request.pictures:
        return Extract("image", has_pictures=True)
    from PIL import Image, ImageOps

    if kind == "heif":
        _register_heif()
    try:
        image = Image.open(BytesIO(file.data), formats=[kind.upper()])
    except Image.DecompressionBombError:
        raise too_demanding() from None
    pages = getattr(image, "n_frames", 1) if kind == "tiff" else 1
    if pages > 1:
        image.seek(request.start)
    width, height = image.size
    fits = max(width, height) <= MAX_SIDE and len(file.data) <= MAX_BYTES
    image.draft(None, (MAX_SIDE, MAX_SIDE))
    image.load()  # a client may fail the whole conversation on a damaged picture
    is_plain = image.getexif().get(_ORIENTATION, 1) == 1 and not getattr(image, "is_animated", 0)
    if kind in _TAKEN_AS_IS and fits and is_plain and image.mode != "CMYK":
        return Extract(
            "image", image=File(file.name, f"image/{kind}", file.data), has_pictures=True
        )
    ImageOps.exif_transpose(image, in_place=True)
    notes = [] if fits else [f"This is a smaller copy of a picture of {width} by {height} pixels."]
    notes += [f"Page {request.start + 1} of {pages}."] if pages > 1 else []
    following = request.start + 1 if request.start + 1 < pages else None
    return Extract("image", "", tuple(notes), fitted(image, file.name), following, True)


def fitted(image: "Image", name: str) -> File:
    """Return the picture as a JPEG within both limits."""
    from PIL import Image

    if image.mode.startswith("I;16"):
        image = image.point(lambda value: value / 256)
    if image.mode not in {"RGB", "RGBA", "L"}:
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    side = MAX_SIDE
    while True:
        image.thumbnail((side, side))
        flat = Image.new("RGB", image.size, "white")
        flat.paste(image, mask=image if image.mode == "RGBA" else None)
        flat.save(output := BytesIO(), "JPEG", quality=80)
        if output.tell() <= MAX_BYTES:
            return File(name, "image/jpeg", output.getvalue())
        side = max(image.size) * 4 // 5


def _register_heif() -> None:
    try:
        from pi_heif import register_heif_opener
    except ImportError:
        raise Invalid(
            "HEIC pictures are read only with the optional extra `mailward[heic]` installed.",
            OTHER_WAY,
        ) from None
    register_heif_opener(decode_threads=1)
