"""Photos and masks that a caller holds in memory."""

import io
import pickle

import nibabel
import numpy as np
import pytest
import torch
from helpers import off_centre, python, save
from monai.data import MetaTensor
from monai.transforms import LoadImage

from dermseg import DermsegError
from dermseg.formats.masks import given_region
from dermseg.formats.photos import read_photo

PHOTO, MASK = off_centre()
TENSOR = torch.from_numpy(PHOTO).permute(2, 0, 1)


@pytest.mark.parametrize("wrap", [bytes, bytearray, memoryview, io.BytesIO])
def test_bytes_give_the_pixels_of_their_file(wrap, tmp_path):
    path = save(tmp_path / "a.jpg", PHOTO)
    photo = pickle.loads(pickle.dumps(read_photo(wrap(path.read_bytes()), (48, 64))))
    assert np.array_equal(photo.pixels, read_photo(path, (48, 64)).pixels)
    assert np.array_equal(read_photo(photo.source).pixels, read_photo(path).pixels)
    assert np.array_equal(given_region(wrap(save(tmp_path / "a.png", MASK).read_bytes()), MASK.shape).mask(), MASK)


def test_nifti_bytes():
    assert np.array_equal(read_photo(nibabel.Nifti2Image(PHOTO.swapaxes(0, 1), np.eye(4)).to_bytes()).pixels, PHOTO)


def test_an_open_file_that_cannot_be_read_says_why(tmp_path):
    path = save(tmp_path / "a.png", PHOTO)
    with path.open() as text, pytest.raises(DermsegError, match="'rb'"):
        read_photo(text)
    with path.open("rb") as file:
        assert np.array_equal(read_photo(file).pixels, PHOTO)
        with pytest.raises(DermsegError, match=r"seek\(0\)"):
            read_photo(file)
    with pytest.raises(DermsegError, match="the given bytes: damaged"):
        read_photo(path.read_bytes()[:999])


TENSORS = {
    "bytes": TENSOR,
    "integers": TENSOR.long(),
    "to 255": TENSOR.float(),
    "to 1": (TENSOR / 255).requires_grad_(),
    "bfloat16": TENSOR.bfloat16(),
    "channels last": torch.from_numpy(PHOTO),
    "MONAI": MetaTensor(TENSOR),
}


@pytest.mark.parametrize("kind", TENSORS)
def test_a_tensor_gives_its_photo(kind):
    pixels = read_photo(TENSORS[kind]).pixels
    assert np.array_equal(pixels, PHOTO) and not np.may_share_memory(pixels, PHOTO)


@pytest.mark.parametrize("columns", [420, 300])
@pytest.mark.parametrize("first", [True, False])
def test_monais_transposition_is_undone(first, columns, tmp_path):
    photo, mask = PHOTO[:, :columns], MASK[:, :columns]
    load = LoadImage(ensure_channel_first=first)
    assert np.array_equal(read_photo(load(save(tmp_path / "a.png", photo))).pixels, photo)
    assert np.array_equal(given_region(load(save(tmp_path / "b.png", mask)), mask.shape).mask(), mask)


def test_what_monai_did_not_transpose_stays(tmp_path):
    load = LoadImage("PILReader", reverse_indexing=False, ensure_channel_first=True)
    assert np.array_equal(read_photo(load(save(tmp_path / "a.png", PHOTO))).pixels, PHOTO)
    np.save(tmp_path / "a.npy", MASK[:, :300])
    assert np.array_equal(given_region(LoadImage()(tmp_path / "a.npy"), (300, 300)).mask(), MASK[:, :300])


@pytest.mark.parametrize(("tensor", "cause"), [(TENSOR[None], "one picture"), (TENSOR / 50 - 2, "no photo's range")])
def test_a_batch_or_a_standardised_tensor_is_refused(tensor, cause):
    with pytest.raises(DermsegError, match=cause):
        read_photo(tensor)


def test_torch_is_not_imported():
    python("-c", "import sys, dermseg.formats.masks; assert 'torch' not in sys.modules")
