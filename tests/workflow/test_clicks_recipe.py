from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import call, jaccard, rows
from torch._subclasses import FakeTensorMode

from dermseg import Lesion, refine
from dermseg.datasets.practice_set import draw
from dermseg.imaging.outline import Region
from dermseg.inference.click_model import Closeup
from dermseg.inference.clicks import Click, click_network
from dermseg.networks.click_network import ClickLite, ClickPredictor
from dermseg.networks.weights import ModelFile
from dermseg.workflow.click_training import SimulatedUser
from dermseg.workflow.clicks_simulation import next_click

pytestmark = pytest.mark.cuda

BRIEF = ("--recipe", "clicks", "--epochs", "1", "--set", "input_size=[96,128]", "--set", "batch_size=3")


def box(left, right):
    mask = torch.zeros(1, 1, 96, 128)
    mask[..., left:right] = 1
    return mask


@pytest.fixture(scope="module")
def click_run(practice, tmp_path_factory):
    folder = tmp_path_factory.mktemp("clicks")
    result = call("train", practice, "-o", folder, *BRIEF)
    assert result.status == 0, result.err
    return folder


def test_the_recipe_gives_a_network_that_refine_takes(click_run):
    assert float(rows(click_run / "history.csv")[-1]["val_jaccard"]) > 0.7
    photo, truth = draw(20, (96, 128))
    start = Lesion.from_mask(photo, truth & False)
    own, shipped = (refine(start, inside=[(64, 48)], model=model).mask for model in (click_run, None))
    assert jaccard(own, truth) > 0.7 and (own != shipped).any()


def test_the_export_is_the_trained_network(click_run):
    model, pixels = ModelFile(click_run), torch.tensor(draw(20, (96, 128))[0])
    hints = torch.cat([box(30, 60), next_click(box(30, 60), box(30, 90), torch.tensor(True))], 1)
    expected = ClickPredictor(model.network(), model.spec)(pixels[None], hints)[0].detach().numpy()
    assert abs(click_network(click_run)(pixels.numpy(), hints[0].numpy()) - 255 * expected).max() < 1


def test_a_click_network_does_not_outline_photos(click_run, practice, tmp_path):
    result = call("predict", practice / "images", "-o", tmp_path, "--model", click_run / "model.pt")
    assert result.status != 0 and "only corrects a mask" in result.out + result.err


def test_from_lite_the_network_begins_with_its_masks():
    lite, photos = ModelFile("lite"), torch.randn(1, 3, 64, 96)
    started = lite.load_into(ClickLite()).eval()
    assert torch.allclose(started(torch.cat([photos, torch.zeros(1, 4, 64, 96)], 1)), lite.network()(photos), atol=1e-3)


@pytest.mark.parametrize(
    ("kind", "mask", "columns"),
    [("inside", box(30, 60), range(68, 82)), ("outside", box(30, 120), range(98, 112)), ("border", box(30, 60), [89])],
)
def test_a_simulated_click_lands_on_the_error_and_is_drawn_as_refine_draws_it(kind, mask, columns):
    hints = next_click(mask, box(30, 90), torch.tensor(kind == "border"))
    y, x = divmod(int(hints.amax(1).argmax()), 128)
    assert x in columns

    class Recorder:
        size = (96, 128)

        def __call__(self, pixels, hints):
            self.hints = torch.tensor(hints)
            return pixels[..., 0]

    photo, seen = draw(0, (96, 128))[0], Recorder()
    nothing = Region.of(np.zeros(photo.shape[:2], bool))
    Closeup(photo, (slice(0, 96), slice(0, 128)), seen).predict(nothing, nothing, [Click(kind, x, y)])
    assert torch.allclose(seen.hints[1:], hints[0], atol=1e-5)


def two_steps(user):
    batch = {"image": torch.ones(4, 3, 96, 128), "label": box(30, 90).repeat(4, 1, 1, 1)}
    first = user(batch)[0]
    user.look(SimpleNamespace(state=SimpleNamespace(output={"pred": box(10, 40).repeat(4, 1, 1, 1) - 0.5})))
    return first, user(batch)[0]


def test_photos_come_back_with_the_networks_mask_and_one_more_click():
    torch.manual_seed(0)
    first, second = two_steps(SimulatedUser(lambda photos: 20 * box(30, 60).repeat(len(photos), 1, 1, 1) - 10))
    assert (len(first), len(second)) == (4, 8)
    for again in second[4:]:
        assert torch.equal(again[3], box(10, 40)[0, 0])
        assert any((again[4:] >= before[4:]).all() and (again[4:] > before[4:]).any() for before in first)


def test_simulating_never_waits_for_the_device():
    with FakeTensorMode():  # Reading a value raises.
        assert two_steps(SimulatedUser(lambda photos: photos[:, :1]))[1].shape == (8, 7, 96, 128)


def test_folds_of_a_click_network_are_refused_before_any_training(practice, tmp_path):
    done = call("train", practice, "-o", tmp_path / "run", *BRIEF, "--folds", 2)
    assert done.status == 2 and "--fold" in done.err and not (tmp_path / "run").exists()
