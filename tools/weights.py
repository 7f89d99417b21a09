"""Trains all the shipped models, at settings made for a large GPU, and ships them. A stopped run resumes.

    make weights DATA=ISIC2017 UNLABELLED=PHOTOS SMARTPHONE=PAD_UFES.csv HAM10000=HAM10000.csv \\
        SKIN=FITZPATRICK17K NOT_SKIN=PICTURES EXTRA=ISIC2018_EXTRA

SKIN must hold no melanomas or naevi. `--tiny` tries the sequence on a CPU. The result differs a little from the shipped
weights: their `dsnet` is a mean of two epochs, and their `spots` also saw simpler scenes.

On validation, the shipped `lite` scores 0.797 on ISIC-2017, 0.868 on EXTRA, 0.899 on HAM10000 and 0.635 on PAD-UFES-20.
It has no second pass on a close-up: that gained 0.007 on doubtful masks, but made their confidence less reliable.
"""

import argparse
import csv
import json
import random
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import prune
from ship import MODELS, ship
from spots import training as spots_training
from spots.scene_parts import read_parts

from dermseg.adaptation.calibration import fit_confidence
from dermseg.datasets.fault_survey import survey_pairs
from dermseg.datasets.find_dataset import find_dataset
from dermseg.datasets.photos_to_segment import find_photos
from dermseg.datasets.rows import Pair
from dermseg.networks.onnx_export import export_onnx
from dermseg.networks.torch_backend import TorchBackend
from dermseg.networks.weights import ModelFile, save_model
from dermseg.workflow.finishing import samples

TEACHERS = ((18, 30, 0.06), (24, 18, 0.04), (12, 45, 0.06), (18, 14, 0.03))  # token rows, epochs, encoder's rate
REVISITED = 2500  # unlabelled photos that keep lite from forgetting, while it learns smartphone photos
HAM10000_OVERLAY = Path(__file__).with_name("ham10000.yaml")
# With --tiny:
TINY_SETTINGS = {"epochs": 1, "val_interval": 1, "batch_size": 8, "pretrained": False}
TINY_ROWS, TINY_STEPS = 3, 3


def pairs_of(data: Path, split: str) -> list[Pair]:
    return [pair for pair in find_dataset(data).pairs if pair.split == split]


def photos_in(folder: Path) -> list[Path]:
    return [photo.path for photo in find_photos(folder).photos]


def is_finished(run: Path) -> bool:
    return (run / "model.onnx").exists()


def averaged(before: Path, after: Path, validation: list[Pair] | None = None) -> Path:
    """A model with the mean of two runs' weights. With `validation`, its confidence is fitted again."""
    first, second = ModelFile(before), ModelFile(after)
    weights = {}
    for key, value in second.weights.items():
        weights[key] = ((first.weights[key].double() + value) / 2).to(value.dtype)
    folder = after.with_name(f"{after.name}-mean")
    folder.mkdir(exist_ok=True)
    spec = second.spec
    save_model(folder / "model.pt", spec, weights)
    if validation:
        examples = survey_pairs(validation, size=spec.size).require_sound()
        spec = replace(spec, confidence=fit_confidence(samples(TorchBackend(folder / "model.pt"), examples), spec))
        save_model(folder / "model.pt", spec, weights)
    export_onnx(ModelFile(folder).network(), spec, folder / "model.onnx")
    return folder


@dataclass
class Stages:
    """Each stage returns the folder of its model. The fields are the command's arguments."""

    data: Path
    unlabelled: Path
    smartphone: Path
    ham10000: Path
    skin: Path
    not_skin: Path
    extra: Path | None
    runs: Path
    tiny: bool

    def train(self, name: str, data: Path, *options: str | Path, **settings: object) -> Path:
        run = self.runs.absolute() / name
        words = ["train", data, "-o", run, *options]
        for key, value in (settings | TINY_SETTINGS if self.tiny else settings).items():
            words += ["--set", f"{key}={json.dumps(value)}"]
        command = ["dermseg", *map(str, words)]
        print(f"$ {shlex.join(command)}", flush=True)
        status = subprocess.run([sys.executable, "-m", *command]).returncode
        if status:
            sys.exit(status)
        return run

    def joined_list(self, name: str, sources: list[str]) -> Path:
        """One dataset, with a row for each mask: these sources' training photos, and the usual validation photos."""
        parts = [(source, "train", pairs_of(getattr(self, source), "train")) for source in sources]
        parts.append(("data", "validation", pairs_of(self.data, "validation")))
        parts.append(("smartphone", "validation", pairs_of(self.smartphone, "validation")))
        if self.extra:
            parts.append(("extra", "validation", find_dataset(self.extra).pairs))
        with (self.runs / name).open("w", newline="", encoding="utf-8") as file:
            table = csv.writer(file)
            table.writerow(["image", "mask", "annotator", "split", "group", "checked", "source"])
            for source, split, pairs in parts:
                for pair in pairs:
                    facts = split, pair.group, pair.columns.get("checked"), source
                    for mask, annotator in zip(pair.masks, pair.annotators, strict=True):
                        table.writerow([pair.image.absolute(), mask.absolute(), annotator, *facts])
        return self.runs / name

    def teachers(self) -> list[str | Path]:
        """The options that make a run learn from them."""
        options: list[str | Path] = []
        for seed, (rows, epochs, factor) in enumerate(TEACHERS[:1] if self.tiny else TEACHERS, 1):
            arguments = {"rows": TINY_ROWS if self.tiny else rows}
            settings = {"network_arguments": arguments, "epochs": epochs, "encoder_rate_factor": factor, "seed": seed}
            options += ["--teacher", self.train(f"teacher-{seed}", self.data, "--recipe", "teacher-base", **settings)]
        return options

    def dsnet(self, teachers: list[str | Path]) -> Path:
        first = self.train("dsnet-first", self.data, "--recipe", "dsnet")
        return self.train("dsnet", self.data, "--start-from", first, *teachers, epochs=9, encoder_rate_factor=0.15)

    def first_lite(self, teachers: list[str | Path]) -> Path:
        # About 9,300 steps with 11,747 unlabelled photos. The one validation, at the end, keeps the last weights.
        budget = {"epochs": 75, "val_interval": 75, "batch_size": 128, "learning_rate": 0.004, "labelled_repeats": 2}
        return self.train("lite", self.data, "--recipe", "lite", *teachers, "--unlabelled", self.unlabelled, **budget)

    def pruned_lite(self, lite: Path) -> Path:
        pruned = lite.with_name("lite-pruned")
        if not is_finished(pruned):
            prune.prune(lite, self.data, self.unlabelled, pruned, TINY_STEPS if self.tiny else prune.STEPS)
        return pruned

    def smartphone_lite(self, pruned: Path, two_datasets: Path) -> Path:
        revisited = self.runs / "revisited"
        revisited.mkdir(exist_ok=True)
        photos = photos_in(self.unlabelled)
        for photo in random.Random(0).sample(photos, min(REVISITED, len(photos))):
            shutil.copyfile(photo, revisited / photo.name)
        budget = {"epochs": 24, "val_interval": 3, "batch_size": 24, "learning_rate": 0.0015, "labelled_repeats": 2}
        options = "--start-from", pruned, "--teacher", pruned, "--unlabelled", revisited
        return self.train("lite-smartphone", two_datasets, *options, teacher_share=0, **budget)

    def ham10000_lite(self, lite: Path, three_datasets: Path) -> Path:
        # The last epoch is wanted, even if it is worse than the start on validation, which has no HAM10000 photo.
        budget = {"epochs": 12, "val_interval": 12, "batch_size": 24, "learning_rate": 0.0015, "baseline": None}
        return self.train("lite-ham10000", three_datasets, "--start-from", lite, "--config", HAM10000_OVERLAY, **budget)

    def clicks(self, first_lite: Path, smartphone_lite: Path, two_datasets: Path) -> Path:
        recipe = "--recipe", "clicks", "--start-from"
        # About 8,300 steps.
        budget = {"epochs": 260, "val_interval": 20, "patience": 260, "batch_size": 64}
        first = self.train("clicks", self.data, *recipe, first_lite, first_masks_from=str(first_lite), **budget)
        budget = {"epochs": 9, "batch_size": 12, "learning_rate": 0.0007, "first_masks_from": str(smartphone_lite)}
        further = self.train("clicks-smartphone", two_datasets, *recipe, first, **budget)
        # The further epochs alone lose accuracy on dermoscopy photos. The mean of before and after does not.
        return averaged(first, further)

    def spots(self, lite: Path, three_datasets: Path) -> Path:
        run = lite.with_name("spots")
        if not is_finished(run):
            parts = read_parts(
                lesions=pairs_of(three_datasets, "train"),
                skins_with_lesion=pairs_of(self.smartphone, "train"),
                skins=photos_in(self.skin),
                other_pictures=photos_in(self.not_skin),
            )
            spots_training.train_spots(lite, parts, run, TINY_STEPS if self.tiny else spots_training.STEPS)
        return run

    def run(self) -> None:
        self.runs.mkdir(parents=True, exist_ok=True)
        two_datasets = self.joined_list("two-datasets.csv", ["data", "smartphone"])
        three_datasets = self.joined_list("three-datasets.csv", ["data", "smartphone", "ham10000"])

        teachers = self.teachers()
        dsnet = self.dsnet(teachers)
        first_lite = self.first_lite(teachers)
        smartphone_lite = self.smartphone_lite(self.pruned_lite(first_lite), two_datasets)
        ham10000_lite = self.ham10000_lite(smartphone_lite, three_datasets)
        # The mean of before and after loses least on the other datasets.
        lite = averaged(smartphone_lite, ham10000_lite, pairs_of(three_datasets, "validation"))
        clicks = self.clicks(first_lite, smartphone_lite, two_datasets)
        spots = self.spots(ham10000_lite, three_datasets)

        for name, run in {"dsnet": dsnet, "lite": lite, "clicks": clicks, "spots": spots}.items():
            ship(run, self.runs / "models" if self.tiny else MODELS, name)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="ISIC-2017")
    parser.add_argument("unlabelled", type=Path, help="photos without masks, for lite")
    parser.add_argument("smartphone", type=Path, help="PAD-UFES-20 with its masks and splits")
    parser.add_argument("ham10000", type=Path, help="HAM10000 with its masks and splits, for lite and spots")
    parser.add_argument("skin", type=Path, help="clinical photos that show no moles, as backgrounds for spots")
    parser.add_argument("not_skin", type=Path, help="pictures that show no skin, as backgrounds for spots")
    parser.add_argument("--extra", type=Path, help="a dataset of further validation photos")
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="where the runs go (default: runs)")
    parser.add_argument("--tiny", action="store_true", help="try the sequence: an epoch each, shipped to RUNS/models")
    Stages(**vars(parser.parse_args())).run()
