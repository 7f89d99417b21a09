"""Makes finished runs of dsnet, lite and clicks the shipped models, and writes their terms of use into them."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from dermseg.networks.onnx_export import export_onnx
from dermseg.networks.weights import ModelFile, save_bare_model, save_model
from dermseg.storage.model_spec import NON_COMMERCIAL

MODELS = Path(__file__).resolve().parents[1] / "bundle" / "models"
SMARTPHONE_TERMS = (
    "It learnt, itself or through another model, from PAD-UFES-20 (Pacheco et al., 2020), whose photos are under "
    "CC BY 4.0, and from masks by students of the IT University of Copenhagen, for which no terms are known."
)
HAM10000_TERMS = (
    "It learnt, itself or through another model, from HAM10000 (Tschandl et al., 2018) and its masks "
    "(Tschandl et al., 2020), which are under CC BY-NC 4.0."
)
# The lowest confidence at which fewer than 15% of PAD-UFES-20's `ok` validation masks have a Jaccard under 0.65.
SMARTPHONE_CUT = 0.7


def ship(run: Path, models: Path) -> None:
    model = ModelFile(run)
    name = model.spec.network
    if name not in ("dsnet", "lite", "clicks") or not (run / "model.onnx").exists():
        sys.exit(f"{run} is not a finished run of dsnet, lite or clicks")
    models.mkdir(exist_ok=True)
    if name == "dsnet":
        save_bare_model(models / "model.pt", model)
        return
    spec = replace(model.spec, terms=[NON_COMMERCIAL, SMARTPHONE_TERMS])
    if name == "lite":
        spec = replace(spec, terms=[*spec.terms, HAM10000_TERMS], smartphone_cut=SMARTPHONE_CUT)
        save_model(models / "lite.pt", spec, model.weights)
    export_onnx(model.network(), spec, models / f"{name}.onnx")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs="+")
    for folder in parser.parse_args().runs:
        ship(folder, MODELS)
