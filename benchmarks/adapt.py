"""What `adapt` gains from 20 masks, on the other photos of the same source, as the mean of 500 random draws.

python benchmarks/adapt.py DATA [MODEL]      It scores the test split and PH2, so run it only on a finished design.
"""

import sys
from pathlib import Path

import numpy as np

from dermseg import Segmenter
from dermseg.adaptation.calibration import Sample
from dermseg.adaptation.looseness import CANDIDATES, fit_looseness, jaccards, loosened
from dermseg.datasets.find_dataset import Pair, find_dataset
from dermseg.formats.masks import shrink_mask
from dermseg.formats.photos import read_photo
from dermseg.inference.photo_outline import Outline
from dermseg.scoring.metrics import overlap_scores

MASKS, DRAWS = 20, 500
data, segmenter = Path(sys.argv[1]), Segmenter([*sys.argv, "lite"][2])
specs = [loosened(segmenter.spec, looseness) for looseness in CANDIDATES.tolist()]


def scores(pair: Pair) -> tuple[np.ndarray, list[float]]:
    """Of each candidate: as `adapt` sees it, and at the photo's own size."""
    photo, truth = read_photo(pair.image, segmenter.spec.size), pair.read_mask()
    probabilities = segmenter.probabilities(photo.pixels)
    sample = Sample(photo.pixels, probabilities, shrink_mask(truth, segmenter.spec.size) > 127)
    masks = (Outline.from_probabilities(probabilities, photo, spec).region.mask() for spec in specs)
    return jaccards([sample], segmenter.spec)[0], [overlap_scores(mask, truth)["jaccard"] for mask in masks]


for title, pairs in (
    ("ISIC-2018 extra", find_dataset(data / "isic2018-extra").pairs),
    ("PH2", find_dataset(data / "ph2").pairs),
    ("ISIC-2017 test", [pair for pair in find_dataset(data / "isic2017").pairs if pair.split == "test"]),
):
    seen, full = map(np.array, zip(*map(scores, pairs), strict=True))
    random, results = np.random.default_rng(0), []
    for _ in range(DRAWS):
        given, rest = np.split(random.permutation(len(pairs)), [MASKS])
        looseness = fit_looseness(seen[given], range(MASKS)).looseness
        results.append((*full[rest][:, [0, CANDIDATES.tolist().index(looseness)]].mean(0), looseness != 0))
    best = full.mean(0).max()
    before, after, changed = np.mean(results, 0)
    print(
        f"{title}: {before:.4f} to {after:.4f} ({after - before:+.4f}); the outline changed in {changed:.0%} of draws"
    )
    print(f"  the best single setting for all its photos gives {best:.4f}")
