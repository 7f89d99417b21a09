"""A scorecard as files: its tables, its figures and its page."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..errors import UsageError
from ..imaging.overlays import EXTRA, FOUND, MISSED
from ..scoring.gallery import Thumbnail
from ..scoring.mask_folders import Scoring
from ..scoring.metrics import FAILED_BELOW, METRICS
from ..scoring.photo_scores import AGREEMENT, Row
from ..scoring.score_tables import ALL, UNKNOWN, ScoreTable
from ..scoring.scorecard import Scorecard
from ..storage.checksums import checksum, checksum_of
from ..storage.csv_files import table_bytes
from ..storage.safe_writes import write_bytes
from ..study.own_files import OwnFiles, result_folder
from .pages import PAGE, Badge, Card, for_gallery, render
from .provenance import RECORD, json_bytes, model_text, models_behind, record_of, shown_path, terms_of

ALWAYS_WRITTEN = ("scores.csv", "summary.csv", "summary.json", "roc.json", RECORD, PAGE)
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
        return Card(
            row["image"], row["jaccard"], {"Jaccard": row["jaccard"], "Dice": row["dice"]}, badges, [picture], remark
        )

    curves = card.curves()
    return render(
        "scores.html",
        facts=facts,
        notes=card.all_notes(),
        card=card,
        total=len(card.rows),
        failed_below=FAILED_BELOW,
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
        RECORD: json_bytes(record),
        **{f"figures/{name}": content for name, content in figures.items()},
        PAGE: scores_page(card, facts, figures),
    }


def sources(scoring: Scoring) -> tuple[dict[str, str], list[dict[str, Any]]]:
    """The folders for the page's head and, where they are known, the models that made their masks."""
    facts, models = {}, []
    for name, path in {"Predictions": scoring.predicted, "Baseline": scoring.baseline}.items():
        if path:
            found = models_behind(path)
            facts[name] = ", ".join([shown_path(path), *(f"by the model {model_text(model)}" for model in found)])
            models += [{"of": name.lower(), **model} for model in found]
    return facts | {"Truth": shown_path(scoring.truth)} | terms_of(models), models


def write_scores(folder: OwnFiles, card: Scorecard, scoring: Scoring) -> None:
    facts, models = sources(scoring)
    folder.write(score_files(card, facts, record_of("score", vars(scoring), models, card.all_notes(), card.splits())))
    folder.remove_earlier()


def figures_beside(report: Path) -> Path:
    return report.with_name(f"{report.stem}_figures")


def check_report(path: Path) -> None:
    """The record of a report's figures also holds the report's checksum."""
    earlier = (facts.get("report") for facts in OwnFiles(figures_beside(path), "score").facts())
    if checksum(path) not in (None, *earlier):
        raise UsageError(f"{path} is not an earlier report, so it was left as it is. Move it, or choose another name")


def write_report(path: Path, card: Scorecard, scoring: Scoring) -> None:
    figures = figure_files(card)
    page = scores_page(card, sources(scoring)[0], figures)
    with result_folder(figures_beside(path), "score") as folder:
        folder.write(figures)
        folder.remove_earlier()
        folder.note({"report": checksum_of(page)})
        write_bytes(path, page)
