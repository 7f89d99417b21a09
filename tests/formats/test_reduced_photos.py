import numpy as np
import pytest
from PIL import Image

from dermseg.formats.photos import read_photo


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
@pytest.mark.parametrize(("shape", "reduced"), [((810, 300), (75, 202)), ((90, 120), (90, 120))])
def test_without_stretching_a_photo_is_only_halved(tmp_path, suffix, shape, reduced):
    Image.fromarray(np.full((*shape, 3), 150, np.uint8)).save(tmp_path / f"photo{suffix}")
    assert read_photo(tmp_path / f"photo{suffix}", (1, 150), stretch=False).pixels.shape[:2] == reduced
