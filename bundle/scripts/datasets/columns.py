"""What a table's columns mean: a photo's name, class, group and split. To support another table, add its words here."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from ..errors import DermsegError, UsageError
from ..formats.picture_formats import stem_of
from ..storage.csv_files import column_name
from .layouts import SPLITS
from .photo_names import caseless, some, split_named

Cells = dict[str, str]  # one row of a table, by the columns' names in snake case
Headings = Mapping[str, str]  # from --column: the table's heading for each of our names, or "" if it has none

# In each list, the first column with a value counts.
NAME_COLUMNS = (
    *("image", "image_path", "image_id", "image_name", "image_file", "isic_id", "img", "img_id", "img_path", "photo"),
    *("image_filename", "img_filename"),
    *("photo_id", "file_path", "filepath", "path", "filename", "file_name", "file", "name"),
)
NAME_WORDS = frozenset(("image", "img", "photo", "picture", "file", "filename", "fname", "path", "name", "id", "case"))
MASK_COLUMNS = (
    *(
        kind + ending
        for kind in ("mask", "segmentation", "seg")
        for ending in ("", "_path", "_file", "_filename", "_name")
    ),
    *("label", "label_path"),
)
ANNOTATORS_MASK_COLUMN = re.compile(r"mask_?(rater|annotator|expert|observer|reader)?_?\d+")  # mask_1, mask_rater2
ANNOTATOR_COLUMNS = ("annotator", "rater")
CLASS_COLUMNS = (
    *("class", "diagnosis", "dx", "clinical_diagnosis", "diagnostic"),
    # The ISIC Archive's levels run from "Benign" to subtypes. The third has "Nevus" and "Melanoma Invasive".
    *("diagnosis_3", "diagnosis_2", "diagnosis_1"),
    *("benign_malignant", "label"),
)
PATIENT_COLUMNS = tuple(
    whose + ending
    for whose in ("patient", "subject", "participant")
    for ending in ("_id", "id", "", "_number", "number", "_no", "_code", "_name")
)
SAME_ROW = "photos_in_one_row"  # dermseg adds it, to link the photos that one row of a table names.
MASK_LABEL = "mask_label"  # `check --write-list` keeps its --label there.
PHOTO_TRAIL = "photo_trail"  # `agree` writes it in place of a path. It finds the photo's folder, but does not name it.
MORE_LESIONS = "more_lesion_ids"  # dermseg adds it to a photo with several rows. Each line is one id.
LESION_COLUMNS = ("lesion_id", "lesionid")
# A patient's lesions are all in the patient's group.
GROUP_COLUMNS = ("group", "group_id", *PATIENT_COLUMNS, *LESION_COLUMNS, SAME_ROW)
SCALE_COLUMNS = ("mm_per_pixel", "mm_per_px", "mm/pixel", "mm/px")
SPLIT_COLUMNS = ("split", "subset", "partition", "set")
SPLIT_FLAGS = {f"is_{word}": split for word, split in SPLITS.items()}
MEANINGFUL_COLUMNS = frozenset((*CLASS_COLUMNS, *GROUP_COLUMNS, *SPLIT_COLUMNS, *SPLIT_FLAGS))
OWN_FLAGS = ("checked", "lesion")  # These hold 0 and 1 too, but are no classes.
SYNONYMS = {"patient_id": PATIENT_COLUMNS, "lesion_id": LESION_COLUMNS, "mm_per_pixel": SCALE_COLUMNS}

ISIC_2017_COLUMNS = ("melanoma", "seborrheic_keratosis")
PH2_CODES = ("nevus", "nevus", "melanoma")
NO_GROUP = ("", "-", "?", "na", "n/a", "#n/a", "nan", "none", "null", "unknown", *SPLITS)
FLAGS = {"": 0, "false": 0, "no": 0, "n": 0, "true": 1, "yes": 1, "y": 1, "x": 1}


def first(row: Mapping[str, str], columns: Sequence[str]) -> str | None:
    return next((row[column] for column in columns if row.get(column)), None)


def declared_columns(headings: Headings) -> list[str]:
    return [column_name(heading) for heading in headings.values() if heading]


def renamed(rows: list[Cells], headings: Headings) -> list[Cells]:
    """Gives each declared column our name for it. Any other column that has this meaning is dropped."""
    if not headings:
        return rows
    sources = {name: column_name(heading) for name, heading in headings.items() if heading}
    dropped = {column for name in headings for column in SYNONYMS.get(name, (name,))}
    dropped.update(sources.values())
    return [
        {column: cell for column, cell in row.items() if column not in dropped}
        | {name: row[source] for name, source in sources.items() if source in row}
        for row in rows
    ]


def check_headings(headings: Headings, rows: Iterable[Mapping[str, str]]) -> None:
    """Refuses a --column whose heading was in no table. `rows` are all the cells that were read with `headings`."""
    present = dict.fromkeys(column for row in rows for column in row)
    for name, heading in headings.items():
        if heading and name not in present:
            columns = some(present, 20) or "none"
            raise UsageError(f"--column {name}={heading}: there is no such column. The other columns are: {columns}")


def annotator_in(row: Cells, mask_column: str, mask_columns: Sequence[str]) -> str | None:
    """Who made a mask that a list names: `mask_2` says so by its heading, and `mask` may have a column beside it."""
    return mask_column.removeprefix("mask_") if len(mask_columns) > 1 else first(row, ANNOTATOR_COLUMNS)


def path_columns(columns: Collection[str]) -> tuple[str, list[str]]:
    """The column of a list's photos, and those of its masks."""
    usual = [column for column in NAME_COLUMNS if column in columns]
    with_paths = [column for column in usual if not column.endswith("_id")]
    photos = [*with_paths, *usual, "image"][0]
    masks = sorted(filter(ANNOTATORS_MASK_COLUMN.fullmatch, columns), key=lambda column: (len(column), column))
    return photos, masks or [column for column in MASK_COLUMNS if column in columns][:1]


def number_in(cell: str, count: int) -> int | None:
    """A whole number below `count`, as spreadsheets write it."""
    try:
        number = float(FLAGS.get(cell.casefold(), cell.replace(",", ".")))
    except ValueError:
        return None
    return int(number) if number in range(count) else None


def code_in(row: Cells, column: str, count: int) -> int:
    number = number_in(row[column], count)
    if number is None:
        raise ValueError(f"{column} is '{row[column]}', not one of {list(range(count))}")
    return number


def one_hot_columns(rows: Sequence[Cells]) -> list[str]:
    """The columns of flags, if there are several, most rows set one, and none sets two. A row may hold totals."""
    others = (column for column in rows[0] if column not in (*MEANINGFUL_COLUMNS, *NAME_COLUMNS, *OWN_FLAGS))
    values = {column: [number_in(row.get(column, ""), 2) for row in rows] for column in others}
    flags = {column: found for column, found in values.items() if found.count(None) < len(rows) / 2}
    counts = [sum(filter(None, row)) for row in zip(*flags.values(), strict=True) if None not in row]
    return list(flags) if len(flags) > 1 and counts.count(1) > len(counts) / 2 and max(counts) == 1 else []


def stated_class(row: Cells, one_hot: Sequence[str]) -> str | None:
    if row.get("clinical_diagnosis", "")[:1].isdigit():
        return PH2_CODES[code_in(row, "clinical_diagnosis", len(PH2_CODES))]
    named = first(row, CLASS_COLUMNS)
    if named and stem_of(named) == named:  # `label` may hold a mask's file.
        return named
    if all(column in row for column in ISIC_2017_COLUMNS) and len(one_hot) <= 2 and first(row, ISIC_2017_COLUMNS):
        return next((column for column in ISIC_2017_COLUMNS if code_in(row, column, 2)), "nevus")
    return next((column for column in one_hot if number_in(row.get(column, ""), 2)), None)


def split_in(cell: str) -> str | None:
    return SPLITS.get(re.sub(r"[-_ ]", "", cell.casefold()))


def split_column(rows: Sequence[Cells]) -> str:
    """The column with a split's heading, or else the only one that holds nothing but splits. Several are folds."""
    cells = {column: {row.get(column, "") for row in rows} - {""} for column in rows[0]}
    headed = [column for column in SPLIT_COLUMNS if any(map(split_in, cells.get(column, ())))]
    only_splits = {column: set(map(split_in, found)) for column, found in cells.items() if all(map(split_in, found))}
    # "valid" alone may mean "not faulty".
    others = [column for column, found in only_splits.items() if found - {"validation"}]
    if cells.get("split"):
        return "split"
    if headed:
        return headed[0]
    return others[0] if len(others) == 1 else "split"


def flagged_split(row: Cells) -> str:
    flagged = (column for column in row.keys() & SPLIT_FLAGS if row[column].casefold() in ("1", "1.0", "true", "yes"))
    return next((SPLIT_FLAGS[column] for column in sorted(flagged)), "")


def stated_split(cell: str) -> str | None:
    if cell and not split_named(cell):
        raise ValueError(f"the split is '{cell}', not train, validation or test")
    return split_named(cell)


def plain_id(cell: str) -> str:
    """One patient must stay one, whatever the letter case, the kind of space, or a spreadsheet's `7.0` for 7."""
    text = unicodedata.normalize("NFKC", cell).casefold().replace("\0", "")
    return " ".join(text.split()).removesuffix(".0")


def group_of(row: Mapping[str, str], columns: Sequence[str] = GROUP_COLUMNS) -> str | None:
    groups = (plain_id(row[column]) for column in columns if column in row)
    return next((group for group in groups if group not in NO_GROUP), None)


def with_class_and_split(table: Path, rows: Sequence[Cells]) -> list[Cells]:
    """The rows with `class` and `split` filled in. Classes that differ only in case or encoding get one spelling."""
    if not rows:
        return []
    one_hot = one_hot_columns(rows)
    splits = split_column(rows)
    first_spelling: dict[str, str] = {}
    filled_in = []
    for row in rows:
        try:
            diagnosis = stated_class(row, one_hot)
            split = stated_split(row.get(splits) or flagged_split(row))
        except ValueError as error:
            raise DermsegError(f"{table}: in the row of {first(row, NAME_COLUMNS)}, {error}") from None
        cells = dict(row)
        if diagnosis:
            cells["class"] = first_spelling.setdefault(caseless(diagnosis), diagnosis)
        if split:
            cells["split"] = split
        filled_in.append(cells)
    return filled_in
