"""The work of `dermseg review`."""

import gc
import getpass
import shlex
import sys
from argparse import Namespace
from collections import Counter
from pathlib import Path

import cv2

from ..errors import UsageError
from ..inference.clicks import click_network
from ..inference.segmenter import Segmenter
from ..predictions.job import Job
from ..predictions.segmenter_choice import open_segmenter
from ..reports.report_updates import update_report
from ..review.blind_reader import blind_readers, check_blind_reader
from ..review.first_outlines import FirstOutlines
from ..review.given_masks import GivenMasks
from ..review.page_actions import PageActions
from ..review.queue_state import QueueEntry
from ..review.server import listen, serve
from ..study.decisions import Decisions
from ..study.facts import Method
from ..wording import counted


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
    if call.blind and (call.sources or call.model or call.wide):
        raise UsageError("--blind starts from no outline, so it cannot be used with --from, --model or --wide")
    for source in call.sources:
        if not source.exists():
            raise UsageError(f"{source}: no such file or folder")
        output, given = call.output.resolve(), source.resolve()
        # Masks go into subfolders that are named like the photos', so a folder inside the output is not safe either.
        if output.is_relative_to(given) or (given.is_dir() and given.is_relative_to(output)):
            raise UsageError(f"the masks in {source} are never changed, so give -o a separate folder beside it")
    if call.click_model:
        click_network(call.click_model)  # A wrong one is refused now, and not at the first click.


def open_job(call: Namespace, segmenter: Segmenter | None, method: Method) -> Job:
    return Job(
        call.photos,
        call.output,
        method,
        model_named=bool(call.model),
        mm_per_pixel=call.mm_per_pixel,
        ruler_mm=call.ruler,
        terms=segmenter.spec.terms if segmenter and not call.sources else (),
        blind=call.blind,
        by_hand=call.by_hand,
        reviewing=True,
        keeps_wide=True,
    )


def given_masks(call: Namespace, job: Job) -> GivenMasks | None:
    """Those that --from names, in this call or else in the folder's last call that had it."""
    study = job.study
    if call.sources and study.blind:
        raise UsageError(f"{call.output} is a blind reader's folder, so it cannot show other masks; choose another")
    if call.sources:
        given = GivenMasks(call.sources, job.cases, call.include_predicted, call.label)
        study.remember_sources(call.sources)
        study.set(source_options={"include_predicted": call.include_predicted, "label": call.label})
        return given
    remembered = study.sources()
    sources = [source for source in remembered if source]
    if len(sources) < len(remembered):
        raise UsageError(f"{call.output} was started with --from, but those masks have moved; give --from again")
    if sources:
        print(f"Going on with {' '.join(f'--from {source}' for source in sources)}", file=sys.stderr)
        return GivenMasks(sources, job.cases, **study.settings["source_options"])
    if job.todo and any(case.from_others for case in study.cases):  # dermseg 0.4 did not store the sources.
        raise UsageError(f"{call.output} was started with --from, and some photos have no mask yet; give --from again")
    return None


def reviewer_of(call: Namespace, study: Decisions) -> str:
    if call.reviewer is None:
        readers = blind_readers(study) if study.blind else []
        return readers[0] if readers else login_name()
    check_blind_reader(study, call.reviewer)
    if study.blind:
        study.set(reviewer=call.reviewer)
    return str(call.reviewer)


def print_summary(entries: list[QueueEntry], study: Decisions, steps: list[tuple[str, str]]) -> int:
    """Returns the exit status."""
    failed = [entry for entry in entries if entry["status"] == "error" and not entry["decision"]]
    for entry in failed:
        print(f"error: {entry['name']}: {entry['reason']}", file=sys.stderr)
    counts = Counter(entry["decision"] for entry in entries)
    words = {"corrected": "outlined"} if study.blind else {"accepted": "accepted", "corrected": "corrected"}
    words |= {"unusable": "unusable", "": "not checked"}
    tally = ", ".join(f"{counts[decision]} {word}" for decision, word in words.items())
    print(f"\n{counted(len(entries), 'photo')}: {tally}. See {study.table}")
    if counts[""] > len(failed):
        print("Run the same command again to continue.")
    else:
        print("Next, one of:", *(command for _, command in steps), sep="\n  ")
    return 1 if failed else 0


def run(call: Namespace) -> int:
    cv2.setNumThreads(0)  # The threads go to photos.
    check_call(call)
    usual_threshold = gc.get_threshold()
    gc.set_threshold(1_000_000)  # A large study makes many lasting objects, and searching them slows the start.
    segmenter, method = None, Method()
    if not call.blind and len(call.sources) < 2:
        segmenter, method = open_segmenter(call.model, wide=call.wide, min_size=call.min_size)
    with listen(call.port) as listener, open_job(call, segmenter, method) as job:
        given = given_masks(call, job)
        reviewer = reviewer_of(call, job.study)
        for note in (*job.study.notes, *job.notes, *(given.notes if given else ())):
            print(note, file=sys.stderr)
        first_outlines = FirstOutlines(job, segmenter, given)
        actions = PageActions(job, first_outlines, reviewer, call.click_model)
        steps = next_steps(call.output, job.study.blind)
        session = {"mode": first_outlines.mode, "reviewer": reviewer, "folder": str(call.output), "nextSteps": steps}
        gc.freeze()
        gc.set_threshold(*usual_threshold)

        serve(actions, listener, session, not call.no_browser)
        job.study.write_table()
        update_report(job)
        _, entries = actions.queue.since(0)
    return print_summary(entries, job.study, steps)
