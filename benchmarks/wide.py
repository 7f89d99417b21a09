"""Finding and matching the lesions of wide photos: every figure in bundle/docs/wide.md.

python benchmarks/wide.py DATA marks|sample|outlines|visits|strangers|retakes|speed

marks      how many marked moles are found, and the lesions of the tiles against their true counts
sample     writes sample.png, a random sample of found lesions, for judging the precision by eye
outlines   `spots` against `lite` on shrunk validation lesions, and the weights of the confidence
visits     which real photos of one person match, and what is said of their marked lesions
strangers  the evidence that photos of different people reach
retakes    simulated retakes, with lesions added and doubled
speed      CPU time and memory of `predict --wide`, and the time of matching
"""

import csv
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from functools import cache
from itertools import combinations
from pathlib import Path

os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")

import cv2
import numpy as np
from PIL import Image
from wide_retakes import retake

import dermseg
from dermseg.datasets.practice_backs import draw_back
from dermseg.imaging.measures import greatest_diameter
from dermseg.maps.comparing import compare_photos
from dermseg.maps.contrast import contrast_at
from dermseg.maps.dark_blobs import find_blobs
from dermseg.maps.finding import WideSegmenter
from dermseg.maps.matching import ENOUGH, match_skin
from dermseg.maps.pictures import Picture, window_at
from dermseg.maps.sizes import WIDTHS
from dermseg.maps.skin_map import SkinMap, centre_of
from dermseg.maps.spot_detection import find_spots
from dermseg.maps.spot_outlines import closer_outline, confidence_evidence, first_outline

# A child counts its parent's memory as its own, so a small process starts the command.
LAUNCHER = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], capture_output=True, check=True)
print(*resource.getrusage(resource.RUSAGE_CHILDREN)[:3])"""


def rows(name):
    return list(csv.DictReader((data / name).read_text().splitlines()))


def wide_photos():
    visits = [data / "visits/images" / row["image"] for row in rows("visits/visits.csv") if row["view"] == "wide"]
    return {path.stem: path for path in [*visits, *sorted((data / "wide/images").iterdir())]}


def person_of(name):
    return name if name.startswith("tile") else name[:-1]


@cache
def skin_of(name):
    return SkinMap.of(dermseg.find_lesions(wide_photos()[name]))


def mean_diameter(region):
    return 2 * (region.area / np.pi) ** 0.5


def lesion_at(skin, x, y):
    gaps = [np.hypot(*np.subtract(centre_of(region), (x, y))) / max(4, region.area**0.5) for region in skin.regions]
    return int(np.argmin(gaps)) if min(gaps) < 0.7 else None


def marked(name):
    """The index of each marked lesion in the photo's list, or None."""
    own = [row for row in rows("wide/points.csv") + rows("visits/marked.csv") if row["image"] == f"{name}.jpg"]
    return {row.get("mole", "arrow"): lesion_at(skin_of(name), int(row["x"]), int(row["y"])) for row in own}


def marks():
    ranks = [index for name in wide_photos() for index in marked(name).values()]
    found = [index + 1 for index in ranks if index is not None]
    print(f"{len(found)} of {len(ranks)} marked moles are found, the last at rank {max(found)}")
    counts = [len(skin_of(name).regions) for name in wide_photos()]
    print(f"lesions in a photo, by default: median {np.median(counts):.0f}, at most {max(counts)}")
    measures = {"greatest diameter": lambda one: greatest_diameter(one.patch), "mean diameter": mean_diameter}
    for name, measure in measures.items():
        errors = []
        for row in rows("wide/tiles.csv"):
            sizes = np.array([*map(measure, skin_of(row["image"][:-4]).regions)]) * float(row["mm_per_pixel"])
            errors.append(int((sizes >= 2.5).sum()) - int(row["lesions"]))
        print(f"a tile's lesions with a {name} from 2.5 mm, less the true count: {errors}; {np.abs(errors).mean():.1f}")


def sample():
    everything = [(name, region) for name in wide_photos() for region in skin_of(name).regions]
    crops = []
    for index in np.random.default_rng(1).permutation(len(everything))[:120]:
        name, region = everything[index]
        picture = skin_of(name).picture
        step = max(mean_diameter(region) * picture.scale, 8) / 18
        crop = window_at(picture.pixels, picture.from_photo(np.array(centre_of(region))), np.eye(2) * step, (96, 96))
        crops.append(cv2.putText(crop, f"{len(crops)} {name[-4:]}", (1, 10), 0, 0.4, (0, 0, 255)))
    Image.fromarray(np.vstack([np.hstack(crops[start : start + 12]) for start in range(0, 120, 12)])).save("sample.png")


def shrunk_lesions(diameter):
    """Whole validation lesions, shrunk. Around each photo lie mirror images of its skin without the lesion."""
    for folder in ("ham10000", "pad-ufes"):
        own = {row["image"]: row["mask"] for row in rows(f"{folder}/list.csv") if row["split"].startswith("val")}
        for image, mask_name in list(own.items())[:140]:
            photo = np.array(Image.open(data / folder / image))
            mask = np.array(Image.open(data / folder / mask_name).convert("L")) > 127
            if (
                mask.shape != photo.shape[:2]
                or not 0.01 < mask.mean() < 0.3
                or mask[[0, -1]].any()
                or mask.T[[0, -1]].any()
            ):
                continue
            step, centre = 2 * (mask.sum() / np.pi) ** 0.5 / diameter, np.argwhere(mask).mean(0)[::-1]
            away = cv2.distanceTransform(np.uint8(~mask), cv2.DIST_L2, 3) / (step * diameter)
            skin = np.median(photo[(away > 0.2) & (away < 0.5)], axis=0)
            bare = np.float32(skin + np.clip(away / 0.2 - 1, 0, 1)[..., None] * (photo - skin))
            lesion = np.pad(np.dstack([photo - bare, np.float32(mask)]), ((99, 99), (99, 99), (0, 0)))
            lesion = window_at(cv2.GaussianBlur(lesion, (0, 0), 0.4 * step), centre + 99, np.eye(2) * step, (192, 256))
            move = np.column_stack([np.eye(2), -centre]) / step + [(0, 0, 127.5), (0, 0, 95.5)]
            bare = cv2.GaussianBlur(bare, (0, 0), 0.4 * step)
            around = cv2.warpAffine(bare, move, (256, 192), borderMode=cv2.BORDER_REFLECT)
            yield folder, np.uint8((around + lesion[..., :3]).clip(0, 255)), lesion[..., 3] > 0.5


def outlines():
    spots, lite, evidence, scores = WideSegmenter().probabilities, dermseg.Segmenter().probabilities, [], []
    for diameter in (8, 12, 24, 48):
        results = {"ham10000": [], "pad-ufes": []}
        tried = Counter()
        for folder, pixels, truth in shrunk_lesions(diameter):
            picture = Picture(pixels, truth.shape)
            tried[folder] += 1
            on_lesion = [
                spot
                for spot in find_spots(spots, picture, find_blobs(picture))
                if truth[tuple(spot.centre[::-1].round().astype(int))]
            ]
            if not on_lesion:
                continue
            spot = max(on_lesion, key=lambda spot: spot.diameter)
            first, closer = first_outline(spot, truth.shape), closer_outline(lite, picture, spot, np.zeros((0, 2)))
            both = [(one.mask() & truth).sum() / (one.mask() | truth).sum() for one in (first, closer or first)]
            results[folder].append(both)
            evidence += [confidence_evidence(spot, picture, is_closer) for is_closer in (False, closer is not None)]
            scores += both
        for folder, both in results.items():
            by_spots, by_lite = np.mean(both, axis=0)
            print(f"{diameter} px, {folder}: {len(both)}/{tried[folder]}; spots {by_spots:.3f}, lite {by_lite:.3f}")
    evidence, weights = np.array(evidence), np.zeros(len(evidence[0]))
    for _ in range(20):  # Newton's method for a logistic regression
        estimates = 1 / (1 + np.exp(-evidence @ weights))
        weights += np.linalg.solve(
            evidence.T * estimates * (1 - estimates) @ evidence, evidence.T @ (scores - estimates)
        )
    error, correlation = np.abs(estimates - scores).mean(), np.corrcoef(estimates, scores)[0, 1]
    print(f"confidence: weights {weights.round(2)}, mean error {error:.3f}, correlation {correlation:.2f}")


def visits():
    totals = Counter()
    for first, second in combinations(wide_photos(), 2):
        if person_of(first) != person_of(second):
            continue
        comparison = compare_photos(skin_of(first), skin_of(second))
        before, after = marked(first), marked(second)
        totals["not matched" if comparison.reason else "matched"] += 1
        said = [lesion.change for lesion in comparison.only_after if lesion.index == after.get("arrow") and not before]
        for mole in sorted(before.keys() & after.keys()):
            pair = next(
                (pair for pair in comparison.pairs if before[mole] == pair.before or after[mole] == pair.after), None
            )
            outcome = "not paired" if not pair else "right" if pair[:2] == (before[mole], after[mole]) else "WRONG"
            totals[f"marked pairs {outcome}" + (", in photos that do not match" if comparison.reason else "")] += 1
            said.append(f"{pair.change} {pair.area_ratio:.2f}" if outcome == "right" else outcome)
        changes = Counter(one.change for one in [*comparison.pairs, *comparison.only_before, *comparison.only_after])
        print(first, second, comparison.reason[:30] or dict(changes), "marked:", said)
    print(dict(totals))


def strangers():
    names = [pair for pair in combinations(wide_photos(), 2) if person_of(pair[0]) != person_of(pair[1])]
    backs = [SkinMap.of(dermseg.find_lesions(draw_back(person, 0, moles=60).photo)) for person in range(12)]
    for kind, pairs in {"real": [map(skin_of, pair) for pair in names], "drawn": combinations(backs, 2)}.items():
        evidence = np.sort([match_skin(*pair).evidence for pair in pairs])
        print(f"{kind}: {sum(evidence >= ENOUGH)} of {len(evidence)} pairs reach {ENOUGH}; {evidence[-5:].round(1)}")


def retakes():
    totals, ratios, seed = Counter(), [], int(os.environ.get("SEED", 1000))
    for name, path in wide_photos().items():
        image = Image.open(path)
        photo = np.array(image.reduce(3) if name.startswith("back") else image)
        before = SkinMap.of(dermseg.find_lesions(photo))
        if len(before.regions) < 8:
            continue
        spots = np.array([(*centre_of(region), mean_diameter(region)) for region in before.regions])
        is_mole = (before.landmarks.depths[before.landmark_of] >= 0.25) & (before.widths >= 8)
        for factor in (2**0.5, 2) * (3 if name.startswith("back") else 1):
            seed += 1
            again = retake(photo, spots, np.flatnonzero(is_mole), seed, factor)
            ratios += count_retake(before, spots, again, "area" if factor < 2 else "diameter", totals)
    for key in sorted(totals):
        print(f"{key}: {totals[key]}")
    widths, logs = np.transpose(ratios)
    for width in WIDTHS:
        own = logs[np.abs(np.log2(widths.clip(WIDTHS[0], WIDTHS[-1]) / width)) < 0.5]
        limits = np.exp(np.quantile(np.abs(own), [0.95, 0.99])).round(2)
        print(f"about {width} px: of {len(own)} unchanged lesions, 95% and 99% have ratios under {limits}")


def count_retake(before, spots, again, doubling, totals):
    """Adds to the totals. Returns the width and the log of the ratio of each unchanged lesion."""
    after = SkinMap.of(dermseg.find_lesions(again.photo))
    comparison = compare_photos(before, after)
    totals["retakes"] += 1
    totals["retakes not matched"] += bool(comparison.reason)
    sources = np.array([again.sources[round(y), round(x)] for x, y in map(centre_of, after.regions)])
    new = {lesion.index for lesion in comparison.only_after if lesion.change == "new"}

    def count(kind, index, is_found):
        # Not every listed spot is a mole: some are hair or ink, and some are barely seen.
        centre = before.picture.from_photo(spots[index, :2])
        contrast = contrast_at(before.picture.pixels, centre, before.widths[index])
        for group in ("all", "clear") if contrast.clarity >= 10 and contrast.foreign < 0.05 else ("all",):
            totals[f"{group}: {kind}"] += 1
            totals[f"{group}: {kind}, found"] += is_found

    for index, place in again.added:
        there = {one for one in new if np.hypot(*(sources[one] - place)) < max(4, mean_diameter(after.regions[one]))}
        new -= there
        if again.shows(place):
            count("added", index, bool(there))
    totals["false new"] += len(new)
    totals["false not seen"] += sum(lesion.change == "not seen" for lesion in comparison.only_before)
    larger = {pair.before for pair in comparison.pairs if pair.change == "larger"}
    for index in again.doubled:
        if again.shows(spots[index, :2]):
            count(f"doubled in {doubling}", index, index in larger)
    totals["false larger"] += len(larger - set(again.doubled))
    totals["false smaller"] += sum(pair.change == "smaller" for pair in comparison.pairs)
    for pair in comparison.pairs:
        widest = max(4, spots[pair.before, 2], after.widths[pair.after] / after.picture.scale)
        totals[
            "pairs right" if np.hypot(*(sources[pair.after] - spots[pair.before, :2])) < widest else "pairs wrong"
        ] += 1
    unchanged = [pair for pair in comparison.pairs if pair.before not in again.doubled]
    return [(before.widths[pair.before] / max(1, before.picture.scale), np.log(pair.area_ratio)) for pair in unchanged]


def cost_of(*arguments):
    """The CPU seconds and the peak megabytes of a command."""
    command = [sys.executable, "-c", LAUNCHER, sys.executable, "-m", "dermseg", *map(str, arguments)]
    user, system, kilobytes = map(float, subprocess.check_output(command).split())
    return user + system, kilobytes / 1024


def timed(work, *arguments, **options):
    start = time.process_time()
    return work(*arguments, **options), time.process_time() - start


def large_back(visit, moles, path):
    photo = cv2.resize(draw_back(0, visit, (2000, 1500), moles).photo, (4242, 5656), interpolation=cv2.INTER_CUBIC)
    Image.fromarray(photo + np.random.default_rng(visit).integers(0, 6, (5656, 4242, 1), np.uint8)).save(
        path, quality=92
    )


def speed():
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    with tempfile.TemporaryDirectory() as folder:
        time_everything(Path(folder))


def time_everything(folder):
    dermseg.find_lesions(draw_back(0, 0).photo, min_size=0)
    for moles in (30, 300, 1000):
        paths = [folder / f"{moles}_{visit}.jpg" for visit in (0, 1)]
        for visit, path in enumerate(paths):
            large_back(visit, moles, path)
        (before, first), (after, second) = (timed(dermseg.find_lesions, path, min_size=0) for path in paths)
        pairs, matching = timed(dermseg.match_lesions, before, after)
        comparing = timed(lambda lists=(before, after): compare_photos(*map(SkinMap.of, lists)))[1]
        print(f"{moles} moles: {len(before)} found, {len(pairs)} paired; finding both {first + second:.2f} s, ", end="")
        print(f"matching {matching:.2f} s, matching with verdicts {comparing:.2f} s")
    for name, sources in {
        "real": sorted((data / "wide/images").glob("back*")),
        "300 moles": folder.glob("300_*"),
    }.items():
        (folder / name).mkdir()
        for index, source in enumerate(list(sources) * 5):  # A byte more makes it another photo.
            (folder / name / f"{index}.jpg").write_bytes(source.read_bytes() + bytes(index))
        plain, _ = cost_of("predict", folder / name, "-o", folder / f"{name} plain")
        wide, memory = cost_of("predict", folder / name, "-o", folder / f"{name} wide", "--wide", "--min-size", 0)
        print(
            f"10 photos, {name}: predict {plain:.2f} s, --wide {wide:.2f} s: {wide / plain:.1f} times, {memory:.0f} MB"
        )


if __name__ == "__main__":
    cv2.setNumThreads(1)
    data = Path(sys.argv[1])
    steps = {step.__name__: step for step in (marks, sample, outlines, visits, strangers, retakes, speed)}
    for step in sys.argv[2:]:
        steps[step]()
