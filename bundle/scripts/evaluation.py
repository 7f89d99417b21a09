"""Scores a model on a dataset and writes the results. The command and the bundle's evaluate.yaml both end here."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple, Self

from .datasets.fault_survey import Example, example_of, read_example
from .datasets.find_dataset import Pair, find_pairs
from .datasets.rows import majority
from .datasets.splits import Selection, evaluation_split, may_be_renamed_isic_photo
from .formats.encoding import mask_file, mask_name
from .formats.photos import read_photo
from .imaging.arrays import Mask
from .imaging.outline import enlarge
from .inference.lesion import Lesion
from .inference.segmenter import Segmenter
from .parallel import in_order, with_progress
from .predictions.output_names import unique_stems
from .reports.provenance import EVALUATION, model_text, record_of, shown_path, terms_of
from .reports.scores_report import ALWAYS_WRITTEN, score_files
from .scoring.mask_folders import with_breakdowns
from .scoring.photo_scores import Assessment, assess_fully, by_annotator
from .scoring.scorecard import Scorecard
from .scoring.statistics import counting_grid
from .storage.model_spec import ModelSpec
from .storage.pending_results import PendingResults
from .study.own_files import pixel_digest, result_folder

NOT_SETTINGS = ("trained_on", "trained_on_isic", "held_out")


class Scored(NamedTuple):
    assessment: Assessment
    mask: bytes  # as its file
    pixels: str  # the mask's digest


def score_lesion(pair: Pair, lesion: Lesion, masks: list[Mask] | None = None) -> Scored:
    """For any thread or process. `masks` are the pair's, if they were read already."""
    shape = lesion.photo.shape
    masks = masks or pair.read_masks(shape)
    levels = None if lesion.levels is None else enlarge(lesion.levels, counting_grid(shape))
    assessment = assess_fully(lesion.region.mask(), majority(masks), by_annotator(pair, masks), lesion.photo, levels)
    assessment.scores |= {"status": lesion.status, "confidence": lesion.confidence}
    return Scored(assessment, mask_file(lesion.region, pair.image), pixel_digest(lesion.region))


def model_record(label: str, spec: ModelSpec) -> dict[str, Any]:
    settings = {name: value for name, value in vars(spec).items() if name not in NOT_SETTINGS}
    return {"label": label, **settings, "photos_trained_on": len(spec.trained_on) + len(spec.trained_on_isic)}


def unrecognised(spec: ModelSpec, photos: list[str]) -> list[str]:
    """A note on the training photos that an evaluation cannot leave out, if `photos` may hold one."""
    if spec.trained_on_isic and any(map(may_be_renamed_isic_photo, photos)):
        others = f" Its other {len(spec.trained_on):,} photos are recognised by their fingerprints, under any name."
        return [
            f"The model knows {len(spec.trained_on_isic):,} of its training photos only by their ISIC numbers. "
            "A renamed copy of one of them cannot be recognised, and would make these scores too high."
            + (others if spec.trained_on else "")
        ]
    if not spec.trained_on and not spec.trained_on_isic:
        return [
            "The model holds no fingerprints of its training photos. A copy of one of them cannot be recognised, "
            "and would make these scores too high."
        ]
    return []


class Evaluation:
    """Locks its folder, in which earlier scores stay until `finish` has new ones. Any thread may call `add`."""

    def __init__(self, folder: Path, by: Sequence[str] = (), table: Path | None = None) -> None:
        self.by, self.table = by, table
        with ExitStack() as opening:
            self.folder = opening.enter_context(result_folder(folder, EVALUATION, ALWAYS_WRITTEN))
            self._scored = opening.enter_context(closing(PendingResults[Scored](folder)))
            self._held = opening.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

    def __contains__(self, pair: Pair) -> bool:
        return pair in self._scored

    def add(self, pair: Pair, scored: Scored) -> None:
        self._scored[pair] = scored

    def finish(
        self, selection: Selection, label: str, spec: ModelSpec, settings: Mapping[str, Any] | None = None
    ) -> Scorecard:
        """Writes the photos of `selection`. `settings` are the call's, for the record: data, split and so on."""
        pairs = [example.pair for example in selection.examples]
        notes = [*selection.notes, *unrecognised(spec, [pair.image.name for pair in pairs])]
        return self.write(pairs, notes, [model_record(label, spec)], settings or {})

    def write(
        self, pairs: list[Pair], notes: list[str], models: list[dict[str, Any]], settings: Mapping[str, Any]
    ) -> Scorecard:
        card = Scorecard(self.by, notes)
        for pair, truth in zip(pairs, with_breakdowns(pairs, self.table, self.by, card.notes), strict=True):
            card.add(truth, self._scored[pair].assessment)
        facts = {"Model": ", ".join(map(model_text, models))} | terms_of(models)
        if settings.get("data"):
            facts["Data"] = shown_path(Path(settings["data"]))
        record = record_of(
            "evaluate", {**settings, "table": self.table, "by": self.by}, models, card.all_notes(), card.splits()
        )
        files = score_files(card, facts, record)
        stems = unique_stems([str(pair.image) for pair in pairs])
        masks = {f"masks/{mask_name(stem, pair.image)}": pair for stem, pair in zip(stems, pairs, strict=True)}
        self.folder.check_free(*masks, *files)
        self.folder.note({"photos": {name: pair.name for name, pair in masks.items()}})
        for name, pair in masks.items():
            scored = self._scored[pair]
            self.folder.write({name: scored.mask}, predicted=[name], pixels={name: scored.pixels})
        self.folder.write(files)
        self.folder.remove_earlier()
        return card


def score_pairs(evaluation: Evaluation, pairs: Sequence[Pair], segmenter: Segmenter, **columns: str) -> None:
    def work(pair: Pair) -> None:
        scored = score_lesion(pair, segmenter(pair.image))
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
    if (evaluation.by or evaluation.table) and (pairs := find_pairs(data, include_predicted, label=label)[0]):
        with_breakdowns(
            pairs, evaluation.table, evaluation.by, []
        )  # A wrong column should not cost the whole evaluation.
    likely_left_out = set() if keep_seen else set(spec.trained_on)

    def read(pair: Pair) -> Example:
        photo = read_photo(pair.image, spec.size)
        masks = pair.read_masks(photo.shape)
        example = example_of(pair, photo, masks)
        if example.fingerprint not in likely_left_out:
            evaluation.add(pair, score_lesion(pair, segmenter.outline(photo), masks))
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
            held_out = evaluation_split(
                data, segmenter.spec, "held-out", True, include_predicted, read, label=label
            ).examples
            # The fingerprint of a held-out photo also finds its twin in a test split.
            own = [one.pair for one in held_out if one.pair.split != "test" and one.pair not in evaluation]
            score_pairs(evaluation, own, segmenter, fold=run.name)
            pairs += own
            models.append(model_record(segmenter.label, segmenter.spec))
        notes = [
            f"Out-of-fold scores of {len(pairs)} photos: each is scored by the run that held it out",
            "Each run chose its best epoch on those same photos, so these scores are a little high",
        ]
        return evaluation.write(
            pairs, notes, models, {"data": data, "include_predicted": include_predicted, "label": label}
        )
