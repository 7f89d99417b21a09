"""Turns what MONAI raises over a mistake in a config into one line."""

import difflib
import logging
import re
import sys
import traceback
from collections.abc import Collection, Mapping
from types import TracebackType
from typing import Any

from ..errors import DermsegError, UsageError, first_cause
from .config import PACKAGE, keys_needed, running_config, shipped_config

log = logging.getLogger("dermseg")
CONFIGS = ("train.yaml", "evaluate.yaml", "inference.yaml")
# How MONAI names the part that failed.
PART = re.compile(r"Failed to instantiate component '(\S+)'|applying transform <(\S+)|Failed to evaluate \w+: \s*(.*)")


def one_line(error: BaseException) -> str:
    """The first cause, after the part of the config that met it."""
    part = ""
    while True:
        if named := PART.match(str(error)):
            part = f"{named[1] or named[2] or named[3]}: "
        if not error.__cause__ or not (named or isinstance(error, RuntimeError)):
            return part + (str(error).strip().partition("\n")[0] or type(error).__name__)
        error = error.__cause__


def as_mistake(error: BaseException) -> BaseException | None:
    """The error to show the user; None for a fault in dermseg itself, which keeps its traceback."""
    if plain := first_cause(error, DermsegError) or first_cause(error, OSError):
        return plain
    cause = error
    while cause.__cause__:
        cause = cause.__cause__
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(cause.__traceback__))
    ours = any(module.startswith(f"{PACKAGE}.") and not module.startswith(f"{PACKAGE}.cli") for module in modules)
    return None if ours or not isinstance(error, Exception) else UsageError(one_line(error))


def show_mistake(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    if mistake := as_mistake(error):
        print(f"dermseg: {mistake}", file=sys.stderr)
        raise SystemExit(2 if isinstance(mistake, UsageError) else 1)
    sys.__excepthook__(kind, error, trace)


def refuse_misspelt(key: str, known: Collection[str]) -> None:
    if close := difflib.get_close_matches(key, known, 1, 0.75):
        raise UsageError(f"there is no setting {key}; did you mean {close[0]}?")


def catch_mistakes() -> None:
    """The first step of each config. MONAI itself takes a misspelt key in silence."""
    if getattr(sys.modules["__main__"], "__package__", None) == "monai.bundle":  # Other programs keep their own hook.
        sys.excepthook = show_mistake
    config = running_config()
    shipped = (shipped_config(name).get().keys() for name in CONFIGS)
    known = {"_meta_", "finalize"}.union(*(keys for keys in shipped if keys <= config.get().keys()))
    for key in sorted(config.get().keys() - known - keys_needed(config, known)):
        refuse_misspelt(key, known)
        log.warning("Warning: nothing in this config reads the setting %s", key)


def chosen(kind: str, name: str, among: Mapping[str, Any]) -> Any:
    if not isinstance(name, str) or name not in among:
        raise UsageError(f"there is no {kind} {name}; choose from {', '.join(among)}")
    return among[name]
