"""The made-up scenes, and the training that tools/weights.py runs on them."""

import importlib

import numpy as np
import pytest
from helpers import ROOT
from hypothesis import given, settings
from hypothesis import strategies as st

from dermseg import Segmenter
from dermseg.datasets.find_dataset import find_dataset
from dermseg.storage.model_files import find_model


@pytest.fixture(scope="module")
def tool():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "tools")
        yield importlib.import_module


@pytest.fixture(scope="module")
def parts(tool, practice):
    scene_parts = tool("spots.scene_parts")
    pairs = find_dataset(practice).pairs[:6]
    floor = scene_parts.other_background(np.full((200, 300, 3), (60, 110, 170), np.uint8))
    return scene_parts.read_parts(pairs, pairs, [], [])._replace(other_pictures=[floor])


def test_a_backgrounds_own_lesion_is_not_taught_as_skin(tool, practice):
    scene_parts = tool("spots.scene_parts")
    photo, lesion = scene_parts.read_with_mask(find_dataset(practice).pairs[0])
    ground = scene_parts.skin_background(photo, lesion)[..., 3]
    assert (ground[lesion] == scene_parts.UNKNOWN).all()
    assert (ground == scene_parts.BARE_SKIN).any()


@settings(max_examples=30, deadline=None, derandomize=True)
@given(seed=st.integers(0, 9999))
def test_lesions_are_darker_than_the_skin_that_they_were_laid_on(tool, parts, seed):
    painter = tool("spots.scenes").Painter(np.random.default_rng(seed), parts)
    before = painter.logs.copy()
    painter.add_spots()
    darkening = (before - painter.logs).mean(2)[painter.mask > 0]
    assert painter.shows_skin or darkening.size == 0
    assert darkening.size == 0 or darkening.mean() > 0.02


def test_training_ships_a_network_that_is_as_small_as_lite_and_states_its_terms(tool, parts, tmp_path):
    lite = Segmenter()
    tool("spots.training").train_spots(find_model("lite", (".pt",)), parts, tmp_path / "run", steps=2)
    tool("ship").ship(tmp_path / "run", tmp_path, "spots")
    spec = Segmenter(tmp_path / "spots.onnx").spec
    assert spec.digest != lite.spec.digest
    assert spec.cleanup == "none"
    assert "Fitzpatrick17k" in spec.terms[-1]
    assert (tmp_path / "spots.onnx").stat().st_size == pytest.approx(lite.paths[0].stat().st_size, rel=0.02)
