import sys
from argparse import Namespace

import cv2

from ..errors import DermsegError
from ..files import write_bytes
from ..parallel import in_order, with_progress
from ..predictions.job import Job, Task, model_label
from ..predictions.outputs import Extras
from ..segmenter import Segmenter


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
        from ..predictions.gallery import report_of

        page = report_of(job, call.threads)
        if call.report is True:
            job.journal.write({report: page})
        else:
            call.report.parent.mkdir(parents=True, exist_ok=True)
            write_bytes(call.report, page)
    return 1 if statuses["error"] else 0
