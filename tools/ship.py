"""Makes finished runs the shipped models: python tools/ship.py RUN..."""

import shutil
import sys
from pathlib import Path

from dermseg.networks.weights import ModelFile, save_bare_model
from dermseg.storage.models import SHIPPED

MODELS = Path(__file__).resolve().parents[1] / "bundle" / "models"

for run in map(Path, sys.argv[1:]):
    model = ModelFile(run)
    if model.spec.network not in SHIPPED or not (run / "model.onnx").exists():
        sys.exit(f"{run} is not a finished run of {' or '.join(SHIPPED)}")
    if model.spec.network == "dsnet":
        save_bare_model(MODELS / "model.pt", model)
    else:
        for suffix in (".pt", ".onnx"):
            shutil.copyfile(run / f"model{suffix}", MODELS / f"lite{suffix}")
