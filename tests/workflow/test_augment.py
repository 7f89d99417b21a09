from dataclasses import replace

import pytest
import torch
from helpers import off_centre
from hypothesis import given
from hypothesis import strategies as st
from monai.data import MetaTensor
from monai.transforms import Compose

from dermseg.networks.depthwise import FastDepthwise
from dermseg.workflow import augment

MASKS = torch.tensor(off_centre((48, 64))[1]).float().repeat(4, 1, 1, 1)
SEEDS = st.integers(0, 9999)
EVERY_STEP = [
    augment.RandomView(180, 0.1, (0.8, 1.3), 1.3, 0.5),
    augment.RandomBareSkin(1),
    augment.RandomInsideLesion(1),
    augment.RandomClutter(1),
    augment.RandomMargin(1),
    augment.RandomColour(0.3, 0.3, 0.3, 0.1, 0.5),
    augment.RandomTan(1),
    augment.RandomCoarse(1),
    augment.RandomDarkCorners(1),
]


def changed(step, seed, masks=MASKS):
    """The photos are their masks, so that any parting of the two shows."""
    torch.manual_seed(seed)
    result = step({"image": masks.repeat(1, 3, 1, 1), "label": masks.clone()})
    return result["image"], result["label"]


@given(SEEDS)
def test_photo_and_mask_move_together(seed):
    photos, masks = changed(EVERY_STEP[0], seed)
    assert torch.equal(photos[:, :1], masks) and not torch.equal(masks, MASKS)


@given(SEEDS)
def test_a_rotated_disc_stays_round(seed):
    y, x = torch.meshgrid(torch.arange(48) - 23.5, torch.arange(96) - 47.5, indexing="ij")
    disc = (torch.hypot(x, y) < 9).float()[None, None]
    turned = changed(augment.RandomView(180, 0, (1, 1)), seed, disc)[1]
    assert (turned - disc)[..., 24:72].abs().sum() < 0.12 * disc.sum()


@pytest.mark.parametrize(("step", "value"), [(augment.RandomBareSkin(1), 0), (augment.RandomInsideLesion(1), 1)])
@given(SEEDS)
def test_a_patch_is_all_skin_or_all_lesion_in_photo_and_mask(step, value, seed):
    masks = torch.full((4, 1, 48, 64), float(value))
    masks[..., :8, :8] = 1 - value
    photos, masks = changed(step, seed, masks)
    assert (masks == value).all() and (photos - value).abs().mean() < 0.005


def test_a_photo_with_no_such_patch_stays():
    stripes = (torch.arange(64) % 4 < 2).float().expand(4, 1, 48, 64)
    assert torch.equal(changed(augment.RandomBareSkin(1), 0, stripes)[1], stripes)


@given(SEEDS)
def test_a_margin_is_plain_and_no_part_of_the_lesion(seed):
    for photo, mask in zip(*changed(augment.RandomMargin(1), seed, torch.ones(4, 1, 48, 64)), strict=True):
        page = photo[:, mask[0] == 0]
        assert (photo[:, mask[0] > 0] > 0.999).all() and (page == page[:, :1]).all() and mask.any()


@given(SEEDS)
def test_a_coarse_photo_loses_its_fine_detail_and_keeps_its_mask(seed):
    stripes = (torch.arange(64) % 2).float().expand(4, 1, 48, 64)
    photos, masks = changed(augment.RandomCoarse(1), seed, stripes)
    assert photos.std() < 0.1
    assert torch.equal(masks, stripes)


@pytest.mark.parametrize("count", [1, 7])
def test_a_rare_step_comes_as_often_as_it_says(count):
    whole = torch.ones(count, 1, 4, 4)
    emptied = [1 - changed(augment.RandomClutter(0.2), seed, whole)[1].mean() for seed in range(700 // count)]
    assert sum(emptied) / len(emptied) == pytest.approx(0.2, abs=0.04)


@pytest.mark.parametrize("step", EVERY_STEP, ids=lambda step: type(step).__name__)
@given(SEEDS)
def test_each_is_a_dictionary_transform_that_keeps_values_in_range_and_its_input_whole(step, seed):
    torch.manual_seed(seed)
    photo, mask = torch.rand(3, 48, 64), MASKS[0].clone()
    item = {"photo": MetaTensor(photo.clone()), "mask": mask, "other": "kept"}
    result = Compose([replace(step, keys=("photo", "mask"))])(item)
    assert result["other"] == "kept" and torch.equal(item["photo"], photo) and torch.equal(mask, MASKS[0])
    for key in ("photo", "mask"):
        assert result[key].shape == item[key].shape and 0 <= result[key].min() <= result[key].max() <= 1 + 1e-6


@pytest.mark.parametrize("step", EVERY_STEP[3:], ids=lambda step: type(step).__name__)
def test_each_changes_the_photo(step):
    assert (changed(step, 0, MASKS / 2 + 0.25)[0] - (MASKS / 2 + 0.25)).abs().mean() > 0.01


@given(st.sampled_from([(3, 2), (5, 1), (5, 2)]), st.integers(1, 9), st.integers(1, 9))
def test_fast_depthwise_gradients_are_torchs(kind, height, width):
    layer = torch.nn.Conv2d(4, 4, kind[0], kind[1], kind[0] // 2, groups=4, bias=False)
    features = torch.randn(2, 4, height, width, requires_grad=True)
    with FastDepthwise():
        fast = layer(features)
    assert "Depthwise" in fast.grad_fn.name()
    found, expected = (torch.autograd.grad(y.sin().sum(), [features, layer.weight]) for y in (fast, layer(features)))
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)
