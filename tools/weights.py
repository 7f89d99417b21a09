"""Trains all the shipped models, at settings made for a large GPU, and ships them. A stopped run resumes."""

import argparse
import json
import shlex
import subprocess
import sys
from pathlib import Path

from prune import STEPS, prune
from ship import MODELS, ship

TEACHERS = ((18, 30, 0.06), (24, 18, 0.04), (12, 45, 0.06), (18, 14, 0.03))  # token rows, epochs, encoder's rate
TINY = {"epochs": 1, "val_interval": 1, "batch_size": 8}
TINY_ROWS = 3

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, help="ISIC-2017")
parser.add_argument("unlabelled", type=Path, help="photos without masks, for lite alone")
parser.add_argument("--runs", type=Path, default=Path("runs"), help="where the runs go (default: runs)")
parser.add_argument("--tiny", action="store_true", help="try the sequence: one epoch each, shipped to RUNS/models")
call = parser.parse_args()


def train(name: str, *options: str | Path, **settings: object) -> Path:
    run = call.runs.absolute() / name
    words = ["train", call.data, "-o", run, *options]
    for key, value in (settings | TINY if call.tiny else settings).items():
        words += ["--set", f"{key}={json.dumps(value)}"]
    command = ["dermseg", *map(str, words)]
    print(f"$ {shlex.join(command)}", flush=True)
    if status := subprocess.run([sys.executable, "-m", *command]).returncode:
        sys.exit(status)
    return run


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

for finished in (dsnet, pruned, clicks):
    ship(finished, call.runs / "models" if call.tiny else MODELS)
