"""A plugin for the tests that train."""

import pytest
from helpers import save
from training_helpers import SIZE, train

from dermseg.datasets.practice_set import draw


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """Photos at the network's own size. Ten for training leave a last batch of one; four are for validation."""
    folder = tmp_path_factory.mktemp("data")
    for seed in range(14):
        split = folder / ("train" if seed < 10 else "val")
        photo, mask = draw(seed, SIZE)
        save(split / f"images/{seed}.png", photo)
        save(split / f"masks/{seed}.png", mask)
    return folder


@pytest.fixture(scope="session")
def small_run(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("small") / "run"
    done = train(data, folder)
    assert done.status == 0, done.err
    return folder
