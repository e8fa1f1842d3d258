"""Decoding images to upright grey pixels, within the size limit."""

import io
from pathlib import Path

import numpy as np
import pi_heif
from PIL import Image, ImageOps, UnidentifiedImageError

from tridic.errors import InputError

MAX_PIXELS = 150_000_000  # A3 at 600 dpi has 70 million, and the largest phone photos 108 million.
FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP", "GIF", "PPM", "JPEG2000", "HEIF", "AVIF")
DECODING_ERRORS = (OSError, SyntaxError, ValueError, TypeError, EOFError, RuntimeError, Image.DecompressionBombError)


def open_image(source: Path | bytes) -> Image.Image:
    """Read an image's header only."""
    pi_heif.register_heif_opener()
    try:
        return Image.open(io.BytesIO(source) if isinstance(source, bytes) else source, formats=FORMATS)
    except Image.DecompressionBombError:
        raise _too_large() from None
    except UnidentifiedImageError:
        raise InputError(
            "not-a-scan", "not a PNG, JPEG, HEIC, TIFF, PDF or docx file, or damaged; scan or save it again"
        ) from None


def grey_pixels(image: Image.Image) -> np.ndarray:
    """The current frame as a viewer shows it: turned by its EXIF tag, on white where it is transparent."""
    check_size(image.width * image.height)
    try:
        image.draft("L", None)
        image = ImageOps.exif_transpose(image)
    except DECODING_ERRORS:
        raise damaged() from None
    if image.mode.startswith(("I", "F")):
        deep = np.asarray(image, dtype=np.float32)
        return (deep * (255 / max(float(deep.max()), 1e-6))).clip(0, 255).astype(np.uint8)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image.convert("L"))


def check_size(pixels: int) -> None:
    if pixels > MAX_PIXELS:
        raise _too_large()


def damaged() -> InputError:
    return InputError("image-damaged", "the image is damaged or cut short; scan or copy it again")


def _too_large() -> InputError:
    return InputError(
        "image-too-large",
        "the image has over {millions} million pixels; scan it at 300 dpi",
        millions=MAX_PIXELS // 10**6,
    )
