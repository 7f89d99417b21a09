"""The clean-up and the model's class come from the training masks."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from helpers import call, load, rows, save
from monai.handlers import ValidationHandler
from training_helpers import SIZE, last_weights, record, train, training_config

import dermseg
from dermseg.commands.run_config import parse_config, recipe_file
from dermseg.networks.weights import ModelFile, save_model
from dermseg.workflow.mask_choices import choose_target
from dermseg.workflow.run_folder import RunFolder

pytest_plugins = ["training_fixtures"]


def dots(seed):
    mask, rng = np.zeros(SIZE, np.uint8), np.random.default_rng(seed)
    for x, y in ((12, 12), (32, 12), (52, 12), (12, 36), (32, 36), (52, 36)):
        cv2.circle(mask, (x + int(rng.integers(-3, 4)), y + int(rng.integers(-3, 4))), 5, 1, cv2.FILLED)
    return mask > 0


def disc(seed, thickness=cv2.FILLED):
    return cv2.circle(np.zeros(SIZE, np.uint8), (22 + 2 * seed, 24), 14, 1, thickness) > 0


def dataset(folder, masks):
    for seed, mask in enumerate(masks):
        rng = np.random.default_rng(seed)
        skin = cv2.resize(rng.uniform(170, 230, (6, 8, 3)), SIZE[::-1])
        split = folder / ("train" if seed < 8 else "val")
        save(split / f"images/{seed}.png", (skin * np.where(mask, 0.4, 1)[..., None]).astype(np.uint8))
        save(split / f"masks/{seed}.png", mask)
    return folder


@pytest.mark.parametrize(
    ("draw", "cleanup"),
    [
        (disc, "solid"),
        (lambda seed: dots(seed) if seed == 0 else disc(seed), "solid"),
        (lambda seed: disc(seed, thickness=9), "largest"),
        (dots, "none"),
        (lambda seed: dots(seed) & (seed % 5 == 0), "none"),
    ],
    ids=["lesions", "one odd mask", "rings", "dots", "mostly empty"],
)
def test_the_cleanup_leaves_the_masks_as_they_are(draw, cleanup, tmp_path):
    data = dataset(tmp_path / "data", map(draw, range(10)))
    assert training_config(data, tmp_path / "run").get_parsed_content("spec").cleanup == cleanup


def test_a_model_of_dots_finds_all_of_them(tmp_path):
    data = dataset(tmp_path / "data", map(dots, range(10)))
    done = train(data, tmp_path / "run", augmentation=[], epochs=6)
    assert "Clean-up: none, because many training masks have several regions" in done.out
    assert record(tmp_path / "run")["settings"]["cleanup"] == "none"
    assert call("predict", data / "val/images", "-o", tmp_path / "masks", "--model", tmp_path / "run").status == 0
    assert cv2.connectedComponents(load(tmp_path / "masks/8_segmentation.png"))[0] - 1 == 6


def test_a_given_cleanup_wins_and_a_run_keeps_its_own(tmp_path):
    data = dataset(tmp_path / "data", map(dots, range(10)))
    assert train(data, tmp_path / "run", cleanup="solid", epochs=1).status == 0
    assert train(data, tmp_path / "run", epochs=1).status == 0
    assert ModelFile(tmp_path / "run").spec.cleanup == "solid"
    assert len(rows(tmp_path / "run/history.csv")) == 1


@pytest.mark.parametrize(("recipe", "cleanup"), [("dsnet-paper", "largest"), ("msr-unet", "none")])
def test_the_papers_recipes_keep_their_own(recipe, cleanup, data, tmp_path):
    config = parse_config("train.yaml", [recipe_file(recipe)], {"dataset_dir": data, "output_dir": tmp_path})
    assert config.get_parsed_content("chosen_cleanup") == cleanup


def test_smartphone_masks_by_students_still_give_solid(real_data, tmp_path):
    """Of the public sets, these have most masks with several regions."""
    config = parse_config("train.yaml", [], {"dataset_dir": real_data / "pad-ufes/list.csv", "output_dir": tmp_path})
    assert config.get_parsed_content("chosen_cleanup") == "solid"


@pytest.mark.parametrize(
    ("label", "cleanup", "target"),
    [
        (None, "none", "lesion"),
        ("globules", "none", "globules"),
        ("pigment_network", "solid", "pigment_network"),
        ("Melanoma", "solid", "lesion"),
        ("perilesional skin", "largest", "perilesional skin"),
        (2, "solid", "lesion"),
        (2, "none", "class 2"),
    ],
)
def test_a_model_knows_whether_it_outlines_lesions(label, cleanup, target):
    assert choose_target(label, cleanup, None) == target


def test_two_labels_that_monais_command_read_as_a_tuple_are_one_text():
    assert choose_target(("globules", "streaks"), "none", None) == "globules,streaks"


def test_where_most_masks_are_empty_an_epoch_that_finds_nothing_is_not_the_best(tmp_path, monkeypatch):
    def find_nothing_in_the_last(handler, trainer):
        if trainer.state.epoch == 3:
            torch.nn.init.constant_([*trainer.network.parameters()][-1], -99)
        validate(handler, trainer)

    validate = ValidationHandler.__call__
    monkeypatch.setattr(ValidationHandler, "__call__", find_nothing_in_the_last)
    data = dataset(tmp_path / "data", (dots(seed) & (seed < 9) for seed in range(16)))
    assert train(data, tmp_path / "run", augmentation=[], learning_rate=0.01).status == 0
    last = rows(tmp_path / "run/history.csv")[-1]
    assert float(last["val_jaccard"]) == 7 / 8
    assert float(last["val_pooled_jaccard"]) == 0
    assert record(tmp_path / "run")["best_epoch"] < 3

    # The same holds for a starting model that finds nothing.
    monkeypatch.undo()
    blind = tmp_path / "blind.pt"
    save_model(blind, ModelFile(tmp_path / "run").spec, last_weights(tmp_path / "run"))
    parts = training_config(data, tmp_path / "next", start_from=blind)
    baseline, examples = parts.get_parsed_content("baseline"), parts.get_parsed_content("fit").validation
    baseline.score(examples, is_new_run=False)
    assert baseline.keep_better(RunFolder(tmp_path / "run"), examples)["kept"] == "best_epoch"


def test_models_of_two_classes_are_not_averaged(tmp_path):
    lite = ModelFile("lite")
    save_model(tmp_path / "globules.pt", replace(lite.spec, target="globules"), lite.weights)
    with pytest.raises(dermseg.DermsegError, match="globules and lesion"):
        dermseg.Segmenter([tmp_path / "globules.pt", "lite"])
