"""Outlines the lesion in a dermoscopy photo. For research, not diagnosis."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .errors import DermsegError
    from .inference.clicks import refine
    from .inference.lesion import Lesion
    from .inference.segmenter import Segmenter, segment

__all__ = ["DermsegError", "Lesion", "Segmenter", "refine", "segment"]
_HOMES = {
    "DermsegError": "errors",
    "Lesion": "inference.lesion",
    "Segmenter": "inference.segmenter",
    "refine": "inference.clicks",
    "segment": "inference.segmenter",
}


# Lazy, so that the command can set thread limits before NumPy starts, and answers --help at once.
def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
