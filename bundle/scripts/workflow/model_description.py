"""Writes a model's description from the parts that the config has built.

A part that the description cannot rebuild is listed under `overlay`, and must be given again when the model is used.
"""

import ast
import inspect
import sysconfig
import textwrap
import zlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from monai.inferers import SimpleInferer, SlidingWindowInferer
from monai.transforms import Activationsd, AsDiscreted, FillHolesd, KeepLargestConnectedComponentd
from torch import nn

from ..errors import UsageError
from ..imaging.arrays import Size
from ..networks import NETWORKS, named_network
from ..networks.intensity import SCALINGS, after_unit, as_step
from ..networks.predictor import WINDOW_ARGUMENTS
from ..networks.weights import ModelFile
from ..storage.model_spec import ModelSpec
from .batches import flattened, split_load
from .run_settings import as_stored, is_plain, settings_of
from .training_step import FastInferer
from .validation import ToMaskd

CHANGE_NO_VALUE = ("EnsureTyped", "ToTensord", "ToDeviced", "Identityd", "CopyItemsd")
Fields = dict[str, Any]  # some fields of a ModelSpec


def chosen(kind: str, name: str, among: Mapping[str, Any]) -> Any:
    if not isinstance(name, str) or name not in among:
        raise UsageError(f"there is no {kind} {name}; choose from {', '.join(among)}")
    return among[name]


def named_scaling(scaling: Any, among: Mapping[str, Any]) -> Any:
    """A starting model may bring steps that have no name."""
    return after_unit(scaling) if isinstance(scaling, list) else chosen("scaling", scaling, among)


def acting_on(key: str, transforms: Sequence[Any]) -> list[Any]:
    return [t for t in transforms if key in getattr(t, "keys", [key]) and type(t).__name__ not in CHANGE_NO_VALUE]


def declared_network(name: str, arguments: Mapping[str, Any], start: ModelFile | None = None) -> nn.Module:
    """A network that remembers its arguments, so that the model file can build it again."""
    if start and "network_def" in start.spec.overlay and name == start.spec.network and not arguments:
        raise start.spec.overlay_needed("network_def")
    network = named_network(name, arguments)
    if is_plain(arguments):
        vars(network)["declared_arguments"] = as_stored(arguments)
    return network


def unusual_arguments(spec: ModelSpec) -> dict[str, Any]:
    """Those that differ from the class's defaults."""
    parameters = inspect.signature(NETWORKS[spec.network]).parameters
    return {name: value for name, value in spec.arguments.items() if value != as_stored(parameters[name].default)}


def name_of(part: Any) -> str:
    return str(getattr(part, "__name__", type(part).__name__))


def own_code(parts: Iterable[Any]) -> list[str]:
    """The source, without comments, of those parts' classes that a user wrote."""
    definitions: set[Any] = set()
    for part in parts:
        definitions.update([part] if inspect.isfunction(part) else type(part).__mro__)
    sources = []
    for definition in definitions:
        # A class that is built in, or typed at a prompt, has no source.
        with suppress(OSError, TypeError, SyntaxError):
            if is_users_file(inspect.getfile(definition)):
                sources.append(ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(definition)))))
    return sorted(sources)


def is_users_file(file: str) -> bool:
    """An upgrade of Python, of a library or of dermseg must not make a model another one."""
    libraries = [Path(sysconfig.get_path("stdlib")), Path(__file__).parents[1]]
    is_installed = {"site-packages", "dist-packages"} & set(Path(file).parts)
    return not is_installed and not any(Path(file).is_relative_to(folder) for folder in libraries)


def signature_of(part: Any) -> str:
    """A part's class, and a checksum of its layers or its settings, and of a user's code in it."""
    if isinstance(part, nn.Module):
        layers = [(name, name_of(layer)) for name, layer in part.named_modules()]
        shapes = [tuple(weights.shape) for weights in part.state_dict().values()]
        details = repr((layers, shapes, own_code(part.modules())))
    else:
        details = repr((settings_of(part=part), own_code([part])))
    return f"{name_of(part)} {zlib.crc32(details.encode()):08x}"


def require_overlay(spec: ModelSpec, network: Any, preprocessing: Any, inferer: Any, postprocessing: Any) -> None:
    """Refuses a config that lacks a part which the model was trained with."""
    given = {
        "network_def": network,
        "preprocessing": preprocessing,
        "inferer": inferer,
        "postprocessing": postprocessing,
    }
    for key, signature in spec.overlay.items():
        names = [name_of(part) for part in flattened(given[key])]
        if signature.rpartition(" ")[0] not in names:
            raise spec.overlay_needed(key)


def describe_network(network: nn.Module) -> tuple[Fields, Any]:
    """Like the three functions below, it returns the fields, and the part that they cannot describe, or None."""
    known_names = {kind: name for name, kind in NETWORKS.items()}
    name = known_names.get(type(network), name_of(network))
    if "declared_arguments" in vars(network):
        return {"network": name, "arguments": network.declared_arguments}, None
    return {"network": name}, network


def describe_scaling(validation: Sequence[Any], training: Sequence[Any]) -> tuple[Fields, Any]:
    transforms = acting_on("image", validation)
    steps = [step for step in map(as_step, transforms) if step]
    in_training = [step for step in map(as_step, acting_on("image", training)) if step]
    if steps != in_training:
        one, other = (", ".join(step["transform"] for step in side) or "nothing" for side in (in_training, steps))
        raise UsageError(
            f"training ({one}) and validation ({other}) do not scale photos alike; `intensity` sets it for both"
        )
    scaling = next((name for name, named in SCALINGS.items() if named == steps), steps)
    undescribed = next((transform for transform in transforms if not as_step(transform)), None)
    return {"scaling": scaling}, undescribed


def describe_inferer(inferer: Any) -> tuple[Fields, Any]:
    if type(inferer) in (SimpleInferer, FastInferer):
        return {}, None
    if type(inferer) is SlidingWindowInferer:
        return {"window": as_stored({name: getattr(inferer, name) for name in WINDOW_ARGUMENTS})}, None
    return {}, inferer


def keeps_one_region(transform: Any) -> bool:
    return isinstance(transform, KeepLargestConnectedComponentd) and transform.converter.num_components == 1


def describe_postprocessing(transforms: Sequence[Any]) -> tuple[Fields, Any]:
    first, *rest = acting_on("pred", transforms) or [None]
    if not isinstance(first, Activationsd) or not all(first.sigmoid):
        raise UsageError("postprocessing must begin with Activationsd and its sigmoid")
    smoothing, undescribed = [], []
    threshold, largest = None, False
    filling: Any = None  # the transform that fills holes
    for transform in rest:
        if threshold is None and as_step(transform):
            smoothing.append(as_step(transform))
        elif isinstance(transform, ToMaskd):
            threshold = threshold or transform.threshold
            largest = largest or transform.cleanup != "none"
            filling = transform if transform.cleanup == "solid" else filling
        elif isinstance(transform, AsDiscreted) and transform.threshold[0] and not any(transform.argmax):
            threshold = threshold or transform.threshold[0]
        elif threshold and isinstance(transform, FillHolesd):
            filling = transform
        elif threshold and keeps_one_region(transform):
            largest = True
        else:
            undescribed.append(transform)
    if threshold is None:
        raise UsageError("postprocessing must cut the probabilities, with ToMaskd or AsDiscreted's threshold")
    if largest:
        cleanup = "solid" if filling else "largest"
    else:
        cleanup = "none"
        undescribed += [filling] if filling else []  # No clean-up fills the holes of several regions.
    fields = {"smoothing": smoothing, "threshold": threshold, "cleanup": cleanup}
    return fields, next(iter(undescribed), None)


def loaded_size(training: Any, validation: Any) -> Size:
    """The size at which the two preprocessings load photos."""
    size = split_load(validation)[0].spatial_size
    if size != split_load(training)[0].spatial_size:
        raise UsageError("training and validation must load photos at one size; `input_size` sets it for both")
    return ModelSpec("", size).size  # This checks the numbers.


def describe(
    network: nn.Module, training: Any, validation: Any, inferer: Any, postprocessing: Any, target: str
) -> ModelSpec:
    """`training` and `validation` are the two preprocessings. The model will do what its validation does."""
    descriptions = {
        "network_def": describe_network(network),
        "preprocessing": describe_scaling(split_load(validation)[1], split_load(training)[1]),
        "inferer": describe_inferer(inferer),
        "postprocessing": describe_postprocessing(flattened(postprocessing)),
    }
    fields: Fields = {}
    overlay = {}
    for key, (described, undescribed) in descriptions.items():
        fields |= described
        if undescribed is not None:
            overlay[key] = signature_of(undescribed)
    return ModelSpec(size=loaded_size(training, validation), target=str(target), overlay=overlay, **fields)
