"""Whose a mask is, and what a rerun may do to it."""

import csv
import os
import re
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from helpers import call, contents, load, rows, save
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import dermseg
from dermseg.datasets.practice_set import draw
from dermseg.predictions.output_names import unique_stems
from dermseg.study.stored_masks import stored_masks
from dermseg.study.study import ConflictError

SHAPE = (150, 200)
SQUARE = np.zeros(SHAPE, bool)
SQUARE[40:90, 60:120] = True


@pytest.fixture
def photos(tmp_path):
    for seed, name in enumerate("abc"):
        save(tmp_path / f"photos/{name}.bmp", draw(seed, SHAPE)[0])
    return tmp_path / "photos"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def predict(photos, out, *options, status=0):
    done = call("predict", photos, "-o", out, *options)
    assert done.status == status, done.out + done.err
    return done.out


def table(out):
    return {row["image"]: row for row in rows(out / "lesions.csv")}


def visible(out):
    return {name: content for name, content in contents(out).items() if not name.startswith((".", "dermseg-record"))}


def decide(out, **decisions):
    with dermseg.Study(out) as study:
        for stem, how in decisions.items():
            if how == "corrected":
                study.correct(f"{stem}.bmp", SQUARE, reviewer="R")
            else:
                (study.accept if how == "accepted" else study.mark_unusable)(f"{stem}.bmp", reviewer="R")


def test_a_mask_edited_elsewhere_is_kept_recorded_and_measured_again(photos, out):
    predict(photos, out, "--overlay", "--crop")
    edited = save(out / "a_segmentation.png", SQUARE).read_bytes()
    assert "1 was edited in another program" in predict(photos, out)
    predict(photos, out, "--replace", "--threshold", 0.2)
    row = table(out)["a.bmp"]
    assert (row["status"], row["decision"], row["area"], row["confidence"]) == ("ok", "corrected", "3000", "")
    assert (out / "a_segmentation.png").read_bytes() == edited and row["decided_at"]
    assert np.array_equal(load(out / "overlays/a_overlay.jpg").shape, (*SHAPE, 3))
    assert load(out / "crops/a_crop.png").shape[:2] == (62, 72)


@pytest.mark.parametrize(("mask", "cause"), [(SQUARE[:99], "200 x 99"), (~SQUARE, "inverted")])
def test_an_edit_that_cannot_be_read_is_an_error_and_stays(mask, cause, photos, out):
    predict(photos, out)
    edited = save(out / "a_segmentation.png", mask).read_bytes()
    predict(photos, out, "--replace", status=1)
    assert (out / "a_segmentation.png").read_bytes() == edited and cause in table(out)["a.bmp"]["error"]


def test_decided_masks_outlast_every_rerun(photos, out):
    predict(photos, out)
    decide(out, a="accepted", b="corrected", c="unusable")
    before = visible(out)
    predict(photos, out, "--replace", "--threshold", 0.9)
    predict(shutil.copytree(photos, photos.with_name("copied")), out)
    assert visible(out) == before
    assert [row["decision"] for row in table(out).values()] == ["accepted", "corrected", "unusable"]
    assert {mask.name: mask.standing for mask in stored_masks(out)}["b.bmp"] == "corrected"


def test_a_decided_mask_whose_photo_changed_is_an_error_until_it_is_decided_again(photos, out):
    predict(photos, out)
    decide(out, a="corrected")
    pixels = load(photos / "a.bmp").copy()
    pixels[:3] = 0  # far from the middle of the file
    save(photos / "a.bmp", pixels)
    predict(photos, out, status=1)
    row = table(out)["a.bmp"]
    assert "has changed" in row["error"] and row["decision"] == "corrected"
    assert np.array_equal(load(out / row["mask"]) > 0, SQUARE)
    assert "has changed" in next(stored_masks(out)).problem
    decide(out, a="accepted")
    predict(photos, out)


def test_only_a_named_setting_redoes_predictions(photos, out):
    predict(photos, out, "--threshold", 0.02, "--probabilities")
    loose = visible(out)
    assert "3 were done before with another model or setting" in predict(photos, out) and visible(out) == loose
    assert "3 were done before\n" in predict(photos, out, "--threshold", 0.02, "--model", "lite")
    assert "3 were redone" in predict(photos, out, "--threshold", 0.98)
    tight = int(table(out)["a.bmp"]["area"])
    assert "3 were redone" in predict(photos, out, "--replace")
    assert tight < int(table(out)["a.bmp"]["area"]) and visible(out).keys() == loose.keys()


def test_a_shorter_call_an_annotated_overlay_or_an_absent_photo_removes_nothing(photos, out, tmp_path):
    predict(photos, out, "--overlay", "--mm-per-pixel", 0.5)
    save(out / "overlays/a_overlay.jpg", draw(9, SHAPE)[0])
    before = visible(out)
    for options in ((), ("--overlay",), ("--replace",)):
        predict(photos, out, *options)
        assert visible(out) == before
    (photos / "b.bmp").rename(tmp_path / "away.bmp")
    (photos / "b.bmp").symlink_to(tmp_path / "drive/b.bmp")
    (photos / "c.bmp").write_bytes(b"")
    predict(photos, out, status=1)
    assert visible(out) | {"lesions.csv": b""} == before | {"lesions.csv": b""}
    assert [(row["status"], row["mask"]) for row in table(out).values()][1:] == [
        ("error", "b_segmentation.png"),
        ("error", "c_segmentation.png"),
    ]


def test_a_new_scale_or_picture_needs_no_new_mask(photos, out):
    predict(photos, out, "--threshold", 0.02)
    masks = {name: content for name, content in visible(out).items() if name.endswith(".png")}
    predict(photos, out, "--mm-per-pixel", 2, "--overlay")
    assert masks.items() <= visible(out).items() and len(list((out / "overlays").iterdir())) == 3
    assert all(float(row["area_mm2"]) == 4 * int(row["area"]) and row["confidence"] for row in table(out).values())


@pytest.mark.parametrize(("delimiter", "encoding"), [(",", "utf-8"), (";", "utf-8-sig")])
def test_columns_that_a_user_added_stay_with_their_photos(delimiter, encoding, photos, out):
    predict(photos, out)
    added = {"a.bmp": ("-3", "näevus, left"), "b.bmp": ("=1+1", ""), "c.bmp": ("", "x")}
    mine = [row | dict(zip(("My Score", "diameter"), added[name], strict=True)) for name, row in table(out).items()]
    with (out / "lesions.csv").open("w", newline="", encoding=encoding) as file:
        writer = csv.DictWriter(file, mine[0], delimiter=delimiter)
        writer.writeheader()
        writer.writerows([*mine[::-1], {"image": "lost.bmp", "My Score": "7"}])
    save(photos / "0.bmp", draw(5, SHAPE)[0])
    for options in ((), ("--replace", "--measure")):
        predict(photos, out, *options)
        found = {name: (row["My Score"], row["diameter (yours)"]) for name, row in table(out).items()}
        assert found == {**added, "0.bmp": ("", ""), "lost.bmp": ("7", "")}


def test_a_rerun_keeps_the_ruler_also_for_new_photos(tmp_path, out):
    assert call("practice", "-o", tmp_path / "set", "--visits", "--count", 4).status == 0
    first, *others = sorted((tmp_path / "set/images").iterdir())
    predict(first, out)
    predict(first, out, "--ruler", 1)
    (scale,) = (float(row["mm_per_pixel"]) for row in table(out).values())
    save(first.with_name("bare.bmp"), draw(0, SHAPE)[0])
    assert "Found no ruler in 1 photo, such as bare.bmp" in predict(first.parent, out)
    assert [row["scale_source"] for row in table(out).values()] == ["", *["ruler"] * (1 + len(others))]
    predict(first, out, "--ruler", 0.1)
    assert float(table(out)[first.name]["mm_per_pixel"]) == pytest.approx(scale / 10, 1e-4)


def test_moving_the_photos_doubles_no_row(photos, out):
    save(photos / "deeper/a.bmp", draw(8, SHAPE)[0])
    predict(photos, out)
    moved = photos.rename(photos.with_name("moved"))
    save(moved / "b.bmp", draw(7, SHAPE)[0])
    assert "3 were done before" in predict(moved, out)
    assert len(rows(out / "lesions.csv")) == len(list(out.glob("*.png"))) == 4


def test_a_renamed_photo_keeps_its_correction_and_a_copy_gets_its_own_mask(photos, out, tmp_path):
    predict(photos, out)
    decide(out, a="corrected")
    (photos / "a.bmp").rename(photos / "z.bmp")
    predict(photos, out)
    predict(shutil.copy(photos / "z.bmp", tmp_path / "copy.bmp"), out)
    decisions = {name: row["decision"] for name, row in table(out).items()}
    assert decisions == {"b.bmp": "", "c.bmp": "", "z.bmp": "corrected", "copy.bmp": ""}


def test_stems_take_the_folder_that_tells_namesakes_apart():
    assert list(unique_stems(["d/train/images/0.jpg", "d/test/images/0.jpg"])) == ["train_0", "test_0"]


@pytest.mark.parametrize("together", [True, False])
def test_namesakes_get_short_names_and_no_absolute_path(together, tmp_path, out):
    folders = [save(tmp_path / side / "a.bmp", draw(seed, SHAPE)[0]).parent for seed, side in enumerate(("l", "r"))]
    for batch in 2 * ([folders] if together else [[folder] for folder in folders]):
        assert call("predict", *batch, "-o", out).status == 0
    assert sorted(table(out)) == (["l/a.bmp", "r/a.bmp"] if together else ["a.bmp", "r/a.bmp"])
    assert not any(tmp_path.name.encode() in content for content in contents(out).values())


def test_a_folder_finds_its_photos_when_it_moves_alone_or_with_them(tmp_path):
    photo = save(tmp_path / "study/in/p 1/a.bmp", draw(0, SHAPE)[0])
    predict(tmp_path / "study/in", tmp_path / "study/out")
    assert next(stored_masks(shutil.copytree(tmp_path / "study/out", tmp_path / "x/y/out"))).photo == photo
    moved = (tmp_path / "study").rename(tmp_path / "renamed")
    assert next(stored_masks(moved / "out")).photo == moved / "in/p 1/a.bmp"
    assert "cannot find p 1/a.bmp" in next(stored_masks(tmp_path / "x/y/out")).problem


def test_versions_come_back_and_a_lost_race_loses_nothing(photos, out):
    predict(photos, out)
    prediction = (out / "a_segmentation.png").read_bytes()
    with dermseg.Study(out) as study:
        seen = study.case("a.bmp").revision
        study.correct("a.bmp", SQUARE, reviewer="first", seen=seen)
        with pytest.raises(ConflictError):
            study.correct("a.bmp", ~SQUARE, reviewer="second", seen=seen)
    save(out / "a_segmentation.png", SQUARE[::-1])
    with dermseg.Study(out) as study:
        assert study.case("a.bmp").standing == "corrected"
        versions = study.versions("a.bmp")
        for version, mask in zip(versions[1:], (SQUARE, ~SQUARE, SQUARE[::-1]), strict=True):
            assert np.array_equal(study.lesion("a.bmp", version.id).mask, mask)
        study.set_scale("a.bmp", 0.5)
        study.correct("a.bmp", study.lesion("a.bmp", versions[0].id), reviewer="first")
    assert (out / "a_segmentation.png").read_bytes() == prediction
    predict(photos, out, "--mm-per-pixel", 2)
    row = table(out)["a.bmp"]
    assert (row["decision"], float(row["area_mm2"])) == ("accepted", int(row["area"]) / 4) and row["confidence"]


STEPS = "plain", "--replace", "--all-lesions", "--overlay", "edit", "accepted", "corrected", "move", "change", "away"


@settings(max_examples=10, phases=[Phase.generate])
@given(st.lists(st.sampled_from(STEPS), min_size=5, max_size=10))
def test_only_a_person_changes_a_persons_mask(tmp_path_factory, steps):
    root = tmp_path_factory.mktemp("steps")
    photos, out, kept = save(root / "0/a.bmp", draw(0, SHAPE)[0]).parent, root / "out", None
    mask = out / "a_segmentation.png"
    predict(photos, out)
    for number, step in enumerate(steps, 1):
        if step == "edit":
            kept = load(save(mask, np.roll(SQUARE, number, 1))).tobytes()
        elif step in ("accepted", "corrected"):
            call("predict", photos, "-o", out)  # It notes where the photos are now.
            decide(out, a=step)
            kept = load(mask).tobytes() if step == "corrected" or kept is None else kept
        elif step == "move":
            call("predict", photos, "-o", out)
            photos = photos.rename(root / str(number))
        elif step == "change":
            save(photos / "a.bmp", draw(number, SHAPE)[0])
        elif step == "away":
            photo = (photos / "a.bmp").rename(root / "away.bmp")
            (photos / "a.bmp").symlink_to(root / "nowhere")
            call("predict", photos, "-o", out, "--replace")
            photo.replace(photos / "a.bmp")
        else:
            call("predict", photos, "-o", out, *([] if step == "plain" else [step]))
        assert mask.exists() and kept in (None, load(mask).tobytes())


@pytest.fixture
def many(tmp_path):
    source = save(tmp_path / "source.jpg", draw(0, SHAPE)[0])
    (tmp_path / "many").mkdir()
    for number in range(40):
        shutil.copy(source, tmp_path / f"many/{number}.jpg")
    return tmp_path / "many"


def stopped_half_way(*arguments, out):
    """A real `predict`, frozen once it has written a mask."""
    before = len(list(out.glob("*.png")))
    process = subprocess.Popen([sys.executable, "-m", "dermseg", "predict", *arguments, "-o", out, "--overlay"])
    while len(list(out.glob("*.png"))) == before:
        assert process.poll() is None
        time.sleep(0.002)
    os.kill(process.pid, signal.SIGSTOP)
    return process


def test_a_second_job_is_refused_and_a_killed_one_goes_on(many, out, tmp_path):
    first = stopped_half_way(many, out=out)
    try:
        for options in ((), ("--shard", "1/2")):
            assert "another dermseg job" in call("predict", many, "-o", out, *options).err
    finally:
        first.kill()
    assert first.wait() == -signal.SIGKILL
    assert re.search(r"\d+ (was|were) done before", predict(many, out, "--overlay"))
    predict(many, tmp_path / "whole", "--overlay")
    assert visible(out) == visible(tmp_path / "whole")


def test_shards_work_side_by_side_but_not_beside_other_shares(many, out):
    first = stopped_half_way(many, "--shard", "1/2", out=out)
    try:
        predict(many, out, "--shard", "2/2")
        for options in ((), ("--shard", "1/2"), ("--shard", "2/3")):
            assert "another dermseg job" in call("predict", many, "-o", out, *options).err
    finally:
        os.kill(first.pid, signal.SIGCONT)
    assert first.wait() == 0 and "40 were done before" in predict(many, out)


def test_a_folder_of_release_0_2_0_opens_whole(released, photos, out, tmp_path):
    namesake = save(tmp_path / "other/a.bmp", draw(6, SHAPE)[0]).parent
    options = "--overlay", "--measure", "--mm-per-pixel", 0.5
    assert released("predict", photos, namesake, "-o", out, *options).returncode == 0
    save(out / "b_segmentation.png", SQUARE)
    earlier = rows(out / "lesions.csv")
    lines = (out / "lesions.csv").read_text().splitlines()
    (out / "lesions.csv").write_text("".join(f"{line},{n or 'reviewer'}\n" for n, line in enumerate(lines)))
    before = visible(out)

    assert call("predict", photos.rename(tmp_path / "moved"), namesake, "-o", out).status == 0
    assert {name for name, content in visible(out).items() if before[name] != content} == {
        "lesions.csv",
        "overlays/b_overlay.jpg",
    }
    now = rows(out / "lesions.csv")
    assert [row["image"] for row in now] == ["a.bmp", "b.bmp", "c.bmp", "other/a.bmp"]
    assert [row["reviewer (yours)"] for row in now] == ["1", "2", "3", "4"]
    assert (now[1]["decision"], now[1]["area_mm2"]) == ("corrected", "750.0") and now[1]["diameter"]
    for at in (0, 2, 3):
        assert (earlier[at] | {"image": now[at]["image"]}).items() <= now[at].items()
    assert all(mask.photo for mask in stored_masks(out))
