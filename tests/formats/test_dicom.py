import io

import imagecodecs
import numpy as np
import pydicom
import pytest
from helpers import call, jaccard, load, off_centre, rows
from PIL import Image
from pydicom import uid

import dermseg
from dermseg.formats.dicom_seg import encode_segmentation
from dermseg.formats.masks import read_mask
from dermseg.formats.photos import read_photo
from dermseg.formats.picture_formats import is_picture

PHOTO, MASK = off_centre()
GREY = PHOTO[..., 1].copy()
DEEP = PHOTO * np.uint16(16)


def jpeg(**options):
    stream = io.BytesIO()
    Image.fromarray(PHOTO).save(stream, "JPEG", quality=95, **options)
    return stream.getvalue()


def bare_rgb_jpeg():
    """As some devices write it: nothing in the JPEG says that it is not YCbCr."""
    content = jpeg(keep_rgb=True).replace(b"Adobe", b"other")
    return content.replace(b"R\x11\0G\x11\0B", b"\1\x11\0\2\x11\0\3").replace(b"\3R\0G\0B", b"\3\1\0\2\0\3")


def write_dicom(path, pixels=PHOTO, colours="RGB", bits=8, syntax=uid.ExplicitVRLittleEndian, frame=None, **header):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = uid.DermoscopicPhotographyImageStorage
    dataset.StudyInstanceUID, dataset.SeriesInstanceUID = uid.generate_uid(), uid.generate_uid()
    dataset.PatientName, dataset.Modality, dataset.PixelSpacing = "SECRET^NAME", "DMS", [0.02, 0.01]
    dataset.set_pixel_data(pixels, "RGB" if pixels.ndim == 3 else "MONOCHROME2", bits)
    dataset.PhotometricInterpretation, dataset.file_meta.TransferSyntaxUID = colours, syntax
    if frame:
        dataset.PixelData = pydicom.encaps.encapsulate([frame], fragments_per_frame=3)
        dataset["PixelData"].VR = "OB"
    with pydicom.config.disable_value_validation():
        dataset.update(header)
    dataset.save_as(path, enforce_file_format=True)
    return dataset


def lossless_jpeg(pixels, bits):
    return imagecodecs.jpeg8_encode(pixels, lossless=True, bitspersample=bits, colorspace="RGB", outcolorspace="RGB")


YBR = pydicom.pixels.convert_color_space(PHOTO, "RGB", "YBR_FULL")
STORED_AS = {
    "plain": {},
    "YBR": {"pixels": YBR, "colours": "YBR_FULL"},
    "planar": {"pixels": PHOTO.transpose(2, 0, 1).reshape(PHOTO.shape), "PlanarConfiguration": 1},
    "8 bits called 16": {"pixels": PHOTO.astype(np.uint16), "bits": 16},
    "12 bits called 16": {"pixels": DEEP, "bits": 16},
    "deflated": {"syntax": uid.DeflatedExplicitVRLittleEndian},
    "JPEG": {"syntax": uid.JPEGBaseline8Bit, "frame": jpeg(subsampling="4:2:2"), "colours": "YBR_FULL_422"},
    "JPEG called RGB": {"syntax": uid.JPEGBaseline8Bit, "frame": jpeg(subsampling="4:4:4")},
    "JPEG in RGB": {"syntax": uid.JPEGBaseline8Bit, "frame": bare_rgb_jpeg()},
    "12-bit JPEG": {
        **{"pixels": DEEP, "bits": 12, "colours": "YBR_FULL_422", "syntax": uid.JPEGExtended12Bit},
        "frame": imagecodecs.jpeg8_encode(DEEP, 98, bitspersample=12),
    },
    "JPEG Lossless": {"syntax": uid.JPEGLosslessSV1, "frame": lossless_jpeg(PHOTO, 8)},
    "JPEG Lossless in YBR": {"syntax": uid.JPEGLossless, "frame": lossless_jpeg(YBR, 8), "colours": "YBR_FULL"},
    "deep JPEG Lossless": {"pixels": DEEP, "bits": 12, "syntax": uid.JPEGLossless, "frame": lossless_jpeg(DEEP, 12)},
    "JPEG-LS": {"syntax": uid.JPEGLSLossless, "frame": imagecodecs.jpegls_encode(PHOTO)},
    "JPEG 2000": {"syntax": uid.JPEG2000Lossless, "frame": imagecodecs.jpeg2k_encode(PHOTO), "colours": "YBR_RCT"},
    "HTJ2K": {"syntax": uid.HTJ2KLossless, "frame": imagecodecs.htj2k_encode(PHOTO, reversible=True)},
}


@pytest.mark.parametrize("kind", STORED_AS)
def test_every_way_of_storing_gives_the_same_photo(kind, tmp_path):
    write_dicom(tmp_path / "IM000001", **STORED_AS[kind])
    photo = read_photo(tmp_path / "IM000001")
    assert is_picture(tmp_path / "IM000001") and photo.spacing == (0.02, 0.01)
    assert np.abs(photo.pixels.astype(int) - PHOTO).mean() < 3
    small = read_photo(tmp_path / "IM000001", (48, 64))
    assert small.shape == MASK.shape
    assert np.abs(small.pixels.astype(int) - read_photo(PHOTO, (48, 64)).pixels).mean() < 2


@pytest.mark.parametrize("kind", ["JPEG Lossless", "JPEG-LS", "JPEG 2000", "HTJ2K"])
def test_the_size_limit_holds_for_the_picture_inside(kind, tmp_path, monkeypatch):
    monkeypatch.setattr("dermseg.formats.limits.MAX_PIXELS", 1000)
    write_dicom(tmp_path / "a.dcm", **STORED_AS[kind], Rows=8, Columns=8)
    with pytest.raises(dermseg.DermsegError, match="420 x 300 pixels is over the limit"):
        read_photo(tmp_path / "a.dcm")


def test_a_bare_dataset_is_read_and_an_index_is_no_picture(tmp_path):
    dataset = write_dicom(tmp_path / "DICOMDIR")
    del dataset.file_meta
    dataset.save_as(tmp_path / "1.2.840.7", implicit_vr=True, little_endian=True)
    assert is_picture(tmp_path / "1.2.840.7") and not is_picture(tmp_path / "DICOMDIR")
    assert np.array_equal(read_photo(tmp_path / "1.2.840.7").pixels, PHOTO)


def test_white_is_zero_and_a_sloppy_spacing(tmp_path):
    write_dicom(tmp_path / "a.dcm", 4095 - GREY * np.uint16(16), "MONOCHROME1", 12, PixelSpacing=0.02)
    photo = read_photo(tmp_path / "a.dcm")
    assert np.abs(photo.pixels[..., 0].astype(int) - GREY).max() <= 1 and photo.spacing is None


@pytest.mark.parametrize("kind", ["uint8", "uint16", "int16"])
@pytest.mark.parametrize("colours", ["MONOCHROME1", "MONOCHROME2"])
def test_a_mask_of_0_and_1_keeps_its_1(kind, colours, tmp_path):
    write_dicom(tmp_path / "a.dcm", MASK.astype(kind), colours, 8 * np.dtype(kind).itemsize)
    assert np.array_equal(read_mask(tmp_path / "a.dcm"), MASK)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    ("keyword", "given", "kept"),
    [
        *(("PatientSex", "U", ""), ("PatientSex", "female", "F")),
        *(("StudyTime", "10:15:30", "101530"), ("StudyTime", "noon", "")),
        *(("StudyDate", "2020-01-31", "20200131"), ("StudyDate", "01/02/2020", "")),
        *(("PatientBirthDate", "00000000", ""), ("PatientAge", "45", "45"), ("PatientName", "ANON", "ANON^")),
    ],
)
def test_a_sloppy_header_still_gives_a_segmentation(keyword, given, kept, tmp_path):
    write_dicom(tmp_path / "a.dcm", **{keyword: given})
    segmentation = pydicom.dcmread(io.BytesIO(encode_segmentation(MASK, tmp_path / "a.dcm")))
    assert np.array_equal(segmentation.pixel_array, MASK) and str(segmentation.get(keyword) or "") == kept


@pytest.mark.parametrize(
    ("made", "kind"), [({}, "AUTOMATIC"), ({"corrected": True}, "SEMIAUTOMATIC"), ({"by_hand": True}, "MANUAL")]
)
def test_a_segmentation_says_who_made_it_and_is_a_mask_but_no_photo(made, kind, tmp_path):
    write_dicom(tmp_path / "a.dcm")
    (tmp_path / "b.dcm").write_bytes(encode_segmentation(MASK, tmp_path / "a.dcm", **made))
    assert pydicom.dcmread(tmp_path / "b.dcm").SegmentSequence[0].SegmentAlgorithmType == kind
    assert np.array_equal(read_mask(tmp_path / "b.dcm"), MASK)
    with pytest.raises(dermseg.DermsegError, match="Segmentation, not a photograph"):
        read_photo(tmp_path / "b.dcm")


def test_dicom_in_and_segmentation_out(tmp_path):
    source, out = write_dicom(tmp_path / "a.dcm", **STORED_AS["JPEG"]), tmp_path / "out"
    assert call("predict", tmp_path, "-o", out, "--dicom-seg", "--measure").status == 0
    mask = load(out / "a_segmentation.png") > 0
    assert jaccard(mask, dermseg.segment(PHOTO).mask) > 0.97

    segmentation = pydicom.dcmread(out / "dicom/a_segmentation.dcm")
    assert np.array_equal(segmentation.pixel_array, mask)
    assert segmentation.SOPClassUID == uid.SegmentationStorage
    assert segmentation.SourceImageSequence[0].ReferencedSOPInstanceUID == source.SOPInstanceUID
    assert float(rows(out / "lesions.csv")[0]["area_mm2"]) == pytest.approx(mask.sum() * 0.02 * 0.01, abs=1e-3)
    assert "SECRET" not in (out / "lesions.csv").read_text()


DPI_600 = [0.04233, 0.04233]


@pytest.mark.parametrize(
    ("header", "spacing"),
    [
        ({"ImagerPixelSpacing": [0.02, 0.01]}, None),
        ({"NominalScannedPixelSpacing": ["0.0200", "0.0100"]}, None),
        ({"ImagerPixelSpacing": [0.002, 0.001]}, (0.02, 0.01)),
        ({"ImagerPixelSpacing": [0.02, 0.01], "PixelSpacingCalibrationType": "GEOMETRY"}, (0.02, 0.01)),
        ({"PixelSpacing": DPI_600}, None),
        ({"PixelSpacing": DPI_600, "PixelSpacingCalibrationType": "FIDUCIAL"}, tuple(DPI_600)),
        ({"PixelSpacing": [0, 0], "PixelSpacingCalibrationType": "FIDUCIAL"}, None),
    ],
)
def test_the_calibration_tags_say_whether_the_spacing_is_a_scale(header, spacing, tmp_path):
    write_dicom(tmp_path / "a.dcm", **header)
    assert read_photo(tmp_path / "a.dcm").spacing == spacing
