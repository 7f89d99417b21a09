import cv2
import numpy as np
import pytest
from helpers import call, contents, jaccard, rows, save
from hypothesis import given
from hypothesis import strategies as st

import dermseg
from dermseg.adaptation.looseness import CANDIDATES, fit_looseness
from dermseg.datasets.practice_set import draw

SHAPE = (192, 256)


def styled(seed, pixels):
    """A photo, and the model's own mask moved outwards by some pixels."""
    photo = draw(seed, SHAPE)[0]
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * abs(pixels) + 1,) * 2)
    return photo, (cv2.dilate if pixels > 0 else cv2.erode)(dermseg.segment(photo).mask.astype(np.uint8), disc) > 0


def clinic(folder, pixels, count=10):
    for seed in range(count):
        for kind, picture in zip(("images", "masks"), styled(seed, pixels), strict=True):
            save(folder / f"{kind}/{seed}.png", picture)
    return folder


@pytest.mark.parametrize(("pixels", "word"), [(5, "looser"), (-5, "tighter")])
def test_a_way_of_drawing_carries_over_to_other_photos(pixels, word, tmp_path):
    done = call("adapt", clinic(tmp_path / "data", pixels), "-o", tmp_path / "model")
    assert done.status == 0 and word in done.out and "95% interval" in done.out
    photo, mask = styled(50, pixels)
    for model in (tmp_path / "model", tmp_path / "model/model.pt"):
        adapted = dermseg.Segmenter(model)
        assert jaccard(adapted(photo).mask, mask) > jaccard(dermseg.segment(photo).mask, mask) + 0.08
        assert adapted.label.split()[-1] != dermseg.Segmenter().label.split()[-1]
    assert "trained on all 10" in call("evaluate", tmp_path / "data", "--model", model, "-o", tmp_path / "scores").err


def test_masks_that_agree_with_the_model_change_nothing(tmp_path):
    call("adapt", clinic(tmp_path / "loose", 5), "-o", tmp_path / "model")
    assert "nothing was changed" in call("adapt", clinic(tmp_path / "data", 0), "-o", tmp_path / "model").out
    assert dermseg.Segmenter(tmp_path / "model").spec == dermseg.Segmenter().spec


def test_label_chooses_the_class_that_is_the_lesion(tmp_path):
    for seed in range(10):
        photo, mask = styled(seed, 5)
        classes = mask * np.uint8(2)
        classes[:20] = 1
        save(tmp_path / f"data/images/{seed}.png", photo)
        save(tmp_path / f"data/masks/{seed}.png", classes)
    assert "looser" in call("adapt", tmp_path / "data", "-o", tmp_path / "model", "--label", "2").out


def test_unchecked_predictions_are_no_truth(tmp_path):
    photos = clinic(tmp_path / "data", 0) / "images"
    call("predict", photos, "-o", tmp_path / "out")
    refused = call("adapt", tmp_path / "out", "-o", tmp_path / "model")
    assert refused.status == 1 and "--include-predicted" in refused.err
    for row in rows(tmp_path / "out/lesions.csv"):
        save(tmp_path / "out" / row["mask"], styled(int(row["image"][0]), 4)[1])
    assert "looser" in call("adapt", tmp_path / "out", "-o", tmp_path / "model").out


def test_too_few_masks_and_other_peoples_models_are_refused(tmp_path):
    assert "10 or more masks; found 9" in call("adapt", clinic(tmp_path / "few", 3, 9), "-o", tmp_path / "a").err
    (tmp_path / "run").mkdir()
    (tmp_path / "run/model.pt").write_bytes(b"mine")
    assert "not written by dermseg" in call("adapt", clinic(tmp_path / "data", 3), "-o", tmp_path / "run").err
    assert {name for name in contents(tmp_path / "run") if not name.startswith(".")} == {"model.pt"}
    assert (tmp_path / "run/model.pt").read_bytes() == b"mine"


@given(st.integers(1, len(CANDIDATES) - 1))
def test_one_group_alone_is_no_evidence(favourite):
    scores = np.tile(0.5 - 0.01 * np.abs(CANDIDATES), (20, 1))
    scores[:8, favourite] = 1
    assert fit_looseness(scores, [0] * 8 + list(range(1, 13))).looseness == 0
    assert fit_looseness(scores, list(range(20))).looseness == CANDIDATES[favourite]


def test_a_large_dataset_is_read_only_until_there_are_enough(tmp_path, monkeypatch):
    monkeypatch.setattr("dermseg.commands.adapt.MOST", 10)
    done = call("adapt", clinic(tmp_path / "data", 5, 13), "-o", tmp_path / "model")
    assert "Took 10 of the 13" in done.out and "on these 10 masks" in done.out
