"""What a model needs around its weights. It travels inside the model's file."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from ..errors import DermsegError, UsageError

FORMAT = 5
ADAPTED = ".adapted.json"  # beside a model's file: the fields that `dermseg adapt` changed
NON_COMMERCIAL = (
    "For non-commercial use only: it learnt, itself or through another model, from ISIC Archive photos under CC BY-NC."
)

Step = dict[str, Any]  # a MONAI transform's name under "transform", and its arguments


@dataclass(frozen=True)
class ModelSpec:
    network: str  # a key of networks.NETWORKS, or the name of a class that is listed in `overlay`
    size: tuple[int, int]  # height, width
    scaling: Literal["imagenet", "per-photo", "unit"] | list[Step] = "imagenet"
    threshold: float | Literal["isodata"] = 0.5
    cleanup: Literal["solid", "largest", "none"] = "solid"
    target: str = "lesion"  # what it outlines: a lesion, or a class such as "globules"
    border: float = 0.0  # moves the outline outwards, or inwards below 0; see imaging/outline.py
    digest: str | None = None  # of the weights: the same in a model's .pt and .onnx
    confidence: list[float] | None = None  # weights fitted on validation; see inference/confidence.py
    smartphone_cut: float | None = None  # the confidence that a smartphone photo needs to be `ok`; see status.py
    trained_on: list[str] = field(default_factory=list, repr=False)  # fingerprints; a start's and a teacher's too
    trained_on_isic: list[int] = field(default_factory=list, repr=False)  # further photos, by their ISIC Archive number
    held_out: list[str] = field(default_factory=list, repr=False)  # fingerprints of the validation photos
    terms: list[str] = field(default_factory=list)  # sentences: the conditions of use that came with its training data
    # Like `scaling`, these are already inside an ONNX file's graph.
    arguments: dict[str, Any] = field(default_factory=dict)  # of the network
    window: dict[str, Any] | None = None  # the arguments of a SlidingWindowInferer
    smoothing: list[Step] = field(default_factory=list)  # of the probabilities
    # The config's parts that this description cannot rebuild, each as a class's name and a checksum of its settings.
    # An example is {"network_def": "FlexibleUNet 5e1f07aa"}.
    overlay: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if len(self.size) != 2 or not all(isinstance(side, int) and 0 < side <= 4096 for side in self.size):
            raise UsageError(f"the input size is [height, width], each up to 4096, not {self.size}")
        object.__setattr__(self, "size", tuple(self.size))
        if not isinstance(self.scaling, list) and self.scaling not in ("imagenet", "per-photo", "unit"):
            raise UsageError(f"scaling is imagenet, per-photo or unit, not {self.scaling}")
        if self.cleanup not in ("solid", "largest", "none"):
            raise UsageError(f"cleanup is solid, largest or none, not {self.cleanup}")
        if self.threshold != "isodata" and not (isinstance(self.threshold, float) and 0 < self.threshold < 1):
            raise UsageError(f"the threshold is isodata or lies between 0 and 1, not {self.threshold}")

    def overlay_needed(self, key: str) -> UsageError:
        """The error for a part in `overlay` that the caller does not have."""
        name = self.overlay[key].rpartition(" ")[0]
        return UsageError(
            f"this model's {key} is {name}, which a .pt file cannot build by itself. Give the overlay that it was "
            "trained with again: to `dermseg train --config`, or after train.yaml, evaluate.yaml or inference.yaml. "
            "If the run has a model.onnx, `dermseg predict` and `dermseg evaluate` use that with no overlay"
        )

    def having_seen(self, others: "Sequence[ModelSpec]") -> "ModelSpec":
        """With the photos that these models learnt from, and their terms of use, beside its own."""
        return replace(
            self,
            terms=list(dict.fromkeys(term for spec in (self, *others) for term in spec.terms)),
            trained_on=sorted({photo for spec in (self, *others) for photo in spec.trained_on}),
            trained_on_isic=sorted({number for spec in (self, *others) for number in spec.trained_on_isic}),
        )

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)})

    @classmethod
    def from_json(cls, text: str, source: Path) -> "ModelSpec":
        try:
            fields = json.loads(text)
            stored_format = fields.pop("format")
            # Before format 4, only `lite` and the models that learnt from it listed archive photos.
            fields.setdefault("terms", [NON_COMMERCIAL] if fields.get("trained_on_isic") else [])
            if source.with_suffix(ADAPTED).is_file():
                fields |= json.loads(source.with_suffix(ADAPTED).read_bytes())
                stored_format = max(stored_format, fields.pop("format"))
            if stored_format <= FORMAT:
                return cls(**fields)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise DermsegError(f"{source}: its description is damaged ({error})") from None
        raise DermsegError(f"{source}: made by a later release of dermseg; upgrade to use it")
