import json

import numpy as np
import pytest
import torch
from helpers import call, save
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from monai.metrics import compute_hausdorff_distance, compute_roc_auc

from dermseg.datasets.practice import draw
from dermseg.scoring.metrics import METRICS, border_distance, overlap_scores
from dermseg.scoring.statistics import Roc, bootstrap, level_counts


def band(start, stop):
    mask = np.zeros((4, 10), bool)
    mask[:, start:stop] = True
    return mask


@pytest.mark.parametrize(
    ("predicted", "truth", "expected"),
    [
        (band(0, 4), band(1, 6), (0.5, 0, 2 / 3, 0.6, 0.8, 0.7)),
        (band(0, 0), band(0, 0), (1, 1, 1, 1, 1, 1)),
        (band(0, 1), band(0, 0), (0, 0, 0, 1, 0.9, 0.9)),
        (band(0, 7), band(0, 10), (0.7, 0.7, 14 / 17, 0.7, 1, 0.7)),
    ],
)
def test_the_challenges_rules(predicted, truth, expected):
    assert overlap_scores(predicted, truth) == pytest.approx(dict(zip(METRICS, expected, strict=True)))


@given(arrays(bool, (5, 7)), arrays(bool, (5, 7)))
def test_identities_between_the_metrics(a, b):
    scores = overlap_scores(a, b)
    assert scores["dice"] == pytest.approx(2 * scores["jaccard"] / (1 + scores["jaccard"]))
    assert scores["sensitivity"] == overlap_scores(~a, ~b)["specificity"]
    assert scores["jaccard"] == overlap_scores(b, a)["jaccard"]


@pytest.mark.filterwarnings("ignore")
@given(st.integers(0, 999))
def test_hd95_and_auc_agree_with_monai(seed):
    (photo, a), b = draw(seed, (40, 60)), draw(seed + 1, (40, 60))[1]
    expected = compute_hausdorff_distance(*(torch.tensor(m)[None, None] for m in (a, b)), True, percentile=95)
    assert border_distance(a, b) == pytest.approx(expected.item(), abs=1e-3)
    levels = 255 - photo[..., 0]
    expected = compute_roc_auc(torch.tensor(levels).flatten().float(), torch.tensor(b).flatten())
    assert Roc.from_counts(level_counts(levels, b)).auc == pytest.approx(expected, abs=1e-5)


def test_the_interval_is_about_two_standard_errors():
    values = np.random.default_rng(1).normal(size=400)
    (found,) = bootstrap([values])
    assert found == pytest.approx(values.mean() + np.array([0, -1.96, 1.96]) * values.std() / 20, abs=0.012)


@pytest.fixture
def folders(tmp_path):
    save(tmp_path / "truth/a_Lesion.bmp", band(1, 6))
    save(tmp_path / "truth/b.png", np.tile(band(0, 5), (9, 9)))
    save(tmp_path / "predicted/a_segmentation.png", band(0, 4))
    save(tmp_path / "predicted/B_segmentation.png", np.tile(band(0, 5), (9, 9)))
    return tmp_path / "predicted", tmp_path / "truth"


def test_means_are_over_photos_not_pixels(folders, tmp_path):
    (tmp_path / "classes.csv").write_text("image,class\na,x\nb,y\n")
    scores = json.loads(call("score", *folders, "--json", "--classes", tmp_path / "classes.csv").out)
    assert list(scores) == ["count", *METRICS, "classes"] and (scores["count"], scores["jaccard"]) == (2, 0.75)
    assert {name: found["jaccard"] for name, found in scores["classes"].items()} == {"x": 0.5, "y": 1}


def test_a_missing_prediction_is_never_dropped_in_silence(folders):
    (folders[0] / "a_segmentation.png").unlink()
    refused = call("score", *folders, "--json")
    assert (refused.status, refused.out) == (1, "") and "a_Lesion.bmp" in refused.err
    for policy, expected in (("empty", 0.5), ("skip", 1)):
        done = call("score", *folders, "--json", "--missing", policy)
        assert json.loads(done.out)["jaccard"] == expected and "a_Lesion.bmp" in done.err


def test_a_prediction_of_another_size_is_an_error(folders):
    save(folders[0] / "a_segmentation.png", band(0, 4).T)
    done = call("score", *folders)
    assert done.status == 1 and "a_segmentation.png: the mask is 4 x 10" in done.err
