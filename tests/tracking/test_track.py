import json
import shutil

import cv2
import numpy as np
import pytest
from helpers import rows as rows_in
from PIL import Image

from dermseg import Study
from dermseg.cli import main
from dermseg.datasets.practice_set import draw, write_practice_set
from dermseg.reports.lesion_strips import SIDE, pattern_of, turn_between
from dermseg.tracking.patients import full_ids
from dermseg.tracking.visit_columns import VisitRow, VisitTable


def photo_with(data, name, *discs, shape=(150, 200)):
    """Each disc is a radius in pixels, or (radius, x)."""
    photo, mask = np.full((*shape, 3), (220, 175, 155), np.uint8), np.zeros(shape, np.uint8)
    for disc in discs:
        radius, x = disc if isinstance(disc, tuple) else (disc, 100)
        for picture, colour in ((photo, (110, 60, 40)), (mask, 255)):
            cv2.circle(picture, (x * 16, 75 * 16), round(radius * 16), colour, -1, shift=4)
    for kind, picture, ending in (("images", photo, ".jpg"), ("masks", mask, "_segmentation.png")):
        (data / kind).mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(data / kind / f"{name}{ending}")


@pytest.fixture
def track(tmp_path):
    """Takes the table's text and each photo's discs, and gives the rows of changes.csv."""

    def run(table, *options, status=0, data=tmp_path / "data", **photos):
        for name, discs in photos.items():
            photo_with(data, name, *(discs if isinstance(discs, list) else [discs]))
        (tmp_path / "visits.csv").write_text(table.replace(" | ", "\n"), "utf-8")
        words = ["track", data, "-o", tmp_path / "out", "--table", tmp_path / "visits.csv", *options]
        assert main(list(map(str, words))) == status
        return rows_in(tmp_path / "out/changes.csv") if (tmp_path / "out/changes.csv").exists() else None

    return run


@pytest.fixture(scope="module")
def visits(tmp_path_factory):
    folder = tmp_path_factory.mktemp("visits")
    write_practice_set(folder / "data", 8, visits=True)
    assert main(["predict", str(folder / "data/images"), "-o", str(folder / "masks"), "--ruler", "1"]) == 0
    return folder


SCALE = "--mm-per-pixel", 0.1
TWO = "image,lesion_id,visit | a,m,1 | b,m,2"


def test_successive_visits_and_first_to_last(track):
    table = "image,lesion_id,date | c,m 1,1 Jan 2024 | a,m\xa01,2020-01-01 | b,M 1,2022-01-01"
    rows = track(table, *SCALE, a=30, b=33, c=45)
    assert [(row["image_before"], row["image_after"], row["pair"], row["change"]) for row in rows] == [
        ("images/a.jpg", "images/b.jpg", "successive", "within error"),
        ("images/b.jpg", "images/c.jpg", "successive", "larger"),
        ("images/a.jpg", "images/c.jpg", "first to last", "larger"),
    ]
    names = "diameter_mm_before", "diameter_mm_after", "area_ratio", "years", "diameter_mm_per_year"
    assert [float(rows[2][name]) for name in names] == pytest.approx([6.1, 9.1, 2.25, 4, 0.75], rel=0.03)


@pytest.mark.parametrize(
    ("area_ratio", "change"), [(1.52, "larger"), (1.42, "within error"), (1 / 1.42, "within error"), (0.65, "smaller")]
)
def test_the_default_error(track, area_ratio, change):
    assert track(TWO, *SCALE, a=50, b=50 * area_ratio**0.5)[0]["change"] == change


def test_a_poor_first_photo_does_not_hide_slow_growth(track):
    rows = track(f"{TWO} | c,m,3 | d,m,4", *SCALE, a=[], b=30, c=34, d=38)
    assert [row["change"] for row in rows[:4]] == ["not comparable", "within error", "within error", "not comparable"]
    assert [(row["image_before"], row["change"]) for row in rows[4:]] == [("images/b.jpg", "larger")]


def test_millimetres_are_compared_and_never_pixels(track):
    table = "image,lesion_id,visit,mm_per_pixel | a,m,V1,0.2 | b,m,V2,0.1 | c,m,V10,"
    same, unscaled, _ = track(table, a=25, b=50, c=60)
    assert same["change"] == "within error"
    assert (unscaled["change"], unscaled["reason"]) == ("not comparable", "images/c.jpg: the photo has no scale")
    assert unscaled["area_ratio"] == unscaled["diameter_mm_after"] == ""


@pytest.mark.parametrize(
    ("discs", "scale", "reason"),
    [
        ([], 0.1, "is empty"),
        ([(40, 20)], 0.1, "photo's edge"),
        ([(20, 50), (25, 150)], 0.1, "several"),
        (60, 1, "check the scale"),
    ],
)
def test_a_doubtful_mask_is_not_compared(track, discs, scale, reason):
    [row] = track(TWO, "--mm-per-pixel", scale, a=20, b=discs)
    assert row["change"] == "not comparable" and reason in row["reason"]


@pytest.mark.parametrize(
    "table",
    [
        "image,lesion_id,visit,lesion | a,left,1,2 | a,right,1,1 | b,left,2,1 | b,right,2,2",
        "image,lesion_id,visit,x,y | a,left,1,50,75 | a,right,1,150,75 | b,left,2,55,70 | b,right,2,150,75",
    ],
)
def test_the_table_says_which_lesion(track, table):
    rows = track(table, *SCALE, a=[(20, 50), (25, 150)], b=[(35, 50), (25, 150)])
    assert {row["lesion_id"]: row["change"] for row in rows} == {"left": "larger", "right": "within error"}


def test_a_dataset_may_hold_the_table_of_its_several_lesions(track, tmp_path):
    table = "image,lesion_id,visit,lesion | a,left,1,2 | a,right,1,1 | b,left,2,1 | b,right,2,2"
    rows = track(table, *SCALE, a=[(20, 50), (25, 150)], b=[(35, 50), (25, 150)])
    shutil.copy(tmp_path / "visits.csv", tmp_path / "data")
    assert track(table, *SCALE) == rows
    assert main(["track", str(tmp_path / "data"), "-o", str(tmp_path / "own"), *map(str, SCALE)]) == 0
    assert rows_in(tmp_path / "own/changes.csv") == rows


def test_two_patients_first_lesions_are_two_lesions(track):
    table = "image,patient_id,lesion_id,visit | a,p,1,1 | b,p,1,2 | c,q,1,1 | d,q,1,2"
    rows = track(table, *SCALE, a=20, b=20, c=40, d=40)
    assert [(row["lesion_id"], row["change"]) for row in rows] == [("p/1", "within error"), ("q/1", "within error")]


@pytest.mark.parametrize(("repeats", "change"), [(1, "within error"), (5, "larger")])
def test_repeats_from_one_day_set_the_error(track, tmp_path, repeats, change):
    photos = {f"r{at}": 40 + 0.3 * at for at in range(repeats + 1)}
    table = "image,lesion_id,date | a,m,2020-01-01 | b,m,2021-01-01" + "".join(f" | {n},r,2020-05-05" for n in photos)
    assert [row["change"] for row in track(table, *SCALE, a=40, b=46, **photos)] == [change]
    assert json.loads((tmp_path / "out/summary.json").read_text())["error"]["repeats"] == (repeats > 1) * repeats


def test_copies_of_a_photo_do_not_lower_the_error(track):
    photos = dict.fromkeys("pqrstu", 40)
    assert (
        track(TWO + "".join(f" | {n},r,1" for n in photos), *SCALE, a=40, b=46, **photos)[0]["change"] == "within error"
    )


def test_one_poor_repeat_raises_the_error_and_is_named(track, capsys):
    assert track(f"{TWO} | c,r,1 | d,r,1", *SCALE, a=40, b=49, c=40, d=51)[0]["change"] == "within error"
    assert "images/c.jpg and images/d.jpg" in capsys.readouterr().out


@pytest.mark.parametrize("good_repeats", [0, 4])
def test_a_date_that_was_copied_down_hides_no_growth(track, capsys, good_repeats):
    repeats = {f"r{at}": 40 + 0.3 * at for at in range(good_repeats + 1)}
    table = f"{TWO} | e,n,1 | c,n,2 | d,n,2" + "".join(f" | {name},r,1" for name in repeats)
    rows = track(table, *SCALE, a=40, b=52, c=30, d=42, e=42, **repeats)
    assert {row["lesion_id"]: row["change"] for row in rows} == {"m": "larger", "n": "not comparable"}
    assert "images/c.jpg and images/d.jpg" in capsys.readouterr().out


def test_a_few_repeats_within_the_default_do_not_raise_the_error(track):
    table = f"{TWO} | c,r,1 | d,r,1 | e,r,1 | f,r,1"
    assert track(table, *SCALE, a=40, b=50, c=40, d=41, e=46, f=42)[0]["change"] == "larger"


@pytest.mark.parametrize(
    ("table", "heading"),
    [
        ("image,MRN,lesion_id,visit | a,P1,1,1 | b,P1,1,2 | c,P2,1,1 | d,P2,1,2", "MRN"),
        ("image,record_id,lesion_id,date | a,101,1,2023-01-15 | b,102,1,2023-04-20", "record_id"),
        ("image,Name,lesion_id,visit | a,Ann Lee,A,1 | b,Ann Lee,A,2 | c,Bo Ek,A,3", "Name"),
        ("image,Study No,lesion_id,visit | a,S-1,L1,1 | b,S-1,L1,2 | c,S-2,L1,3", "Study No"),
        ("image,who,lesion_id,visit | a,Ann,left arm,1 | b,Ann,left arm,2 | c,Bo,left arm,1 | d,Bo,left arm,2", "who"),
        ("image,MRN,lesion_id,visit | a,P1,1,1 | b,,1,2 | c,P2,1,3 | d,,1,4", "MRN"),
    ],
)
def test_a_column_that_may_tell_patients_apart_must_be_declared(track, capsys, table, heading):
    assert track(table, *SCALE, status=2, a=20, b=30, c=40, d=40) is None
    assert f"patient_id={heading}" in capsys.readouterr().err


@pytest.mark.parametrize(
    "table",
    [
        "image,lesion_id,visit,camera | a,mole_1,1,Canon | b,mole_1,2,Nikon",
        "image,lesion_id,visit,stated_mm | a,M7,1,6 | b,M7,2,9",
        "image,lesion_id,visit,record_id | a,IL_004512,1,101 | b,IL_004512,2,102",
        "image,lesion_id,visit,site,size,note | a,1,1,arm,5.5,itches | b,1,2,Arm,6.5,",
    ],
)
def test_other_columns_raise_no_question(track, table):
    assert [row["change"] for row in track(table, *SCALE, a=30, b=45)] == ["larger"]


def test_a_series_that_turns_from_wide_views_to_close_ups_is_one_patients(track):
    table = "image,lesion_id,visit,view | a,M7,1,wide | b,M7,2,wide | c,M7,3,close | d,M7,4,close"
    assert len(track(table, *SCALE, a=30, b=30, c=30, d=30)) == 4


@pytest.mark.parametrize(
    ("heading", "times"), [("visit", "1 2 1 2"), ("date", "2021-01-01 2022-01-01 2021-02-01 2022-02-01")]
)
def test_two_clinics_may_each_have_a_patient_1(track, capsys, heading, times):
    lines = map(",".join, zip("abcd", ["Oslo,1,1"] * 2 + ["Rome,1,1"] * 2, times.split(), strict=True))
    table = " | ".join([f"image,Centre,patient_id,lesion_id,{heading}", *lines])
    assert track(table, *SCALE, status=2, a=20, b=20, c=40, d=40) is None
    assert "under Centre" in capsys.readouterr().err
    assert track(table, *SCALE, "--column", "patient_id=patient_id")


def test_a_new_camera_or_a_second_photographer_is_no_second_patient(track):
    table = "image,camera,by,patient_id,lesion_id,visit | a,X,A,1,1,1 | b,X,A,1,1,2 | c,Y,A,1,1,3 | d,Y,A,1,1,4"
    assert len(track(f"{table} | e,Y,B,1,1,4", *SCALE, a=30, b=30, c=30, d=30, e=30)) == 4


def test_a_scale_for_all_photos_says_whose_scales_it_replaced(track, capsys):
    track("image,lesion_id,visit,mm_per_pixel | a,m,1,0.2 | b,m,2,0.1", *SCALE, a=25, b=50)
    assert "replaced the scale of 1 photo: images/a.jpg" in capsys.readouterr().out


def test_column_says_which_heading_is_which(track):
    table = "MRN,wound,pic,day,visit_date | P1,1,a,0,x | P1,1,b,30,x | P2,1,c,0,x | P2,1,d,30,x"
    declared = "patient_id=mrn", "lesion_id=Wound", "image=pic", "visit=day", "date="
    options = [word for one in declared for word in ("--column", one)]
    rows = track(table, *SCALE, *options, a=20, b=30, c=40, d=40)
    assert {row["lesion_id"]: row["change"] for row in rows} == {"P1/1": "larger", "P2/1": "within error"}


def test_column_can_say_that_there_are_no_patients(track):
    table = "image,lesion_id,visit,camera | a,1,1,Canon | b,1,2,Nikon"
    assert track(table, *SCALE, "--column", "patient_id=", a=30, b=45)[0]["change"] == "larger"


def test_a_table_that_nobody_named_does_not_say_which_lesion_or_when(track, tmp_path, capsys):
    photo_with(tmp_path / "data", "a", 30)
    (tmp_path / "data/old.csv").write_text("image,lesion_id,date\na,x,2024-01-01\nb,y,2020-01-01\n")
    assert track(TWO, *SCALE, b=45)[0]["change"] == "larger"
    assert "Used the table visits.csv" in capsys.readouterr().out


def test_the_column_of_photos_is_not_taken_for_patients():
    rows = [VisitRow(f"{name}.jpg", {"pic": f"{name}.jpg", "lesion_id": "1", "visit": name}) for name in "12"]
    without_a_mask = VisitRow("3.jpg", {})
    assert full_ids(VisitTable([without_a_mask, *rows], []), {}) == ["", "1", "1"]


def test_the_advice_on_a_missing_scale_keeps_the_other_scales(track, capsys):
    track("image,lesion_id,visit,mm_per_pixel | a,m,1,0.2 | b,m,2,", a=25, b=50)
    assert "--mm-per-pixel" not in capsys.readouterr().out


@pytest.mark.parametrize(
    ("table", "status", "message"),
    [
        ("image,lesion_id,date | a,m,04/03/2021 | b,m,05/06/2022", 1, "ambiguous"),
        ("image,lesion_id,visit", 1, "has no rows"),
        ("image,lesion_id | a,m | b,m", 2, "--column"),
        ("image,lesion_id,visit | a,m,first | b,m,2", 1, "'first'"),
        ("image,lesion_id,visit | a,m,1 | a,m,2", 1, "two different rows"),
        ("image,lesion_id,visit,mm_per_pixel | a,m,1,0.1 | a,n,1,0.2", 1, "two values of mm_per_pixel"),
        ("image,lesion_id,visit,mm_per_pixel | a,m,1,small", 1, "visits.csv: the mm_per_pixel"),
        ("image,lesion_id,visit | x,m,1 | y,m,2", 1, "names none of these photos"),
    ],
)
def test_a_faulty_table_is_named(track, capsys, table, status, message):
    assert track(table, *SCALE, status=status, a=20, b=20) is None
    assert message in capsys.readouterr().err


def test_a_damaged_photo_stops_no_other(track, tmp_path):
    photo_with(tmp_path / "data", "c", 30)
    (tmp_path / "data/images/c.jpg").write_bytes(b"\xff\xd8\xff broken")
    rows = track(f"{TWO} | c,m,3", *SCALE, status=1, a=20, b=30)
    assert [row["change"] for row in rows] == ["larger", "not comparable", "not comparable"]
    assert str(tmp_path) not in (tmp_path / "out/report.html").read_text("utf-8")


def test_a_dataset_with_rulers_and_its_own_table(visits, tmp_path):
    assert main(["track", str(visits / "data"), "-o", str(tmp_path), "--ruler", "1"]) == 0
    ratios = [float(row["diameter_ratio"]) for row in rows_in(tmp_path / "changes.csv")]
    assert ratios == pytest.approx([1.17] * 3 + [1.17**3] + [1] * 4, rel=0.02)


def test_a_file_beside_the_photos_gives_an_output_folder_no_scale(visits, track, tmp_path, capsys):
    photos = shutil.copytree(visits / "data/images", tmp_path / "clinic/images")
    (tmp_path / "clinic/old.csv").write_text("image,mm_per_pixel\npractice_000.jpg,0.05\npractice_001.jpg,0.1\n")
    assert main(["predict", str(photos), "-o", str(tmp_path / "masks")]) == 0
    table = "image,lesion_id,visit | practice_000,m,1 | practice_001,m,2"
    [row] = track(table, "--include-predicted", data=tmp_path / "masks")
    assert "the photo has no scale" in row["reason"]
    assert "old.csv" not in capsys.readouterr().out


@pytest.mark.parametrize(("file", "is_scaled"), [("old.csv", False), ("visits.csv", True)])
def test_without_table_only_the_table_of_visits_gives_an_output_folder_scales(visits, tmp_path, file, is_scaled):
    photos = shutil.copytree(visits / "data/images", tmp_path / "clinic/images")
    table = "image,lesion_id,visit\npractice_000.jpg,m,1\npractice_001.jpg,m,2\n"
    (tmp_path / "clinic/visits.csv").write_text(table)
    scales = "image,mm_per_pixel\npractice_000.jpg,0.05\npractice_001.jpg,0.05\n"
    both = table.replace("visit", "visit,mm_per_pixel").replace(",1\n", ",1,0.05\n").replace(",2\n", ",2,0.05\n")
    (tmp_path / "clinic" / file).write_text(both if is_scaled else scales)
    assert main(["predict", str(photos), "-o", str(tmp_path / "masks")]) == 0
    assert main(["track", str(tmp_path / "masks"), "-o", str(tmp_path / "out"), "--include-predicted"]) == 0
    assert bool(rows_in(tmp_path / "out/sizes.csv")[0]["mm_per_pixel"]) == is_scaled


def test_unreviewed_masks_count_only_when_asked(visits, track, tmp_path, capsys):
    table, masks = (visits / "data/visits.csv").read_text(), shutil.copytree(visits / "masks", visits / "reviewed")
    assert track(table, data=masks, status=1) is None
    assert "--include-predicted" in capsys.readouterr().err
    assert [row["change"] for row in track(table, "--include-predicted", data=masks)][3::4] == [
        "larger",
        "within error",
    ]
    with Study(masks) as study:
        study.accept("practice_000.jpg", reviewer="A")
        study.mark_unusable("practice_002.jpg", reviewer="A")
        study.accept("practice_003.jpg", reviewer="A")
    rows = track(table, data=masks)
    assert [row["reason"].partition(": ")[2] for row in rows[:4:2]] == [
        "nobody has reviewed its mask",
        "the photo was marked unusable",
    ]
    assert rows[3]["change"] == "larger"


def close_up(photo, mask, turn):
    centre = np.argwhere(mask).mean(0)[::-1]
    matrix = cv2.getRotationMatrix2D(centre, turn, 0.5)
    matrix[:, 2] += SIDE / 2 - centre
    return pattern_of(*(cv2.warpAffine(one, matrix, (SIDE, SIDE)) for one in (photo, mask * np.uint8(255))))


@pytest.mark.parametrize("turn", [25, 130, 290])
def test_a_turned_photo_is_turned_back(turn):
    assert turn_between(close_up(*draw(3), turn), close_up(*draw(3), 0)) == turn


@pytest.mark.parametrize("axes", [(100, 100), (130, 70)])
def test_a_plain_disc_or_oval_is_not_turned(axes):
    mask = cv2.ellipse(np.zeros((450, 600), np.uint8), (300, 225), axes, 0, 0, 360, 1, -1)
    photo = np.dstack([200 - 120 * mask] * 3)
    assert turn_between(close_up(photo, mask, 50), close_up(photo, mask, 0)) is None


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("image,lesion_id,visit | a,m,week 6 | b,m,month 3", "'month' and 'week'"),
        ("image,lesion_id,visit | a,m,Nov 2020 | b,m,Mar 2020", "'Nov 2020'"),
        ("image,lesion_id,visit | a,m,Day-7 | b,m,Day 0", "'Day-7'"),
        ("image,lesion_id,visit | a,m,D-14 | b,m,D-7", "'D-14'"),
        ("image,lesion_id,visit | a,m,Week \u2013 2 | b,m,Week 1", "minus sign"),
        ("image,lesion_id,visit | a,m,11.2021 | b,m,03.2022", "'11.2021'"),
        ("image,lesion_id,visit | a,m,1.9 | b,m,1.10", "'1.9'"),
        ("image,lesion_id,visit | a,m,112021 | b,m,32022", "'112021'"),
        ("image,lesion_id,visit | a,m,1121 | b,m,0322", "'0322'"),
        ("image,lesion_id,visit | a,m,2021-03-04 | b,m,2022-03-04", "--column date="),
        ("image,lesion_id,visit_id | a,m,907 | b,m,113", "--column visit=visit_id"),
        ("image,lesion_id,date | a,m,21/11/25 | b,m,22/03/14", "ambiguous"),
        ("image,lesion_id,visit,date | a,m,1,2022-01-01 | b,m,2,2021-01-01", "the dates say the opposite"),
        ("image,lesion_id,visit,date | a,m,1,2022-01-01 | b,m,2,2021-01-01 | c,m,3,", "the dates say the opposite"),
        ("image,lesion_id,visit,date | a,m,1,2021-01-01 | b,m,2,2021-01-01", "have the same date"),
        ("image,lesion_id,visit,years_since_first | a,m,1,2 | b,m,2,0", "years_since_first says the opposite"),
        ("image,lesion_id,date | a,m,2021-01-01 | b,m,1900-01-01", "1900-01-01"),
        ("image,lesion_id,date | a,m,2021-01-01 | b,m,1970-01-01", "1970-01-01"),
        ("image,patient_id,lesion_id,visit | a,P,1,1 | b,Q,1,1 | c,,1,2", "images/c.jpg has no patient_id"),
        ("image,lesion_id,date | a,m,2021-01-01 | b,m,0222-01-01", "0222"),
        ("image,lesion_id,date | a,m,2201-01-01 | b,m,2022-01-01", "2201"),
    ],
)
def test_a_table_that_leaves_the_order_or_the_lesion_in_doubt_is_an_error(track, capsys, table, words):
    assert track(table, *SCALE, status=1, a=30, b=45, c=45) is None
    assert words in capsys.readouterr().err


@pytest.mark.parametrize(
    "table",
    [
        "image,lesion_id,visit | a,m,Day -7 | b,m,day 1",
        "image,lesion_id,visit | a,m,V-1 | b,m,visit 2",
        "image,lesion_id,visit | a,m,Visit-1 | b,m,Visit-2",
        "image,lesion_id,visit | a,m,Day \u22127 | b,m,Day +1",
        "image,lesion_id,visit | a,m,1st | b,m,2nd",
        "image,lesion_id,visit | a,m,1 month | b,m,6 months",
        "image,lesion_id,visit | a,m,year 0.25 | b,m,year 1",
        "image,lesion_id,visit | a,7,1.0 | b,7.0,1.5",
        "image,lesion_id,visit | a,m,20211104 | b,m,20220304",
        "image,lesion_id,visit,date | a,m,Day-7,2021-02-15 | b,m,Day 0,2021-02-22",
        "image,lesion_id,date | a,m,14.01.23 | b,m,13.02.23",
        "image,lesion_id,visit,date | a,m,week 6,2021-02-15 | b,m,month 3,2021-04-01",
        "image,lesion_id,visit_id,date | a,m,907,2021-02-15 | b,m,113,2021-04-01",
    ],
)
def test_visits_as_trials_name_them(track, table):
    assert [row["change"] for row in track(table, *SCALE, a=30, b=45)] == ["larger"]
