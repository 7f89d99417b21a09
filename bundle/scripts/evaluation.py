"""Scores a model's outlines and writes the results. `dermseg evaluate` and the bundle's evaluate.yaml both use it."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple, Self

from .datasets.columns import Headings
from .datasets.find_dataset import Pair
from .datasets.rows import majority
from .datasets.splits import Selection, may_be_renamed_isic_photo
from .formats.encoding import mask_file, mask_name
from .imaging.arrays import Mask
from .imaging.outline import enlarge
from .inference.photo_outline import Outline
from .predictions.output_names import unique_stems
from .predictions.wide_masks import shows_many_lesions
from .reports.provenance import EVALUATION, model_text, record_of, shown_path, terms_of
from .reports.scores_report import ALWAYS_WRITTEN, score_files
from .scoring.added_columns import with_breakdowns
from .scoring.model_class import notes_on_class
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


def score_lesion(pair: Pair, lesion: Outline, masks: list[Mask] | None = None) -> Scored:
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

    def __init__(
        self, folder: Path, by: Sequence[str] = (), table: Path | None = None, headings: Headings | None = None
    ) -> None:
        self.by, self.table = by, table
        self.headings = headings or {}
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
        settings = settings or {}
        notes += notes_on_class(spec, settings.get("label"))
        outlines_one_lesion = spec.target == "lesion" and spec.cleanup != "none"
        if outlines_one_lesion and not settings.get("label") and shows_many_lesions(pairs):
            notes.append(
                "Most of these masks show several lesions, but the model outlines one. "
                "For photos of a back or a limb, run `dermseg predict --wide` and then `dermseg score`"
            )
        return self.write(pairs, notes, [model_record(label, spec)], settings)

    def write(
        self, pairs: list[Pair], notes: list[str], models: list[dict[str, Any]], settings: Mapping[str, Any]
    ) -> Scorecard:
        card = Scorecard(self.by, notes)
        truths = with_breakdowns(pairs, self.table, self.headings, self.by, card.notes)
        for pair, truth in zip(pairs, truths, strict=True):
            card.add(truth, self._scored[pair].assessment)
        facts = {"Model": ", ".join(map(model_text, models))} | terms_of(models)
        if settings.get("data"):
            facts["Data"] = shown_path(Path(settings["data"]))
        all_settings = {**settings, "table": self.table, "headings": self.headings, "by": self.by}
        record = record_of("evaluate", all_settings, models, card.all_notes(), card.splits())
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
