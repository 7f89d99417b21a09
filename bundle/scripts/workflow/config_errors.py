"""Turns MONAI's chains of errors into one line that names the config's part."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import DermsegError, UsageError, first_cause

# How MONAI names the part that failed.
PART = re.compile(r"Failed to instantiate component '(\S+)'|applying transform <(\S+)|Failed to evaluate \w+: \s*(.*)")


def one_line(error: BaseException) -> str:
    """The name of the config's part that failed, and the error that began it."""
    part = ""
    while True:
        named = PART.match(str(error))
        if named:
            part = f"{named[1] or named[2] or named[3]}: "
        if not error.__cause__ or not (named or isinstance(error, RuntimeError)):
            return part + (str(error).strip().partition("\n")[0] or type(error).__name__)
        error = error.__cause__


@contextmanager
def trying(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if first_cause(error, DermsegError):
            raise
        raise UsageError(f"{what}: {one_line(error)}") from None
