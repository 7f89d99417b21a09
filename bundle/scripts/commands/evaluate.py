"""The work of `dermseg evaluate`: runs a model on the photos of a dataset that it has not learnt from."""

from argparse import Namespace
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

import cv2

from ..datasets.fault_survey import Example, example_of, read_example
from ..datasets.find_dataset import Pair, find_pairs
from ..datasets.splits import evaluation_split
from ..evaluation import Evaluation, model_record, score_lesion
from ..formats.photos import read_photo
from ..inference.segmenter import Segmenter, predict_outline
from ..parallel import in_order, with_progress
from ..reports.pages import PAGE
from ..scoring.added_columns import with_breakdowns
from ..scoring.model_class import label_for
from ..scoring.scorecard import Scorecard


def score_pairs(evaluation: Evaluation, pairs: Sequence[Pair], segmenter: Segmenter, **columns: str) -> None:
    def work(pair: Pair) -> None:
        scored = score_lesion(pair, predict_outline(segmenter, pair.image))
        scored.assessment.scores.update(columns)
        evaluation.add(pair, scored)

    for _ in with_progress(in_order(work, pairs), len(pairs), "scoring"):
        pass


def evaluate(
    evaluation: Evaluation,
    data: Path,
    segmenter: Segmenter,
    split: str | None = None,
    keep_seen: bool = False,
    include_predicted: bool = False,
    label: str | None = None,
) -> Scorecard:
    """Which photos count is known only once all are read. So each is scored as it is read, and decoded just once."""
    spec = segmenter.spec
    label = label or label_for(spec, data, include_predicted)
    # A wrong column is found now, and not after the whole evaluation.
    if evaluation.by or evaluation.table or evaluation.headings:
        pairs, _ = find_pairs(data, include_predicted, label=label)
        if pairs:
            with_breakdowns(pairs, evaluation.table, evaluation.headings, evaluation.by, [])
    likely_left_out = set() if keep_seen else set(spec.trained_on)

    def read(pair: Pair) -> Example:
        photo = read_photo(pair.image, spec.size)
        masks = pair.read_masks(photo.shape)
        example = example_of(pair, photo, masks)
        if example.fingerprint not in likely_left_out:
            evaluation.add(pair, score_lesion(pair, predict_outline(segmenter, photo), masks))
        return example

    selection = evaluation_split(data, spec, split, keep_seen, include_predicted, read, label=label)
    score_pairs(evaluation, [one.pair for one in selection.examples if one.pair not in evaluation], segmenter)
    settings = {"data": data, "split": split, "keep_seen": keep_seen, "include_predicted": include_predicted}
    settings |= {"label": label, "all_lesions": segmenter.all_lesions}
    return evaluation.finish(selection, segmenter.label, spec, settings)


def evaluate_folds(
    data: Path, runs: Sequence[Path], folder: Path, include_predicted: bool = False, label: str | None = None
) -> Scorecard:
    """Pooled out-of-fold scores: each photo is scored by the run that held it out."""
    segmenters = [Segmenter(run) for run in runs]
    read = cache(partial(read_example, size=segmenters[0].spec.size, keep=False))  # once for all the folds
    pairs, models = [], []
    with Evaluation(folder) as evaluation:
        for run, segmenter in zip(runs, segmenters, strict=True):
            held_out = evaluation_split(data, segmenter.spec, "held-out", True, include_predicted, read, label=label)
            # The fingerprint of a held-out photo also finds its twin in a test split.
            own = [one.pair for one in held_out.examples if one.pair.split != "test" and one.pair not in evaluation]
            score_pairs(evaluation, own, segmenter, fold=run.name)
            pairs += own
            models.append(model_record(segmenter.label, segmenter.spec))
        notes = [
            f"Out-of-fold scores of {len(pairs)} photos: each is scored by the run that held it out",
            "Each run chose its best epoch on those same photos, so these scores are a little high",
        ]
        settings = {"data": data, "include_predicted": include_predicted, "label": label}
        return evaluation.write(pairs, notes, models, settings)


def run(call: Namespace) -> int:
    cv2.setNumThreads(0)  # Each photo has its own thread already.
    segmenter = Segmenter(call.model or "lite", threshold=call.threshold, all_lesions=call.all_lesions)
    with Evaluation(call.output, call.by, call.table, call.column) as evaluation:
        print(f"Model {segmenter.label}, on {segmenter.device}")
        card = evaluate(
            evaluation, call.data, segmenter, call.split, call.keep_seen, call.include_predicted, call.label
        )
    print(*card.all_notes(), card.text(), f"See {call.output / PAGE}", sep="\n")
    return 0
