"""Ordinary handling of an output folder loses no decision, and makes none."""

import csv
import errno
import fcntl
import os
import shutil
import unicodedata
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from helpers import call, contents, load, rows, save
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import dermseg
from dermseg.datasets.practice_set import draw
from dermseg.imaging.outline import Region
from dermseg.imaging.scales import Scale
from dermseg.inference.lesion import outline_of
from dermseg.inference.photo_outline import Outline
from dermseg.predictions.job import Job
from dermseg.predictions.output_names import unique_stems
from dermseg.study import photo_identity
from dermseg.study.facts import Method
from dermseg.study.own_files import RECORD, OwnFiles, pixel_digest
from dermseg.study.record import Record
from dermseg.study.stored_masks import exported_files, own_files, stored_masks

SHAPE = (150, 200)
DECIDED = {"a.bmp": "accepted", "b.bmp": "corrected", "c.bmp": "unusable", "d.bmp": ""}


def box(top=40, left=60, height=50, width=60):
    mask = np.zeros(SHAPE, bool)
    mask[top : top + height, left : left + width] = True
    return mask


def predict(root, *options, out="masks", status=0):
    done = call("predict", root / "photos", "-o", root / out, "--threads", 1, *options)
    assert done.status == status, done.out + done.err
    return done.out + done.err


def column(root, name="decision", out="masks"):
    return {row["image"]: row[name] for row in rows(root / out / "lesions.csv")}


def rewrite(table, change):
    changed = [change(row) for row in rows(table)]
    with table.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, changed[0])
        writer.writeheader()
        writer.writerows(changed)


def decide(folder):
    with dermseg.Study(folder) as study:
        study.accept("a.bmp", reviewer="R")
        study.correct("b.bmp", box(), reviewer="R")
        study.mark_unusable("c.bmp", reviewer="R")


def merge(source, target):
    shutil.copytree(source, target, dirs_exist_ok=True)


@pytest.fixture(scope="module")
def predicted(tmp_path_factory):
    root = tmp_path_factory.mktemp("predicted")
    for seed, name in enumerate(DECIDED):
        save(root / "photos" / name, draw(seed, SHAPE)[0])
    predict(root)
    return root


@pytest.fixture
def root(predicted, tmp_path):
    return shutil.copytree(predicted, tmp_path / "root")


def test_a_copy_from_before_the_decisions_takes_none_away(root):
    predict(root, "--overlay")
    early = shutil.copytree(root / "masks", root / "early")
    decide(root / "masks")
    overlay = (root / "masks/overlays/b_overlay.jpg").read_bytes()
    merge(early, root / "masks")
    assert np.array_equal(
        load(next(one for one in stored_masks(root / "masks") if one.name == "b.bmp").mask) > 0, box()
    )
    assert "1 was found with another mask in the file" in predict(root) and column(root) == DECIDED
    assert np.array_equal(load(root / "masks/b_segmentation.png") > 0, box())
    assert (root / "masks/overlays/b_overlay.jpg").read_bytes() == overlay


def test_a_copy_taken_during_a_review_takes_none_of_its_later_work_away(root):
    with dermseg.Study(root / "masks") as study:
        study.set_scale(["a.bmp"], 0.1)
        study.accept("a.bmp", reviewer="R")
        early = shutil.copytree(root / "masks", root / "early")
        study.set_scale(["b.bmp"], 0.1)
        study.accept("d.bmp", reviewer="R")
    merge(early, root / "masks")
    predict(root)
    assert column(root)["d.bmp"] == "accepted" and column(root, "mm_per_pixel")["b.bmp"] == "0.1"


def test_decisions_that_differ_wait_for_a_person_and_those_that_agree_do_not(root):
    other = shutil.copytree(root / "masks", root / "other")
    decide(root / "masks")
    with dermseg.Study(other) as study:
        study.accept("a.bmp", reviewer="S")
        study.correct("b.bmp", box(10), reviewer="S")
        study.set_scale("c.bmp", 0.1)
    merge(other, root / "masks")
    assert "in conflict on 1 photo, such as b.bmp" in predict(root, "--replace")
    assert column(root) == DECIDED | {"b.bmp": ""} and "corrected by S" in column(root, "reason")["b.bmp"]
    with dermseg.Study(root / "masks") as study:
        assert study.case("c.bmp").scale.mm_per_pixel == 0.1
        first = next(one for one in study.versions("b.bmp") if one.reviewer == "R")
        study.correct("b.bmp", study.lesion("b.bmp", first.id), reviewer="senior")
        study.take_back("b.bmp")
        assert {one.reviewer for one in study.versions("b.bmp") if one.kind == "conflict"} == {"R", "S"}
        study.correct("b.bmp", box(), reviewer="senior")
    merge(other, root / "masks")
    assert "conflict" not in predict(root).replace(str(root), "") and column(root, "reviewer")["b.bmp"] == "senior"


def test_an_edit_from_another_copy_does_not_overrule_a_later_decision(root):
    other = shutil.copytree(root / "masks", root / "other")
    os.utime(save(other / "a_segmentation.png", box(7)), (1e9, 1e9))
    decide(root / "masks")
    merge(other, root / "masks")
    assert "in conflict on 1 photo, such as a.bmp" in predict(root)


def test_two_folders_with_different_photos_of_one_name_merge(root):
    save(root / "2/photos/b.bmp", draw(9, SHAPE)[0])
    predict(root / "2")
    with dermseg.Study(root / "2/masks") as study:
        study.correct("b.bmp", box(10), reviewer="S")
    decide(root / "masks")
    merge(root / "2/masks", root / "masks")
    predict(root)
    table = {row["reviewer"]: row for row in rows(root / "masks/lesions.csv") if row["decision"] == "corrected"}
    assert table["R"]["image"] == "b.bmp" != table["S"]["image"]
    for reviewer, mask in (("R", box()), ("S", box(10))):
        assert np.array_equal(load(root / "masks" / table[reviewer]["mask"]) > 0, mask)


@pytest.mark.parametrize(
    "handling", ["no hidden files", "saved again", "masks renamed", "masks deleted", "masks swapped"]
)
def test_handling_makes_no_prediction_a_persons_truth(handling, root):
    decide(root / "masks")
    masks = sorted((root / "masks").glob("*.png"))
    if handling == "masks swapped":
        for path, content in zip(masks[::-1], [path.read_bytes() for path in masks], strict=True):
            path.write_bytes(content)
    for path in (root / "masks").glob(".*") if handling == "no hidden files" else ():
        path.unlink()
    for path in masks:
        if handling == "saved again":
            save(path, np.dstack([load(path)] * 3), optimize=True)
        elif handling == "masks renamed":
            path.rename(str(path).replace("_segmentation", "_mask"))
        elif handling == "masks deleted":
            path.unlink()
    assert set(map(str, (root / "masks").glob("*.png"))) <= own_files(root / "masks")
    stored = {one.name: one for one in stored_masks(root / "masks") if one.standing != "predicted"}
    assert {name: one.standing for name, one in stored.items()} | {"d.bmp": ""} == DECIDED
    assert np.array_equal(np.atleast_3d(load(stored["b.bmp"].mask))[..., 0] > 0, box())
    predict(root)
    assert column(root) == DECIDED and column(root, "area")["b.bmp"] == "3000"


@pytest.mark.parametrize("names", ["wxyz", "bcda", ["ä" + unicodedata.normalize("NFD", "ö") + n for n in "abcd"]])
def test_renamed_photos_take_their_decisions_files_and_cells_along(names, root):
    predict(root, "--overlay", "--probabilities")
    decide(root / "masks")
    rewrite(root / "masks/lesions.csv", lambda row: row | {"was": row["image"][0].upper()})
    save(root / "masks/d_segmentation.png", box(5))
    for name, content in zip(names, [(root / "photos" / old).read_bytes() for old in DECIDED], strict=True):
        (root / f"{name}.bmp").write_bytes(content)
    shutil.rmtree(root / "photos")
    (root / "photos").mkdir()
    for name in names:
        (root / f"{name}.bmp").rename(root / f"photos/{name}.bmp")
    assert "4 were renamed" in predict(root)
    table = {row["was"]: (row["image"], row["mask"], row["decision"]) for row in rows(root / "masks/lesions.csv")}
    decisions = "accepted", "corrected", "unusable", "corrected"
    expected = [(f"{name}.bmp", f"{name}_segmentation.png", how) for name, how in zip(names, decisions, strict=True)]
    assert [table[old] for old in "ABCD"] == expected
    assert np.array_equal(load(root / "masks" / table["D"][1]) > 0, box(5))
    for folder in ("", "overlays", "probabilities"):
        assert {path.name.partition("_")[0] for path in (root / "masks" / folder).glob("*_*")} <= set(names)
    assert len(list((root / "masks/probabilities").iterdir())) == 4


def test_a_kill_at_any_write_of_a_renaming_or_a_decision_loses_and_makes_none(root, monkeypatch):
    class Killed(BaseException):
        pass

    def replace(path, target, replace=Path.replace):
        if next(writes) >= last:
            raise Killed
        return replace(path, target)

    decide(root / "masks")
    for old, new in ("ax", "ba", "xb"):
        (root / f"photos/{old}.bmp").rename(root / f"photos/{new}.bmp")
    for last in count():
        copy, writes = shutil.copytree(root, root.with_name(str(last))), count()
        with monkeypatch.context() as patch, suppress(Killed):
            patch.setattr(Path, "replace", replace)
            rerun(copy, copy / "masks")
            with dermseg.Study(copy / "masks") as study:
                study.correct("d.bmp", box(9), reviewer="R")
            break
        rerun(copy, copy / "masks")
        assert list(column(copy).values())[:3] == ["corrected", "accepted", "unusable"]
        assert np.array_equal(load(copy / "masks/a_segmentation.png") > 0, box())
        assert np.array_equal(load(copy / "masks/d_segmentation.png") > 0, box(9)) == bool(column(copy)["d.bmp"])
    assert last > 5


def test_names_that_a_mac_spells_in_its_own_way_keep_their_decisions(root):
    (root / "photos/a.bmp").rename(root / "photos/ä.bmp")
    predict(root)
    with dermseg.Study(root / "masks") as study:
        study.correct("ä.bmp", box(), reviewer="R")
    for path in list(root.rglob("ä*")):
        path.rename(unicodedata.normalize("NFD", str(path)))
    assert all(one.photo and one.mask.parent == root / "masks" for one in stored_masks(root / "masks"))
    predict(root)
    assert list(column(root).values()) == ["corrected", "", "", ""] and len(list(root.glob("masks/*.png"))) == 4
    assert (root / "masks/lesions.csv").read_bytes().startswith(b"\xef\xbb\xbf")


def test_a_copy_from_before_a_renaming_leaves_no_old_name(root):
    early = shutil.copytree(root / "masks", root / "early")
    (root / "photos/a.bmp").rename(root / "photos/z.bmp")
    predict(root)
    merge(early, root / "masks")
    predict(root)
    assert sorted(path.name[0] for path in root.glob("masks/*.png")) == list("bcdz")


def rerun(root, folder, replace=False):
    """As `predict`, without loading the model again."""
    with Job([root / "photos"], folder, Method("lite 0"), replace=replace) as job:
        for case in job.todo:
            job.save(case, outline_of(dermseg.segment(case.path)))
        job.finish(1)
        assert not job.errors()


STEP = st.tuples(
    st.sampled_from(["accept", "correct", "unusable", "copy", "merge", "rename", "save again", "rerun"]),
    st.integers(0, 1),
    st.integers(0, 1),
)


@settings(max_examples=25, phases=[Phase.generate])
@given(st.lists(STEP, min_size=6, max_size=14))
def test_any_handling_keeps_each_decision_or_reports_a_conflict(predicted, tmp_path_factory, steps):
    root = shutil.copytree(predicted, tmp_path_factory.mktemp("steps") / "root")
    copies = [root / "masks", shutil.copytree(root / "masks", root / "other")]
    names, contents_of = (
        ["a.bmp", "b.bmp"],
        [photo_identity.content_id(str(root / "photos" / name)) for name in DECIDED],
    )
    known = [[set(), set()], [set(), set()]]  # by copy and photo: the numbers of the steps that decided
    overruled, made = {}, {}
    for number, (step, copy, photo) in enumerate(steps):
        here, there = copies[copy], copies[1 - copy]
        if step in ("accept", "correct", "unusable"):
            rerun(root, here)
            with dermseg.Study(here) as study:
                before = study.case(names[photo]).revision
                if step == "correct":
                    study.correct(names[photo], box(number, 10 * photo), reviewer=str(number))
                else:
                    (study.accept if step == "accept" else study.mark_unusable)(names[photo], reviewer=str(number))
                if study.case(names[photo]).revision != before:
                    made[number] = step == "unusable" or pixel_digest(Region.of(study.lesion(names[photo]).mask))
                    overruled[number] = set(known[copy][photo])
                    known[copy][photo].add(number)
        elif step in ("copy", "merge"):
            if step == "copy":
                shutil.rmtree(there)
                known[1 - copy] = [set(), set()]
            shutil.copytree(here, there, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*"))
            known[1 - copy] = [ours | theirs for ours, theirs in zip(*known, strict=True)]
        elif step == "rename":
            names[photo] = (root / "photos" / names[photo]).rename(root / f"photos/{number}.bmp").name
        elif step == "save again":
            for path in here.glob("*.png"):
                save(path, load(path), compress_level=number % 10)
        else:
            rerun(root, here, replace=True)
    for folder, by_photo in zip(copies, known, strict=True):
        rerun(root, folder)
        stored = {one.origin.content: one for one in stored_masks(folder)}
        assert len(stored) == len(list(folder.glob("*.png"))) == 4
        for content, name, numbers in zip(contents_of, names, by_photo, strict=False):
            last = {made[number] for number in numbers.difference(*(overruled[number] for number in numbers))}
            one = stored[content]
            assert one.name == name and one.mask.parent == folder
            assert (one.standing == "predicted", one.standing == "conflict") == (not last, len(last) > 1)
            decided = [entry.value for entry in one.case.rivals or [one.case.verdict_entry] if entry.value.word]
            assert {verdict.word == "unusable" or verdict.pixels for verdict in decided} == last
            outlines = [entry.value for entry in one.case.history("outline").current if entry.by is not None]
            assert all((folder / outline.copy_in_record(one.case.key)).exists() for outline in outlines)


def test_each_step_can_be_taken_back_exactly_also_after_a_restart(root):
    predict(root, "--overlay")
    steps = [
        lambda study: study.mark_for_correction("a.bmp", reviewer="Q"),
        lambda study: study.accept("a.bmp", reviewer="R", seconds=2, clicks=1),
        lambda study: study.set_scale("a.bmp", Scale(0.1, "drawn", ((1.0, 2.0), (11.0, 2.0)))),
        lambda study: study.correct("a.bmp", box(), reviewer="S", seconds=3),
        lambda study: study.set_scale("a.bmp", None),
        lambda study: study.mark_unusable("a.bmp", reviewer="T"),
        lambda study: study.reopen("a.bmp"),
    ]

    def shown():
        return {name: content for name, content in contents(root / "masks").items() if not name.startswith(RECORD)}

    states = []
    for step in steps:
        assert shown() not in states[-1:]
        states.append(shown())
        with dermseg.Study(root / "masks") as study:
            step(study)
    assert shown()["a_segmentation.png"] == states[0]["a_segmentation.png"] and column(root)["a.bmp"] == ""
    for state in reversed(states):
        with dermseg.Study(root / "masks") as study:
            study.take_back("a.bmp")
        assert shown() == state
    with dermseg.Study(root / "masks") as study:
        with pytest.raises(dermseg.DermsegError, match="no decision to take back"):
            study.take_back("a.bmp")
        study.accept("a.bmp", reviewer="R", seconds=1)
        study.accept("a.bmp", reviewer="a second look")
    assert [column(root, name)["a.bmp"] for name in ("reviewer", "review_seconds", "review_clicks")] == ["R", "6", "1"]


def test_a_lesion_keeps_its_number_and_its_cells(root):
    left, right, third = box(10, 10, 50, 50), box(100, 150, 30, 30), box(100, 10, 40, 40)

    def after(mask):
        with dermseg.Study(root / "masks") as study:
            study.correct("a.bmp", mask, reviewer="R")
        table = rows(root / "masks/lesions.csv")
        return [(row["lesion"], row["area"], row.get("note")) for row in table if row["image"] == "a.bmp"]

    assert after(left | right) == [("1", "2500", None), ("2", "900", None)]
    rewrite(root / "masks/lesions.csv", lambda row: row | {"note": row["area"], "lesion": f"{row['lesion']}.0"})
    assert after(left | box(90, 140, 55, 55)) == [("1", "2500", "2500"), ("2", "3025", "900")]
    assert after(right | third) == [("2", "900", "900"), ("3", "1600", ""), ("1", "", "2500")]
    assert after(left | third) == [("1", "2500", "2500"), ("3", "1600", ""), ("2", "", "900")]


def test_cells_stay_off_another_photo_of_the_same_name_even_after_a_kill(root):
    rewrite(root / "masks/lesions.csv", lambda row: row | {"patient": row["image"][0]})
    save(root / "photos/a.bmp", draw(9, SHAPE)[0])
    with (root / "photos/b.bmp").open("ab") as file:
        file.write(b"the same picture in another file")
    with Job([root / "photos"], root / "masks", Method("lite 0")) as job:
        for case in job.todo:
            job.save(case, outline_of(dermseg.segment(case.path)))
    for _ in range(2):
        predict(root)
        assert column(root, "patient") == {name: name[0] for name in DECIDED} | {
            "a.bmp": "",
            "a.bmp (earlier photo)": "a",
        }


def test_a_decision_typed_into_the_table_is_refused_with_a_message(root):
    decide(root / "masks")
    rewrite(root / "masks/lesions.csv", lambda row: row | {"mine": "x"})
    assert "was not taken" not in predict(root)
    rewrite(root / "masks/lesions.csv", lambda row: row | {"decision": "accepted"})
    assert "was not taken for 3 photos, such as b.bmp" in predict(root) and column(root) == DECIDED


def test_a_study_keeps_the_rows_of_photos_that_failed(root):
    (root / "photos/e.bmp").write_bytes(b"")
    predict(root, status=1)
    decide(root / "masks")
    assert column(root, "status")["e.bmp"] == "error"


def test_an_unreadable_photo_that_was_marked_unusable_is_predicted_once_it_is_mended(root):
    (root / "photos/e.bmp").write_bytes(b"cut off")
    with Job([root / "photos"], root / "masks", Method("lite 0")) as job:
        job.study.mark_unusable("e.bmp", reviewer="R")
    predict(root)
    assert column(root)["e.bmp"] == "unusable"
    save(root / "photos/e.bmp", draw(9, SHAPE)[0])
    predict(root)
    assert column(root)["e.bmp"] == "" and column(root, "area")["e.bmp"]


def test_a_correction_may_come_from_an_array_but_must_fit_the_photo(root):
    with dermseg.Study(root / "masks") as study:
        study.correct("a.bmp", dermseg.Lesion.from_mask(load(root / "photos/a.bmp"), box()), reviewer="R")
        with pytest.raises(dermseg.DermsegError, match="shape"):
            study.correct("b.bmp", dermseg.segment(draw(0, (60, 80))[0]), reviewer="R")
    assert list(column(root).values()) == ["corrected", "", "", ""]


def test_a_spoilt_mask_of_an_unusable_photo_is_kept_but_is_no_truth(root):
    spoilt = save(root / "masks/a_segmentation.png", ~box()).read_bytes()
    with dermseg.Study(root / "masks") as study:
        study.mark_unusable("a.bmp", reviewer="R")
    assert not (root / "masks/a_segmentation.png").exists() and spoilt in contents(root / "masks" / RECORD).values()


def test_a_blind_folder_takes_no_prediction(root):
    with pytest.raises(dermseg.DermsegError, match="cannot be read blind"):
        Job([root / "photos"], root / "masks", Method(), blind=True, reviewing=True)
    with Job([root / "photos"], root / "blind", Method(), by_hand=True, reviewing=True) as job:
        job.study.correct("b.bmp", box(), reviewer="R")
        job.study.set_scale("c.bmp", 0.1)
        job.study.take_back("c.bmp")
        for case in job.todo:
            job.save(case, None)
        job.finish()
    assert "blind review" in predict(root, out="blind", status=2)
    assert Record(root / "blind").settings["by_hand"]
    with dermseg.Study(root / "blind") as study:
        study.correct("a.bmp", box(), reviewer="R")
        study.take_back("b.bmp")
    assert column(root, out="blind") == dict.fromkeys(DECIDED, "") | {"a.bmp": "corrected"}
    assert [path.name for path in (root / "blind").glob("*.png")] == ["a_segmentation.png"]


def test_given_masks_stay_unchecked_until_a_person_decides(root):
    with Job([root / "photos"], root / "given", Method("lite 0"), reviewing=True) as job:
        for case in job.todo:
            job.save(case, Outline.from_mask(case.path, box()), source="majority")
        job.study.accept("a.bmp", reviewer="R")
        job.study.correct("b.bmp", box(9), reviewer="R")
        job.study.correct("c.bmp", box(8), reviewer="R", source="reader", name="reader B")
    predict(root, "--threshold", 0.9, out="given")
    assert list(column(root, out="given").values()) == ["accepted", "corrected", "accepted", ""]
    assert list(column(root, "outline_from", "given").values()) == ["majority", "redrawn", "reader B", "majority"]
    assert set(column(root, "area", "given").values()) == {"3000"}


def test_a_report_replaces_only_an_earlier_report_and_stays_in_step_inside_the_folder(root):
    (root / "notes.html").write_text("mine")
    predict(root, "--report", root / "notes.html", status=2)
    for page in ("outside.html", "outside.html", "masks/pages/named.html"):
        predict(root, "--report", root / page)
    decide(root / "masks")
    predict(root)
    assert (root / "notes.html").read_text() == "mine" and "by R" in (root / "masks/pages/named.html").read_text()


def test_a_table_that_is_open_in_excel_loses_no_decision(root, monkeypatch):
    replace = Path.replace

    def refusing(path, target):
        if target.name == "lesions.csv":
            raise PermissionError(errno.EACCES, "Access is denied")
        return replace(path, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", refusing)
        with pytest.raises(dermseg.DermsegError, match="open in Excel"):
            decide(root / "masks")
        assert "open in Excel" in predict(root, status=1)
    predict(root)
    assert column(root) == DECIDED


@pytest.mark.parametrize("number", [errno.ENOLCK, errno.ENOSYS])
def test_a_file_system_without_locks_is_named(number, root, monkeypatch):
    def no_locks(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(fcntl, "flock", no_locks)
    assert f"{root / 'masks'} is on a file system without locks" in predict(root, status=1)


def test_a_photo_is_seen_to_change_where_ctime_is_the_time_of_creation(root, monkeypatch):
    monkeypatch.setattr(photo_identity, "HAS_CHANGE_TIME", False)
    photo = root / "photos/a.bmp"
    status, before = photo.stat(), photo_identity.stamp(str(photo))
    save(photo, draw(9, SHAPE)[0])
    monkeypatch.setattr(os, "stat", lambda *_, **__: status)
    assert photo_identity.stamp(str(photo)) != before


def test_a_long_name_is_cut_between_characters():
    (stem,) = unique_stems(["痣" * 83 + ".jpg"])
    assert stem == "痣" * 73


def test_an_exported_prediction_stays_one_when_it_is_saved_again(root):
    region = outline_of(dermseg.Lesion.from_mask(root / "photos/a.bmp", box())).region
    content = save(root / "made.png", box()).read_bytes()
    OwnFiles(root / "export", "export").write({"a.png": content}, ["a.png"], {"a.png": pixel_digest(region)})
    path = save(root / "export/a.png", box(), compress_level=0)
    assert exported_files(root / "export")[path].predicted
    assert exported_files(save(path, box(9)).parent)[path] is None


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"format": 5}', "later release"),
        ("[]", "damaged"),
        (
            '{"photo": "x", "id": "y", "serial": 1, "stem": "a", "origin": ["a"], "mask": "../a", "pixels": "1"}',
            "outside",
        ),
        ('{"photo": "x", "id": "y", "serial": 1, "at": "", "facts": {"photo": [["a"], "../a", ""]}}', "outside"),
    ],
)
def test_a_record_that_cannot_be_trusted_is_refused(line, cause, root):
    (root / "masks" / RECORD / "9.jsonl").write_text(line)
    assert cause in predict(root, status=1)


@pytest.mark.parametrize("table", ["left by shards", "from an earlier copy"])
def test_cells_follow_swapped_names_when_the_table_is_older_than_the_swap(table, root):
    decide(root / "masks")
    rewrite(root / "masks/lesions.csv", lambda row: row | {"patient": row["image"][0]})
    early = shutil.copytree(root / "masks", root / "early")
    for old, new in ("at", "ba", "cb", "tc"):
        (root / f"photos/{old}.bmp").rename(root / f"photos/{new}.bmp")
    if table == "left by shards":
        predict(root, "--shard", "1/2"), predict(root, "--shard", "2/2")
    else:
        predict(root), merge(early, root / "masks")
    assert "typed" not in predict(root)
    assert column(root, "patient") == {"a.bmp": "b", "b.bmp": "c", "c.bmp": "a", "d.bmp": "d"}
    assert column(root) == {"a.bmp": "corrected", "b.bmp": "unusable", "c.bmp": "accepted", "d.bmp": ""}


def test_cells_of_an_earlier_copy_stay_off_the_photo_that_took_their_name(root):
    rewrite(root / "masks/lesions.csv", lambda row: row | {"patient": row["image"][0]})
    early = shutil.copytree(root / "masks", root / "early")
    save(root / "photos/a.bmp", draw(9, SHAPE)[0])
    predict(root), merge(early, root / "masks"), predict(root)
    assert column(root, "patient")["a.bmp"] == "" and column(root, "patient")["a.bmp (earlier photo)"] == "a"


def test_an_edit_from_another_copy_is_a_conflict_even_if_copying_made_it_newer(root):
    other = shutil.copytree(root / "masks", root / "other")
    decide(root / "masks")
    for name in "bc":
        save(other / f"{name}_segmentation.png", box(ord(name) - 90))
    shutil.copytree(other, root / "masks", dirs_exist_ok=True, copy_function=shutil.copyfile)
    for _ in ("before a rerun", "after it"):
        assert [one.standing for one in stored_masks(root / "masks")][1:3] == ["conflict", "conflict"]
        predict(root)
    save(root / "masks/a_segmentation.png", box(3))  # Whoever edits this one has seen its decision.
    assert "was edited" in predict(root) and column(root)["a.bmp"] == "corrected"


def test_decisions_made_under_old_names_bring_none_back_before_a_rerun(root):
    (root / "photos/b.bmp").rename(root / "photos/Surname.bmp")
    predict(root)
    other = shutil.copytree(root / "masks", root / "other")
    with dermseg.Study(other) as study:
        study.correct("Surname.bmp", box(), reviewer="R")
    (root / "photos/Surname.bmp").rename(root / "photos/b.bmp")
    predict(root), merge(other, root / "masks")
    assert call("measure", root / "masks", "-o", root / "out").status == 0
    dermseg.Study(root / "masks").close()
    for folder in ("out", "masks"):
        assert "Surname" not in (root / folder / "lesions.csv").read_text()
        assert column(root, "area", folder)["b.bmp"] == "3000"
    assert not list((root / "masks").glob("Surname*"))


def test_a_rerun_names_the_photos_that_left_their_folder_but_not_the_table(root):
    save(root / "photos/new.png", load(root / "photos/a.bmp"))
    (root / "photos/a.bmp").unlink()
    assert "No longer found 1 earlier photo, such as a.bmp" in predict(root)


def test_a_folder_that_lost_its_record_says_so(root):
    shutil.rmtree(root / "masks" / RECORD)
    before = contents(root / "masks")
    assert f"copy {RECORD}/" in predict(root, status=1) and before.items() <= contents(root / "masks").items()


def test_a_script_may_give_numpy_numbers_and_paths_and_wrong_input_changes_nothing(root):
    with dermseg.Study(root / "masks") as study:
        study.accept("a.bmp", reviewer="R", seconds=np.float32(2), clicks=np.int64(3))
        study.set_scale(Path("a.bmp"), np.float32(0.5))
        for wrong in ({"reviewer": None}, {"reviewer": np.nan}, {"reviewer": "R", "seconds": np.nan}):
            with pytest.raises(dermseg.DermsegError, match="must be"):
                study.accept("b.bmp", **wrong)
        for photos, scale in ((["b.bmp", "unknown.bmp"], 0.1), ("b.bmp", "0,1"), (3, 0.1)):
            with pytest.raises(dermseg.DermsegError):
                study.set_scale(photos, scale)
    a, b, *_ = rows(root / "masks/lesions.csv")
    assert (a["review_seconds"], a["review_clicks"], a["mm_per_pixel"]) == ("2.0", "3", "0.5")
    assert b["decision"] == b["mm_per_pixel"] == ""


def test_a_merge_keeps_the_columns_of_both_copies(root):
    other = shutil.copytree(root / "masks", root / "other")
    rewrite(root / "masks/lesions.csv", lambda row: row | {"histology": "naevus"})
    rewrite(other / "lesions.csv", lambda row: row | {"site": "arm"})
    predict(root), merge(other, root / "masks"), predict(root)
    assert {(row["histology"], row["site"]) for row in rows(root / "masks/lesions.csv")} == {("naevus", "arm")}


@pytest.mark.parametrize("drawn", [box(), ~np.ones(SHAPE, bool)], ids=["an outline", "no lesion"])
def test_a_correction_from_an_earlier_copy_does_not_pass_to_the_photo_that_took_its_name(drawn, root):
    with dermseg.Study(root / "masks") as study:
        study.correct("b.bmp", drawn, reviewer="R")
    early = shutil.copytree(root / "masks", root / "early")
    for old, new in ("bz", "ab"):
        (root / f"photos/{old}.bmp").rename(root / f"photos/{new}.bmp")
    predict(root), merge(early, root / "masks"), predict(root)
    assert column(root) == {"b.bmp": "", "c.bmp": "", "d.bmp": "", "z.bmp": "corrected"}


def test_a_photo_keeps_its_files_when_a_merge_brings_another_under_its_name(root):
    predict(root, "--overlay")
    other = shutil.copytree(root / "masks", root / "other")
    with dermseg.Study(other) as study:
        study.correct("b.bmp", box(), reviewer="R")
    for old, new in ("bz", "ab"):
        (root / f"photos/{old}.bmp").rename(root / f"photos/{new}.bmp")
    predict(root), merge(other, root / "masks"), predict(root)
    assert column(root, "area")["z.bmp"] == "3000" and all(column(root, "area").values())
    for ending in ("_segmentation.png", "_overlay.jpg"):
        assert sorted(path.name[0] for path in (root / "masks").rglob(f"*{ending}")) == list("bcdz")
