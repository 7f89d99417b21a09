"""Errors in words for the page."""

import errno
import traceback
from pathlib import Path

from ..errors import DermsegError


def explain(error: Exception, photo: str = "") -> str:
    """The page names the photo itself, so its path is left out."""
    if isinstance(error, OSError):
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        return "the disk is full, so free some space" if full else error.strerror or type(error).__name__
    if isinstance(error, DermsegError):
        return str(error).removeprefix(f"{Path(photo)}: ").removeprefix(f"{photo}: ")
    traceback.print_exception(error)
    return f"an unexpected {type(error).__name__}; the terminal has the details"
