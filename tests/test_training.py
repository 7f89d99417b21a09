import json
import shlex
import shutil
from pathlib import Path

import pytest
import torch
import yaml
from helpers import BUNDLE, TINY, call, contents, jaccard, load, rows
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import dermseg
from dermseg.cli.configs import parse_config, recipe_file
from dermseg.networks.weights import ModelFile, save_model
from dermseg.scoring.metrics import METRICS
from dermseg.workflow import handlers, step


def same_weights(a, b):
    first, second = (torch.load(folder / "checkpoint.pt")["network"] for folder in (a, b))
    return all(torch.equal(first[key], second[key]) for key in first)


def test_what_a_run_leaves(run):
    history, model = rows(run / "history.csv"), ModelFile(run)
    assert [row["epoch"] for row in history] == ["1", "2", "3"] and model.spec.size == (160, 224)
    assert all(0 < float(history[-1][f"val_{name}"]) <= 1 for name in ("jaccard", "sensitivity", "specificity"))
    assert len(model.spec.held_out) == 3 and len(model.spec.trained_on) == 8 + len(ModelFile("lite").spec.trained_on)
    assert model.spec.confidence and torch.float32 not in {tensor.dtype for tensor in model.weights.values()}
    tags = EventAccumulator(str(run / "tensorboard")).Reload().Tags()
    assert {"train_loss", "val_jaccard"} <= set(tags["scalars"]) and tags["images"]


def test_onnx_and_torch_give_a_run_the_same_mask(run, practice):
    masks = [dermseg.Segmenter(model)(practice / "images/practice_000.jpg").mask for model in (run, run / "model.pt")]
    assert jaccard(*masks) > 0.999


@pytest.mark.parametrize("dies_in", ["save_model", "save"])
def test_a_killed_run_resumes_to_the_very_same_result(dies_in, run, practice, tmp_path, monkeypatch):
    real = getattr(handlers, dies_in)

    def dying(*arguments):
        if dies_in == "save_model" or (tmp_path / "checkpoint.pt").exists():
            raise KeyboardInterrupt
        real(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(handlers, dies_in, dying)
        assert call("train", practice, "-o", tmp_path, *TINY).status == 130
    done = call("train", practice, "-o", tmp_path, *TINY)
    assert ("Resuming after epoch 1" in done.out) == (dies_in == "save")
    assert same_weights(run, tmp_path) and rows(run / "history.csv") == rows(tmp_path / "history.csv")
    assert ModelFile(run).spec == ModelFile(tmp_path).spec


def test_a_finished_run_prints_a_command_that_scores_what_it_held_out(run, practice, tmp_path):
    copy = shutil.copytree(run, tmp_path / "it's a run")
    done = call("train", practice, "-o", copy, *TINY)
    assert "Epoch" not in done.out and same_weights(run, copy)
    scored = call(*shlex.split(done.out.splitlines()[-1])[1:])
    assert scored.out.startswith(f"Weights: {copy / 'model.pt'}") and "run held out" in scored.out

    out = copy / "evaluation"
    assert len(rows(out / "scores.csv")) == 3 and (out / "figures/roc.pdf").exists()
    for row in rows(out / "scores.csv"):
        name = f"masks/{Path(row['image']).stem}_segmentation.png"
        assert float(row["jaccard"]) == pytest.approx(jaccard(load(practice / name), load(out / name)), abs=1e-6)
    assert rows(out / "summary.csv")[0]["count"] == "3"
    assert "Left out 8" in call("evaluate", practice, "--model", copy, "--split", "all", "-o", out).out


def test_other_settings_and_other_folders_are_refused(run, practice):
    for folder, change, reason in ((run, ("--epochs", 4), "epochs was 3, now 4"), (practice, (), "not a training run")):
        before = contents(folder)
        done = call("train", practice, "-o", folder, *TINY, *change)
        assert done.status == 2 and reason in done.err and contents(folder) == before


@pytest.mark.parametrize(
    "wrong",
    [
        ("--recipe", "light"),
        ("--set", "epoch=2"),
        ("--epoch", 2),
        ("--set", "input_size=[100,100]"),
        ("--set", "loss_name=dice"),
    ],
)
def test_misspellings_are_errors(wrong, practice, tmp_path):
    assert call("train", practice, "-o", tmp_path / "run", *wrong).status == 2 and not (tmp_path / "run").exists()


def test_paths_stay_paths_and_photos_are_decoded_once(practice, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(practice, "$1+'a\"")
    opened, real = [], Image.open
    monkeypatch.setattr(Image, "open", lambda path, **options: opened.append(path) or real(path, **options))
    assert call("train", "$1+'a\"", "-o", "@run", *TINY, "--fold", "2/3").status == 0
    assert len(opened) == len(set(opened)) == 22
    assert call("evaluate", "$1+'a\"", "--model", "@run", "-o", "%out").status == 0
    assert json.loads(Path("%out/summary.json").read_text())["count"] == 4


def test_a_nan_loss_stops_training_and_keeps_the_last_good_epoch(practice, tmp_path, monkeypatch):
    real = step.scale
    monkeypatch.setattr(
        step, "scale", lambda *a: real(*a) * (torch.nan if (tmp_path / "checkpoint.pt").exists() else 1)
    )
    done = call("train", practice, "-o", tmp_path, *TINY)
    assert done.status == 1 and "stopped being a number in epoch 2" in done.err
    assert all(tensor.isfinite().all() for tensor in torch.load(tmp_path / "checkpoint.pt")["network"].values())


def test_early_stopping_ends_the_run_for_good(practice, tmp_path, monkeypatch):
    monkeypatch.setattr("dermseg.workflow.validation.overlap_scores", lambda *_: dict.fromkeys(METRICS, 0.5))
    for _ in range(2):
        assert call("train", practice, "-o", tmp_path, *TINY, "--set", "patience=1").status == 0
        assert len(rows(tmp_path / "history.csv")) == 2


def test_a_teacher_changes_what_is_learnt(run, practice, tmp_path):
    assert call("train", practice, "-o", tmp_path, *TINY, "--teacher", run).status == 0
    assert not same_weights(run, tmp_path)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_bad_model_files_are_plain_errors_and_run_nothing(run, practice, tmp_path):
    good = (run / "model.pt").read_bytes()
    torch.save({"spec": Trap(tmp_path / "ran"), "weights": {}}, tmp_path / "trap.pt")
    (tmp_path / "cut.pt").write_bytes(good[:1000])
    (tmp_path / "flipped.pt").write_bytes(good[:3_000_000] + b"flip" + good[3_000_004:])
    save_model(tmp_path / "misfit.pt", ModelFile("dsnet").spec, ModelFile(run).weights)
    torch.save(ModelFile(run).weights, tmp_path / "bare.pt")
    for path in sorted(tmp_path.glob("*.pt")):
        done = call("evaluate", practice, "--model", path, "-o", tmp_path / "out")
        assert done.status == 1 and path.name in done.err
    assert not (tmp_path / "ran").exists()

    (shutil.copytree(run, tmp_path / "run") / "checkpoint.pt").write_bytes(good[:1000])
    done = call("train", practice, "-o", tmp_path / "run", *TINY)
    assert done.status == 1 and "checkpoint.pt: damaged" in done.err


@pytest.mark.parametrize(("name", "weights"), [("both", (1, 1)), ("cross-entropy", (1, 0)), ("iou", (0, 1))])
def test_the_losses_are_the_papers(name, weights):
    loss = parse_config("train.yaml", [recipe_file("dsnet-paper")], {"loss_name": name}).get_parsed_content("loss")
    logits, truth = torch.randn(3, 1, 8, 8), (torch.rand(3, 1, 8, 8) > 0.6).float()
    both = (logits.sigmoid() * truth).sum()
    terms = (
        torch.nn.functional.binary_cross_entropy_with_logits(logits, truth),
        1 - both / (logits.sigmoid().sum() + truth.sum() - both),
    )
    assert loss(logits, truth).item() == pytest.approx(float(weights[0] * terms[0] + weights[1] * terms[1]), abs=1e-5)


def test_the_papers_rate_drops_by_40_percent_after_8_stalled_epochs():
    schedule = parse_config("train.yaml", [recipe_file("dsnet-paper")], {}).get_parsed_content("lr_scheduler")
    rates = [schedule.step(1.0) or schedule.get_last_lr()[0] for _ in range(9)]
    assert rates == [1.0] * 8 + [0.6] and isinstance(schedule.optimizer, torch.optim.Adadelta)


def test_recipes_set_only_real_keys_and_the_baselines_follow_dsnets():
    recipes = {path.stem: yaml.safe_load(path.read_text()) for path in (BUNDLE / "configs/recipes").iterdir()}
    keys = yaml.safe_load((BUNDLE / "configs/train.yaml").read_text()).keys()
    assert all(recipe.keys() <= keys for recipe in recipes.values())
    assert recipes["unet"] == recipes["dsnet-paper"] | {"network_name": "unet"}
    assert recipes["fcn8s"] == recipes["dsnet-paper"] | {"network_name": "fcn8s", "encoder_rate_factor": 0.1}


def test_the_comparison_runs_and_resumes(practice, tmp_path):
    tiny = "--epochs", 1, "--set", "input_size=[32,64]", "--set", "pretrained=false"
    arguments = "compare", practice, "-o", tmp_path, "--only", "dsnet-paper.iou", "--only", "msr-unet", *tiny
    first, second = call(*arguments), call(*arguments)
    assert first.status == second.status == 0 and "Epoch" not in second.out and "[0.764]" in second.out
    dsnet, residual = rows(tmp_path / "comparison.csv")
    difference = float(residual["jaccard"]) - float(dsnet["jaccard"])
    assert (
        float(residual["jaccard_difference"]) == pytest.approx(difference, abs=1e-5) and (tmp_path / "roc.pdf").exists()
    )
