import getpass
import shlex
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections import Counter
from pathlib import Path

import cv2

from ..inference.clicks import click_network
from ..inference.segmenter import Segmenter
from ..predictions.job import Job
from ..reports.standing import update_report
from ..review.desk import Desk
from ..review.messages import LONGEST_NAME
from ..review.server import USUAL_PORT, listen, serve
from ..storage.ledger import Method
from .arguments import add_models, add_output, add_scale


def port(text: str) -> int:
    if not 0 <= int(text) < 1 << 16:
        raise ValueError
    return int(text)


def name(text: str) -> str:
    if len(text) > LONGEST_NAME:
        raise ArgumentTypeError(f"a name has up to {LONGEST_NAME} characters")
    return text


def add_arguments(parser: ArgumentParser) -> None:
    add_output(parser, "where the masks are or will be; a rerun resumes")
    add = parser.add_argument
    add("photos", type=Path, nargs="+", metavar="PHOTO_OR_FOLDER", help="folders are searched with their subfolders")
    add("--reviewer", type=name, metavar="NAME", help="recorded with each decision (default: your login name)")
    add("--port", type=port, metavar="N", help=f"on 127.0.0.1 (default: {USUAL_PORT}, or else a free one)")
    add("--no-browser", action="store_true", help="only print the link")
    add_models(parser)
    add("--click-model", type=Path, metavar="RUN", help="a run of the recipe clicks, in place of the shipped network")
    add_scale(parser)


def login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have none.
        return ""


def next_steps(folder: Path) -> list[tuple[str, str]]:
    masks = shlex.quote(str(folder))
    return [
        ("Measure size, shape and colour", f"dermseg measure {masks} -o measures"),
        ("Export as COCO, labelme, CVAT, YOLO or GeoJSON", f"dermseg export {masks} --to coco -o lesions.json"),
        ("Fit the model to your way of drawing, in seconds", f"dermseg adapt {masks} -o adapted"),
        ("Train a network on these masks", f"dermseg train {masks} -o run --start-from lite"),
    ]


def run(call: Namespace) -> int:
    cv2.setNumThreads(0)  # The threads go to photos.
    if call.click_model:
        click_network(call.click_model)  # A wrong one is refused now, and not at the first click.
    segmenter = Segmenter(call.model or "lite")
    method, steps = Method(segmenter.label), next_steps(call.output)
    with (
        listen(call.port) as listener,
        Job(call.photos, call.output, method, model_named=bool(call.model), mm_per_pixel=call.mm_per_pixel) as job,
    ):
        desk = Desk(job, segmenter, call.click_model)
        reviewer = login_name() if call.reviewer is None else call.reviewer
        serve(
            desk, listener, {"reviewer": reviewer, "folder": str(call.output), "nextSteps": steps}, not call.no_browser
        )
        job.folder.write_table()
        update_report(job)
        entries = desk.board.since(0)[1]
    failed = [entry for entry in entries if entry["status"] == "error" and not entry["decision"]]
    for entry in failed:
        print(f"error: {entry['name']}: {entry['reason']}", file=sys.stderr)
    counts = Counter(entry["decision"] or "not checked" for entry in entries)
    tally = ", ".join(f"{counts[kind]} {kind}" for kind in ("accepted", "corrected", "unusable", "not checked"))
    print(f"\n{len(entries)} photos: {tally}. See {job.folder.table}")
    if counts["not checked"] > len(failed):
        print("The same command goes on from here.")
    else:
        print("Next, one of:", *(command for _, command in steps), sep="\n  ")
    return 1 if failed else 0
