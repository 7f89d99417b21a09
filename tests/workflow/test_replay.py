"""Steps that are replayed as CUDA graphs. All but the first test need a GPU."""

import logging

import pytest
import torch
from ignite.engine import Events
from monai.losses import DiceLoss

from dermseg.commands.run_config import parse_config, recipe_file
from dermseg.datasets.practice_set import write_practice_set
from dermseg.workflow import replay

pytestmark = pytest.mark.cuda
needs_gpu = pytest.mark.skipif("not config.getoption('cuda')", reason="needs a GPU; run `make test-cuda`")


class RisingLoss(DiceLoss):
    """A user's loss, which could change with the epoch."""


def test_a_users_own_part_is_never_recorded():
    assert replay.is_known(DiceLoss())
    assert not replay.is_known(RisingLoss())


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("replay") / "data"
    write_practice_set(folder, 30, (192, 256))
    return folder


def parsed(photos, output, recipe="lite", **settings):
    fixed = {"dataset_dir": photos, "output_dir": output, "epochs": 5, "batch_size": 5, "input_size": [64, 96]}
    torch.manual_seed(0)
    return parse_config("train.yaml", [recipe_file(recipe)], fixed | settings)


def losses(parser):
    trainer, seen = parser.get_parsed_content("train#trainer"), []
    trainer.add_event_handler(Events.ITERATION_COMPLETED, lambda: seen.append(trainer.state.output["loss"].item()))
    trainer.run()
    return torch.tensor(seen)


@needs_gpu
def test_replayed_steps_are_the_eager_ones(photos, tmp_path):
    plain = {"amp": False, "optimizer": {"_target_": "torch.optim.SGD", "params": "@parameters"}}
    with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
        eager = losses(parsed(photos, tmp_path / "eager", replay=False, **plain))
        parser = parsed(photos, tmp_path / "replayed", **plain)
        replayed = losses(parser)
    # The last batch of an epoch is smaller, and gets a recording of its own.
    assert len(parser.get_parsed_content("train#trainer#iteration_update").replayed.recordings) == 2
    torch.testing.assert_close(replayed, eager, atol=0.01, rtol=0)


@needs_gpu
def test_replayed_augmentation_follows_the_seed(photos, tmp_path):
    loader = parsed(photos, tmp_path).get_parsed_content("train#dataloader")

    def first_batch(seed):
        torch.manual_seed(seed)
        return next(iter(loader))["image"]

    rehearsed = [first_batch(1) for _ in range(replay.REHEARSALS)]
    same, other = first_batch(1), first_batch(2)
    assert loader.replayed.recordings
    torch.testing.assert_close(same, rehearsed[0])
    assert not torch.allclose(same, other)


@needs_gpu
@pytest.mark.parametrize("recipe", ["lite", "dsnet-paper", "msr-unet", "unet"])
def test_a_recipe_is_recorded_and_learns(recipe, photos, tmp_path):
    parser = parsed(photos, tmp_path, recipe, epochs=12)
    seen = losses(parser)
    assert parser.get_parsed_content("train#trainer#iteration_update").replayed.recordings
    assert parser.get_parsed_content("train#dataloader").replayed.recordings
    assert seen[-5:].mean() < 0.8 * seen[:5].mean()


@needs_gpu
def test_work_that_reads_a_value_is_not_recorded(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("dermseg"), "propagate", True)
    scaled = replay.Replayed(lambda values: values / values.max().item(), "Scaling")
    with caplog.at_level(logging.INFO, "dermseg"):
        results = [scaled(torch.tensor([1.0, top], device="cuda"))[0].item() for top in (1, 1, 1, 1, 2, 4)]
    assert results[-2:] == [0.5, 0.25]
    assert "without a CUDA graph" in caplog.text
