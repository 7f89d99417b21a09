"""Files that declare their colours by code numbers, without a profile."""

import io

import numpy as np
import pillow_heif
import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from dermseg.errors import DermsegError
from dermseg.formats.photos import read_photo

BROWN = Image.new("RGB", (64, 48), (150, 80, 50))
BT_709, DISPLAY_P3, SRGB_CURVE, PQ_CURVE = 1, 12, 13, 16


def heic(primaries, curve):
    stream = io.BytesIO()
    codes = {"color_primaries": primaries, "transfer_characteristics": curve, "matrix_coefficients": 6}
    pillow_heif.from_pillow(BROWN).save(stream, quality=100, save_nclx_profile=True, full_range_flag=1, **codes)
    return stream.getvalue()


def avif(primaries, curve):
    stream = io.BytesIO()
    BROWN.save(stream, "AVIF", quality=100)
    before, _, after = stream.getvalue().partition(b"colrnclx")
    return before + b"colrnclx" + bytes([0, primaries, 0, curve]) + after[4:]


def png(primaries, curve):
    stream, chunks = io.BytesIO(), PngInfo()
    chunks.add(b"cICP", bytes([primaries, curve, 0, 1]))
    BROWN.save(stream, "PNG", pnginfo=chunks)
    return stream.getvalue()


@pytest.mark.parametrize("file", [heic, avif, png])
def test_display_p3_is_converted(file):
    # By the matrix from linear P3 to linear sRGB, whose first row is 1.2249, -0.2249, 0.
    assert np.allclose(read_photo(file(DISPLAY_P3, SRGB_CURVE)).pixels[24, 32], (161, 75, 41), atol=2)
    assert np.allclose(read_photo(file(BT_709, SRGB_CURVE)).pixels[24, 32], (150, 80, 50), atol=2)


def test_display_p3_is_converted_in_a_heic_that_the_caller_opened():
    image = pillow_heif.open_heif(heic(DISPLAY_P3, SRGB_CURVE)).to_pillow()
    assert np.allclose(read_photo(image).pixels[24, 32], (161, 75, 41), atol=2)


@pytest.mark.parametrize("file", [heic, avif, png])
def test_an_hdr_photo_is_not_taken_for_srgb(file):
    with pytest.raises(DermsegError, match="HDR"):
        read_photo(file(DISPLAY_P3, PQ_CURVE))
