"""The report of a finished job: its outlines, least confident first."""

import heapq

from ..formats.masks import read_mask
from ..formats.photos import read_photo
from ..parallel import in_order
from ..predictions.job import Job, Task
from ..predictions.outputs import Row
from ..scoring.gallery import MOST_CARDS, THUMBNAIL_SOURCE, Card, outline_thumbnail
from .report import predictions_page


def report_of(job: Job, threads: int | None) -> bytes:
    def card(result: tuple[Task, Row]) -> Card:
        task, row = result
        picture = outline_thumbnail(
            read_photo(task.path, THUMBNAIL_SOURCE), read_mask(job.journal.folder / row["mask"])
        )
        return Card(task.name, row["status"], {"Confidence": row["confidence"]}, picture)

    outlined = (result for result in job.rows() if result[1]["status"] != "error")
    doubtful = heapq.nsmallest(MOST_CARDS, outlined, key=lambda result: result[1]["confidence"])
    errors = [f"{task.name}: {row['error']}" for task, row in job.rows() if row["status"] == "error"]
    notes = [f"Model: {job.model}", *errors]
    return predictions_page(list(in_order(card, doubtful, threads)), len(job.tasks) - len(errors), notes)
