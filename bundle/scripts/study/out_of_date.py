"""Finds the photos whose files, names or measures are behind their facts. It is quick, and reads no photo."""

from ..inference.photo_outputs import probability_name
from .case import NO_REQUEST, Case
from .facts import extra_files_made_from
from .photo_identity import stamp
from .record import Record
from .updates import scale_plan, wanted_photo


def is_behind(record: Record, case: Case) -> bool:
    """Whether `FolderWriter.refresh` has something to do."""
    if not case.outline or not case.photo:
        return False
    if case.mask_state == "edited":
        return True
    if case.outline.pixels and case.mask_state != "saved":
        # A prediction whose file was deleted is made anew, and not brought back.
        has_copy = (record.path / case.outline.copy_in_record(case.key)).exists()
        is_needed = case.verdict.word in ("accepted", "corrected")
        return is_needed or (has_copy and (case.is_decided or case.mask_state == "stale"))
    if case.path and stamp(case.path) != case.photo.origin.stamp:
        return True
    if wanted_photo(case, record.trails) != case.photo:
        return True
    if case.request is NO_REQUEST and case.serial == 1 and not case.extra_files:
        return False  # Most photos of a rerun: predicted once, and nothing is asked for.
    return scale_plan(case).chosen()[0] != case.scale or needs_the_photo(record, case)


def needs_the_photo(record: Record, case: Case) -> bool:
    """Whether the ruler must be looked for, or the measures and pictures made again."""
    assert case.outline
    plan = scale_plan(case)
    measures, pictures = case.measures_of(case.outline), case.extra_files
    may_be_unreadable = case.standing == "unusable" and not case.mask_name
    if plan.needs_search and not may_be_unreadable:
        return True
    if not measures:
        return False
    scale = plan.chosen()[0]
    # A file's own pixels may not be square, so such measures cannot simply be multiplied.
    if scale != measures.scale and any(one and one.source == "file" for one in (scale, measures.scale)):
        return True
    extras = case.extras | dict(case.request.extras)
    if not pictures:
        return bool(extras)
    if extras.get("measure") and not measures.has_shape_and_colour:
        return True
    if pictures.made_from != extra_files_made_from(case.outline, case.stem, extras, scale):
        return True
    remade = {name: value for name, value in pictures.checksums.items() if name != probability_name(case.stem)}
    if case.request.extras and not all((record.path / name).exists() for name in remade):
        return True
    has_versions = len(case.history("pictures").entries) > 1
    return has_versions and any(is_an_older_file(record, name, value) for name, value in remade.items())


def is_an_older_file(record: Record, name: str, wanted: int | None) -> bool:
    """A merge can leave an older overlay or crop. One that someone drew on is no longer ours, and stays."""
    found = record.files.find(name) if wanted is not None else None
    return found is not None and found.checksum != wanted
