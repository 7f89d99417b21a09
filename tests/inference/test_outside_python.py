"""The Node example follows outside-python.md, and must draw the masks that `predict` draws."""

import subprocess

import cv2
import numpy as np
import pytest
from helpers import BUNDLE, ROOT, call, jaccard, load, save
from PIL import Image

from dermseg.datasets.practice_set import draw

pytestmark = pytest.mark.skipif(
    not (ROOT / "node_modules/onnxruntime-web").is_dir(), reason="needs Node.js and `npm ci`, which `make test` runs"
)


def on_its_side():
    """As a phone saves a portrait photo: in landscape, with a tag that turns it."""
    exif = Image.Exif()
    exif[0x112] = 6
    return np.rot90(draw(3, (800, 600))[0]), {"exif": exif}


def with_hole():
    """A lesion with skin in its middle."""
    photo, mask = draw(0, (192, 256))
    rows, columns = np.nonzero(mask)
    centre = int(columns.mean()), int(rows.mean())
    disc = cv2.circle(np.zeros(mask.shape, np.float32), centre, int(0.3 * mask.sum() ** 0.5), 1, cv2.FILLED)
    hole = cv2.GaussianBlur(disc, (0, 0), 1)[..., None]
    skin = np.roll(photo, (96, 128), (0, 1))
    return np.uint8(photo * (1 - hole) + skin * hole), {}


def two_lesions():
    photo = draw(1, (450, 600))[0]
    smaller = cv2.copyMakeBorder(cv2.resize(photo, (300, 225)), 0, 225, 0, 0, cv2.BORDER_REFLECT)
    return np.hstack([photo, smaller]), {}


PHOTOS = {
    "landscape.jpg": two_lesions,
    "portrait.png": lambda: (draw(2, (701, 433))[0], {}),
    "turned.jpg": on_its_side,
    "hole.png": with_hole,
}


@pytest.mark.parametrize("name", PHOTOS)
def test_the_node_example_agrees_with_predict(name, tmp_path):
    pixels, options = PHOTOS[name]()
    photo = save(tmp_path / name, pixels, **options)
    command = ["node", BUNDLE / "docs/segment.mjs", BUNDLE / "models/lite.onnx", photo, tmp_path / "mask.png"]
    subprocess.run(command, check=True, timeout=120)
    call("predict", photo, "-o", tmp_path / "out")
    expected = load(tmp_path / "out" / f"{photo.stem}_segmentation.png")
    assert expected.any()
    assert jaccard(load(tmp_path / "mask.png"), expected) >= 0.98
