"""What a reader needs to repeat a result. It names no folder above those that the user gave."""

import json
import platform
from collections import defaultdict
from collections.abc import Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

from ..scoring.scorecard import Scorecard
from ..storage.files import MARK
from ..storage.ledger import read_histories, state_of
from ..storage.models import version
from ..storage.results import EVALUATION

RECORD = "record.json"
PACKAGES = ("numpy", "opencv-python-headless", "pillow", "onnxruntime", "torch", "monai", "pytorch-ignite", "timm")


def versions() -> dict[str, str]:
    found = {"dermseg": version(), "python": platform.python_version()}
    for package in PACKAGES:
        for installed in metadata.distributions(name=package):
            found.setdefault(package, installed.version)
    return found


def shown_path(path: Path) -> str:
    """As it was typed, if it leads down from here; else its last name alone, since results get passed on."""
    leads_down = path.parts and not path.is_absolute() and ".." not in path.parts
    return path.as_posix() if leads_down else path.resolve().name


def model_text(model: Mapping[str, Any]) -> str:
    return f"{model['label']} at threshold {model['threshold']}" if model["threshold"] else str(model["label"])


def terms_of(models: Sequence[Mapping[str, Any]]) -> dict[str, str]:
    """The models' terms of use, as a line for the head of a page."""
    sentences = dict.fromkeys(sentence for model in models for sentence in model.get("terms", ()))
    return {"Model's terms": " ".join(sentences)} if sentences else {}


def models_behind(folder: Path) -> list[dict[str, Any]]:
    """The models whose masks are in an output folder, or in an evaluation's."""
    if not folder.is_dir():
        return []
    for evaluation in (folder, folder.parent) if folder.name == "masks" else (folder,):
        if (evaluation / f"{MARK}{EVALUATION}.jsonl").is_file() and (evaluation / RECORD).is_file():
            return list(json.loads((evaluation / RECORD).read_bytes())["models"])
    states = (state_of(folder, history) for history in read_histories(folder).values())
    methods = dict.fromkeys(state.record.method for state in states if state and state.record.method.model)
    return [{"label": one.model, "threshold": one.threshold, "all_lesions": one.all_lesions} for one in methods]


def record_of(
    command: str, settings: Mapping[str, Any], models: Sequence[Mapping[str, Any]], card: Scorecard
) -> dict[str, Any]:
    photos = defaultdict(list)
    for row in card.rows:
        photos[row.get("fold") or row["split"] or "no split"].append(row["image"])
    return {
        "command": command,
        "settings": {name: shown_path(value) if isinstance(value, Path) else value for name, value in settings.items()},
        "models": models,
        "versions": versions(),
        "notes": card.all_notes(),
        "photos": photos,
    }
