"""Runs the bundle's configs for the commands, which add checks and one-line errors that MONAI's command lacks."""

import difflib
import logging.config
import re
import sys
import traceback
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..errors import DermsegError, UsageError, first_cause, require_extra
from ..storage.model_files import bundle_root

PACKAGE = __name__.partition(".")[0]


def recipes() -> dict[str, Path]:
    return {path.stem: path for path in sorted((bundle_root() / "configs" / "recipes").glob("*.yaml"))}


def recipe_file(name: str) -> Path:
    if name not in recipes():
        raise UsageError(f"there is no recipe {name}; choose from {', '.join(recipes())}")
    return recipes()[name]


def installed(config: Any) -> Any:
    """The configs call the code `scripts`, as a bundle must. Once installed, it has the package's name."""
    if isinstance(config, list):
        return [installed(value) for value in config]
    if not isinstance(config, dict):
        return config
    renamed = {key: installed(value) for key, value in config.items()}
    if str(config.get("_target_")).startswith("scripts."):
        renamed["_target_"] = PACKAGE + config["_target_"].removeprefix("scripts")
    return renamed


def refuse_misspelt(key: str, known: Collection[str]) -> None:
    close = difflib.get_close_matches(key, known, 1, 0.75)
    if close:
        raise UsageError(f"there is no setting {key}; did you mean {close[0]}?")


def check_added_keys(config: dict[str, Any], known: Collection[str]) -> None:
    """MONAI ignores a key that nothing refers to, so a misspelt one would have no effect."""
    text = str(config)
    for key in sorted(config.keys() - {*known, "finalize", "_meta_"}):
        if not re.search(rf"[@%]{re.escape(key)}\b", text):
            refuse_misspelt(key, known)
            logging.getLogger("dermseg").warning("Warning: nothing in this config reads the setting %s", key)


def declare_stock_network(parser: Any) -> None:
    """Names a class that a .pt file may build, with its arguments, so that the model needs no overlay later."""
    from ..networks import STOCK

    given = parser["network_def"]
    module, _, name = str(given.get("_target_")).rpartition(".") if isinstance(given, dict) else ("", "", "")
    if name in STOCK and module.partition(".")[0] in ("", "monai"):
        arguments = {key: value for key, value in given.items() if not key.startswith("_")}
        target = "scripts.workflow.model_description.declared_network"
        parser["network_def"] = {"_target_": target, "name": f"monai.{name}", "arguments": arguments}


def allow_imports_beside(overlay: Path) -> None:
    """An overlay may name a class in a file beside it, or, as under MONAI's command, in the current folder."""
    for folder in (overlay.absolute().parent, Path.cwd()):
        if str(folder) not in sys.path:
            sys.path.append(str(folder))


def parse_config(name: str, overlays: Sequence[Path], overrides: Mapping[str, Any]) -> Any:
    """Paths must be `Path` objects: MONAI would evaluate a string that starts with $, @ or %."""
    require_extra("train", "This command", "torch", "monai", "ignite")
    from monai.bundle import ConfigParser
    from monai.bundle.utils import merge_kv

    configs = bundle_root() / "configs"
    logging.config.fileConfig(configs / "logging.conf", disable_existing_loggers=False)
    parser = ConfigParser(ConfigParser.load_config_file(configs / name))
    known = list(parser.get())
    for overlay in overlays:
        if configs not in overlay.parents:
            allow_imports_beside(overlay)
        try:
            for key, value in ConfigParser.load_config_file(overlay).items():
                merge_kv(parser, key, value)
        except Exception as error:  # of the file, of YAML or JSON, or of a key that leads nowhere
            raise UsageError(f"{overlay}: not an overlay on {name} ({' '.join(str(error).split())})") from None
    unknown = [key for key in overrides if key not in parser]
    if unknown:
        refuse_misspelt(unknown[0], parser.get())
        raise UsageError(f"{name} has no setting {unknown[0]}")
    parser.update({"bundle_root": bundle_root(), **overrides})
    check_added_keys(parser.get(), known)
    if name == "train.yaml":
        declare_stock_network(parser)
    parser.set(installed(parser.get()))
    parser.parse()
    return parser


def is_our_fault(error: BaseException) -> bool:
    """Whether the error began in dermseg's own code, and so should keep its traceback."""
    while error.__cause__:
        error = error.__cause__
    files = (Path(frame.filename) for frame in traceback.extract_tb(error.__traceback__))
    commands = Path(__file__).parent
    return any(commands.parent in file.parents and file.parent != commands for file in files)


def run_config(name: str, overlays: Sequence[Path], overrides: Mapping[str, Any]) -> None:
    parser = parse_config(name, overlays, overrides)
    from ..workflow.config_errors import one_line

    try:
        for stage in ("initialize", "run", "finalize"):
            for step in range(len(parser.get(stage, []))):
                parser.get_parsed_content(f"{stage}::{step}")
    except Exception as error:
        mistake = first_cause(error, DermsegError) or first_cause(error, OSError)
        if not mistake and is_our_fault(error):
            raise
        mistake = mistake or UsageError(one_line(error))
    else:
        return
    raise mistake  # Inside `except`, it and MONAI's error would become each other's cause.
