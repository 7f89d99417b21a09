"""The arguments of `predict`, `measure` and `export`."""

from argparse import ArgumentParser
from pathlib import Path

from .arguments import add_label, add_models, add_output, add_pictures, add_wide, count, page, part, probability


def add_predict_arguments(parser: ArgumentParser) -> None:
    add_output(parser, "the folder for the masks and lesions.csv; a rerun goes on where the last run stopped")
    add = parser.add_argument
    add("photos", type=Path, nargs="+", metavar="PHOTO_OR_FOLDER", help="folders are searched with their subfolders")
    add_models(parser)
    add("--threshold", type=probability, metavar="T", help="from 0 to 1; a lower one gives larger outlines")
    add("--all-lesions", action="store_true", help="also keep regions with a fifth or more of the largest one's area")
    add_wide(parser)
    add("--replace", action="store_true", help="predict again each photo that no person has decided on")
    add("--measure", action="store_true", help="add shape and colour measures to the table")
    add_pictures(parser)
    add("--probabilities", action="store_true", help="also save each pixel's probability of being lesion")
    add("--dicom-seg", action="store_true", help="also save a DICOM Segmentation of each DICOM photo")
    add("--report", type=page, nargs="?", const=True, metavar="FILE.html", help="write a gallery, doubtful masks first")
    add("--threads", type=count, metavar="N", help="how many cores to use (default: all)")
    add("--shard", type=part, metavar="K/N", help="split the photos into N parts, and do only part K (from 1 to N)")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster, whose workers see the same files")


def add_measure_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "data",
        type=Path,
        metavar="DATA",
        help="a dataset, a file of polygons, or a folder that predict or review wrote",
    )
    add_output(parser, "where to write lesions.csv, overlays and crops")
    add_pictures(parser)
    add_label(parser)
    add("--threads", type=count, metavar="N", help="cores to use (default: all)")


def add_export_arguments(parser: ArgumentParser) -> None:
    from ..commands.export import FORMATS  # Late, so that `predict` does not load the annotation formats.

    add = parser.add_argument
    masks = "a folder that predict or review wrote, a dataset, or a folder that holds only masks"
    add("masks", type=Path, metavar="MASKS", help=masks)
    add("--to", choices=FORMATS, required=True, help="the format to write; png gives plain black and white masks")
    place = "the folder to write to; or one file: .json for coco, .xml for cvat, .geojson for geojson"
    add("-o", "--output", type=Path, required=True, metavar="PATH", help=place)
    add("--reviewed-only", action="store_true", help="leave out the predictions that nobody has accepted or corrected")
    add("--with-photos", action="store_true", help="also copy each photo to images/, upright and without metadata")
    add("--photos", type=Path, metavar="DIR", help="the folder of the photos, if MASKS does not lead to them")
    add_label(parser)
    add("--threads", type=count, metavar="N", help="the number of cores to use (default: all)")
