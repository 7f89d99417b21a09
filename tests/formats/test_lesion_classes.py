"""Which class is the lesion, in annotation files and in masks with several values."""

import numpy as np
import pytest
from helpers import save
from PIL import Image

from dermseg import DermsegError
from dermseg.errors import UsageError
from dermseg.formats.annotations import lesion_classes, read_class_names
from dermseg.formats.masks import read_mask
from dermseg.formats.photos import read_photo

VALUES = np.arange(4, dtype=np.uint8).repeat(6).reshape(4, 6)
COLOURS = np.array([(0, 0, 0), (255, 0, 0), (0, 255, 0), (9, 9, 9)], np.uint8)


@pytest.mark.parametrize(
    "other", ["peri-lesion", "Perilesional skin", "not a lesion", "NoLesion", "lesion-free", "normal skin", "freckle"]
)
def test_only_the_lesion_is_the_lesion(other):
    assert lesion_classes(["Lesion", other]) == {"Lesion"}


@pytest.mark.parametrize(
    "classes", [("nevus", "melanoma"), ("0", "1"), ("benign lesion", "melanoma"), ("non-melanocytic lesion", "lesion")]
)
def test_diagnoses_that_share_no_photo_all_count(classes):
    assert lesion_classes([*classes, "ruler"], drawn=[frozenset([name, "ruler"]) for name in classes]) == {*classes}


@pytest.mark.parametrize("drawn", [[{"globules", "streaks"}], [{"mole"}, {"tattoo"}]])
def test_an_open_choice_asks_for_a_label(drawn):
    with pytest.raises(DermsegError, match="--label"):
        lesion_classes(set().union(*drawn), drawn=map(frozenset, drawn))


def test_the_users_label():
    classes = ["Lesion", "Lesion: Nevus", "streaks", "dots, globules", "mole 1", "mole 2", "ruler"]
    for label, chosen in {
        "lesion": {"Lesion", "Lesion: Nevus"},
        "nevus": {"Lesion: Nevus"},
        "dots, globules": {"dots, globules"},
        "mole, Streaks": {"mole 1", "mole 2", "streaks"},
        "7": {"ruler"},
    }.items():
        assert lesion_classes(classes, label, {"7": "ruler"}) == chosen
    with pytest.raises(UsageError, match=r"no such class.*streaks"):
        lesion_classes(classes, "streak")


LEGENDS = {
    "list.yaml": "names: [skin, mole]",
    "data.yaml": "names: {0: skin, 1: mole}",
    "classes.txt": "\ufeffskin\r\nmole\r\n\r\n",
    "dataset.json": '{"labels": {"skin": 0, "mole": 1}}',
    "old.json": '{"labels": {"0": "skin", "1": "mole"}}',
    "_classes.csv": "Pixel Value, Class\n0, skin\n1, mole",
}


@pytest.mark.parametrize("name", LEGENDS)
def test_declared_names(name, tmp_path):
    (tmp_path / name).write_text(LEGENDS[name], "utf-8")
    assert read_class_names(tmp_path / name) == {"0": "skin", "1": "mole"}


def test_cvats_legend_has_colours_and_deep_yaml_is_refused(tmp_path):
    (tmp_path / "labelmap.txt").write_text("# label:color_rgb:parts:actions\nmole:255,0,9::\n")
    assert read_class_names(tmp_path / "labelmap.txt") == {"#ff0009": "mole"}
    (tmp_path / "data.yaml").write_text("names: " + "[" * 2000)
    with pytest.raises(DermsegError, match="nested too deeply"):
        read_class_names(tmp_path / "data.yaml")


def test_a_label_picks_values_or_colours(tmp_path):
    image = Image.fromarray(VALUES)
    image.putpalette(COLOURS.tobytes())
    image.save(palette := tmp_path / "palette.png")
    grey, colour = save(tmp_path / "grey.png", VALUES), save(tmp_path / "colour.png", COLOURS[VALUES])
    for path, label in ((grey, "1, 2"), (palette, "1,2"), (palette, "#FF0000,2"), (colour, "#ff0000,#00ff00")):
        assert np.array_equal(read_mask(path, label=label), np.isin(VALUES, (1, 2)))
    assert not read_mask(grey, label="7").any()
    for path, label, cause in ((grey, None, "--label"), (grey, "mole", "no names"), (colour, "1", "in colour")):
        with pytest.raises(DermsegError, match=cause):
            read_mask(path, label=label)


@pytest.mark.parametrize("kind", [bool, "u1", ">i8", "f4"])
def test_npy_masks(kind, tmp_path):
    mask = VALUES == 1
    for array in (mask, np.asfortranarray(mask), mask[None], mask[..., None]):
        np.save(tmp_path / "a.npy", array.astype(kind))
        assert np.array_equal(read_mask(tmp_path / "a.npy"), mask)
    with pytest.raises(DermsegError, match="only as a mask"):
        read_photo(tmp_path / "a.npy")


@pytest.mark.parametrize(("array", "cause"), [(np.array([[{}]]), "pickled"), (np.zeros((5, 6, 7)), "shape")])
def test_an_npy_file_that_is_no_mask(array, cause, tmp_path):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(DermsegError, match=cause):
        read_mask(tmp_path / "a.npy")
