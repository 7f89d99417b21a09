"""A training run's folder: its files, its lock, and the check that a call continues the same run."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from ignite import distributed

from ..errors import DermsegError, UsageError
from ..storage.locks import locked
from ..storage.safe_writes import MARK, write_json
from .data import required
from .older_runs import EarlierRun, without_replaced_parts
from .run_settings import Settings, differences

RUN_FORMAT = 4  # of the settings and the checkpoint; model files have their own
SETTINGS = f"{MARK}-run.json"
CHANGES_SHOWN = 4
# Hidden files, and what MONAI's `--tracking mlflow` writes before the run starts.
IGNORED = (".*", "config_????????_??????.json", "mlruns", "mlruns.db*")


class RunFolder:
    """Starts a run in an empty folder, resumes one that has the same settings, and refuses any other folder."""

    def __init__(self, output_dir: str | Path | None) -> None:
        self.folder = folder = required(output_dir, "output_dir")
        self.model, self.onnx, self.checkpoint = folder / "model.pt", folder / "model.onnx", folder / "checkpoint.pt"
        self.record = folder / "run.json"
        others = (path for path in folder.glob("*") if not any(fnmatch(path.name, name) for name in IGNORED))
        if (folder.is_file() or any(others)) and not (folder / SETTINGS).is_file():
            raise UsageError(f"{folder} is not empty and is not a training run; choose a new folder")
        if folder.is_dir() and distributed.get_rank() == 0:
            with locked(folder):  # A second job is refused now, and not after it has read every photo.
                pass
        self.earlier: EarlierRun | None = None
        self.stored()

    def stored(self) -> Settings | None:
        """A run that has no model yet has nothing to lose, so a corrected command may take over its folder."""
        if not (self.checkpoint.exists() or self.model.exists() or any(self.folder.glob("fold-*/model.pt"))):
            return None
        try:
            stored = json.loads((self.folder / SETTINGS).read_bytes())
            if stored["format"] < 3:
                self.earlier = self.earlier or EarlierRun(self.model, stored, self.recorded())
                return self.earlier.settings
            if stored["format"] == 3:
                return without_replaced_parts(stored["settings"])
            if stored["format"] == RUN_FORMAT:
                return dict(stored["settings"])
        except (ValueError, KeyError, TypeError, AttributeError):
            raise DermsegError(f"{self.folder / SETTINGS} is damaged, so the run cannot resume") from None
        raise DermsegError(f"{self.folder} was made by a later release of dermseg; upgrade to resume it")

    def recorded(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self.record.read_bytes()))
        except (FileNotFoundError, ValueError):  # It is written for people, and a run can resume without it.
            return {}

    @property
    def is_complete(self) -> bool:
        """The last step of a run writes the model's name into the record, if there is a record."""
        return self.onnx.exists() and self.recorded().get("model", "") is not None

    @contextmanager
    def claimed(self, settings: Settings) -> Iterator[None]:
        """Where a job has several processes, the first holds the lock for all."""
        if distributed.get_rank() > 0:
            yield
            return
        with locked(self.folder):
            stored = self.stored()
            if stored:
                self.check_same(stored, settings)
            else:
                write_json(self.folder / SETTINGS, {"format": RUN_FORMAT, "settings": settings})
            yield

    def check_same(self, before: Settings, settings: Settings) -> None:
        if ("folds" in before) != ("folds" in settings):
            kind = f"{before['folds']} folds" if "folds" in before else "one run, not folds"
            raise UsageError(f"{self.folder} holds {kind}; choose a new folder")
        changed = differences(before, settings)
        if changed:
            more = f"; and {len(changed) - CHANGES_SHOWN} more" if len(changed) > CHANGES_SHOWN else ""
            changes = "; ".join(changed[:CHANGES_SHOWN]) + more
            raise UsageError(
                f"{self.folder} holds a run with other settings ({changes}). To resume it, give the same options and "
                "the same overlay again. For another run, choose a new folder"
            )
