"""Output folders of release 0.3.0 open whole, wherever their migration is killed."""

import os
import shutil
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from helpers import call, contents, load, python, rows, save

import dermseg
from dermseg.datasets.practice_set import draw
from dermseg.study.stored_masks import stored_masks

SHAPE = (150, 200)
DECIDE = """
import sys
from pathlib import Path
import numpy as np
import dermseg
from dermseg.predictions.decisions import Decisions
from dermseg.predictions.job import Job
from dermseg.storage.ledger import Method

root = Path(sys.argv[1])
with Job([root / "photos"], root / "masks", Method("lite 0")) as job:
    desk, (a, b, c, *_) = Decisions(job), job.tasks
    desk.keep(a, desk.revision(a), "R", mm_per_pixel=0.1)
    for height, seen in ((30, None), (40, None), (50, "an old revision")):
        mask = np.zeros((150, 200), bool)
        mask[:height, :50] = True
        try:
            desk.keep(b, seen or desk.revision(b), "S", dermseg.Lesion.from_mask(b.path, mask))
        except dermseg.DermsegError:
            pass
    desk.reject(c, desk.revision(c), "T")
"""
STANDINGS = ["accepted", "corrected", "unusable", "predicted", "corrected"]


@pytest.fixture(scope="module")
def stored(released_0_3, tmp_path_factory):
    root = tmp_path_factory.mktemp("stored")
    for seed, name in enumerate("abcde"):
        save(root / f"photos/{name}.bmp", draw(seed, SHAPE)[0])
    assert released_0_3("predict", root / "photos", "-o", root / "masks", "--overlay").returncode == 0
    python("-c", DECIDE, root, env=os.environ | {"PYTHONPATH": str(released_0_3.path)})
    save(root / "masks/d_segmentation.png", load(root / "masks/d_segmentation.png"), optimize=True)
    save(root / "masks/e_segmentation.png", draw(0, SHAPE)[1])
    return root


def check_whole(root, stored):
    with dermseg.Study(root / "masks") as study:
        assert [study.case(name).standing for name in study.photos] == STANDINGS
        areas = [study.lesion("b.bmp", version.id).mask.sum() for version in study.versions("b.bmp")]
        assert sorted(areas[1:]) == [1500, 2000, 2500] and study.lesion("b.bmp").mask.sum() == 2000
        assert study.lesion("b.bmp", study.versions("b.bmp")[0].id).confidence
    for earlier, now in list(zip(rows(stored / "masks/lesions.csv"), rows(root / "masks/lesions.csv"), strict=True))[
        :4
    ]:
        assert earlier.items() <= now.items()
    for mask in (stored / "masks").glob("*.png"):
        assert (root / "masks" / mask.name).read_bytes() == mask.read_bytes()
    assert not list((root / "masks").glob(".dermseg*.jsonl"))


def test_reading_it_changes_nothing(stored):
    before = contents(stored)
    assert [mask.standing for mask in stored_masks(stored / "masks")] == STANDINGS and contents(stored) == before


def test_a_migration_can_be_killed_at_any_write(stored, tmp_path, monkeypatch):
    class Killed(BaseException):
        pass

    def killing(method):
        def write(*arguments, **options):
            if next(writes) >= last:
                raise Killed
            return method(*arguments, **options)

        return write

    for last in count():
        root, writes = shutil.copytree(stored, tmp_path / str(last)), count()
        with monkeypatch.context() as patch:
            for name in ("replace", "unlink"):
                patch.setattr(Path, name, killing(getattr(Path, name)))
            try:
                dermseg.Study(root / "masks").close()
                break
            except Killed:
                pass
        assert [mask.standing for mask in stored_masks(root / "masks")] == STANDINGS
        check_whole(root, stored)
    check_whole(root, stored)
    assert last > 5


def test_copies_that_were_migrated_apart_merge_without_a_conflict(stored, tmp_path):
    first, second, untouched = (shutil.copytree(stored, tmp_path / name) for name in "123")
    for root in (first, second):
        assert call("predict", root / "photos", "-o", root / "masks").status == 0
    with dermseg.Study(first / "masks") as study:
        study.correct("a.bmp", np.zeros(SHAPE, bool), reviewer="U")
    for root in (second, untouched):
        shutil.copytree(root / "masks", first / "masks", dirs_exist_ok=True)
        assert call("predict", first / "photos", "-o", first / "masks").status == 0
        assert [row["reviewer"] for row in rows(first / "masks/lesions.csv")] == ["U", "S", "T", "", ""]
        assert [mask.standing for mask in stored_masks(first / "masks")] == ["corrected", *STANDINGS[1:]]


@pytest.mark.parametrize("order", [1, -1], ids=["migrated over old", "old over migrated"])
def test_a_migrated_copy_and_one_that_went_on_in_the_old_release_merge(order, stored, released_0_3, tmp_path):
    new, old = (shutil.copytree(stored, tmp_path / name) for name in ("new", "old"))
    with dermseg.Study(new / "masks") as study:
        study.accept("d.bmp", reviewer="U")
    script = DECIDE.partition("    desk.keep(a")[0] + (
        "    desk.keep(a, desk.revision(a), 'V', dermseg.Lesion.from_mask(a.path, np.tri(150, 200, dtype=bool)))"
    )
    python("-c", script, old, env=os.environ | {"PYTHONPATH": str(released_0_3.path)})
    source, target = (new, old)[::order]
    shutil.copytree(source / "masks", target / "masks", dirs_exist_ok=True)
    for _ in ("before a rerun", "after it"):
        masks = list(stored_masks(target / "masks"))
        assert [mask.reviewer for mask in masks] == ["V", "S", "T", "U", ""]
        assert np.array_equal(load(masks[0].mask) > 0, np.tri(150, 200))
        assert call("predict", target / "photos", "-o", target / "masks").status == 0


DECIDE_IN_0_4 = """
import shutil, sys
from pathlib import Path
import numpy as np
import dermseg

root = Path(sys.argv[1])
two = np.zeros((150, 200), bool)
two[10:60, 10:60] = two[100:130, 150:180] = two[140:142, 5:7] = True
shutil.copytree(root / "masks", root / "copy")
with dermseg.Study(root / "masks") as study:
    study.accept("a.bmp", reviewer="R", seconds=3, clicks=1)
    study.correct("b.bmp", two[::-1], reviewer="R")
    study.correct("b.bmp", two, reviewer="S")
    study.set_scale("b.bmp", 0.25)
    study.mark_unusable("c.bmp", reviewer="T")
    study.mark_for_correction("d.bmp", reviewer="T")
    study.correct("e.bmp", two, reviewer="R")
    study.accept("f.bmp", reviewer="R")
    study.take_back("f.bmp")
with dermseg.Study(root / "copy") as study:
    study.set_scale("a.bmp", 0.5)
    study.accept("e.bmp", reviewer="U")
shutil.copytree(root / "copy", root / "masks", dirs_exist_ok=True)
"""


@pytest.fixture(scope="module")
def format_3(released_0_4, tmp_path_factory):
    root = tmp_path_factory.mktemp("format_3")
    for seed, name in enumerate("abcdef"):
        save(root / f"photos/{name}.bmp", draw(seed, SHAPE)[0])
    predict = "predict", root / "photos", "-o", root / "masks"
    assert released_0_4(*predict, "--overlay", "--crop", "--measure", "--mm-per-pixel", 0.1).returncode == 0
    python("-c", DECIDE_IN_0_4, root, env=os.environ | {"PYTHONPATH": str(released_0_4.path)})
    lines = (root / "masks/lesions.csv").read_text().splitlines()
    (root / "masks/lesions.csv").write_text("".join(f"{line},{n or 'site'}\n" for n, line in enumerate(lines)))
    assert released_0_4(*predict).returncode == 0
    return root


def visible(folder):
    return {name: content for name, content in contents(folder).items() if not name.startswith((".", "dermseg-record"))}


def test_a_folder_of_format_3_keeps_every_file_and_number(format_3, tmp_path):
    root = shutil.copytree(format_3, tmp_path / "root")
    before = visible(format_3 / "masks")
    # Chance decides which of e's two outlines in conflict is shown. Only the drawn one has a second crop.
    if not load(format_3 / "masks/e_segmentation.png")[140, 5]:
        before = {name: content for name, content in before.items() if "e_crop_2" not in name}
    for _ in range(2):
        assert call("predict", root / "photos", "-o", root / "masks").status == 0
        assert rows(root / "masks/lesions.csv") == rows(format_3 / "masks/lesions.csv")
        assert visible(root / "masks") == before


def test_the_decisions_of_format_3_can_be_measured_and_taken_back(format_3, tmp_path):
    root = shutil.copytree(format_3, tmp_path / "root")
    assert call("measure", root / "masks", "-o", root / "measured").status == 0
    stored, measured = (
        [(row["lesion"], row["area_mm2"]) for row in rows(root / folder / "lesions.csv") if row["image"] == "b.bmp"]
        for folder in ("masks", "measured")
    )
    assert measured == [row for row in stored if row[1]]
    with dermseg.Study(root / "masks") as study:
        study.take_back("b.bmp")
        assert study.case("b.bmp").scale.mm_per_pixel == 0.1
        study.take_back("b.bmp")
        assert study.case("b.bmp").reviewer == "R"


def test_a_copy_that_went_on_in_format_3_merges_fact_by_fact(format_3, released_0_4, tmp_path):
    new, old = (shutil.copytree(format_3, tmp_path / name) for name in ("new", "old"))
    assert call("predict", new / "photos/f.bmp", "-o", new / "masks", "--mm-per-pixel", 0.3).status == 0
    script = "import dermseg, sys\nwith dermseg.Study(sys.argv[1]) as study: study.accept('f.bmp', reviewer='V')"
    python("-c", script, old / "masks", env=os.environ | {"PYTHONPATH": str(released_0_4.path)})
    shutil.copytree(old / "masks", new / "masks", dirs_exist_ok=True)
    with dermseg.Study(new / "masks") as study:
        state = study.case("f.bmp")
    assert (state.reviewer, state.scale.mm_per_pixel) == ("V", 0.3)
