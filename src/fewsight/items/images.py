"""Any picture as upright 8-bit RGB, the way a viewer would show it."""

import io
import threading
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import Image, ImageOps, UnidentifiedImageError

from fewsight.errors import FewsightError
from fewsight.files import digest
from fewsight.items.item import Picture
from fewsight.limits import MAX_IMAGE_BYTES, MAX_PIXELS

SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".avif", ".tif", ".tiff", ".bmp", ".gif"}
    | {".heic", ".heif", ".jp2", ".ppm", ".pgm", ".pbm"}
)
# Named, because Pillow would hand some other formats to outside programs.
FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "WEBP", "TIFF", "AVIF", "HEIF", "JPEG2000")
# What white is in float, 8-bit, 12-bit and 16-bit pictures.
WHITE_LEVELS = (1, 255, 4095, 65535)

pillow_heif.register_heif_opener()
if Image.MAX_IMAGE_PIXELS:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)

# A caller's PIL image loads lazily, and may be in a job twice.
_loading = threading.Lock()


def read_content(picture: Picture) -> bytes | Image.Image:
    """The bytes of a picture, or the picture itself if it is already open."""
    if isinstance(picture, bytes):
        return picture
    try:
        if isinstance(picture, Image.Image):
            with _loading:
                return _as_shown(picture)
        if isinstance(picture, Path):
            size, read = picture.stat().st_size, picture.read_bytes
        else:
            import fsspec

            system, path = fsspec.url_to_fs(picture)
            size, read = system.size(path), lambda: system.cat_file(path)
        if size > MAX_IMAGE_BYTES:
            raise FewsightError(f"the file has {size:,} bytes; the limit is {MAX_IMAGE_BYTES:,}")
        return read()
    except FileNotFoundError:
        raise FewsightError("the image file does not exist") from None
    except (OSError, ValueError, ImportError) as error:
        raise FewsightError(f"cannot read the image: {error}") from error


def content_key(content: bytes | Image.Image) -> str:
    return (
        digest(content) if isinstance(content, bytes) else digest(content.size, content.tobytes())
    )


def decode(picture: Picture, at_least: int | None = None) -> Image.Image:
    """Decode a picture. A JPEG may come back smaller, with no side under `at_least`."""
    content = read_content(picture)
    if isinstance(content, Image.Image):
        return content
    if not content:
        raise FewsightError("the image file is empty")
    try:
        image = Image.open(io.BytesIO(content), formats=FORMATS)
        if at_least and image.width * image.height <= MAX_PIXELS:
            image.draft(None, (at_least, at_least))
        return _as_shown(image)
    except UnidentifiedImageError:
        raise FewsightError("not an image, or in a format that fewsight does not read") from None
    except Image.DecompressionBombError:
        raise FewsightError(f"the image is over the limit of {MAX_PIXELS:,} pixels") from None
    except FewsightError:
        raise
    except Exception as error:  # Pillow's decoders raise many types on damaged files.
        raise FewsightError(f"the image is damaged: {error}") from error


def thumbnail(picture: Picture, side: int = 160) -> bytes:
    """A small JPEG with none of the original's metadata."""
    image = decode(picture, side)
    image = ImageOps.contain(image, (side, side)) if max(image.size) > side else image.copy()
    image.info.clear()
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=82)
    return buffer.getvalue()


def _as_shown(image: Image.Image) -> Image.Image:
    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):
        image = _to_8_bits(image)
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _to_8_bits(image: Image.Image) -> Image.Image:
    values = np.nan_to_num(np.array(image, dtype=np.float32), posinf=0, neginf=0)
    values -= min(values.min(), 0)
    peak = float(values.max())
    # Processing often leaves a float picture a little over its nominal white.
    slack = 1.1 if image.mode == "F" else 1
    white = next((level for level in WHITE_LEVELS if peak <= level * slack), peak)
    return Image.fromarray(np.rint(values * (255 / white)).clip(0, 255).astype(np.uint8))
