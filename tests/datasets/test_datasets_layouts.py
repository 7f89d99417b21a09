import shutil

import nibabel
import numpy as np
import pytest
from datasets_helpers import SHAPE, box, photo, problem, sound, touch, write
from helpers import call, save

from dermseg.datasets.fault_survey import survey
from dermseg.datasets.find_dataset import find_dataset, find_pairs
from dermseg.datasets.photo_names import split_named
from dermseg.datasets.photos_to_segment import find_photos
from dermseg.datasets.practice_set import draw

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
    "isic2018 with task 2": (
        "ISIC2018_Task1-2_{s}_Input/ISIC_{i}.jpg",
        "ISIC2018_Task1_{s}_GroundTruth/ISIC_{i}_segmentation.png",
        ["Training", "Test"],
        ["ISIC2018_Task2_{s}_GroundTruth_v3/ISIC_{i}_attribute_milia_like_cyst.png"],
    ),
    "isic2016 with part 3": (
        "ISBI2016_ISIC_Part1_{s}_Data/{n}.jpg",
        "ISBI2016_ISIC_Part1_{s}_GroundTruth/{n}_Segmentation.png",
        ["Training", "Test"],
        ["ISBI2016_ISIC_Part3_{s}_Data/{n}.jpg"],
    ),
    "dataverse's ham10000": (
        "HAM10000_images_part_{s}/{n}.jpg",
        "HAM10000_segmentations_lesion_tschandl/{n}_segmentation.png",
        ["1", "2"],
        ["ISIC2018_Task3_Test_Images/other{n}.jpg"],
    ),
    "under a name with a mask word": (
        "Skin Lesion Segmentation/{s}/{n}.png",
        "Skin Lesion Segmentation/{s}/{n}_mask.png",
        ["train", "test"],
        [],
    ),
    "joined words": ("{s}Dataset/images/{n}.jpg", "{s}Dataset/masks/{n}.png", ["Train", "Test"], []),
    "joined in lower case": ("{s}set/img/0{n}.jpg", "{s}set/gt/0{n}_gt.png", ["train", "test"], []),
    "voc and cvat": (
        "JPEGImages/{n}.jpg",
        "SegmentationClass/{n}.png",
        [""],
        ["SegmentationObject/{n}.png", "SegmentationClassVisualization/{n}.jpg", "labelmap.txt"],
    ),
    "nnunet": ("images{s}/{n}_0000.png", "labels{s}/{n}.png", ["Tr", "Ts"], []),
    "mmsegmentation": ("img_dir/{s}/{n}.jpg", "ann_dir/{s}/{n}.png", ["train", "val"], []),
    "cellpose": ("{n}.tif", "{n}_masks.tif", [""], ["{n}_flows.tif", "{n}_cp_masks.png", "{n}_seg.npy"]),
    "cellpose with _img": ("{s}/{n}_img.tif", "{s}/{n}_masks.tif", ["train", "test"], []),
    "labelme": ("{n}_json/img.png", "{n}_json/label.png", [""], ["{n}_json/label_viz.png", "{n}_json/label_names.txt"]),
    "roboflow": (
        "m.v1i.png-mask-semantic/{s}/{n}_jpg.rf.0f.jpg",
        "m.v1i.png-mask-semantic/{s}/{n}_jpg.rf.0f_mask.png",
        ["train", "valid"],
        [],
    ),
    "supervisely": (
        "ds0/img/{n}.jpg",
        "ds0/masks_machine/{n}.jpg.png",
        [""],
        ["ds0/masks_human/{n}.png", "ds0/masks_instances/{n}/lesion_1.png"],
    ),
    "same name in each split": ("{s}/images/0.jpg", "{s}/masks/0.png", ["train", "test"], []),
    "a folder for each kind and site": ("images_{n}/a.jpg", "masks_{n}/a.png", [""], []),
    "monai label": ("{n}.jpg", "labels/final/{n}.png", [""], ["labels/original/{n}.png"]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_pair_by_name(layout, tmp_path):
    photo, mask, splits, others = LAYOUTS[layout]
    expected = set()
    for number, split in enumerate(splits * 2):
        paths = [tmp_path / pattern.format(s=split, n=f"IMD{number}", i=number) for pattern in (photo, mask, *others)]
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
        expected.add(
            (*paths[:2], {"tr": "train", "va": "validation", "te": "test", "ts": "test"}.get(split[:2].lower()))
        )
    pairs, problems = find_pairs(tmp_path)
    assert not problems and {(pair.image, pair.mask, pair.split) for pair in pairs} == expected


@pytest.mark.parametrize(
    "name", ["latest", "contest", "valve", "testosterone", "trainval", "train_test_split", "strain"]
)
def test_other_words_are_no_split(name):
    assert split_named(name) is None


@pytest.mark.parametrize(
    ("originals", "copies"),
    [
        (
            ["HAM10000_images_part_1/a.jpg", "HAM10000_segmentations/a_segmentation.png"],
            ["ham10000_images_part_1/a.jpg"],
        ),
        (
            ["ISBI2016_ISIC_Part1_Test_Data/a.jpg", "ISBI2016_ISIC_Part1_Test_GroundTruth/a_Segmentation.png"],
            ["ISBI2016_ISIC_Part3B_Test_Data/a.jpg", "ISBI2016_ISIC_Part3B_Test_Data/a_Segmentation.png"],
        ),
    ],
)
def test_a_download_that_holds_a_file_twice_gives_one_pair(originals, copies, tmp_path):
    touch(tmp_path, *originals, *copies)
    for original, copy in zip(originals, copies, strict=False):
        (tmp_path / copy).write_text(original)
    assert [pair.masks for pair in sound(tmp_path).values()] == [(tmp_path / originals[1],)]


def test_only_a_whole_folder_without_masks_is_left_out(tmp_path):
    touch(tmp_path, "a/images/1.jpg", "a/masks/1.png", "b/images/2.jpg", "b/images/3.jpg")
    assert find_dataset(tmp_path).notes == ["Left out 2 photos without masks, in b/images/"]
    assert "4.jpg: a photo without a mask" in problem(touch(tmp_path, "a/images/4.jpg"))


def test_voc_has_masks_for_only_some_photos(tmp_path):
    write(tmp_path / "ImageSets/Segmentation/train.txt", "a")
    assert len(sound(touch(tmp_path, "JPEGImages/a.jpg", "JPEGImages/b.jpg", "SegmentationClass/a.png"))) == 1


def test_a_partly_labelled_studies_folder_is_a_dataset(tmp_path):
    touch(tmp_path, "a.jpg", "b.jpg", "c.jpg", "labels/final/a.nii.gz", "labels/original/b.png")
    assert list(sound(tmp_path)) == ["a.jpg"] and "Left out 2 photos" in find_dataset(tmp_path).notes[1]


@pytest.mark.parametrize("other", ["pat1/masks/1.png", "test/masks/1.png"])
def test_a_mask_is_not_given_to_a_namesake_elsewhere(other, tmp_path):
    touch(tmp_path, "train/pat0/images/1.jpg", "train/pat0/masks/1.png", other)
    assert f"{other}: a mask without a photo" in problem(tmp_path)


def test_masks_alone_are_no_dataset(tmp_path):
    assert "2 masks and no photos" in problem(touch(tmp_path, "masks/a.png", "masks/b.png"))


def test_when_nothing_pairs_one_message_gives_the_rule(tmp_path):
    touch(tmp_path, *(name for n in range(30) for name in (f"images/{n}.jpg", f"masks/task-{n}-tag.png")))
    assert all(word in problem(tmp_path) for word in ("30 photos", "30 masks", "_mask", "CSV"))


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("masks/a_{}.png", ("rater1", "rater2", "rater3")),
        ("images/a_mask_{}.png", ("expert1", "expert2", "expert3")),
        ("masks/a_{}_segmentation.png", ("rater1", "rater2", "rater3")),
        ("masks/{}/a.png", ("ann", "ben", "cleo")),
        ("{}/a.png", ("masks_anna", "masks_ben", "masks_cleo")),
        ("{}/a.png", ("annotator_1", "annotator_2", "annotator_3")),
        ("{}/a.png", ("anna", "ben", "cleo")),
    ],
)
def test_several_annotators(pattern, names, tmp_path):
    photo(tmp_path / "images/a.jpg")
    for name, left in zip(names, (10, 14, 18), strict=True):
        save(tmp_path / pattern.format(name), box(left))
    pair = sound(tmp_path)["images/a.jpg"]
    assert pair.annotators == names and (pair.read_mask(SHAPE) == box(14)).all()
    mean = survey(tmp_path, SHAPE).examples[0].shrunk[1]
    assert mean[20, [5, 11, 15, 19]].tolist() == [0, 85, 170, 255]


@pytest.mark.parametrize("other", ["masks_old/a.png", "masks/a_mask.png", "labels/a.png", "masks/predicted/a.png"])
def test_another_version_of_a_mask_is_no_annotator(other, tmp_path):
    assert "fits several masks" in problem(touch(tmp_path, "images/a.jpg", "masks/a.png", other))


@pytest.mark.parametrize("name", ["back lesion.jpg", "back_mask.png", "pat_GT/back.jpg", "Segmentation study/back.png"])
def test_a_photo_with_a_masks_name_is_a_photo(name, tmp_path):
    photo(tmp_path / "back.jpg")
    photo(tmp_path / name, 1)
    assert {picture.relative for picture in find_photos(tmp_path).photos} == {"back.jpg", name}


@pytest.mark.parametrize("name", ["back_lesion.png", "back_mask.jpg", "GT/back.jpg"])
@pytest.mark.parametrize("colours", [((255, 255, 255), (0, 0, 0)), ((253, 231, 36), (68, 1, 84))])
def test_masks_are_passed_over_by_name(name, colours, tmp_path):
    photo(tmp_path / "back.jpg")
    save(tmp_path / name, np.where(draw(0, (192, 256))[1][..., None], *colours).astype(np.uint8))
    touch(tmp_path, "back_superpixels.png")
    assert find_photos(tmp_path).passed_over == {"masks": [name], "ISIC superpixels": ["back_superpixels.png"]}


def test_dicom_without_a_suffix_is_listed(tmp_path):
    (tmp_path / "IM000001").write_bytes(bytes(128) + b"DICM")
    assert [picture.name for picture in find_photos(touch(tmp_path, "LICENSE")).photos] == ["IM000001"]


def test_nnunet_channel_files_are_no_grey_photos(tmp_path):
    (tmp_path / "imagesTr").mkdir()
    for channel in range(3):
        volume = nibabel.Nifti1Image(draw(0, SHAPE)[0][..., channel].T[..., None], np.eye(4))
        nibabel.save(volume, tmp_path / f"imagesTr/a_000{channel}.nii.gz")
        photo(tmp_path / f"camera/IMG_000{channel}.png", channel)
    save(tmp_path / "labelsTr/a.png", box())
    assert {picture.folders for picture in find_photos(tmp_path).faults} == {("imagesTr",)}
    pairs, problems = find_pairs(tmp_path)
    assert not pairs and len(problems) == 3 and "one RGB picture" in problems[0]


CORNERS = [[10, 10], [30, 10], [30, 30], [10, 30]]


def coco(*names):
    outline = {"category_id": 1, "segmentation": [np.ravel(CORNERS).tolist()]}
    return {
        "images": [{"id": n, "file_name": name, "height": 48, "width": 64} for n, name in enumerate(names)],
        "annotations": [outline | {"id": n, "image_id": n} for n in range(len(names))],
        "categories": [{"id": 1, "name": "lesion"}],
    }


def labelme(name):
    shapes = [{"label": "lesion", "shape_type": "polygon", "points": CORNERS}]
    return {"shapes": shapes, "imagePath": name, "imageHeight": 48, "imageWidth": 64}


YOLO = "0 " + " ".join(f"{x / 64} {y / 48}" for x, y in CORNERS)


@pytest.mark.parametrize(
    ("image", "file", "content", "split"),
    [
        ("train/a.jpg", "train/_annotations.coco.json", coco("a.jpg"), "train"),
        ("val2017/a.jpg", "annotations/instances_val2017.json", coco("a.jpg"), "validation"),
        ("images/a.jpg", "annotations/instances_test.json", coco("a.jpg"), "test"),
        ("images/a.jpg", "coco.json", coco("C:\\study\\a.jpg"), None),
        ("a.jpg", "a.json", labelme("a.jpg"), None),
        ("a.jpg", "a.json", labelme("..\\old\\renamed since.jpg"), None),
        ("images/train/a.jpg", "labels/train/a.txt", YOLO, "train"),
    ],
)
@pytest.mark.parametrize("as_file", [False, True])
def test_polygon_files(image, file, content, split, as_file, tmp_path):
    photo(tmp_path / image)
    write(tmp_path / file, content)
    (pair,) = sound(tmp_path / file if as_file else tmp_path).values()
    assert pair.image == tmp_path / image and (as_file or pair.split == split)
    assert (pair.read_mask(SHAPE) ^ box()).sum() <= 80


def test_a_polygon_file_takes_only_its_own_photos_and_their_tables(tmp_path):
    touch(tmp_path, "images/a.jpg", "images/b.jpg")
    write(tmp_path / "meta.csv", "image,patient_id\na,7\nb,8")
    assert [pair.group for pair in sound(write(tmp_path / "coco.json", coco("a.jpg"))).values()] == ["7"]
    shutil.rmtree(tmp_path / "images")
    assert "found none of its photos (a.jpg)" in problem(tmp_path / "coco.json")


def test_a_damaged_polygon_file_is_an_error_only_if_masks_are_missing(tmp_path):
    write(touch(tmp_path, "train/a.jpg") / "train/coco.json", coco("a.jpg"))
    write(tmp_path / "valid/coco.json", '{"images": [')
    assert sound(tmp_path)
    assert "valid/coco.json: damaged" in problem(touch(tmp_path, "valid/b.jpg"))


def test_check_names_the_annotators(tmp_path):
    photo(tmp_path / "a.jpg")
    for name in ("anna", "ben"):
        write(tmp_path / f"{name}.json", coco("a.jpg"))
    assert "by 2 annotators: anna, ben" in call("check", tmp_path).out
