import gc
from argparse import ArgumentParser, Namespace

from ..errors import UsageError
from ..inference.segmenter import Segmenter
from ..reports.comparison import PUBLISHED, compare
from ..reports.evaluation import Evaluation, evaluate
from ..reports.scores import PAGE
from ..storage.journal import Journal
from .arguments import add_data, add_output, count
from .configs import add_settings, recipe_file, run_config


def add_arguments(parser: ArgumentParser) -> None:
    add_data(parser)
    add_output(parser, "a rerun resumes")
    add = parser.add_argument
    add("--epochs", type=count, metavar="N", help="for every run (default: each recipe's)")
    add("--only", action="append", default=[], metavar="NAME", help="a recipe, or RECIPE.LOSS; may be repeated")
    add_settings(parser)


def run(call: Namespace) -> int:
    cells = [cell for cell in PUBLISHED if not call.only or {cell.recipe, cell.name} & set(call.only)]
    if unknown := set(call.only) - {name for cell in PUBLISHED for name in (cell.recipe, cell.name)}:
        known = ", ".join(cell.name for cell in PUBLISHED)
        raise UsageError(f"there is no {min(unknown)}; choose recipes or from {known}")
    settings = dict(call.set) | ({"epochs": call.epochs} if call.epochs else {})
    evaluations = {}
    for cell in cells:
        print(f"== {cell.name}")
        folder = call.output / cell.name
        own = {"dataset_dir": call.data, "output_dir": folder, "loss_name": cell.loss, "advice": None}
        # A finished run only checks that its settings are the same.
        run_config("train.yaml", [recipe_file(cell.recipe), *call.config], settings | own)
        evaluations[cell] = folder / "evaluation"
        if not (evaluations[cell] / PAGE).exists():
            with Evaluation(evaluations[cell]) as evaluation:
                print(evaluate(evaluation, call.data, Segmenter(folder)).text())
        gc.collect()  # Engines and handlers refer to each other, and hold the last network's gigabytes.
    text, files = compare(evaluations)
    Journal(call.output).write(files)
    print(f"{text}\nSee {call.output / 'comparison.csv'} and roc.pdf")
    return 0
