"""Writes each lesion's number beside it, so that an overlay is a map of the table's rows."""

from itertools import product

import cv2
import numpy as np

from .arrays import Pixels
from .lesion_list import LesionList

FONT = cv2.FONT_HERSHEY_SIMPLEX
TEXT_HEIGHT = 1 / 110  # of the photo's longer side
LEAST_TEXT_HEIGHT = 9  # pixels
INK, EDGE = (255, 255, 255), (0, 0, 0)


def draw_numbers(picture: Pixels, lesions: LesionList) -> None:
    """In place. A number goes to the side of its lesion where it covers the least of other lesions and numbers."""
    height = max(LEAST_TEXT_HEIGHT, round(TEXT_HEIGHT * max(lesions.shape)))
    stroke, gap = max(1, height // 8), height // 3
    size = cv2.getFontScaleFromHeight(FONT, height, stroke)
    windows = [lesion.region.window for lesion in lesions]
    # The left, top, right and bottom of each lesion, and then of each number.
    taken = np.zeros((2 * len(lesions), 4), int)
    taken[: len(lesions)] = [(columns.start, rows.start, columns.stop, rows.stop) for rows, columns in windows]
    for index, lesion in enumerate(lesions):
        text = str(lesion.number)
        width = cv2.getTextSize(text, FONT, size, stroke)[0][0]
        left, top, right, bottom = taken[index].tolist()
        middle_x, middle_y = (left + right - width) // 2, (top + bottom - height) // 2
        sides = [
            (right + gap, middle_y),
            (left - gap - width, middle_y),
            (middle_x, top - gap - height),
            (middle_x, bottom + gap),
        ]
        corners = np.clip(sides, 0, (max(0, picture.shape[1] - width), max(0, picture.shape[0] - height)))
        places = np.hstack([corners, corners + np.array([width, height])])
        shared = np.minimum(places[:, None, 2:], taken[:, 2:]) - np.maximum(places[:, None, :2], taken[:, :2])
        best = places[shared.clip(0).prod(2).sum(1).argmin()]
        taken[len(lesions) + index] = best
        x, y = int(best[0]), int(best[3])
        for across, down in product((-stroke, stroke), repeat=2):  # A dark edge, for pale skin.
            cv2.putText(picture, text, (x + across, y + down), FONT, size, EDGE, stroke, cv2.LINE_AA)
        cv2.putText(picture, text, (x, y), FONT, size, INK, stroke, cv2.LINE_AA)
