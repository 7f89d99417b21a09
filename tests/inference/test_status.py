"""A wrong mask must not be called ok, and a right one seldom anything else."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import skimage.data
from helpers import call, jaccard, load, rows, save
from hypothesis import given
from hypothesis import strategies as st

import dermseg
from dermseg.datasets.practice_backs import draw_back
from dermseg.datasets.practice_set import draw
from dermseg.formats.photos import read_photo
from dermseg.inference import status
from dermseg.inference.lesion import Lesion
from dermseg.inference.photo_kind import to_lab
from dermseg.inference.photo_outline import Outline
from dermseg.storage.model_spec import ModelSpec

SPEC = ModelSpec("lite", (192, 256))
PHOTO, TRUTH = draw(1, SPEC.size)


def judged(probabilities, spec=SPEC, photo=PHOTO, **options):
    return Lesion(Outline.from_probabilities(np.float32(probabilities), read_photo(photo, SPEC.size), spec, **options))


def disc(radius, centre=(128, 96)):
    return np.where(cv2.circle(np.zeros(SPEC.size, np.uint8), centre, radius, 1, -1), 0.999, 0.001)


def twice(array):
    return np.vstack([array, array[::-1]])


def presented(photo, mask, way):
    """The photo as it comes from a slide or a figure."""
    if way == "margin":
        pads = [(side // 4,) * 2 for side in mask.shape]
        return np.pad(photo, [*pads, (0, 0)], constant_values=255), np.pad(mask, pads)
    inside = np.hypot(*(np.indices(mask.shape) - np.reshape(mask.shape, (2, 1, 1)) / 2)) < min(mask.shape) / 2
    cut = np.where(inside[..., None], photo, np.uint8(255 if way == "round" else 0))
    return cut if way == "round" else np.dstack([cut, inside * np.uint8(255)]), mask & inside


@pytest.mark.parametrize("way", ["margin", "round", "transparent"])
@pytest.mark.parametrize("seed", range(3))
def test_a_page_around_the_photo_is_not_the_lesion(seed, way):
    photo, mask = presented(*draw(seed, (300, 400)), way)
    assert jaccard(dermseg.segment(photo).mask, mask) > 0.75


@pytest.mark.parametrize("way", ["margin", "round", "transparent"])
def test_real_photos_on_a_page(way, real_data):
    scores = []
    for path in sorted((real_data / "isic2018-extra/images").iterdir())[::10]:
        (truth,) = (real_data / "isic2018-extra/masks").glob(f"{path.stem}*")
        photo, mask = presented(load(path), load(truth) > 127, way)
        scores.append(jaccard(mask, dermseg.segment(photo).mask))
    assert np.mean(scores) > 0.8


def test_a_melanoma_that_fills_the_frame_is_found_and_doubted(real_data):
    lesion = dermseg.segment(next((real_data / "ph2").rglob("IMD240.*")))
    assert lesion.mask.mean() > 0.5 and lesion.status == "review"


def test_an_empty_mask_is_no_lesion_only_if_the_network_is_sure():
    bare = PHOTO[:32, :40]
    assert judged(0.01 * TRUTH, photo=bare).status == "no lesion"
    unsure = judged(0.4 * TRUTH, photo=bare)
    assert unsure.status == "review"
    assert status.UNSURE_OF_NOTHING in unsure.reason
    assert not unsure.mask.any()


def test_a_mask_with_no_skin_around_it_is_doubted():
    assert judged(np.full(SPEC.size, 0.999)).reason == status.FILLS_THE_FRAME
    assert status.NO_CLEAR_SKIN in judged(np.where(TRUTH, 0.999, 0.2)).reason


def test_a_plain_dark_spot_is_never_passed_over():
    """`lite` can take it for the drawn clutter that it learnt to ignore."""
    spot = np.uint8(np.where(disc(36)[..., None] > 0.5, (105, 65, 45), (220, 180, 160)))
    assert status.DARK_SPOT in judged(np.zeros(SPEC.size), photo=spot).reason


def test_an_arm_against_a_backdrop_is_not_bare_skin():
    arm = cv2.line(np.full((*SPEC.size, 3), (70, 110, 170), np.uint8), (0, 60), (256, 140), (215, 165, 140), 70)
    reason = judged(np.zeros(SPEC.size), photo=arm).reason
    assert status.MORE_THAN_SKIN in reason
    assert "BGR" not in reason


def test_a_lesion_that_is_far_away_or_cut_off_is_doubted():
    assert status.TOO_SMALL in judged(disc(11)).reason and status.TOO_SMALL not in judged(disc(14)).reason
    assert status.CUT_OFF in judged(disc(170, (0, 96))).reason
    assert status.CUT_OFF not in judged(disc(90, (0, 96))).reason


def test_torsos_and_limbs_wait_for_a_person(real_data):
    wide = [row["image"] for row in rows(real_data / "visits/visits.csv") if row["view"] == "wide"]
    photos = [load(real_data / "visits/images" / name) for name in wide]
    views = [view for photo in photos for view in (photo, photo[:, ::-1], photo[::-1], np.rot90(photo))]
    assert len(wide) == 14 and {dermseg.segment(view).status for view in views} == {"review"}


@pytest.mark.parametrize("person", range(3))
def test_a_whole_back_gets_the_advice_to_try_wide(person):
    assert "try --wide" in dermseg.segment(draw_back(person, 1).photo).reason


def test_real_wide_views_get_that_advice(real_data):
    visits = [row["image"] for row in rows(real_data / "visits/visits.csv") if row["view"] == "wide"]
    paths = [*(real_data / "visits/images" / name for name in visits), *(real_data / "wide").rglob("*.jpg")]
    assert [path.name for path in paths if "try --wide" not in dermseg.segment(path).reason] == []


def test_a_doubtful_close_up_does_not_get_that_advice():
    lesion = judged(np.where(TRUTH, 0.999, 0.001), replace(SPEC, confidence=[0.0]))
    assert lesion.reason == status.LOW_CONFIDENCE.format(0.75)


@pytest.mark.parametrize(
    ("kind", "cut", "reason"),
    [
        ("smartphone", 0.69, ""),
        ("smartphone", 0.73, "confidence is under 0.73"),
        ("smartphone", None, "confidence is under 0.75"),
        ("dermoscopy", 0.69, "confidence is under 0.75"),
    ],
)
def test_only_a_smartphone_photo_gets_the_models_lower_cut(kind, cut, reason, monkeypatch):
    monkeypatch.setattr(status, "kind_of", lambda *_: kind)
    lesion = judged(np.where(TRUTH, 0.999, 0.001), replace(SPEC, confidence=[0.9], smartphone_cut=cut))
    assert (lesion.confidence, lesion.reason) == (0.711, reason)


def test_smartphone_photos_with_a_lower_confidence_are_ok(real_data):
    names = {row["image"] for row in rows(real_data / "pad-ufes/list.csv") if row["split"] == "validation"}
    lesions = list(dermseg.Segmenter().map([real_data / "pad-ufes" / name for name in names]))
    assert np.mean([lesion.status == "ok" for lesion in lesions]) > 0.38
    assert np.mean([status.NOT_SKIN in lesion.reason for lesion in lesions]) < 0.02


def test_a_second_lesion_is_flagged_or_kept_with_its_own_row(tmp_path):
    photo, truth = save(tmp_path / "a.png", twice(PHOTO)), twice(TRUTH)
    call("predict", photo, "-o", tmp_path / "out")
    (row,) = rows(tmp_path / "out/lesions.csv")
    assert row["status"] == "review" and status.SECOND_LESION in row["reason"]

    call("predict", photo, "-o", tmp_path / "out", "--all-lesions", "--crop")
    found, mask = rows(tmp_path / "out/lesions.csv"), load(tmp_path / "out/a_segmentation.png")
    assert [(row["lesion"], row["status"]) for row in found] == [("1", "ok"), ("2", "ok")]
    assert jaccard(mask, truth) > 0.8 and sum(int(row["area"]) for row in found) == np.count_nonzero(mask)
    assert len(list((tmp_path / "out/crops").iterdir())) == 2


def test_a_stray_spot_is_no_second_lesion():
    probabilities = np.where(TRUTH, 0.999, 0.001)
    probabilities[5:12, 5:12] = 0.999
    assert judged(probabilities).status == "ok" and len(judged(probabilities, all_lesions=True).parts()) == 1


@pytest.mark.parametrize("turns", [0, 1])
@pytest.mark.parametrize("extra", [200, 1000, 4000])
def test_a_panorama_is_doubted(extra, turns):
    wide = cv2.copyMakeBorder(PHOTO, 0, 0, 0, extra, cv2.BORDER_REPLICATE)
    lesion = dermseg.segment(np.rot90(wide, turns))
    assert lesion.status == "review" and status.PANORAMA in lesion.reason


@given(st.floats(1.09, 1.11))
def test_the_printed_confidence_agrees_with_the_status(logit):
    lesion = judged(np.where(TRUTH, 0.999, 0.001), replace(SPEC, confidence=[logit]))
    assert (float(f"{lesion.confidence:.3f}") < 0.75) == (lesion.reason == status.LOW_CONFIDENCE.format(0.75))
    assert (lesion.status == "ok") == (lesion.reason == "")


@pytest.mark.parametrize("colour", [0, 128, 255, (220, 170, 150)])
def test_a_blank_frame_is_not_ok(colour):
    assert dermseg.segment(np.full((300, 400, 3), colour, np.uint8)).status != "ok"


@pytest.mark.parametrize(
    "name", ["astronaut", "camera", "chelsea", "clock", "coffee", "coins", "colorwheel", "moon", "rocket", "text"]
)
def test_other_pictures_are_not_ok(name):
    assert dermseg.segment(getattr(skimage.data, name)()).status != "ok"


@pytest.mark.parametrize(("thing", "ground"), [((40, 120, 40), (255, 255, 255)), ((70, 70, 70), (190, 190, 190))])
def test_an_object_on_a_plain_ground_is_not_skin(thing, ground):
    photo = read_photo(np.uint8(np.where(TRUTH[..., None], thing, ground)), SPEC.size)
    assert status.NOT_SKIN in Outline.from_probabilities(np.where(TRUTH, 0.999, 0.001), photo, SPEC).reason


@pytest.mark.parametrize("seed", range(4))
def test_a_photo_in_opencvs_channel_order_is_doubted(seed):
    photo = draw(seed, SPEC.size)[0]
    lesion = dermseg.segment(photo[..., ::-1])
    assert lesion.status == "review"
    assert "BGR" in lesion.reason


def test_swapped_channels_are_named_also_without_an_outline():
    bare = PHOTO[:32, :40, ::-1]
    assert "BGR" in judged(np.zeros(SPEC.size), photo=bare).reason


@pytest.mark.parametrize(
    ("lesion", "skin"),
    [((60, 70, 120), (220, 180, 160)), ((120, 90, 70), (150, 180, 220)), ((60, 60, 61), (190, 190, 191))],
    ids=["a blue naevus", "a brown mole under a blue lamp", "grey"],
)
def test_one_blue_part_is_no_sign_of_swapped_channels(lesion, skin):
    photo = np.uint8(np.where(TRUTH[..., None], lesion, skin))
    assert "BGR" not in judged(np.where(TRUTH, 0.999, 0.001), photo=photo).reason


def test_real_photos_in_both_channel_orders(real_data):
    photos = [load(path) for path in sorted((real_data / "isic2018-extra/images").iterdir())[::2]]
    assert sum("BGR" in dermseg.segment(photo).reason for photo in photos) <= 1
    assert sum(dermseg.segment(photo[..., ::-1]).status == "ok" for photo in photos) <= 3


GLOBULES = replace(SPEC, target="globules", cleanup="none", confidence=[3.0])


@pytest.mark.parametrize("probabilities", [disc(4), disc(170, (0, 96)), np.where(TRUTH, 0.999, 0.2)])
def test_the_rules_about_lesions_do_not_hold_for_another_class(probabilities):
    assert judged(probabilities, GLOBULES).status == "ok"


def test_a_lesion_without_globules_needs_no_review():
    spot = np.uint8(np.where(disc(36)[..., None] > 0.5, (105, 65, 45), (220, 180, 160)))
    found = judged(np.zeros(SPEC.size), GLOBULES, photo=spot)
    assert found.status == "no lesion"
    assert found.reason == "the model is sure that the photo shows no globules"


@pytest.mark.parametrize("probabilities", [np.zeros(SPEC.size), 0.4 * TRUTH, disc(4), np.ones(SPEC.size)])
def test_no_reason_speaks_of_a_lesion_for_another_class(probabilities):
    panorama = cv2.copyMakeBorder(PHOTO, 0, 0, 0, 1000, cv2.BORDER_REPLICATE)
    reason = judged(probabilities, GLOBULES, photo=panorama).reason
    assert status.PANORAMA in reason
    assert "lesion" not in reason
    assert "--wide" not in reason


def test_a_model_that_keeps_every_region_gets_no_advice_to_frame_one():
    several = np.maximum(disc(4, (60, 60)), disc(5))
    assert "crop" in judged(several).reason
    assert "crop" not in judged(several, replace(SPEC, cleanup="none")).reason


def test_real_photos_look_like_skin(real_data):
    lesions = list(dermseg.Segmenter().map(sorted((real_data / "isic2018-extra/images").iterdir())))
    assert np.mean([status.NOT_SKIN in lesion.reason for lesion in lesions]) < 0.02


@given(st.integers(0, 999))
def test_our_lab_is_opencvs(seed):
    pixels = np.random.default_rng(seed).integers(0, 256, (48, 64, 3), np.uint8)
    gaps = np.abs(to_lab(pixels).astype(int) - cv2.cvtColor(pixels, cv2.COLOR_RGB2Lab))
    assert gaps.max() <= 3 and gaps.mean() < 0.15


@pytest.mark.parametrize("channels", [1, 3])
def test_grain_never_passes_for_bare_skin(channels):
    """It looks like the drawn clutter that the networks learnt to call empty."""
    grainy = (PHOTO + np.random.default_rng(0).normal(0, 20, (*SPEC.size, channels))).clip(0, 255).astype(np.uint8)
    lesion = dermseg.segment(grainy)
    assert lesion.status == "review" or jaccard(TRUTH, lesion.mask) > 0.65
    verdict = Outline.from_probabilities(np.zeros(SPEC.size, np.float32), read_photo(grainy, SPEC.size), SPEC)
    assert verdict.status == "review" and status.TOO_GRAINY in verdict.reason
