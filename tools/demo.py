"""Trains briefly, evaluates and segments, on a dataset or on a drawn practice set: python tools/demo.py [DATA]

Then it shows rulers, change between visits, mole maps, and agreement between readers, always on drawn photos.
"""

import os
import random
import shlex
import shutil
import sys
from itertools import count
from pathlib import Path

from dermseg.cli import main
from dermseg.datasets.find_dataset import find_pairs
from dermseg.storage.csv_files import table_bytes

MOST_PHOTOS = 200


def dermseg(*arguments: object) -> None:
    words = [str(argument) for argument in arguments]
    print(f"\n$ dermseg {shlex.join(words)}", flush=True)
    status = main(words)
    if status:
        sys.exit(status)


folder = next(path for path in (Path("demo", str(number)) for number in count(1)) if not path.exists())
data = Path(sys.argv[1]).absolute() if sys.argv[1:] else folder / "practice-set"
if not sys.argv[1:]:
    dermseg("practice", "-o", data)
pairs, problems = find_pairs(data) if data.exists() else ([], ["missing"])
if problems:
    dermseg("check", data)

if len(pairs) > MOST_PHOTOS:
    print(f"The demo takes {MOST_PHOTOS} of the {len(pairs)} photos, to finish in minutes.")
    pairs = random.Random(0).sample(pairs, MOST_PHOTOS)
    folder.mkdir(parents=True)
    rows = ({"image": p.image, "mask": p.mask, "split": p.split, "class": p.diagnosis, "group": p.group} for p in pairs)
    data = folder / "sample.csv"
    data.write_bytes(table_bytes(["image", "mask", "split", "class", "group"], rows))

run = folder / "run"
dermseg("train", data, "-o", run, "--start-from", "lite", "--epochs", 3)
# The run starts from lite, which may have seen these photos; the output says so if it has.
dermseg("evaluate", data, "--model", run, "--keep-seen", "-o", folder / "evaluation")
(folder / "photos").mkdir()
for number, pair in enumerate(pairs[:24], 1):
    shutil.copyfile(pair.image, folder / "photos" / f"{number:02}_{pair.image.name}")
dermseg("predict", folder / "photos", "-o", folder / "masks", "--model", run, "--report", "--overlay")

visits, measured, readers = folder / "visits", folder / "visits-masks", folder / "readers"
dermseg("practice", "-o", visits, "--visits", "--count", 24)
dermseg("predict", visits / "images", "-o", measured, "--ruler", 1, "--overlay")
dermseg("track", measured, "-o", folder / "changes", "--table", visits / "visits.csv", "--include-predicted")
backs, maps = folder / "backs", folder / "maps"
dermseg("practice", "-o", backs, "--wide")
dermseg("predict", backs / "images", "-o", maps, "--wide", "--overlay", "--report")
dermseg("track", maps, "-o", folder / "map-changes", "--table", backs / "visits.csv", "--include-predicted")
dermseg("practice", "-o", readers, "--readers", "--count", 24)
dermseg("agree", readers, "-o", folder / "agreement")

print("\nLook at:")
for path, meaning in {
    "evaluation/report.html": "the scores",
    "masks/report.html": "the outlines",
    "visits-masks/overlays/": "drawn photos, with the scale from their rulers",
    "changes/report.html": "how drawn lesions changed between visits",
    "maps/overlays/": "drawn backs, with a number on every mole",
    "map-changes/report.html": "which of those moles are new or larger",
    "agreement/report.html": "how well three made-up readers agree",
}.items():
    print(f"  {folder}/{path:<24} {meaning}")
if not sys.argv[1:]:
    print("These come from a drawn practice set, and say nothing about accuracy. Try: make demo DATA=folder")
command = os.path.relpath(Path(sys.executable).with_name("dermseg"))
print("\nTo check and correct the outlines in your browser:")
print(f"  {shlex.join([command, 'review', str(folder / 'photos'), '-o', str(folder / 'masks')])}")
