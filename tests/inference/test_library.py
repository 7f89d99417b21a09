import io
import json
import multiprocessing
import pickle
import shutil
import weakref
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from helpers import BUNDLE, call, jaccard, load, off_centre, rows, save
from PIL import Image

import dermseg
from dermseg.datasets.practice_set import draw

PHOTO, TRUTH = off_centre()


def test_threads_share_a_segmenter():
    segmenter, pictures = dermseg.Segmenter(), [draw(seed, (90, 120))[0] for seed in range(12)]
    with ThreadPoolExecutor(4) as pool:
        for picture, a, b in zip(pictures, pool.map(segmenter, pictures), segmenter.map(pictures, 3), strict=True):
            assert np.array_equal(a.mask, segmenter(picture).mask) and np.array_equal(a.mask, b.mask)


def test_a_segmenter_and_its_lesions_cross_to_a_spawned_process():
    segmenter = dermseg.Segmenter(threshold=0.1)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        lesion = pool.submit(segmenter, PHOTO).result()
    assert np.array_equal(lesion.mask, segmenter(PHOTO).mask) and lesion.mask.sum() > dermseg.segment(PHOTO).mask.sum()


def test_map_can_go_on_past_a_bad_photo(tmp_path):
    photos = [PHOTO, tmp_path / "missing.jpg", PHOTO]
    first, error, last = dermseg.Segmenter().map(photos, keep_going=True)
    assert first.status == last.status == "ok" and isinstance(error, dermseg.DermsegError)
    with pytest.raises(dermseg.DermsegError, match=r"missing\.jpg"):
        list(dermseg.Segmenter().map(photos))


def test_the_mask_is_read_only():
    lesion = dermseg.segment(PHOTO)
    for mask in (lesion.mask, pickle.loads(pickle.dumps(lesion)).mask):
        with pytest.raises(ValueError, match="read-only"):
            mask[0, 0] = True


@pytest.mark.parametrize(
    "make",
    [
        lambda photo: dermseg.Lesion.from_mask(photo, TRUTH),
        lambda photo: dermseg.refine(dermseg.segment(photo), outside=[(5, 5)]),
        lambda photo: dermseg.segment(photo, at=np.argwhere(TRUTH).mean(0)[::-1]),
        dermseg.segment,
    ],
    ids=["from_mask", "refine", "at", "segment"],
)
def test_a_bgr_array_is_doubted_however_its_lesion_was_made(make):
    swapped = make(PHOTO[..., ::-1])
    assert swapped.status == "review"
    assert swapped.reason.count("BGR") == 1
    assert "BGR" not in make(PHOTO).reason


def test_a_large_photo_has_one_mask_as_an_array_and_as_a_pil_image():
    image = Image.fromarray(PHOTO).resize((2101, 1503))
    assert np.array_equal(dermseg.segment(image).mask, dermseg.segment(np.array(image)).mask)


@pytest.mark.parametrize("height", [1, 16, 37])
def test_every_row_of_a_pil_image_is_kept(height):
    lesion = dermseg.Lesion.from_polygons(Image.fromarray(PHOTO[:height]), [])
    assert np.array_equal(lesion.crop(), PHOTO[:height])


def test_a_lesion_is_the_same_from_probabilities_a_mask_a_file_or_polygons(tmp_path):
    photo = save(tmp_path / "a.png", np.rot90(PHOTO))
    lesion = dermseg.segment(photo)
    lesion.save(tmp_path / "mask.png")
    masks = lesion.mask, lesion.mask * 255, lesion.mask * 1.0, Image.fromarray(lesion.mask), tmp_path / "mask.png"
    others = [dermseg.Lesion.from_mask(photo, mask) for mask in masks]
    for other in (*others, dermseg.Lesion.from_polygons(photo, lesion.polygons)):
        assert np.array_equal(other.mask, lesion.mask) and other.measures(0.1) == lesion.measures(0.1)
        assert np.array_equal(other.crop(), lesion.crop()) and other.confidence is None
    with pytest.raises(dermseg.DermsegError, match="shape"):
        dermseg.Lesion.from_mask(photo, lesion.mask.T)
    with pytest.raises(dermseg.DermsegError, match="the photo itself"):
        lesion.save(photo)


def test_a_mask_is_saved_to_an_open_file():
    lesion, file = dermseg.segment(PHOTO), io.BytesIO()
    lesion.save(file)
    assert np.array_equal(load(io.BytesIO(file.getvalue())) > 0, lesion.mask)


def test_dir_lists_the_public_names():
    assert {name for name in dir(dermseg) if not name.startswith("_")} == set(dermseg.__all__)


def test_a_lesion_shows_itself_upright():
    picture = load(io.BytesIO(dermseg.segment(np.rot90(PHOTO))._repr_png_()))
    assert picture.shape == (512, 366, 3) and (picture == (0, 255, 0)).all(2).any()


def test_thresholds_work_where_eight_bits_run_out():
    thresholds = 0.0005, 0.001, 0.5, 0.997, 0.9985
    areas = [dermseg.Segmenter(threshold=threshold)(PHOTO).mask.sum() for threshold in thresholds]
    assert areas == sorted(set(areas), reverse=True)


def test_a_model_has_one_identity_in_either_file(tmp_path):
    copies = (shutil.copy(BUNDLE / f"models/lite{suffix}", tmp_path / f"mine{suffix}") for suffix in (".pt", ".onnx"))
    identities = {dermseg.Segmenter(model).label.split()[-1] for model in ("lite", *copies)}
    assert len(identities) == 1 and dermseg.Segmenter("dsnet").label.split()[-1] not in identities


def test_several_models_predict_with_their_mean(tmp_path):
    photo = save(tmp_path / "a.png", PHOTO)
    alone = [dermseg.Segmenter(model)(photo).probabilities for model in ("lite", "dsnet")]
    assert call("predict", photo, "-o", tmp_path / "out", "--model", "lite", "--model", "dsnet").status == 0
    together = dermseg.Segmenter(["lite", "dsnet"])(photo)
    assert np.abs(together.probabilities - np.mean(alone, 0)).max() < 0.01 < np.abs(alone[0] - alone[1]).max()
    assert jaccard(load(tmp_path / "out/a_segmentation.png"), together.mask) == 1
    assert rows(tmp_path / "out/lesions.csv")[0]["model"].startswith("lite+dsnet ")


def test_the_click_network_is_no_segmenter():
    with pytest.raises(dermseg.DermsegError, match="click network"):
        dermseg.Segmenter(BUNDLE / "models/clicks.onnx")


def from_array(tmp_path):
    array = PHOTO.copy()
    return array, lambda: array.fill(0)


def from_pil_image(tmp_path):
    image = Image.fromarray(PHOTO)
    return image, lambda: image.paste(0, (0, 0, *image.size))


def from_file_that_is_replaced(tmp_path):
    return save(tmp_path / "a.png", PHOTO), lambda: save(tmp_path / "a.png", PHOTO // 2)


def from_file_that_is_deleted(tmp_path):
    return save(tmp_path / "a.png", PHOTO), (tmp_path / "a.png").unlink


@pytest.mark.parametrize("source", [from_array, from_pil_image, from_file_that_is_replaced, from_file_that_is_deleted])
@pytest.mark.parametrize(
    "make",
    [
        dermseg.segment,
        lambda photo: dermseg.Lesion.from_mask(photo, TRUTH),
        lambda photo: dermseg.find_lesions(photo)[0],
    ],
    ids=["segment", "from_mask", "find_lesions"],
)
def test_a_lesion_stays_as_it_is_when_its_source_changes(tmp_path, source, make):
    photo, change = source(tmp_path)
    lesion = make(photo)
    change()
    assert np.array_equal(lesion.overlay(), make(PHOTO).overlay())
    assert pickle.loads(pickle.dumps(lesion)).measures() == make(PHOTO).measures()


def test_map_keeps_apart_frames_that_arrive_in_one_buffer():
    frames = [draw(seed, (90, 120))[0] for seed in range(6)]

    def video():
        buffer = np.empty_like(frames[0])
        for frame in frames:
            buffer[:] = frame
            yield buffer

    found = [lesion.measures() for lesion in dermseg.Segmenter().map(video(), threads=2)]
    assert found == [dermseg.segment(frame).measures() for frame in frames]


def test_map_goes_on_past_a_missing_file_from_a_generator(tmp_path):
    error, lesion = dermseg.Segmenter().map(iter([tmp_path / "missing.jpg", PHOTO]), keep_going=True)
    assert "missing.jpg" in str(error)
    assert lesion.status == "ok"


def test_to_dict_is_json_that_gives_the_mask_back():
    lesion = dermseg.segment(PHOTO)
    plain = json.loads(json.dumps(lesion.to_dict(0.1), allow_nan=False))
    assert plain == lesion.to_dict(0.1)
    assert plain["lesions"][0]["measures"] == lesion.measures(0.1)
    assert np.array_equal(dermseg.Lesion.from_polygons(PHOTO, plain["polygons"]).mask, lesion.mask)
    assert dermseg.Lesion.from_polygons(PHOTO, []).to_dict()["lesions"] == []


def test_the_masks_of_many_small_lesions_are_not_kept():
    mask = np.zeros_like(TRUTH)
    mask[10:15, 10:15] = True
    lesion = dermseg.Lesion.from_mask(PHOTO, mask)
    made = weakref.ref(lesion.mask)
    assert made() is None


def test_predict_and_measure_count_the_same_lesions_of_a_model_without_clean_up(tmp_path):
    model = onnx.load(BUNDLE / "models/lite.onnx")
    (description,) = (entry for entry in model.metadata_props if entry.key == "dermseg")
    description.value = json.dumps(json.loads(description.value) | {"cleanup": "none"})
    onnx.save(model, tmp_path / "every.onnx")
    save(tmp_path / "photos/a.png", np.hstack([draw(1, (300, 220))[0]] * 2))
    call("predict", tmp_path / "photos", "-o", tmp_path / "out", "--model", tmp_path / "every.onnx")
    call("measure", tmp_path / "out", "-o", tmp_path / "measured")
    predicted, measured = (
        [(row["lesion"], row["area"]) for row in rows(tmp_path / name / "lesions.csv")] for name in ("out", "measured")
    )
    assert len(predicted) > 1
    assert measured == predicted
