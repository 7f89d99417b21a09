"""Recognises a photo again after resizing, recompression, flips and quarter turns, from bits that cannot rebuild it."""

from collections.abc import Iterator, Sequence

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
ONES = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1).sum(1, dtype=np.uint8)


def fingerprint(pixels: Pixels) -> str:
    """The signs of a band of cosine coefficients. The lowest ones are left out: all centred lesions share them."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
    coefficients = cv2.dct(cv2.resize(grey, (64, 64), interpolation=cv2.INTER_AREA))
    return np.packbits(coefficients[2 : 2 + SIDE, 2 : 2 + SIDE] > 0).tobytes().hex()


def bits_of(fingerprints: Sequence[str]) -> NDArray[np.uint8]:
    return np.unpackbits(np.frombuffer(bytes.fromhex("".join(fingerprints)), np.uint8)).reshape(-1, BITS)


def with_turns(bits: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Eight rows for each. A flip changes the sign of every odd cosine, and a transposition transposes them."""
    odd = np.indices((SIDE, SIDE), np.uint8) % 2
    squares = bits.reshape(-1, 1, SIDE, SIDE) ^ np.stack([odd[0] * 0, odd[0], odd[1], odd[0] ^ odd[1]])
    return np.concatenate([squares, squares.swapaxes(2, 3)], axis=1).reshape(-1, BITS)


def pieces_of(bits: NDArray[np.uint8]) -> NDArray[np.int32]:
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
    for start in range(0, len(asked), AT_ONCE):
        probes = asked[start : start + AT_ONCE, None] ^ NO_BIT_OR_ONE
        rows, columns = np.nonzero(is_known[probes])
        first, last = (np.searchsorted(ordered, probes[rows, columns], side) for side in ("left", "right"))
        counts = last - first
        within = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
        yield start + np.repeat(rows, counts), order[np.repeat(first, counts) + within]


def matches(these: Sequence[str], those: Sequence[str], turned: bool = True) -> list[tuple[int, int]]:
    """The index pairs that show the same photo, in order. No pair is missed, though few are compared."""
    ours, theirs = with_turns(bits_of(these)) if turned else bits_of(these), bits_of(those)
    our_bytes, their_bytes = np.packbits(ours, axis=1), np.packbits(theirs, axis=1)
    found: set[tuple[int, int]] = set()
    for asked, known in zip(pieces_of(ours), pieces_of(theirs), strict=True):
        for rows, columns in candidates(asked, known):
            near = ONES[our_bytes[rows] ^ their_bytes[columns]].sum(1) <= MOST_DIFFERING_BITS
            found.update(zip((rows[near] // (8 if turned else 1)).tolist(), columns[near].tolist(), strict=True))
    return sorted(found)


def twins(fingerprints: Sequence[str], turned: bool = True) -> list[tuple[int, int]]:
    """Pairs of an earlier and a later index that link all copies of each photo. Exact copies link only to the first."""
    firsts: dict[str, int] = {}
    links = [(firsts.setdefault(text, index), index) for index, text in enumerate(fingerprints)]
    distinct, indices = list(firsts), list(firsts.values())
    links += [(indices[a], indices[b]) for a, b in matches(distinct, distinct, turned)]
    return sorted((a, b) for a, b in links if a < b)
