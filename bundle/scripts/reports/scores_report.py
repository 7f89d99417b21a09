"""A scorecard as files: its tables, its figures and its page."""

import json
from collections.abc import Mapping
from typing import Any

from ..imaging.overlays import EXTRA, FOUND, MISSED
from ..scoring.gallery import Thumbnail
from ..scoring.lesion_counts import LEAST_JACCARD
from ..scoring.metrics import FAILED_BELOW, METRICS
from ..scoring.photo_scores import AGREEMENT, Row
from ..scoring.score_tables import ALL, UNKNOWN, ScoreTable
from ..scoring.scorecard import Scorecard
from ..storage.csv_files import table_bytes
from .pages import PAGE, Badge, Card, for_gallery, render
from .provenance import PROVENANCE_FILE, json_bytes

ALWAYS_WRITTEN = ("scores.csv", "summary.csv", "summary.json", "roc.json", PROVENANCE_FILE, PAGE)
COLOURS = {"lesion, found": FOUND, "lesion, missed": MISSED, "skin, taken for lesion": EXTRA}


def summary_table(card: Scorecard) -> bytes:
    everything, *classes = card.overall.lines
    tables = {
        "": ScoreTable([everything], len(card.rows)),
        "class": ScoreTable(classes, len(card.rows)),
        **card.breakdowns,
    }
    further = {"annotator": card.annotators, "agreement": card.agreement, "baseline": card.baseline}
    rows = [
        {"by": by, "group": line.name, **line.figures()}
        for by, table in (*tables.items(), *further.items())
        for line in table.lines
    ]
    return table_bytes(list(dict.fromkeys(column for row in rows for column in row)), rows)


def table_files(card: Scorecard) -> dict[str, bytes]:
    counts = {name: card.counts[name].tolist() for name in card.curves()}
    files = {
        "scores.csv": table_bytes(card.photo_columns(), card.rows),
        "summary.csv": summary_table(card),
        "summary.json": json_bytes(card.full_summary()),
        "roc.json": json.dumps(counts).encode(),
    }
    if card.agreement_rows:
        files["annotators.csv"] = table_bytes(["image", "annotator", *METRICS, "hd95"], card.annotator_rows)
        files["agreement.csv"] = table_bytes(["image", "first", "second", *AGREEMENT], card.agreement_rows)
    return files


def figure_files(card: Scorecard) -> dict[str, bytes]:
    from .figures import jaccard_figure, roc_figure  # Matplotlib takes half a second to import.

    curves = dict(card.curves().values())
    return jaccard_figure([row["jaccard"] for row in card.rows]) | (roc_figure(curves) if curves else {})


def scores_page(card: Scorecard, facts: Mapping[str, str], figures: Mapping[str, bytes]) -> bytes:
    """`facts` head the page: the model, the folders."""
    has_classes = card.has("class")

    def card_of(row: Row, picture: Thumbnail) -> Card:
        badges = [Badge(row["class"] or UNKNOWN)] if has_classes else []
        badges += [Badge(f"{column}: {row[column] or UNKNOWN}") for column in card.by.values()]
        remark = f"The baseline's Jaccard is {row['baseline_jaccard']:.3f}" if card.difference else ""
        shown = {"Jaccard": row["jaccard"], "Dice": row["dice"]}
        return Card(row["image"], row["jaccard"], shown, badges, [picture], remark)

    curves = card.curves()
    return render(
        "scores.html",
        facts=facts,
        notes=card.all_notes(),
        card=card,
        total=len(card.rows),
        failed_below=FAILED_BELOW,
        least_overlap=LEAST_JACCARD,
        plots=figures,
        roc_covers=curves[ALL].label if curves else None,
        colours=COLOURS,
        measure="Jaccard",
        cards=for_gallery([card_of(row, picture) for row, picture in card.pictured()]),
    )


def score_files(card: Scorecard, facts: Mapping[str, str], record: Mapping[str, Any]) -> dict[str, bytes]:
    """The page comes last, so that a folder that has it is complete."""
    figures = figure_files(card)
    return {
        **table_files(card),
        PROVENANCE_FILE: json_bytes(record),
        **{f"figures/{name}": content for name, content in figures.items()},
        PAGE: scores_page(card, facts, figures),
    }
