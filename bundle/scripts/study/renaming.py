"""Gives the files of a renamed photo its new name. The old name may be a patient's, so no file keeps it."""

from collections.abc import Iterable, Sequence

from ..errors import DermsegError
from ..inference.photo_outputs import probability_name
from .case import Case
from .folder_writer import FolderWriter
from .own_files import RECORD
from .record import folded
from .updates import wanted_photo


def follow_renamed_photos(folder: FolderWriter, cases: Sequence[Case], others: Iterable[Case] = ()) -> None:
    """Moves files to their photos' new stems. All masks leave before any arrives, since photos may swap names."""
    moving = [case for case in cases if case.photo and case.photo.stem != case.stem]
    old_stems = {case.photo.stem for case in moving if case.photo}
    probabilities = {case: take_files_away(folder, case) for case in moving}
    folder.claimed_stems = {folded(case.stem) for case in (*cases, *others)}
    # After a merge, the files that left may have lain over those of a photo that keeps its name.
    covered = [case for case in cases if case.photo and case.photo.stem == case.stem and case.stem in old_stems]
    for case in (*moving, *(case for case in covered if case.mask_state != "edited")):
        folder.check_mask_file(case)
        try:
            folder.write_mask_again(case, wanted_photo(case, folder.trails))
            if probabilities.get(case):
                folder.files.write({probability_name(case.stem): probabilities[case]})
        except DermsegError as error:
            folder.fail(case, error)
    for case in cases:  # A copy of the folder from before a renaming brings the old files back.
        if not case.error and any(entry.value.stem != case.stem for entry in case.history("photo").entries):
            folder.remove_old_files(case)
    if moving:
        folder.done[f"renamed, with mask and pictures. {RECORD}/ still holds the old names"] += moving


def take_files_away(folder: FolderWriter, case: Case) -> bytes:
    """Moves the mask into the record. Returns the probabilities: all other pictures are made again."""
    assert case.photo
    if case.mask_state == "edited":  # The edit is taken in under the old name first.
        new_stem, case.stem = case.stem, case.photo.stem
        folder.attempt_refresh(case)
        if case.error:
            return b""
        case.stem = new_stem
    if case.outline and case.mask_state == "saved":
        folder.keep_copy(case, case.outline, durable=case.is_decided)
        (folder.path / str(case.mask_name)).unlink()
    name = probability_name(case.photo.stem)
    return (folder.path / name).read_bytes() if folder.files.find(name) else b""
