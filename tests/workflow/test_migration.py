"""Runs that earlier releases began."""

import os
import shutil

import numpy as np
import pytest
import torch
from helpers import call, contents, jaccard, load, python, rows, save, save_pair
from PIL import ImageCms
from training_helpers import record

import dermseg
from dermseg.networks.weights import ModelFile

AS_RELEASED = ("--start-from", "lite", "--epochs", 2, "--set", "input_size=[96,128]")
# Trains to the end, keeps a copy of the folder as it was after the first epoch, and predicts.
KEEPS_HALF = """
import shutil, sys
from dermseg.cli import main
from dermseg.workflow import handlers
_, data, run, *options = sys.argv
save = handlers.save
def keep(state, path):
    save(state, path)
    if not state["finished"]:
        shutil.copytree(run, run + "-half")
handlers.save = keep
assert main(["train", data, "-o", run, *options]) == main(["predict", data, "--model", run, "-o", run + "-masks"]) == 0
"""


@pytest.fixture(scope="module")
def stored(released, practice, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    python(
        "-c", KEEPS_HALF, practice, folder / "run", *AS_RELEASED, env=os.environ | {"PYTHONPATH": str(released.path)}
    )
    return folder


def test_a_finished_run_of_the_release_stays_as_it_is_and_predicts_as_it_did(stored, practice, tmp_path):
    run = shutil.copytree(stored / "run", tmp_path / "run")
    before, done = contents(run), call("train", practice, "-o", run, *AS_RELEASED)
    assert done.status == 0 and "Epoch" not in done.out and before.items() <= contents(run).items()
    then = dermseg.Lesion.from_mask(
        practice / "images/practice_000.jpg", stored / "run-masks/practice_000_segmentation.png"
    )
    for model in (run / "model.pt", run / "model.onnx"):
        assert jaccard(dermseg.Segmenter(model)(practice / "images/practice_000.jpg").mask, then.mask) > 0.99
    assert "the run held out of" in call("evaluate", practice, "--model", run, "-o", tmp_path / "scores").out
    assert len(rows(tmp_path / "scores/scores.csv")) == 3


def test_a_half_way_run_of_the_release_resumes_on_its_own_split(stored, practice, tmp_path):
    run = shutil.copytree(stored / "run-half", tmp_path / "run")
    was, history = ModelFile(run).spec, rows(run / "history.csv")
    assert "batch_size was 16, now 4" in call("train", practice, "-o", run, *AS_RELEASED, "--set", "batch_size=4").err
    more = shutil.copytree(practice, tmp_path / "more")
    save_pair(more / "images/new.jpg", more / "masks/new_segmentation.png", 99)
    assert "trained on other photos" in call("train", more, "-o", run, *AS_RELEASED).err
    done = call("train", practice, "-o", run, *AS_RELEASED)
    assert "Training on 8 photos, validating on 3" in done.out and "Resuming after epoch 1 of 2" in done.out
    now, state = dermseg.Segmenter(run / "model.onnx").spec, torch.load(run / "checkpoint.pt")
    assert (now.held_out, now.trained_on) == (was.held_out, was.trained_on)
    assert rows(run / "history.csv")[:1] == history and state["finished"]
    assert state["optimizer"]["state"][0]["step"] == state["schedule"]["last_epoch"] == 2
    assert call("train", practice, "-o", run, *AS_RELEASED).status == 0


# Stops two runs after their first epoch. The second dataset has a photo with a colour profile.
STOPS = """
import contextlib, sys
from dermseg.cli import main
from dermseg.workflow import checkpoints
save = checkpoints.save
def stop(state, path):
    save(state, path)
    sys.exit(9)
checkpoints.save = stop
for data in ("plain", "profiled"):
    with contextlib.suppress(SystemExit):
        main(["train", data, "-o", data + "-run", *sys.argv[1:]])
"""


@pytest.fixture(scope="module")
def stopped(released_0_3, practice, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stopped")
    shutil.copytree(practice, folder / "plain")
    photo = shutil.copytree(practice, folder / "profiled") / "images/practice_000.jpg"
    save(photo, load(photo), icc_profile=other_primaries())
    python("-c", STOPS, *AS_RELEASED, cwd=folder, env=os.environ | {"PYTHONPATH": str(released_0_3.path)})
    return folder


def other_primaries():
    """sRGB's profile under another name, with a little of the red primary moved to the green one."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    for tag, change in ((b"rXYZ", 2000), (b"gXYZ", -2000)):
        at = int.from_bytes(profile[profile.index(tag) + 4 :][:4]) + 8
        profile[at : at + 4] = (int.from_bytes(profile[at : at + 4]) + change).to_bytes(4)
    return bytes(profile).replace("sRGB".encode("utf-16-be"), "Wide".encode("utf-16-be"))


@pytest.mark.parametrize("data", ["plain", "profiled"])
def test_a_stopped_run_of_0_3_resumes_on_its_own_split_and_keeps_its_starts_name(data, stopped, tmp_path):
    run = shutil.copytree(stopped / f"{data}-run", tmp_path / "run")
    before, history = record(run), rows(run / "history.csv")
    done = call("train", stopped / data, "-o", run, *AS_RELEASED)
    assert done.status == 0 and "Resuming after epoch 1 of 2" in done.out, done.err
    after = record(run)
    assert all(after[key] == before[key] for key in ("photos", "started_from")) and after["model"] and after["terms"]
    assert after["validation_jaccard"] is None  # Today's lite is not the one that it began with.
    assert rows(run / "history.csv")[:1] == history and len(rows(run / "history.csv")) == 2


def test_a_stopped_run_of_0_3_is_refused_other_settings_and_other_data(stopped, tmp_path):
    run, data = stopped / "plain-run", shutil.copytree(stopped / "plain", tmp_path / "data")
    before = contents(run)

    def refusal(*options):
        return call("train", data, "-o", run, *AS_RELEASED, *options).err

    assert "seed was 0, now 1" in refusal("--set", "seed=1")
    assert "was DiceCELoss, now DiceLoss" in refusal("--set", 'loss={"_target_": "DiceLoss"}')
    assert "augmentation#1#prob was 0.05, now 0.5" in refusal("--set", "augmentation#1#prob=0.5")
    mask = data / "masks/practice_000_segmentation.png"
    save(mask, np.roll(load(mask), 2, 1))
    assert "photos was" in refusal() and contents(run) == before


def test_a_stopped_run_of_0_4_resumes_although_its_recipe_has_changed(released_0_4, practice, tmp_path):
    options = "--recipe", "msr-unet", "--epochs", 2, "--set", "input_size=[32,32]"
    shutil.copytree(practice, tmp_path / "plain")
    script = STOPS.replace('("plain", "profiled")', '["plain"]')
    python("-c", script, *options, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(released_0_4.path)})
    arguments = "train", tmp_path / "plain", "-o", tmp_path / "plain-run", *options
    assert "seed was 0, now 1" in call(*arguments, "--set", "seed=1").err
    done = call(*arguments)
    assert "Resuming after epoch 1 of 2" in done.out, done.err
    assert dermseg.Segmenter(tmp_path / "plain-run/model.onnx").spec.network == "msr-unet"
