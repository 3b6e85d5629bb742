import io
import struct
import zlib

import numpy as np
import pytest
from helpers import encoded, swatch
from PIL import Image

from fewsight import FewsightError
from fewsight.items.images import decode, thumbnail

PICTURE = swatch("red", size=(64, 48))


def distance(a, b):
    assert a.size == b.size
    return np.abs(np.asarray(a, float) - np.asarray(b.convert("RGB"), float)).mean()


def rotated_jpeg():
    exif = Image.Exif()
    exif[0x0112], exif[0x010F] = 6, "SecretCamera"
    return encoded(PICTURE.rotate(90, expand=True), "JPEG", exif=exif, quality=95)


def png_header(width, height):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(b"\0" * 99))


def test_exif_rotation_as_path_bytes_and_open_image(tmp_path):
    content = rotated_jpeg()
    (tmp_path / "a.jpg").write_bytes(content)
    for picture in (tmp_path / "a.jpg", content, Image.open(io.BytesIO(content))):
        assert distance(decode(picture), PICTURE) < 3


@pytest.mark.parametrize(
    ("mode", "format"),
    [("CMYK", "JPEG"), ("L", "PNG"), ("P", "PNG"), ("1", "PNG"), ("P", "GIF"), ("CMYK", "TIFF")]
    + [("RGB", format) for format in ("WEBP", "AVIF", "TIFF", "BMP", "HEIF", "PNG")],
)
def test_every_format_reads_whatever_its_name(tmp_path, mode, format):
    picture = PICTURE.convert(mode)
    (tmp_path / "a.JPG").write_bytes(
        encoded(picture, format, quality=95) if format != "TIFF" else encoded(picture, format)
    )
    assert distance(decode(tmp_path / "a.JPG"), picture) < 4


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_transparency_is_white(mode):
    picture = Image.new("RGBA", (20, 20), (0, 0, 0, 0))
    picture.paste((0, 0, 0, 255), (5, 5, 15, 15))
    on_white = Image.new("RGB", (20, 20), "white")
    on_white.paste("black", (5, 5, 15, 15))
    assert distance(decode(encoded(picture.convert(mode))), on_white) == 0


@pytest.mark.parametrize(
    ("white", "dtype", "format"),
    [(65535, "u2", "PNG"), (4095, "u2", "TIFF"), (1, "f4", "TIFF"), (255, "f4", "TIFF")],
)
def test_deep_grey_equals_its_8_bit_twin(white, dtype, format):
    grey = PICTURE.convert("L")
    deep = Image.fromarray((np.asarray(grey, float) * white / 255).astype(dtype))
    assert distance(decode(encoded(deep, format)), grey) < 0.5


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"<html>Not found</html>", "not an image"),
        (encoded(Image.effect_noise((99, 99), 50), "JPEG")[:2000], "damaged"),
        (png_header(40_000, 25_000), "limit"),
        (png_header(20_000, 15_000), "limit"),
    ],
    ids=["empty", "html", "half", "billion", "300-million"],
)
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_bad_files_name_their_fault(content, cause):
    with pytest.raises(FewsightError, match=cause):
        decode(content)


def test_a_200_megapixel_photo_is_read_small():
    content = encoded(Image.new("L", (16_320, 12_240), 90), "JPEG")
    image = decode(content, at_least=336)
    assert image.size == (2040, 1530)
    assert image.getpixel((9, 9)) == (90, 90, 90)


def test_thumbnails_hold_no_exif():
    assert b"SecretCamera" in rotated_jpeg()
    assert b"SecretCamera" not in thumbnail(rotated_jpeg())
