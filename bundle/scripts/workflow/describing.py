"""Says in a model's description what the config's parts do, and refuses parts that it cannot describe."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from monai.inferers import SimpleInferer, SlidingWindowInferer
from monai.transforms import Activationsd, AsDiscreted, FillHolesd, KeepLargestConnectedComponentd
from torch import nn

from ..errors import UsageError
from ..networks import NETWORKS, STOCK, named_network
from ..networks.predictor import WINDOW_ARGUMENTS
from ..networks.scaling import SCALINGS, TWINS, after_unit, as_step
from ..storage.spec import ModelSpec, Step
from .batches import flattened, split_load
from .config import declaration_of, is_plain, running_config
from .mistakes import chosen
from .step import FastInferer
from .validation import ToMaskd

CHANGE_NO_VALUE = ("EnsureTyped", "ToTensord", "ToDeviced", "Identityd", "CopyItemsd")
CANNOT = "a model file cannot carry {} to `dermseg predict`. It can carry {}"


def named_scaling(scaling: Any, among: Mapping[str, Any]) -> Any:
    """A starting model may bring steps that have no name."""
    return after_unit(scaling) if isinstance(scaling, list) else chosen("scaling", scaling, among)


def acting_on(key: str, transforms: Sequence[Any]) -> list[Any]:
    return [t for t in transforms if key in getattr(t, "keys", [key]) and type(t).__name__ not in CHANGE_NO_VALUE]


def describe_network(network: nn.Module) -> tuple[str, dict[str, Any]]:
    names = [name for name, kind in NETWORKS.items() if type(network) is kind]
    if not names:
        raise UsageError(CANNOT.format(f"the network {type(network).__name__}", f"MONAI's {', '.join(STOCK)}"))
    declared = declaration_of(running_config(), network)
    arguments = declared.resolve_args() if declared else None
    if declared and arguments and declared.get_config()["_target_"].endswith(named_network.__name__):
        arguments = arguments["arguments"]
    if arguments is None or not is_plain(arguments):
        raise UsageError("give network_def a _target_ and plain arguments, so that the model file can hold them")
    return names[0], json.loads(json.dumps(arguments))


def describe_scaling(validation: Sequence[Any], training: Sequence[Any]) -> Any:
    steps: list[Step] = []
    for transform in acting_on("image", validation):
        if not (step := as_step(transform)):
            what = f"the preprocessing {type(transform).__name__}"
            raise UsageError(CANNOT.format(what, f"input_size, and {', '.join(TWINS)}"))
        steps.append(step)
    if steps != (trained := [step for step in map(as_step, acting_on("image", training)) if step]):
        one, other = (", ".join(step["transform"] for step in side) or "nothing" for side in (trained, steps))
        raise UsageError(
            f"training ({one}) and validation ({other}) do not scale photos alike; `intensity` sets it for both"
        )
    return next((name for name, named in SCALINGS.items() if named == steps), steps)


def describe_window(inferer: Any) -> dict[str, Any] | None:
    if type(inferer) in (SimpleInferer, FastInferer):
        return None
    if type(inferer) is not SlidingWindowInferer:
        raise UsageError(CANNOT.format(type(inferer).__name__, "SimpleInferer and SlidingWindowInferer"))
    window: dict[str, Any] = json.loads(json.dumps({name: getattr(inferer, name) for name in WINDOW_ARGUMENTS}))
    return window


def describe_postprocessing(transforms: Sequence[Any]) -> dict[str, Any]:
    first, *rest = acting_on("pred", transforms) or [None]
    if not isinstance(first, Activationsd) or not all(first.sigmoid):
        raise UsageError("postprocessing must begin with Activationsd and its sigmoid")
    smoothing, threshold, largest, filled = [], None, False, False
    for transform in rest:
        if threshold is None and (step := as_step(transform)):
            smoothing.append(step)
        elif isinstance(transform, ToMaskd):
            threshold = threshold or transform.threshold
            largest, filled = largest or transform.cleanup != "none", filled or transform.cleanup == "solid"
        elif isinstance(transform, AsDiscreted) and transform.threshold[0] and not any(transform.argmax):
            threshold = threshold or transform.threshold[0]
        elif threshold and isinstance(transform, FillHolesd):
            filled = True
        elif threshold and isinstance(transform, KeepLargestConnectedComponentd):
            if transform.converter.num_components != 1:
                raise UsageError("a model file keeps one region; `dermseg predict --all-lesions` keeps more")
            largest = True
        else:
            allowed = "GaussianSmoothd before the threshold, and KeepLargestConnectedComponentd and FillHolesd after it"
            what = f"the postprocessing {type(transform).__name__} at that place"
            raise UsageError(CANNOT.format(what, f"{allowed}; evaluate.yaml and inference.yaml take any transform"))
    if threshold is None:
        raise UsageError("postprocessing must cut the probabilities, with ToMaskd or AsDiscreted's threshold")
    if filled and not largest:
        raise UsageError("a model file fills only the largest region's holes; add KeepLargestConnectedComponentd")
    cleanup = "solid" if filled else "largest" if largest else "none"
    return {"smoothing": smoothing, "threshold": threshold, "cleanup": cleanup}


def describe(network: torch.nn.Module, training: Any, validation: Any, inferer: Any, postprocessing: Any) -> ModelSpec:
    """`training` and `validation` are the two preprocessings. A model does what its validation did."""
    (load, in_validation), (training_load, in_training) = split_load(validation), split_load(training)
    if load.spatial_size != training_load.spatial_size:
        raise UsageError("training and validation must load photos at one size; `input_size` sets it for both")
    name, arguments = describe_network(network)
    return ModelSpec(
        name,
        load.spatial_size,
        describe_scaling(in_validation, in_training),
        arguments=arguments,
        window=describe_window(inferer),
        **describe_postprocessing(flattened(postprocessing)),
    )
