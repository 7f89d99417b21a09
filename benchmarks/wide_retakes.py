"""Simulated retakes of a wide photo: another pose, distance, light and focus, with lesions added and doubled."""

from typing import NamedTuple

import cv2
import numpy as np


class Retake(NamedTuple):
    photo: np.ndarray
    sources: np.ndarray  # for each of its pixels, the x and y in the first photo
    added: list  # the index of the lesion that was copied, and the copy's x and y in the first photo
    doubled: list  # indices of the first photo's lesions

    def shows(self, place):
        """Whether a place of the first photo lies in this one, and not at its very edge."""
        inner = self.sources[8:-8:2, 8:-8:2]
        return np.hypot(inner[..., 0] - place[0], inner[..., 1] - place[1]).min() < 3


def waves(random, shape, cells):
    return cv2.resize(random.standard_normal((cells, cells), np.float32), shape[::-1], interpolation=cv2.INTER_CUBIC)


def window(x, y, reach):
    return np.s_[round(y) - reach : round(y) + reach + 1, round(x) - reach : round(x) + reach + 1]


def has_room(spots, x, y, reach, shape, but=None):
    gaps = np.hypot(spots[:, 0] - x, spots[:, 1] - y) - spots[:, 2] / 2
    is_alone = (np.delete(gaps, [] if but is None else but) > reach).all()
    return is_alone and reach + 1 < x < shape[1] - reach - 2 and reach + 1 < y < shape[0] - reach - 2


def enlarge(photo, x, y, diameter, factor):
    """Magnifies the lesion in place, and squeezes the skin just around it."""
    reach = round(factor * diameter) + 2
    offsets = np.indices((2 * reach + 1,) * 2)[::-1].astype(np.float32) - reach
    radii = np.hypot(*offsets) + 1e-6
    sources = offsets * np.interp(
        radii, [0, 0.7 * reach, reach, 2 * reach], [0, 0.7 * reach / factor, reach, 2 * reach]
    )
    area = window(x, y, reach)
    photo[area] = cv2.remap(photo[area].copy(), *(sources / radii + reach).astype(np.float32), cv2.INTER_CUBIC)


def copy_lesion(first, photo, spot, x, y):
    """Lays a lesion of the first photo on other skin, as the ratio of its colour to that of its own skin."""
    reach = round(0.8 * spot[2]) + 1
    radii = np.hypot(*(np.indices((2 * reach + 1,) * 2) - reach)) / reach
    lesion = first[window(spot[0], spot[1], reach)] + np.float32(1)
    ratio = lesion / np.median(lesion[(radii > 0.8) & (radii < 1.1)], axis=0)
    weight = np.clip((1 - radii) / 0.25, 0, 1)[..., None]
    photo[window(x, y, reach)] = (photo[window(x, y, reach)] * ratio**weight).clip(0, 255)


def changed(first, spots, moles, random, factor):
    """Enlarges two of the moles, and copies two others to skin between the lesions."""
    photo, shape, added = first.copy(), first.shape[:2], []
    order = random.permutation(moles)
    fitting = [i for i in order if has_room(spots, *spots[i, :2], factor * spots[i, 2] + 3, shape, but=i)]
    doubled = fitting[: min(2, len(spots) // 4)]
    for index in doubled:
        enlarge(photo, *spots[index], factor)
    for index in fitting[len(doubled) :][:2]:
        for _ in range(200):
            x, y = random.dirichlet([2, 2, 2]) @ spots[random.choice(len(spots), 3), :2]
            reach = round(2 * spots[index, 2])
            if has_room(spots, x, y, reach, shape) and is_bare_skin(first, x, y, reach, spots):
                copy_lesion(first, photo, spots[index], x, y)
                added.append((index, (x, y)))
                spots = np.vstack([spots, (x, y, spots[index, 2])])
                break
    return photo, added, doubled


def is_bare_skin(photo, x, y, reach, spots):
    """Even, and of the colour of the skin beside the nearest lesion."""
    x0, y0, diameter = spots[np.hypot(spots[:, 0] - x, spots[:, 1] - y).argmin()]
    beside = cv2.getRectSubPix(photo, (round(3 * diameter) + 2,) * 2, (x0, y0))
    logs = np.log(photo[window(x, y, reach)] + np.float32(6))
    return logs[..., 1].std() < 0.1 and np.abs(logs.mean((0, 1)) - np.log(np.median(beside, (0, 1)) + 6)).max() < 0.25


def retake(first, spots, moles, seed, factor):
    """`spots` has the x, y and diameter of each lesion. `moles` are the indices of those that may be changed."""
    random, shape = np.random.default_rng(seed), first.shape[:2]
    photo, added, doubled = changed(first, spots, moles, random, factor)
    size, middle = max(shape), complex(*shape[::-1]) / 2
    rows, columns = np.indices(shape, np.float32)
    places = (columns + 1j * rows - middle) / size
    tilt, slant, shift = (complex(*random.normal(0, spread, 2)) for spread in (0.12, 0.04, 0.03))
    places = (places + slant * places.conj()) / (1 + (places * tilt).real)
    places = places * np.exp(complex(random.uniform(-0.2, 0.2), random.uniform(-0.25, 0.25))) + shift
    places = (places + 0.007 * (waves(random, shape, 5) + 1j * waves(random, shape, 5))) * size + middle
    sources = np.dstack([places.real, places.imag]).astype(np.float32)
    photo = cv2.remap(photo, sources, None, cv2.INTER_CUBIC, borderValue=(90, 95, 100))

    light = np.exp(random.uniform(-0.25, 0.08) + 0.08 * waves(random, shape, 3))[..., None]
    tint = np.exp(random.normal(0, 0.04, 3)).astype(np.float32)
    photo = 255 * (photo / np.float32(255)) ** random.uniform(0.85, 1.2) * light * tint
    photo = cv2.GaussianBlur(photo, (0, 0), random.uniform(0.3, 0.9) * max(1, size / 1000))
    photo += random.uniform(1, 3) * random.standard_normal((*shape, 1), np.float32)
    content = cv2.imencode(".jpg", photo.clip(0, 255).astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, 88])[1]
    return Retake(cv2.imdecode(content, cv2.IMREAD_COLOR), sources, added, doubled)
