import io

import numpy as np
import pydicom
import pytest
from helpers import call, jaccard, load, off_centre, rows
from PIL import Image
from pydicom import uid

import dermseg

PHOTO = off_centre()[0]


def write_dicom(path, kind):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = uid.DermoscopicPhotographyImageStorage
    dataset.StudyInstanceUID, dataset.SeriesInstanceUID = uid.generate_uid(), uid.generate_uid()
    dataset.PatientName, dataset.Modality, dataset.PixelSpacing = "SECRET^NAME", "DMS", [0.02, 0.01]
    pixels = pydicom.pixels.convert_color_space(PHOTO, "RGB", kind) if kind == "YBR_FULL" else PHOTO
    dataset.set_pixel_data(pixels, "RGB" if kind == "JPEG" else kind, 8)
    if kind == "JPEG":
        stream = io.BytesIO()
        Image.fromarray(PHOTO).save(stream, "JPEG", quality=95, subsampling="4:2:2")
        dataset.PixelData = pydicom.encaps.encapsulate([stream.getvalue()])
        dataset["PixelData"].VR = "OB"
        dataset.PhotometricInterpretation = "YBR_FULL_422"
        dataset.file_meta.TransferSyntaxUID = uid.JPEGBaseline8Bit
    dataset.save_as(path, enforce_file_format=True)
    return dataset


@pytest.mark.parametrize("kind", ["RGB", "YBR_FULL", "JPEG"])
def test_dicom_in_and_segmentation_out(kind, tmp_path):
    source, out = write_dicom(tmp_path / "a.dcm", kind), tmp_path / "out"
    assert call("predict", tmp_path, "-o", out, "--dicom-seg", "--measure").status == 0
    mask = load(out / "a_segmentation.png") > 0
    assert jaccard(mask, dermseg.segment(PHOTO).mask) > 0.97

    segmentation = pydicom.dcmread(out / "dicom/a_segmentation.dcm")
    assert np.array_equal(segmentation.pixel_array, mask)
    assert segmentation.SOPClassUID == uid.SegmentationStorage
    assert segmentation.SourceImageSequence[0].ReferencedSOPInstanceUID == source.SOPInstanceUID
    assert float(rows(out / "lesions.csv")[0]["area_mm2"]) == pytest.approx(mask.sum() * 0.02 * 0.01, abs=1e-3)
    assert "SECRET" not in (out / "lesions.csv").read_text()
