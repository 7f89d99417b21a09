"""An exported prediction is no truth, though a YOLO label file has no place to say so."""

import shutil

from helpers import call, save

from dermseg import Study
from dermseg.datasets.find_dataset import find_masks
from dermseg.datasets.practice_set import draw


def standings(folder):
    return [row.standing for row in find_masks(folder, include_predicted=True).rows]


def test_a_prediction_is_marked_beside_its_file_until_it_is_accepted(tmp_path):
    save(tmp_path / "images/a.png", draw(0, (96, 128))[0])
    call("predict", tmp_path / "images", "-o", tmp_path / "out")
    export = "export", tmp_path / "out", "--to", "yolo", "-o", tmp_path / "export"
    call(*export)
    predicted = (tmp_path / "export/labels/a.txt").read_text()
    assert standings(shutil.copytree(tmp_path / "export/labels", tmp_path / "copy/labels")) == ["predicted"]
    with Study(tmp_path / "out") as study:
        study.accept("a.png", reviewer="reader 1")
    call(*export)
    assert standings(tmp_path / "export") == [None]
    assert (tmp_path / "export/labels/a.txt").read_text() == predicted


def test_the_predictions_that_0_4_exported_stay_predictions(released_0_4, tmp_path):
    photo = draw(0, (96, 128))[0]
    save(tmp_path / "images/a.png", photo)
    save(tmp_path / "images/no lesion.png", photo * 0 + photo[0, 0])
    released_0_4("predict", tmp_path / "images", "-o", tmp_path / "out")
    released_0_4("export", tmp_path / "out", "--to", "yolo", "-o", tmp_path / "export")
    labels = shutil.copytree(tmp_path / "export/labels", tmp_path / "copy/labels")
    assert standings(labels) == ["predicted", "predicted"]
    (labels / "a.txt").write_text("0 0.1 0.1 " + (labels / "a.txt").read_text()[2:])
    assert standings(labels) == [None, "predicted"]


def test_the_mark_of_a_photo_with_the_longest_name_can_be_written(tmp_path):
    save(tmp_path / f"images/{'x' * 250}.png", draw(0, (96, 128))[0])
    call("predict", tmp_path / "images", "-o", tmp_path / "out")
    assert call("export", tmp_path / "out", "--to", "yolo", "-o", tmp_path / "export").status == 0
    assert standings(tmp_path / "export") == ["predicted"]
