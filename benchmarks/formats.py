"""Times reading and writing single files, each beside what it is held against, on one core, in CPU time.

python benchmarks/formats.py CAMERA_JPEGS THEIR_MASKS
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import cv2
import numpy as np
import pydicom
from PIL import Image, ImageCms

import dermseg
from dermseg.formats.encoding import mask_png, picture_file
from dermseg.formats.masks import read_region
from dermseg.formats.photos import read_photo

ROUNDS, SIZE = 3, (192, 256)
PEAK = """
import re, sys, dermseg
dermseg.segment(sys.argv[1])
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def compare(title: str, count: int, contenders: Mapping[str, Callable[[int], object]]) -> None:
    """The contenders take turns, so that a slow spell of the machine hits them all. The first is the yardstick."""
    best = dict.fromkeys(contenders, float("inf"))
    for _ in range(ROUNDS):
        for name, work in contenders.items():
            start = time.process_time()
            for number in range(count):
                work(number)
            best[name] = min(best[name], (time.process_time() - start) / count)
    print(title)
    for name, seconds in best.items():
        print(f"  {name:<16}{1000 * seconds:8.2f} ms {seconds / next(iter(best.values())):6.2f} x", flush=True)


def decode_alone(path: Path) -> None:
    with Image.open(path) as image:
        image.draft(None, SIZE[::-1])
        image.load()


def compare_reading(title: str, paths: list[Path]) -> None:
    contenders = {
        "Pillow's decode": lambda n: decode_alone(paths[n]),
        "read_photo": lambda n: read_photo(paths[n], SIZE),
    }
    compare(title, len(paths), contenders)


def saved_as(photos: list[Path], folder: Path, suffix: str, size: tuple[int, int] | None = None) -> list[Path]:
    paths = [folder / f"{photo.stem}{suffix}" for photo in photos]
    for photo, path in zip(photos, paths, strict=True):
        with Image.open(photo) as image:
            (image.resize(size) if size else image).save(path, quality=95, compress_level=1)
    return paths


def in_dicom(jpeg: Path) -> Path:
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = pydicom.uid.DermoscopicPhotographyImageStorage
    dataset.set_pixel_data(np.zeros((1, 1, 3), np.uint8), "YBR_FULL", 8)
    dataset.Rows, dataset.Columns = read_photo(jpeg, SIZE).shape
    dataset.PixelData = pydicom.encaps.encapsulate([jpeg.read_bytes()])
    dataset["PixelData"].VR = "OB"
    dataset.file_meta.TransferSyntaxUID = pydicom.uid.JPEGBaseline8Bit
    dataset.save_as(jpeg.with_suffix(".dcm"), enforce_file_format=True)
    return jpeg.with_suffix(".dcm")


def with_profile(jpeg: Path) -> Path:
    """The same pixels, with a profile that is not sRGB: its red and green have changed places."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    profile = profile.replace(b"rXYZ", b"____").replace(b"gXYZ", b"rXYZ").replace(b"____", b"gXYZ")
    body, content = b"ICC_PROFILE\0\1\1" + profile, jpeg.read_bytes()
    path = jpeg.with_stem("profiled")
    path.write_bytes(content[:2] + b"\xff\xe2" + (len(body) + 2).to_bytes(2) + body + content[2:])
    return path


def peak_megabytes(photo: Path) -> float:
    return int(subprocess.run([sys.executable, "-c", PEAK, photo], capture_output=True, check=True).stdout) / 1024


def by_opencv(pixels: np.ndarray, suffix: str) -> object:
    return cv2.imencode(
        suffix, cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 92] if suffix == ".jpg" else []
    )


cv2.setNumThreads(0)
photos, masks = (sorted(Path(folder).iterdir()) for folder in sys.argv[1:3])
with tempfile.TemporaryDirectory() as scratch:
    compare_reading("camera JPEG", photos)
    compare_reading("600 x 450 JPEG", saved_as(photos, Path(scratch), ".jpg", (600, 450)))
    compare_reading("camera PNG", saved_as(photos[::8], Path(scratch), ".png"))
    (jpeg,) = saved_as(photos[:1], Path(scratch), ".jpeg", (6000, 4000))
    files = {".jpg": jpeg, "inside DICOM": in_dicom(jpeg)}
    sources = files | {"with a profile": with_profile(jpeg), "as bytes": jpeg.read_bytes()}
    compare(
        "segmenting 24 megapixels", 3, {name: lambda _, p=path: dermseg.segment(p) for name, path in sources.items()}
    )
    measured = {name: lambda _, p=sources[name]: dermseg.segment(p).measures() for name in (".jpg", "with a profile")}
    compare("and measuring it", 3, measured)
    if sys.platform == "linux":
        print("  peak memory:", ", ".join(f"{name} {peak_megabytes(path):.0f} MB" for name, path in files.items()))

regions = [read_region(mask) for mask in masks]
drawn = [region.pixels() for region in regions]
by_pillow = {"Pillow": lambda n: np.asarray(Image.open(masks[n])) > 0}
compare("reading a camera-size mask", len(masks), by_pillow | {"read_region": lambda n: read_region(masks[n])})
writers = {"OpenCV": lambda n: cv2.imencode(".png", drawn[n]), "mask_png": lambda n: mask_png(regions[n])}
compare("writing one", len(masks), writers)
full = [read_photo(photo).pixels for photo in photos[::8]]
for kind in (".jpg", ".png"):
    writers = {
        "OpenCV": lambda n, k=kind: by_opencv(full[n], k),
        "picture_file": lambda n, k=kind: picture_file(full[n], k),
    }
    compare(f"writing a camera-size {kind}", len(full), writers)
