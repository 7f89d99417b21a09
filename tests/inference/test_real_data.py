"""Known answers, and floors under the shipped models' accuracy on validation."""

import json

import numpy as np
import pytest
from helpers import call, jaccard, load

import dermseg


@pytest.mark.parametrize(
    ("truth", "overall", "classes"),
    [
        ("dsnet-paper/truth", (0.7744, 0.6965, 0.8752, 0.9548), (0.729, 0.809, 0.682)),
        ("isic2017/ISIC-2017_Test_v2_Part1_GroundTruth", (0.7649, 0.6817, 0.8934, 0.9491), (0.720, 0.801, 0.666)),
    ],
)
def test_the_scores_of_dsnets_authors(real_data, truth, overall, classes):
    table = real_data / "isic2017/ISIC-2017_Test_v2_Part3_GroundTruth.csv"
    done = call("score", real_data / "dsnet-paper/predicted", real_data / truth, "--classes", table, "--json")
    scores = json.loads(done.out)
    names = "jaccard", "thresholded_jaccard", "sensitivity", "specificity"
    assert scores["count"] == 600 and [scores[name] for name in names] == pytest.approx(overall, abs=5e-5)
    assert [found["jaccard"] for found in scores["classes"].values()] == pytest.approx(classes, abs=5e-4)


def test_check_finds_the_splits_the_classes_and_the_twins(real_data):
    done = call("check", real_data / "isic2017")
    assert done.status == 0 and "train: 2000" in done.out and "validation: 150" in done.out
    assert "test: 600 photos with masks (393 nevus, 117 melanoma, 90 seborrheic_keratosis)" in done.out
    splits = "test and train", "train and validation", "test and validation", "test"
    assert [done.out.count(f"warning: identical photos in {pair}:") for pair in splits] == [2, 1, 1, 2]
    assert "200 photos with masks (160 nevus, 40 melanoma)" in call("check", real_data / "ph2").out


@pytest.mark.parametrize(("model", "floor"), [("lite", 0.79), ("dsnet", 0.79)])
def test_validation_accuracy(real_data, model, floor, tmp_path):
    photos, truth = (real_data / f"isic2017/ISIC-2017_Validation_{kind}" for kind in ("Data", "Part1_GroundTruth"))
    assert call("predict", photos, "-o", tmp_path, "--model", model).status == 0
    assert json.loads(call("score", tmp_path, truth, "--json").out)["jaccard"] > floor


def test_camera_photos_score_as_their_small_copies(real_data):
    gaps = []
    for path in (real_data / "fullsize/images").iterdir():
        name, small = f"{path.stem}_segmentation.png", f"{real_data}/isic2017/ISIC-2017_Validation"
        at_full = jaccard(load(real_data / "fullsize/masks" / name), dermseg.segment(path).mask)
        at_small = jaccard(load(f"{small}_Part1_GroundTruth/{name}"), dermseg.segment(f"{small}_Data/{path.name}").mask)
        gaps.append(at_small - at_full)
    assert len(gaps) == 31 and np.mean(gaps) < 0.01
