from argparse import Namespace

from .configs import run_config


def run(call: Namespace) -> int:
    options = {"dataset_dir": call.data, "output_dir": call.output, "model": call.model or "lite"}
    run_config("evaluate.yaml", [], {**options, "split": call.split, "keep_seen": call.keep_seen})
    return 0
