import json
import shutil

import pytest
from helpers import call, off_centre, save, save_pair
from PIL import Image

from dermseg import DermsegError
from dermseg.datasets.metadata import rows_for
from dermseg.datasets.pairs import find_pairs
from dermseg.datasets.splits import evaluation_split, training_split
from dermseg.datasets.survey import survey
from dermseg.formats.photos import read_photo
from dermseg.imaging.fingerprints import fingerprint, matches
from dermseg.storage.spec import ModelSpec

# The photo's path, the mask's, the dataset's splits, and what else lies there.
LAYOUTS = {
    "isic2016": (
        "ISBI2016_ISIC_Part1_{s}_Data/{n}.jpg",
        "ISBI2016_ISIC_Part1_{s}_GroundTruth/{n}_Segmentation.png",
        ["Training", "Test"],
        [],
    ),
    "isic2017 nested": (
        "ISIC-2017_{s}_Data/ISIC-2017_{s}_Data/{n}.jpg",
        "ISIC-2017_{s}_Part1_GroundTruth/ISIC-2017_{s}_Part1_GroundTruth/{n}_segmentation.png",
        ["Training", "Validation", "Test_v2"],
        ["ISIC-2017_{s}_Data/ISIC-2017_{s}_Data/{n}_superpixels.png", "ISIC-2017_{s}_Data/metadata.csv"],
    ),
    "isic2018": (
        "ISIC2018_Task1-2_{s}_Input/{n}.jpg",
        "ISIC2018_Task1_{s}_GroundTruth/{n}_segmentation.png",
        ["Training", "Validation", "Test"],
        ["ISIC2018_Task1-2_{s}_Input/LICENSE.txt"],
    ),
    "ham10000": (
        "HAM10000_images_part_{s}/{n}.jpg",
        "HAM10000_segmentations_lesion_tschandl/{n}_segmentation.png",
        ["1", "2"],
        [],
    ),
    "ph2": (
        "PH2 Dataset images/{n}/{n}_Dermoscopic_Image/{n}.bmp",
        "PH2 Dataset images/{n}/{n}_lesion/{n}_lesion.bmp",
        [""],
        ["PH2 Dataset images/{n}/{n}_roi/{n}_R1_Label4.bmp"],
    ),
    "plain": (
        "skin_segmentation/images/{n}.JPG",
        "skin_segmentation/masks/{n}.png",
        [""],
        ["._{n}.jpg", ".DS_Store", "Thumbs.db", "__MACOSX/{n}.jpg"],
    ),
    "one folder": ("{n}.v2.jpg", "{n}.V2_MASK.png", [""], []),
    "named lesion": ("images/{n}_lesion.jpg", "masks/{n}_lesion.png", [""], []),
    "same name by patient": ("{s}/images/{n}/a.jpg", "{s}/masks/{n}/a.png", ["train", "val"], []),
    "monai label": ("{n}.jpg", "labels/final/{n}.png", [""], ["labels/original/{n}.png"]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_pair_by_name(layout, tmp_path):
    photo, mask, splits, others = LAYOUTS[layout]
    expected = set()
    for number, split in enumerate(splits * 2):
        paths = [tmp_path / pattern.format(s=split, n=f"IMD{number}") for pattern in (photo, mask, *others)]
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
        expected.add((*paths[:2], {"tr": "train", "va": "validation", "te": "test"}.get(split[:2].lower())))
    pairs, problems = find_pairs(tmp_path)
    assert not problems and {(pair.image, pair.mask, pair.split) for pair in pairs} == expected


def write_pairs(folder, count, start=0):
    for number in range(start, start + count):
        save_pair(folder / f"images/{number}.png", folder / f"masks/{number}.png", number)


def test_check_lists_every_fault_at_once_and_training_stops_on_them(tmp_path):
    data = tmp_path / "data"
    write_pairs(data, 7)
    (data / "masks/0.png").unlink()
    (data / "images/1.png").unlink()
    (data / "images/2.png").write_bytes(b"")
    save(data / "masks/3.png", off_centre()[1])
    shutil.copy(data / "images/4.png", data / "images/4.jpg")
    checked, trained = call("check", data), call("train", data, "-o", tmp_path / "run")
    assert checked.status == trained.status == 1 and "5 errors" in checked.out and "2 photos with masks" in checked.out
    for name in ("images/0.png", "masks/1.png", "images/2.png", "masks/3.png", "images/4.jpg"):
        assert name in checked.out and name in trained.err
    assert not (tmp_path / "run").exists()


def test_an_empty_folder_is_named(tmp_path):
    done = call("check", tmp_path)
    assert done.status == 1 and f"{tmp_path}: holds no photos" in done.out


def test_our_outputs_are_no_part_of_a_dataset(tmp_path):
    write_pairs(tmp_path, 3)
    call("predict", tmp_path / "images", "-o", tmp_path / "images", "--overlay", "--crop", "--probabilities")
    pairs, problems = find_pairs(tmp_path)
    assert not problems and [pair.mask.parent.name for pair in pairs] == ["masks"] * 3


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
    [("image,class\na,x".encode("utf-16"), "UTF-8"), (b"image,class\na,x\na,y", "two classes"), (b"a,b", "no header")],
)
def test_unusable_tables_name_the_cause(content, cause, tmp_path):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(DermsegError, match=cause):
        rows_for(tmp_path / "a.csv", ["a"])


def test_a_class_has_one_spelling(tmp_path):
    (tmp_path / "a.csv").write_bytes("image,mask,class,group\na,b,k\u00e9,G\nc,d,KE\u0301,g".encode())
    assert {(pair.diagnosis, pair.group) for pair in find_pairs(tmp_path / "a.csv")[0]} == {("k\u00e9", "g")}


def test_folds_cover_the_data_and_keep_groups_and_twins_together(tmp_path):
    write_pairs(tmp_path, 20)
    Image.open(tmp_path / "images/0.png").save(tmp_path / "images/19.png")
    table = "lesion_id,image_id,dx\n" + "".join(f"HAM_{number // 3},{number},nv\n" for number in range(18))
    (tmp_path / "HAM10000_metadata").write_text(table)
    examples = survey(tmp_path).require_sound()
    folds = [{int(e.pair.image.stem) for e in training_split(examples, f"{k}/4")[1]} for k in range(1, 5)]
    assert sorted(number for fold in folds for number in fold) == list(range(20))
    for together in ({0, 1, 2, 19}, *({n, n + 1, n + 2} for n in range(3, 18, 3))):
        assert any(together <= fold for fold in folds)


def test_training_never_touches_a_test_split(tmp_path):
    write_pairs(tmp_path / "train", 5)
    write_pairs(tmp_path / "test", 3, start=5)
    training, validation = training_split(survey(tmp_path).require_sound())
    assert (len(training), len(validation)) == (4, 1) and {e.pair.split for e in training + validation} == {"train"}


def test_evaluation_leaves_out_seen_photos_but_only_names_official_twins(tmp_path):
    write_pairs(tmp_path / "train", 3)
    write_pairs(tmp_path / "test", 4, start=2)  # Photo 2 is in both.
    seen = [e.fingerprint for e in survey(tmp_path).examples if int(e.pair.image.stem) <= 3]
    selection = evaluation_split(tmp_path, ModelSpec("lite", (192, 256), trained_on=seen))
    assert [example.pair.image.stem for example in selection.examples] == ["2", "4", "5"]
    assert "Kept 1" in selection.notes[1] and "2.png" in selection.notes[1]
    assert "Left out 1" in selection.notes[2] and "3.png" in selection.notes[2]


def test_a_fingerprint_survives_shrinking_and_compression(tmp_path):
    photo = off_centre((900, 1200))[0]
    small = save(tmp_path / "a.jpg", read_photo(photo, (192, 256)).pixels, quality=75)
    prints = [fingerprint(read_photo(source, (192, 256)).pixels) for source in (photo, photo[::-1], small)]
    assert list(matches(prints[:2], prints[2:], turned=False)) == [(0, 0)]
