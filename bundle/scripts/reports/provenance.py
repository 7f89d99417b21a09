"""record.json: what someone needs to repeat a result. It names no folder above those that the user gave."""

import json
import platform
from collections import defaultdict
from collections.abc import Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

from ..storage.model_files import version

PROVENANCE_FILE = "record.json"
EVALUATION = "evaluation"  # the command's name in its folder's record
PACKAGES = ("numpy", "opencv-python-headless", "pillow", "onnxruntime", "torch", "monai", "pytorch-ignite", "timm")


def json_bytes(content: Any) -> bytes:
    return f"{json.dumps(content, indent=2, ensure_ascii=False)}\n".encode(errors="backslashreplace")


def versions() -> dict[str, str]:
    found = {"dermseg": version(), "python": platform.python_version()}
    for package in PACKAGES:
        for installed in metadata.distributions(name=package):
            found.setdefault(package, installed.version)
    return found


def shown_path(path: Path) -> str:
    """A path inside the working folder stays as typed. Any other is cut to its last name, since results are shared."""
    leads_down = path.parts and not path.is_absolute() and ".." not in path.parts
    return path.as_posix() if leads_down else path.resolve().name


def model_text(model: Mapping[str, Any]) -> str:
    return f"{model['label']} at threshold {model['threshold']}" if model["threshold"] else str(model["label"])


def terms_of(models: Sequence[Mapping[str, Any]]) -> dict[str, str]:
    """The models' terms of use, as a line for the head of a page."""
    sentences = dict.fromkeys(sentence for model in models for sentence in model.get("terms", ()))
    return {"Model's terms": " ".join(sentences)} if sentences else {}


def shown_setting(value: Any) -> Any:
    if isinstance(value, list):
        return [shown_setting(item) for item in value]
    return shown_path(value) if isinstance(value, Path) else value


def record_of(
    command: str,
    settings: Mapping[str, Any],
    models: Sequence[Mapping[str, Any]],
    notes: list[str],
    splits: Mapping[str, str | None],
) -> dict[str, Any]:
    """`splits` has each photo's split or fold, by the photo's name."""
    photos = defaultdict(list)
    for name, split in splits.items():
        photos[split or "no split"].append(name)
    return {
        "command": command,
        "settings": {name: shown_setting(value) for name, value in settings.items()},
        "models": models,
        "versions": versions(),
        "notes": notes,
        "photos": photos,
    }
