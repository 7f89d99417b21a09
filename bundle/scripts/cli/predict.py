import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

import cv2

from ..inference.outputs import Extras
from ..inference.segmenter import Segmenter
from ..predictions.job import Job
from ..predictions.segmenting import segment_all
from ..reports.standing import check_report, update_report
from ..study.entries import Method
from .arguments import add_models, add_output, add_pictures, count, page, part, probability


def add_arguments(parser: ArgumentParser) -> None:
    add_output(parser, "where to write; a rerun resumes")
    add = parser.add_argument
    add("photos", type=Path, nargs="+", metavar="PHOTO_OR_FOLDER", help="folders are searched with their subfolders")
    add_models(parser)
    add("--threshold", type=probability, metavar="T", help="in place of the model's: lower draws looser")
    add("--all-lesions", action="store_true", help="keep every region comparable to the largest, with a row for each")
    add("--replace", action="store_true", help="redo every prediction that nobody has accepted or corrected")
    add("--measure", action="store_true", help="add shape and colour measures to the table")
    add_pictures(parser)
    add("--probabilities", action="store_true", help="also save the probability maps")
    add("--dicom-seg", action="store_true", help="also save a DICOM Segmentation of each DICOM photo")
    add("--report", type=page, nargs="?", const=True, metavar="FILE.html", help="a gallery, least confident first")
    add("--threads", type=count, metavar="N", help="cores to use (default: all)")
    add("--shard", type=part, metavar="K/N", help="do the K-th of N shares, counted from 1")


def run(call: Namespace) -> int:
    cv2.setNumThreads(0)  # The threads go to photos.
    crop_shape = call.crop_margin, call.crop_square, call.crop_size
    extras = Extras(call.overlay, call.crop, call.probabilities, call.dicom_seg, call.measure, *crop_shape)
    segmenter = Segmenter(call.model or "lite", threshold=call.threshold, all_lesions=call.all_lesions)
    with Job(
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
    ) as job:
        check_report(job, call.report)
        print(f"Model {segmenter.label}, on {segmenter.device}")
        segment_all(job, segmenter, call.threads)
        statuses = job.finish(call.threads)
        for error in job.errors():
            print(f"error: {error}", file=sys.stderr)
        print(job.summary(statuses))
        update_report(job, call.report, call.threads)
    return 1 if statuses["error"] else 0
