"""`evaluate` on the light install. test_training.py and test_bundle.py hold it to the bundle's figures."""

import json
import os
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from helpers import call, contents, python, rows, save, save_pair

from dermseg import Study, evaluation
from dermseg.commands import evaluate
from dermseg.datasets.fault_survey import survey
from dermseg.datasets.practice_set import draw
from dermseg.formats import photos
from dermseg.scoring.metrics import METRICS
from dermseg.storage.locks import locked
from dermseg.storage.model_files import find_model
from dermseg.storage.model_spec import ADAPTED, FORMAT, ModelSpec


@pytest.fixture(scope="module")
def first(practice, tmp_path_factory):
    folder = tmp_path_factory.mktemp("evaluation")
    program = "import sys; from dermseg.cli import main; sys.exit(main() or 'torch' in sys.modules)"
    python("-c", program, "evaluate", practice, "-o", folder)
    return folder


@pytest.fixture
def copies(practice, first, tmp_path):
    return shutil.copytree(practice, tmp_path / "data"), shutil.copytree(first, tmp_path / "out")


def test_predict_and_score_write_the_same_tables(practice, first, tmp_path):
    assert call("predict", practice / "images", "-o", tmp_path / "masks", "--probabilities").status == 0
    assert call("score", tmp_path / "masks", practice, "-o", tmp_path / "out").status == 0
    for table, columns in (("scores.csv", ["image"]), ("summary.csv", ["group", "jaccard_low", "hd95_high"])):
        ours, theirs = rows(first / table), rows(tmp_path / "out" / table)
        assert list(ours[0]) == list(theirs[0])
        for column in (*columns, *METRICS, "hd95"):
            assert [row[column] for row in ours] == [row[column] for row in theirs]
    summaries = [json.loads((folder / "summary.json").read_bytes()) for folder in (first, tmp_path / "out")]
    assert summaries[0]["auc"] == pytest.approx(summaries[1]["auc"])
    records = [json.loads((folder / "record.json").read_bytes()) for folder in (first, tmp_path / "out")]
    assert records[0]["models"][0]["label"] == records[1]["models"][0]["label"]


def test_the_record(practice, first):
    record = json.loads((first / "record.json").read_bytes())
    assert record["photos"] == {"no split": [f"images/practice_{number:03}.jpg" for number in range(11)]}
    assert record["settings"]["data"] == practice.name and record["settings"]["keep_seen"] is False
    assert record["models"][0]["threshold"] == 0.5 and {"dermseg", "onnxruntime"} <= set(record["versions"])
    assert record["models"][0]["terms"][0][:30] in (first / "report.html").read_text("utf-8")
    assert not any(str(practice.parent).encode() in content for content in contents(first).values())


def test_earlier_scores_stay_until_there_are_new_ones(copies):
    data, out = copies
    before = contents(out)
    (data / "images/practice_010.jpg").write_bytes(b"damaged")
    assert call("evaluate", data, "-o", out).status == 1 and contents(out) == before
    with locked(out):
        assert "another dermseg job" in call("evaluate", data, "-o", out).err
    assert call("evaluate", data, "-o", out, "--by", "site").status == 2
    assert call("score", out / "masks", data, "-o", out).status == 2 and contents(out) == before


RELEASED_EVALUATION = """
import sys
from pathlib import Path
from dermseg.scoring.evaluation import EvaluationFolder
from dermseg.scoring.folders import score_folders
data, out = map(Path, sys.argv[1:])
folder = EvaluationFolder(out, [])
folder.card = score_folders(data / "masks", data, report=True)
folder.journal.write({f"masks/{mask.name}": mask.read_bytes() for mask in (data / "masks").iterdir()})
folder.finish()
"""


def test_a_released_evaluation_is_rerun_in_place(released, practice, first, tmp_path):
    """Written by that release's own writer; its whole command would need torch."""
    python("-c", RELEASED_EVALUATION, practice, tmp_path, env=os.environ | {"PYTHONPATH": str(released.path)})
    assert "skin_ita" in rows(tmp_path / "scores.csv")[0]
    assert call("evaluate", practice, "-o", tmp_path).status == 0
    assert all(name.endswith(".jsonl") for name in contents(tmp_path).keys() ^ contents(first).keys())
    assert rows(tmp_path / "scores.csv") == rows(first / "scores.csv")


def test_a_rerun_reads_each_photo_once_and_leaves_nothing_older(copies, monkeypatch):
    data, out = copies
    for path in data.glob("*/practice_00[2-9]*"):
        path.unlink()
    (data / "sites.csv").write_text("image,site\npractice_000,arm\npractice_001,arm\npractice_010,back\n")
    read = []
    monkeypatch.setattr(evaluate, "read_photo", lambda *given: read.append(given[0]) or photos.read_photo(*given))
    monkeypatch.setattr(evaluate.Segmenter, "__call__", None)
    done = call("evaluate", data, "-o", out, "--by", "site", "--model", "lite", "--model", "lite")
    assert done.status == 0 and "arm (2)" in done.out
    assert len(read) == len(rows(out / "scores.csv")) == len(list((out / "masks").iterdir())) == 3


def test_an_edited_mask_stops_a_rerun_before_it_replaces_anything(copies):
    data, out = copies
    shutil.copy(data / "masks/practice_009_segmentation.png", out / "masks")
    before = contents(out)
    assert call("evaluate", data, "-o", out, "--threshold", 0.9).status == 1 and contents(out) == before


def test_each_photo_is_scored_by_the_fold_that_held_it_out(practice, first, tmp_path):
    prints = [example.fingerprint for example in survey(practice).examples]
    runs = [tmp_path / "fold-1", tmp_path / "fold-2"]
    for number, (run, threshold) in enumerate(zip(runs, (0.5, 0.99), strict=True)):
        run.mkdir()
        shutil.copy(find_model("lite"), run / "model.onnx")
        changes = {"threshold": threshold, "held_out": prints[number::2], "trained_on": prints[1 - number :: 2]}
        (run / "model").with_suffix(ADAPTED).write_text(json.dumps({"format": FORMAT, **changes}))
    card = evaluate.evaluate_folds(practice, runs, tmp_path / "pooled")
    pooled = sorted(rows(tmp_path / "pooled/scores.csv"), key=lambda row: row["image"])
    assert [row["fold"] for row in pooled] == (["fold-1", "fold-2"] * 6)[:11]
    same = [ours["jaccard"] == plain["jaccard"] for ours, plain in zip(pooled, rows(first / "scores.csv"), strict=True)]
    assert same == ([True, False] * 6)[:11] and "fold-2 (5)" in card.text()


def test_the_archive_photos_that_lite_learnt_from_are_left_out(tmp_path):
    learnt = "ISIC_0024308", "isic_0024309_downsampled", "ISIC_0024310_jpg.rf.0a1b"
    for seed, name in enumerate((*learnt, "ISIC_0012345", "IMG_0024308")):
        save_pair(tmp_path / f"d/images/{name}.png", tmp_path / f"d/masks/{name}.png", seed)
    for options, count in (((), 2), (("--model", "lite", "--model", "lite"), 2), (("--keep-seen",), 5)):
        assert "3 that the model was trained on" in call("evaluate", tmp_path / "d", "-o", tmp_path / "o", *options).out
        assert len(rows(tmp_path / "o/scores.csv")) == count


def test_it_says_which_copies_it_cannot_recognise(first):
    spec = ModelSpec("lite", (192, 256))
    assert "no fingerprints" in evaluation.unrecognised(spec, ["a.jpg"])[0]
    assert not evaluation.unrecognised(replace(spec, trained_on=["0" * 64]), ["a.jpg"])
    spec = replace(spec, trained_on_isic=[1])
    assert "A renamed copy" in evaluation.unrecognised(spec, ["ISIC_0000002.jpg", "a.jpg"])[0]
    assert not evaluation.unrecognised(spec, ["ISIC_0000002.jpg"])
    assert "A renamed copy" not in (first / "report.html").read_text("utf-8")


@pytest.mark.parametrize(("source", "is_models"), [("model", True), ("given", False), ("majority", False)])
def test_only_a_models_accepted_outline_is_said_to_flatter_it(tmp_path, source, is_models):
    save(tmp_path / "photos/a.png", draw(0, (96, 128))[0])
    assert call("predict", tmp_path / "photos", "-o", tmp_path / "truth").status == 0
    with Study(tmp_path / "truth") as study:
        study.accept("a.png", reviewer="R")
    for log in (tmp_path / "truth/dermseg-record").glob("*.jsonl"):
        log.write_text(re.sub(r'"source": ?"model"', f'"source": "{source}"', log.read_text()))
    assert call("evaluate", tmp_path / "truth", "-o", tmp_path / "out").status == 0
    notes = " ".join(json.loads((tmp_path / "out/record.json").read_bytes())["notes"])
    assert ("model's own" in notes) == is_models


def test_a_model_of_another_class_is_scored_on_that_class_or_says_so(practice, tmp_path):
    shutil.copy(find_model("lite"), tmp_path / "model.onnx")
    (tmp_path / "model").with_suffix(ADAPTED).write_text(json.dumps({"format": FORMAT, "target": "globules"}))
    for seed in range(2):
        photo, mask = draw(seed, (96, 128))
        save(tmp_path / f"data/images/ISIC_000000{seed}.jpg", photo)
        for feature in ("globules", "streaks"):
            save(tmp_path / f"data/masks/ISIC_000000{seed}_attribute_{feature}.png", mask)
    model = "--model", tmp_path / "model.onnx", "--keep-seen"
    assert "files of 'globules'" in call("evaluate", tmp_path / "data", "-o", tmp_path / "own", *model).out
    assert "not chosen as that class" in call("evaluate", practice, "-o", tmp_path / "other", *model).out
    streaks = call("evaluate", tmp_path / "data", "-o", tmp_path / "streaks", *model, "--label", "streaks")
    assert "not chosen as that class" in streaks.out
    assert "files of 'globules'" in call("adapt", tmp_path / "data", "-o", tmp_path / "a", *model[:2]).err
    assert "not chosen as that class" in call("adapt", practice, "-o", tmp_path / "b", *model[:2]).out


def test_column_names_the_patients(practice, tmp_path):
    lines = (f"practice_{number:03}.jpg,{number // 3}" for number in range(11))
    (tmp_path / "t.csv").write_text("\n".join(["image,MRN", *lines]))
    table = "--table", tmp_path / "t.csv", "--column", "patient_id=MRN"
    assert "resample 4 groups" in call("evaluate", practice, "-o", tmp_path / "out", *table).out


def test_wide_photos_are_sent_to_the_commands_that_find_every_lesion(tmp_path):
    assert call("practice", "-o", tmp_path / "data", "--wide", "--count", 1).status == 0
    assert "predict --wide" in call("evaluate", tmp_path / "data", "-o", tmp_path / "out").out


def test_label_chooses_the_class_that_evaluate_and_score_compare_with(tmp_path):
    for seed in range(2):
        photo, mask = draw(seed, (96, 128))
        classes = (mask > 0) * np.uint8(2)
        classes[:6, :40] = 1
        save(tmp_path / f"data/images/{seed}.png", photo)
        save(tmp_path / f"data/masks/{seed}.png", classes)
    assert "--label" in call("evaluate", tmp_path / "data", "-o", tmp_path / "out").err
    assert call("evaluate", tmp_path / "data", "-o", tmp_path / "out", "--label", 2).status == 0
    evaluated = np.mean([float(row["jaccard"]) for row in rows(tmp_path / "out/scores.csv")])
    scores = [call("score", tmp_path / "out/masks", tmp_path / "data", "--label", label, "--json") for label in (2, 1)]
    assert evaluated > 0.7
    assert [json.loads(done.out)["jaccard"] for done in scores] == pytest.approx([evaluated, 0], abs=1e-3)
