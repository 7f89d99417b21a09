"""The work of `dermseg score`: scores predicted masks against true ones, and writes the results."""

import json
import sys
from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import cv2

from ..datasets.mask_checks import MaskChecks
from ..datasets.photo_names import first_few
from ..datasets.rows import DatasetRow, majority
from ..errors import DermsegError, UsageError, attempting
from ..parallel import in_order, with_progress
from ..predictions.wide_masks import is_from_wide_folder, lesions_of, shows_many_lesions
from ..reports.pages import PAGE
from ..reports.provenance import EVALUATION, PROVENANCE_FILE, model_text, record_of, shown_path, terms_of
from ..reports.scores_report import ALWAYS_WRITTEN, figure_files, score_files, scores_page
from ..scoring.added_columns import with_breakdowns, with_photos
from ..scoring.gallery import small_photo
from ..scoring.lesion_counts import lesion_counts
from ..scoring.mask_folders import (
    Scoring,
    masks_to_score,
    matched,
    probabilities_of,
    read_both,
    read_prediction,
    true_masks,
)
from ..scoring.metrics import size_of
from ..scoring.photo_scores import Assessment, assess, assess_fully, by_annotator, scores_of
from ..scoring.scorecard import Scorecard
from ..storage.checksums import checksum, checksum_of
from ..storage.safe_writes import write_bytes
from ..study.own_files import OwnFiles, result_folder
from ..study.record import Record
from ..wording import counted


def score_folders(scoring: Scoring, fully: bool = False) -> Scorecard:
    """`fully` adds what a report needs: HD95, the bands of size and contrast, the ROC curves and the pictures."""
    notes: list[str] = []
    predicted_masks = masks_to_score(scoring.predicted, scoring, notes)
    truths = true_masks(scoring, predicted_masks, notes)
    own_photos = {truth.image for truth in truths}
    predictions = matched(truths, predicted_masks, scoring.missing, "prediction", notes)
    baselines = {}
    if scoring.baseline:
        baseline_masks = masks_to_score(scoring.baseline, scoring, notes)
        baselines = matched(truths, baseline_masks, scoring.missing, "baseline prediction", notes)
        truths = [truth for truth in truths if truth.name in baselines]
    truths = [truth for truth in truths if truth.name in predictions]
    if not truths:
        raise DermsegError(f"{scoring.predicted} and {scoring.baseline} have no photo in common")
    truths = with_breakdowns(truths, scoring.table, scoring.headings, scoring.by, notes)
    truths = with_photos(truths, scoring.photos, notes)
    checks = MaskChecks(needs_photos=False)
    counts_lesions = is_from_wide_folder([*truths, *predicted_masks.rows]) or shows_many_lesions(truths)

    def assess_photo(truth: DatasetRow) -> Assessment:
        prediction = predictions[truth.name]
        predicted, masks = read_both(truth, prediction, checks, truth.image in own_photos)
        true = majority(masks)
        drawn = by_annotator(truth, masks)
        if fully:
            levels = probabilities_of(prediction, true.shape)
            assessment = assess_fully(predicted, true, drawn, small_photo(truth.image), levels)
        else:
            assessment = assess(predicted, true, drawn)
        true_lesions = lesions_of(truth, true) if counts_lesions else None
        if true_lesions is not None:
            assessment.scores |= lesion_counts(lesions_of(prediction, predicted), true_lesions)
        if scoring.baseline:
            other = baselines[truth.name]
            baseline = read_prediction(other, size_of(true))
            assessment.baseline = scores_of(baseline, true, fully)
            if true_lesions is not None:
                assessment.baseline |= lesion_counts(lesions_of(other, baseline), true_lesions)
        return assessment

    card = Scorecard(scoring.by, notes)
    errors = []
    results = with_progress(in_order(attempting(assess_photo), truths), len(truths), "scoring")
    for truth, result in zip(truths, results, strict=True):
        if isinstance(result, DermsegError):
            errors.append(str(result))
        else:
            card.add(truth, result)
    judged = checks.judged()
    failed = len(errors) + len(judged.wrong)
    if failed:
        heading = f"{failed} of {counted(len(truths), 'photo')} cannot be scored:"
        raise DermsegError("\n  ".join([heading, *errors, *judged.errors]))
    card.notes += [*judged.notes, *judged.warnings]
    unread = [truth for truth in truths if truth.name in checks.unread and truth.image in own_photos]
    card.errors = [checks.unread[truth.name] for truth in unread]
    return card


def models_behind(folder: Path) -> list[dict[str, Any]]:
    """The models whose masks are in an output folder, or in an evaluation's."""
    if not folder.is_dir():
        return []
    evaluations = [folder, folder.parent] if folder.name == "masks" else [folder]
    for evaluation in evaluations:
        if (evaluation / PROVENANCE_FILE).is_file() and OwnFiles(evaluation, EVALUATION).facts():
            return list(json.loads((evaluation / PROVENANCE_FILE).read_bytes())["models"])
    record = Record(folder)
    methods = dict.fromkeys(case.outline.method for case in record.cases if case.outline and case.outline.method.model)
    return [
        {"label": one.model, "threshold": one.threshold, "all_lesions": one.all_lesions}
        | {"terms": record.settings.get(f"terms of {one.model}", [])}
        for one in methods
    ]


def sources_of(scoring: Scoring) -> tuple[dict[str, str], list[dict[str, Any]]]:
    """The folders for the head of the report and, where they are known, the models that made their masks."""
    facts = {}
    models = []
    for name, path in {"Predictions": scoring.predicted, "Baseline": scoring.baseline}.items():
        if path:
            found = models_behind(path)
            facts[name] = ", ".join([shown_path(path), *(f"by the model {model_text(model)}" for model in found)])
            models += [{"of": name.lower(), **model} for model in found]
    facts["Truth"] = shown_path(scoring.truth)
    return facts | terms_of(models), models


def write_scores(folder: OwnFiles, card: Scorecard, scoring: Scoring) -> None:
    facts, models = sources_of(scoring)
    record = record_of("score", vars(scoring), models, card.all_notes(), card.splits())
    folder.write(score_files(card, facts, record))
    folder.remove_earlier()


def figures_beside(report: Path) -> Path:
    return report.with_name(f"{report.stem}_figures")


def check_report(path: Path) -> None:
    """Only an earlier report may be replaced. Its checksum was noted in the folder of its figures."""
    earlier = [facts.get("report") for facts in OwnFiles(figures_beside(path), "score").facts()]
    if checksum(path) not in (None, *earlier):
        raise UsageError(f"{path} is not an earlier report, so it was left as it is. Move it, or choose another name")


def write_report(path: Path, card: Scorecard, scoring: Scoring) -> None:
    figures = figure_files(card)
    facts, _ = sources_of(scoring)
    page = scores_page(card, facts, figures)
    with result_folder(figures_beside(path), "score") as folder:
        folder.write(figures)
        folder.remove_earlier()
        folder.note({"report": checksum_of(page)})
        write_bytes(path, page)


def run(call: Namespace) -> int:
    cv2.setNumThreads(0)  # Each photo has its own thread already.
    scoring = Scoring(
        call.predicted,
        call.truth,
        call.baseline,
        call.table,
        call.by,
        call.photos,
        call.missing,
        call.label,
        call.include_predicted,
        call.column,
    )
    if call.report:
        check_report(call.report)
    with ExitStack() as held:
        folder = held.enter_context(result_folder(call.output, "score", ALWAYS_WRITTEN)) if call.output else None
        card = score_folders(scoring, fully=bool(call.output or call.report))
        for note in card.all_notes():
            print(f"note: {note}", file=sys.stderr)
        for error in first_few(card.errors):
            print(f"error: {error}", file=sys.stderr)
        print(json.dumps(card.summary()) if call.json else card.text())
        if folder:
            write_scores(folder, card, scoring)
            print(f"See {folder.path / PAGE}", file=sys.stderr if call.json else sys.stdout)
    if call.report:
        write_report(call.report, card, scoring)
    return 1 if card.errors else 0
