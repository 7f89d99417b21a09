"""Trains all the shipped models, at settings made for a large GPU, and ships them. A stopped run resumes."""

import argparse
import csv
import json
import random
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from prune import STEPS, prune
from ship import MODELS, ship

from dermseg.datasets.find_dataset import find_dataset
from dermseg.datasets.folder_contents import find_photos
from dermseg.networks.onnx_export import export_onnx
from dermseg.networks.weights import ModelFile, save_model

TEACHERS = ((18, 30, 0.06), (24, 18, 0.04), (12, 45, 0.06), (18, 14, 0.03))  # token rows, epochs, encoder's rate
TINY = {"epochs": 1, "val_interval": 1, "batch_size": 8}
TINY_ROWS = 3
REVISITED = 2500  # unlabelled photos that keep lite from forgetting, while it learns smartphone photos

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, help="ISIC-2017")
parser.add_argument("unlabelled", type=Path, help="photos without masks, for lite alone")
parser.add_argument("smartphone", type=Path, help="PAD-UFES-20 with its masks and splits, for lite and clicks")
parser.add_argument("--extra", type=Path, help="a dataset of further validation photos for the smartphone stage")
parser.add_argument("--runs", type=Path, default=Path("runs"), help="where the runs go (default: runs)")
parser.add_argument("--tiny", action="store_true", help="try the sequence: one epoch each, shipped to RUNS/models")
call = parser.parse_args()


def train(name: str, *options: str | Path, data: Path = call.data, **settings: object) -> Path:
    run = call.runs.absolute() / name
    words = ["train", data, "-o", run, *options]
    for key, value in (settings | TINY if call.tiny else settings).items():
        words += ["--set", f"{key}={json.dumps(value)}"]
    command = ["dermseg", *map(str, words)]
    print(f"$ {shlex.join(command)}", flush=True)
    if status := subprocess.run([sys.executable, "-m", *command]).returncode:
        sys.exit(status)
    return run


def joined_list() -> Path:
    """One dataset of the dermoscopy and the smartphone photos, with a row for each mask and no test photo."""
    pairs = [(pair, pair.split) for data in (call.data, call.smartphone) for pair in find_dataset(data).pairs]
    pairs += [(pair, "validation") for pair in (find_dataset(call.extra).pairs if call.extra else [])]
    with (call.runs / "both.csv").open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["image", "mask", "annotator", "split", "group", "checked"])
        for pair, split in pairs:
            facts = split, pair.group, pair.columns.get("checked")
            for mask, annotator in zip(pair.masks, pair.annotators, strict=True) if split != "test" else ():
                table.writerow([pair.image.absolute(), mask.absolute(), annotator, *facts])
    return call.runs / "both.csv"


def some_unlabelled() -> Path:
    folder, photos = call.runs / "revisited", find_photos(call.unlabelled).photos
    folder.mkdir(exist_ok=True)
    for photo in random.Random(0).sample(photos, min(REVISITED, len(photos))):
        shutil.copyfile(photo.path, folder / photo.path.name)
    return folder


def averaged(before: Path, after: Path) -> Path:
    first, second, folder = ModelFile(before), ModelFile(after), after.with_name(f"{after.name}-mean")
    weights = {
        key: ((first.weights[key].double() + value) / 2).to(value.dtype) for key, value in second.weights.items()
    }
    folder.mkdir(exist_ok=True)
    save_model(folder / "model.pt", second.spec, weights)
    export_onnx(ModelFile(folder).network(), second.spec, folder / "model.onnx")
    return folder


teachers: list[str | Path] = []
for seed, (rows, epochs, factor) in enumerate(TEACHERS, 1):
    arguments = {"rows": TINY_ROWS if call.tiny else rows}
    settings = {"network_arguments": arguments, "epochs": epochs, "encoder_rate_factor": factor, "seed": seed}
    teachers += ["--teacher", train(f"teacher-{seed}", "--recipe", "teacher-base", **settings)]

first_dsnet = train("dsnet-first", "--recipe", "dsnet")
dsnet = train("dsnet", "--start-from", first_dsnet, *teachers, epochs=9, encoder_rate_factor=0.15)

# About 9,300 steps with 11,747 unlabelled photos. The one validation, at the end, keeps the last weights.
budget = {"epochs": 75, "val_interval": 75, "batch_size": 128, "learning_rate": 0.004, "labelled_repeats": 2}
lite = train("lite", "--recipe", "lite", *teachers, "--unlabelled", call.unlabelled, **budget)

# About 8,300 steps.
budget = {"epochs": 260, "val_interval": 20, "patience": 260, "batch_size": 64, "first_masks_from": str(lite)}
clicks = train("clicks", "--recipe", "clicks", "--start-from", lite, **budget)

pruned = lite.with_name("lite-pruned")
if not (pruned / "model.onnx").exists():
    prune(lite, call.data, call.unlabelled, pruned, 3 if call.tiny else STEPS)

both = joined_list()
budget = {"epochs": 24, "val_interval": 3, "batch_size": 24, "learning_rate": 0.0015, "labelled_repeats": 2}
sources = "--start-from", pruned, "--teacher", pruned, "--unlabelled", some_unlabelled()
final_lite = train("lite-smartphone", *sources, data=both, teacher_share=0, **budget)

# The further epochs alone lose accuracy on dermoscopy photos. The mean of before and after does not.
budget = {"epochs": 9, "batch_size": 12, "learning_rate": 0.0007, "first_masks_from": str(final_lite)}
further = train("clicks-smartphone", "--recipe", "clicks", "--start-from", clicks, data=both, **budget)

for finished in (dsnet, final_lite, averaged(clicks, further)):
    ship(finished, call.runs / "models" if call.tiny else MODELS)
