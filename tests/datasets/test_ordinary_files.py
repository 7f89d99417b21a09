"""Datasets that are shaped like public downloads, and like what annotation tools and cameras leave behind."""

import json

import nrrd
import numpy as np
import pillow_heif
import pytest
import tifffile
from datasets_helpers import SHAPE, box, photo, problem, sound, touch, write
from helpers import jaccard, save
from PIL import Image
from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi, roiwrite

from dermseg.datasets.find_dataset import find_dataset, find_masks
from dermseg.datasets.photos_to_segment import find_photos
from dermseg.datasets.practice_set import draw
from dermseg.errors import DermsegError
from dermseg.formats.masks import read_mask

LESION, RULER = box(10, 30), box(40, 60)
DOWN, ACROSS = np.indices(SHAPE)
LARGE_LESIONS = {
    "all but the corners": np.hypot(DOWN - 23.5, ACROSS - 31.5) < 37,
    "all but one corner": DOWN + ACROSS > 20,
    "one half": ACROSS > 30,
    "none": np.zeros(SHAPE, bool),
}


def only_mask(data, **options):
    (pair,) = sound(data, **options).values()
    return pair.read_mask(SHAPE)


def save_inverted(path, stored):
    """A viewer shows the stored 0 as white."""
    path.parent.mkdir(exist_ok=True)
    if path.suffix == ".tif":
        return tifffile.imwrite(path, stored * np.uint8(255), photometric="miniswhite")
    picture = Image.fromarray(stored * np.uint8(255))
    picture.putpalette(np.arange(256)[::-1].repeat(3).tolist())
    return picture.save(path)


@pytest.mark.parametrize("suffix", [".png", ".bmp", ".tif"])
@pytest.mark.parametrize("shown_white", [True, False])
@pytest.mark.parametrize("kind", LARGE_LESIONS)
def test_a_datasets_clear_masks_say_which_side_is_the_lesion(tmp_path, kind, shown_white, suffix):
    masks = [LARGE_LESIONS[kind], LESION, RULER]
    for number, mask in enumerate(masks):
        photo(tmp_path / f"images/{number}.png", number)
        save_inverted(tmp_path / f"masks/{number}{suffix}", mask ^ shown_white)
    for pair, mask in zip(sound(tmp_path).values(), masks, strict=True):
        assert np.array_equal(pair.read_mask(), mask)


@pytest.mark.parametrize("shown_white", [True, False])
def test_a_mask_alone_is_read_by_its_corners_or_not_at_all(tmp_path, shown_white):
    save_inverted(tmp_path / "a.png", LARGE_LESIONS["all but the corners"] ^ shown_white)
    assert np.array_equal(read_mask(tmp_path / "a.png"), LARGE_LESIONS["all but the corners"])
    for unclear in (ACROSS > 40, LARGE_LESIONS["all but one corner"]):
        save_inverted(tmp_path / "a.png", unclear ^ shown_white)
        with pytest.raises(DermsegError, match="disagree"):
            read_mask(tmp_path / "a.png")


def cvat(images, meta=""):
    polygon = '<polygon label="lesion" points="10,10;30,10;30,30;10,30"/>'
    entries = (f'<image name="{name}" {subset} width="64" height="48">{polygon}</image>' for name, subset in images)
    return f"<annotations><meta>{meta}</meta>{''.join(entries)}</annotations>"


@pytest.mark.parametrize("data", [".", "annotations.xml"])
@pytest.mark.parametrize("folder", ["images/", ""])
def test_cvats_subsets_are_splits(tmp_path, folder, data):
    touch(tmp_path, *(f"{folder}{name}.jpg" for name in "abc"))
    subsets = [("a.jpg", 'subset="Train"'), ("b.jpg", 'subset="Test"'), ("c.jpg", 'subset="default"')]
    write(tmp_path / "annotations.xml", cvat(subsets))
    assert [pair.split for pair in sound(tmp_path / data).values()] == ["train", "test", None]
    write(tmp_path / "annotations.xml", cvat([(name, "") for name, _ in subsets], "<task><subset>Test</subset></task>"))
    assert {pair.split for pair in sound(tmp_path / data).values()} == {"test"}


def test_cvats_subsets_tell_photos_of_one_name_apart(tmp_path):
    touch(tmp_path, "images/Train/1.jpg", "images/Test/1.jpg")
    write(tmp_path / "annotations.xml", cvat([("1.jpg", 'subset="Train"'), ("1.jpg", 'subset="Test"')]))
    assert len(sound(tmp_path)) == 2


@pytest.mark.parametrize(("in_folder", "in_table"), [("", "_downsampled"), ("_downsampled", "")])
def test_isic_2019_calls_some_photos_downsampled(tmp_path, in_folder, in_table):
    touch(tmp_path, f"images/ISIC_0000011{in_folder}.jpg", "masks/ISIC_0000011_segmentation.png")
    write(tmp_path / "truth.csv", f"image,MEL,NV\nISIC_0000011{in_table},0,1")
    assert [pair.diagnosis for pair in sound(tmp_path).values()] == ["nv"]


@pytest.mark.parametrize(
    ("mask", "listed"), [("masks/a_set1.png", False), ("drawn/task-7.png", True), ("anna/a.png", False)]
)
def test_predict_takes_no_mask_for_a_photo(tmp_path, mask, listed):
    photo(tmp_path / "images/a.jpg")
    save(tmp_path / mask, LESION)
    if listed:
        write(tmp_path / "list.csv", f"image,mask\nimages/a.jpg,{mask}")
    assert [picture.relative for picture in find_photos(tmp_path).photos] == ["images/a.jpg"]


def test_a_second_lesion_in_a_file_of_its_own(tmp_path):
    photo(tmp_path / "benign (1).png")
    save(tmp_path / "benign (1)_mask.png", LESION)
    save(tmp_path / "benign (1)_mask_1.png", RULER)
    assert np.array_equal(only_mask(tmp_path), LESION | RULER)
    save(tmp_path / "benign (1)_mask_1.png", box(12, 32))
    with pytest.raises(DermsegError, match="_rater1"):
        only_mask(tmp_path)
    (tmp_path / "benign (1)_mask.png").rename(tmp_path / "benign (1)_mask_2.png")
    assert "_rater1" in problem(tmp_path)


def test_label_studio_changes_the_name_of_an_upload(tmp_path):
    touch(tmp_path, "Rücken, 10.15 (1).jpeg", "Rücken, 10.15 (2).jpeg")
    tasks = [
        {"data": {"image": f"/data/upload/4/3fa85f6{n}-R%C3%BCcken_10.15_{n}.jpeg"}, "annotations": [{"result": []}]}
        for n in (1, 2)
    ]
    write(tmp_path / "project.json", json.dumps(tasks))
    assert [pair.mask.name[-6] for pair in sound(tmp_path).values()] == ["1", "2"]


@pytest.mark.parametrize("other", ["a.HEIC", "a.png", "a.CR2"])
def test_one_photo_in_two_formats_is_one_photo(tmp_path, other):
    pixels = draw(0, (96, 128))[0]
    touch(tmp_path, "masks/a.png", f"images/{other}")
    save(tmp_path / "images/a.JPG", pixels)
    if other == "a.HEIC":
        pillow_heif.from_pillow(Image.fromarray(pixels)).save(tmp_path / "images" / other)
    elif other == "a.png":
        save(tmp_path / "images" / other, pixels)
    assert list(sound(tmp_path)) == ["images/a.JPG"]
    assert other in find_dataset(tmp_path).notes[0]


def test_two_photos_of_one_name_stay_an_error(tmp_path):
    photo(tmp_path / "images/a.jpg", 0)
    photo(tmp_path / "images/a.png", 1)
    touch(tmp_path, "masks/a.png")
    assert "fits several photos" in problem(tmp_path)


def save_nrrd(path, values, **header):
    path.parent.mkdir(exist_ok=True)
    nrrd.write(str(path), values.astype(np.uint8), header, index_order="C")


@pytest.mark.parametrize("name", ["masks/a.nrrd", "masks/a.seg.nrrd", "a-label.nrrd"])
@pytest.mark.parametrize("values", [LESION, LESION[None]])
def test_an_nrrd_mask(tmp_path, name, values):
    photo(tmp_path / "a.png")
    save_nrrd(tmp_path / name, values)
    assert np.array_equal(only_mask(tmp_path), LESION)


@pytest.mark.parametrize(
    ("values", "places"),
    [(RULER + 2 * LESION, [(1, 0), (2, 0)]), (np.stack([RULER, LESION], -1), [(1, 0), (1, 1)])],
    ids=["labels", "layers"],
)
def test_slicers_segments_are_classes(tmp_path, values, places):
    photo(tmp_path / "a.png")
    header = {}
    for number, (name, (value, layer)) in enumerate(zip(("ruler", "lesion"), places, strict=True)):
        fields = {"Name": name, "LabelValue": value, "Layer": layer}
        header |= {f"Segment{number}_{key}": str(field) for key, field in fields.items()}
    save_nrrd(tmp_path / "a.seg.nrrd", values[None], **header)
    assert np.array_equal(only_mask(tmp_path), LESION)
    assert np.array_equal(only_mask(tmp_path, label="ruler"), RULER)


def test_a_cropped_segmentation_is_put_in_its_place(tmp_path):
    photo(tmp_path / "a.png")
    header = {"Segment0_Name": "Segment_1", "Segmentation_ReferenceImageExtentOffset": "9 5 0"}
    save_nrrd(tmp_path / "a.seg.nrrd", LESION[None, 5:31, 9:31], **header)
    assert np.array_equal(only_mask(tmp_path), LESION)


def test_an_nrrd_file_is_one_slice_and_opens_no_other_file(tmp_path):
    save_nrrd(tmp_path / "a.nrrd", np.stack([LESION] * 5))
    with pytest.raises(DermsegError, match="2D"):
        read_mask(tmp_path / "a.nrrd")
    other = write(tmp_path / "other.raw", "\0\1\1\0")
    write(
        tmp_path / "a.nrrd", f"NRRD0004\ntype: uint8\ndimension: 2\nsizes: 2 2\nencoding: raw\ndata file: {other}\n\n"
    )
    with pytest.raises(DermsegError, match="another file"):
        read_mask(tmp_path / "a.nrrd")


def square(left, name):
    return ImagejRoi.frompoints([(left, 10), (left + 20, 10), (left + 20, 30), (left, 30)], name=name)


@pytest.mark.parametrize("name", ["a_RoiSet.zip", "rois/a_rois.zip", "a.zip", "a/RoiSet.zip", "a.jpg.roi"])
def test_imagejs_outlines(tmp_path, name):
    photo(tmp_path / "a.jpg")
    (tmp_path / name).parent.mkdir(exist_ok=True)
    outlines = [square(10, "0020-0020"), square(40, "ruler")]
    roiwrite(tmp_path / name, outlines if name.endswith(".zip") else outlines[0])
    assert np.array_equal(only_mask(tmp_path), LESION)


def test_the_names_that_a_program_gave_imagejs_outlines_are_no_classes(tmp_path):
    outlines = {
        "lesion_1.roi": [square(10, "lesion_1")],  # ImageJ names an outline after the file that it is saved in.
        "mole_2.roi": [square(10, "mole_2")],
        "back.zip": [square(10, None), square(40, None)],  # roifile, which Cellpose uses, makes up a UUID.
    }
    for name, own in outlines.items():
        photo((tmp_path / name).with_suffix(".jpg"))
        roiwrite(tmp_path / name, own if name.endswith(".zip") else own[0])
    areas = {pair.image.stem: pair.read_masks(SHAPE)[0].sum() for pair in sound(tmp_path).values()}
    assert areas == {"lesion_1": 400, "mole_2": 400, "back": 800}


def test_imagejs_other_shapes(tmp_path):
    photo(tmp_path / "a.jpg")
    bounds = {"left": 10, "top": 4, "right": 50, "bottom": 44}
    ImagejRoi(roitype=ROI_TYPE.OVAL, **bounds).tofile(tmp_path / "a.roi")
    assert jaccard(only_mask(tmp_path), np.hypot(DOWN - 23.5, ACROSS - 29.5) < 20) > 0.99
    ImagejRoi(roitype=ROI_TYPE.RECT, **bounds).tofile(tmp_path / "a.roi")
    with pytest.raises(DermsegError, match="only a box"):
        only_mask(tmp_path)
    spline = square(10, "")
    spline.options |= ROI_OPTIONS.SPLINE_FIT
    spline.tofile(tmp_path / "a.roi")
    assert "spline" in problem(tmp_path)


def test_a_table_that_cannot_be_opened_does_not_stop_predict(tmp_path):
    photo(tmp_path / "a.jpg")
    (tmp_path / "gone.csv").symlink_to(tmp_path / "nowhere")
    assert len(find_photos(tmp_path).photos) == 1


def test_the_name_of_an_imagej_set_gives_its_annotator_and_no_split(tmp_path):
    photo(tmp_path / "test_1.jpg")
    for rater in ("rater1", "rater2"):
        roiwrite(tmp_path / f"test_1_{rater}_RoiSet.zip", [square(10, "0020-0020")])
    (pair,) = sound(tmp_path).values()
    assert (pair.annotators, pair.split) == (("rater1", "rater2"), None)


def test_cvats_default_subset_is_not_in_a_photos_name(tmp_path):
    file = write(tmp_path / "annotations.xml", cvat([("a.jpg", 'subset="default"')]))
    assert [row.name for row in find_masks(file).rows] == ["a.jpg"]


def test_a_folder_of_photos_may_hold_each_in_two_formats(tmp_path):
    touch(tmp_path, "masks/a_mask.png", "photos/a.CR2", "photos/a.JPG")
    assert [row.name for row in find_masks(tmp_path / "masks", photos=tmp_path / "photos").rows] == ["a.JPG"]
