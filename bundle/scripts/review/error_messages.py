"""Errors in words for the page."""

import errno
import traceback
from pathlib import Path

from ..errors import DermsegError


def is_disk_full(error: Exception) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def explain(error: Exception, photo: str = "") -> str:
    """The page names the photo itself, so its path is left out."""
    if is_disk_full(error):
        return "the disk is full, so free some space"
    if isinstance(error, OSError):
        return error.strerror or type(error).__name__
    if isinstance(error, DermsegError):
        return str(error).removeprefix(f"{Path(photo)}: ").removeprefix(f"{photo}: ")
    traceback.print_exception(error)
    return f"an unexpected {type(error).__name__}; the terminal has the details"
