# ruff: noqa: F811
import json
import shutil

import numpy as np
import pydicom
import pytest
from helpers import call, contents, load, python, rows, save
from report_browser import browser, visit  # noqa: F401

from dermseg import Study
from dermseg.datasets.practice_set import draw
from dermseg.reports import figures
from dermseg.scoring.metrics import border_distance

MARKUP = "<i onclick='x'>$a_b^$"
WIDTHS = {"A": 8, "B": 10, MARKUP: 12}


def box(width, height):
    mask = np.zeros((48, 64), bool)
    mask[4 : 4 + height, 6 : 6 + width] = True
    return mask


def agreed(out, *arguments, status=0):
    done = call("agree", *arguments, "-o", out)
    assert done.status == status, done.err
    return json.loads((out / "summary.json").read_bytes())


@pytest.fixture
def undrawn(monkeypatch):
    """Saving the figures takes most of a small study's time."""
    monkeypatch.setattr(figures, "as_files", lambda _, name: {f"{name}.svg": b""})


@pytest.fixture
def readers(tmp_path, undrawn):
    """Three readers' boxes on six photos. Their widths are the reader's, and their heights the photo's."""
    for reader, width in WIDTHS.items():
        for number in range(6):
            save(tmp_path / f"readers/{reader}/p{number}_segmentation.png", box(width, 10 + 5 * number))
    return [tmp_path / "readers" / reader for reader in WIDTHS]


def test_the_figures_and_the_majority_without_photos_or_a_model(readers, tmp_path):
    out = tmp_path / "out"
    program = (
        "import sys; from dermseg.cli import main; sys.exit(main() or bool({'torch', 'onnxruntime'} & {*sys.modules}))"
    )
    assert "A with B (6)" in python("-c", program, "agree", *readers, "-o", out).stdout
    summary = json.loads((out / "summary.json").read_bytes())
    assert (summary["count"], summary["jaccard"]["mean"]) == (6, pytest.approx((8 / 10 + 8 / 12 + 10 / 12) / 3))
    assert all({"mean", "low", "high"} <= set(summary[key]) for key in ("jaccard", "dice", "icc_area", "icc_diameter"))
    pair = summary["pairs"]["A with B"]
    assert pair["dice"]["mean"] == pytest.approx(16 / 18) and pair["area_px_difference"]["mean"] == -2 * 22.5
    assert pair["hd95"]["mean"] == border_distance(box(8, 20), box(10, 20)) and pair["hd95"]["count"] == 6
    assert [reader["tendency"] for reader in summary["readers"].values()] == ["tight", "loose", "loose"]
    assert summary["readers"]["A"]["area_bias"]["mean"] == pytest.approx(100 * (8 / 120**0.5 - 1))
    assert np.array_equal(load(out / "majority/p2_segmentation.png") > 0, box(10, 20))
    assert [len(rows(out / f"{table}.csv")) for table in ("photos", "pairs", "readings")] == [6, 18, 18]
    assert not any(str(tmp_path).encode() in content for content in contents(out).values())
    for truth in ("majority", "majority.csv"):
        assert json.loads(call("score", readers[1], out / truth, "--json").out)["jaccard"] == 1


def test_no_lesion_patients_scales_and_what_is_left_out(readers, tmp_path):
    a, b, _ = readers
    for path in (a / "p0_segmentation.png", b / "p0_segmentation.png", a / "p1_segmentation.png"):
        save(path, box(0, 0))
    (b / "p5_segmentation.png").unlink()
    lines = (f"p{number}.jpg,patient {number // 2},{0.5 if number > 2 else ''}" for number in range(6))
    (table := tmp_path / "t.csv").write_text("\n".join(["image,patient_id,mm_per_pixel", *lines]))
    summary = agreed(tmp_path / "out", a, b, "--table", table, "--mm-per-pixel", table)
    assert (summary["count"], summary["groups"], summary["hd95"]["count"]) == (5, 3, 4)
    assert summary["jaccard"]["mean"] == pytest.approx((1 + 0 + 3 * 0.8) / 5)
    assert (summary["no_lesion_by_all"], summary["no_lesion_disputed"]) == (1, 1)
    assert summary["no_lesion_kappa"]["mean"] == pytest.approx((0.8 - 0.56) / (1 - 0.56))
    assert (summary["icc_area_px"]["count"], summary["icc_area_mm2"]["count"]) == (3, 2)
    assert summary["area_mm2_difference"]["mean"] == -2 * 27.5 * 0.25 and summary["hd95_mm"]["mean"] == 1
    assert "only one reader decided (A: 1)" in summary["notes"][0] and "Only 2 of 4" in summary["notes"][-1]


def test_the_icc_also_has_an_interval_that_allows_for_few_readers(readers, tmp_path):
    assert "generalised interval" in call("agree", *readers, "-o", tmp_path / "out").out
    summary = json.loads((tmp_path / "out/summary.json").read_bytes())
    assert summary["generalised_icc_area_px"]["low"] < summary["icc_area_px"]["low"]


def test_column_names_the_patients(readers, tmp_path):
    lines = (f"p{number}.jpg,{number // 2}" for number in range(6))
    (tmp_path / "t.csv").write_text("\n".join(["pic,MRN", *lines]))
    given = *readers, "--table", tmp_path / "t.csv"
    assert "--column patient_id=" in " ".join(agreed(tmp_path / "out", *given)["notes"])
    assert agreed(tmp_path / "out", *given, "--column", "patient_id=MRN")["groups"] == 3
    assert call("agree", *given, "-o", tmp_path / "out", "--column", "patient_id=nobody").status == 2
    assert call("agree", *given, "-o", tmp_path / "out", "--column", "MRN").status == 2


def test_different_spots_are_not_a_majority_for_no_lesion(readers, tmp_path):
    a, b, c = readers
    save(a / "p0_segmentation.png", np.roll(box(8, 10), 20, 1))
    save(b / "p0_segmentation.png", np.roll(box(8, 10), 40, 1))
    for reader in (a, b):
        save(reader / "p1_segmentation.png", box(0, 0))
    summary = agreed(tmp_path / "out", a, b, c)
    assert "1 photo has no majority mask, because no spot" in " ".join(summary["notes"])
    assert not (tmp_path / "out/majority/p0_segmentation.png").exists()
    assert not load(tmp_path / "out/majority/p1_segmentation.png").any(), "Two of three saw no lesion"


def test_a_bad_mask_costs_only_its_photo_and_a_rerun_leaves_nothing_older(readers, tmp_path):
    out = tmp_path / "out"
    agreed(out, *readers)
    save(readers[0] / "p0_segmentation.png", box(8, 10).T)
    (readers[1] / "p1_segmentation.png").write_bytes(b"damaged")
    done = call("agree", *readers, "-o", out)
    assert done.status == 1 and "A has 48 x 64, B has 64 x 48" in done.err and "Left out 2 photos" in done.err
    assert len(rows(out / "photos.csv")) == len(list((out / "majority").iterdir())) == 4
    save(out / "majority/p5_segmentation.png", box(3, 3))
    before = contents(out)
    assert "p5_segmentation.png" in call("agree", *readers[1:], "-o", out).err and contents(out) == before


def test_wrong_calls(readers, tmp_path):
    a, out = readers[0], tmp_path / "out"
    save(tmp_path / "other/x_segmentation.png", box(3, 3))
    for arguments, words in (
        ([a], "only one reader"),
        ([a, a], "given twice"),
        ([a, tmp_path / "nowhere"], "no such"),
        ([a, tmp_path / "other"], "other has x"),
        ([*readers, "--photos", tmp_path / "other"], "none of the 6"),
    ):
        done = call("agree", *arguments, "-o", out)
        assert done.status and words in done.err and not out.exists()


def test_polygon_files_are_readers_too(readers, tmp_path):
    coco = {
        "images": [{"id": 1, "file_name": "p0.jpg", "width": 64, "height": 48}],
        "categories": [{"id": 1, "name": "lesion"}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "segmentation": [[6, 4, 10, 4, 10, 14, 6, 14]]}],
    }
    (tmp_path / "second.json").write_text(json.dumps(coco))
    summary = agreed(tmp_path / "out", tmp_path / "second.json", readers[0])
    assert summary["pairs"]["second with A"]["jaccard"] == {"mean": 0.5, "low": None, "high": None, "count": 1}
    assert summary["icc_area"]["mean"] is None


@pytest.fixture(scope="module")
def reviewed(tmp_path_factory):
    """Two output folders. B finds photo 3 unusable, and has not looked at photo 4."""
    folder = tmp_path_factory.mktemp("reviewed")
    drawn = [draw(seed, (96, 128)) for seed in range(5)]
    for number, (photo, _) in enumerate(drawn):
        save(folder / f"photos/{number}.png", photo)
    assert call("predict", folder / "photos", "-o", folder / "A", "--mm-per-pixel", 0.1).status == 0
    shutil.copytree(folder / "A", folder / "B")
    with Study(folder / "A") as a, Study(folder / "B") as b:
        for number, (_, mask) in enumerate(drawn):
            a.correct(f"{number}.png", mask, reviewer="first", seconds=10 + number**2, clicks=2)
        for number in (0, 1):
            b.correct(f"{number}.png", np.roll(drawn[number][1], 3 + 4 * number), reviewer="second", seconds=5)
        b.accept("2.png", reviewer="second")
        b.mark_unusable("3.png", reviewer="second")
    return folder


def test_only_decided_masks_count_with_their_times_and_scales(reviewed, tmp_path, undrawn):
    summary = agreed(tmp_path, reviewed / "A", reviewed / "B")
    assert (summary["count"], summary["unusable_disputed"], summary["icc_area"]["unit"]) == (3, 1, "mm²")
    notes = " ".join(summary["notes"])
    assert all(words in notes for words in ("1 mask in B/ that is unreviewed", "accepted unchanged", "no majority"))
    assert "that is marked unusable" not in notes, "That answer is counted, and not left out"
    first = summary["readers"]["A"]
    assert (first["review_seconds"]["mean"], first["median_seconds"], first["review_clicks"]["mean"]) == (13.5, 12.5, 2)
    checked = call("check", tmp_path / "majority.csv")
    assert checked.status == 0 and "3 photos with masks" in checked.out


def reader_of(folder, seeds, scale=0.1):
    """An output folder with the true masks, and photos of its own. `seeds` has the drawing of each name."""
    drawn = {f"{name}.png": draw(seed, (96, 128)) for name, seed in seeds.items()}
    for name, (photo, _) in drawn.items():
        save(folder / "photos" / name, photo)
    assert call("predict", folder / "photos", "-o", folder / "masks", "--mm-per-pixel", scale).status == 0
    with Study(folder / "masks") as study:
        for name, (_, mask) in drawn.items():
            study.correct(name, mask, reviewer="reader")
    return folder / "masks"


def test_a_photo_is_known_by_its_content_whatever_a_reader_calls_it(reviewed, tmp_path, undrawn):
    renamed = reader_of(tmp_path / "C", {"0": 1, "1": 0, "other": 2})
    summary = agreed(tmp_path / "out", reviewed / "A", renamed)
    assert (summary["count"], summary["jaccard"]["mean"]) == (3, 1)
    other = reader_of(tmp_path / "D", {"0": 0, "1": 7})
    assert "not the same file: 1.png" in " ".join(agreed(tmp_path / "out", reviewed / "A", other)["notes"])
    done = call("agree", reviewed / "A", reader_of(tmp_path / "E", {"0": 7, "1": 0}), "-o", tmp_path / "out")
    assert done.status == 1 and "different photos under one name: 0.png" in done.err


def test_scales_that_differ_are_named_and_reach_the_majority(reviewed, tmp_path, undrawn):
    second = reader_of(tmp_path / "C", {"0": 0, "1": 1}, scale=0.2)
    with Study(second) as study:
        study.correct("0.png", np.roll(draw(0, (96, 128))[1], 4), reviewer="reader")
    summary = agreed(tmp_path / "out", reviewed / "A", second, "--mm-per-pixel", 5)
    assert "scales differ by over 5% on 2 photos" in " ".join(summary["notes"])
    assert summary["hd95_mm"]["mean"] == pytest.approx(0.15 * summary["hd95"]["mean"]), "Their own scales come first"
    assert call("measure", tmp_path / "out/majority.csv", "-o", tmp_path / "sizes").status == 0
    assert [float(row["mm_per_pixel"]) for row in rows(tmp_path / "sizes/lesions.csv")] == [0.15, 0.15]


def test_a_scale_from_dicom_counts(tmp_path, undrawn):
    photo, mask = draw(0, (96, 128))
    dataset = pydicom.Dataset()
    dataset.SOPClassUID, dataset.PixelSpacing = pydicom.uid.DermoscopicPhotographyImageStorage, [0.05, 0.05]
    dataset.set_pixel_data(photo, "RGB", 8)
    (tmp_path / "photos").mkdir()
    dataset.save_as(tmp_path / "photos/a.dcm", enforce_file_format=True)
    for reader in "AB":
        assert call("predict", tmp_path / "photos", "-o", tmp_path / reader).status == 0
        with Study(tmp_path / reader) as study:
            study.correct("a.dcm", mask, reviewer=reader)
    agreed(tmp_path / "out", tmp_path / "A", tmp_path / "B")
    areas = [float(row["area_mm2"]) for row in rows(tmp_path / "out/readings.csv")]
    assert areas == pytest.approx([mask.sum() * 0.05**2] * 2)

    for reader in "CD":
        save(tmp_path / reader / "a.png", mask)
    agreed(tmp_path / "out", tmp_path / "C", tmp_path / "D", "--photos", tmp_path / "photos")
    assert [float(row["area_mm2"]) for row in rows(tmp_path / "out/readings.csv")] == areas


def test_no_folder_of_a_patient_is_named_and_the_majority_still_finds_its_photos(tmp_path, undrawn):
    photo, mask = draw(0, (96, 128))
    save(tmp_path / "study/Ann Lee/a.png", photo)
    for reader in "AB":
        assert call("predict", tmp_path / "study/Ann Lee", "-o", tmp_path / "study" / reader).status == 0
        with Study(tmp_path / "study" / reader) as study:
            study.correct("a.png", mask, reviewer=reader)
    agreed(tmp_path / "study/out", tmp_path / "study/A", tmp_path / "study/B")
    assert [name for name, content in contents(tmp_path / "study/out").items() if b"Ann" in content] == []
    (tmp_path / "study").rename(tmp_path / "moved")
    assert call("measure", tmp_path / "moved/out/majority.csv", "-o", tmp_path / "sizes").status == 0
    assert "photo_trail" not in rows(tmp_path / "sizes/lesions.csv")[0]


def test_a_speck_is_not_part_of_the_area(readers, tmp_path):
    with_speck = box(8, 10)
    with_speck[40, 50] = True
    save(readers[0] / "p0_segmentation.png", with_speck)
    agreed(tmp_path / "out", *readers)
    assert rows(tmp_path / "out/readings.csv")[0]["area_px"] == "80"


def test_a_mask_that_a_reader_drew_is_never_taken_for_flipped(tmp_path, undrawn):
    drawn = [[array[:150, 150:] for array in draw(seed, (300, 400))] for seed in range(3)]
    for seed, (photo, _) in enumerate(drawn):
        save(tmp_path / f"photos/{seed}.jpg", photo)
    for reader in "AB":
        assert call("predict", tmp_path / "photos", "-o", tmp_path / reader).status == 0
        with Study(tmp_path / reader) as study:
            for seed, (_, mask) in enumerate(drawn):
                study.correct(f"{seed}.jpg", mask[::-1] if (reader, seed) == ("B", 0) else mask, reviewer=reader)
    assert agreed(tmp_path / "out", tmp_path / "A", tmp_path / "B")["count"] == 3


def test_a_reader_may_see_no_lesion_at_all(reviewed, tmp_path, undrawn):
    second = reader_of(tmp_path / "C", {"0": 0})
    with Study(second) as study:
        study.correct("0.png", np.zeros((96, 128), bool), reviewer="reader")
    assert agreed(tmp_path / "out", reviewed / "A", second)["no_lesion_disputed"] == 1


def test_readers_need_not_send_their_photos(reviewed, tmp_path, undrawn):
    sent = shutil.copytree(reviewed, tmp_path / "sent")
    (reviewed / "photos").rename(reviewed / "gone")
    shutil.rmtree(sent / "photos")
    try:
        summary = agreed(tmp_path / "out", sent / "A", sent / "B")
    finally:
        (reviewed / "gone").rename(reviewed / "photos")
    assert (summary["count"], summary["unusable_disputed"]) == (3, 1)


def test_the_page_draws_the_worst_first_and_keeps_names_as_text(visit, tmp_path):
    assert call("practice", "-o", tmp_path / "three", "--readers", "--count", 12).status == 0
    (tmp_path / "three/masks/C").rename(tmp_path / "three/masks" / MARKUP)
    assert agreed(tmp_path / "out", tmp_path / "three")["hd95"]["count"] == 11, "B sees no lesion in one photo"
    page = visit(tmp_path / "out/report.html")
    names = page.eval_on_selector_all("#gallery figure", "all => all.map(card => card.dataset.name)")
    assert len(names) == 12 and {names[0], names[1]} == {"images/practice_011.jpg", "images/practice_005.jpg"}
    assert MARKUP in page.inner_text("#readers") and page.locator(".plots img").count() == 4
    page.get_by_role("link", name="no lesion").click()
    page.click("#gallery button:visible")
    assert "B: no lesion" in page.inner_text("#viewer") and page.inner_text("#place") == "1 of 1"
    strokes = page.eval_on_selector_all("#viewer path", "all => all.map(line => getComputedStyle(line).stroke)")
    keys = page.eval_on_selector_all("#viewer p i", "all => all.map(key => getComputedStyle(key).backgroundColor)")
    assert len(set(keys)) == 3 and set(strokes) == set(keys[:2])


def test_a_flipped_mask_is_an_error_where_the_photo_shows_it(tmp_path, undrawn):
    for seed in range(3):
        photo, mask = (array[:150, 150:] for array in draw(seed, (300, 400)))
        save(tmp_path / f"photos/{seed}.jpg", photo)
        save(tmp_path / f"A/{seed}.png", mask)
        save(tmp_path / f"B/{seed}.png", np.roll(mask, 2, 1) if seed else mask[::-1])
    summary = agreed(tmp_path / "out", tmp_path / "A", tmp_path / "B", "--photos", tmp_path / "photos", status=1)
    assert summary["count"] == 2
