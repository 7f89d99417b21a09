"""Scores photo by photo, and the tables that sum them up."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from functools import cached_property
from statistics import fmean
from typing import Any, NamedTuple

from numpy.typing import NDArray

from ..datasets.photo_names import caseless, some
from ..datasets.rows import DatasetRow
from ..errors import UsageError
from ..storage.csv_files import column_name
from ..wording import counted
from .gallery import MOST_CARDS, NOT_FOUND, Lowest, Thumbnail
from .lesion_counts import LESION_COUNTS
from .metrics import METRICS
from .photo_scores import AGREEMENT, Assessment, Row
from .score_tables import (
    ALL,
    BANDS,
    FIGURES,
    UNKNOWN,
    ScoreTable,
    line_of,
    ratio_named,
    split_by,
    split_into_bands,
    table_of,
)
from .statistics import Roc, difference_of, sign_flip_test

PHOTO_COLUMNS = ("image", "class", *METRICS, "hd95", "status", "confidence", *BANDS)
# These are written only where some photo has them.
FURTHER_COLUMNS = (
    *("group", "fold", "baseline_jaccard", "jaccard_difference", "annotators", "annotator_agreement"),
    *LESION_COUNTS,
)
FROM_TABLES = ("class", "group", "split")  # A user's column with one of these names means the same as ours.
MANY_EMPTY = 0.1  # From this share of empty true masks on, the mean over photos rewards finding nothing.
MOST_MOVED = 5  # photos in each direction


class Curve(NamedTuple):
    label: str  # says so if it leaves out photos of its class
    roc: Roc


def check_columns(by: Sequence[str], truths: Collection[DatasetRow]) -> None:
    known = dict.fromkeys(column for truth in truths for column in truth.columns if column)
    if any(truth.split for truth in truths):
        known["split"] = None
    absent = [column for column in by if column_name(column) not in known]
    if absent:
        hint = f"there are {', '.join(known)}" if known else "give a table of the photos with --table"
        raise UsageError(f"--by: no table of these photos has a column {absent[0]}; {hint}")


def heading_for(column: str) -> str:
    """A user's column gets a prefix if one of ours has its name."""
    is_taken = column in (*PHOTO_COLUMNS, *FURTHER_COLUMNS) and column not in FROM_TABLES
    return f"table_{column}" if is_taken else column


def minus(first: float | None, second: float | None) -> float | None:
    return None if first is None or second is None else first - second


class Scorecard:
    """Call `add` for every photo first, because each table is worked out only once."""

    def __init__(self, by: Sequence[str] = (), notes: Sequence[str] = ()) -> None:
        self.by = {column: heading_for(column) for column in map(column_name, by)}
        self.notes = list(notes)
        self.errors: list[str] = []  # of photos that were scored, though they cannot be read
        self.rows: list[Row] = []
        self.annotator_rows: list[Row] = []
        self.agreement_rows: list[Row] = []
        self.counts: dict[str, NDArray[Any]] = {}
        self._baseline_rows: list[Row] = []
        self._counted: Counter[str] = Counter()
        self._first_typed: dict[tuple[str, str], str] = {}  # so that "arm" and "Arm" in one column are one value
        self._worst = Lowest[tuple[Row, Thumbnail]](MOST_CARDS)
        self._gained = Lowest[tuple[Row, Thumbnail]](MOST_MOVED)
        self._lost = Lowest[tuple[Row, Thumbnail]](MOST_MOVED)
        self._unpictured: defaultdict[str, list[str]] = defaultdict(list)  # the photos' names, by the reason

    def add(self, truth: DatasetRow, assessment: Assessment) -> None:
        photo = {"image": truth.name, "group": truth.group}
        row = {**photo, "class": truth.diagnosis, "split": truth.split, **assessment.scores}
        for column, name in self.by.items():
            value = (row[column] if column in FROM_TABLES else truth.columns.get(column)) or ""
            row[name] = self._first_typed.setdefault((column, caseless(value)), value)
        baseline = assessment.baseline
        if baseline:
            row |= {"baseline_jaccard": baseline["jaccard"], "jaccard_difference": row["jaccard"] - baseline["jaccard"]}
            self._baseline_rows.append(photo | baseline)
        self.annotator_rows += [photo | scores for scores in assessment.annotators]
        self.agreement_rows += [photo | scores for scores in assessment.agreements]
        if assessment.counts is not None:
            for name in {ALL, truth.diagnosis or UNKNOWN}:
                self.counts[name] = self.counts.get(name, 0) + assessment.counts
                self._counted[name] += 1
        if assessment.picture:
            self._offer_picture(row, assessment.picture)
        self.rows.append(row)

    def _offer_picture(self, row: Row, picture: Thumbnail) -> None:
        """Only the pictures that the report will show are kept."""
        self._worst.add(row["jaccard"], (row, picture))
        change = row.get("jaccard_difference", 0)
        if change > 0:
            self._gained.add(-change, (row, picture))
        elif change < 0:
            self._lost.add(change, (row, picture))
        if picture.lack not in ("", NOT_FOUND):
            self._unpictured[picture.lack].append(row["image"])

    def all_notes(self) -> list[str]:
        lacks = (
            f"{len(names)} scored without a picture, because the photo {lack}: {some(names, 10)}"
            for lack, names in self._unpictured.items()
        )
        notes = [*self.notes, *lacks]
        if "pooled_jaccard" in self.ratios:
            notes.append(
                f"The true mask is empty in {self._empty_truths()} of {len(self.rows)} photos, where an empty "
                "prediction scores 1. `pooled_jaccard` does not reward that: it adds up the pixels of all photos first"
            )
        return notes

    def _empty_truths(self) -> int:
        return sum(row.get("truth_is_empty", False) for row in self.rows)

    @cached_property
    def ratios(self) -> list[str]:
        """The names of the figures in RATIOS that these photos call for."""
        is_rare = MANY_EMPTY <= self._empty_truths() / len(self.rows) < 1
        ratios = ["pooled_jaccard"] if is_rare else []
        if self.has("found_lesions"):
            ratios += ["lesion_recall", "lesion_precision"]
        return ratios

    def splits(self) -> dict[str, str | None]:
        return {row["image"]: row.get("fold") or row["split"] for row in self.rows}

    def has(self, column: str) -> bool:
        return any(row.get(column) is not None for row in self.rows)

    def photo_columns(self) -> list[str]:
        return list(dict.fromkeys([*PHOTO_COLUMNS, *filter(self.has, FURTHER_COLUMNS), *self.by.values()]))

    def by_class(self) -> dict[str, list[Row]]:
        return split_by(self.rows, "class") if self.has("class") else {}

    @cached_property
    def overall(self) -> ScoreTable:
        """All photos, then each class."""
        everything = table_of({ALL: self.rows}, self.ratios)
        classes = table_of(self.by_class(), self.ratios)
        return ScoreTable([*everything.lines, *classes.lines], len(self.rows))

    @cached_property
    def breakdowns(self) -> dict[str, ScoreTable]:
        """By the user's columns, then by ours."""
        sets = {name: split_by(self.rows, name) for name in (*self.by.values(), *filter(self.has, ["fold"]))}
        sets |= {column: split_into_bands(self.rows, column) for column in BANDS if self.has(column)}
        return {column: table_of(found, self.ratios) for column, found in sets.items()}

    @cached_property
    def annotators(self) -> ScoreTable:
        """The prediction against each annotator. Without a photo that two of them drew, it has no lines."""
        return table_of(split_by(self.annotator_rows, "annotator") if self.agreement_rows else {})

    @cached_property
    def agreement(self) -> ScoreTable:
        """The annotators against each other, and the prediction against them on the same photos."""
        twice_drawn = {row["image"] for row in self.agreement_rows}

        def averaged(rows: list[Row]) -> list[Row]:
            photos = split_by((row for row in rows if row["image"] in twice_drawn), "image").values()
            return [
                {"image": own[0]["image"], "group": own[0]["group"]}
                | {metric: fmean(row[metric] for row in own) for metric in AGREEMENT}
                for own in photos
            ]

        pairs = [row | {"pair": f"{row['first']} with {row['second']}"} for row in self.agreement_rows]
        sets = {
            "annotator with annotator": averaged(self.agreement_rows),
            "prediction with annotator": averaged(self.annotator_rows),
        }
        return table_of(sets | split_by(pairs, "pair"))

    @cached_property
    def baseline(self) -> ScoreTable:
        """Both predictions and their paired difference, in every metric. Without a baseline, it has no lines."""
        if not self._baseline_rows:
            return table_of({})
        figures = [figure for figure in FIGURES if figure in self._baseline_rows[0]]
        ours, differences = [], []
        for row, other in zip(self.rows, self._baseline_rows, strict=True):
            ours.append({column: row[column] for column in other})
            differences.append(other | {figure: minus(row[figure], other[figure]) for figure in figures})
        both = table_of({"prediction": ours, "baseline": self._baseline_rows}, self.ratios)
        gains = {
            name: difference_of(ratio_named(name, self.rows), ratio_named(name, self._baseline_rows))
            for name in self.ratios
        }
        return ScoreTable([*both.lines, line_of("difference", differences, gains, is_difference=True)], both.covered)

    @cached_property
    def difference(self) -> Row | None:
        """In Jaccard, from the baseline."""
        if not self._baseline_rows:
            return None
        changes = [row["jaccard_difference"] for row in self.rows]
        estimate = self.overall.lines[0].estimates["jaccard_difference"]
        moved = sorted(self.rows, key=lambda row: -abs(row["jaccard_difference"]))
        better = [row for row in moved if row["jaccard_difference"] > 0]
        worse = [row for row in moved if row["jaccard_difference"] < 0]
        shown = ("image", "jaccard", "baseline_jaccard", "jaccard_difference")
        return {
            **estimate.as_json(),
            "p": sign_flip_test(changes, [row["group"] for row in self.rows]),
            "better": len(better),
            "worse": len(worse),
            "gained_most": [{column: row[column] for column in shown} for row in better[:MOST_MOVED]],
            "lost_most": [{column: row[column] for column in shown} for row in worse[:MOST_MOVED]],
        }

    def groups(self) -> int:
        """How many units an interval resamples."""
        return len({row["group"] or at for at, row in enumerate(self.rows)})

    def curves(self) -> dict[str, Curve]:
        """For all photos and for each class, where they have probabilities, and both skin and lesion pixels."""
        curves = {}
        for name, rows in ({ALL: self.rows} | self.by_class()).items():
            if name in self.counts and self.counts[name].sum(1).all():
                share = f"{self._counted[name]} of {len(rows)} photos"
                partial = share if name == ALL else f"{name}, {share}"
                label = name if self._counted[name] == len(rows) else partial
                curves[name] = Curve(label, Roc.from_counts(self.counts[name]))
        return curves

    def pictured(self) -> list[tuple[Row, Thumbnail]]:
        """The photos that gained and lost most against the baseline, then the worst."""
        kept = (*self._gained.items(), *self._lost.items(), *self._worst.items())
        return list({id(row): (row, picture) for row, picture in kept}.values())

    def summary(self) -> Row:
        """What `score --json` prints: plain means, and more only where more was asked for or given."""

        def means(rows: list[Row]) -> Row:
            figures: Row = {"count": len(rows)}
            figures |= {metric: fmean(row[metric] for row in rows) for metric in METRICS}
            return figures | {name: ratio_named(name, rows).value() for name in self.ratios}

        classes = {name: means(rows) for name, rows in self.by_class().items()}
        return {**means(self.rows), "classes": classes, **self._further(self.by.values())}

    def full_summary(self) -> Row:
        """The same keys, with intervals, HD95 and every breakdown."""
        everything, *classes = self.overall.lines
        return {
            **everything.figures(),
            "classes": {line.name: line.figures() for line in classes},
            **self._further(self.breakdowns),
            "groups": self.groups(),
            "auc": {curve.label: curve.roc.auc for curve in self.curves().values()},
            "notes": self.all_notes(),
        }

    def _further(self, columns: Collection[str]) -> Row:
        def by_name(table: ScoreTable) -> Row:
            return {line.name: line.figures() for line in table.lines}

        further = {
            "breakdowns": {column: by_name(self.breakdowns[column]) for column in columns},
            "annotators": by_name(self.annotators),
            "agreement": by_name(self.agreement),
            "baseline": by_name(self.baseline),
            "difference": self.difference,
        }
        return {key: value for key, value in further.items() if value}

    def text(self) -> str:
        lines = []
        for line in self.overall.lines:
            lines.append(f"{line.name} ({line.photos}): mean and 95% interval")
            lines += [f"  {figure:<21}{line.text(figure)}" for figure in line.names]
        tables = {f"by {column}": table for column, table in self.breakdowns.items() if column not in BANDS}
        tables["against each annotator; the scores above are against their majority"] = self.annotators
        tables["agreement"] = self.agreement
        for title, table in tables.items():
            if table.lines:
                names = [f"{line.name} ({line.photos})" for line in table.lines]
                width = max(19, *map(len, names)) + 2
                lines.append(f"Jaccard {title}")
                for name, line in zip(names, table.lines, strict=True):
                    lines.append(f"  {name:<{width}}{line.text('jaccard')}")
        found = self.difference
        if found:
            estimate = self.overall.lines[0].estimates["jaccard_difference"]
            lines.append(f"Jaccard minus the baseline's: {estimate.text(4)}, p = {found['p']:.4f}")
            lines.append(f"  better on {counted(found['better'], 'photo')} and worse on {found['worse']}")
            moved = found["gained_most"] + found["lost_most"]
            lines += [f"  {row['jaccard_difference']:+.4f}  {row['image']}" for row in moved]
        if self.groups() < len(self.rows):
            groups = counted(self.groups(), "group")
            lines.append(f"The intervals resample {groups} (patients or lesions), not single photos.")
        return "\n".join(lines)
