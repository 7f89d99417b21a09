import cv2
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from dermseg.formats.photos import read_photo
from dermseg.imaging.fingerprints import fingerprint, matches, signs_of, twins

BAND = st.sampled_from([0, 7, 40, 101])


def photo(seed):
    blotches = cv2.resize(
        np.random.default_rng(seed).normal(0, 14, (24, 32)), (400, 300), interpolation=cv2.INTER_CUBIC
    )
    return (blotches[..., None] + (190, 150, 130)).clip(0, 255).astype(np.uint8)


def print_of(pixels):
    return fingerprint(read_photo(pixels, (192, 256)).pixels)


@settings(max_examples=30)
@given(st.integers(0, 3), st.tuples(BAND, BAND), st.tuples(BAND, BAND), st.sampled_from([0, 114, 255]))
def test_a_turned_and_padded_copy_is_found_and_no_other_photo(turns, rows, columns, grey):
    padded = (np.pad(np.rot90(photo(seed), turns), (rows, columns, (0, 0)), constant_values=grey) for seed in (1, 2))
    assert twins([*map(print_of, padded), print_of(photo(2))]) == [(1, 2)]


def test_what_earlier_releases_stored_for_a_padded_photo_still_matches():
    pixels = read_photo(np.pad(photo(1), ((0, 80), (0, 0), (0, 0))), (192, 256)).pixels
    assert matches([fingerprint(pixels)], [signs_of(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))]) == [(0, 0)]
