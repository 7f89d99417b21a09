"""DICOM photographs in, DICOM Segmentations out."""

import io
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..errors import DermsegError, require_extra
from ..storage.models import version
from .limits import check_size


def read_dicom(path: Path) -> Image.Image:
    require_extra("dicom", "Reading DICOM", "pydicom")
    import pydicom

    header = pydicom.dcmread(path, stop_before_pixels=True)
    if "Rows" not in header or int(header.get("NumberOfFrames") or 1) != 1:
        raise DermsegError("this DICOM file is not a single photograph")
    check_size(header.Columns, header.Rows)
    values, bits = pydicom.pixels.pixel_array(path), header.BitsStored  # pydicom turns YBR into RGB.
    if header.PhotometricInterpretation == "PALETTE COLOR":
        values = pydicom.pixels.apply_color_lut(values, header)
        bits = 8 * values.itemsize
    if values.dtype.kind != "u":
        raise DermsegError("its pixels are signed or fractional, as a scan's are; it is not a photograph")
    pixels = (values >> max(0, bits - 8)).astype(np.uint8)
    image = Image.fromarray(255 - pixels if header.PhotometricInterpretation == "MONOCHROME1" else pixels)
    spacing = header.get("PixelSpacing")
    if spacing and min(spacing) > 0:
        image.info["mm_per_pixel"] = float(spacing[0]), float(spacing[1])
    return image


def encode_segmentation(mask: NDArray[np.bool_], photo: Path) -> bytes:
    """The standard has a Segmentation name its patient and study, so unlike our other outputs this one does."""
    import highdicom
    import pydicom
    from pydicom.sr.codedict import codes

    source = pydicom.dcmread(photo, stop_before_pixels=True)
    # These must be present but may be empty, and anonymisers often drop them.
    for keyword in (
        *("PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
        *("StudyID", "StudyDate", "StudyTime", "AccessionNumber", "ReferringPhysicianName"),
    ):
        source.setdefault(keyword, None)
    lesion = highdicom.seg.SegmentDescription(
        segment_number=1,
        segment_label="Lesion",
        segmented_property_category=codes.SCT.MorphologicallyAbnormalStructure,
        segmented_property_type=codes.SCT.Lesion,
        algorithm_type="AUTOMATIC",
        algorithm_identification=highdicom.AlgorithmIdentificationSequence(
            "dermseg", codes.DCM.ArtificialIntelligence, version()
        ),
    )
    try:
        segmentation = highdicom.seg.Segmentation(
            source_images=[source],
            pixel_array=mask[None],
            segmentation_type="BINARY",
            segment_descriptions=[lesion],
            series_instance_uid=highdicom.UID(),
            series_number=100,
            sop_instance_uid=highdicom.UID(),
            instance_number=1,
            manufacturer="dermseg",
            manufacturer_model_name="dermseg",
            software_versions=version(),
            device_serial_number="none",
            series_description="Lesion outline, not for diagnosis",
            omit_empty_frames=False,
        )
    except (AttributeError, ValueError) as error:
        raise DermsegError(f"{photo}: cannot be the source of a DICOM Segmentation ({error})") from None
    stream = io.BytesIO()
    segmentation.save_as(stream)
    return stream.getvalue()
