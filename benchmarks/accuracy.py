"""The model card's figures. It scores the test split and PH2, so run it only on a finished model.

python benchmarks/accuracy.py DATA MODEL      DATA is laid out as bundle/docs/contributing.md says
"""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from dermseg import Segmenter
from dermseg.datasets.pairs import Pair, find_pairs
from dermseg.formats.masks import read_mask
from dermseg.formats.photos import read_photo
from dermseg.imaging.arrays import Pixels
from dermseg.scoring.metrics import FAILED_BELOW, overlap_scores
from dermseg.scoring.statistics import RESAMPLES, bootstrap

SHOWN = ("jaccard", "thresholded_jaccard", "dice", "sensitivity", "specificity")


def auc(confidence: np.ndarray, good: np.ndarray) -> float:
    return float(np.sign(confidence[good, None] - confidence[~good]).mean() + 1) / 2


def report(title: str, pairs: list[Pair]) -> np.ndarray:
    rows = [
        {
            "confidence": lesion.confidence,
            "ok": lesion.status == "ok",
            **overlap_scores(lesion.mask, read_mask(pair.mask)),
        }
        for pair, lesion in zip(pairs, segmenter.map([pair.image for pair in pairs]), strict=True)
    ]
    column = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    print(f"{title}, {len(rows)} photos")
    for name, estimate in zip(SHOWN, bootstrap([column[name] for name in SHOWN]), strict=True):
        print(f"  {name:<21}{estimate.text(4)}")
    if len(rows) == 600:
        confidence, good, ok = column["confidence"], column["jaccard"] >= FAILED_BELOW, column["ok"]
        draws = np.random.default_rng(0).integers(len(rows), size=(RESAMPLES, len(rows)))
        low, high = np.percentile([auc(confidence[draw], good[draw]) for draw in draws], [2.5, 97.5])
        print(f"  confidence AUC {auc(confidence, good):.3f} ({low:.3f} to {high:.3f}); mean {confidence.mean():.3f}")
        print(
            f"  ok: {ok.mean():.1%} of photos, Jaccard {column['jaccard'][ok].mean():.3f}, "
            f"{1 - good[ok].mean():.1%} under 0.65"
        )
        print(f"  not ok: {(~ok[~good]).mean():.1%} of the {(~good).sum()} photos under 0.65")
    return column["jaccard"]


def lesion_free_crops(pair: Pair, random: np.random.Generator) -> Iterator[Pixels]:
    pixels, mask = read_photo(pair.image).pixels, read_mask(pair.mask)
    for _ in range(12):
        size = (random.uniform(0.2, 0.45) * np.array(mask.shape)).astype(int)
        window = tuple(
            slice(start, start + side) for start, side in zip(random.integers(mask.shape - size), size, strict=True)
        )
        if not mask[window].any():
            yield pixels[window]


data, segmenter = Path(sys.argv[1]), Segmenter(sys.argv[2])
isic, camera = find_pairs(data / "isic2017")[0], find_pairs(data / "fullsize")[0]
report("ISIC-2017 test", [pair for pair in isic if pair.split == "test"])
report("PH2", find_pairs(data / "ph2")[0])
validation = [pair for pair in isic if pair.split == "validation"]
small = dict(zip((pair.image.name for pair in validation), report("ISIC-2017 validation", validation), strict=True))
gaps = report("camera-size validation", camera) - [small[pair.image.name] for pair in camera]
print(f"  less their small copies: {bootstrap([gaps])[0].text(4)}")
random = np.random.default_rng(1)
crops = (crop for pair in camera for crop in lesion_free_crops(pair, random))
print("lesion-free crops of those:", dict(Counter(lesion.status for lesion in segmenter.map(crops))))
