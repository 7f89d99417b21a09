import json

import numpy as np
from helpers import save, save_pair

from dermseg.datasets.pairs import find_dataset
from dermseg.datasets.practice import draw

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
