import shutil

from datasets_helpers import write_pairs
from helpers import call, off_centre, save

from dermseg.datasets.find_dataset import find_pairs


def test_check_lists_every_fault_at_once_and_training_stops_on_them(tmp_path):
    data = tmp_path / "data"
    write_pairs(data, 7)
    (data / "masks/0.png").unlink()
    (data / "images/1.png").unlink()
    (data / "images/2.png").write_bytes(b"")
    save(data / "masks/3.png", off_centre()[1])
    shutil.copy(data / "images/5.png", data / "images/4.jpg")
    checked, trained = call("check", data), call("train", data, "-o", tmp_path / "run")
    assert checked.status == trained.status == 1
    assert "5 errors" in checked.out
    assert "2 photos with masks" in checked.out
    for name in ("images/0.png", "masks/1.png", "images/2.png", "masks/3.png", "images/4.jpg"):
        assert name in checked.out
        assert name in trained.err
    assert not (tmp_path / "run").exists()


def test_an_empty_folder_is_named(tmp_path):
    done = call("check", tmp_path)
    assert done.status == 1 and f"{tmp_path}: holds no photos" in done.out


def test_our_outputs_are_no_part_of_a_dataset(tmp_path):
    write_pairs(tmp_path, 3)
    call("predict", tmp_path / "images", "-o", tmp_path / "images", "--overlay", "--crop", "--probabilities")
    pairs, problems = find_pairs(tmp_path)
    assert not problems and [pair.mask.parent.name for pair in pairs] == ["masks"] * 3
