"""Masks as DICOM Segmentations."""

import io
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..errors import DermsegError
from ..imaging.arrays import Mask
from ..storage.model_files import version
from .dicom import read_dataset

# These must be present but may be empty, and anonymisers often drop them.
REQUIRED = ("PatientID", "PatientName", "StudyID", "AccessionNumber", "ReferringPhysicianName")


def mend_header(source: Any) -> None:
    """Makes a device's header follow the standard. A value whose meaning is not clear is left empty."""
    from pydicom.valuerep import DA, TM

    def taken(keyword: str) -> str:
        """Unparsed, or pydicom would print what is wrong with it, and the patient's value too."""
        element = source.get_item(keyword)
        source.pop(keyword, None)
        return (element.value if element and element.value else b"").decode("ascii", "replace").strip("\0 ")

    def moment(keyword: str, parse: Callable[[str], object], separators: str) -> str | None:
        text = re.sub(separators, "", taken(keyword))
        try:
            return text if parse(text) else None
        except ValueError:
            return None

    for keyword in REQUIRED:
        source.setdefault(keyword, None)
    for keyword in ("PatientName", "ReferringPhysicianName"):
        name = str(source.get(keyword) or "")
        if name and "^" not in name:  # highdicom would print it in a warning.
            setattr(source, keyword, f"{name}^")
    sex = taken("PatientSex").upper()
    source.PatientSex = sex[0] if sex in ("M", "F", "O", "MALE", "FEMALE", "OTHER") else None
    source.StudyTime = moment("StudyTime", TM, "[: ]")
    source.StudyDate = moment("StudyDate", DA, "[-./ ]")
    source.PatientBirthDate = moment("PatientBirthDate", DA, "[-./ ]")
    for keyword in ("SOPClassUID", "SOPInstanceUID"):
        copy = source.file_meta.get(f"MediaStorage{keyword}")
        if copy and not source.get(keyword):
            setattr(source, keyword, copy)


def encode_segmentation(mask: Mask, photo: Path, corrected: bool = False, by_hand: bool = False) -> bytes:
    """The standard has a Segmentation name its patient and study, so unlike our other outputs this one does.

    `corrected` says that a person changed the model's outline, and `by_hand` that a person drew it without a model.
    """
    import highdicom
    from pydicom.sr.codedict import codes

    source = read_dataset(photo.read_bytes(), stop_before_pixels=True)
    mend_header(source)
    model = highdicom.AlgorithmIdentificationSequence("dermseg", codes.DCM.ArtificialIntelligence, version())
    with_model = "SEMIAUTOMATIC" if corrected else "AUTOMATIC"
    lesion = highdicom.seg.SegmentDescription(
        segment_number=1,
        segment_label="Lesion",
        segmented_property_category=codes.SCT.MorphologicallyAbnormalStructure,
        segmented_property_type=codes.SCT.Lesion,
        algorithm_type="MANUAL" if by_hand else with_model,
        algorithm_identification=None if by_hand else model,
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
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise DermsegError(f"{photo}: cannot be the source of a DICOM Segmentation ({error})") from None
    stream = io.BytesIO()
    segmentation.save_as(stream)
    return stream.getvalue()
