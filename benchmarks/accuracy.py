"""The model card's figures. It scores the test splits and PH2, so run it only on a finished model.

python benchmarks/accuracy.py DATA MODEL [OTHER_PICTURES]      DATA is laid out as bundle/docs/contributing.md says
"""

import csv
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import combinations
from pathlib import Path

import numpy as np

from dermseg import Segmenter
from dermseg.datasets.find_dataset import Pair, find_dataset
from dermseg.formats.photos import Source, read_photo
from dermseg.imaging.arrays import Pixels
from dermseg.inference.status import NOT_SKIN, SWAPPED_CHANNELS
from dermseg.parallel import in_order
from dermseg.scoring.metrics import FAILED_BELOW, overlap_scores
from dermseg.scoring.statistics import RESAMPLES, bootstrap

SHOWN = ("jaccard", "thresholded_jaccard", "dice", "sensitivity", "specificity")


def auc(confidence: np.ndarray, good: np.ndarray) -> float:
    return float(np.sign(confidence[good, None] - confidence[~good]).mean() + 1) / 2


def scored(pair: Pair) -> dict[str, float]:
    """Where a photo has several masks, each score is the mean against each of them."""
    lesion, masks = segmenter(pair.image), pair.read_masks()
    scores = [overlap_scores(lesion.mask, mask) for mask in masks]
    agreements = [overlap_scores(a, b)["jaccard"] for a, b in combinations(masks, 2)]
    return {
        "confidence": lesion.confidence,
        "ok": lesion.status == "ok",
        "not skin": NOT_SKIN in lesion.reason,
        "swapped": SWAPPED_CHANNELS in lesion.reason,
        "agreement": np.mean(agreements) if agreements else np.nan,
        **{name: np.mean([score[name] for score in scores]) for name in SHOWN},
    }


def report(title: str, pairs: list[Pair]) -> np.ndarray:
    rows, groups = list(in_order(scored, pairs)), [pair.group for pair in pairs]
    column = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    jaccard, confidence, ok = column["jaccard"], column["confidence"], column["ok"]
    good = jaccard >= FAILED_BELOW
    print(f"{title}, {len(rows)} photos")
    for name, estimate in zip(SHOWN, bootstrap([column[name] for name in SHOWN], groups), strict=True):
        print(f"  {name:<21}{estimate.text(4)}")
    several = np.isfinite(column["agreement"])
    if several.any():
        agreement = column["agreement"][several].mean()
        print(f"  {several.sum()} with several masks: {jaccard[several].mean():.3f}; annotators agree {agreement:.3f}")
    print(f"  ok: {ok.sum()} ({ok.mean():.1%}), Jaccard {jaccard[ok].mean():.3f}; not skin: {column['not skin'].sum()}")
    print(f"  ok: {ok[~good].sum()} of the {(~good).sum()} photos under 0.65; mean confidence {confidence.mean():.3f}")
    print(f"  said to be in BGR order: {column['swapped'].sum()}")
    if (~good).sum() >= 50:
        draws = np.random.default_rng(0).integers(len(rows), size=(RESAMPLES, len(rows)))
        low, high = np.percentile([auc(confidence[draw], good[draw]) for draw in draws], [2.5, 97.5])
        print(f"  confidence AUC {auc(confidence, good):.3f} ({low:.3f} to {high:.3f})")
    return jaccard


def report_skin_types(pairs: list[Pair], jaccards: np.ndarray) -> None:
    types = np.array([pair.columns.get("fitzpatrick", "")[:1] for pair in pairs])
    groups = np.array([pair.group for pair in pairs])
    for title, kinds in {"I": ["1"], "II": ["2"], "III": ["3"], "IV to VI": ["4", "5", "6"], "unknown": [""]}.items():
        chosen = np.isin(types, kinds)
        (estimate,) = bootstrap([jaccards[chosen]], groups[chosen].tolist())
        print(f"  skin type {title}, {chosen.sum()} photos of {len(set(groups[chosen]))} patients: {estimate.text(4)}")


def lesion_free_crops(pair: Pair, random: np.random.Generator) -> Iterator[Pixels]:
    pixels, mask = read_photo(pair.image).pixels, pair.read_mask()
    for _ in range(12):
        size = (random.uniform(0.2, 0.45) * np.array(mask.shape)).astype(int)
        window = tuple(
            slice(start, start + side) for start, side in zip(random.integers(mask.shape - size), size, strict=True)
        )
        if not mask[window].any():
            yield pixels[window]


def with_margin(pair: Pair) -> float:
    """The Jaccard inside a white margin, a quarter of each side wide."""
    pixels, mask = read_photo(pair.image).pixels, pair.read_mask()
    pads = [(side // 4,) * 2 for side in mask.shape]
    lesion = segmenter(np.pad(pixels, [*pads, (0, 0)], constant_values=255))
    return overlap_scores(lesion.mask, np.pad(mask, pads))["jaccard"]


def statuses(photos: Iterable[Source]) -> str:
    found = [(lesion.status, NOT_SKIN in lesion.reason) for lesion in segmenter.map(photos)]
    return f"{dict(Counter(status for status, _ in found))}; said not to be skin: {sum(flag for _, flag in found)}"


data, segmenter = Path(sys.argv[1]), Segmenter(sys.argv[2])
isic, camera = find_dataset(data / "isic2017").pairs, find_dataset(data / "fullsize").pairs
report("ISIC-2017 test", [pair for pair in isic if pair.split == "test"])
smartphone = find_dataset(data / "pad-ufes/list.csv").pairs
test = [pair for pair in smartphone if pair.split == "test"]
report_skin_types(test, report("PAD-UFES-20 test", test))
report("PAD-UFES-20 validation", [pair for pair in smartphone if pair.split == "validation"])
ham10000 = find_dataset(data / "ham10000/list.csv").pairs
for split in ("test", "validation"):
    report(f"HAM10000 {split}", [pair for pair in ham10000 if pair.split == split])
report("PH2", find_dataset(data / "ph2").pairs)
validation = [pair for pair in isic if pair.split == "validation"]
small = dict(zip((pair.image.name for pair in validation), report("ISIC-2017 validation", validation), strict=True))
margins = [with_margin(pair) - small[pair.image.name] for pair in validation]
print(f"  change with a white margin: {bootstrap([margins])[0].text(4)}")
extra = find_dataset(data / "isic2018-extra").pairs
report("ISIC-2018 extra", extra)
print("  in BGR order:", statuses(read_photo(pair.image).pixels[..., ::-1] for pair in extra))
gaps = report("camera-size validation", camera) - [small[pair.image.name] for pair in camera]
print(f"  less their small copies: {bootstrap([gaps])[0].text(4)}")
random = np.random.default_rng(1)
crops = (crop for pair in camera for crop in lesion_free_crops(pair, random))
print("lesion-free crops of those:", statuses(crops))
print("archive photos:", statuses(sorted((data / "archive/images").iterdir())))
with (data / "visits/visits.csv").open(newline="") as table:
    visits = list(csv.DictReader(table))
for view in ("wide", "close"):
    print(f"{view} views:", statuses(data / "visits/images" / row["image"] for row in visits if row["view"] == view))
for folder in sys.argv[3:]:
    print("pictures that are not skin:", statuses(sorted(Path(folder).iterdir())))
