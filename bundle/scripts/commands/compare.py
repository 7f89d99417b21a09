"""The work of `dermseg compare`: trains and scores the papers' networks, and sets them beside the published figures."""

import gc
from argparse import Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..errors import UsageError
from ..evaluation import Evaluation
from ..inference.segmenter import Segmenter
from ..reports.papers_table import PUBLISHED, Cell, compare
from ..reports.scores_report import PAGE
from ..study.own_files import result_folder
from .evaluate import evaluate
from .run_config import parse_config, recipe_file, run_config

STRIDE = 32  # The networks take only multiples of this.


def chosen_cells(only: Sequence[str]) -> list[Cell]:
    unknown = set(only) - {name for cell in PUBLISHED for name in (cell.recipe, cell.name)}
    if unknown:
        known = ", ".join(cell.name for cell in PUBLISHED)
        raise UsageError(f"there is no run {min(unknown)}; give a recipe, or one of {known}")
    return [cell for cell in PUBLISHED if not only or cell.recipe in only or cell.name in only]


def scaled_size(overlays: Sequence[Path], settings: Mapping[str, Any], scale: float) -> list[int]:
    size = parse_config("train.yaml", overlays, settings).get_parsed_content("input_size")
    return [STRIDE * max(1, round(scale * side / STRIDE)) for side in size]


def fastest_file(run: Path) -> Path:
    """On a GPU that is the run's model.pt, and on a CPU its model.onnx."""
    import torch

    return run / "model.pt" if torch.cuda.is_available() else run


def train_and_score(cell: Cell, call: Namespace) -> Path:
    """Returns the folder of the scores. For a finished run, it only checks that the settings are unchanged."""
    folder: Path = call.output / cell.name
    overlays = [recipe_file(cell.recipe), *call.config]
    settings = dict(call.set) | {"dataset_dir": call.data, "output_dir": folder, "loss_name": cell.loss, "advice": None}
    if call.epochs:
        settings["epochs"] = call.epochs
    if call.scale:
        settings["input_size"] = scaled_size(overlays, settings, call.scale)
    run_config("train.yaml", overlays, settings)
    scores = folder / "evaluation"
    if not (scores / PAGE).exists():
        with Evaluation(scores) as evaluation:
            print(evaluate(evaluation, call.data, Segmenter(fastest_file(folder))).text())
    return scores


def run(call: Namespace) -> int:
    evaluations = {}
    for cell in chosen_cells(call.only):
        print(f"== {cell.name}")
        evaluations[cell] = train_and_score(cell, call)
        gc.collect()  # Engines and handlers refer to each other, and hold the last network's gigabytes.
    text, files = compare(evaluations, call.scale)
    with result_folder(call.output, "compare") as written:
        written.write(files)
    print(f"{text}\nSee {call.output / 'comparison.csv'} and roc.pdf")
    return 0
