"""Photos in, lesions out."""

import os
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, Protocol

from numpy.typing import NDArray

from ..errors import DermsegError, UsageError, require_extra
from ..formats.photos import Source, read_photo
from ..imaging.arrays import Pixels
from ..parallel import in_order
from ..storage.models import find_model
from ..storage.spec import ModelSpec
from .lesion import Lesion


class Backend(Protocol):
    spec: ModelSpec
    device: str

    def __call__(self, pixels: Pixels) -> NDArray[Any]: ...


class OnnxBackend:
    def __init__(self, path: Path) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read when the library starts.
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # A photo for each core is faster than all cores on one photo.
        options.log_severity_level = 3
        gpu = [name for name in onnxruntime.get_available_providers() if name == "CUDAExecutionProvider"]
        try:
            self._session = onnxruntime.InferenceSession(path.read_bytes(), options, [*gpu, "CPUExecutionProvider"])
            description = self._session.get_modelmeta().custom_metadata_map["dermseg"]
        except Exception:  # ONNX Runtime's errors have no common base.
            raise DermsegError(f"{path}: damaged, or not the model.onnx of a dermseg run") from None
        self.spec = ModelSpec.from_json(description, path)
        self.device = "cuda" if self._session.get_providers()[0] == "CUDAExecutionProvider" else "cpu"

    def __call__(self, pixels: Pixels) -> NDArray[Any]:
        probabilities: NDArray[Any] = self._session.run(None, {"pixels": pixels[None]})[0][0]
        return probabilities


class Segmenter:
    """Loads a model once, for any number of photos and threads.

    `model` is "lite", "dsnet", a run folder or a model file.
    """

    def __init__(self, model: str | os.PathLike[str] = "lite") -> None:
        self.path = find_model(model if isinstance(model, str) else Path(model))
        self._backend: Backend
        if self.path.suffix == ".onnx":
            self._backend = OnnxBackend(self.path)
        else:
            require_extra("train", f"The model {model}, which runs on torch,", "torch", "monai")
            from ..networks.backend import TorchBackend

            self._backend = TorchBackend(self.path)
        self.device = self._backend.device

    def __call__(self, photo: Source) -> Lesion:
        spec = self._backend.spec
        read = read_photo(photo, spec.size)
        return Lesion.from_probabilities(self._backend(read.pixels), read, spec)

    def map(self, photos: Iterable[Source], threads: int | None = None) -> Iterator[Lesion]:
        """The lesions in order, on all usable cores by default, with only a few photos in memory at a time."""
        if isinstance(photos, str | os.PathLike):
            raise UsageError("map takes a list of photos; call the segmenter itself for one")
        return in_order(self, photos, threads)


@cache
def default_segmenter() -> Segmenter:
    return Segmenter()


def segment(photo: Source) -> Lesion:
    """Outlines the lesion in a path, a PIL image or an (H, W, 3) uint8 RGB array, with the model `lite`."""
    return default_segmenter()(photo)
