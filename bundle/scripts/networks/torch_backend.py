"""Runs a .pt model for the segmenter."""

from pathlib import Path
from typing import Any

import torch
from numpy.typing import NDArray

from ..errors import UsageError
from ..imaging.arrays import Pixels
from .predictor import Predictor
from .weights import ModelFile


class TorchBackend:
    def __init__(self, path: str | Path, device: str | torch.device | None = None) -> None:
        model = ModelFile(path)
        self.spec = model.spec
        self.device = str(device or ("cuda" if torch.cuda.is_available() else "cpu"))
        wanted = torch.device(self.device)
        if wanted.type == "cuda" and (wanted.index or 0) >= torch.cuda.device_count():
            raise UsageError(f"{Path(path).name} cannot run on {self.device}: torch finds no such GPU")
        self._predictor = Predictor(model.network(), self.spec).to(self.device)

    def __call__(self, pixels: Pixels) -> NDArray[Any]:
        with torch.inference_mode():
            probabilities: NDArray[Any] = (
                self._predictor(torch.tensor(pixels, device=self.device)[None])[0].cpu().numpy()
            )
        return probabilities
