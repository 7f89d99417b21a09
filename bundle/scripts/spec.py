"""What a model needs around its weights. It travels inside the model's file."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from .errors import DermsegError, UsageError

FORMAT = 2
SHIPPED = {"lite": "lite", "dsnet": "model"}


@dataclass(frozen=True)
class ModelSpec:
    network: str
    size: tuple[int, int]  # height, width
    scaling: Literal["imagenet", "per-photo", "unit"] = "imagenet"
    threshold: float | Literal["isodata"] = 0.5
    cleanup: Literal["solid", "largest", "none"] = "solid"
    confidence: list[float] | None = None  # weights fitted on validation; see imaging/confidence.py
    trained_on: list[str] = field(default_factory=list, repr=False)  # fingerprints
    held_out: list[str] = field(default_factory=list, repr=False)

    def __post_init__(self) -> None:
        if len(self.size) != 2 or not all(isinstance(side, int) and 0 < side <= 4096 for side in self.size):
            raise UsageError(f"the input size is [height, width], each up to 4096, not {self.size}")
        object.__setattr__(self, "size", tuple(self.size))
        if self.scaling not in ("imagenet", "per-photo", "unit"):
            raise UsageError(f"scaling is imagenet, per-photo or unit, not {self.scaling}")
        if self.cleanup not in ("solid", "largest", "none"):
            raise UsageError(f"cleanup is solid, largest or none, not {self.cleanup}")
        if self.threshold != "isodata" and not (isinstance(self.threshold, float) and 0 < self.threshold < 1):
            raise UsageError(f"the threshold is isodata or lies between 0 and 1, not {self.threshold}")

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)})

    @classmethod
    def from_json(cls, text: str, source: Path) -> "ModelSpec":
        try:
            fields = json.loads(text)
            stored_format = fields.pop("format")
            if stored_format == 1 and fields.get("confidence"):
                fields["confidence"] += [0.0, 0.0]  # Format 1 weighed only the first three pieces of evidence.
            if stored_format <= FORMAT:
                return cls(**fields)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise DermsegError(f"{source}: its description is damaged ({error})") from None
        raise DermsegError(f"{source}: made by a later release of dermseg; upgrade to use it")


def bundle_root() -> Path:
    """The folder with configs/ and models/: inside the installed package, or above it in a checkout."""
    package = Path(__file__).resolve().parent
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
