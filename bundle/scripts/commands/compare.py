import gc
from argparse import Namespace

from ..errors import UsageError
from ..journal import Journal
from ..scoring.comparison import PUBLISHED, compare
from .configs import recipe_file, run_config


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
