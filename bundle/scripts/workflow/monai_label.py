"""Training and predicting inside a MONAI Label app, which gives no output folder and serves models/model.pt."""

import logging
from itertools import count
from pathlib import Path

from ignite import distributed
from monai.data import Dataset
from monai.transforms import Transform

from ..datasets.splits import related, training_split
from ..errors import UsageError
from ..imaging.arrays import Size
from ..networks.weights import ModelFile, save_bare_model
from .data import Datalist, Item, example_of

log = logging.getLogger("dermseg")
REQUEST_KEY = "image_path"  # Only the items of MONAI Label have it.


class Round:
    """One training that the app asked for. It has its own folder, and its model is served afterwards."""

    def __init__(self, bundle_root: str | Path) -> None:
        self.runs, self.served = Path(bundle_root, "runs"), Path(bundle_root, "models", "model.pt")
        folders = (self.runs / f"round-{number}" for number in count(1))
        self.folder = next(folder for folder in folders if not (folder / "model.pt").exists())

    def split_again(self, training: Dataset, validation: Dataset, size: Size, start: ModelFile) -> None:
        """The app's own split can leave nothing to validate on, or validate on what an earlier round learnt."""
        examples = [example_of(item, size) for item in (*training.data, *validation.data)]
        if not examples:
            raise UsageError("there is nothing to train on yet; submit a label first")
        sides = examples, examples
        if len(related(examples)) > 1:
            sides = training_split(examples, start=start.spec)
        else:
            log.warning("Warning: only one photo has a label, so it is used for both training and validation")
        datalist = Datalist.of(examples, *sides)
        training.data, validation.data = datalist.training, datalist.validation

    def serve(self) -> None:
        """The first weights are kept in runs/original."""
        if distributed.get_rank() > 0:
            return
        original = self.runs / "original" / "model.pt"
        if not original.exists():
            original.parent.mkdir(exist_ok=True)
            save_bare_model(original, ModelFile(self.served))
        save_bare_model(self.served, ModelFile(self.folder))


class ServeModeld(Transform):
    """Left alone, MONAI Label loads the .pt file with the shortest name, and only warns when it does not fit."""

    def __init__(self, model: ModelFile) -> None:
        self.path = model.path

    def __call__(self, data: Item) -> Item:
        if REQUEST_KEY not in data:
            return data
        if self.path.parts[-2:] != ("models", "model.pt"):
            raise UsageError("MONAI Label serves only models/model.pt; leave `model` in inference.yaml as it was")
        return {**data, "model_filename": self.path.name}


class AsLabelMaskd(Transform):
    """Leaves under `pred` what MONAI Label's writer needs: (W, H) labels, with no channel axis."""

    def __call__(self, data: Item) -> Item:
        if REQUEST_KEY not in data:
            return data
        defaults = {"result_extension": ".png", "result_dtype": "uint8"}
        chosen = {key: data.get(key) or default for key, default in defaults.items()}
        return {**data, **chosen, "pred": (data["pred"][0].cpu().numpy() > 0.5).T.view("uint8")}
