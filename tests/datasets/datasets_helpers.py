import json
from types import SimpleNamespace

import numpy as np
from helpers import save, save_pair

from dermseg.datasets.find_dataset import find_dataset
from dermseg.datasets.practice_set import draw
from dermseg.scoring import mask_folders

SHAPE = (48, 64)


def write_pairs(folder, count, start=0):
    for number in range(start, start + count):
        save_pair(folder / f"images/{number}.png", folder / f"masks/{number}.png", number)


def touch(folder, *names):
    """Files whose names are all that a test needs. No two are alike."""
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)
    return folder


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((text if isinstance(text, str) else json.dumps(text)).encode())
    return path


def photo(path, seed=0):
    return save(path, draw(seed, SHAPE)[0])


def box(left=10, right=30):
    mask = np.zeros(SHAPE, bool)
    mask[10:30, left:right] = True
    return mask


def sound(data, **options):
    """The pairs, by name."""
    dataset = find_dataset(data, **options)
    assert not dataset.problems
    return {pair.name: pair for pair in dataset.pairs}


def problem(data):
    (only,) = find_dataset(data).problems
    return only


def match_masks(predicted, truth):
    """What `score` would compare, without reading any mask."""
    scoring, notes = mask_folders.Scoring(predicted, truth), []
    given = mask_folders.masks_to_score(predicted, scoring, notes)
    truths = {row.name: row for row in mask_folders.true_masks(scoring, given, notes)}
    found = mask_folders.matched(list(truths.values()), given, "empty", "prediction", notes)
    matches = [SimpleNamespace(truth=truths[name], predicted=row and row.mask) for name, row in found.items()]
    return SimpleNamespace(matches=matches, notes=notes)
