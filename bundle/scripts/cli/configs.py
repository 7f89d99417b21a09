"""Runs the bundle's configs from the installed package."""

import logging.config
from argparse import ArgumentParser
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..errors import UsageError, require_extra
from ..storage.models import bundle_root
from .arguments import setting


def add_settings(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--set", type=setting, action="append", default=[], metavar="KEY=VALUE", help="any setting of train.yaml")
    meaning = "a YAML or JSON overlay on train.yaml, which can swap any part; may be repeated"
    add("--config", type=Path, action="append", default=[], metavar="FILE", help=meaning)


def recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted((bundle_root() / "configs" / "recipes").glob("*.yaml"))}


def recipe_file(name: str) -> Path:
    if name not in recipes():
        raise UsageError(f"there is no recipe {name}; choose from {', '.join(recipes())}")
    return recipes()[name]


def parse_config(name: str, overlays: Sequence[Path], overrides: Mapping[str, Any]) -> Any:
    """Paths must be `Path` objects: MONAI would evaluate a string that starts with $, @ or %."""
    require_extra("train", "This command", "torch", "monai", "ignite")
    from monai.bundle import ConfigParser
    from monai.bundle.utils import merge_kv

    from ..workflow.config import PACKAGE, retargeted
    from ..workflow.mistakes import refuse_misspelt

    configs = bundle_root() / "configs"
    parser = ConfigParser(ConfigParser.load_config_file(configs / name))
    for overlay in overlays:
        try:
            for key, value in ConfigParser.load_config_file(overlay).items():
                merge_kv(parser, key, value)
        except Exception as error:  # of the file, of YAML or JSON, or of a key that leads nowhere
            raise UsageError(f"{overlay}: not an overlay on {name} ({' '.join(str(error).split())})") from None
    if unknown := [key for key in overrides if key not in parser]:
        refuse_misspelt(unknown[0], parser.get())
        raise UsageError(f"{name} has no setting {unknown[0]}")
    parser.update({"bundle_root": bundle_root(), **overrides})
    logging.config.fileConfig(configs / "logging.conf", disable_existing_loggers=False)
    parser.set(retargeted(parser.get(), "scripts", PACKAGE))
    parser.parse()
    return parser


def run_config(name: str, overlays: Sequence[Path], overrides: Mapping[str, Any]) -> None:
    parser = parse_config(name, overlays, overrides)
    from ..workflow.mistakes import as_mistake

    try:
        for stage in ("initialize", "run", "finalize"):
            for step in range(len(parser.get(stage, []))):
                parser.get_parsed_content(f"{stage}::{step}")
    except Exception as error:
        if mistake := as_mistake(error):
            raise mistake from None
        raise
