"""Resuming a run, and keeping everything else out of its folder."""

import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from helpers import call, contents, rows, save
from training_helpers import SIZE, SMALL, UNET, as_options, last_weights, record, train

import dermseg
from dermseg.datasets.practice_set import draw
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


def test_a_full_disk_ends_a_run_in_one_line(data, tmp_path, monkeypatch):
    def full(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(checkpoints, "save", full)
    assert train(data, tmp_path / "run")[::2] == (1, "dermseg: No space left on device\n")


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
        ({"overlay": {"optimizer#eps": 0.1}}, "optimizer#eps was 1e-08, now 0.1"),
        ({"overlay": {"augmentation#1#prob": 0.5}}, "augmentation#1#prob was 0.05, now 0.5"),
        ({"augmentation": []}, "augmentation#count was 8, now 0"),
        ({"overlay": {"inferer": {"_target_": "SlidingWindowInferer", "roi_size": [32, 32]}}}, "window was None"),
        ({"teacher": "lite"}, "teacher was [], now ['lite']"),
    ],
)
def test_any_other_setting_is_refused(change, reason, small_run, data):
    before = contents(small_run)
    done = train(data, small_run, **change)
    assert done.status == 2 and reason in done.err and contents(small_run) == before


def test_a_config_that_builds_the_same_parts_resumes_however_it_is_written(small_run, data, tmp_path):
    edited = {
        "loss#lambda_ce": "$2 / 2",
        "optimizer#eps": 1e-8,
        "network_def": {"_target_": "UNet", **UNET, "kernel_size": 3},
        "+validate#handlers": [{"_target_": "StatsHandler", "iteration_log": False}],
    }
    done = train(data, shutil.copytree(small_run, tmp_path / "run"), overlay=edited)
    assert done.status == 0, done.err


def test_the_float16_scaler_resumes(data, tmp_path, monkeypatch):
    """A scaler for the CPU stands in for CUDA's. It doubles its scale after each step."""
    run, real = tmp_path / "run", checkpoints.save
    monkeypatch.setattr(torch.cuda.amp, "GradScaler", lambda: torch.amp.GradScaler("cpu", 1.0, growth_interval=1))
    monkeypatch.setattr(checkpoints, "save", lambda *arguments: real(*arguments) or sys.exit(9))
    assert [train(data, run, amp=True).status for _ in range(2)] == [9, 9]
    assert torch.load(run / "checkpoint.pt")["scaler"]["scale"] == 2**8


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
