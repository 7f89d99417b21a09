"""The work of `dermseg compare`."""

import gc
from argparse import Namespace

from ..errors import UsageError
from ..evaluation import Evaluation
from ..inference.segmenter import Segmenter
from ..reports.papers_table import PUBLISHED, compare
from ..reports.scores_report import PAGE
from ..study.own_files import result_folder
from .evaluate import evaluate
from .run_config import recipe_file, run_config


def run(call: Namespace) -> int:
    cells = [cell for cell in PUBLISHED if not call.only or {cell.recipe, cell.name} & set(call.only)]
    if unknown := set(call.only) - {name for cell in PUBLISHED for name in (cell.recipe, cell.name)}:
        known = ", ".join(cell.name for cell in PUBLISHED)
        raise UsageError(f"there is no run {min(unknown)}; give a recipe, or one of {known}")
    settings = dict(call.set) | ({"epochs": call.epochs} if call.epochs else {})
    evaluations = {}
    for cell in cells:
        print(f"== {cell.name}")
        folder = call.output / cell.name
        own = {"dataset_dir": call.data, "output_dir": folder, "loss_name": cell.loss, "advice": None}
        # For a finished run, this only checks that the settings are unchanged.
        run_config("train.yaml", [recipe_file(cell.recipe), *call.config], settings | own)
        evaluations[cell] = folder / "evaluation"
        if not (evaluations[cell] / PAGE).exists():
            with Evaluation(evaluations[cell]) as evaluation:
                print(evaluate(evaluation, call.data, Segmenter(folder)).text())
        gc.collect()  # Engines and handlers refer to each other, and hold the last network's gigabytes.
    text, files = compare(evaluations)
    with result_folder(call.output, "compare") as written:
        written.write(files)
    print(f"{text}\nSee {call.output / 'comparison.csv'} and roc.pdf")
    return 0
