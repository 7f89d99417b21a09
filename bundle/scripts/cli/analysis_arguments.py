"""The arguments of `agree`, `score`, `evaluate` and `track`."""

from argparse import Action, ArgumentError, ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from .arguments import (
    add_data,
    add_include_predicted,
    add_label,
    add_models,
    add_output,
    add_scale,
    count,
    page,
    probability,
    scale,
)

SCORE_COLUMNS = ("image", "patient_id", "lesion_id")
AGREE_COLUMNS = (*SCORE_COLUMNS, "mm_per_pixel")
TRACK_COLUMNS = (*AGREE_COLUMNS, "view_id", "date", "visit", "years_since_first", "lesion", "x", "y")


class AddHeading(Action):
    """Gathers each --column NAME=HEADING into one dictionary. `const` holds the names that are allowed."""

    def __call__(self, parser: ArgumentParser, call: Namespace, text: Any, option_string: str | None = None) -> None:
        name, equals, heading = (part.strip() for part in text.partition("="))
        name = name.lower()
        if not equals or name not in self.const:
            raise ArgumentError(self, f"give NAME=HEADING, not {text}. NAME is one of {', '.join(self.const)}")
        if call.column.get(name, heading) != heading:
            raise ArgumentError(self, f"{name} is given two headings")
        call.column = {**call.column, name: heading}


def add_column(parser: ArgumentParser, names: tuple[str, ...]) -> None:
    meaning = (
        "your table's heading for a column, such as patient_id=MRN; patient_id= says that there is none. "
        f"NAME is one of {', '.join(names)}. May be repeated"
    )
    parser.add_argument("--column", action=AddHeading, const=names, default={}, metavar="NAME=HEADING", help=meaning)


def add_agree_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    masks = "each reader's output folder, folder of masks or file of polygons; or one dataset with several annotators"
    add("masks", type=Path, nargs="+", metavar="MASKS", help=masks)
    add_output(parser, "the folder for the tables, the figures, the report and the majority masks")
    add("--photos", type=Path, metavar="DIR", help="the photos to draw the outlines on, if MASKS does not lead to them")
    table = "a table with the columns image and patient_id, so that the intervals resample patients"
    add("--table", type=Path, metavar="CSV", help=table)
    add_column(parser, AGREE_COLUMNS)
    millimetres = "the scale of masks that have none: one number, or a CSV with the columns image and mm_per_pixel"
    add("--mm-per-pixel", type=scale, metavar="MM_OR_CSV", help=millimetres)
    add_label(parser)


def add_breakdowns(parser: ArgumentParser) -> None:
    add = parser.add_argument
    table = "a table with a row for each photo and the column image, such as ISIC's; it may give classes and patients"
    add("--table", "--classes", type=Path, metavar="CSV", help=table)
    add_column(parser, SCORE_COLUMNS)
    add(
        "--by",
        action="append",
        default=[],
        metavar="COLUMN",
        help="also give the scores for each value in this column, such as site; may be repeated",
    )


def add_score_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("predicted", type=Path, metavar="PREDICTED", help="the masks to score: a folder, or a file of polygons")
    add("truth", type=Path, metavar="TRUTH", help="the true masks: a folder, a file of polygons, or a dataset")
    add(
        "--baseline", type=Path, metavar="OTHER_PREDICTED", help="other masks to compare PREDICTED with, photo by photo"
    )
    unreviewed = "if PREDICTED is partly reviewed, also score the masks that nobody has decided on"
    add("--include-predicted", action="store_true", help=unreviewed)
    add_label(parser)
    add_breakdowns(parser)
    add("--json", action="store_true", help="print the scores as JSON")
    add("-o", "--output", type=Path, metavar="DIR", help="write tables, figures and a report to this folder")
    add("--report", type=page, metavar="FILE.html", help="write only the report and its figures")
    add("--photos", type=Path, metavar="DIR", help="the photos, for the report (default: those in TRUTH)")
    add(
        "--missing",
        choices=("error", "empty", "skip"),
        default="error",
        help="if a true mask has no prediction: stop (the default), score an empty mask, or skip the photo",
    )


def add_evaluate_arguments(parser: ArgumentParser) -> None:
    add_data(parser)
    add_output(parser, "the folder for the predicted masks, the tables and the report")
    add_models(parser)
    add = parser.add_argument
    add(
        "--threshold",
        type=probability,
        metavar="T",
        help="the probability above which a pixel is lesion (default: the model's own)",
    )
    add(
        "--all-lesions",
        action="store_true",
        help="also keep smaller lesions, down to a fifth of the largest one's area",
    )
    splits = ("test", "validation", "val", "train", "held-out", "all")
    add(
        "--split",
        choices=splits,
        help="the photos to score (default: the test split, or else those that training held out, or else all)",
    )
    add("--keep-seen", action="store_true", help="also score the photos that the model was trained on")
    add_include_predicted(parser)
    add_label(parser)
    add_breakdowns(parser)


def add_track_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", type=Path, metavar="DATA", help="a folder that predict or review wrote, or a dataset")
    add_output(parser, "for changes.csv and report.html")
    table = (
        "a CSV or Excel table with the columns image, lesion_id, and date or visit (default: the dataset's own). "
        "With view_id in place of lesion_id, the lesions of wide photos are matched"
    )
    add("--table", type=Path, metavar="FILE", help=table)
    add_column(parser, TRACK_COLUMNS)
    add_scale(parser)
    add_include_predicted(parser)
    add_label(parser)
    add("--threads", type=count, metavar="N", help="cores to use (default: all)")
