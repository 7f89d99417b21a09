import gc
from argparse import ArgumentParser, Namespace

from ..errors import UsageError
from ..inference.segmenter import Segmenter
from ..reports.comparison import PUBLISHED, compare
from ..reports.evaluation import Evaluation, evaluate
from ..reports.scores import PAGE
from ..study.files import result_folder
from .arguments import add_data, add_output, count
from .configs import add_settings, recipe_file, run_config

PAPERS = """The papers are Hasan et al., "DSNet: Automatic Dermoscopic Skin Lesion Segmentation" (arXiv 1907.04305), for
the recipes dsnet-paper, unet and fcn8s, and Venkatesh et al., "A Deep Residual Architecture for Skin Lesion
Segmentation" (2018), for msr-unet. Their figures are for ISIC-2017. All ten runs together need a GPU."""


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = PAPERS
    add_data(parser)
    add_output(parser, "the folder for the runs and the table; the same command resumes")
    add = parser.add_argument
    add("--epochs", type=count, metavar="N", help="passes over the photos, for every run (default: each recipe's own)")
    only = "run only this recipe, such as unet, or a recipe with one loss, such as unet.iou; may be repeated"
    add("--only", action="append", default=[], metavar="NAME", help=only)
    add_settings(parser)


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
