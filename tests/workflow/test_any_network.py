"""Networks, inferers and transforms that a model file cannot rebuild, from training to `predict`."""

import importlib
import json
import re
import shutil
import sys

import numpy as np
import pytest
from helpers import BUNDLE, call, jaccard, load, python, rows
from training_helpers import SMALL, overlay_file, record, run_bundle, train

import dermseg
from dermseg.errors import UsageError
from dermseg.networks.weights import ModelFile
from dermseg.workflow import checkpoints
from dermseg.workflow.model_description import signature_of

pytest_plugins = ["training_fixtures"]
pytestmark = pytest.mark.cuda

OWN_CODE = """
import torch
from torch import nn

class Mine(nn.Module):
    def __init__(self, width=6):
        super().__init__()
        self.first = nn.Sequential(nn.Conv2d(3, width, 3, padding=1), nn.ReLU())
        self.last = nn.Conv2d(width, 1, 1)

    def forward(self, photos):
        features = self.first(photos)
        mean = features.view(len(features), -1).mean(1)  # `view` fails on a tensor with its channels last.
        return self.last(features - mean.view(-1, 1, 1, 1))

class Spectral(Mine):
    def forward(self, photos):
        return super().forward(torch.fft.irfft2(torch.fft.rfft2(photos.float())))

class Branching(Mine):
    def forward(self, photos):
        is_flat = bool(photos[:, 0].std() < 1e-3)
        return super().forward(photos) * (-1 if is_flat else 1)
"""
PLANE = {"spatial_dims": 2, "in_channels": 3, "out_channels": 1}
OWN = {"network_def": {"_target_": "own_parts.Mine"}}
FLIPS = {"inferer": {"_target_": "flips.FlipInferer"}}
LARGE = {
    "FlexibleUNet": {"_target_": "FlexibleUNet", **PLANE, "backbone": "resnet10", "decoder_channels": [4] * 5},
    "SwinUNETR": {"_target_": "SwinUNETR", **PLANE, "feature_size": 12, "depths": [1, 1, 1, 1]},
    "Unet": {"_target_": "segmentation_models_pytorch.Unet", "encoder_name": "resnet18", "encoder_weights": None},
}


@pytest.fixture(scope="module")
def own_files(tmp_path_factory):
    """A user's folder. flips.py is the manual's example."""
    folder = tmp_path_factory.mktemp("own")
    (folder / "own_parts.py").write_text(OWN_CODE)
    (flips,) = re.findall(r"```python\n(# flips\.py.*?)```", (BUNDLE / "docs/customise.md").read_text(), re.DOTALL)
    (folder / "flips.py").write_text(flips)
    return folder


@pytest.fixture(scope="module")
def own_run(data, own_files):
    """The overlay lies beside the user's classes, and nothing else puts them on the import path."""
    done = train(data, own_files / "run", overlay=OWN | FLIPS)
    assert done.status == 0, done.err
    assert "cannot be exported" not in done.out
    return own_files / "run"


def best_validation(run):
    return max(float(row["val_jaccard"]) for row in rows(run / "history.csv"))


def evaluated(folder):
    return json.loads((folder / "summary.json").read_text())["jaccard"]


@pytest.mark.parametrize("name", LARGE)
def test_a_network_of_another_library_trains_and_predicts(name, data, tmp_path):
    overlay, run, photos = {"network_def": LARGE[name]}, tmp_path / "run", data / "val/images"
    done = train(data, run, overlay=overlay, epochs=1, input_size=[64, 64], learning_rate=0.001, batch_size=5)
    assert done.status == 0, done.err
    assert ModelFile(run).spec.overlay["network_def"].startswith(f"{name} ")

    assert call("predict", photos, "-o", tmp_path / "light", "--model", run, "--probabilities").status == 0
    run_bundle("inference", photos, tmp_path / "bundle", overlay, model=run, probabilities=True, device="cpu")
    light, bundle = (load(next((tmp_path / side).glob("probabilities/10*"))) for side in ("light", "bundle"))
    assert np.abs(light.astype(int) - bundle).max() <= 1
    assert rows(tmp_path / "bundle/lesions.csv")[0]["model"] == rows(tmp_path / "light/lesions.csv")[0]["model"]


def test_the_exported_model_repeats_validation_without_the_users_code_or_torch(own_run, data, tmp_path):
    run = shutil.copytree(own_run, tmp_path / "run")
    script = "import sys; sys.modules['torch'] = None; from dermseg.cli import main; sys.exit(main(sys.argv[1:]))"
    python("-c", script, "evaluate", data, "--model", run, "-o", tmp_path / "scores")
    assert best_validation(run) > 0.5
    assert evaluated(tmp_path / "scores") == pytest.approx(best_validation(run), abs=0.01)


def test_the_exported_graph_holds_the_inferer(own_run, data):
    segmenter, pixels = dermseg.Segmenter(own_run), load(data / "val/images/10.png")
    mirrored = segmenter.probabilities(pixels[:, ::-1].copy())[:, ::-1]
    assert np.abs(mirrored - segmenter.probabilities(pixels)).max() < 1e-4


def test_monais_command_trains_a_users_class_and_prints_how_to_evaluate_it(own_files, data, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(own_files))
    configs = ["configs/train.yaml", str(overlay_file(tmp_path / "mine", SMALL | OWN))]
    places = "--dataset_dir", data, "--output_dir", tmp_path / "run"
    done = python("-m", "monai.bundle", "run", "training", "--config_file", configs, *places, cwd=BUNDLE)
    assert "in place of OVERLAY" in done.stdout
    found = dermseg.Segmenter(tmp_path / "run")(data / "val/images/10.png")
    assert jaccard(found.mask, load(data / "val/masks/10.png")) > 0.5


@pytest.mark.parametrize("given", [{}, OWN, FLIPS], ids=["neither", "network", "inferer"])
def test_a_part_that_is_missing_is_named_with_the_way_to_give_it(given, own_run, data, tmp_path):
    missing = "inferer is FlipInferer" if given is OWN else "network_def is Mine"
    options = "--start-from", own_run, "--config", overlay_file(tmp_path / "given", given)
    done = call("train", data, "-o", tmp_path / "run", *options)
    assert done.status == 2
    assert re.search(f"{missing}.* Give the overlay", done.err)
    with pytest.raises(UsageError, match=missing):
        run_bundle("evaluate", data, tmp_path / "scores", given, model=own_run)


def test_a_run_starts_from_such_a_model_with_the_overlay(own_run, data, tmp_path):
    done = train(data, tmp_path / "run", "--start-from", own_run, overlay=OWN | FLIPS, epochs=1)
    assert done.status == 0, done.err
    assert record(tmp_path / "run")["validation_jaccard"]["start"] == pytest.approx(best_validation(own_run), abs=0.01)
    assert (tmp_path / "run/model.onnx").exists()


def test_such_a_model_teaches_through_its_exported_graph(own_run, data, tmp_path):
    done = train(data, tmp_path / "run", "--teacher", own_run, teacher_share=1.0)
    assert done.status == 0, done.err
    assert best_validation(tmp_path / "run") > 0.4


def test_resuming_takes_the_same_overlay(own_run, data, tmp_path, monkeypatch):
    run, save = tmp_path / "run", checkpoints.save
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "save", lambda *arguments: save(*arguments) or sys.exit(9))
        assert train(data, run, overlay=OWN | FLIPS).status == 9
    wider = {"network_def": {**OWN["network_def"], "width": 7}}
    for other in (None, OWN, wider | FLIPS):
        assert "the same overlay again" in train(data, run, overlay=other).err
    assert "Resuming after epoch 1" in train(data, run, overlay=OWN | FLIPS).out


@pytest.mark.parametrize(
    "overlay",
    [
        {"network_def": {"_target_": "own_parts.Spectral"}},
        {"network_def": {"_target_": "own_parts.Branching"}},
        {"intensity": [{"_target_": "ShiftIntensityd", "keys": "image", "offset": -0.5}]},
        {"+postprocessing#transforms": [{"_target_": "RemoveSmallObjectsd", "keys": "pred", "min_size": 3}]},
    ],
    ids=["no such operator", "branches on values", "preprocessing", "postprocessing"],
)
def test_a_model_that_cannot_be_exported_trains_and_works_with_its_overlay(overlay, own_run, data, tmp_path):
    run = tmp_path / "run"
    done = train(data, run, overlay=overlay, augmentation=[])
    assert done.status == 0, done.err
    assert best_validation(run) > 0.4
    assert done.out.index("cannot be exported") < done.out.index("Epoch 1")
    assert not (run / "model.onnx").exists()

    run_bundle("evaluate", data, tmp_path / "scores", overlay, model=run)
    assert evaluated(tmp_path / "scores") == pytest.approx(best_validation(run), abs=0.01)
    run_bundle("inference", data / "val/images", tmp_path / "masks", overlay, model=run)
    assert len(rows(tmp_path / "masks/lesions.csv")) == 4
    assert "Give the overlay" in call("predict", data / "val/images", "-o", tmp_path / "light", "--model", run).err
    with pytest.raises(UsageError, match="Give the overlay"):
        run_bundle("inference", data / "val/images", tmp_path / "without", model=run)


def test_a_network_with_deep_supervision_trains_with_a_loss_that_takes_its_outputs(data, tmp_path):
    network = {"_target_": "SegResNetDS", **PLANE, "init_filters": 4, "blocks_down": [1, 1, 1], "dsdepth": 2}
    loss = {"_target_": "DeepSupervisionLoss", "loss": {"_target_": "DiceLoss", "sigmoid": True}}
    done = train(data, tmp_path / "run", overlay={"network_def": network, "loss": loss}, epochs=1)
    assert done.status == 0, done.err


def test_edited_code_gives_another_identity_but_an_edited_comment_does_not(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)

    def signature(name, code):
        (tmp_path / f"{name}.py").write_text(code)
        importlib.invalidate_caches()
        return signature_of(importlib.import_module(name).Mine())

    first = signature("first_version", OWN_CODE)
    assert signature("other_comment", OWN_CODE.replace("# `view` fails", "# It fails")) == first
    assert signature("other_code", OWN_CODE.replace("features - mean", "features + mean")) != first
