"""Writes a model's description from the config's parts, and refuses parts that a model file cannot describe."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from monai.inferers import SimpleInferer, SlidingWindowInferer
from monai.networks.blocks import UnetResBlock
from monai.transforms import Activationsd, AsDiscreted, FillHolesd, KeepLargestConnectedComponentd
from torch import nn

from ..errors import UsageError
from ..networks import NETWORKS, STOCK, named_network
from ..networks.intensity import SCALINGS, TWINS, after_unit, as_step
from ..networks.predictor import WINDOW_ARGUMENTS
from ..storage.model_spec import ModelSpec, Step
from .batches import flattened, split_load
from .run_settings import arguments_kept, as_stored, is_plain
from .training_step import FastInferer
from .validation import ToMaskd

CHANGE_NO_VALUE = ("EnsureTyped", "ToTensord", "ToDeviced", "Identityd", "CopyItemsd")
CANNOT = "a model file cannot carry {}, so `dermseg predict` could not repeat it. It can carry {}"


def chosen(kind: str, name: str, among: Mapping[str, Any]) -> Any:
    if not isinstance(name, str) or name not in among:
        raise UsageError(f"there is no {kind} {name}; choose from {', '.join(among)}")
    return among[name]


def named_scaling(scaling: Any, among: Mapping[str, Any]) -> Any:
    """A starting model may bring steps that have no name."""
    return after_unit(scaling) if isinstance(scaling, list) else chosen("scaling", scaling, among)


def acting_on(key: str, transforms: Sequence[Any]) -> list[Any]:
    return [t for t in transforms if key in getattr(t, "keys", [key]) and type(t).__name__ not in CHANGE_NO_VALUE]


def declared_network(name: str, arguments: Mapping[str, Any]) -> nn.Module:
    """A network that remembers its arguments, for the model file."""
    network = named_network(name, arguments)
    vars(network)["declared_arguments"] = arguments
    return network


def unusual_arguments(spec: ModelSpec) -> dict[str, Any]:
    """Those that differ from the class's defaults."""
    parameters = inspect.signature(NETWORKS[spec.network]).parameters
    return {name: value for name, value in spec.arguments.items() if value != as_stored(parameters[name].default)}


def read_back_arguments(name: str, network: Any) -> dict[str, Any]:
    """MONAI tells no part how an overlay built the network. So we read the arguments from it, and build it again."""

    def layers(one: nn.Module) -> tuple[str, list[torch.Size]]:
        return repr(one), [weights.shape for weights in one.state_dict().values()]

    found: dict[str, Any] = {"spatial_dims": 2, "in_channels": 3, "out_channels": 1} if "monai" in name else {}
    found |= {key: value for key, value in arguments_kept(network).items() if is_plain(value)}
    if name == "monai.BasicUNet":
        widths = [layer.out_channels for layer in network.modules() if isinstance(layer, nn.Conv2d)]
        found |= {"features": [*widths[:10:2], widths[-2]]}
    if name == "monai.DynUNet":
        found |= {"res_block": network.conv_block is UnetResBlock}
    if layers(named_network(name, found)) != layers(network):
        raise UsageError(
            "not all of network_def's arguments can be read back for the model file. "
            f"Set `network_name: {name}` in its place, and give the arguments as `network_arguments`"
        )
    return found


def describe_network(network: nn.Module) -> tuple[str, dict[str, Any]]:
    name = next((name for name, kind in NETWORKS.items() if type(network) is kind), None)
    if not name:
        raise UsageError(CANNOT.format(f"the network {type(network).__name__}", f"MONAI's {', '.join(STOCK)}"))
    arguments = getattr(network, "declared_arguments", None)
    if arguments is not None and not is_plain(arguments):
        raise UsageError("the network's arguments must be numbers, text or lists, so that a model file can hold them")
    return name, as_stored(read_back_arguments(name, network) if arguments is None else arguments)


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
    window: dict[str, Any] = as_stored({name: getattr(inferer, name) for name in WINDOW_ARGUMENTS})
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
    """`training` and `validation` are the two preprocessings. The model will do what its validation does."""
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
