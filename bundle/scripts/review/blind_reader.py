"""A blind folder holds one reader's work, since `agree` counts each folder as one reader."""

from ..errors import UsageError
from ..study.decisions import Decisions


def blind_readers(study: Decisions) -> list[str]:
    """The name that the folder was started with. If none was given, the names in its decisions."""
    if "reviewer" in study.settings:
        return [study.settings["reviewer"]]
    return sorted({case.reviewer for case in study.cases if case.reviewer})


def check_blind_reader(study: Decisions, reviewer: str) -> None:
    readers = blind_readers(study) if study.blind else []
    if readers and reviewer not in readers:
        raise UsageError(
            f"this folder holds the blind reading of {readers[0]!r}, so {reviewer!r} cannot read in it. Give each "
            "reader a folder of her own"
        )
