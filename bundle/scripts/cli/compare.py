import gc
from argparse import ArgumentParser, Namespace

from ..errors import UsageError
from ..reports.comparison import PUBLISHED, compare
from ..storage.journal import Journal
from .arguments import add_data, add_output, count, setting
from .configs import recipe_file, run_config


def add_arguments(parser: ArgumentParser) -> None:
    add_data(parser)
    add_output(parser, "a rerun resumes")
    add = parser.add_argument
    add("--epochs", type=count, metavar="N", help="for every run (default: each recipe's)")
    add("--only", action="append", default=[], metavar="NAME", help="a recipe, or RECIPE.LOSS; may be repeated")
    add("--set", type=setting, action="append", default=[], metavar="KEY=VALUE", help="any setting of train.yaml")


def run(call: Namespace) -> int:
    cells = [cell for cell in PUBLISHED if not call.only or {cell.recipe, cell.name} & set(call.only)]
    for name in set(call.only) - {name for cell in PUBLISHED for name in (cell.recipe, cell.name)}:
        raise UsageError(f"there is no {name}; choose recipes or from {', '.join(cell.name for cell in PUBLISHED)}")
    evaluations = {}
    for cell in cells:
        print(f"== {cell.name}")
        folder = call.output / cell.name
        data = {"dataset_dir": call.data, "output_dir": folder}
        # A finished run only checks that its settings are the same.
        run_config(
            "train.yaml",
            [recipe_file(cell.recipe)],
            {"epochs": call.epochs, **dict(call.set), **data, "loss_name": cell.loss},
        )
        evaluations[cell] = folder / "evaluation"
        if not (evaluations[cell] / "report.html").exists():
            run_config("evaluate.yaml", [], {**data, "model": folder, "output_dir": evaluations[cell]})
        gc.collect()  # Engines and handlers refer to each other, and hold the last network's gigabytes.
    text, files = compare(evaluations)
    Journal(call.output).write(files)
    print(f"{text}\nSee {call.output / 'comparison.csv'} and roc.pdf")
    return 0
