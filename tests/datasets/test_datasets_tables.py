import json

import pytest
from datasets_helpers import problem, sound, touch, write
from hypothesis import given
from hypothesis import strategies as st

from dermseg import DermsegError
from dermseg.datasets.find_dataset import find_pairs
from dermseg.datasets.photo_names import NameIndex
from dermseg.datasets.tables import rows_for
from dermseg.storage.csv_files import read_table

PH2 = """||   Name || Histological Diagnosis || Clinical Diagnosis || Asymmetry | Streaks ||    Colors ||
||      A ||        Lentigo Maligna ||                  2 ||         2 |       A ||   3  4  5 ||
||      B ||                        ||                  0 ||         0 |       A ||         4 ||

Legend, for the columns:
    0 - one kind;
"""


def pairs_named(folder, *names):
    return touch(folder, *(f"{name}{ending}" for name in names for ending in (".jpg", "_mask.png")))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "image,mask,split,class,group\nimages/0.png,masks/0.png,train,x,g\nimages/1.png,masks/1.png,val,,\n"),
        (
            "a.csv",
            "\ufeffMy study\r\n\r\nImage;Mask;SPLIT;Class;Group\r\n;;;;\r\n"
            "images\\0.png; masks/0.png;Train;x;g\r\nimages/1.png;masks/1.png;Validation\r\n",
        ),
        (
            "a.json",
            json.dumps(
                {
                    "training": [{"image": "images/0.png", "label": "masks/0.png", "class": "x", "group": "g"}],
                    "validation": [{"image": "images/1.png", "label": "masks/1.png"}],
                    "test": ["images/2.png"],
                }
            ),
        ),
    ],
)
def test_tables_and_datalists(name, text, tmp_path):
    (tmp_path / name).write_bytes(text.encode())
    pairs, problems = find_pairs(tmp_path / name)
    assert not problems
    assert [(p.image, p.mask, p.split, p.diagnosis, p.group) for p in pairs] == [
        (tmp_path / "images/0.png", tmp_path / "masks/0.png", "train", "x", "g"),
        (tmp_path / "images/1.png", tmp_path / "masks/1.png", "validation", None, None),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "image_id,melanoma,seborrheic_keratosis\nA,1.0,0.0\nB,0.0,0.0",
        "Image_ID;Melanoma;Seborrheic Keratosis\nA;1,0;0,0\n\nB;0;0",
        "\ufeffName,Clinical Diagnosis,Asymmetry\nA,2,0\nB,1,0",
        "image,class\nA.jpg,melanoma\nb,nevus",
    ],
)
def test_class_tables(text, tmp_path):
    (tmp_path / "a.csv").write_bytes(text.encode())
    assert [row["class"] for row in rows_for(tmp_path / "a.csv", ["a.png", "b_mask.png"])] == ["melanoma", "nevus"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"image,class\na,\x81", "UTF-8"), (b"image,class\na,x\na,y", "two classes"), (b"a,b", "no header")],
)
def test_unusable_tables_name_the_cause(content, cause, tmp_path):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(DermsegError, match=cause):
        rows_for(tmp_path / "a.csv", ["a"])


def test_a_class_has_one_spelling(tmp_path):
    (tmp_path / "a.csv").write_bytes("image,mask,class,group\na,b,k\u00e9,G\nc,d,KE\u0301,g".encode())
    assert {(pair.diagnosis, pair.group) for pair in find_pairs(tmp_path / "a.csv")[0]} == {("k\u00e9", "g")}


@pytest.mark.parametrize(
    ("file", "text", "expected"),
    [
        ("PH2_dataset.txt", PH2, ["melanoma", "nevus"]),
        (
            "m.csv",
            "isic_id,diagnosis_1,diagnosis_2,diagnosis_3,diagnosis_4\na,Benign,M,Nevus,Blue\nb,Benign,,,",
            ["Nevus", "Benign"],
        ),
        ("m.csv", "image,age,MEL,NV,UNK\na,50,1.0,0.0,0.0\nb,1,0.0,1.0,0.0", ["mel", "nv"]),
        ("m.csv", "image,melanoma,seborrheic_keratosis,nevus\na,0,0,1\nb,1,0,0", ["nevus", "melanoma"]),
        ("m.csv", "image,MEL,NV\n,0/1,0/1\na,1,0\nb,0,1\nc,0,1\nTotal,1,2", ["mel", "nv"]),
        ("m.csv", "Bild,class\na,x\nb,y", ["x", "y"]),
        ("README.txt", "The columns are\nimage, class\nand more", [None, None]),
        ("m.tsv", "filename\tlabel\na.jpg\tx\nb.jpg\ty", ["x", "y"]),
        ("m.csv", "image,label\na.jpg,a_mask.png\nb.jpg,b_mask.png", [None, None]),
        ("m.csv", "image,hair,ruler\na,1,1\nb,0,1", [None, None]),
    ],
)
def test_classes_in_a_folder(file, text, expected, tmp_path):
    write(pairs_named(tmp_path, "a", "b") / file, text)
    assert [pair.diagnosis for pair in sound(tmp_path).values()] == expected


@pytest.mark.parametrize("cells", [("benign", "malignant"), ("0.0", "1.0"), (' "Benign"', "malignant,")])
def test_isic_2016_has_no_header(cells, tmp_path):
    write(pairs_named(tmp_path, "ISIC_1", "ISIC_2") / "t.csv", "ISIC_1,{}\r\nISIC_2,{}\r\n".format(*cells))
    assert [pair.diagnosis for pair in sound(tmp_path).values()] == ["benign", "malignant"]


@pytest.mark.parametrize(
    "header",
    [
        "filename,group",
        "file,lesion_id",
        "image_name,patient_id",
        "Photo ID;Patient",
        "id,subject",
        "Picture name,Patient-ID",
        "FileName,SubjectID",
        "image.name,patient.id",
        "image,Patient No.",
        "image,Patient #",
        "image,patient_code",
    ],
)
def test_groups(header, tmp_path):
    gap = ";" if ";" in header else ","
    write(pairs_named(tmp_path, "a", "b", "c") / "t.csv", f"{header}\na.jpg{gap}P1\nB{gap}p1\nc{gap}NA")
    assert [pair.group for pair in sound(tmp_path).values()] == ["p1", "p1", None]


def test_a_patient_outranks_a_lesion_from_another_table(tmp_path):
    write(pairs_named(tmp_path, "a") / "1.csv", "image,lesion_id,site\na,L,back")
    write(tmp_path / "2.csv", "image,patient_id\na,P")
    pair = sound(tmp_path)["a.jpg"]
    assert pair.group == "p" and pair.columns["site"] == "back"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("image,group\nx.jpg,1", "names none of these photos"),
        ("image,group\na,1\na,2", "two values of group"),
        ("image,split\na,development", "not train, validation or test"),
        ("image,set\na,train\nb,unseen", "not train, validation or test"),
        ("patient_id,split\n1,test", "no column of photos' names"),
        ("image,class,patient\na,nevus, atypical,1", "more cells than the header"),
        ('"image","class"\n"1","a","nevus"', "more cells than the header"),
    ],
)
def test_a_table_that_cannot_be_applied_is_an_error(text, cause, tmp_path):
    write(pairs_named(tmp_path, "a") / "t.csv", text)
    assert cause in problem(tmp_path)


@pytest.mark.parametrize(
    "tables",
    [
        {"train/t.csv": "image,class\n0.jpg,nevus", "test/t.csv": "image,class\n0.jpg,melanoma"},
        {"train.csv": "image,class\n0.jpg,nevus", "test_labels.csv": "image,class\n0.jpg,melanoma"},
        {"t.csv": "image,class\ntrain/0.jpg,nevus\ntest\\0.jpg,melanoma"},
        {"t.csv": "image,split,class\n0,Training,nevus\n0,test,melanoma"},
    ],
)
def test_namesakes_in_two_splits_keep_their_own_class(tables, tmp_path):
    pairs_named(tmp_path, "train/images/0", "test/images/0")
    for name, text in tables.items():
        write(tmp_path / name, text)
    assert {pair.split: pair.diagnosis for pair in sound(tmp_path).values()} == {"train": "nevus", "test": "melanoma"}


@pytest.mark.parametrize("rows", ["pat0/IMG_1.jpg,pat0\nD:\\x\\pat1\\IMG_1.jpg,pat1", "IMG_1,pat0\nIMG_1,pat1"])
def test_namesakes_of_two_patients_keep_their_own_group(rows, tmp_path):
    write(pairs_named(tmp_path, "pat0/IMG_1", "pat1/IMG_1") / "t.csv", f"image,group\n{rows}")
    assert [pair.group for pair in sound(tmp_path).values()] == ["pat0", "pat1"]


def test_a_name_that_fits_two_photos_is_an_error(tmp_path):
    write(pairs_named(tmp_path, "train/0", "test/0") / "t.csv", "image,class\n0.jpg,nevus")
    assert "could be test/0.jpg, train/0.jpg" in problem(tmp_path)


@pytest.mark.parametrize(
    "lists",
    [
        {"train.txt": "a b.jpg\n", "test.txt": "\ufeffc.jpg\r\n\r\n"},
        {
            "ImageSets/Segmentation/train.txt": "a b",
            "ImageSets/Segmentation/test.txt": "c",
            "ImageSets/Main/val.txt": "c",
        },
        {"splits/train_list.txt": "./a b.jpg", "splits/test_list.txt": "c.jpg c_mask.png"},
        {"train.csv": "image\na b.jpg", "test.csv": "image,mask\nc.jpg,c_mask.png"},
        {"t.csv": "image,subset\na b,train\nc,test"},
        {"t.csv": "image,phase\na b,Training\nc,hold-out"},
        {"t.csv": "id,group\na b,train\nc,test"},
        {"isic_train.txt": "a b", "my test cases.txt": "c", "test_log.txt": "c 0.93", "val_fold1.txt": "a b"},
        {"train.lst": "a b.jpg", "test.json": ["c.jpg"]},
        {"splits.json": {"Train": ["a b.jpg"], "test_ids": ["c"]}},
        {"splits.json": {"train": ["a b.jpg"], "test": [{"image": "c.jpg"}]}},
    ],
)
def test_split_lists(lists, tmp_path):
    pairs_named(tmp_path, "a b", "c")
    for name, text in lists.items():
        write(tmp_path / name, text)
    assert [(pair.split, pair.group) for pair in sound(tmp_path).values()] == [("train", None), ("test", None)]


@pytest.mark.parametrize("names", [("trainx", "testx"), ("TRAINimages", "TESTimages"), ("train", "held_out")])
def test_other_names_of_split_folders(names, tmp_path):
    pairs_named(tmp_path, *(f"{name}/a" for name in names))
    assert [sound(tmp_path)[f"{name}/a.jpg"].split for name in names] == ["train", "test"]


def test_a_folder_above_all_the_photos_is_no_split(tmp_path):
    table = write(tmp_path / "test run/list.csv", "image,mask\ntrain/a.jpg,a.png\nextra/b.jpg,b.png")
    assert [pair.split for pair in sound(table).values()] == ["train", None]


@pytest.mark.parametrize("text", ["photo id,checked\na,Y", "image,checked,note\na,yes,"])
def test_a_column_checked_vouches_and_is_no_class(text, tmp_path):
    (pair,) = sound(write(pairs_named(tmp_path, "a") / "t.csv", text).parent).values()
    assert pair.is_vouched_for and not pair.diagnosis


@pytest.mark.parametrize("mask", ["masks/mask_a.png", "images/Mask-a.png", "images/gt_a.png"])
def test_a_masks_name_may_begin_with_its_kind(mask, tmp_path):
    assert sound(touch(tmp_path, "images/a.jpg", mask))["images/a.jpg"].mask == tmp_path / mask


@pytest.mark.parametrize(
    ("name", "lists", "cause"),
    [
        ("a", {"train.txt": "a", "test.txt": "a"}, "two values of split"),
        ("a", {"test.txt": "b"}, "names none"),
    ],
)
def test_split_lists_that_cannot_hold(name, lists, cause, tmp_path):
    pairs_named(tmp_path, name)
    for file, text in lists.items():
        write(tmp_path / file, text)
    assert cause in problem(tmp_path)


@pytest.mark.parametrize(
    ("file", "content", "annotators"),
    [
        ("a.csv", "image,mask,annotator\na.jpg,1.png,anna\na.jpg,2.png,ben", ("anna", "ben")),
        ("a.csv", "image,mask\na.jpg,anna/a.png\n./a.jpg,ben/a.png", ("anna", "ben")),
        ("a.csv", "image_path,mask_rater1,mask_rater2\na.jpg,1.png,2.png", ("rater1", "rater2")),
        ("a.json", [{"image": "a.jpg", "label": ["1.png", "2.png"]}], ("rater1", "rater2")),
    ],
)
def test_a_list_with_several_annotators(file, content, annotators, tmp_path):
    pair = sound(write(tmp_path / file, content))["a.jpg"]
    assert pair.annotators == annotators and len(set(pair.masks)) == 2


def test_a_list_takes_photos_out_of_training_but_puts_none_back(tmp_path):
    write(pairs_named(tmp_path, "train/a", "test/b") / "val.txt", "a")
    write(tmp_path / "train.txt", "b")
    assert [pair.split for pair in sound(tmp_path).values()] == ["test", "validation"]


def test_names_and_groups_that_a_spreadsheet_took_for_numbers(tmp_path):
    write(pairs_named(tmp_path, "007", "010") / "t.csv", "image,group\n7,3\n10.0,3.0")
    assert [pair.group for pair in sound(tmp_path).values()] == ["3", "3"]


def test_a_list_from_macos_finds_its_accented_files(tmp_path):
    write(pairs_named(tmp_path, "\u00e9") / "a.csv", "image,mask\ne\u0301.jpg,e\u0301_mask.png")
    assert all(pair.image.exists() and pair.mask.exists() for pair in sound(tmp_path / "a.csv").values())


def test_a_repeated_row_is_no_second_annotator(tmp_path):
    assert "twice" in problem(write(tmp_path / "a.csv", "image,mask\na.jpg,a.png\na.jpg,a.png"))


def test_a_list_without_splits_has_those_of_its_folders(tmp_path):
    rows = "".join(f"\n{tmp_path}/{split}/a.jpg,{split}.png" for split in ("train", "test"))
    pairs = sound(write(tmp_path / "a.csv", f"image,mask{rows}"))
    assert {name: pair.split for name, pair in pairs.items()} == {"train/a.jpg": "train", "test/a.jpg": "test"}


def test_rows_must_agree_on_a_column_that_the_caller_needs(tmp_path):
    with pytest.raises(DermsegError, match="two values of mm_per_pixel"):
        rows_for(write(tmp_path / "a.csv", "image,mm_per_pixel\na,1\na,2"), ["a.jpg"], ["mm_per_pixel"])


FOLDERS = st.tuples(
    *(st.sampled_from(names) for names in (("", "train/", "test/"), ("", "s1/", "s2/"), ("", "p1/", "p2/")))
)


@given(st.sets(st.tuples(FOLDERS, st.sampled_from(["1", "2", "1_lesion"])), min_size=1))
def test_each_mask_finds_the_photo_in_its_own_folders(places):
    photos = [f"{''.join(folders)}images/{name}.jpg" for folders, name in places]
    index = NameIndex(photos)
    for number, name in enumerate(photos):
        assert index.find(name.replace("images", "masks").replace(".jpg", "_MASK.png")) == [number]


def test_a_quote_that_is_not_closed_swallows_no_rows(tmp_path):
    table = tmp_path / "a.csv"
    table.write_text('image,class,note\na,nevus,"two\nlines, here"\nb,nevus,\n')
    assert [row["image"] for row in read_table(table, ["image"])] == ["a", "b"]
    table.write_text('image,class,note\na,nevus,"big\nb,nevus,\n')
    with pytest.raises(DermsegError, match="quote"):
        read_table(table, ["image"])


def test_a_flag_column_gives_a_split(tmp_path):
    touch(tmp_path, *(f"{kind}/{name}.png" for kind in ("images", "masks") for name in "abc"))
    write(tmp_path / "table.csv", "image,is_test,is_valid\na,1,False\nb,0,True\nc,0,False")
    assert [pair.split for pair in find_pairs(tmp_path)[0]] == ["test", "validation", None]
