"""Makes a finished run one of the shipped models, and writes its terms of use into it."""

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
FITZPATRICK_TERMS = "It learnt from photos of Fitzpatrick17k (Groh et al., 2021), which are under CC BY-NC-SA 3.0."
TERMS = {
    "dsnet": [],
    "clicks": [NON_COMMERCIAL, SMARTPHONE_TERMS],
    "lite": [NON_COMMERCIAL, SMARTPHONE_TERMS, HAM10000_TERMS],
    "spots": [NON_COMMERCIAL, SMARTPHONE_TERMS, HAM10000_TERMS, FITZPATRICK_TERMS],
}
# The lowest confidence at which fewer than 15% of PAD-UFES-20's `ok` validation masks have a Jaccard under 0.65.
SMARTPHONE_CUT = 0.7


def ship(run: Path, models: Path, name: str | None = None) -> None:
    """`name` is by default that of the run's network. `spots` has the network of `lite`, so it must be named."""
    model = ModelFile(run)
    name = name or model.spec.network
    if name not in TERMS or not (run / "model.onnx").exists():
        sys.exit(f"{run} is not a finished run of one of these: {', '.join(TERMS)}")
    models.mkdir(exist_ok=True)
    if name == "dsnet":
        save_bare_model(models / "model.pt", model)
        return
    spec = replace(model.spec, terms=TERMS[name])
    if name == "lite":
        spec = replace(spec, smartphone_cut=SMARTPHONE_CUT)
        save_model(models / "lite.pt", spec, model.weights)
    export_onnx(model.network(), spec, models / f"{name}.onnx")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--as", dest="name", choices=TERMS, help="the model to replace (default: the run's network)")
    ship(models=MODELS, **vars(parser.parse_args()))
