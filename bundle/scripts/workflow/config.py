"""Reads the config that is being run, overlays and options included."""

import json
import traceback
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from monai.bundle import ConfigComponent, ConfigParser, ReferenceResolver

from ..storage.models import bundle_root

PACKAGE = __name__.partition(".")[0]
Settings = dict[str, Any]  # plain values by their id, such as loss#sigmoid


def running_config() -> ConfigParser:
    """MONAI hands a component its arguments but not the config, so this finds the parser among its own callers."""
    callers = (frame.f_locals.get("self") for frame, _ in traceback.walk_stack(None))
    return next(caller for caller in callers if isinstance(caller, ConfigParser))


def shipped_config(name: str) -> ConfigParser:
    config = ConfigParser(ConfigParser.load_config_file(bundle_root() / "configs" / name))
    config.resolve_macro_and_relative_ids()
    return config


def retargeted(config: Any, old: str, new: str) -> Any:
    """The configs name the code `scripts`, as a bundle must; installed, it has the package's name."""
    if isinstance(config, list):
        return [retargeted(value, old, new) for value in config]
    if not isinstance(config, dict):
        return config
    renamed = {key: retargeted(value, old, new) for key, value in config.items()}
    if str(config.get("_target_")).startswith(f"{old}."):
        renamed["_target_"] = new + config["_target_"].removeprefix(old)
    return renamed


def keys_needed(config: ConfigParser, keys: Iterable[str]) -> set[str]:
    """These top-level keys, and all that they refer to."""
    needed, waiting = set(), list(keys)
    while waiting:
        if (key := waiting.pop()) not in needed and key in config:
            needed.add(key)
            ids = ReferenceResolver.find_refs_in_config(config[key], key)
            waiting += [ReferenceResolver.split_id(one)[0] for one in ids]
    return needed


def leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list) and any(isinstance(part, dict) for part in value):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        for key, part in value.items():
            yield from leaves(f"{name}#{key}", part)
    else:
        yield name, value


def is_plain(value: Any) -> bool:
    if isinstance(value, dict):
        return all(map(is_plain, value.values()))
    if isinstance(value, list | tuple):
        return all(map(is_plain, value))
    return isinstance(value, str | int | float | None)


def settings_of(config: ConfigParser, keys: Iterable[str], without: Collection[str] = ()) -> Settings:
    """All that goes into building `keys`. A top-level expression that has given a plain value stands as that value."""
    needed, values = keys_needed(config, keys), config.ref_resolver.resolved_content
    settings: Settings = {}
    for key, written in config.get().items():
        if key in needed:
            known = isinstance(written, str) and key in values and is_plain(values[key])
            settings.update(leaves(key, values[key] if known else retargeted(written, PACKAGE, "scripts")))
    left_out = tuple(f"{name}#" for name in without)
    kept = {name: value for name, value in settings.items() if not f"{name}#".startswith(left_out)}
    as_stored: Settings = json.loads(json.dumps(kept, default=str))
    return as_stored


def differences(before: Settings, now: Settings) -> list[str]:
    """Changed values come first: what was added or removed mostly follows from them."""
    changed = [name for name in before | now if before.get(name) != now.get(name)]
    changed.sort(key=lambda name: name not in before or name not in now)
    return [f"{name} was {before.get(name, 'not set')}, now {now.get(name, 'not set')}" for name in changed]


def declaration_of(config: ConfigParser, built: object) -> ConfigComponent | None:
    """The component that gave an object. Its references are resolved by now."""
    resolver = config.ref_resolver
    items = (resolver.items[name] for name, value in resolver.resolved_content.items() if value is built)
    return next((item for item in items if isinstance(item, ConfigComponent)), None)
