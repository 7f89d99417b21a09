"""Training handlers, where MONAI's stock ones are not atomic or forget their state on a resume."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from ignite import distributed
from ignite.engine import Engine, Events

from ..errors import DermsegError
from ..networks.base import Network
from ..networks.weights import ModelFile, load, save, save_model
from ..storage.files import write_bytes
from ..storage.spec import ModelSpec
from ..storage.tables import table_bytes
from .run_folder import RUN_FORMAT, RunFolder

log = logging.getLogger("dermseg")


@dataclass
class SeedEachStep:
    """A step's random numbers depend on its number alone, so a resumed run is the run that was not interrupted."""

    seed: int

    def attach(self, trainer: Engine) -> None:
        trainer.add_event_handler(Events.ITERATION_STARTED, self)

    def __call__(self, trainer: Engine) -> None:
        step = trainer.state.iteration * distributed.get_world_size() + distributed.get_rank()
        torch.manual_seed(self.seed * 100_000_007 + step)


class StopOnNan:
    def attach(self, trainer: Engine) -> None:
        trainer.add_event_handler(Events.ITERATION_COMPLETED, self)

    def __call__(self, trainer: Any) -> None:
        if not trainer.state.output["loss"].isfinite():
            raise DermsegError(
                f"the loss stopped being a number in epoch {trainer.state.epoch}; the last good checkpoint is kept. "
                "Try a lower learning_rate"
            )


@dataclass
class EarlyStop:
    """Stops once `patience` epochs have passed since the best validation score."""

    validator: Any
    patience: int

    def attach(self, trainer: Engine) -> None:
        trainer.add_event_handler(Events.EPOCH_COMPLETED, self)

    def __call__(self, trainer: Engine) -> None:
        best_epoch = self.validator.state.best_metric_epoch
        if 0 < best_epoch <= trainer.state.epoch - self.patience:
            log.info("Stopping early: the best epoch was %d", best_epoch)
            trainer.terminate()


class Checkpoints:
    """Starts or resumes the run; after each epoch saves the latest state and, if they are the best, the weights."""

    def __init__(
        self,
        run: RunFolder,
        spec: ModelSpec,
        network: Network,
        parts: Mapping[str, Any],
        validator: Any,
        start_from: str | Path | None,
        pretrained: bool,
    ) -> None:
        self.run, self.network, self.validator = run, network, validator
        self.parts = {"network": network, **parts}
        self.start_from, self.pretrained = start_from, pretrained
        self.history: list[dict[str, float]] = []
        self.losses: list[float] = []
        seen = [item["fingerprint"] for item in run.training] + run.training[0].get("teacher_saw", [])
        self.spec = replace(spec, trained_on=seen, held_out=[item["fingerprint"] for item in run.validation])

    def attach(self, trainer: Any) -> None:
        trainer.state.finished = False
        if self.run.checkpoint.exists():
            self.resume(trainer)
        else:
            trainer.add_event_handler(Events.STARTED, self.start)
        if distributed.get_rank() == 0:
            trainer.add_event_handler(Events.ITERATION_COMPLETED, self.note_loss)
            trainer.add_event_handler(Events.EPOCH_COMPLETED, self.save)

    def start(self) -> None:
        seen = set(self.spec.trained_on)
        if self.start_from:
            model = ModelFile(self.start_from)
            model.load_into(self.network)
            seen.update(model.spec.trained_on)
        elif self.pretrained:
            self.network.load_pretrained()
        self.spec = replace(self.spec, trained_on=sorted(seen))

    def resume(self, trainer: Any) -> None:
        state = load(self.run.checkpoint)
        try:
            for name, part in self.parts.items():
                part.load_state_dict(state[name])
            trainer.load_state_dict(state["trainer"])
            self.validator.state.best_metric, self.validator.state.best_metric_epoch = state["best"]
            self.history, trainer.state.finished = state["history"], state["finished"]
            self.spec = replace(self.spec, trained_on=state["trained_on"])
        except (KeyError, RuntimeError, ValueError):
            raise DermsegError(f"{self.run.checkpoint}: not a checkpoint of this run") from None
        log.info("Resuming after epoch %d of %d", trainer.state.epoch, trainer.state.max_epochs)

    def note_loss(self, trainer: Any) -> None:
        self.losses.append(trainer.state.output["loss"].item())

    def save(self, trainer: Any) -> None:
        epoch, validation = trainer.state.epoch, self.validator.state
        finished = trainer.should_terminate or epoch == trainer.state.max_epochs
        scores = {name: float(value) for name, value in validation.metrics.items() if validation.epoch == epoch}
        self.history.append({"epoch": epoch, "train_loss": sum(self.losses) / len(self.losses), **scores})
        self.losses = []
        # The model goes first: if the job dies between the two, the epoch is run again.
        if validation.best_metric_epoch in (epoch, -1):
            save_model(self.run.model, self.spec, self.network.state_dict())
        state = {
            **{name: part.state_dict() for name, part in self.parts.items()},
            "format": RUN_FORMAT,
            "trainer": trainer.state_dict(),
            "best": (float(validation.best_metric), validation.best_metric_epoch),
            "history": self.history,
            "finished": finished,
            "trained_on": self.spec.trained_on,
        }
        columns = list(dict.fromkeys(name for row in self.history for name in row))
        write_bytes(self.run.folder / "history.csv", table_bytes(columns, self.history))
        save(state, self.run.checkpoint)
        figures = ", ".join(f"{name} {value:.4f}" for name, value in self.history[-1].items() if name != "epoch")
        log.info("Epoch %d/%d: %s", epoch, trainer.state.max_epochs, figures)
