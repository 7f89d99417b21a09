"""Runs and exports a model with the parts that the training config has built, where its file cannot rebuild them."""

from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from monai.transforms import Compose
from monai.utils import convert_to_tensor
from numpy.typing import NDArray

from ..errors import DermsegError
from ..imaging.arrays import Pixels
from ..inference.backends import Backend, OnnxBackend
from ..networks.intensity import in_torch
from ..networks.onnx_export import onnx_file
from ..networks.torch_backend import TorchBackend
from ..networks.weights import ModelFile
from ..storage.model_spec import ModelSpec
from .batches import split_load
from .config_errors import one_line
from .model_description import require_overlay

MOST_DIFFERENCE = 0.02  # between a pixel's probabilities in torch and in the exported graph


class ExportError(DermsegError):
    """A model cannot be turned into an ONNX file. The message says why."""


@dataclass
class ValidationParts:
    """What a run's validation does to a photo."""

    network: torch.nn.Module
    preprocessing: Any
    inferer: Any
    postprocessing: Any
    device: str | torch.device

    def require_for(self, spec: ModelSpec) -> None:
        require_overlay(spec, self.network, self.preprocessing, self.inferer, self.postprocessing)

    def network_of(self, model: ModelFile) -> torch.nn.Module:
        """On the CPU, and apart from the network that is being trained."""
        if "network_def" in model.spec.overlay:
            return model.load_into(deepcopy(self.network).cpu()).eval()
        return model.network()

    def backend_of(self, path: Path) -> Backend:
        model = ModelFile(path)
        if model.spec.overlay:
            return OverlayBackend(self.network_of(model), model.spec, self, self.device)
        return TorchBackend(path, self.device)

    def exported(self, network: torch.nn.Module, spec: ModelSpec, photo: Pixels) -> bytes:
        """The model as an ONNX file. `network` is on the CPU. A user's own parts are checked on `photo`."""
        for key in ("preprocessing", "postprocessing"):
            if key in spec.overlay:
                raise ExportError(f"an ONNX file cannot hold the {key} {spec.overlay[key].rpartition(' ')[0]}")
        try:
            content = onnx_file(network, spec, self.inferer)
            difference = self.difference_from(content, network, spec, photo) if spec.overlay else 0.0
        except Exception as error:  # The exporter and a user's code can raise anything.
            reason = one_line(error).rpartition("model.onnx: ")[2]  # without the temporary file's path
            raise ExportError(reason) from None
        if not difference <= MOST_DIFFERENCE:
            raise ExportError("its graph gives other probabilities, as when the code branches on a tensor's values")
        return content

    def difference_from(self, content: bytes, network: torch.nn.Module, spec: ModelSpec, photo: Pixels) -> float:
        with TemporaryDirectory() as folder:
            path = Path(folder, "model.onnx")
            path.write_bytes(content)
            in_graph = OnnxBackend(path)(photo)
        in_validation = OverlayBackend(network, spec, self, "cpu")(photo)
        return float(np.abs(in_graph - in_validation).max())


class OverlayBackend:
    """Turns pixels into probabilities with validation's own transforms and inferer."""

    def __init__(
        self, network: torch.nn.Module, spec: ModelSpec, parts: ValidationParts, device: str | torch.device
    ) -> None:
        self.spec, self.device = spec, str(device)
        self.network, self.inferer = network.to(device).eval(), parts.inferer
        self.scaling = Compose(split_load(parts.preprocessing)[1])
        self.smoothing = in_torch(spec.smoothing)

    @torch.no_grad()
    def __call__(self, pixels: Pixels) -> NDArray[Any]:
        photo = torch.tensor(pixels).permute(2, 0, 1).float()
        scaled = self.scaling({"image": photo, "label": torch.zeros_like(photo[:1])})["image"]
        batch = convert_to_tensor(scaled, track_meta=False)[None].contiguous().to(self.device)
        logits = self.inferer(batch, self.network).float().cpu()
        return np.asarray(self.smoothing(logits.sigmoid())[0, 0])
