import json

import pytest
from datasets_helpers import box, match_masks, photo, touch, write
from helpers import call, save

from dermseg import DermsegError
from dermseg.datasets.row_matching import with_photos_from
from dermseg.datasets.rows import DatasetRow


def matched(folder, truth="truth"):
    """For each true mask, its prediction."""
    found = match_masks(folder / "pred", folder / truth).matches
    relative = lambda path: path and path.as_posix().removeprefix(f"{folder.as_posix()}/")  # noqa: E731
    return {tuple(map(relative, match.truth.masks)): relative(match.predicted) for match in found}


@pytest.mark.parametrize(
    "expected",
    [
        {("truth/p1/1.png",): "pred/p1/1.png", ("truth/p2/1.png",): "pred/p2/1.png"},
        {("truth/p1/1.png",): "pred/p1/1.png", ("truth/p2/1.png",): None},
        {
            ("truth/ISIC_01_segmentation.png",): "pred/ISIC_01_pred.png",
            ("truth/ISIC_02_segmentation.png",): "pred/my-ISIC_02.v3.png",
        },
        {("truth/a1.png",): "pred/unet_a1_out.png", ("truth/a11.png",): "pred/unet_a11_out.png"},
        {
            ("truth/arm.png",): "pred/arm_segmentation.png",
            ("truth/arm_lesion.png",): "pred/arm_lesion_segmentation.png",
        },
        {("truth/arm.png",): "pred/arm_segmentation.png", ("truth/arm_lesion.png",): None},
        {("truth/IMD1/IMD1_lesion/IMD1_lesion.bmp",): "pred/IMD1_segmentation.png"},
        {
            ("truth/a_rater1.png", "truth/a_rater2.png"): "pred/a.png",
            ("truth/b_rater1.png", "truth/b_rater2.png"): None,
        },
        {("truth/anna/a.png", "truth/ben/a.png"): "pred/a.png", ("truth/anna/b.png", "truth/ben/b.png"): None},
    ],
)
def test_predictions_find_their_truth(expected, tmp_path):
    touch(tmp_path, *(name for masks, predicted in expected.items() for name in (*masks, predicted) if name))
    assert matched(tmp_path) == expected


def test_a_longer_name_is_another_photo_where_the_rest_match_exactly(tmp_path):
    touch(tmp_path, "truth/1.png", "truth/2.png", "pred/1.png", "pred/2_b.png")
    assert matched(tmp_path)[("truth/2.png",)] is None


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["truth/a.png", "pred/a.png", "pred/a.bmp"], "Keep one"),
        (["truth/a.png", "truth/a.bmp", "pred/a.png"], "Keep one"),
        (["truth/train/a.png", "truth/test/a.png", "pred/a.png"], "Keep one"),
        (["truth/p1/a.png", "truth/p2/a.png", "pred/a.png"], "Keep one"),
        (["truth/a.png", "pred/b.png"], "CSV"),
    ],
)
def test_masks_that_cannot_be_paired_are_an_error(names, cause, tmp_path):
    with pytest.raises(DermsegError, match=cause):
        matched(touch(tmp_path, *names))


def test_an_output_folder_knows_which_namesake_each_mask_is_for(tmp_path):
    for seed, patient in enumerate(("p1", "p2")):
        photo(tmp_path / f"truth/{patient}/1.jpg", seed)
        save(tmp_path / f"truth/{patient}/1_mask.png", box())
    photo(tmp_path / "truth/spare/2.jpg")
    write(tmp_path / "truth/t.csv", "image,class\np1/1.jpg,x\np2/1.jpg,y")
    call("predict", tmp_path / "truth", "-o", tmp_path / "pred", "--overlay")
    found = match_masks(tmp_path / "pred", tmp_path / "truth")
    assert [(m.truth.name, m.truth.diagnosis, m.predicted.name[:2]) for m in found.matches] == [
        ("p1/1.jpg", "x", "p1"),
        ("p2/1.jpg", "y", "p2"),
    ]
    assert "Left out 1 prediction with no true mask" in found.notes
    rows = with_photos_from(tmp_path / "truth", [DatasetRow(name, None, None) for name in ("p2/1_mask.png", "3.png")])
    assert [row.image for row in rows] == [tmp_path / "truth/p2/1.jpg", None]


@pytest.mark.parametrize("truth", ["truth", "truth/labels/a.txt", "list.csv"])
def test_polygons_without_a_size_take_the_predictions(truth, tmp_path):
    corners = " ".join(f"{x / 64} {y / 48}" for x, y in ((10, 10), (30, 10), (30, 30), (10, 30)))
    write(tmp_path / "truth/labels/a.txt", f"0 {corners}")
    write(tmp_path / "list.csv", "image,mask\na.jpg,truth/labels/a.txt")
    save(tmp_path / "pred/a.png", box())
    assert json.loads(call("score", tmp_path / "pred", tmp_path / truth, "--json").out)["jaccard"] > 0.83
