"""Makes finished runs of dsnet, lite and clicks the shipped models."""

import argparse
import shutil
import sys
from pathlib import Path

from dermseg.networks.weights import ModelFile, save_bare_model

MODELS = Path(__file__).resolve().parents[1] / "bundle" / "models"
COPIED = {"dsnet": (), "lite": (".pt", ".onnx"), "clicks": (".onnx",)}


def ship(run: Path, models: Path) -> None:
    model = ModelFile(run)
    name = model.spec.network
    if name not in COPIED or not (run / "model.onnx").exists():
        sys.exit(f"{run} is not a finished run of {', '.join(COPIED)}")
    models.mkdir(exist_ok=True)
    if name == "dsnet":
        save_bare_model(models / "model.pt", model)
    for suffix in COPIED[name]:
        shutil.copyfile(run / f"model{suffix}", models / f"{name}{suffix}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs="+")
    for folder in parser.parse_args().runs:
        ship(folder, MODELS)
