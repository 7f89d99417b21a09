"""What turns a photo's pixels into probabilities: ONNX Runtime, torch, or several models together."""

import os
import re
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

from ..errors import DermsegError, UsageError, require_extra
from ..imaging.arrays import Pixels
from ..imaging.outline import recentred
from ..storage.model_files import identity, model_label
from ..storage.model_spec import ModelSpec
from .confidence import weights_of

CUDA = "CUDAExecutionProvider"


class Backend(Protocol):
    spec: ModelSpec
    device: str

    def __call__(self, pixels: Pixels) -> NDArray[Any]: ...


def onnx_session(path: Path, device: str | None = None) -> Any:
    """`device` is "cpu", "cuda" or "cuda:N". With None, it is a GPU if ONNX Runtime has one."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read when the library starts.
    try:
        import onnxruntime
    except ImportError as error:
        raise DermsegError(f"ONNX Runtime, which runs the models, could not be imported: {error}") from error

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # A photo for each core is faster than all cores on one photo.
    options.log_severity_level = 3
    providers: list[Any] = ["CPUExecutionProvider"]
    kind, _, index = (device or "cuda").partition(":")
    if kind == "cuda" and CUDA in onnxruntime.get_available_providers():
        providers.insert(0, (CUDA, {"device_id": int(index or 0)}))
    content = path.read_bytes()
    try:
        return onnxruntime.InferenceSession(content, options, providers)
    except Exception as error:  # ONNX Runtime's errors have no common base.
        raise DermsegError(f"{path}: damaged, or not an ONNX model. ONNX Runtime says: {error}") from None


class OnnxBackend:
    def __init__(self, path: Path, device: str | None = None) -> None:
        self._session = onnx_session(path, device)
        if any(given.name == "hints" for given in self._session.get_inputs()):
            raise UsageError(f"{path} is a click network; give it to `refine`, or to `review --click-model`")
        description = self._session.get_modelmeta().custom_metadata_map.get("dermseg")
        if description is None:
            raise DermsegError(f"{path}: not the model.onnx of a dermseg run")
        self.spec = ModelSpec.from_json(description, path)
        self.device = (device or "cuda") if self._session.get_providers()[0] == CUDA else "cpu"
        if device and self.device != device:
            raise UsageError(f"{path.name} cannot run on {device}: that needs a GPU and the package onnxruntime-gpu")

    def __call__(self, pixels: Pixels) -> NDArray[Any]:
        probabilities: NDArray[Any] = self._session.run(None, {"pixels": pixels[None]})[0][0]
        return probabilities


class Ensemble:
    """The mean of its members' probabilities, each centred on its own outline, at the largest input size."""

    def __init__(self, members: Sequence[Backend]) -> None:
        self._members = members
        specs = [member.spec for member in members]
        targets = sorted({spec.target for spec in specs})
        if len(targets) > 1:
            raise UsageError(f"these models outline different things ({' and '.join(targets)}), so they have no mean")
        self.device = members[0].device
        self.spec = replace(
            max(specs, key=lambda spec: spec.size[0] * spec.size[1]),
            threshold=0.5,
            border=0.0,
            confidence=np.mean([weights_of(spec) for spec in specs], axis=0).tolist(),
            smartphone_cut=None,
            held_out=[],
        ).having_seen(specs)

    def __call__(self, pixels: Pixels) -> NDArray[Any]:
        total = np.zeros(self.spec.size, np.float32)
        for member in self._members:
            own = np.asarray(cv2.resize(pixels, member.spec.size[::-1], interpolation=cv2.INTER_AREA), np.uint8)
            total += cv2.resize(recentred(member(own), member.spec), self.spec.size[::-1])
        return total / len(self._members)


def open_backend(path: Path, device: str | None = None) -> Backend:
    if path.suffix == ".onnx":
        return OnnxBackend(path, device)
    require_extra("train", f"{path.name} runs on torch, so it", "torch", "monai")
    from ..networks.torch_backend import TorchBackend

    return TorchBackend(path, device)


def open_models(paths: Sequence[Path], device: str | None = None) -> tuple[Backend, str]:
    """One backend for all, and its label."""
    if device is not None and not re.fullmatch(r"cpu|cuda(:\d+)?", device):
        raise UsageError(f'device is "cpu", "cuda" or one GPU such as "cuda:1", not {device!r}')
    backends = [open_backend(path, device) for path in paths]
    labels = [model_label(path, backend.spec) for path, backend in zip(paths, backends, strict=True)]
    if len(backends) == 1:
        return backends[0], labels[0]
    names = "+".join(label.rpartition(" ")[0] for label in labels)
    return Ensemble(backends), f"{names} {zlib.crc32(' '.join(sorted(map(identity, labels))).encode()):08x}"
