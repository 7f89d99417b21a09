"""The datalist, the truth and the handler of evaluate.yaml."""

import logging
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from ignite import distributed
from ignite.engine import Events
from monai.config import KeysCollection
from monai.transforms import MapTransform
from monai.utils import is_scalar

from ..datasets.splits import Selection, evaluation_split
from ..evaluation import Evaluation, Scored, score_lesion
from ..networks.weights import ModelFile
from ..reports.scores_report import PAGE
from ..storage.model_spec import ModelSpec
from .data import Item, class_name, required
from .inference_parts import final_lesion

log = logging.getLogger("dermseg")


def select_photos(
    dataset_dir: str | Path | None,
    model: ModelFile,
    split: str | None,
    keep_seen: bool,
    include_predicted: bool,
    label: Any,
) -> Selection:
    data = required(dataset_dir, "dataset_dir")
    selection = evaluation_split(data, model.spec, split, keep_seen, include_predicted, label=class_name(label))
    if distributed.get_rank() == 0:
        log.info("%s", "\n".join([f"Weights: {model.path} ({model.spec.network})", *selection.notes]))
    return selection


def photos_to_score(selection: Selection) -> list[Item]:
    return [{"image": str(example.pair.image), "index": index} for index, example in enumerate(selection.examples)]


class LoadTruthd(MapTransform):
    """The true mask as (1, H, W) 0 and 1 at the photo's own size; the majority, if it has several annotators."""

    def __init__(self, keys: KeysCollection, selection: Selection) -> None:
        super().__init__(keys)
        self.examples = selection.examples

    def __call__(self, data: Item) -> Item:
        mask = self.examples[data["index"]].pair.read_mask(data["photo"].shape)
        return {**data, str(self.keys[0]): torch.tensor(mask)[None].float()}


def run_evaluation(
    evaluator: Any,
    selection: Selection,
    label: str,
    spec: ModelSpec,
    output_dir: str | Path,
    settings: Mapping[str, Any],
) -> None:
    """Writes what `dermseg evaluate` does. With several processes each scores its share, and the first writes."""
    folder, pairs = required(output_dir, "output_dir"), [example.pair for example in selection.examples]
    for_first: list[tuple[int, Scored]] = []
    with Evaluation(folder) if distributed.get_rank() == 0 else nullcontext() as evaluation:

        def score() -> None:
            (item,) = evaluator.state.output
            scored = score_lesion(pairs[item["index"]], final_lesion(item))
            if evaluation:
                evaluation.add(pairs[item["index"]], scored)
            else:
                for_first.append((item["index"], scored))

        evaluator.add_event_handler(Events.ITERATION_COMPLETED, score)
        evaluator.run()
        shares: list[Any] = [[]] * distributed.get_world_size()
        if len(shares) > 1:
            torch.distributed.gather_object(for_first, shares if evaluation else None)
        if not evaluation:
            return
        for share in shares:
            for index, scored in share:
                evaluation.add(pairs[index], scored)
        typed = {"data": required(settings["data"], "data"), "label": class_name(settings["label"])}
        card = evaluation.finish(selection, label, spec, {**settings, **typed})
    metrics = (f"{name} {value:.4f}" for name, value in evaluator.state.metrics.items() if is_scalar(value))
    notes = [note for note in card.all_notes() if note not in selection.notes]
    log.info(
        "%s\nThe config's metrics: %s\nSee %s", "\n".join([*notes, card.text()]), ", ".join(metrics), folder / PAGE
    )
