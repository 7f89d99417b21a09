"""What dermseg is measured against. Each maps a photo's path to a mask file, on one thread."""

import io
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnxruntime
import segmentation_models_pytorch as smp
import torch
from monai import transforms
from PIL import Image

Pipeline = Callable[[Path, Path], None]
MEAN, DEVIATION = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
# The peers' network is untrained, and its noise would be slow to compress; they write this blob in its place.
BLOB = np.float32(1 - np.hypot(*(np.indices((192, 256)) - [[[96]], [[128]]])) / 100).clip(0, 1)


def unet() -> Any:
    return smp.Unet("resnet34", encoder_weights=None).eval()


def opencv_script(network: Callable[[Any], Any]) -> Pipeline:
    def run(photo: Path, out: Path) -> None:
        pixels = cv2.imread(str(photo))
        small = cv2.resize(pixels, (256, 192), interpolation=cv2.INTER_AREA)[..., ::-1] / np.float32(255)
        network(np.ascontiguousarray(((small - MEAN) / DEVIATION).transpose(2, 0, 1)[None]))
        mask = cv2.compare(cv2.resize(BLOB, pixels.shape[1::-1]), 0.5, cv2.CMP_GT)
        cv2.imwrite(str(out / f"{photo.stem}.png"), mask)

    return run


def peer_on_torch() -> Pipeline:
    network = torch.inference_mode()(unet())
    return opencv_script(lambda batch: network(torch.from_numpy(batch)).sigmoid())


def peer_on_onnx() -> Pipeline:
    stream, options = io.BytesIO(), onnxruntime.SessionOptions()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(unet(), (torch.zeros(1, 3, 192, 256),), stream, input_names=["x"], dynamo=False)
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(stream.getvalue(), options)
    return opencv_script(lambda batch: session.run(None, {"x": batch}))


def stock_monai() -> Pipeline:
    network, load = torch.inference_mode()(unet()), transforms.LoadImage(ensure_channel_first=True)
    prepare = transforms.Compose([transforms.Resize((256, 192)), transforms.ScaleIntensity()])

    def run(photo: Path, out: Path) -> None:
        image = load(photo)
        network(prepare(image).as_tensor()[None]).sigmoid()
        mask = transforms.Resize(image.shape[1:], mode="bilinear")(torch.from_numpy(BLOB.T)[None]) > 0.5
        save = transforms.SaveImage(out, output_ext=".png", output_dtype=np.uint8, scale=255, print_log=False)
        save(mask.float(), filename=out / photo.stem)

    return run


def decode_only(photo: Path, out: Path) -> None:
    with Image.open(photo) as image:
        image.draft(None, (256, 192))
        image.load()
