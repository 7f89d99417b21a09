"""Saves a run after each epoch, and resumes it."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ignite.engine import Events
from ignite.handlers import Checkpoint
from monai.utils import is_scalar

from ..errors import DermsegError
from ..networks.weights import load, save, save_model
from ..storage.csv_files import table_bytes
from ..storage.model_spec import ModelSpec
from ..storage.safe_writes import write_bytes
from .older_runs import upgraded_checkpoint
from .run_folder import RUN_FORMAT, RunFolder

log = logging.getLogger("dermseg")


class Checkpoints:
    """Keeps the latest state of `parts`, which hold the trainer and the network, and the best epoch's weights."""

    def __init__(self, run: RunFolder, spec: ModelSpec, parts: Mapping[str, Any], validator: Any) -> None:
        self.run, self.spec, self.parts, self.validator = run, spec, dict(parts), validator
        self.history: list[dict[str, float]] = []
        self.finished = False
        self.scaler: dict[str, Any] = {}  # the state of the float16 loss scaler, on CUDA

    def resume(self) -> None:
        state, trainer = load(self.run.checkpoint), self.parts["trainer"]
        try:
            state = upgraded_checkpoint(state)
            self.validator.state.best_metric, self.validator.state.best_metric_epoch = state["best"]
            self.history, self.finished, self.scaler = state["history"], state["finished"], state["scaler"]
            self.spec = replace(self.spec, trained_on=state["trained_on"])
            if state["trainer"]["epoch_length"] != trainer.state.epoch_length:
                raise ValueError
            Checkpoint.load_objects(self.parts, state)
            trainer.add_event_handler(Events.STARTED, self.restore_scaler)  # The trainer makes it as it starts.
        except (KeyError, RuntimeError, ValueError):
            raise DermsegError(f"{self.run.checkpoint}: not a checkpoint of this run") from None
        if not self.finished:
            log.info("Resuming after epoch %d of %d", trainer.state.epoch, trainer.state.max_epochs)

    def restore_scaler(self, trainer: Any) -> None:
        if trainer.scaler and self.scaler:
            trainer.scaler.load_state_dict(self.scaler)

    def attach(self, trainer: Any) -> None:
        trainer.add_event_handler(Events.EPOCH_COMPLETED, self.note_epoch)
        # Ignite's DiskSaver removes the last checkpoint before it writes the next.
        trainer.add_event_handler(Events.EPOCH_COMPLETED, Checkpoint(self.parts, self.write))

    def note_epoch(self, trainer: Any) -> None:
        epoch, validation = trainer.state.epoch, self.validator.state
        self.finished = bool(trainer.should_terminate or epoch == trainer.state.max_epochs)
        metrics = trainer.state.metrics | (validation.metrics if validation.epoch == epoch else {})
        self.history.append({"epoch": epoch, **{name: float(v) for name, v in metrics.items() if is_scalar(v)}})
        # The model is saved before the checkpoint. If the job dies between the two, the epoch is run again.
        if validation.best_metric_epoch in (epoch, -1):
            save_model(self.run.model, self.spec, self.parts["network"].state_dict())
        columns = list(dict.fromkeys(name for row in self.history for name in row))
        write_bytes(self.run.folder / "history.csv", table_bytes(columns, self.history))

    def write(self, states: Mapping[str, Any], *_: Any) -> None:
        validation, trainer = self.validator.state, self.parts["trainer"]
        progress = {
            "format": RUN_FORMAT,
            "best": (float(validation.best_metric), validation.best_metric_epoch),
            "history": self.history,
            "finished": self.finished,
            "scaler": trainer.scaler.state_dict() if trainer.scaler else {},
            "trained_on": self.spec.trained_on,
        }
        save({**states, **progress}, self.run.checkpoint)
        figures = ", ".join(f"{name} {value:.4f}" for name, value in self.history[-1].items() if name != "epoch")
        log.info("Epoch %d/%d: %s", self.history[-1]["epoch"], trainer.state.max_epochs, figures)
