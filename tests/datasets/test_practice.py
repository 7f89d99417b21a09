import pytest
from helpers import call


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def folder(tmp_path):
    call("practice", "-o", tmp_path, "--count", 2)
    return tmp_path


def test_the_same_set_can_be_asked_for_again(folder):
    assert call("practice", "-o", folder, "--count", 2).status == 0


@pytest.mark.parametrize("options", [("--count", 1), ("--count", 3), ("--count", 2, "--readers")])
def test_another_set_is_refused(folder, options):
    assert "choose a new folder" in call("practice", "-o", folder, *options).err


def test_a_changed_set_is_refused_and_kept(folder):
    (folder / "images/practice_000.jpg").write_bytes(b"a photo of my own")
    before = contents(folder)
    assert call("practice", "-o", folder, "--count", 2).status == 2
    assert contents(folder) == before
