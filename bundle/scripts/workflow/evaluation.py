"""The datalist and the handler of evaluate.yaml."""

import logging
from pathlib import Path
from typing import Any

import torch
from ignite import distributed
from ignite.engine import Engine, Events

from ..datasets.splits import Selection, evaluation_split
from ..formats.encoding import mask_file, mask_name
from ..formats.masks import read_mask
from ..imaging.outline import enlarge
from ..networks.weights import ModelFile
from ..predictions.naming import unique_stems
from ..reports.evaluation import EvaluationFolder
from ..scoring.scorecard import Assessment, assess_fully
from ..storage.models import model_label
from .data import Item, required

log = logging.getLogger("dermseg")


def say(text: str) -> None:
    if distributed.get_rank() == 0:
        log.info("%s", text)


def select_photos(dataset_dir: str | Path | None, model: ModelFile, split: str | None, keep_seen: bool) -> Selection:
    say(f"Weights: {model.path} ({model.spec.network})")
    selection = evaluation_split(required(dataset_dir, "dataset_dir"), model.spec, split, keep_seen)
    say("\n".join(selection.notes))
    return selection


def photos_to_score(selection: Selection) -> list[Item]:
    return [{"image": str(example.pair.image), "index": index} for index, example in enumerate(selection.examples)]


class ScoreLesions:
    """Scores each photo at its own size. With several processes each scores its share, and rank 0 writes."""

    def __init__(self, selection: Selection, model: ModelFile, output_dir: str | Path) -> None:
        self.pairs = [example.pair for example in selection.examples]
        self.stems = list(unique_stems([str(pair.image) for pair in self.pairs]))
        self.path = required(output_dir, "output_dir")
        notes = [f"Model: {model_label(model.path, model.spec)}", *selection.notes]
        self.folder = EvaluationFolder(self.path, notes) if distributed.get_rank() == 0 else None

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.ITERATION_COMPLETED, self.collect)
        engine.add_event_handler(Events.COMPLETED, self.finish)

    def score(self, item: Item) -> tuple[int, Assessment, dict[str, bytes]]:
        index, lesion, photo = item["index"], item["lesion"], item["photo"]
        pair, levels = self.pairs[index], enlarge(lesion.levels, photo.shape)
        assessment = assess_fully(
            pair.name, pair.diagnosis, lesion.mask, read_mask(pair.mask, photo.shape), photo, levels
        )
        assessment.row |= {"status": lesion.status, "confidence": lesion.confidence}
        return index, assessment, {mask_name(self.stems[index], pair.image): mask_file(lesion.region, pair.image)}

    def collect(self, engine: Any) -> None:
        results = [self.score(engine.state.batch | engine.state.output)]
        if distributed.get_world_size() > 1:
            results *= distributed.get_world_size()
            torch.distributed.all_gather_object(results, results[0])
        for index, assessment, mask in results:
            # The sampler repeats photos to give every process as many; each counts once.
            if self.folder and index == len(self.folder.card.rows):
                self.folder.add(assessment, mask)

    def finish(self) -> None:
        if self.folder:
            self.folder.finish()
            say(f"{self.folder.card.text()}\nSee {self.path / 'report.html'}")
