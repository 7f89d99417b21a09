"""Outlines the lesion in a dermoscopy or smartphone photo. For research, not diagnosis."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import transforms as transforms
    from .errors import DermsegError, UsageError
    from .imaging.rulers import Ruler
    from .imaging.scales import Scale
    from .inference.clicks import refine
    from .inference.find_ruler import find_ruler
    from .inference.lesion import Lesion
    from .inference.segmenter import Segmenter, segment
    from .maps.finding import find_lesions
    from .maps.matching import match_lesions
    from .study.study import ConflictError, PhotoState, Study, Version

    __version__: str

__all__ = [
    "ConflictError",
    "DermsegError",
    "Lesion",
    "PhotoState",
    "Ruler",
    "Scale",
    "Segmenter",
    "Study",
    "UsageError",
    "Version",
    "find_lesions",
    "find_ruler",
    "match_lesions",
    "refine",
    "segment",
]
_HOMES = {
    "ConflictError": "study.study",
    "DermsegError": "errors",
    "Lesion": "inference.lesion",
    "PhotoState": "study.study",
    "Ruler": "imaging.rulers",
    "Scale": "imaging.scales",
    "Segmenter": "inference.segmenter",
    "Study": "study.study",
    "UsageError": "errors",
    "Version": "study.study",
    "find_lesions": "maps.finding",
    "find_ruler": "inference.find_ruler",
    "match_lesions": "maps.matching",
    "refine": "inference.clicks",
    "segment": "inference.segmenter",
}


# Lazy, so that the command can set thread limits before NumPy starts, and answers --help at once.
def __getattr__(name: str) -> Any:
    if name == "transforms":
        return import_module(".transforms", __name__)
    if name == "__version__":
        return import_module(".storage.model_files", __name__).version()
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


# Without `transforms`: help() reads every name that is listed, and that one needs torch.
def __dir__() -> list[str]:
    return sorted([*__all__, "__version__", *(name for name in globals() if name.startswith("__"))])
