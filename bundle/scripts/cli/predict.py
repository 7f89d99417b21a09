import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

import cv2

from ..errors import DermsegError
from ..inference.segmenter import Segmenter
from ..parallel import in_order, with_progress
from ..predictions.job import Job, Task, model_label
from ..predictions.outputs import Extras
from ..storage.files import write_bytes
from .arguments import MODEL, add_output, count, length, model, page, part


def add_arguments(parser: ArgumentParser) -> None:
    add_output(parser, "where to write; a rerun resumes")
    add = parser.add_argument
    add("photos", type=Path, nargs="+", metavar="PHOTO_OR_FOLDER", help="folders are searched with their subfolders")
    add("--model", type=model, help=MODEL)
    add("--threads", type=count, metavar="N", help="cores to use (default: all)")
    add("--overlay", action="store_true", help="also save each photo with its outline")
    add("--crop", action="store_true", help="also save each lesion, cut out with a margin at full resolution")
    add("--probabilities", action="store_true", help="also save the probability maps")
    add("--dicom-seg", action="store_true", help="also save a DICOM Segmentation of each DICOM photo")
    add("--measure", action="store_true", help="add shape and colour measures to the table")
    add("--mm-per-pixel", type=length, metavar="MM", help="add measures in millimetres")
    add("--shard", type=part, metavar="K/N", help="do the K-th of N shares, counted from 1")
    add("--report", type=page, nargs="?", const=True, metavar="FILE.html", help="a gallery, least confident first")


def run(call: Namespace) -> int:
    cv2.setNumThreads(0)  # The threads go to photos.
    extras = Extras(call.overlay, call.crop, call.probabilities, call.dicom_seg, call.measure, call.mm_per_pixel)
    segmenter = Segmenter(call.model or "lite")
    job = Job(call.photos, call.output, model_label(segmenter.path), extras, call.shard)
    report = f"report{job.suffix}.html"
    if call.report is True:
        job.journal.check_free(report)
    print(f"Model {job.model}, on {segmenter.device}")

    def work(task: Task) -> None:
        try:
            job.save(task, segmenter(task.path))
        except DermsegError as error:
            print(f"error: {error}", file=sys.stderr)
            job.fail(task, error)

    for _ in with_progress(in_order(work, job.todo, call.threads), len(job.todo), "segmenting"):
        pass
    statuses = job.finish()
    print(job.summary(statuses))
    if call.report:
        from ..reports.predictions import report_of

        page = report_of(job, call.threads)
        if call.report is True:
            job.journal.write({report: page})
        else:
            call.report.parent.mkdir(parents=True, exist_ok=True)
            write_bytes(call.report, page)
    return 1 if statuses["error"] else 0
