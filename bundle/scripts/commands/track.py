"""The work of `dermseg track`."""

import json
import sys
from argparse import Namespace

import cv2

from ..reports.changes_report import changes_report, error_sentence
from ..study.own_files import result_folder
from ..tracking.courses import CHANGES_FILE, SIZES_FILE, track

REPORT, SUMMARY = "report.html", "summary.json"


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
