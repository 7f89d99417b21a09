import cv2
import numpy as np
import pytest
from datasets_helpers import write
from helpers import call, contents, off_centre, save
from PIL import Image

from dermseg import Segmenter, Study
from dermseg.datasets import mask_checks
from dermseg.datasets.fault_survey import survey
from dermseg.datasets.practice_set import draw


def errors_with(folder, photo, mask, **options):
    save(folder / "images/a.jpg", np.ascontiguousarray(photo), **options)
    save(folder / "masks/a.png", np.ascontiguousarray(mask))
    return survey(folder).errors


@pytest.mark.parametrize("portrait", [False, True])
@pytest.mark.parametrize(
    ("spoil", "mend"),
    [
        (np.logical_not, "inverted"),
        (np.fliplr, "flipped left to right"),
        (np.flipud, "flipped top to bottom"),
        (np.flip, "turned by 180°"),
    ],
)
def test_a_mask_that_fits_far_better_changed_is_an_error(spoil, mend, portrait, tmp_path):
    photo, mask = (np.rot90(array, portrait) for array in off_centre())
    assert errors_with(tmp_path, photo, mask) == []
    (error,) = errors_with(tmp_path, photo, spoil(mask))
    assert mend in error.partition("a.png: ")[2]


def test_an_inverted_lesion_that_reaches_the_frame_is_an_error(tmp_path):
    at_the_frame(tmp_path / "d", 650, np.logical_not)
    assert "far better inverted" in survey(tmp_path / "d").errors[0]


def test_a_square_mask_may_be_turned_by_a_quarter(tmp_path):
    photo, mask = off_centre((300, 300))
    assert "better turned clockwise" in errors_with(tmp_path, photo, np.rot90(mask))[0]


@pytest.mark.parametrize("width", [1, 3, 15])
@pytest.mark.parametrize("on_white", [False, True])
def test_an_outline_is_an_error(width, on_white, tmp_path):
    photo, mask = draw(1, (300, 420))
    inner = cv2.erode(mask.view(np.uint8), np.ones((2 * width + 1,) * 2, np.uint8)).view(bool)
    (error,) = errors_with(tmp_path, photo, (mask & ~inner) ^ on_white)
    assert ("inverted" if on_white else "fill") in error.partition("a.png: ")[2]


def test_a_band_of_uneven_width_is_only_doubted(tmp_path):
    photo, mask = draw(1, (300, 420))
    hole = cv2.erode(mask.view(np.uint8), np.ones((7, 7), np.uint8))
    cv2.circle(hole, np.argwhere(mask)[0][::-1].tolist(), 40, (0,), -1)
    assert errors_with(tmp_path, photo, mask & ~hole.view(bool)) == []
    assert "far better filled" in survey(tmp_path).warnings()[0]


def test_a_mask_that_ignores_exif_is_an_error_even_near_the_centre(tmp_path):
    exif = Image.Exif()
    exif[274] = 3
    assert "EXIF" in errors_with(tmp_path, *draw(1, (192, 256)), exif=exif)[0]


def test_a_folder_of_flipped_masks_is_one_error(tmp_path):
    for seed in range(8):
        photo, mask = draw(seed, (96, 128))
        save(tmp_path / f"images/{seed}.png", photo)
        save(tmp_path / f"masks/{seed}.png", np.flipud(mask))
    (error,) = survey(tmp_path).errors
    assert "of its 8 masks fit better flipped top to bottom" in error


def test_empty_masks_are_an_error_only_if_all_are(tmp_path):
    photo, mask = off_centre()
    assert "all 1 masks are empty" in errors_with(tmp_path, photo, mask & False)[0]
    save(tmp_path / "images/b.png", photo)
    save(tmp_path / "masks/b.png", mask)
    assert survey(tmp_path).errors == []


def test_a_user_can_vouch_for_a_mask(tmp_path):
    photo, mask = off_centre()
    assert "`checked`" in errors_with(tmp_path, photo, np.flip(mask))[0]
    write(tmp_path / "notes.csv", "image,checked\na.jpg,yes")
    assert survey(tmp_path).errors == []


@pytest.mark.parametrize("name", ["isic2017", "ph2", "isic2018-extra"])
def test_published_datasets_are_sound(name, real_data):
    done = call("check", real_data / name)
    assert done.status == 0, done.out


def at_the_frame(folder, width, spoil):
    """A lesion that the left edge cuts, in a photo of this width."""
    photo, mask = draw(1, (300, 420))
    left = mask.any(0).argmax() + 20
    more = ((0, 0), (0, width))
    photo, mask = np.pad(photo[:, left:], (*more, (0, 0)), "edge")[:, :width], np.pad(mask[:, left:], more)[:, :width]
    save(folder / "images/a.png", photo)
    save(folder / "masks/a.png", spoil(mask))
    return save(folder.with_name("predicted") / "a.png", mask).parent, mask.mean()


@pytest.mark.parametrize("spoil", [np.asarray, np.logical_not])
@pytest.mark.parametrize(("width", "given"), [(300, "d"), (300, "d/masks"), (650, "d")])
def test_every_command_refuses_an_inverted_lesion_that_reaches_the_frame(spoil, width, given, tmp_path):
    """A large one is known by its shape. A small one could be a bite out of a lesion, so it takes the photo."""
    predicted, share = at_the_frame(tmp_path / "d", width, spoil)
    assert (share > 0.1) == (width == 300)
    calls = [("score", predicted, tmp_path / given), ("export", tmp_path / given, "--to", "coco", "-o", tmp_path / "e")]
    for arguments in (*calls, ("measure", tmp_path / "d", "-o", tmp_path / "m")):
        done = call(*arguments)
        assert (done.status, "inverted" in done.err) == ((0, False) if spoil is np.asarray else (1, True))


def half_labelled(folder, empty):
    for seed in range(4):
        photo, mask = draw(seed, (192, 256))
        save(folder / f"d/images/{seed}.jpg", photo)
        save(folder / f"d/masks/{seed}.png", mask & (seed >= empty))
        save(folder / f"predicted/{seed}.png", mask)


def in_two_parts(folder):
    photo, mask = off_centre()
    save(folder / "d/images/0.jpg", photo)
    save(folder / "predicted/0.png", mask)
    is_left = np.arange(mask.shape[1]) < np.argwhere(mask)[:, 1].mean()
    for name, part in (("first", is_left), ("second", ~is_left)):
        save(folder / f"d/masks/{name}/0.png", mask & part)


def spoilt(folder, orientation):
    """The predictions are right, or else as wrong as the masks."""
    photo, mask = off_centre()
    exif = Image.Exif()
    exif[274] = orientation
    save(folder / "d/images/0.jpg", photo, exif=exif)
    save(folder / "d/masks/0.png", mask if orientation == 3 else np.fliplr(mask))
    save(folder / "predicted/0.png", np.roll(mask, 1, 0))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda folder: half_labelled(folder, 3), "masks are empty, though"),
        (in_two_parts, "hardly overlap"),
        (lambda folder: spoilt(folder, 3), "EXIF"),
        (lambda folder: spoilt(folder, 1), "flipped left to right"),
    ],
)
def test_no_command_passes_what_check_calls_an_error(make, cause, tmp_path):
    make(tmp_path)
    data, out = tmp_path / "d", ("-o", tmp_path / "out")
    for words in (
        ("check", data),
        ("score", tmp_path / "predicted", data),
        ("measure", data, *out),
        ("export", data, "--to", "coco", "-o", tmp_path / "a.json"),
    ):
        done = call(*words)
        assert done.status == 1 and cause in done.out + done.err, words[0]


def test_masks_do_not_vouch_for_themselves_in_score(tmp_path):
    spoilt(tmp_path, 1)
    assert "flipped" in call("score", tmp_path / "d/masks", tmp_path / "d").err


def test_one_empty_mask_of_a_plain_lesion_is_counted_and_doubted(tmp_path):
    half_labelled(tmp_path, 1)
    done = call("check", tmp_path / "d")
    assert done.status == 0 and "1 of 4 masks are empty: images/0.jpg" in done.out and "1 warning\n" in done.out


def test_where_the_model_finds_nothing_the_dark_spot_is_the_outline(tmp_path, monkeypatch):
    monkeypatch.setattr(Segmenter, "probabilities", lambda _, pixels: np.zeros(pixels.shape[:2], np.float32))
    spoilt(tmp_path, 3)
    assert "EXIF" in survey(tmp_path / "d").errors[0]


def test_a_mask_from_our_page_is_not_checked_but_an_outside_edit_is(tmp_path):
    photo, mask = off_centre()
    save(tmp_path / "images/a.jpg", photo)
    call("predict", tmp_path / "images", "-o", tmp_path / "out")
    with Study(tmp_path / "out") as study:
        study.correct("a.jpg", np.fliplr(mask), reviewer="reader 1")
    assert survey(tmp_path / "out").errors == []
    save(tmp_path / "masks_anna/a.png", np.fliplr(mask))  # Another annotator's, which is still checked.
    (error,) = survey(tmp_path).errors
    assert "masks_anna" in error
    save(tmp_path / "out/a_segmentation.png", np.flipud(mask))
    assert "flipped top to bottom" in survey(tmp_path / "out").errors[0]


@pytest.mark.parametrize("first", ["check", "export"])
def test_a_mask_that_passed_is_not_checked_again_until_it_or_its_photo_changes(tmp_path, monkeypatch, first):
    monkeypatch.setenv("DERMSEG_CACHE", str(tmp_path / "cache"))
    photo, mask = off_centre()
    data = tmp_path / "d"
    save(data / "images/Surname.jpg", photo)
    save(data / "masks/Surname.png", mask)
    before = contents(data)
    export = "export", data, "--to", "coco", "-o", tmp_path / "a.json"
    call(*(export if first == "export" else ("check", data)))
    with monkeypatch.context() as patch:
        patch.setattr(mask_checks, "small_photo", lambda path: pytest.fail("the photo was decoded"))
        assert call(*export).status == 0
    assert contents(data) == before
    assert list(map(len, contents(tmp_path / "cache").values())) == [16]  # one digest, and nothing else

    save(data / "masks/Surname.png", np.fliplr(mask))
    assert ["flipped" in call(*export).err for _ in range(2)] == [True, True]
    save(data / "masks/Surname.png", mask)
    save(data / "images/Surname.jpg", np.fliplr(photo))
    assert "flipped" in call(*export).err
    save(data / "images/Surname.jpg", photo[::2, ::2])
    assert "its photo is 210 x 150" in call(*export).err


def test_masks_are_checked_where_there_can_be_no_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DERMSEG_CACHE", str(write(tmp_path / "a file", "")))
    assert errors_with(tmp_path / "d", *off_centre()) == []
