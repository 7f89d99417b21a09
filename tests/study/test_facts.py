"""A step changes only the fact that it names, and two copies of a folder merge fact by fact."""

import csv
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
from helpers import call, contents, load, rows, save
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule

import dermseg
from dermseg.datasets.find_dataset import find_dataset
from dermseg.datasets.practice_set import draw, draw_visit
from dermseg.imaging.lesion_list import LesionList, NumberedLesion
from dermseg.imaging.outline import Region
from dermseg.imaging.scales import Scale
from dermseg.predictions.job import Job
from dermseg.study.decisions import Decisions
from dermseg.study.facts import Method
from dermseg.study.record import Record

SHAPE = (150, 200)


def box(top=40, left=60, height=50, width=60):
    mask = np.zeros(SHAPE, bool)
    mask[top : top + height, left : left + width] = True
    return mask


def predict(root, *options, out="masks", photos="photos"):
    done = call("predict", root / photos, "-o", root / out, "--threads", 1, *options)
    assert done.status == 0, done.out + done.err
    return done.out.replace(str(root), "")


def table(folder):
    return {row["image"]: row for row in rows(folder / "lesions.csv")}


def save_table(folder, changed):
    with (folder / "lesions.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, dict.fromkeys(name for row in changed for name in row))
        writer.writeheader()
        writer.writerows(changed)


def type_cell(folder, photo, column, text):
    save_table(folder, [row | {column: text} if row["image"] == photo else row for row in rows(folder / "lesions.csv")])


def merge(source, target):
    shutil.copytree(source, target, dirs_exist_ok=True)


def make_photos(root, names="ab"):
    for seed, name in enumerate(names):
        save(root / f"photos/{name}.bmp", draw(seed, SHAPE)[0])


@pytest.fixture
def root(tmp_path):
    make_photos(tmp_path)
    predict(tmp_path)
    return tmp_path


COPY, PHOTO = st.sampled_from(["one", "two"]), st.sampled_from([0, 1])
RULER_SCALE = draw_visit(0, 0, SHAPE)[2]
OPTIONS = {
    (): [],
    ("--overlay",): [],
    ("--measure",): [],
    ("--ruler", 1): ["ruler"],
    ("--ruler", 0.1): ["ruler"],
    ("--mm-per-pixel", 0.05): ["scale"],
    ("--mm-per-pixel", 0.1): ["scale"],
    ("--threshold", 0.05): ["prediction"],
    ("--threshold", 0.95): ["prediction"],
    ("--replace",): ["prediction"],
}


class TwoCopies(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.root = Path(tempfile.mkdtemp())
        self.names, self.steps = ["a.bmp", "b.bmp"], 0
        make_photos(self.root)
        save(self.root / "photos/a.bmp", draw_visit(0, 0, SHAPE)[0])  # Only the first photo shows a ruler.
        predict(self.root, out="one")
        merge(self.root / "one", self.root / "two")
        self.known = {copy: self.facts(copy) for copy in ("one", "two")}
        # For each copy and fact, the steps that named the fact, here or in a copy that was merged in.
        self.named_by = {copy: dict.fromkeys(facts, frozenset()) for copy, facts in self.known.items()}

    def teardown(self):
        shutil.rmtree(self.root)

    def facts(self, copy):
        """As a user sees them after a plain rerun, by photo and fact."""
        predict(self.root, out=copy)
        cases = {case.name: case for case in Record(self.root / copy).cases}
        found = {}
        for photo, name in enumerate(self.names):
            own = [row for row in rows(self.root / copy / "lesions.csv") if row["image"] == name]
            case = cases[name]
            found[photo, "outline"] = load(self.root / copy / own[0]["mask"]).tobytes()
            found[photo, "verdict"] = own[0]["decision"], own[0]["reviewer"], case.needs_correction, len(case.rivals)
            found[photo, "scale"] = case.scale, len(case.scale_rivals), case.scale_by
            found[photo, "cell"] = sorted(row["note"] for row in own if row.get("note"))
            if own[0]["area"] and case.scale:
                area = int(own[0]["area"]) * case.scale.mm_per_pixel**2
                assert float(own[0]["area_mm2"]) == pytest.approx(area, abs=1e-3)
        return found

    def check(self, copy, named):
        before, after = self.known[copy], self.facts(copy)
        self.known[copy] = after
        self.note_step(copy, named)
        assert {fact for fact in before if before[fact] != after[fact]} <= set(named)

    def note_step(self, copy, named):
        step = object()
        for photo, fact in named:
            for one in ("outline", "verdict") if fact in ("outline", "verdict") else (fact,):  # A verdict is on both.
                self.named_by[copy][photo, one] |= {step}

    @rule(copy=COPY, photo=st.sampled_from([0, 1, None]), options=st.sampled_from(list(OPTIONS)))
    def run_predict(self, copy, photo, options):
        predict(self.root, *options, out=copy, photos="photos" if photo is None else f"photos/{self.names[photo]}")
        named = []
        for one in (0, 1) if photo is None else (photo,):
            decision, _, _, rivals = self.known[copy][one, "verdict"]
            if "scale" in OPTIONS[options] or ("ruler" in OPTIONS[options] and one == 0):
                named.append((one, "scale"))
            if "prediction" in OPTIONS[options] and not decision and not rivals:
                named += [(one, "outline"), (one, "verdict")]  # A mark lapses with its outline.
        self.check(copy, named)
        for fact in (fact for fact in named if fact[1] == "scale"):
            scale, _, person = self.known[copy][fact]
            asked = options[1] * RULER_SCALE if options[0] == "--ruler" else options[1]
            assert person is not None or scale.mm_per_pixel == pytest.approx(asked, rel=0.02)

    @rule(copy=COPY, photo=PHOTO, how=st.sampled_from(["accept", "mark_unusable", "mark_for_correction"]))
    def decide(self, copy, photo, how):
        with dermseg.Study(self.root / copy) as study:
            getattr(study, how)(self.names[photo], reviewer=copy)
        self.check(copy, [(photo, "verdict")])

    @rule(copy=COPY, photo=PHOTO, top=st.integers(30, 33))
    def correct(self, copy, photo, top):
        with dermseg.Study(self.root / copy) as study:
            study.correct(self.names[photo], box(top, 50 + photo), reviewer=copy)
        self.check(copy, [(photo, "verdict"), (photo, "outline")])

    @rule(copy=COPY, photo=PHOTO, scale=st.sampled_from([0.2, 0.3, None]))
    def set_scale(self, copy, photo, scale):
        with dermseg.Study(self.root / copy) as study:
            study.set_scale(self.names[photo], scale, reviewer=copy)
        self.check(copy, [(photo, "scale")])

    @rule(copy=COPY, photo=PHOTO, text=st.sampled_from(["pending", "naevus", ""]))
    def edit_a_cell(self, copy, photo, text):
        predict(self.root, out=copy)  # The table must have the photo's name of today.
        type_cell(self.root / copy, self.names[photo], "note", text)
        self.check(copy, [(photo, "cell")])
        assert set(self.known[copy][photo, "cell"]) == {text} - {""}

    @rule(copy=COPY, photo=PHOTO, left=st.integers(70, 73))
    def edit_in_another_program(self, copy, photo, left):
        predict(self.root, out=copy)
        save(self.root / copy / self.names[photo].replace(".bmp", "_segmentation.png"), box(20 + photo, left))
        self.check(copy, [(photo, "verdict"), (photo, "outline")])

    @rule(copy=COPY, photo=PHOTO, how=st.sampled_from(["accept", "mark_unusable", "reopen"]))
    def decide_and_take_back(self, copy, photo, how):
        with dermseg.Study(self.root / copy) as study:
            before = study.case(self.names[photo]).revision
            getattr(study, how)(self.names[photo], **({} if how == "reopen" else {"reviewer": copy}))
            if study.case(self.names[photo]).revision != before:
                study.take_back(self.names[photo])
        self.check(copy, [])
        self.note_step(copy, [(photo, "verdict")])

    @rule(photo=PHOTO)
    def rename(self, photo):
        self.steps += 1
        self.names[photo] = (
            (self.root / "photos" / self.names[photo]).rename(self.root / f"photos/{self.steps}.bmp").name
        )
        for copy in self.known:
            self.check(copy, [])

    @rule()
    def swap_names(self):
        first, second = (self.root / "photos" / name for name in self.names)
        parked = first.rename(self.root / "parked")
        second.rename(first)
        parked.rename(second)
        self.names.reverse()
        for copy in self.known:
            self.check(copy, [])

    @rule(copy=COPY)
    def merge_both_ways(self, copy):
        other = "two" if copy == "one" else "one"
        merge(self.root / other, self.root / "reverse")
        merge(self.root / copy, self.root / "reverse")
        merge(self.root / other, self.root / copy)
        expected = {}
        for fact, ours in self.named_by[copy].items():
            theirs = self.named_by[other][fact]
            if ours >= theirs or ours <= theirs:  # One copy knows all that the other did to this fact.
                expected[fact] = self.known[copy if ours >= theirs else other][fact]
            self.named_by[copy][fact] = ours | theirs
        self.known[copy] = self.facts(copy)
        assert {fact: self.known[copy][fact] for fact in expected} == expected
        assert self.facts("reverse") == self.known[copy]
        tables = [
            [{name: cell for name, cell in row.items() if cell} for row in rows(self.root / folder / "lesions.csv")]
            for folder in (copy, "reverse")
        ]
        assert tables[0] == tables[1]
        shutil.rmtree(self.root / "reverse")


TwoCopies.TestCase.settings = settings(max_examples=10, stateful_step_count=30, phases=[Phase.generate])
TestTwoCopies = TwoCopies.TestCase


@pytest.fixture
def rulers(tmp_path):
    assert call("practice", "-o", tmp_path / "set", "--visits", "--count", 2).status == 0
    for folder, photo in zip(("first", "second"), sorted((tmp_path / "set/images").iterdir()), strict=False):
        (tmp_path / folder).mkdir()
        shutil.copy(photo, tmp_path / folder / f"{folder}{photo.suffix}")
    return tmp_path


def scale_of(root, stem):
    (row,) = (row for name, row in table(root / "masks").items() if name.startswith(stem))
    return row["mm_per_pixel"] and float(row["mm_per_pixel"])


def test_a_calls_ruler_stays_with_its_own_photos(rulers):
    predict(rulers, "--ruler", 1, photos="first")
    before = scale_of(rulers, "first")
    predict(rulers, "--ruler", 0.1, photos="second")
    predict(rulers, photos="first")
    assert scale_of(rulers, "first") == before


def test_a_photo_from_another_folder_gets_no_ruler_that_nobody_asked_for(rulers):
    predict(rulers, "--ruler", 1, photos="first")
    assert "1 new or changed photo has no scale" in predict(rulers, photos="second")
    assert scale_of(rulers, "second") == ""


def test_a_ruler_that_is_asked_for_wins_over_an_earlier_scale_and_is_kept_under_a_persons(rulers):
    predict(rulers, "--mm-per-pixel", 7, photos="first")
    with dermseg.Study(rulers / "masks") as study:
        (photo,) = study.photos
        study.accept(photo, reviewer="R")
    assert "1 was reviewed before, and got another scale" in predict(rulers, "--ruler", 1, photos="first")
    found = scale_of(rulers, "first")
    with dermseg.Study(rulers / "masks") as study:
        study.set_scale(photo, Scale(2 * found, "drawn"), reviewer="S")
    assert "1 was left with the scale that a person set" in predict(rulers, "--ruler", 1, photos="first")
    assert Record(rulers / "masks").cases[0].ruler.scale.mm_per_pixel == pytest.approx(found, abs=1e-6)
    assert table(rulers / "masks")[photo]["scale_by"] == "S"
    assert "2 times that of the photo's own ruler" in table(rulers / "masks")[photo]["reason"]
    with dermseg.Study(rulers / "masks") as study:
        study.accept(photo, reviewer="S")
    assert table(rulers / "masks")[photo]["status"] == "ok"


def test_a_resized_photo_loses_its_scale_and_the_command_says_so(root):
    predict(root, "--mm-per-pixel", 0.05)
    save(root / "photos/a.bmp", load(root / "photos/a.bmp").repeat(2, 0).repeat(2, 1))
    assert "1 new or changed photo has no scale, such as a.bmp" in predict(root)
    assert [row["mm_per_pixel"] for row in table(root / "masks").values()] == ["", "0.05"]


def test_an_added_photo_gets_the_extras_of_the_others(root):
    predict(root, "--measure", "--overlay")
    make_photos(root, "abc")
    predict(root)
    assert table(root / "masks")["c.bmp"]["diameter"]
    assert (root / "masks/overlays/c_overlay.jpg").exists()


def test_scales_that_differ_between_copies_give_no_millimetres_until_one_is_chosen(root):
    merge(root / "masks", root / "other")
    predict(root, "--mm-per-pixel", 0.1), predict(root, "--mm-per-pixel", 0.2, out="other")
    merge(root / "other", root / "masks")
    assert "in conflict on 2 photos" in predict(root)
    assert [(row["status"], row["area_mm2"]) for row in table(root / "masks").values()] == [("review", "")] * 2
    assert "conflict" not in predict(root, "--mm-per-pixel", 0.1)


def test_a_mark_outlasts_a_new_prediction_only_if_the_mask_is_the_same(root):
    with dermseg.Study(root / "masks") as study:
        study.mark_for_correction("a.bmp", reviewer="R")
    predict(root, "--replace")
    assert table(root / "masks")["a.bmp"]["reason"] == "marked as needing correction"
    predict(root, "--threshold", 0.05)
    assert "correction" not in table(root / "masks")["a.bmp"]["reason"]


def test_a_mark_is_in_conflict_with_an_acceptance_but_not_with_a_correction(root):
    merge(root / "masks", root / "other")
    with dermseg.Study(root / "masks") as study:
        for photo in study.photos:
            study.mark_for_correction(photo, reviewer="R")
    with dermseg.Study(root / "other") as study:
        study.accept("a.bmp", reviewer="S")
        study.correct("b.bmp", box(), reviewer="S")
    merge(root / "other", root / "masks")
    with dermseg.Study(root / "masks") as study:
        assert [study.case(photo).standing for photo in study.photos] == ["conflict", "corrected"]


def test_an_edit_of_a_table_that_came_from_another_copy_changes_only_the_edited_cells(root):
    for photo in ("a.bmp", "b.bmp"):
        type_cell(root / "masks", photo, "histology", "pending")
    predict(root)
    merge(root / "masks", root / "other")
    type_cell(root / "masks", "a.bmp", "histology", "melanoma")
    predict(root)
    type_cell(root / "other", "b.bmp", "histology", "naevus")  # dermseg does not see this before the merge.
    merge(root / "other", root / "masks")
    predict(root)
    assert [row["histology"] for row in table(root / "masks").values()] == ["melanoma", "naevus"]


def test_cells_in_conflict_show_both_values_until_someone_types_another(root):
    merge(root / "masks", root / "other")
    for copy, text in (("masks", "melanoma"), ("other", "naevus")):
        type_cell(root / copy, "a.bmp", "histology", text)
        predict(root, out=copy)
    merge(root / "other", root / "masks")
    assert "1 cell is in conflict" in predict(root)
    assert table(root / "masks")["a.bmp"]["histology"] == "conflict: melanoma | naevus"
    type_cell(root / "masks", "a.bmp", "histology", "naevus")
    assert "conflict" not in predict(root)


def test_cells_outlast_a_filtered_or_deleted_table_but_not_a_deleted_column(root):
    type_cell(root / "masks", "a.bmp", "Status", "excised")
    predict(root)
    save_table(root / "masks", rows(root / "masks/lesions.csv")[1:])
    predict(root)
    (root / "masks/lesions.csv").unlink()
    predict(root)
    assert table(root / "masks")["a.bmp"]["Status (yours)"] == "excised"
    save_table(root / "masks", [dict(list(row.items())[:-1]) for row in rows(root / "masks/lesions.csv")])
    predict(root)
    assert "Status (yours)" not in table(root / "masks")["a.bmp"]


def test_predictions_from_another_folder_are_no_corrections(root):
    with dermseg.Study(root / "masks") as study:
        study.correct("b.bmp", box(), reviewer="R")
    predict(root, "--threshold", 0.05, out="other")
    for mask in (root / "other").glob("*.png"):
        shutil.copy(mask, root / "masks")
    predict(root)
    assert [row["decision"] for row in table(root / "masks").values()] == ["", "corrected"]
    assert table(root / "masks")["b.bmp"]["area"] == "3000"


@pytest.mark.parametrize("name", ["a_segmentation (conflicted copy).png", "lesions-LAPTOP.csv"])
def test_a_file_syncs_second_copy_is_named(name, root):
    save(root / "made.png", box()).rename(root / "masks" / name)
    assert name in predict(root)


def test_every_command_reads_the_same_stored_lesions(root):
    small = box(5, 5, 4, 5)
    with dermseg.Study(root / "masks") as study:
        study.correct("a.bmp", box(20, 30, 120, 160) | small, reviewer="R")
    assert call("measure", root / "masks", "-o", root / "measured").status == 0
    for folder in ("masks", "measured"):
        own = [(row["lesion"], row["area"]) for row in rows(root / folder / "lesions.csv") if row["image"] == "a.bmp"]
        assert own == [("1", "19200"), ("2", "20")]
    assert "3 outlines" in call("export", root / "masks", "--to", "coco", "-o", root / "all.json").out


@pytest.mark.parametrize("command", [("export", "--to", "png"), ("export", "--to", "yolo"), ("measure", "--overlay")])
def test_a_result_holds_no_earlier_name_of_a_photo(command, root):
    for old, new in (("a", "Surname"), ("Surname", "001")):
        (root / f"photos/{old}.bmp").rename(root / f"photos/{new}.bmp")
        predict(root)
        assert call(command[0], root / "masks", *command[1:], "-o", root / "out").status == 0
    assert not [name for name, content in contents(root / "out").items() if b"Surname" in name.encode() + content]


def test_any_earlier_state_can_be_restored_and_so_can_an_undone_one(root):
    folder = Decisions(root / "masks")
    case = folder.case("a.bmp")
    states = [(case.serial, case.rows())]
    for step in (
        lambda: folder.mark_for_correction(case, reviewer="Q"),
        lambda: folder.set_scale(case, 0.1),
        lambda: folder.correct(case, box(), reviewer="R"),
    ):
        step()
        states.append((case.serial, case.rows()))
    for serial, earlier in (states[1], states[3], states[0], states[2]):
        folder.restore(case, serial)
        assert case.rows() == earlier
    folder.release()


def test_a_review_says_at_its_start_how_many_reviewed_scales_it_changes(root):
    predict(root, "--mm-per-pixel", 0.1)
    with dermseg.Study(root / "masks") as study:
        study.accept("a.bmp", reviewer="R")
    with Job([root / "photos"], root / "masks", Method("lite 0"), mm_per_pixel=0.2, reviewing=True) as job:
        assert "1 was reviewed before, and got another scale from this call" in job.study.notes


def test_only_a_table_that_is_named_replaces_a_stored_scale(root):
    scales = root / "photos/scales.csv"
    scales.write_text("image,mm_per_pixel,site\na.bmp,0.5,arm\nb.bmp,0.5,leg\n")
    predict(root, "--mm-per-pixel", 0.1)
    assert "scales.csv" in call("measure", root / "masks", "-o", root / "out").out
    assert table(root / "out")["a.bmp"]["mm_per_pixel"] == "0.1"
    assert "scales.csv" in call("export", root / "masks", "--to", "png", "-o", root / "exported").out
    assert "scales.csv" in predict(root, "--mm-per-pixel", scales)
    assert table(root / "masks")["a.bmp"]["mm_per_pixel"] == "0.5"


def test_a_thousand_lesions_keep_their_numbers_when_one_goes(root):
    mask = np.zeros(SHAPE, bool)
    mask[(np.arange(150) % 5 < 4)[:, None] & (np.arange(200) % 5 < 4)] = True
    numbers = []
    for _ in range(2):
        with dermseg.Study(root / "masks") as study:
            study.correct("a.bmp", mask, reviewer="R")
            numbers.append({(row["box_x"], row["box_y"]): row["lesion"] for row in study.case("a.bmp").lesions})
        mask[50:55, 50:55] = False
    assert len(numbers[0]) == 1200
    assert numbers[1] == {place: number for place, number in numbers[0].items() if place != (50, 50)}


def two_lesions(root):
    with dermseg.Study(root / "masks") as study:
        study.correct("a.bmp", box() | box(5, 5, 20, 20), reviewer="R")


def test_added_cells_still_group_the_photos_after_a_rerun(root):
    save_table(root / "masks", [row | {"patient_id": "P1"} for row in rows(root / "masks/lesions.csv")])
    predict(root)
    assert [bool(row.group) for row in find_dataset(root / "masks", include_predicted=True).rows] == [True, True]


@pytest.mark.parametrize("reruns", [0, 1])
def test_measure_gives_each_lesion_its_own_cells(reruns, root):
    two_lesions(root)
    typed = zip(rows(root / "masks/lesions.csv"), ["", "melanoma", "naevus"], strict=True)
    save_table(root / "masks", [row | {"Histology": text} for row, text in typed])
    for _ in range(reruns):
        predict(root)
    call("measure", root / "masks", "-o", root / "out")
    assert [row["histology"] for row in rows(root / "out/lesions.csv")] == ["", "melanoma", "naevus"]


def test_measure_says_who_set_a_scale(root):
    with dermseg.Study(root / "masks") as study:
        study.set_scale("a.bmp", 0.1, reviewer="R")
    call("measure", root / "masks", "-o", root / "out")
    assert [row["scale_by"] for row in rows(root / "out/lesions.csv")] == ["R", ""]


def test_the_rows_keep_their_order_whichever_photos_a_call_names(root):
    predict(root, photos="photos/a.bmp")
    assert list(table(root / "masks")) == ["a.bmp", "b.bmp"]


def test_a_scale_typed_into_the_table_is_not_dropped_in_silence(root):
    predict(root, "--mm-per-pixel", 0.05)
    type_cell(root / "masks", "a.bmp", "mm_per_pixel", "0,1")
    assert "The scale typed into lesions.csv was not taken for 1 photo, such as a.bmp" in predict(root)


def test_a_scale_typed_into_the_table_is_taken_if_the_call_names_the_table(root):
    predict(root, "--mm-per-pixel", 0.05)
    type_cell(root / "masks", "a.bmp", "mm_per_pixel", "0.1")
    assert "not taken" not in predict(root, "--mm-per-pixel", root / "masks/lesions.csv")


def test_a_call_says_where_it_found_no_ruler_and_kept_the_earlier_scale(root):
    predict(root, "--mm-per-pixel", 0.05)
    assert "Found no ruler in 2 photos, such as a.bmp; the earlier scale stays" in predict(root, "--ruler", 1)


def test_an_edit_that_cannot_be_used_is_not_called_corrected(root):
    save(root / "masks/a_segmentation.png", box()[:100])
    assert "corrected" not in call("predict", root / "photos", "-o", root / "masks").out


def test_an_edit_that_cannot_be_used_gets_the_way_back(root):
    save(root / "masks/a_segmentation.png", box()[:100])
    assert "delete the file" in call("predict", root / "photos", "-o", root / "masks").err


def test_predict_does_not_replace_the_table_of_measure(root):
    call("measure", root / "masks", "-o", root / "out")
    before = (root / "out/lesions.csv").read_bytes()
    call("predict", root / "photos", "-o", root / "out")
    assert (root / "out/lesions.csv").read_bytes() == before


@pytest.mark.parametrize("way", ["another program", "another program, unseen", "an array"])
def test_a_lesion_that_an_edit_did_not_touch_stays_however_small_or_cut(way, root):
    tiny, cut = box(5, 5, 3, 3), box(100, 20, 10, 10) | box(100, 35, 10, 10)
    parts = [NumberedLesion(number, Region.of(mask), "drawn") for number, mask in enumerate((box(), tiny, cut), 1)]
    folder = Decisions(root / "masks")
    folder.correct("a.bmp", LesionList(tuple(parts), Region.of(box(height=0)), 3), reviewer="R")
    folder.write_table()
    folder.release()

    edited = box(width=70) | tiny | cut | box(140, 190, 2, 2)
    if way == "an array":
        with dermseg.Study(root / "masks") as study:
            study.correct("a.bmp", edited, reviewer="R")
    else:
        save(root / "masks/a_segmentation.png", edited)
    if way == "another program":
        predict(root)
    call("measure", root / "masks", "-o", root / "out")
    found = [(row["lesion"], row["area"]) for row in rows(root / "out/lesions.csv") if row["image"] == "a.bmp"]
    assert found == [("1", "3500"), ("2", "9"), ("3", "200")]


def accept_and_take_back(folder):
    with dermseg.Study(folder) as study:
        study.accept("a.bmp", reviewer="R")
        study.take_back("a.bmp")
    return table(folder)["a.bmp"]["area"]


def test_an_undo_shows_the_same_one_of_two_merged_predictions_again(root):
    merge(root / "masks", root / "other")
    predict(root, "--threshold", 0.05)
    predict(root, "--threshold", 0.95, out="other")
    merge(root / "other", root / "masks")
    predict(root)
    before = table(root / "masks")["a.bmp"]["area"]
    assert {accept_and_take_back(root / "masks") for _ in range(12)} == {before}


def test_an_undone_decision_in_one_copy_does_not_replace_the_other_copys_new_prediction(root):
    merge(root / "masks", root / "other")
    predict(root, "--threshold", 0.05)
    before = table(root / "masks")["a.bmp"]["area"]
    accept_and_take_back(root / "other")
    merge(root / "other", root / "masks")
    predict(root)
    assert table(root / "masks")["a.bmp"]["area"] == before


def test_a_photo_that_was_unusable_for_a_while_has_the_ruler_of_a_call_in_between(rulers):
    predict(rulers, photos="first")
    with dermseg.Study(rulers / "masks") as study:
        study.mark_unusable(*study.photos, reviewer="R")
    predict(rulers, "--ruler", 1, photos="first")
    with dermseg.Study(rulers / "masks") as study:
        study.reopen(*study.photos)
    assert scale_of(rulers, "first")


def test_a_decision_outlasts_newer_predictions_in_another_copy(root):
    merge(root / "masks", root / "other")
    with dermseg.Study(root / "masks") as study:
        study.accept("a.bmp", reviewer="R")
    before = table(root / "masks")["a.bmp"]
    for threshold in (0.05, 0.95):
        predict(root, "--threshold", threshold, out="other")
    merge(root / "other", root / "masks")
    predict(root)
    assert table(root / "masks")["a.bmp"] == before
