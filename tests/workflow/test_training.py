"""What a run learns from, and which weights it keeps."""

import json
import shlex
import shutil
from collections import UserString
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from helpers import BUNDLE, call, jaccard, load, rows, save
from ignite.engine import Events
from monai.handlers import ValidationHandler
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from training_helpers import (
    SIZE,
    SMALL,
    as_options,
    last_weights,
    record,
    run_bundle,
    same_weights,
    train,
    training_config,
)

import dermseg
from dermseg.commands.run_config import parse_config, recipe_file
from dermseg.datasets import fault_survey
from dermseg.datasets.practice_set import draw
from dermseg.networks import lite
from dermseg.networks.fused_layers import streamlined
from dermseg.networks.predictor import Predictor
from dermseg.networks.pruning import without_unread_channels
from dermseg.networks.weights import ModelFile
from dermseg.workflow.training_step import FastInferer

pytest_plugins = ["training_fixtures"]
pytestmark = pytest.mark.cuda

LITE = {"network_name": "lite", "network_arguments": {}, "input_size": [32, 64]}


def lite_run(data, folder, *options, **settings):
    """It skips the export, which takes longer than the training."""
    return train(data, folder, *options, overlay={"finish": "$lambda *_: None"}, epochs=1, **LITE, **settings)


def test_what_a_run_leaves(small_run, on_cuda):
    assert record(small_run)["device"] == ("cuda" if on_cuda else "cpu")
    assert ("scale" in torch.load(small_run / "checkpoint.pt")["scaler"]) == on_cuda
    history, model = rows(small_run / "history.csv"), ModelFile(small_run)
    assert [row["epoch"] for row in history] == ["1", "2", "3"] and model.spec.size == SIZE
    assert all(0 < float(history[-1][f"val_{name}"]) <= 1 for name in ("jaccard", "sensitivity", "specificity"))
    assert (len(model.spec.trained_on), len(model.spec.held_out)) == (10, 4)
    assert model.spec.confidence and torch.float32 not in {tensor.dtype for tensor in model.weights.values()}
    assert model.spec.digest and dermseg.Segmenter(small_run / "model.onnx").spec == model.spec
    tags = EventAccumulator(str(small_run / "tensorboard")).Reload().Tags()
    assert {"train_loss", "val_jaccard", "learning_rate"} <= set(tags["scalars"])
    assert tags["images"]


def test_the_record_names_settings_versions_model_and_photos_but_no_folder(small_run, data):
    written = record(small_run)
    assert written["model"] == dermseg.Segmenter(small_run).label and written["versions"]["torch"]
    assert written["settings"]["learning_rate"] == 0.05 and written["parts"]["loss#_target_"] == "DiceCELoss"
    assert written["photos"]["validation"] == [f"val/images/{number}.png" for number in range(10, 14)]
    assert len(written["photos"]["training"]) == 10
    assert str(data.parent) not in (small_run / "run.json").read_text()


def test_a_finished_run_prints_a_command_that_scores_what_it_held_out(small_run, data, tmp_path):
    copy = shutil.copytree(small_run, tmp_path / "it's a run")
    done = train(data, copy)
    assert "Epoch" not in done.out and (copy / "model.pt").read_bytes() == (small_run / "model.pt").read_bytes()
    assert "run held out" in call(*shlex.split(done.out.splitlines()[-1])[1:]).out
    assert len(rows(copy / "evaluation/scores.csv")) == 4


def test_the_best_epoch_is_kept_and_not_the_last(data, tmp_path, monkeypatch):
    def ruin_the_third(handler, trainer):
        if trainer.state.epoch == 3:
            torch.nn.init.constant_([*trainer.network.parameters()][-1], -99)
        real(handler, trainer)

    real = ValidationHandler.__call__
    monkeypatch.setattr(ValidationHandler, "__call__", ruin_the_third)
    assert train(data, tmp_path / "run").status == 0
    scores = [float(row["val_jaccard"]) for row in rows(tmp_path / "run/history.csv")]
    assert scores[2] < max(scores) - 0.2 and record(tmp_path / "run")["best_epoch"] == np.argmax(scores) + 1
    assert call("evaluate", data, "--model", tmp_path / "run", "-o", tmp_path / "scores").status == 0
    assert json.loads((tmp_path / "scores/summary.json").read_text())["jaccard"] == pytest.approx(max(scores), abs=0.01)


def jaccards(model, data):
    segment = dermseg.Segmenter(model)
    return np.array(
        [jaccard(load(data / f"val/masks/{n}.png"), segment(data / f"val/images/{n}.png").mask) for n in range(10, 14)]
    )


def test_a_run_scores_its_start_and_prints_the_paired_gain(data, tmp_path):
    assert train(data, tmp_path / "start", epochs=1, learning_rate=0.003).status == 0
    # The network, its arguments and the size come from the starting model.
    options = "--start-from", tmp_path / "start", "--epochs", 3, "--set", "learning_rate=0.05", "--set", "batch_size=3"
    done = call("train", data, "-o", tmp_path / "run", *options)
    before, after = jaccards(tmp_path / "start", data), jaccards(tmp_path / "run", data)
    assert done.out.index(f"Jaccard of {before.mean():.4f}") < done.out.index("Epoch 1")
    assert f"paired gain {(after - before).mean():+.4f} (95% interval +" in done.out
    assert record(tmp_path / "run")["validation_jaccard"]["kept"] == "best_epoch"
    curve = EventAccumulator(str(tmp_path / "run/tensorboard")).Reload().Scalars("val_jaccard")
    assert [point.step for point in curve] == [0, 1, 2, 3]
    assert curve[0].value == pytest.approx(before.mean(), abs=1e-3)


def test_a_run_never_ends_with_a_model_worse_than_its_start(small_run, data, tmp_path):
    upside_down = {
        "loss": "$lambda logits, masks: torch.nn.functional.binary_cross_entropy_with_logits(-logits, masks)"
    }
    for _ in range(2):
        done = train(data, tmp_path / "run", "--start-from", small_run, overlay=upside_down, input_size=[32, 32])
        assert done.status == 0 and "model.pt is the starting model" in done.out and "paired gain -" in done.out
        assert np.array_equal(jaccards(tmp_path / "run", data), jaccards(small_run, data))
    assert same_weights(ModelFile(tmp_path / "run").weights, ModelFile(small_run).weights)
    assert ModelFile(tmp_path / "run/best-epoch.pt").spec.size == (32, 32)


def test_a_run_does_not_validate_on_what_its_start_or_teacher_learnt(practice, tmp_path):
    assert train(practice, tmp_path / "first", "--fold", "2/2", epochs=1).status == 0
    learnt = set(record(tmp_path / "first")["photos"]["training"])
    for option in ("--start-from", "--teacher"):
        assert train(practice, tmp_path / option, option, tmp_path / "first", epochs=1).status == 0
        assert not learnt & set(record(tmp_path / option)["photos"]["validation"])


def test_the_encoder_learns_at_its_own_rate(data, tmp_path):
    done = lite_run(data, tmp_path / "run", "--start-from", "lite", encoder_rate_factor=0.0)
    start, end = ModelFile("lite").weights, last_weights(tmp_path / "run")
    moved = {
        key.partition(".")[0]
        for key in start
        if key.endswith("weight") and not torch.equal(start[key].float(), end[key])
    }
    assert done.status == 0 and "head" in moved and "encoder" not in moved


@pytest.mark.parametrize("keep", [True, False])
def test_a_pruned_start_stays_pruned_unless_asked_and_passes_on_its_terms(keep, data, tmp_path):
    def size(model):
        return sum(weights.numel() for weights in without_unread_channels(model.network()).parameters())

    asked = {} if keep else {"keep_pruned": False}
    assert lite_run(data, tmp_path / "run", "--start-from", "lite", baseline=None, **asked).status == 0
    start, end = ModelFile("lite"), ModelFile(tmp_path / "run")
    assert not same_weights(start.weights, end.weights) and (size(end) == size(start)) == keep
    assert record(tmp_path / "run")["terms"] == start.spec.terms != []


def test_lite_gives_the_same_logits_with_its_batch_norms_folded():
    network, photos = ModelFile("lite").network(), torch.randn(2, 3, 64, 96)
    folded = streamlined(network)
    assert not any(isinstance(layer, torch.nn.BatchNorm2d) for layer in folded.modules())
    assert torch.allclose(folded(photos), network(photos), atol=2e-3)


def test_a_label_picks_the_class_for_training_and_for_the_printed_evaluation(tmp_path):
    def diamond(left):
        return {"points": [[left, 20], [left + 10, 6], [left + 20, 20], [left + 10, 34]], "shape_type": "polygon"}

    odd = "$rim#2"
    for seed in range(5):
        save(tmp_path / f"data/{seed}.png", draw(seed, SIZE)[0])
        shapes = [{"label": "lesion", **diamond(4)}, {"label": odd, **diamond(40)}]
        drawn = {"shapes": shapes, "imagePath": f"{seed}.png", "imageHeight": SIZE[0], "imageWidth": SIZE[1]}
        (tmp_path / f"data/{seed}.json").write_text(json.dumps(drawn))
    for _, mask in taught(tmp_path / "data", tmp_path, label=UserString(odd)):
        assert mask[:, 38:].any() and not mask[:, :38].any()
    done = train(tmp_path / "data", tmp_path / "run", "--label", odd, epochs=1)
    assert done.status == 0 and record(tmp_path / "run")["settings"]["label"] == odd, done.err
    assert call(*shlex.split(done.out.splitlines()[-1])[1:]).status == 0
    run_bundle("evaluate", tmp_path / "data", tmp_path / "scores", model=tmp_path / "run", label=UserString(odd))
    for scores in (tmp_path / "scores", tmp_path / "run/evaluation"):
        assert json.loads((scores / "record.json").read_text())["settings"]["label"] == odd


@pytest.mark.parametrize("pretrained", [True, False])
def test_a_new_network_starts_from_the_encoders_public_weights(pretrained, data, tmp_path, monkeypatch):
    def offline(name, pretrained=False, **options):
        model = real(name, **options)
        if pretrained:
            torch.nn.init.constant_(model.conv_stem.weight, 0.25)
        return model

    real = lite.timm_model
    monkeypatch.setattr(lite, "timm_model", offline)
    assert lite_run(data, tmp_path / "run", pretrained=pretrained, encoder_rate_factor=0.0).status == 0
    assert (last_weights(tmp_path / "run")["encoder.conv_stem.weight"] == 0.25).all() == pretrained


def taught(data, tmp_path, **settings):
    config = training_config(data, tmp_path / "unused", **settings)
    items, load_item = config.get_parsed_content("train#dataset#data"), config.get_parsed_content("load")
    return [(Path(item["image"]), load_item(item)["label"][0].numpy()) for item in items]


def flipped_mean(model, path):
    segmenter, pixels = dermseg.Segmenter(model), load(path)
    flips = ((), (0,), (1,), (0, 1))
    return np.mean([np.flip(segmenter.probabilities(np.flip(pixels, axes).copy()), axes) for axes in flips], axis=0)


def test_masks_are_blended_with_the_teachers_mean_in_batches(small_run, data, tmp_path, monkeypatch):
    assert train(data, tmp_path / "other", epochs=1, seed=1).status == 0
    teachers, batches, real = [small_run, tmp_path / "other"], [], Predictor.forward
    monkeypatch.setattr(Predictor, "forward", lambda self, pixels: batches.append(len(pixels)) or real(self, pixels))
    for path, label in taught(data, tmp_path, teacher=teachers, teacher_share=0.75, batch_size=5):
        teaching = np.mean([flipped_mean(teacher, path) for teacher in teachers], axis=0)
        assert np.abs(label - 0.75 * teaching - 0.25 * (load(data / "train/masks" / path.name) > 0)).max() < 0.03
    assert batches == [5] * 16


def test_unlabelled_photos_learn_the_teachers_outline_and_never_hold_a_validation_photo(small_run, data, tmp_path):
    photos = tmp_path / "photos"
    for seed in (12, 50, 51):
        save(photos / f"{seed}.png", draw(seed, SIZE)[0])
    items = taught(data, tmp_path, teacher=small_run, unlabelled=photos, labelled_repeats=2)
    assert len(items) == 22 and all(
        np.abs(label - flipped_mean(small_run, path)).max() < 0.04 for path, label in items[20:]
    )

    assert "need a teacher" in train(data, tmp_path / "run", "--unlabelled", photos).err
    done = train(data, tmp_path / "run", "--unlabelled", photos, "--teacher", small_run, "--teacher", "lite", epochs=1)
    assert done.status == 0 and record(tmp_path / "run")["photos"]["unlabelled"] == ["50.png", "51.png"]
    assert len(ModelFile(tmp_path / "run").spec.trained_on) == 12 + len(set(ModelFile("lite").spec.trained_on))
    assert len(ModelFile(tmp_path / "run").spec.trained_on_isic) == len(ModelFile("lite").spec.trained_on_isic) > 0
    (photos / "bad.png").write_bytes(b"")
    assert "bad.png" in train(data, tmp_path / "b", "--unlabelled", photos, "--teacher", small_run).err


def test_several_annotators_teach_their_mean(tmp_path):
    for seed in range(4):
        photo, mask = draw(seed, SIZE)
        save(tmp_path / f"data/images/{seed}.png", photo)
        save(tmp_path / f"data/masks/{seed}_rater1.png", mask)
        save(tmp_path / f"data/masks/{seed}_rater2.png", np.roll(mask, 3, 1))
    for path, label in taught(tmp_path / "data", tmp_path):
        mask = draw(int(path.stem), SIZE)[1]
        assert np.abs(label - mask / 2 - np.roll(mask, 3, 1) / 2).max() < 0.01


def test_predictions_are_learnt_from_only_on_request(practice, tmp_path):
    assert call("predict", practice / "images", "-o", tmp_path / "masks").status == 0
    refused = train(tmp_path / "masks", tmp_path / "run", epochs=1)
    assert refused.status != 0 and "--include-predicted" in refused.out + refused.err
    done = train(tmp_path / "masks", tmp_path / "run", "--include-predicted", epochs=1)
    assert done.status == 0 and call(*shlex.split(done.out.splitlines()[-1])[1:]).status == 0


def test_folds_score_each_photo_once_resume_and_predict_together(practice, tmp_path):
    run = tmp_path / "run"
    first = train(practice, run, "--folds", 3, epochs=1)
    held_out = {f"fold-{k}": record(run / f"fold-{k}")["photos"]["validation"] for k in (1, 2, 3)}
    scored = [(row["fold"], row["image"]) for row in rows(run / "evaluation/scores.csv")]
    assert first.status == 0 and len(scored) == 11
    assert sorted(scored) == sorted((fold, name) for fold, names in held_out.items() for name in names)

    shutil.rmtree(run / "fold-3")
    assert train(practice, run, "--folds", 3, epochs=1).out.count("Epoch") == 1
    assert len(dermseg.Segmenter(run).paths) == 3
    assert "folds was 3, now 2" in train(practice, run, "--folds", 2, epochs=1).err
    assert "holds 3 folds" in train(practice, run, epochs=1).err


def test_a_step_never_waits_for_the_device(data, tmp_path):
    """Reading a value from a tensor on the meta device raises, and so does mixing it with one on the host."""
    # The fused kernel refuses this device, and the plain one counts its steps on the host.
    optimizer = {"_target_": "torch.optim.AdamW", "params": "@parameters"}
    config = training_config(data, tmp_path / "run", device="meta", optimizer=optimizer, batch_size=2, **LITE)
    trainer = config.get_parsed_content("train#trainer")
    trainer.add_event_handler(Events.ITERATION_COMPLETED(once=3), trainer.terminate)
    trainer.run()
    assert trainer.state.iteration == 3 and trainer.state.output["loss"].is_meta and trainer.data_loader.planes.is_meta
    with pytest.raises((RuntimeError, NotImplementedError), match="meta"):
        trainer.state.output["loss"].item()


def test_photos_that_do_not_fit_on_the_device_stay_on_the_host(data, tmp_path):
    loader = training_config(data, tmp_path, device="meta", device_gb=1e-6).get_parsed_content("train#dataloader")
    assert next(iter(loader))["image"].is_meta and loader.planes.is_cpu


@pytest.mark.parametrize("interval", [1, 50])
def test_a_nan_loss_stops_training_and_keeps_the_last_good_epoch(interval, data, tmp_path, monkeypatch):
    real, run = FastInferer.__call__, tmp_path / "run"
    monkeypatch.setattr(
        FastInferer, "__call__", lambda *a: real(*a) * (torch.nan if (run / "checkpoint.pt").exists() else 1)
    )
    done = train(data, run, loss_interval=interval)
    assert done.status == 1 and "stopped being a number in epoch 2" in done.err and done.err.count("\n") == 1
    assert all(tensor.isfinite().all() for tensor in last_weights(run).values())


@pytest.mark.parametrize(
    "wrong",
    [
        ("--recipe", "light"),
        ("--set", "epoch=2"),
        ("--epoch", 2),
        ("--start-from", "lite", "--set", "input_size=[100,100]"),
        ("--set", "loss_name=dice"),
        ("--set", "scaling=z-score"),
        ("--folds", 1),
    ],
)
def test_misspellings_are_errors(wrong, data, tmp_path):
    assert call("train", data, "-o", tmp_path / "run", *wrong).status == 2 and not (tmp_path / "run").exists()


def test_paths_stay_paths_and_photos_are_decoded_once(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(data, "$1+'a\"#")
    opened, real = [], fault_survey.read_photo
    monkeypatch.setattr(fault_survey, "read_photo", lambda path, *a, **k: opened.append(path) or real(path, *a, **k))
    assert train("$1+'a\"#", Path("@run"), epochs=1).status == 0
    assert len(opened) == 14
    assert train("$1+'a\"#", Path("%next"), "--start-from", "@run", "--teacher", "@run", epochs=1).status == 0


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
    assert all(
        {key.strip("+").split("#")[0] for key in recipe} <= keys for name, recipe in recipes.items() if name != "clicks"
    )
    assert recipes["unet"] == recipes["dsnet-paper"] | {"network_name": "unet"}
    assert recipes["dsnet-paper"].pop("+validate#handlers")  # for the batch norms, of which FCN8s has none
    assert recipes["fcn8s"] == recipes["dsnet-paper"] | {"network_name": "fcn8s", "encoder_rate_factor": 0.1}


def test_a_comparison_at_a_smaller_scale_says_so(data, tmp_path):
    small = as_options({key: value for key, value in SMALL.items() if key != "input_size"})
    done = call("compare", data, "-o", tmp_path, "--only", "unet.iou", "--scale", 0.5, *small, "--epochs", 1)
    assert "Trained at scale 0.5" in done.out, done.err
    assert ModelFile(tmp_path / "unet.iou").spec.size == (96, 128)
    assert rows(tmp_path / "comparison.csv")[0]["scale"] == "0.5"
    assert load(next(tmp_path.glob("unet.iou/evaluation/masks/*.png"))).shape == SIZE


def test_the_comparison_runs_and_resumes(data, tmp_path):
    small = as_options(SMALL)
    arguments = (
        "compare",
        data,
        "-o",
        tmp_path,
        "--only",
        "dsnet-paper.iou",
        "--only",
        "msr-unet",
        *small,
        "--epochs",
        1,
    )
    first, second = call(*arguments), call(*arguments)
    assert first.status == second.status == 0 and "Epoch" not in second.out and "[0.764]" in second.out
    dsnet, residual = rows(tmp_path / "comparison.csv")
    difference = float(residual["jaccard"]) - float(dsnet["jaccard"])
    assert float(residual["jaccard_difference"]) == pytest.approx(difference, abs=1e-5)
    assert (tmp_path / "roc.pdf").exists()
