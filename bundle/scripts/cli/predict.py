import sys
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack
from pathlib import Path

import cv2

from ..inference.outputs import Extras
from ..inference.segmenter import Segmenter
from ..predictions.job import Job
from ..predictions.segmenting import follow, segment_all
from ..reports.standing import check_report, update_report
from ..study.entries import Method
from .arguments import add_models, add_output, add_pictures, count, page, part, probability


def add_arguments(parser: ArgumentParser) -> None:
    add_output(parser, "the folder for the masks and lesions.csv; a rerun goes on where the last run stopped")
    add = parser.add_argument
    add("photos", type=Path, nargs="+", metavar="PHOTO_OR_FOLDER", help="folders are searched with their subfolders")
    add_models(parser)
    add("--threshold", type=probability, metavar="T", help="from 0 to 1; a lower one gives larger outlines")
    add("--all-lesions", action="store_true", help="also keep regions with a fifth or more of the largest one's area")
    add("--replace", action="store_true", help="predict again each photo that no person has decided on")
    add("--measure", action="store_true", help="add shape and colour measures to the table")
    add_pictures(parser)
    add("--probabilities", action="store_true", help="also save each pixel's probability of being lesion")
    add("--dicom-seg", action="store_true", help="also save a DICOM Segmentation of each DICOM photo")
    add("--report", type=page, nargs="?", const=True, metavar="FILE.html", help="write a gallery, doubtful masks first")
    add("--threads", type=count, metavar="N", help="how many cores to use (default: all)")
    add("--shard", type=part, metavar="K/N", help="split the photos into N parts, and do only part K (from 1 to N)")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster, whose workers see the same files")


def run(call: Namespace) -> int:
    cv2.setNumThreads(0)  # Each thread has a photo of its own.
    crop_shape = call.crop_margin, call.crop_square, call.crop_size
    extras = Extras(call.overlay, call.crop, call.probabilities, call.dicom_seg, call.measure, *crop_shape)
    segmenter = Segmenter(call.model or "lite", threshold=call.threshold, all_lesions=call.all_lesions)
    with ExitStack() as held:
        if call.scheduler:
            from ..predictions.cluster import connected, on_cluster

            client = held.enter_context(connected(call.scheduler))
        job = Job(
            call.photos,
            call.output,
            Method(segmenter.label, call.threshold, call.all_lesions),
            extras,
            model_named=bool(call.model),
            replace=call.replace,
            mm_per_pixel=call.mm_per_pixel,
            shard=call.shard,
            ruler_mm=call.ruler,
            terms=segmenter.spec.terms,
        )
        check_report(held.enter_context(job), call.report)
        print(f"Model {segmenter.label}, on {call.scheduler or segmenter.device}")
        if call.scheduler:
            follow(job, on_cluster(job, segmenter, client))
        else:
            segment_all(job, segmenter, call.threads)
        statuses = job.finish(call.threads)
        for error in job.errors():
            print(f"error: {error}", file=sys.stderr)
        print(job.summary(statuses))
        update_report(job, call.report, call.threads)
    return 1 if statuses["error"] else 0
