"""Resuming a run, and keeping everything else out of its folder."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from helpers import call, contents, jaccard, python, rows, save, save_pair
from training_helpers import SIZE, SMALL, as_options, last_weights, record, train

import dermseg
from dermseg.datasets.practice import draw
from dermseg.networks.weights import ModelFile, save_model
from dermseg.workflow import checkpoints, training

pytest_plugins = ["training_fixtures"]


def assert_same_run(a, b):
    first, second = last_weights(a), last_weights(b)
    assert all(torch.equal(first[key], second[key]) for key in first)
    assert rows(a / "history.csv") == rows(b / "history.csv")
    assert dermseg.Segmenter(a / "model.onnx").spec == ModelFile(a).spec == ModelFile(b).spec


# Says when the second epoch is half done, and then waits to be killed.
STALLS = """
import sys, time
from dermseg.cli import main
from dermseg.workflow.handlers import WatchLoss
add = WatchLoss.add
def stall(self, trainer):
    add(self, trainer)
    if trainer.state.iteration == 6:
        print("stalled", flush=True)
        time.sleep(600)
WatchLoss.add = stall
main(sys.argv[1:])
"""


def test_a_second_job_is_refused_and_a_killed_one_resumes_to_the_very_same_result(small_run, data, tmp_path):
    run = tmp_path / "run"
    command = [sys.executable, "-c", STALLS, "train", data, "-o", run, *as_options(SMALL)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as first:
        try:
            assert "stalled\n" in first.stdout
            before = contents(run)
            second = train(data, run)
            assert second.status == 1 and "another dermseg job is using" in second.err and contents(run) == before
        finally:
            first.kill()
    assert first.returncode == -signal.SIGKILL
    assert "Resuming after epoch 1 of 3" in train(data, run).out
    assert_same_run(run, small_run)


@pytest.mark.parametrize(
    ("module", "name", "calls"), [(checkpoints, "save_model", 0), (checkpoints, "save", 1), (training, "write_json", 1)]
)
def test_a_run_that_stops_between_two_of_its_files_resumes(module, name, calls, small_run, data, tmp_path, monkeypatch):
    real, done = getattr(module, name), []

    def dying(*arguments):
        if len(done) == calls:
            raise KeyboardInterrupt
        done.append(real(*arguments))

    with monkeypatch.context() as patch:
        patch.setattr(module, name, dying)
        assert train(data, tmp_path / "run").status == 130
    assert train(data, tmp_path / "run").status == 0
    assert_same_run(tmp_path / "run", small_run)
    assert record(tmp_path / "run") == record(small_run)


def test_early_stopping_counts_across_a_resume_and_ends_the_run_for_good(data, tmp_path, monkeypatch):
    run, settings = tmp_path / "run", {"epochs": 9, "patience": 2, "threshold": 0.999999, "learning_rate": 1e-9}
    real = checkpoints.save

    def stop_after_the_second(state, path):
        real(state, path)
        if len(state["history"]) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoints, "save", stop_after_the_second)
    assert [train(data, run, **settings).status for _ in range(3)] == [130, 0, 0]
    assert len(rows(run / "history.csv")) == 3


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"epochs": 4}, "epochs was 3, now 4"),
        (
            {"overlay": {"loss": {"_target_": "DiceLoss", "sigmoid": True}}},
            "loss#_target_ was DiceCELoss, now DiceLoss",
        ),
        ({"overlay": {"optimizer#eps": 0.1}}, "optimizer#eps was not set, now 0.1"),
        ({"overlay": {"augmentation#1#prob": 0.5}}, "augmentation#1#prob was 0.05, now 0.5"),
        ({"teacher": "lite"}, "teacher was [], now ['lite']"),
    ],
)
def test_any_other_setting_is_refused(change, reason, small_run, data):
    before = contents(small_run)
    done = train(data, small_run, **change)
    assert done.status == 2 and reason in done.err and contents(small_run) == before


def test_moved_data_resumes_but_changed_data_and_other_folders_are_refused(small_run, data, tmp_path):
    moved = shutil.copytree(data, tmp_path / "moved")
    assert train(moved, small_run).status == 0
    save(moved / "train/masks/0.png", draw(0, SIZE)[1] & draw(1, SIZE)[1])
    assert "training photos was" in train(moved, small_run).err
    before = contents(moved)
    assert "not a training run" in train(data, moved).err and contents(moved) == before


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_bad_model_files_are_plain_errors_and_run_nothing(small_run, data, tmp_path):
    model = ModelFile(small_run)
    good, described = model.path.read_bytes(), json.loads(model.spec.to_json())
    inside = good.index(next(iter(model.weights.values())).numpy().tobytes())
    torch.save({"spec": Trap(tmp_path / "ran"), "weights": {}}, tmp_path / "trap.pt")
    (tmp_path / "cut.pt").write_bytes(good[:1000])
    (tmp_path / "flipped.pt").write_bytes(good[:inside] + b"flip" + good[inside + 4 :])
    save_model(tmp_path / "misfit.pt", ModelFile("lite").spec, model.weights)
    torch.save(model.weights, tmp_path / "bare.pt")
    for path in sorted(tmp_path.glob("*.pt")):
        done = call("evaluate", data, "--model", path, "-o", tmp_path / "out")
        assert done.status == 1 and path.name in done.err

    names_code = {"network": "os.mkdir", "arguments": {"path": str(tmp_path / "ran")}}
    for claim in (names_code, {"smoothing": [{"transform": "SaveImaged", "output_dir": str(tmp_path / "ran")}]}):
        torch.save({"spec": json.dumps(described | claim), "weights": model.weights}, tmp_path / "claims.pt")
        assert call("evaluate", data, "--model", tmp_path / "claims.pt", "-o", tmp_path / "out").status in (1, 2)
    assert not (tmp_path / "ran").exists()

    (shutil.copytree(small_run, tmp_path / "run") / "checkpoint.pt").write_bytes(good[:1000])
    done = train(data, tmp_path / "run")
    assert done.status == 1 and "checkpoint.pt: damaged" in done.err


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
        assert jaccard(dermseg.Segmenter(model)(then.photo.source).mask, then.mask) > 0.99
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
