"""Training inside a MONAI Label app, which names no output folder and then predicts with models/model.pt."""

from itertools import count
from pathlib import Path

from ignite import distributed

from ..networks.weights import ModelFile, save_bare_model
from .run_folder import RunFolder


class LabelApp:
    """True only for a copy of the bundle that lies in an app's model folder, when the app supplies the photos."""

    def __init__(self, bundle_root: str | Path, dataset_dir: str | Path | None) -> None:
        self.root = Path(bundle_root).resolve()
        in_app = self.root.parent.name == "model" and (self.root.parent.parent / "main.py").is_file()
        self.active = in_app and dataset_dir is None

    def __bool__(self) -> bool:
        return self.active

    def next_round(self) -> Path:
        rounds = (self.root / "runs" / f"round-{number}" for number in count(1))
        return next(folder for folder in rounds if not (folder / "checkpoint.pt").exists())

    def publish(self, run: RunFolder) -> None:
        """The app's model becomes this round's. The first weights move to runs/original, and every round stays."""
        if distributed.get_rank() > 0:
            return
        served, original = self.root / "models" / "model.pt", self.root / "runs" / "original" / "model.pt"
        if not original.exists():
            original.parent.mkdir(exist_ok=True)
            save_bare_model(original, ModelFile(served))
        save_bare_model(served, ModelFile(run.model))
