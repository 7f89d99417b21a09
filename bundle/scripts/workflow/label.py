"""Inside a MONAI Label app, which names no overlay and no output folder, and predicts with models/model.pt."""

import logging
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from ignite import distributed
from monai.bundle import ConfigParser
from monai.bundle.utils import merge_kv
from monai.transforms import Transform

from ..datasets.splits import related, training_split
from ..errors import UsageError
from ..imaging.arrays import Size
from ..networks.weights import ModelFile, save_bare_model
from .config import running_config
from .data import Datalist, Item, example_of
from .run_folder import RunFolder

log = logging.getLogger("dermseg")
LISTS = ("train#dataset#data", "validate#dataset#data")
REQUEST_KEY = "image_path"  # Only the items of MONAI Label have it.


def overlay_in_app(bundle_root: str | Path, dataset_dir: str | Path | None) -> None:
    """Adds monai_label.yaml for a copy of the bundle in an app's model folder, when the app supplies the photos."""
    root = Path(bundle_root).resolve()
    if dataset_dir is not None or root.parent.name != "model" or not (root.parent.parent / "main.py").is_file():
        return
    config = running_config()
    config["labelled"] = [item for name in LISTS if isinstance(config[name], list) for item in config[name]]
    for key, value in ConfigParser.load_config_file(root / "configs" / "monai_label.yaml").items():
        merge_kv(config, key, value)
    config.parse()


def next_round(bundle_root: str | Path) -> Path:
    rounds = (Path(bundle_root, "runs", f"round-{number}") for number in count(1))
    return next(folder for folder in rounds if not (folder / "model.pt").exists())


def split_labelled(labelled: Sequence[Item], size: Size, start: ModelFile) -> Datalist:
    """The app's own split can be empty, and can validate on what an earlier round learnt from."""
    examples = [example_of(item, size) for item in labelled]
    if not examples:
        raise UsageError("there is nothing to train on yet; submit a label first")
    if len(related(examples)) > 1:
        return Datalist.of(examples, *training_split(examples, start=start.spec))
    log.warning("Warning: with one labelled photo, the validation scores are those of the photo that is learnt from")
    return Datalist.of(examples, examples, examples)


def publish(run: RunFolder, bundle_root: str | Path) -> None:
    """The app's model becomes this round's. The first weights move to runs/original, and every round stays."""
    if distributed.get_rank() > 0:
        return
    served, original = Path(bundle_root, "models", "model.pt"), Path(bundle_root, "runs", "original", "model.pt")
    if not original.exists():
        original.parent.mkdir(exist_ok=True)
        save_bare_model(original, ModelFile(served))
    save_bare_model(served, ModelFile(run.model))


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
