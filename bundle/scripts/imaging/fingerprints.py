"""Recognises a photo after resizing, recompression, padding, flips and quarter turns. Its bits cannot rebuild it."""

from collections.abc import Iterator, Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from .arrays import Pixels

SIDE = 16
BITS = SIDE * SIDE
MOST_DIFFERING_BITS = 20  # A shrunk copy differs in up to 10; unrelated ISIC photos in 45 or more.
# Cut into this many pieces, two fingerprints that match have a piece in which at most one bit differs.
PIECES = MOST_DIFFERING_BITS // 2 + 1
PIECE_BITS = BITS // PIECES
NO_BIT_OR_ONE = np.array([0, *(1 << np.arange(PIECE_BITS))], np.int32)
AT_ONCE = 512
PADDING_NOISE = 10  # grey levels
ONES = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1).sum(1, dtype=np.uint8)


def fingerprint(pixels: Pixels) -> str:
    """64 hexadecimal digits for the whole picture. If it is padded, 64 more follow for the photo inside the padding."""
    grey, box = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), box_inside_padding(pixels)
    return signs_of(grey) + (signs_of(cut_to(grey, *box)) if box else "")


def signs_of(grey: NDArray[Any]) -> str:
    """The signs of a band of cosine coefficients. The lowest ones are left out: all centred lesions share them."""
    coefficients = cv2.dct(cv2.resize(grey.astype(np.float32), (64, 64), interpolation=cv2.INTER_AREA))
    return np.packbits(coefficients[2 : 2 + SIDE, 2 : 2 + SIDE] > 0).tobytes().hex()


def box_inside_padding(pixels: Pixels) -> tuple[float, float, float, float] | None:
    """Top, bottom, left and right, if the picture has bands of black, white or grey along its edges."""
    corners = pixels[[0, -1], [0, -1]]  # Every edge has one of these two.
    for colour in corners[np.ptp(corners, axis=1) <= PADDING_NOISE]:
        difference = cv2.cvtColor(cv2.absdiff(pixels, np.array([*colour, 0], float)), cv2.COLOR_RGB2GRAY)
        is_photo = difference > PADDING_NOISE
        # JPEG leaves a few stray pixels in the padding.
        rows, columns = (np.flatnonzero(is_photo.mean(axis) > 0.05) for axis in (1, 0))
        if min(len(rows), len(columns)) < 2 * SIDE:
            continue
        down, across = slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
        inside = is_photo[down, across]
        # A lesion on even, pale skin does not fill its box as a photo does. A round view on black does count.
        if inside.shape != is_photo.shape and (inside.mean() > 0.85 or colour.max() <= PADDING_NOISE):
            return *ends_of(difference[:, across].mean(1), down), *ends_of(difference[down].mean(0), across)
    return None


def ends_of(profile: NDArray[Any], span: slice) -> tuple[float, float]:
    """Where the photo starts and stops, to a fraction of a pixel, as shrinking has mixed its edge with the padding."""
    lines = profile[span], profile[span][::-1]
    before, after = (float((1 - line[:3] / max(line[3], 1)).clip(0, 1).sum()) for line in lines)
    return span.start + before * (span.start > 0), span.stop - after * (span.stop < len(profile))


def cut_to(grey: NDArray[Any], top: float, bottom: float, left: float, right: float) -> NDArray[Any]:
    height, width = round(bottom - top), round(right - left)
    down, across = (bottom - top) / height, (right - left) / width
    to_source = np.array([(across, 0, left + (across - 1) / 2), (0, down, top + (down - 1) / 2)])
    inner = cv2.warpAffine(grey, to_source, (width, height), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    return np.pad(inner[1:-1, 1:-1], 1, "edge")  # Its outermost pixels still have some of the padding's colour.


def bits_of(fingerprints: Sequence[str]) -> NDArray[np.uint8]:
    return np.unpackbits(np.frombuffer(bytes.fromhex("".join(fingerprints)), np.uint8)).reshape(-1, BITS)


def owners_of(fingerprints: Sequence[str]) -> NDArray[np.intp]:
    """For each row of `bits_of`, the index of its fingerprint."""
    return np.arange(len(fingerprints)).repeat([4 * len(text) // BITS for text in fingerprints])


def with_turns(bits: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Eight rows for each. A flip changes the sign of every odd cosine, and a transposition transposes them."""
    odd = np.indices((SIDE, SIDE), np.uint8) % 2
    squares = bits.reshape(-1, 1, SIDE, SIDE) ^ np.stack([odd[0] * 0, odd[0], odd[1], odd[0] ^ odd[1]])
    return np.concatenate([squares, squares.swapaxes(2, 3)], axis=1).reshape(-1, BITS)


def pieces_as_numbers(bits: NDArray[np.uint8]) -> NDArray[np.int32]:
    """Neighbouring bits tend to agree, so each piece takes its bits from all over."""
    spread = bits[:, : PIECES * PIECE_BITS].reshape(-1, PIECE_BITS, PIECES)
    pieces = np.zeros((len(bits), PIECES), np.int32)
    for place in range(PIECE_BITS):
        pieces |= spread[:, place].astype(np.int32) << place
    return pieces.T


def candidates(asked: NDArray[np.int32], known: NDArray[np.int32]) -> Iterator[tuple[NDArray[np.intp], ...]]:
    """The indices of the pieces, asked and known, that differ in at most one bit."""
    order = np.argsort(known)
    ordered = known[order]
    is_known = np.zeros(1 << PIECE_BITS, bool)
    is_known[known] = True
    # In sorted order, the look-ups stay in the processor's cache.
    for some in np.array_split(np.argsort(asked), 1 + len(asked) // AT_ONCE):
        probes = asked[some, None] ^ NO_BIT_OR_ONE
        rows, columns = np.nonzero(is_known[probes])
        first, last = (np.searchsorted(ordered, probes[rows, columns], side) for side in ("left", "right"))
        counts = last - first
        within = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
        yield np.repeat(some[rows], counts), order[np.repeat(first, counts) + within]


def matches(these: Sequence[str], those: Sequence[str], turned: bool = True) -> list[tuple[int, int]]:
    """The index pairs that show the same photo, in order. No pair is missed, though few are compared."""
    ours, theirs = with_turns(bits_of(these)) if turned else bits_of(these), bits_of(those)
    our_bytes, their_bytes = np.packbits(ours, axis=1), np.packbits(theirs, axis=1)
    our_owners, their_owners = owners_of(these).repeat(8 if turned else 1), owners_of(those)
    found: set[tuple[int, int]] = set()
    # Each piece that is asked for takes 24 look-ups, so the side without turns asks.
    for asked, known in zip(pieces_as_numbers(theirs), pieces_as_numbers(ours), strict=True):
        for columns, rows in candidates(asked, known):
            differing = ONES.take(our_bytes.take(rows, 0) ^ their_bytes.take(columns, 0))
            near = np.einsum("ij->i", differing, dtype=np.uint16) <= MOST_DIFFERING_BITS  # faster than sum
            found.update(zip(our_owners[rows[near]].tolist(), their_owners[columns[near]].tolist(), strict=True))
    return sorted(found)


def twins(fingerprints: Sequence[str], turned: bool = True) -> list[tuple[int, int]]:
    """Pairs of an earlier and a later index that link all copies of each photo. Exact copies link only to the first."""
    firsts: dict[str, int] = {}
    links = [(firsts.setdefault(text, index), index) for index, text in enumerate(fingerprints)]
    distinct, indices = list(firsts), list(firsts.values())
    links += [(indices[a], indices[b]) for a, b in matches(distinct, distinct, turned)]
    return sorted((a, b) for a, b in links if a < b)
