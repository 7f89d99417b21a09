"""The work of `dermseg predict`."""

import atexit
import gc
import sys
from argparse import Namespace
from contextlib import ExitStack

import cv2

from ..errors import UsageError
from ..inference.photo_outputs import Extras
from ..predictions.job import Job
from ..predictions.segmenter_choice import open_segmenter
from ..predictions.workers import follow, segment_all
from ..reports.report_updates import check_report, update_report


def run(call: Namespace) -> int:
    cv2.setNumThreads(0)  # Each thread has a photo of its own.
    atexit.register(gc.freeze)  # Freeing each photo's facts at the exit would add a tenth to a rerun.
    crop_shape = call.crop_margin, call.crop_square, call.crop_size
    extras = Extras(call.overlay, call.crop, call.probabilities, call.dicom_seg, call.measure, *crop_shape)
    if call.wide and call.probabilities:
        raise UsageError("--probabilities cannot be used with --wide, which looks at a photo piece by piece")
    segmenter, method = open_segmenter(call.model, call.threshold, call.all_lesions, call.wide, call.min_size)
    with ExitStack() as held:
        if call.scheduler:
            from ..predictions.cluster import connected, on_cluster

            client = held.enter_context(connected(call.scheduler))
        job = Job(
            call.photos,
            call.output,
            method,
            extras,
            model_named=bool(call.model),
            replace=call.replace,
            mm_per_pixel=call.mm_per_pixel,
            shard=call.shard,
            ruler_mm=call.ruler,
            keeps_wide=True,
            terms=segmenter.spec.terms,
        )
        check_report(held.enter_context(job), call.report)
        print(f"Model {' and '.join(job.models())}, on {call.scheduler or segmenter.device}")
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
