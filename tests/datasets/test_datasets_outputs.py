import re
import shutil

import pytest
from datasets_helpers import box, match_masks, photo, problem, sound, write
from helpers import call, save

from dermseg import Study
from dermseg.datasets.find_dataset import find_dataset
from dermseg.datasets.practice_set import draw

REVIEWED = {"a.jpg": "accepted", "b.jpg": "corrected"}


def predicted(folder, out):
    for seed, name in enumerate("abcde"):
        photo(folder / f"images/{name}.jpg", seed)
    assert call("predict", folder / "images", "-o", out, "--overlay", "--mm-per-pixel", "0.1").status == 0


def reviewed(folder, out):
    """a is accepted, b edited in another program, c unusable, and nobody has looked at d and e."""
    predicted(folder, out)
    with Study(out) as study:
        study.accept("a.jpg", reviewer="reader 1")
        study.mark_unusable("c.jpg", reviewer="reader 1")
    save(out / "b_segmentation.png", box(20, 44))


def standings(data, **options):
    return {pair.image.name: pair.standing for pair in sound(data, **options).values()}


def test_unreviewed_predictions_are_not_truth(tmp_path):
    predicted(tmp_path, tmp_path / "masks")
    done = call("check", tmp_path)
    assert done.status == 1 and "without a mask" not in done.out
    assert all(words in done.out for words in ("5 masks", "unreviewed", "dermseg review", "--include-predicted"))
    done = call("check", tmp_path, "--include-predicted")
    assert done.status == 0 and "5 photos with masks" in done.out and "5 predicted" in done.out


@pytest.mark.parametrize(
    ("out", "data"),
    [("d/masks", "d"), ("d/out", "d"), ("d/images", "d"), ("out", "out"), ("out", "out/lesions.csv"), ("out", ".")],
)
def test_a_partly_reviewed_folder_is_a_dataset_of_its_reviewed_masks(out, data, tmp_path):
    reviewed(tmp_path / "d", tmp_path / out)
    write(tmp_path / "d/patients.csv", "image,patient_id\na,7")
    photo(tmp_path / "d/images/not yet predicted.jpg")
    assert standings(tmp_path / data) == REVIEWED
    assert standings(tmp_path / data, include_predicted=True) == REVIEWED | {"d.jpg": "predicted", "e.jpg": "predicted"}
    dataset = find_dataset(tmp_path / data)
    assert (dataset.pairs[0].group, dataset.pairs[0].mm_per_pixel) == ("7", 0.1)
    assert "Left out 2 masks" in dataset.notes[0] and re.search("1 photo .* marked unusable", dataset.notes[1])


def test_a_list_and_a_score_take_only_reviewed_masks_too(tmp_path):
    reviewed(tmp_path, tmp_path / "out")
    rows = "".join(f"\nimages/{name}.jpg,out/{name}_segmentation.png" for name in "abcde")
    assert standings(write(tmp_path / "list.csv", f"image,mask{rows}")) == REVIEWED
    assert [match.truth.name for match in match_masks(tmp_path / "out", tmp_path / "out").matches] == list(REVIEWED)


def test_an_output_folder_keeps_the_split_that_its_photos_lie_in(tmp_path):
    for seed, split in enumerate(("train", "test")):
        call("predict", photo(tmp_path / f"{split}/{seed}.jpg", seed).parent, "-o", tmp_path / "out")
    assert [pair.split for pair in sound(tmp_path / "out", include_predicted=True).values()] == ["train", "test"]


def test_a_users_mask_outranks_a_prediction(tmp_path):
    predicted(tmp_path, tmp_path / "out")
    save(tmp_path / "masks/a.png", box())
    assert sound(tmp_path, include_predicted=True)["images/a.jpg"].masks == (tmp_path / "masks/a.png",)


def test_a_reviewed_mask_whose_photo_changed_or_went_is_an_error(tmp_path):
    reviewed(tmp_path, tmp_path / "out")
    photo(tmp_path / "images/a.jpg", 9)
    assert "has changed" in problem(tmp_path) and "has changed" in problem(tmp_path / "out")
    shutil.rmtree(tmp_path / "images")
    assert "cannot find a.jpg" in find_dataset(tmp_path / "out").problems[0]


def test_a_mask_corrected_in_a_released_output_folder_is_truth(released, tmp_path):
    for seed, name in enumerate("ab"):
        photo(tmp_path / f"images/{name}.jpg", seed)
    assert released("predict", tmp_path / "images", "-o", tmp_path / "masks").returncode == 0
    save(tmp_path / "masks/b_segmentation.png", box())
    assert standings(tmp_path) == {"b.jpg": "corrected"}


@pytest.mark.parametrize(("to", "name"), [("coco", "lesions.json"), ("labelme", "images"), ("yolo", "yolo")])
def test_an_export_does_not_make_predictions_truth(to, name, tmp_path):
    for seed in range(2):
        save(tmp_path / f"images/{seed}.png", draw(seed, (96, 128))[0])
    call("predict", tmp_path / "images", "-o", tmp_path / "masks")
    assert call("export", tmp_path / "masks", "--to", to, "-o", tmp_path / name).status == 0
    assert "2 masks in masks/ that are unreviewed" in problem(tmp_path)


def test_a_copy_without_its_record_does_not_make_predictions_truth(tmp_path):
    predicted(tmp_path, tmp_path / "masks")
    for folder in ("dermseg-record", "overlays"):
        shutil.rmtree(tmp_path / "masks" / folder)
    assert "5 unreviewed or unusable" in problem(tmp_path)
    assert len(sound(tmp_path, include_predicted=True)) == 5
