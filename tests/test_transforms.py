import pickle

import numpy as np
import pytest
import torch
from helpers import BUNDLE, jaccard, off_centre, python, save
from monai.data import DataLoader, Dataset
from monai.transforms import (
    Compose,
    EnsureChannelFirstd,
    EnsureTyped,
    Flipd,
    Invertd,
    LoadImaged,
    Resized,
    ScaleIntensityRanged,
)
from PIL import Image

import dermseg
from dermseg.transforms import CropToLesiond, SegmentLesiond

PHOTO, TRUTH = off_centre()
PIPELINES = {
    "path": [],
    "loaded": [LoadImaged("image", ensure_channel_first=True)],
    "channels last": [LoadImaged("image")],
    "from 0 to 1": [LoadImaged("image"), EnsureChannelFirstd("image"), ScaleIntensityRanged("image", 0, 255, 0, 1)],
}


@pytest.mark.parametrize("width", [420, 300])
@pytest.mark.parametrize("name", PIPELINES)
def test_mask_and_crop_are_the_librarys_on_the_tensors_own_axes(tmp_path, name, width):
    photo = save(tmp_path / "a.png", PHOTO[:, :width])
    lesion, loading = dermseg.segment(photo), PIPELINES[name]
    item = Compose([*loading, SegmentLesiond("image")])({"image": photo})
    mask = np.asarray(item["pred"]).squeeze()
    assert np.array_equal(mask.T if loading else mask, lesion.mask) and item["pred_confidence"] == lesion.confidence
    for given in (item, {"image": item["image"]}):
        crop = np.asarray(CropToLesiond("image")(given)["image"]) * (255 if name == "from 0 to 1" else 1)
        assert np.array_equal(crop.transpose((2, 1, 0) if loading else (1, 2, 0)).round(), lesion.crop())


def test_a_true_mask_is_cropped_with_its_photo_and_stays_a_mask(tmp_path):
    files = {"image": save(tmp_path / "a.png", np.dstack([TRUTH * np.uint8(255)] * 3))}
    files["label"] = save(tmp_path / "a_mask.png", TRUTH)
    keys = "image", "label"
    item = Compose([LoadImaged(keys, ensure_channel_first=True), CropToLesiond(keys, "label", size=64)])(files)
    assert item["label"].unique().tolist() == [0, 255] and item["label"].mean() > 1.3 * 255 * TRUTH.mean()
    assert jaccard(np.asarray(item["label"][0]), np.asarray(item["image"][0] > 127)) > 0.97


def test_arrays_tensors_and_bytes_give_one_mask(tmp_path):
    tensor, content = torch.from_numpy(PHOTO).permute(2, 0, 1), save(tmp_path / "a.png", PHOTO).read_bytes()
    expected = dermseg.segment(PHOTO).mask
    for photo in (tensor, tensor / 255, tensor.numpy(), content):
        assert np.array_equal(SegmentLesiond("image")({"image": photo})["pred"][0], expected)
    assert np.array_equal(dermseg.Lesion.from_mask(content, torch.tensor(expected)[None]).mask, expected)
    assert dermseg.refine(dermseg.segment(content), inside=[(400, 10)]).mask[10, 400]


def test_a_mask_of_another_size_is_refused():
    with pytest.raises(dermseg.DermsegError, match="shape"):
        CropToLesiond("image")({"image": PHOTO, "pred": TRUTH.T})


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_workers_batch_crops_also_of_photos_with_no_lesion(tmp_path, start):
    photos = [PHOTO, np.rot90(PHOTO), np.full((90, 120, 3), (220, 180, 160), np.uint8), PHOTO[:, :300]]
    items = [{"image": str(save(tmp_path / f"{number}.png", photo))} for number, photo in enumerate(photos)]
    steps = [*PIPELINES["loaded"], SegmentLesiond("image"), CropToLesiond(["image", "pred"], size=32)]
    dataset = Dataset(items, Compose(steps))
    expected = torch.stack([item["image"] for item in dataset])  # The model has run before the fork.
    (batch,) = DataLoader(dataset, batch_size=4, num_workers=1, multiprocessing_context=start, timeout=300)
    assert torch.equal(batch["image"], expected) and expected.shape == (4, 3, 32, 32)
    assert batch["pred"].flatten(1).any(1).tolist() == [True, True, False, True]


@pytest.mark.parametrize("options", [{}, {"square": True, "margin": 2}, {"size": 96}])
def test_a_crop_is_inverted_to_its_place_in_the_photo(tmp_path, options):
    crop = CropToLesiond(["image", "pred"], **options)
    steps = Compose([*PIPELINES["loaded"], Resized("image", (320, 240)), SegmentLesiond("image"), crop])
    item = steps({"image": save(tmp_path / "a.png", PHOTO)})
    back = Invertd("pred", steps, orig_keys="image")(item)["pred"]
    assert jaccard(np.asarray(back[0]).T, TRUTH) > 0.88


def test_a_square_photo_whose_axes_could_be_either_way_is_refused(tmp_path):
    item = Compose([*PIPELINES["loaded"], SegmentLesiond("image")])({"image": save(tmp_path / "a.png", PHOTO[:, :300])})
    wanted = CropToLesiond("image")(item)["image"]
    without_metadata = EnsureTyped(["image", "pred"], track_meta=False)(item)
    assert torch.equal(CropToLesiond("image")(without_metadata)["image"], wanted)
    with pytest.raises(dermseg.DermsegError, match="only one of image and pred"):
        CropToLesiond("image")({**item, "image": without_metadata["image"]})


@pytest.mark.parametrize("loaded", [["image"], ["image", "label"]])
def test_a_mask_file_is_used_only_if_it_surely_lies_as_the_photo_does(tmp_path, loaded):
    exif = Image.Exif()
    exif[274] = 3
    files = {"image": save(tmp_path / "a.png", PHOTO), "label": save(tmp_path / "mask.png", TRUTH)}
    load, crop = LoadImaged(loaded, ensure_channel_first=True), CropToLesiond("image", "label")
    wanted = dermseg.Lesion.from_mask(PHOTO, TRUTH).crop()
    assert np.array_equal(np.asarray(crop(load(files))["image"]).T, wanted)
    files["image"] = save(tmp_path / "turned.jpg", np.rot90(PHOTO, 2), exif=exif)
    assert crop(files)["image"].shape[1:] == wanted.shape[:2]
    with pytest.raises(dermseg.DermsegError, match="EXIF"):
        crop(load(files))


def test_a_mask_file_is_refused_for_a_photo_that_was_moved(tmp_path):
    files = {"image": save(tmp_path / "a.png", PHOTO), "label": save(tmp_path / "mask.png", TRUTH)}
    with pytest.raises(dermseg.DermsegError, match="loaded and moved"):
        CropToLesiond("image", "label")(Compose([*PIPELINES["loaded"], Flipd("image")])(files))


def test_a_mask_is_refused_if_its_photo_was_moved_without_it(tmp_path):
    item = Compose([*PIPELINES["loaded"], SegmentLesiond("image")])({"image": save(tmp_path / "a.png", PHOTO)})
    crop = CropToLesiond("image")
    assert torch.equal(crop(Flipd(["image", "pred"], 0)(item))["image"], crop(item)["image"].flip(1))
    with pytest.raises(dermseg.DermsegError, match="same steps"):
        crop(Flipd("image", 0)(item))


@pytest.mark.parametrize("as_file", [True, False])
def test_two_crops_never_come_out_on_different_axes(tmp_path, as_file):
    label = save(tmp_path / "mask.png", TRUTH) if as_file else TRUTH
    steps = Compose(PIPELINES["loaded"])({"image": save(tmp_path / "a.png", PHOTO), "label": label})
    with pytest.raises(dermseg.DermsegError, match="Load both"):
        CropToLesiond(["image", "label"], "label", size=64)(steps)


def test_a_transform_stays_on_the_cpu_where_there_is_a_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    for transform in SegmentLesiond(model=BUNDLE / "models/lite.pt"), CropToLesiond(model=BUNDLE / "models/lite.pt"):
        assert pickle.loads(pickle.dumps(transform)).segmenter.device == "cpu"


@pytest.mark.parametrize("model", ["lite", BUNDLE / "models/lite.pt"], ids=["onnx", "pt"])
@pytest.mark.parametrize(("device", "words"), [("gpu", 'device is "cpu"'), ("cuda:99", "cannot run on cuda:99")])
def test_a_device_that_is_not_there_is_refused(model, device, words):
    with pytest.raises(dermseg.DermsegError, match=words):
        SegmentLesiond(model=model, device=device)


@pytest.mark.cuda
def test_a_transform_starts_cuda_only_if_it_is_asked_to(on_cuda):
    if not on_cuda:
        pytest.skip("needs a GPU")
    program = """
import torch, dermseg
from dermseg.datasets.practice_set import draw
from dermseg.transforms import CropToLesiond, SegmentLesiond
item = {"image": draw(0, (96, 128))[0]}
on_cpu = SegmentLesiond(model="dsnet")
mask = on_cpu(item)["pred"]
CropToLesiond(model="dsnet")(item)
print(torch.cuda.is_initialized())
on_gpu = SegmentLesiond(model="dsnet", device="cuda")
print(bool((on_gpu(item)["pred"] != mask).float().mean() < 0.01), torch.cuda.is_initialized())
print(dermseg.Segmenter("dsnet").device)
"""
    assert python("-c", program).stdout.split() == ["False", "True", "True", "cuda"]
