"""Where models lie, and what they are called."""

import json
from pathlib import Path

from ..errors import UsageError

SHIPPED = {"lite": "lite", "dsnet": "model"}


def bundle_root() -> Path:
    """The folder with configs/ and models/: inside the installed package, or above it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package if (package / "configs").is_dir() else package.parent


def find_model(model: str | Path, suffixes: tuple[str, ...] = (".onnx", ".pt")) -> Path:
    """The file behind a shipped model's name, a run folder or a path, in the first of `suffixes` that there is."""
    path = Path(model)
    if isinstance(model, str) and model in SHIPPED:
        stem = bundle_root() / "models" / SHIPPED[model]
    elif path.is_dir():
        stem = path / "model"
    elif path.is_file() and path.suffix in suffixes:
        return path
    else:
        kinds = " or ".join(suffixes)
        raise UsageError(f"{model}: not a model. Give {', '.join(SHIPPED)}, a run folder, or a {kinds} file")
    for suffix in suffixes:
        if stem.with_suffix(suffix).is_file():
            return stem.with_suffix(suffix)
    raise UsageError(f"{stem.parent} holds no {stem.name}{suffixes[-1]}; a run has one after its first epoch")


def version() -> str:
    return str(json.loads((bundle_root() / "configs" / "metadata.json").read_bytes())["version"])
