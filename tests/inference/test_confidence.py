import json
import shutil

import cv2
import numpy as np
import onnx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import dermseg
from dermseg.adaptation.calibration import calibrate
from dermseg.datasets.practice_set import draw
from dermseg.inference.confidence import PRIOR, estimate, evidence, thumbnail
from dermseg.storage.model_spec import FORMAT, ModelSpec

SPEC = ModelSpec("lite", (192, 256))
LITE = dermseg.Segmenter().spec.confidence


def disc(radius, blur=2):
    return cv2.GaussianBlur(cv2.circle(np.zeros(SPEC.size, np.uint8), (128, 96), radius, 255, -1), (0, 0), blur)


def confidence(levels, darker_by):
    pixels = np.repeat((200 - darker_by * (levels[..., None] > 127)).astype(np.uint8), 3, 2)
    return estimate(evidence(thumbnail(pixels), levels / np.float32(255), levels > 127), PRIOR)


def test_faint_lesions_and_vague_borders_are_doubted():
    assert confidence(disc(40), 90) > confidence(disc(40), 5) + 0.01
    assert confidence(disc(40), 90) > confidence(disc(40, blur=12), 90) + 0.05


@given(st.integers(1, 200), st.integers(0, 200))
def test_every_mask_from_a_speck_to_the_whole_frame_has_a_confidence(radius, darker_by):
    assert 0 < confidence(disc(radius, blur=0.1), darker_by) < 1


def test_calibration_finds_the_weights_behind_many_photos():
    features = np.c_[np.ones(3000), np.random.default_rng(0).normal(size=(3000, 5))]
    weights = [1.0, 0.2, 0.5, -0.5, 0.8, 0.3]
    jaccards = 1 / (1 + np.exp(-features @ weights))
    assert calibrate(features, jaccards, PRIOR) == pytest.approx(weights, abs=0.02)
    assert calibrate(features[:0], jaccards[:0], PRIOR) == list(PRIOR)


def features_of(blur, darker_by, radii=(20, 30, 40, 50, 60)):
    discs = [disc(radius, blur) for radius in radii]
    photos = [np.repeat((200 - darker_by * (levels[..., None] > 127)).astype(np.uint8), 3, 2) for levels in discs]
    return np.array([evidence(thumbnail(p), d / np.float32(255), d > 127) for p, d in zip(photos, discs, strict=True)])


def rise(features, weights, start):
    return np.array([estimate(row, weights) - estimate(row, start) for row in features])


@given(st.sampled_from([LITE, PRIOR]), st.floats(0.85, 1), st.floats(1, 6))
def test_five_easy_photos_do_not_raise_the_confidence_of_hard_ones(start, jaccard, blur):
    weights = calibrate(features_of(blur, 90), np.full(5, jaccard), start)
    assert rise(features_of(12, 10), weights, start).max() < 0.02


def test_five_failures_lower_it():
    easy = features_of(2, 90)
    assert rise(easy, calibrate(easy, np.full(5, 0.4), LITE), LITE).max() < -0.1


def test_a_short_fine_tune_keeps_the_starting_models_confidence(run):
    assert dermseg.Segmenter(run).spec.confidence[1:] == pytest.approx(LITE[1:], abs=0.02)


def restamped(run, folder, **fields):
    """A copy of the run whose model files' descriptions have these fields."""
    shutil.copytree(run, folder)
    content, graph = torch.load(folder / "model.pt"), onnx.load(folder / "model.onnx")
    description = json.dumps(json.loads(content["spec"]) | fields)
    torch.save(content | {"spec": description}, folder / "model.pt")
    onnx.helper.set_model_props(graph, {"dermseg": description})
    onnx.save(graph, folder / "model.onnx")
    return folder


def test_a_format_1_model_keeps_its_confidence(run, tmp_path):
    old = restamped(run, tmp_path / "old", format=1, confidence=[0.9, 0.5, 0.2])
    for name in ("model.onnx", "model.pt"):
        lesion = dermseg.Segmenter(old / name)(draw(0, (160, 224))[0])
        sure = (lesion.mask & (lesion.probabilities > 0.9)).sum() / (lesion.probabilities > 0.1).sum()
        odds = np.exp(0.9) * ((sure + 0.01) / (1.01 - sure)) ** 0.5 * lesion.mask.mean() ** 0.2
        assert lesion.confidence == pytest.approx(odds / (1 + odds), abs=2e-3)


def test_a_model_from_a_later_release_says_so(run, tmp_path):
    with pytest.raises(dermseg.DermsegError, match="later release"):
        dermseg.Segmenter(restamped(run, tmp_path / "new", format=FORMAT + 1))
