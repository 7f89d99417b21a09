"""Runs the bundle's configs from the installed package."""

import difflib
import logging.config
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..errors import UsageError, require_extra
from ..storage.models import bundle_root

PACKAGE = __name__.partition(".")[0]


def recipe_file(name: str) -> Path:
    recipes = {path.stem: path for path in sorted((bundle_root() / "configs" / "recipes").glob("*.yaml"))}
    if name not in recipes:
        raise UsageError(f"there is no recipe {name}; choose from {', '.join(recipes)}")
    return recipes[name]


def retargeted(config: Any) -> Any:
    """The configs name the code `scripts`, as a bundle must; installed, it has the package's name."""
    if isinstance(config, dict):
        return {key: retargeted(value) for key, value in config.items()}
    if isinstance(config, list):
        return [retargeted(value) for value in config]
    if isinstance(config, str) and config.startswith("scripts."):
        return PACKAGE + config.removeprefix("scripts")
    return config


def parse_config(name: str, overlays: Sequence[Path], overrides: Mapping[str, Any]) -> Any:
    """Paths must be `Path` objects: MONAI would evaluate a string that starts with $, @ or %."""
    require_extra("train", "This command", "torch", "monai", "ignite")
    from monai.bundle import ConfigParser

    configs = bundle_root() / "configs"
    config = ConfigParser.load_config_files([configs / name, *overlays])
    for key in overrides.keys() - config.keys():
        close = difflib.get_close_matches(key, config, 1)
        raise UsageError(f"{name} has no setting {key}" + "".join(f"; did you mean {match}?" for match in close))
    logging.config.fileConfig(configs / "logging.conf", disable_existing_loggers=False)
    parser = ConfigParser({**retargeted(config), "bundle_root": bundle_root(), **overrides})
    parser.parse()
    return parser


def run_config(name: str, overlays: Sequence[Path], overrides: Mapping[str, Any]) -> None:
    parser = parse_config(name, overlays, {key: value for key, value in overrides.items() if value is not None})
    for step in range(len(parser["run"])):
        parser.get_parsed_content(f"run::{step}")
