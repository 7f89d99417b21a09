import pytest
import torch
from helpers import off_centre
from hypothesis import given
from hypothesis import strategies as st

from dermseg.workflow import augment
from dermseg.workflow.depthwise import FastDepthwise

MASKS = torch.tensor(off_centre((48, 64))[1]).float().repeat(4, 1, 1, 1)
SEEDS = st.integers(0, 9999)


def batch(seed):
    """Photos that are their masks, so that any parting of the two shows."""
    torch.manual_seed(seed)
    return MASKS.repeat(1, 3, 1, 1), MASKS.clone()


@given(SEEDS)
def test_photo_and_mask_move_together(seed):
    photos, masks = augment.RandomView(180, 0.1, (0.8, 1.3), 1.3, 0.5)(*batch(seed))
    assert torch.equal(photos[:, :1], masks) and not torch.equal(masks, MASKS)


@given(SEEDS)
def test_a_rotated_disc_stays_round(seed):
    torch.manual_seed(seed)
    y, x = torch.meshgrid(torch.arange(48) - 23.5, torch.arange(96) - 47.5, indexing="ij")
    disc = (torch.hypot(x, y) < 9).float()[None, None]
    turned = augment.RandomView(180, 0, (1, 1))(disc.repeat(1, 3, 1, 1), disc)[1]
    assert (turned - disc)[..., 24:72].abs().sum() < 0.12 * disc.sum()


@given(SEEDS)
def test_bare_skin_holds_no_lesion(seed):
    for photo, mask in zip(*augment.RandomBareSkin(1)(*batch(seed)), strict=True):
        assert torch.equal(photo[:1], mask)


@pytest.mark.parametrize(
    "step", [augment.RandomColour(0.3, 0.3, 0.3, 0.1, 0.5), augment.RandomClutter(1), augment.RandomDarkCorners(1)]
)
@given(SEEDS)
def test_values_stay_in_range(step, seed):
    photos, masks = step(*batch(seed))
    assert photos.min() >= 0 and photos.max() <= 1 and (masks <= MASKS).all()
    assert not torch.equal(photos, batch(seed)[0])


@given(st.sampled_from([(3, 2), (5, 1), (5, 2)]), st.integers(1, 9), st.integers(1, 9))
def test_fast_depthwise_gradients_are_torchs(kind, height, width):
    layer = torch.nn.Conv2d(4, 4, kind[0], kind[1], kind[0] // 2, groups=4, bias=False)
    features = torch.randn(2, 4, height, width, requires_grad=True)
    with FastDepthwise():
        fast = layer(features)
    assert "Depthwise" in fast.grad_fn.name()
    found, expected = (torch.autograd.grad(y.sin().sum(), [features, layer.weight]) for y in (fast, layer(features)))
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)
