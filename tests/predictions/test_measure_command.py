import json

import numpy as np
import pytest
from helpers import call, contents, load, off_centre, rows, save, save_pair

import dermseg
from dermseg.datasets.practice_set import draw, draw_visit


def boxes(*spans):
    mask = np.zeros((48, 64), bool)
    for top, left, side in spans:
        mask[top : top + side, left : left + side] = True
    return mask


@pytest.fixture
def data(tmp_path):
    for seed, (name, mask) in enumerate({"one": boxes((5, 8, 20)), "two": boxes((2, 2, 10), (20, 30, 15))}.items()):
        save(tmp_path / f"data/images/{name}.png", draw(seed, (48, 64))[0])
        save(tmp_path / f"data/masks/{name}.png", mask)
    return tmp_path / "data"


def measured(data, *options):
    done = call("measure", data, "-o", data.parent / "out", *options)
    assert done.status == 0, done.err
    return rows(data.parent / "out/lesions.csv")


def test_a_row_and_a_crop_for_each_lesion(data):
    table, out = measured(data, "--overlay", "--crop-size", 32), data.parent / "out"
    found = [(row["image"], row["mask"], row["lesion"], row["area"]) for row in table]
    assert found == [
        ("images/one.png", "masks/one.png", "1", "400"),
        ("images/two.png", "masks/two.png", "1", "225"),
        ("images/two.png", "masks/two.png", "2", "100"),
    ]
    expected = dermseg.Lesion.from_mask(data / "images/one.png", data / "masks/one.png").measures()
    assert table[0]["touches_frame"] == str(expected.pop("touches_frame"))
    assert {name: float(table[0][name]) for name in expected} == pytest.approx(expected, abs=1e-3)
    assert [load(path).shape for path in (out / "crops").iterdir()] == [(32, 32, 3)] * 3
    assert [load(path).shape for path in (out / "crop_masks").iterdir()] == [(32, 32)] * 3
    assert load(out / "overlays/two_overlay.jpg").shape == (48, 64, 3)


def test_a_scale_for_each_photo(data):
    scales = data.parent / "scales.csv"
    scales.write_text("Image;mm per pixel\nTWO.png;0,1\nelsewhere.png;3\n")
    done = call("measure", data, "-o", data.parent / "out", "--mm-per-pixel", scales)
    assert done.status == 0 and "no scale for 1 of 2" in done.out
    assert [row["area_mm2"] for row in rows(data.parent / "out/lesions.csv")] == ["", "2.25", "1.0"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("image,mm_per_pixel\none,-1", "'-1'"),
        ("image,mm_per_pixel\none,20 µm", "'20 µm'"),
        ("image,zoom\none,1", "no column mm_per_pixel"),
        ("image,mm_per_pixel\nother,1", "names none"),
        ("image,mm_per_pixel\none,1\none,2", "1 and 2"),
    ],
)
def test_a_doubtful_scale_is_refused(data, text, cause):
    (data.parent / "scales.csv").write_text(text, encoding="utf-8")
    done = call("measure", data, "-o", data.parent / "out", "--mm-per-pixel", data.parent / "scales.csv")
    assert done.status == 1 and cause in done.err and not (data.parent / "out").exists()


def test_a_bad_mask_stops_no_other(data):
    save(data / "masks/one.png", boxes((5, 8, 20)).T)
    done = call("measure", data, "-o", data.parent / "out")
    table = rows(data.parent / "out/lesions.csv")
    assert done.status == 1 and [row["status"] for row in table] == ["error", "ok", "ok"]
    assert table[0]["error"].startswith("one.png: the mask is 48 x 64")


def test_polygons_and_annotators(tmp_path):
    save(tmp_path / "drawn/a.png", draw(0, (48, 64))[0])
    shape = {"label": "lesion", "shape_type": "polygon", "points": [[10, 10], [29, 10], [29, 19], [10, 19]]}
    drawing = {"imagePath": "a.png", "imageHeight": 48, "imageWidth": 64, "shapes": [shape]}
    (tmp_path / "drawn/a.json").write_text(json.dumps(drawing))
    assert int(measured(tmp_path / "drawn")[0]["area"]) == pytest.approx(200, abs=30)
    save(tmp_path / "rated/images/a.png", draw(0, (48, 64))[0])
    for rater, side in ((1, 10), (2, 20)):
        save(tmp_path / f"rated/masks/a_rater{rater}.png", boxes((5, 5, side)))
    table = measured(tmp_path / "rated", "--overlay")
    assert [(row["annotator"], row["area"]) for row in table] == [("rater1", "100"), ("rater2", "400")]
    assert len(list((tmp_path / "out/overlays").iterdir())) == 2


def test_an_output_folder_is_measured_and_never_written_to(tmp_path):
    for seed in range(2):
        save_pair(tmp_path / f"photos/{seed}.png", tmp_path / f"unused/{seed}.png", seed)
    masks = tmp_path / "masks"
    assert call("predict", tmp_path / "photos", "-o", masks, "--measure", "--mm-per-pixel", 0.5).status == 0
    save(masks / "1_segmentation.png", boxes((5, 8, 20)))
    before = contents(masks)
    untouched, edited = measured(masks)
    assert untouched == rows(masks / "lesions.csv")[0]
    assert (edited["decision"], edited["area_mm2"], edited["confidence"]) == ("corrected", "100.0", "")
    assert call("measure", masks, "-o", masks, "--overlay").status == 2 and contents(masks) == before


def test_a_rerun_keeps_users_files_and_drops_only_outdated_pictures(data):
    out = data.parent / "out"
    measured(data, "--overlay", "--crop")
    save(data / "masks/two.png", boxes((20, 30, 15)))
    assert len(measured(data)) == 2
    assert {path.name for path in out.glob("*/*.??g")} == {"one_overlay.jpg", "one_crop.png", "one_crop_mask.png"}
    (out / "overlays/one_overlay.jpg").write_bytes(b"with arrows")
    assert call("measure", data, "-o", out, "--overlay").status == 1
    assert (out / "overlays/one_overlay.jpg").read_bytes() == b"with arrows"
    (out / "lesions.csv").write_text("image,mine\na,b\n")
    assert call("measure", data, "-o", out).status == 1 and (out / "lesions.csv").read_text() == "image,mine\na,b\n"


def test_results_inside_the_dataset_are_not_taken_for_part_of_it(data):
    tables = []
    for _ in range(2):
        assert call("measure", data, "-o", data / "measures", "--overlay", "--crop").status == 0
        tables.append(rows(data / "measures/lesions.csv"))
    assert tables[0] == tables[1]


def test_the_datasets_own_columns_and_scales_are_carried(data):
    lines = "image,lesion_id,date,status,mm_per_pixel", "one,L1,2020-01-02,=kept,0.5", "two,L2,2021-03-04,,"
    (data / "visits.csv").write_text("\n".join(lines))
    one, two, other = measured(data)
    assert (one["lesion_id"], one["date"], one["status (yours)"]) == ("L1", "2020-01-02", "'=kept")
    assert (one["status"], one["area_mm2"], one["scale_source"]) == ("ok", "100.0", "given")
    assert (two["lesion_id"], other["lesion_id"], two["area_mm2"], two["scale_source"]) == ("L2", "L2", "", "")


def test_an_implausible_scale_goes_to_review(data):
    table = measured(data, "--mm-per-pixel", 6)
    assert [row["status"] for row in table] == ["review", "ok", "ok"] and "120 mm" in table[0]["reason"]


def test_a_persons_scale_and_lesion_numbers_are_kept(tmp_path):
    for seed in range(2):
        save(tmp_path / f"photos/{seed}.png", draw(seed, (48, 64))[0])
    masks = tmp_path / "masks"
    assert call("predict", tmp_path / "photos", "-o", masks, "--mm-per-pixel", 50).status == 0
    with dermseg.Study(masks) as study:
        study.correct("0.png", boxes((2, 2, 10), (22, 30, 15)), reviewer="reader 1")
        study.correct("0.png", boxes((2, 2, 18), (22, 30, 15)), reviewer="reader 1")
        study.set_scale("0.png", 0.25)
    first, second, other = measured(masks, "--mm-per-pixel", 0.5)
    assert [(row["lesion"], row["area"]) for row in (first, second)] == [("1", "225"), ("2", "324")]
    assert (first["mm_per_pixel"], first["reviewer"], other["mm_per_pixel"]) == ("0.25", "reader 1", "0.5")
    assert "scale" not in other["reason"]


def test_masks_that_check_refuses_get_no_measures_and_no_pictures(tmp_path):
    for seed in range(4):
        photo, mask = off_centre((150 + seed, 210))
        save(tmp_path / f"data/images/{seed}.png", photo)
        save(tmp_path / f"data/masks/{seed}.png", mask[::-1, ::-1])
    done = call("measure", tmp_path / "data", "-o", tmp_path / "out", "--overlay")
    table = rows(tmp_path / "out/lesions.csv")
    assert done.status == 1 and {(row["status"], row["area"]) for row in table} == {("error", "")}
    assert str(tmp_path) not in table[0]["error"] and not list(tmp_path.glob("out/overlays/*"))


def test_millimetres_come_from_the_ruler(tmp_path):
    photo, mask, scale = draw_visit(0, 1)
    for name, pixels in (("ruled", photo), ("plain", draw(0, mask.shape)[0])):
        save(tmp_path / f"data/images/{name}.png", pixels)
    save(tmp_path / "data/masks/ruled.png", mask)
    save(tmp_path / "data/masks/plain.png", draw(0, mask.shape)[1])
    done = call("measure", tmp_path / "data", "-o", tmp_path / "out", "--ruler", 1, "--overlay")
    plain, ruled = rows(tmp_path / "out/lesions.csv")
    assert float(ruled["area_mm2"]) == pytest.approx(mask.sum() * scale**2, rel=0.02)
    assert (ruled["scale_source"], plain["scale_source"], plain["area_mm2"]) == ("ruler", "", "")
    assert "no ruler in 1 of 2" in done.out
    corners = [load(tmp_path / f"out/overlays/{name}_overlay.jpg")[-30:, :30].min() for name in ("ruled", "plain")]
    assert corners[0] < 10 < corners[1]  # the scale bar's black ground


def test_it_says_how_many_specks_got_no_row(data):
    save(data / "masks/one.png", boxes((5, 8, 20), (40, 40, 2), (40, 50, 3)))
    assert "Left out 2 specks in 1 mask, such as masks/one.png" in call("measure", data, "-o", data.parent / "out").out
