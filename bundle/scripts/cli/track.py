import json
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

import cv2

from ..reports.changes import changes_report, error_sentence
from ..study.files import result_folder
from ..tracking.follow import CHANGES_FILE, SIZES_FILE, track
from .arguments import add_include_predicted, add_label, add_output, add_scale, count

REPORT, SUMMARY = "report.html", "summary.json"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", type=Path, metavar="DATA", help="a folder that predict or review wrote, or a dataset")
    add_output(parser, f"for {CHANGES_FILE} and {REPORT}")
    table = "a CSV or Excel table with the columns image, lesion_id, and date or visit (default: the dataset's own)"
    add("--table", type=Path, metavar="FILE", help=table)
    add_scale(parser)
    add_include_predicted(parser)
    add_label(parser)
    add("--threads", type=count, metavar="N", help="cores to use (default: all)")


def run(call: Namespace) -> int:
    cv2.setNumThreads(0)  # The threads go to photos.
    with result_folder(call.output, "track", [CHANGES_FILE, SIZES_FILE, SUMMARY, REPORT]) as files:
        options = call.table, call.mm_per_pixel, call.ruler, call.include_predicted, call.label, call.threads
        tracking = track(call.data, *options)
        limits, lesions, photos = tracking.limits, len(tracking.courses), len(tracking.pairs)
        error = {
            "diameter_ratio": round(limits.diameter, 4),
            "area_ratio": round(limits.area, 4),
            "repeats": limits.repeats,
        }
        summary = {"lesions": lesions, "photos": photos, "changes": tracking.counts, "error": error}
        report = changes_report(tracking, call.data.resolve().name, call.threads)
        files.write({**tracking.tables(), SUMMARY: json.dumps(summary, indent=2).encode(), REPORT: report})
    for message in tracking.errors:
        print(f"error: {message}", file=sys.stderr)
    counts = ", ".join(f"{count} {change}" for change, count in tracking.counts.items())
    lines = [f"{lesions} lesions in {photos} photos. Pairs of visits: {counts}. See {call.output / REPORT}"]
    print("\n  ".join([*lines, f"Error of measurement: {error_sentence(limits)}", *tracking.notes]))
    return 1 if tracking.errors else 0
