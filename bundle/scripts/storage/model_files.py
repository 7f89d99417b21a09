"""Finds a model's file, and gives the model its label."""

import json
import zlib
from pathlib import Path

from ..errors import UsageError
from .model_spec import ModelSpec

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
    if members(model) != [model]:
        raise UsageError(f"{model} holds several folds, and only one model is taken here. Give {members(model)[0]}")
    raise UsageError(f"{stem.parent} holds no {stem.name}{suffixes[-1]}; a run writes one after its first validation")


def members(model: str | Path) -> list[str | Path]:
    """The runs in a folder that `train --folds` wrote. For any other model, a list of that model."""
    if (isinstance(model, str) and model in SHIPPED) or Path(model, "model.pt").exists():
        return [model]
    return [*sorted(path for path in Path(model).glob("fold-*") if path.is_dir())] or [model]


def model_name(path: Path) -> str:
    shipped = {stem: name for name, stem in SHIPPED.items()} if path.parent.name == "models" else {}
    return shipped.get(path.stem) or (path.resolve().parent.name if path.stem == "model" else path.stem)


def model_label(path: Path, spec: ModelSpec) -> str:
    """A name for people, then an identity that is the same for a model's .pt and .onnx, wherever they lie."""
    # An unfinished run of an early release has no digest and no confidence, so only its file tells epochs apart.
    weights = b"" if spec.digest or spec.confidence else path.read_bytes()
    settings = repr((spec.digest, spec.confidence, spec.threshold, spec.border, spec.cleanup, spec.size))
    return f"{model_name(path)} {zlib.crc32(settings.encode() + weights):08x}"


def identity(label: str) -> str:
    return label.rpartition(" ")[2]


def version() -> str:
    return str(json.loads((bundle_root() / "configs" / "metadata.json").read_bytes())["version"])
