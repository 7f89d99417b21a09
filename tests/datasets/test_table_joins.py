"""How a table's rows reach photos: declared columns, encodings, and which table counts."""

import pytest
from datasets_helpers import sound, touch, write, write_pairs
from helpers import call, rows, save
from hypothesis import given, settings
from hypothesis import strategies as st

from dermseg.datasets.find_dataset import find_dataset
from dermseg.datasets.practice_set import draw
from dermseg.datasets.tables import check_headings, join_table, rows_for, with_table
from dermseg.errors import UsageError
from dermseg.storage.csv_files import read_text

PHOTOS = ["a.jpg", "b.jpg"]


def test_every_row_of_a_table_is_joined_and_the_table_is_named(tmp_path):
    table = write(tmp_path / "visits.csv", "image,lesion_id\nb,1\nb,2\nc,3\na,4")
    notes = []
    joined = join_table(table, PHOTOS, notes)
    assert [(photo, cells["lesion_id"]) for photo, cells in joined] == [("b.jpg", "1"), ("b.jpg", "2"), ("a.jpg", "4")]
    assert notes[0] == "Used the table visits.csv for 2 photos"
    assert notes[1].startswith("Left out 1 row of visits.csv")


def test_declared_columns_take_our_names(tmp_path):
    table = write(tmp_path / "t.csv", "Study 7\nFoto,file,MRN,Subject\na.jpg,b.jpg,P1,x\n,a.jpg,P2,x")
    joined = join_table(table, PHOTOS, [], {"image": "Foto", "patient_id": "MRN"})
    assert joined == [("a.jpg", {"file": "b.jpg", "image": "a.jpg", "patient_id": "P1"})]
    assert "subject" not in join_table(table, PHOTOS, [], {"patient_id": ""})[0][1]


def test_a_misspelt_heading_is_refused_even_beside_the_usual_one(tmp_path):
    table = write(tmp_path / "t.csv", "image,MRN,patient_id\na.jpg,P1,x")
    headings = {"patient_id": "MNR"}
    with pytest.raises(UsageError, match=r"patient_id=MNR.*mrn"):
        check_headings(headings, [cells for _, cells in join_table(table, PHOTOS, [], headings)])


@pytest.mark.parametrize("data", [".", "list.csv"])
def test_declared_columns_hold_for_a_datasets_own_tables(tmp_path, data):
    touch(tmp_path, "images/a.jpg", "masks/a.png")
    write(tmp_path / "list.csv", "image,mask,MRN\nimages/a.jpg,masks/a.png,P1")
    assert find_dataset(tmp_path / data, headings={"patient_id": "MRN"}).rows[0].group == "p1"


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16"])
def test_a_table_as_excel_saves_it(tmp_path, encoding):
    table = tmp_path / "t.csv"
    table.write_bytes("Image;Site\r\nMüller.jpg;Rücken ½\r\n".encode(encoding))
    assert rows_for(table, ["Müller.jpg"])[0]["site"] == "Rücken ½"


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\r")))
def test_utf_8_is_never_taken_for_another_encoding(tmp_path_factory, cell):
    text = f"image,note\na.jpg,→ łopatka {cell}"
    assert read_text(write(tmp_path_factory.getbasetemp() / "utf8.csv", text)) == text


def test_a_trials_arm_is_no_group(tmp_path):
    write_pairs(tmp_path / "data", 4)
    table = write(tmp_path / "t.csv", "image,patient_id,group\n0,p0,control\n1,p1,control\n2,p2,treated\n3,p3,treated")
    notes = []
    joined = with_table(find_dataset(tmp_path / "data").rows, table, notes)
    assert [row.group for row in joined] == ["p0", "p1", "p2", "p3"]
    assert "`group_id`" in notes[-1]
    table.rename(tmp_path / "data/t.csv")
    assert [row.group for row in sound(tmp_path / "data").values()] == ["p0", "p1", "p2", "p3"]
    write(tmp_path / "data/t.csv", "image,patient_id,group_id\n0,p0,family\n1,p1,family")
    assert len({row.group for row in find_dataset(tmp_path / "data").rows[:2]}) == 1


def test_a_table_that_nobody_named_is_named_and_overrides_no_stored_fact(tmp_path):
    save(tmp_path / "data/images/a.png", draw(0, (96, 128))[0])
    write(tmp_path / "data/old.csv", "image,mm_per_pixel,site,age\na.png,0.5,arm,40")
    call("predict", tmp_path / "data/images", "-o", tmp_path / "m", "--mm-per-pixel", 0.1)
    header, line = (tmp_path / "m/lesions.csv").read_text().splitlines()
    write(tmp_path / "m/lesions.csv", f"{header},site\n{line},back\n")
    done = call("measure", tmp_path / "m", "-o", tmp_path / "out")
    (row,) = rows(tmp_path / "out/lesions.csv")
    assert (row["mm_per_pixel"], row["site"], row["age"]) == ("0.1", "back", "40")
    assert "old.csv (beside the photos)" in done.out + done.err


@pytest.mark.parametrize("typed", ["patient\u00a04", "Patient  4", "patient 4\0", "patient \uff14"])
def test_one_patient_typed_in_two_ways_is_one_group(tmp_path, typed):
    write_pairs(tmp_path, 2)
    write(tmp_path / "t.csv", f"image,patient_id\n0,patient 4\n1,{typed}")
    assert {row.group for row in sound(tmp_path).values()} == {"patient 4"}
