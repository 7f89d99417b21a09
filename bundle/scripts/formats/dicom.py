"""DICOM photographs and masks, of one frame."""

import io
import math
import re
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import DermsegError, require_extra
from ..imaging.arrays import Size
from .jpeg import read_jpeg
from .limits import check_size
from .pillow import header_of
from .pixel_spacing import real_spacing
from .raster import Raster

# Adobe's marker, with which a JPEG says that it holds red, green and blue as they are.
UNTRANSFORMED = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x00"
# The size in the first header of a JPEG or JPEG-LS stream, or of a JPEG 2000 one.
STREAM_SIZE = re.compile(
    rb"\xff[\xc0-\xc3\xf7]\0[\x0b\x11].(?P<height>..)(?P<width>..)|\xff\x4f\xff\x51....(?P<x>....)(?P<y>....)",
    re.DOTALL,
)


def read_dataset(content: bytes, stop_before_pixels: bool = False) -> Any:
    require_extra("dicom", "Reading DICOM", "pydicom")
    import pydicom
    from pydicom import uid

    dataset = pydicom.dcmread(io.BytesIO(content), stop_before_pixels=stop_before_pixels, force=True)
    if not dataset.file_meta.get("TransferSyntaxUID"):  # a bare dataset, as it travels over a network
        implicit, little_endian = dataset.original_encoding
        explicit = uid.ExplicitVRLittleEndian if little_endian else uid.ExplicitVRBigEndian
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else explicit
    return dataset


def read_dicom(content: bytes, least: Size | None) -> Raster:
    dataset = read_dataset(content)
    if "Rows" not in dataset or int(dataset.get("NumberOfFrames") or 1) != 1:
        raise DermsegError("this DICOM file is not a single photograph")
    check_size(dataset.Columns, dataset.Rows)
    raster = pixels_of(dataset, least)
    if raster.stored_shape != (dataset.Rows, dataset.Columns):
        raise DermsegError("damaged: its picture is not of the size that its header gives")
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        from pydicom.pixels import apply_color_lut

        raster = replace(raster, values=apply_color_lut(raster.values, dataset))
    elif dataset.get("BitsStored"):
        raster = replace(raster, white=2**dataset.BitsStored - 1)
    if dataset.get("Modality") == "SEG":
        raster = replace(raster, no_photo="it is a DICOM Segmentation, not a photograph")
    elif dataset.get("PixelRepresentation") != 0:
        raster = replace(
            raster, no_photo="its pixels are signed or fractional, as a scan's are; it is not a photograph"
        )
    white_is_zero = dataset.PhotometricInterpretation == "MONOCHROME1"
    profile = dataset.get("ICCProfile") or raster.profile
    # The pixels are as DICOM lays them out, whatever EXIF came along inside a JPEG.
    return replace(raster, orientation=1, white_is_zero=white_is_zero, spacing=spacing_of(dataset), profile=profile)


def pair_in(dataset: Any, keyword: str) -> tuple[float, float] | None:
    try:
        rows, columns = map(float, dataset.get(keyword))
    except (TypeError, ValueError):  # absent, empty, or not two numbers
        return None
    return (rows, columns) if 0 < rows < math.inf and 0 < columns < math.inf else None


def spacing_of(dataset: Any) -> tuple[float, float] | None:
    """The size of a pixel on the skin, by the standard's PS3.3, section 10.7.1."""
    spacing = pair_in(dataset, "PixelSpacing")
    if spacing is None or dataset.get("PixelSpacingCalibrationType") in ("FIDUCIAL", "GEOMETRY"):
        return spacing
    # A picture that was not calibrated repeats the size of a pixel on the sensor, or on the scanned paper.
    for keyword in ("ImagerPixelSpacing", "NominalScannedPixelSpacing"):
        uncalibrated = pair_in(dataset, keyword)
        if uncalibrated and np.allclose(spacing, uncalibrated, rtol=0.001, atol=0):
            return None
    return real_spacing(*spacing)


def pixels_of(dataset: Any, least: Size | None) -> Raster:
    from pydicom import encaps, pixels, uid

    syntax, colours = dataset.file_meta.TransferSyntaxUID, dataset.PhotometricInterpretation
    if syntax in uid.UncompressedTransferSyntaxes or syntax == uid.RLELossless:
        return Raster(pixels.pixel_array(dataset))  # pydicom turns YBR into RGB.
    codecs = {
        **dict.fromkeys(uid.JPEGTransferSyntaxes, "jpeg"),
        **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "jpegls"),
        **dict.fromkeys(uid.JPEG2000TransferSyntaxes, "jpeg2k"),
    }
    if syntax not in codecs:
        raise DermsegError(f"its pixels are stored as {syntax.name}, which dermseg cannot read; export it uncompressed")
    frame = next(encaps.generate_frames(dataset.PixelData, number_of_frames=1))
    if syntax in (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit) and dataset.BitsStored <= 8:
        return read_jpeg(with_colour_space(frame) if colours == "RGB" else frame, least)
    values = decompressed(frame, codecs[syntax], dataset)
    if colours in ("YBR_FULL", "YBR_FULL_422") and values.dtype == np.uint8:
        values = pixels.convert_color_space(values, "YBR_FULL", "RGB")
    return Raster(values)


def with_colour_space(frame: bytes) -> bytes:
    """A header may say RGB of a camera's ordinary JPEG. It is right only if the JPEG shows no sign of YCbCr."""
    image: Any = header_of(frame, "Jpeg")
    is_subsampled = len({layer[1:3] for layer in image.layer}) > 1
    if is_subsampled or "jfif" in image.info or "adobe_transform" in image.info or "exif" in image.info:
        return frame
    return frame[:2] + UNTRANSFORMED + frame[2:]


def decompressed(frame: bytes, codec: str, dataset: Any) -> NDArray[Any]:
    syntax = dataset.file_meta.TransferSyntaxUID
    require_extra("dicom", f"Reading DICOM stored as {syntax.name}", "imagecodecs")
    import imagecodecs
    from pydicom import uid

    size = STREAM_SIZE.search(frame)
    if size:  # The decoder trusts it, whatever the DICOM header says.
        check_size(int.from_bytes(size["width"] or size["x"]), int.from_bytes(size["height"] or size["y"]))
    is_colour = dataset.SamplesPerPixel == 3
    # The header says what the colours are, so the decoder is told to leave them as they are.
    options = {"colorspace": "RGB", "outcolorspace": "RGB"} if codec == "jpeg" and is_colour else {}
    if options and syntax == uid.JPEGExtended12Bit and dataset.PhotometricInterpretation != "RGB":
        options["colorspace"] = "YCbCr"  # pydicom converts only 8-bit YBR, and this is 12-bit JPEG.
    values: NDArray[Any] = getattr(imagecodecs, f"{codec}_decode")(frame, **options)
    is_planar = is_colour and values.shape == (3, dataset.Rows, dataset.Columns)
    return np.moveaxis(values, 0, -1) if is_planar else values
