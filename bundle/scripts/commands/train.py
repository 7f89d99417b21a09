from argparse import Namespace

from ..errors import require_extra
from .configs import recipe_file, run_config


def run(call: Namespace) -> int:
    recipe = call.recipe
    if call.start_from and not recipe:
        require_extra("train", "Training", "torch", "monai")
        from ..networks.weights import ModelFile

        recipe = ModelFile(call.start_from).spec.network
    options = {
        "dataset_dir": call.data,
        "output_dir": call.output,
        "epochs": call.epochs,
        "fold": call.fold,
        "loss_name": call.loss,
        "start_from": call.start_from,
        "teacher": call.teacher,
    }
    given = {key: value for key, value in options.items() if value is not None}
    run_config("train.yaml", [recipe_file(recipe)] if recipe else [], dict(call.set) | given)
    return 0
