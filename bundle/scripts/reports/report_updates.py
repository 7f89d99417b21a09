"""Keeps an output folder's reports in step with its table."""

from pathlib import Path

from ..errors import UsageError
from ..predictions.job import Job
from ..storage.checksums import checksum, checksum_of
from ..storage.safe_writes import write_bytes

ELSEWHERE = "(a report outside the folder)"  # The record keeps no path, since one may hold a patient's name.


def name_inside(job: Job, asked: bool | Path) -> str | None:
    if not isinstance(asked, Path):
        return f"report{job.study.suffix}.html"
    folder = job.study.path.resolve()
    return asked.resolve().relative_to(folder).as_posix() if asked.resolve().is_relative_to(folder) else None


def check_report(job: Job, asked: bool | Path | None) -> None:
    """Refuses to replace a file that is not an earlier report of this folder."""
    files = job.study.files
    earlier = files.listed.get(ELSEWHERE, ())
    name = name_inside(job, asked) if asked else None
    if name:
        files.check_free(name)
    elif isinstance(asked, Path) and checksum(asked) not in (None, *(one.checksum for one in earlier)):
        raise UsageError(
            f"{asked} is not an earlier report of this folder, so it was left as it is. Move it, or choose another name"
        )


def page_of(job: Job, threads: int | None) -> bytes:
    from .predictions_report import predictions_report  # Jinja2 would add to every start.

    study, photos = job.study, {}
    for case in study.cases:
        if case.mask_name:
            found, is_same = (Path(case.path), True) if case.path else study.find_photo(case.origin)
            if found and is_same:
                photos[case.mask_name] = found
    wide = {str(case.mask_name) for case in study.cases if case.outline and case.outline.method.wide}
    return predictions_report(study.path, study.rows(), photos, threads, wide)


def update_report(job: Job, asked: bool | Path | None = None, threads: int | None = None) -> None:
    """Writes the report that is `asked` for (True: the usual one), and again each of ours that is in the folder."""
    files, usual = job.study.files, name_inside(job, True)
    # A shard's report shows only that shard's photos.
    earlier = (name for name in list(files.listed) if name.lower().endswith((".html", ".htm")))
    names = {name for name in earlier if name == usual or not (job.study.suffix or "-of-" in name)}
    names = {name for name in names if (files.path / name).exists() and files.is_free(name)}
    if not names and not asked:
        return
    check_report(job, asked)
    page = page_of(job, threads)
    name = name_inside(job, asked) if asked else None
    if name:
        names.add(name)
    elif isinstance(asked, Path):
        files.note({"files": {ELSEWHERE: checksum_of(page)}})
        asked.parent.mkdir(parents=True, exist_ok=True)
        write_bytes(asked, page)
    files.write(dict.fromkeys(names, page))
