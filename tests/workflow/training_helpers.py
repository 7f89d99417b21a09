"""Runs of a network so small that it learns the drawn lesions in a second."""

import json

import torch
from helpers import call

from dermseg.commands.run_config import parse_config, run_config

SIZE = (48, 64)
UNET = {"spatial_dims": 2, "in_channels": 3, "out_channels": 1, "channels": [6, 8], "strides": [2], "norm": "batch"}
SMALL = {
    "network_name": "monai.UNet",
    "network_arguments": UNET,
    "input_size": list(SIZE),
    "epochs": 3,
    "batch_size": 3,
    "learning_rate": 0.05,
}


def as_options(settings):
    return [word for key, value in settings.items() for word in ("--set", f"{key}={json.dumps(value)}")]


def overlay_file(beside, overlay):
    path = beside.with_name(f"{beside.name}.json")
    path.write_text(json.dumps(overlay))
    return path


def train(data, folder, *options, overlay=None, **settings):
    configs = ("--config", overlay_file(folder, overlay)) if overlay else ()
    return call("train", data, "-o", folder, *as_options(SMALL | settings), *configs, *options)


def training_config(data, folder, **settings):
    return parse_config("train.yaml", [], {"dataset_dir": data, "output_dir": folder, **SMALL, **settings})


def run_bundle(name, data, folder, overlay=None, **settings):
    overlays = [overlay_file(folder, overlay)] if overlay else []
    run_config(f"{name}.yaml", overlays, {"dataset_dir": data, "output_dir": folder, **settings})
    return folder


def record(run):
    return json.loads((run / "run.json").read_text())


def last_weights(run):
    return torch.load(run / "checkpoint.pt")["network"]


def same_weights(a, b):
    return all(torch.equal(a[key].half(), b[key].half()) for key in a)
