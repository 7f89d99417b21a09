"""Lists the settings of the parts that a config has built, so that two runs can be compared."""

import inspect
import json
from collections import UserString
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from monai.transforms import Compose, Transform
from torch.nn.modules.loss import _Loss

from .batches import flattened

Settings = dict[str, Any]  # plain values by name, such as loss#lambda_ce


def is_plain(value: Any) -> bool:
    if isinstance(value, dict | list | tuple):
        return all(map(is_plain, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str | int | float | Path | UserString | None)


def as_stored(value: Any) -> Any:
    return json.loads(json.dumps(value, default=str))


def arguments_kept(part: Any) -> dict[str, Any]:
    """The constructor's arguments that an object keeps, and the transforms or losses that it wraps."""
    if isinstance(part, torch.optim.Optimizer):
        return part.defaults
    members = dict(getattr(part, "__dict__", {}))
    if isinstance(part, _Loss):
        members.update([*part.named_children(), *part.named_buffers(recurse=False)])
    names = inspect.signature(type(part).__init__).parameters
    return {name: value for name, value in members.items() if name in names or isinstance(value, Transform | _Loss)}


def settings_of(**parts: Any) -> Settings:
    """Call it before the parts have run, since random transforms keep their last draw. Each is listed once."""
    seen = set()

    def listed(name: str, part: Any) -> Iterator[tuple[str, Any]]:
        part = flattened(part) if type(part) is Compose else part
        part = part.tolist() if isinstance(part, torch.Tensor | np.ndarray | np.generic) else part
        members: dict[Any, Any] = {}
        if isinstance(part, dict | list | tuple) and not (part and is_plain(part)):
            yield f"{name}#count", len(part)
            members = part if isinstance(part, dict) else dict(enumerate(part))
        elif is_plain(part):
            yield name, part
        elif getattr(part, "__name__", "") == "<lambda>":
            yield name, [*part.__code__.co_names, *filter(is_plain, part.__code__.co_consts)]
        elif id(part) not in seen:
            seen.add(id(part))
            is_named = inspect.isroutine(part) or inspect.isclass(part)
            yield f"{name}#_target_", (part if is_named else type(part)).__name__
            members = {} if is_named else arguments_kept(part)
        for key, member in members.items():
            yield from listed(f"{name}#{key}", member)

    return {name: as_stored(value) for key, part in parts.items() for name, value in listed(key, part)}


def differences(before: Settings, now: Settings) -> list[str]:
    """A setting that only one side has does not count, so that a run outlasts an upgrade of dermseg or MONAI."""
    return [f"{name} was {before[name]}, now {now[name]}" for name in now if before.get(name, now[name]) != now[name]]
