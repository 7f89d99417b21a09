"""Keeps an output folder's report in step with its table."""

from pathlib import Path

from ..predictions.job import Job
from ..storage.files import write_bytes
from ..storage.origins import Trails


def report_name(job: Job) -> str:
    return f"report{job.folder.suffix}.html"


def page_of(job: Job, threads: int | None) -> bytes:
    from .predictions import predictions_report  # Jinja2 would add to every start.

    folder = job.folder
    given, trails = {task.stem: Path(task.path) for task in job.tasks}, Trails(folder.path)
    photos = {}
    for stem, listing in folder.listings.items():
        if listing.state and (record := listing.state.record).mask:
            earlier = (path for path in trails.follow(record.origin) if record.origin.is_unchanged(str(path)))
            if photo := given.get(stem) or next(earlier, None):
                photos[record.mask] = photo
    return predictions_report(folder.path, folder.rows(), photos, threads)


def update_report(job: Job, asked: bool | Path | None = None, threads: int | None = None) -> None:
    """Writes the folder's report if `asked` is True or ours stands there already; and a copy if `asked` is a path."""
    journal, name = job.folder.journal, report_name(job)
    inside = asked is True or ((journal.folder / name).exists() and journal.is_free(name))
    if isinstance(asked, Path) and asked.resolve() == (journal.folder / name).resolve():
        inside, asked = True, True
    if not inside and not asked:
        return
    page = page_of(job, threads)
    if inside:
        journal.write({name: page})
    if isinstance(asked, Path):
        asked.parent.mkdir(parents=True, exist_ok=True)
        write_bytes(asked, page)
