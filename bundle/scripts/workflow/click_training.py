"""The parts of the recipe `clicks`: batches with a mask to correct and simulated clicks."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from ignite.engine import Engine, Events
from torch import Tensor

from ..errors import UsageError
from ..inference.click_model import KINDS
from ..networks.weights import ModelFile
from .augment import Batch
from .clicks_simulation import chance, mistaken, next_click, redrawn
from .data import Item
from .run_folder import RunFolder
from .training_step import FastInferer

log = logging.getLogger("dermseg")


class FirstMasks:
    """The model whose masks are corrected. It gives logits, and does not learn."""

    def __init__(self, model: str | Path, scaling: Any, device: str | torch.device) -> None:
        file = ModelFile(model)
        if file.spec.scaling != scaling:
            raise UsageError(f"first_masks_from, {model}, scales photos by {file.spec.scaling}; set scaling to that")
        self.network = file.network().to(device).to(memory_format=torch.channels_last)

    @torch.no_grad()
    def __call__(self, photos: Tensor) -> Tensor:
        logits: Tensor = FastInferer()(photos, self.network)
        return logits


@dataclass
class OneBorderClick:
    """Validation's `prepare_batch`: the first mask as it is, and one exact click on the true border."""

    first_masks: FirstMasks

    def __call__(self, batch: Item, *_: Any, **__: Any) -> Batch:
        photos, truth = batch["image"], (batch["label"] > 0.5).float()
        masks = (self.first_masks(photos) > 0).float()
        on_border = torch.ones_like(truth[:, :, :1, :1], dtype=torch.bool)
        return torch.cat([photos, masks, next_click(masks, truth, on_border)], 1), batch["label"]


class SimulatedUser:
    """Training's `prepare_batch`, and a handler that sees what the network made of each click.

    A step takes the new photos, and as many from the step before with the network's mask and one more click. So half
    of a step's photos have one click, a quarter two, and so on.
    """

    def __init__(self, first_masks: FirstMasks) -> None:
        self.first_masks = first_masks
        self.begin()

    def attach(self, trainer: Engine) -> None:
        # Nothing passes from one epoch to the next, so a resumed run equals one that never stopped.
        trainer.add_event_handler(Events.EPOCH_STARTED, self.begin)
        trainer.add_event_handler(Events.ITERATION_COMPLETED, self.look)

    def begin(self) -> None:
        self.last: dict[str, Tensor] = {}

    def look(self, trainer: Any) -> None:
        self.last["masks"] = (trainer.state.output["pred"].detach() > 0).float()

    def __call__(self, batch: Item, *_: Any, **__: Any) -> Batch:
        cases = self.fresh(batch["image"], batch["label"])
        if self.last:
            again = chance(self.last["photos"]).flatten().argsort()[: len(batch["image"])]
            cases = {name: torch.cat([new, self.last[name][again]]) for name, new in cases.items()}
        masks, truth = cases["masks"], cases["truth"]
        click = next_click(masks, truth, chance(truth) < cases["border_share"], sloppiness=0.6 * chance(truth))
        self.last = cases | {"clicks": torch.maximum(cases["clicks"], click)}
        return torch.cat([cases["photos"], masks, self.last["clicks"]], 1), truth

    def fresh(self, photos: Tensor, labels: Tensor) -> dict[str, Tensor]:
        habit = chance(photos)  # Some people click only on borders, some never, and the rest do both.
        return {
            "photos": photos,
            "truth": redrawn(labels),
            "masks": mistaken(self.first_masks(photos)),
            "clicks": labels.new_zeros(len(labels), len(KINDS), *labels.shape[2:]),
            "border_share": torch.where(habit < 0.45, 1.0, torch.where(habit < 0.7, 0.0, 0.5)),
        }


def advise(run: RunFolder) -> None:
    log.info("Finished. To click with this run:\n  dermseg.refine(lesion, ..., model=%r)", str(run.folder))
