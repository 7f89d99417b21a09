"""Stock MONAI parts in place of ours, from training through evaluation to the torch-free command."""

import json
import re

import numpy as np
import pytest
import torch
from helpers import BUNDLE, call, jaccard, load, rows, save
from training_helpers import SIZE, UNET, overlay_file, run_bundle, train, training_config

import dermseg
from dermseg.commands.run_config import parse_config
from dermseg.errors import UsageError
from dermseg.networks.weights import ModelFile
from dermseg.scoring.metrics import overlap_scores

pytest_plugins = ["training_fixtures"]
pytestmark = pytest.mark.cuda

BOTH = ["image", "label"]
READ = "$from_engine(['pred', 'label'])"
WINDOW = {"_target_": "SlidingWindowInferer", "roi_size": [32, 32], "overlap": 0.5, "mode": "gaussian"}
SIGMOID = {"_target_": "Activationsd", "keys": "pred", "sigmoid": True}
NORMALISE = {"_target_": "NormalizeIntensityd", "keys": "image", "channel_wise": True}
SEGRESNET = {"spatial_dims": 2, "in_channels": 3, "out_channels": 1, "blocks_down": [1, 1], "blocks_up": [1]}
OVERLAYS = {
    "simple inferer": ({"train#inferer": {"_target_": "SimpleInferer"}}, lambda spec: spec.window is None),
    "window taller than the photo": (
        {"inferer": {**WINDOW, "roi_size": [58, 32], "padding_mode": "reflect"}},
        lambda spec: spec.window["roi_size"] == [58, 32],
    ),
    "window on crops": (
        {
            "validate#inferer": WINDOW,
            "augmentation": [
                {"_target_": "RandSpatialCropSamplesd", "keys": BOTH, "roi_size": [32, 32], "num_samples": 2}
            ],
        },
        lambda spec: spec.window["mode"] == "gaussian",
    ),
    "UNet": (
        {"network_def": {"_target_": "UNet", **UNET, "channels": [5, "@batch_size"], "act": "relu"}},
        lambda spec: spec.arguments["channels"] == [5, 3],
    ),
    "SegResNet": (
        {"network_def": {"_target_": "SegResNet", **SEGRESNET}},
        lambda spec: (spec.network, spec.arguments) == ("monai.SegResNet", SEGRESNET),
    ),
    "ScaleIntensityd": (
        {"intensity": [{"_target_": "ScaleIntensityd", "keys": "image", "minv": -1, "maxv": 1}]},
        lambda spec: spec.scaling[-1]["minv"] == -1,
    ),
    "NormalizeIntensityd": (
        {f"{stage}#preprocessing#transforms": ["@load", NORMALISE] for stage in ("train", "validate")},
        lambda spec: [step["transform"] for step in spec.scaling] == ["NormalizeIntensityd"],
    ),
    "smoothing": (
        {"smoothing": [{"_target_": "GaussianSmoothd", "keys": "pred", "sigma": 3}]},
        lambda spec: spec.smoothing[0]["sigma"] == 3,
    ),
    "stock postprocessing": (
        {
            "postprocessing#transforms": [
                SIGMOID,
                {"_target_": "AsDiscreted", "keys": "pred", "threshold": 0.6},
                {"_target_": "KeepLargestConnectedComponentd", "keys": "pred"},
            ]
        },
        lambda spec: (spec.threshold, spec.cleanup) == (0.6, "largest"),
    ),
    "stock loader and loss": (
        {
            "train#dataset#_target_": "CacheDataset",
            "train#dataloader": {"_target_": "DataLoader", "dataset": "@train#dataset", "batch_size": 3},
            "loss": {"_target_": "DiceFocalLoss", "sigmoid": True},
        },
        lambda spec: spec.scaling == "imagenet",
    ),
}


@pytest.mark.parametrize("name", OVERLAYS)
def test_the_model_does_everywhere_what_validation_did(name, data, tmp_path, on_cuda):
    overlay, is_described = OVERLAYS[name]
    run, photos = tmp_path / "run", data / "val/images"
    done = train(data, run, overlay={"augmentation": [], **overlay})
    assert done.status == 0, done.err
    assert is_described(ModelFile(run).spec)
    validated = max(float(row["val_jaccard"]) for row in rows(run / "history.csv"))
    assert validated > 0.4

    scores = run_bundle("evaluate", data, tmp_path / "scores", model=run)
    assert json.loads((scores / "summary.json").read_text())["jaccard"] == pytest.approx(validated, abs=0.01)
    # The bundle runs MONAI's own transforms, and the command their twins in the exported graph.
    run_bundle("inference", photos, tmp_path / "bundle", model=run, probabilities=True)
    assert (
        call("predict", photos, "-o", tmp_path / "light", "--model", run / "model.onnx", "--probabilities").status == 0
    )
    for ours, theirs in zip(*(rows(tmp_path / side / "lesions.csv") for side in ("bundle", "light")), strict=True):
        assert ours["model"] == theirs["model"]
        assert int(ours["area"]) == pytest.approx(int(theirs["area"]), rel=0.02 * on_cuda)
    for path in (tmp_path / "bundle/probabilities").iterdir():
        gap = np.abs(load(path).astype(int) - load(tmp_path / "light/probabilities" / path.name)).max()
        assert gap <= (8 if on_cuda else 1)


@pytest.mark.parametrize("place", ["augmentation", "+train#preprocessing#transforms"])
def test_stock_augmentation_moves_each_photo_with_its_mask(place, data, tmp_path, on_cuda):
    stock = [
        {"_target_": "RandFlipd", "keys": BOTH, "prob": 0.5, "spatial_axis": 1},
        {"_target_": "RandRotated", "keys": BOTH, "prob": 1, "range_x": 1},
        {"_target_": "RandZoomd", "keys": BOTH, "prob": 1},
    ]
    for run in ("a", "b"):
        assert train(data, tmp_path / run, overlay={"augmentation": [], place: stock}).status == 0
    assert on_cuda or rows(tmp_path / "a/history.csv") == rows(tmp_path / "b/history.csv")
    assert float(rows(tmp_path / "a/history.csv")[-1]["val_jaccard"]) > 0.4

    def first_batch(augmentation):
        config = training_config(data, tmp_path / "c", augmentation=augmentation, scaling="unit")
        return next(iter(config.get_parsed_content("train#dataloader")))

    plain, flipped = first_batch([]), first_batch([{**stock[0], "prob": 1}])
    assert all(torch.equal(plain[key].flip(3), flipped[key]) for key in BOTH) and plain["image"].max() <= 1


def test_the_manuals_overlays_work_together(data, tmp_path):
    blocks = re.findall(r"```yaml\n(.*?)```", (BUNDLE / "docs/customise.md").read_text(), re.DOTALL)
    (tmp_path / "mine.yaml").write_text("".join(blocks))
    done = train(data, tmp_path / "run", "--config", tmp_path / "mine.yaml", epochs=1)
    assert done.status == 0 and len(blocks) == 7, done.err
    spec = dermseg.Segmenter(tmp_path / "run/model.onnx").spec
    assert spec.window and spec.smoothing and "val_dice" in rows(tmp_path / "run/history.csv")[0]


def test_the_command_passes_on_a_listed_networks_arguments_so_that_the_model_needs_no_overlay(data, tmp_path):
    arguments = {"spatial_dims": 2, "in_channels": 3, "out_channels": 1, "features": [2] * 6, "act": "gelu"}
    config = training_config(data, tmp_path / "run", network_def={"_target_": "BasicUNet", **arguments})
    spec = config.get_parsed_content("spec")
    assert spec.arguments == arguments
    assert spec.overlay == {}


def test_stock_metrics_read_masks(data, tmp_path, capsys):
    stock = {
        "iou": {"_target_": "MeanIoUHandler", "output_transform": READ},
        "dice": {"_target_": "MeanDice", "output_transform": READ},
        "recall": {"_target_": "ConfusionMatrix", "compute_sample": True, "output_transform": READ},
    }
    overlay = {"+validate#additional_metrics": stock}
    assert train(data, tmp_path / "run", overlay=overlay).status == 0
    best = max(rows(tmp_path / "run/history.csv"), key=lambda row: float(row["val_jaccard"]))
    assert (best["iou"], best["recall"]) == (best["val_jaccard"], best["val_sensitivity"])
    run_bundle("evaluate", data, tmp_path / "scores", overlay, model=tmp_path / "run")
    summary = json.loads((tmp_path / "scores/summary.json").read_text())
    assert f"iou {summary['jaccard']:.4f}, dice {summary['dice']:.4f}" in capsys.readouterr().out
    assert float(best["dice"]) == pytest.approx(summary["dice"], abs=0.01)


def test_the_default_metrics_follow_the_challenge_on_empty_and_full_masks(data, tmp_path):
    empty, full, half = torch.zeros(1, 4, 4), torch.ones(1, 4, 4), (torch.arange(16) < 8).view(1, 4, 4).float()
    outputs = [{"pred": pred, "label": label} for pred in (empty, full, half) for label in (empty, full, half)]
    config = training_config(data, tmp_path / "run")
    metrics = config.get_parsed_content("validate#key_metric") | config.get_parsed_content(
        "validate#additional_metrics"
    )
    for name in ("jaccard", "sensitivity", "specificity"):
        handler = metrics[f"val_{name}"]
        handler.update(handler._output_transform(outputs))
        handler.save_details = False
        expected = [overlap_scores(one["pred"].numpy() > 0, one["label"].numpy() > 0)[name] for one in outputs]
        assert handler.compute() == pytest.approx(np.mean(expected))


@pytest.mark.parametrize(
    ("overlay", "is_own"),
    [
        ({"inferer": {"_target_": "SimpleInferer"}, "smoothing": []}, True),
        ({"inferer": WINDOW}, False),
        ({"to_unit#a_max": 250}, False),
        ({"+postprocessing#transforms": [{"_target_": "Lambdad", "keys": "pred", "func": "$lambda x: 1 - x"}]}, False),
        ({"network": "$@network_def"}, False),
        ({"+imports": ["$import dataclasses"], "spec": "$dataclasses.replace(@model_file.spec, border=0.1)"}, False),
    ],
)
def test_only_parts_that_change_the_masks_change_the_models_identity(overlay, is_own, small_run, tmp_path):
    config = parse_config("inference.yaml", [overlay_file(tmp_path / "a", overlay)], {"model": small_run})
    assert (config.get_parsed_content("model_label") == ModelFile(small_run).label) == is_own


def test_another_inferer_runs_the_models_weights_under_another_identity(practice, tmp_path):
    inferer = {**WINDOW, "roi_size": [192, 192]}
    photo = save(tmp_path / "in/a.png", load(practice / "images/practice_000.jpg"))
    out = run_bundle("inference", photo.parent, tmp_path / "out", {"inferer": inferer}, model="lite")
    assert jaccard(load(out / "a_segmentation.png"), dermseg.segment(photo).mask) > 0.9
    assert rows(out / "lesions.csv")[0]["model"].startswith("lite+overlay ")
    assert "1 was redone" in call("predict", photo.parent, "-o", out, "--model", "lite").out


def test_a_transform_added_to_postprocessing_changes_what_is_saved_and_scored(small_run, data, tmp_path):
    plain = run_bundle("inference", data / "val/images", tmp_path / "plain", model=small_run)
    flip = {"+postprocessing#transforms": [{"_target_": "Flipd", "keys": "pred", "spatial_axis": 1}]}
    flipped = run_bundle("inference", data / "val/images", tmp_path / "flipped", flip, model=small_run)
    assert np.array_equal(load(plain / "10_segmentation.png")[:, ::-1], load(flipped / "10_segmentation.png"))

    drop = {"+postprocessing#transforms": [{"_target_": "RemoveSmallObjectsd", "keys": "pred", "min_size": 9999}]}
    scores = run_bundle("evaluate", data, tmp_path / "scores", drop, model=small_run)
    assert {(row["jaccard"], row["status"]) for row in rows(scores / "scores.csv")} == {("0.0", "review")}


def test_a_training_setting_does_not_pass_for_one_of_inference(small_run, data, tmp_path, capsys):
    run_bundle("inference", data / "val/images", tmp_path / "out", {"cleanup": "none"}, model=small_run)
    assert "nothing in this config reads the setting cleanup" in capsys.readouterr().out


def test_inference_reruns_by_the_rules_of_predict(small_run, data, tmp_path, capsys):
    def rerun(**settings):
        run_bundle("inference", data / "val/images", tmp_path / "out", **settings)
        return capsys.readouterr().out

    rerun(model=small_run)
    mask = tmp_path / "out/10_segmentation.png"
    edited = save(mask, np.pad(np.ones((8, 8), bool), ((0, SIZE[0] - 8), (0, SIZE[1] - 8)))).read_bytes()
    assert "3 were done before with another model" in rerun()
    assert "3 were redone, since the model or a setting" in rerun(model=small_run, threshold=0.3, all_lesions=True)
    assert "3 were redone, since --replace" in rerun(model=small_run, replace=True)
    assert mask.read_bytes() == edited


@pytest.mark.parametrize(
    ("overlay", "reason"),
    [
        ({"network_def": {"_target_": "UNet", **UNET, "out_channels": 2}}, "one channel of logits"),
        ({"network_def": {"_target_": "UNet", **UNET, "in_channels": 1}}, "UNet cannot take photos of 48 x 64"),
        ({"network_def": {"_target_": "UNet", **UNET, "chanels": 1}}, "unexpected keyword argument 'chanels'"),
        ({"network_def": {"_target_": "UNett"}}, "Cannot locate class or function path: 'UNett'"),
        ({"inferer": {"_target_": "SliceInferer", "roi_size": [8, 8]}}, "photos of 48 x 64 in validation"),
        ({"+train#preprocessing#transforms": [NORMALISE]}, "do not scale photos alike"),
        ({"load": {"_target_": "LoadImaged", "keys": BOTH}}, "must begin with LoadAndResized, not LoadImaged"),
        ({"postprocessing#transforms": [SIGMOID]}, "must cut the probabilities"),
        ({"augmentation": [{"_target_": "RandFlipd", "keys": "mask", "prob": 1}]}, "Key `mask`"),
        ({"loss": {"_target_": "torch.nn.NLLLoss"}}, "the loss fails"),
        ({"+validate#additional_metrics": {"dice": {"_target_": "MeanDice"}}}, "the metric dice fails"),
        ({"loss": "@nothing"}, "`@nothing` is not defined"),
        ({"los": {"_target_": "DiceLoss"}}, "did you mean loss?"),
        ({"trian#inferer": {}}, "not an overlay on train.yaml"),
    ],
)  # fmt: skip
def test_what_cannot_work_is_refused_at_the_start_in_one_line(overlay, reason, data, tmp_path):
    done = train(data, tmp_path / "run", overlay=overlay)
    assert done.status == 2 and reason in done.err and done.err.count("\n") == 1, done.err
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("kept", "reason"), [(SIGMOID, "must keep OutlineLesiond"), ("@outline", "needs probabilities")]
)
def test_postprocessing_that_gives_no_mask_saves_none(kept, reason, small_run, data, tmp_path):
    with pytest.raises(UsageError, match=reason):
        run_bundle("inference", data / "val", tmp_path / "out", {"postprocessing#transforms": [kept]}, model=small_run)
    assert not list(tmp_path.glob("out/*.png"))
