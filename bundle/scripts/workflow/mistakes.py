"""Plain messages for mistakes in a config."""

import re
from collections.abc import Mapping
from typing import Any

from ..errors import UsageError

# How MONAI names the part that failed.
PART = re.compile(r"Failed to instantiate component '(\S+)'|applying transform <(\S+)|Failed to evaluate \w+: \s*(.*)")


def one_line(error: BaseException) -> str:
    """The name of the config's part that failed, and the error that began it."""
    part = ""
    while True:
        if named := PART.match(str(error)):
            part = f"{named[1] or named[2] or named[3]}: "
        if not error.__cause__ or not (named or isinstance(error, RuntimeError)):
            return part + (str(error).strip().partition("\n")[0] or type(error).__name__)
        error = error.__cause__


def chosen(kind: str, name: str, among: Mapping[str, Any]) -> Any:
    if not isinstance(name, str) or name not in among:
        raise UsageError(f"there is no {kind} {name}; choose from {', '.join(among)}")
    return among[name]
