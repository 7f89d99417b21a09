"""The work of `dermseg review`."""

import gc
import getpass
import shlex
import sys
from argparse import Namespace
from collections import Counter
from pathlib import Path
from typing import Any

import cv2

from ..errors import UsageError
from ..inference.clicks import click_network
from ..inference.segmenter import Segmenter
from ..predictions.job import Job
from ..reports.report_updates import update_report
from ..review.first_outlines import FirstOutlines
from ..review.given_masks import GivenMasks
from ..review.page_actions import PageActions
from ..review.server import listen, serve
from ..study.facts import Method


def login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have none.
        return ""


def next_steps(folder: Path, blind: bool) -> list[tuple[str, str]]:
    masks = shlex.quote(str(folder))
    agree = ("Compare with another reader's folder", f"dermseg agree {masks} OTHER_READER -o agreement")
    return [
        *([agree] if blind else []),
        ("Measure size, shape and colour", f"dermseg measure {masks} -o measures"),
        ("Export as COCO, labelme, CVAT, YOLO or GeoJSON", f"dermseg export {masks} --to coco -o lesions.json"),
        ("Adapt the model to the way that you draw", f"dermseg adapt {masks} -o adapted"),
        ("Train a network on these masks", f"dermseg train {masks} -o run --start-from lite"),
    ]


def check_call(call: Namespace) -> None:
    if call.by_hand and not call.blind:
        raise UsageError("--by-hand is for blind reading; add --blind")
    if call.blind and (call.sources or call.model):
        raise UsageError("--blind starts from no outline, so it cannot be used with --from or --model")
    for source in call.sources:
        if not source.exists():
            raise UsageError(f"{source}: no such file or folder")
        output, given = call.output.resolve(), source.resolve()
        # Masks go into subfolders that are named like the photos', so a folder inside the output is not safe either.
        if output.is_relative_to(given) or (given.is_dir() and given.is_relative_to(output)):
            raise UsageError(f"the masks in {source} are never changed, so give -o a separate folder beside it")
    if call.click_model:
        click_network(call.click_model)  # A wrong one is refused now, and not at the first click.


def run(call: Namespace) -> int:
    cv2.setNumThreads(0)  # The threads go to photos.
    check_call(call)
    usual = gc.get_threshold()
    gc.set_threshold(1_000_000)  # A large study makes many lasting objects, and searching them slows the start.
    segmenter = None if call.blind or len(call.sources) > 1 else Segmenter(call.model or "lite")
    options: dict[str, Any] = {"mm_per_pixel": call.mm_per_pixel, "ruler_mm": call.ruler, "reviewing": True}
    options |= {"blind": call.blind, "by_hand": call.by_hand, "model_named": bool(call.model)}
    method = Method(segmenter.label if segmenter else "")
    options["terms"] = segmenter.spec.terms if segmenter and not call.sources else ()
    with (
        listen(call.port) as listener,
        Job(call.photos, call.output, method, **options) as job,
    ):
        if call.sources and job.study.blind:
            raise UsageError(f"{call.output} is a blind reader's folder, so it cannot show other masks; choose another")
        given = GivenMasks(call.sources, job.cases, call.include_predicted, call.label) if call.sources else None
        for note in (*job.study.notes, *job.notes, *(given.notes if given else ())):
            print(note, file=sys.stderr)
        reviewer = login_name() if call.reviewer is None else call.reviewer
        first_outlines, steps = FirstOutlines(job, segmenter, given), next_steps(call.output, job.study.blind)
        actions = PageActions(job, first_outlines, reviewer, call.click_model)
        session: dict[str, Any] = {"mode": first_outlines.mode, "reviewer": reviewer, "folder": str(call.output)}
        session |= {"nextSteps": steps}
        gc.freeze()
        gc.set_threshold(*usual)
        serve(actions, listener, session, not call.no_browser)
        job.study.write_table()
        update_report(job)
        entries = actions.queue.since(0)[1]
    failed = [entry for entry in entries if entry["status"] == "error" and not entry["decision"]]
    for entry in failed:
        print(f"error: {entry['name']}: {entry['reason']}", file=sys.stderr)
    counts = Counter(entry["decision"] or "not checked" for entry in entries)
    tally = ", ".join(f"{counts[kind]} {kind}" for kind in ("accepted", "corrected", "unusable", "not checked"))
    print(f"\n{len(entries)} photos: {tally}. See {job.study.table}")
    if counts["not checked"] > len(failed):
        print("Run the same command again to continue.")
    else:
        print("Next, one of:", *(command for _, command in steps), sep="\n  ")
    return 1 if failed else 0
