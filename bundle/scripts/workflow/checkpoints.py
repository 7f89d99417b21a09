"""Saves a run after each epoch, and takes it up again."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ignite.engine import Events
from ignite.handlers import Checkpoint
from monai.utils import is_scalar

from ..errors import DermsegError
from ..networks.weights import load, save, save_model
from ..storage.files import write_bytes
from ..storage.spec import ModelSpec
from ..storage.tables import table_bytes
from .run_folder import RUN_FORMAT, RunFolder

log = logging.getLogger("dermseg")


class Checkpoints:
    """Keeps the latest state of `parts`, which hold the trainer and the network, and the best epoch's weights."""

    def __init__(self, run: RunFolder, spec: ModelSpec, parts: Mapping[str, Any], validator: Any) -> None:
        self.run, self.spec, self.parts, self.validator = run, spec, dict(parts), validator
        self.history: list[dict[str, float]] = []
        self.finished = False

    def resume(self) -> None:
        state, trainer = load(self.run.checkpoint), self.parts["trainer"]
        try:
            self.validator.state.best_metric, best_epoch = state["best"]
            self.validator.state.best_metric_epoch = best_epoch
            self.history, self.finished = state["history"], state["finished"]
            self.spec = replace(self.spec, trained_on=state["trained_on"])
            if state["format"] == 1:  # It had no state for the early stopping.
                stalled = sum(row["epoch"] > best_epoch for row in self.history if "val_jaccard" in row)
                state["stopping"] = {"counter": stalled, "best_score": best_epoch, "threshold_mode": "abs"}
            if state["trainer"]["epoch_length"] != trainer.state.epoch_length:
                raise ValueError
            Checkpoint.load_objects(self.parts, state)
        except (KeyError, RuntimeError, ValueError):
            raise DermsegError(f"{self.run.checkpoint}: not a checkpoint of this run") from None
        if not self.finished:
            log.info("Resuming after epoch %d of %d", trainer.state.epoch, trainer.state.max_epochs)

    def attach(self, trainer: Any) -> None:
        trainer.add_event_handler(Events.EPOCH_COMPLETED, self.note_epoch)
        # Ignite's DiskSaver removes the last checkpoint before it writes the next.
        trainer.add_event_handler(Events.EPOCH_COMPLETED, Checkpoint(self.parts, self.write))

    def note_epoch(self, trainer: Any) -> None:
        epoch, validation = trainer.state.epoch, self.validator.state
        self.finished = bool(trainer.should_terminate or epoch == trainer.state.max_epochs)
        metrics = trainer.state.metrics | (validation.metrics if validation.epoch == epoch else {})
        self.history.append({"epoch": epoch, **{name: float(v) for name, v in metrics.items() if is_scalar(v)}})
        # The model goes first: if the job dies before the checkpoint, the epoch is run again.
        if validation.best_metric_epoch in (epoch, -1):
            save_model(self.run.model, self.spec, self.parts["network"].state_dict())
        columns = list(dict.fromkeys(name for row in self.history for name in row))
        write_bytes(self.run.folder / "history.csv", table_bytes(columns, self.history))

    def write(self, states: Mapping[str, Any], *_: Any) -> None:
        validation = self.validator.state
        progress = {
            "format": RUN_FORMAT,
            "best": (float(validation.best_metric), validation.best_metric_epoch),
            "history": self.history,
            "finished": self.finished,
            "trained_on": self.spec.trained_on,
        }
        save({**states, **progress}, self.run.checkpoint)
        figures = ", ".join(f"{name} {value:.4f}" for name, value in self.history[-1].items() if name != "epoch")
        log.info("Epoch %d/%d: %s", self.history[-1]["epoch"], self.parts["trainer"].state.max_epochs, figures)
