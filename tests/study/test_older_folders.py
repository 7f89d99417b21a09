"""Output folders of release 0.3.0 open whole, wherever their migration is killed."""

import os
import shutil
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from helpers import call, contents, load, python, rows, save

import dermseg
from dermseg.datasets.practice import draw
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
