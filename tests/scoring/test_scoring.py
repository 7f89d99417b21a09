import json
import shutil

import numpy as np
import pytest
import torch
from helpers import call, contents, rows, save
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from monai.metrics import compute_hausdorff_distance, compute_roc_auc
from scipy import ndimage, stats

from dermseg.datasets.practice_backs import draw_back
from dermseg.datasets.practice_set import draw
from dermseg.scoring.metrics import METRICS, border_distance, overlap_scores
from dermseg.scoring.photo_scores import scores_of
from dermseg.scoring.statistics import Roc, bootstrap, level_counts, paired_difference, sign_flip_test


def band(start, stop):
    mask = np.zeros((4, 10), bool)
    mask[:, start:stop] = True
    return mask


@pytest.mark.parametrize(
    ("predicted", "truth", "expected"),
    [
        (band(0, 4), band(1, 6), (0.5, 0, 2 / 3, 0.6, 0.8, 0.7)),
        (band(0, 0), band(0, 0), (1, 1, 1, 1, 1, 1)),
        (band(0, 1), band(0, 0), (0, 0, 0, 1, 0.9, 0.9)),
        (band(0, 7), band(0, 10), (0.7, 0.7, 14 / 17, 0.7, 1, 0.7)),
    ],
)
def test_the_challenges_rules(predicted, truth, expected):
    assert overlap_scores(predicted, truth) == pytest.approx(dict(zip(METRICS, expected, strict=True)))


@given(arrays(bool, (5, 7)), arrays(bool, (5, 7)))
def test_identities_between_the_metrics(a, b):
    scores = overlap_scores(a, b)
    assert scores["dice"] == pytest.approx(2 * scores["jaccard"] / (1 + scores["jaccard"]))
    assert scores["sensitivity"] == overlap_scores(~a, ~b)["specificity"]
    assert scores["jaccard"] == overlap_scores(b, a)["jaccard"]


@given(arrays(bool, (2, 4, 5)), st.integers(0, 3), st.integers(0, 3))
def test_scoring_only_the_lesions_box_changes_nothing(masks, before, after):
    a, b = (np.pad(mask, (before, after)) for mask in masks)
    pooled = {"shared_area": (a & b).mean(), "joint_area": (a | b).mean(), "truth_is_empty": not b.any()}
    for_reports = {"hd95": border_distance(a, b), "lesion_share": b.mean()}
    assert scores_of(a, b, True) == overlap_scores(a, b) | pooled | for_reports


def test_sampling_a_large_photo_keeps_its_auc():
    photo, truth = draw(4, (900, 1200))
    levels, truth = 255 - photo[..., 0], np.roll(truth, 99)
    exact = Roc.from_counts([np.bincount(levels[side], minlength=256) for side in (~truth, truth)]).auc
    assert exact < 0.99 and Roc.from_counts(level_counts(levels, truth)).auc == pytest.approx(exact, abs=1e-3)


@pytest.mark.filterwarnings("ignore")
@given(st.integers(0, 999))
def test_hd95_and_auc_agree_with_monai(seed):
    (photo, a), b = draw(seed, (40, 60)), draw(seed + 1, (40, 60))[1]
    expected = compute_hausdorff_distance(*(torch.tensor(m)[None, None] for m in (a, b)), True, percentile=95)
    assert border_distance(a, b) == pytest.approx(expected.item(), abs=1e-3)
    levels = 255 - photo[..., 0]
    expected = compute_roc_auc(torch.tensor(levels).flatten().float(), torch.tensor(b).flatten())
    assert Roc.from_counts(level_counts(levels, b)).auc == pytest.approx(expected, abs=1e-5)


def test_the_interval_is_about_two_standard_errors():
    values = np.random.default_rng(1).normal(size=400)
    (found,) = bootstrap([values])
    assert found == pytest.approx(values.mean() + np.array([0, -1.96, 1.96]) * values.std() / 20, abs=0.012)


@given(arrays(bool, (9, 12)), arrays(bool, (9, 12)), st.sampled_from([1, 3, 21, 40]))
def test_hd95_counts_holes_specks_and_thin_lines(a, b, zoom):
    a[0, 0] = b[-1, 3] = True
    a, b = (mask.repeat(zoom, 0).repeat(zoom, 1) for mask in (a, b))
    borders = [mask & ~ndimage.binary_erosion(mask) for mask in (a, b)]
    reaches = [ndimage.distance_transform_edt(~to)[start] for start, to in (borders, borders[::-1])]
    assert border_distance(a, b) == pytest.approx(max(np.percentile(reach, 95) for reach in reaches), abs=1e-4)


@pytest.mark.parametrize("side", [1400, 5000])
def test_hd95_is_exact_for_specks_far_from_the_origin(side):
    a, b = np.zeros((2, side, side), bool)
    a[-1, -1] = b[-2, -3] = True
    assert border_distance(a, b) == pytest.approx(5**0.5)


def test_copies_of_a_photo_in_one_group_do_not_narrow_the_interval():
    values = np.random.default_rng(1).normal(size=40)
    copies, groups = np.repeat(values, 9), [str(number) for number in np.repeat(range(40), 9)]
    assert bootstrap([copies], groups)[0] == pytest.approx(bootstrap([values])[0])
    assert bootstrap([values], [None] * 40)[0] == pytest.approx(bootstrap([values])[0])
    assert sign_flip_test(copies, groups) == sign_flip_test(values)
    assert np.isnan(bootstrap([values], ["one patient"] * 40)[0].low)


def test_pairing_finds_a_gain_far_smaller_than_the_spread():
    random = np.random.default_rng(2)
    baseline = random.random(50)
    gain = paired_difference(baseline + random.normal(0.01, 0.01, 50), baseline)
    assert 0 < gain.low < 0.01 < gain.high < 0.02


@pytest.mark.parametrize("shift", [-0.4, 0, 0.3, 2])
def test_p_is_that_of_the_exact_permutation_test(shift):
    changes = np.random.default_rng(3).normal(shift, 1, 10)
    exact = stats.permutation_test([changes], np.mean, permutation_type="samples", n_resamples=np.inf).pvalue
    assert sign_flip_test(changes) == pytest.approx(exact, abs=0.015)
    assert sign_flip_test(changes * 0) == 1


@pytest.fixture
def folders(tmp_path):
    save(tmp_path / "truth/a_Lesion.bmp", band(1, 6))
    save(tmp_path / "truth/b.png", np.tile(band(0, 5), (9, 9)))
    save(tmp_path / "predicted/a_segmentation.png", band(0, 4))
    save(tmp_path / "predicted/B_segmentation.png", np.tile(band(0, 5), (9, 9)))
    return tmp_path / "predicted", tmp_path / "truth"


def test_means_are_over_photos_not_pixels(folders, tmp_path):
    (tmp_path / "classes.csv").write_text("image,class\na,x\nb,y\n")
    scores = json.loads(call("score", *folders, "--json", "--classes", tmp_path / "classes.csv").out)
    assert list(scores) == ["count", *METRICS, "classes"] and (scores["count"], scores["jaccard"]) == (2, 0.75)
    assert {name: found["jaccard"] for name, found in scores["classes"].items()} == {"x": 0.5, "y": 1}


@pytest.fixture
def rare(tmp_path):
    """Two of ten photos hold the class. `half` finds half of it in one, and `none` finds nothing."""
    for number in range(10):
        zoom = (9, 9) if number == 1 else (1, 1)
        save(tmp_path / f"truth/{number}.png", band(0, 4 * (number < 2)).repeat(zoom[0], 0).repeat(zoom[1], 1))
        save(tmp_path / f"half/{number}.png", np.tile(band(0, 2 * (number == 0)), zoom))
        save(tmp_path / f"none/{number}.png", np.tile(band(0, 0), zoom))
    return tmp_path


def test_finding_nothing_of_a_rare_class_has_a_pooled_jaccard_of_0(rare):
    found = scored(rare / "none", rare / "truth")
    assert (found["jaccard"], found["pooled_jaccard"]) == (0.8, 0)
    assert "pooled_jaccard       0.0000" in call("score", rare / "none", rare / "truth").out


def test_each_photo_has_the_same_weight_in_the_pool(rare):
    found = scored(rare / "half", rare / "truth", "--baseline", rare / "none", "-o", rare / "out")
    assert found["pooled_jaccard"] == pytest.approx(2 / 8)
    assert [line["pooled_jaccard"] for line in found["baseline"].values()] == pytest.approx([2 / 8, 0, 2 / 8])
    assert "Pooled Jaccard" in (rare / "out/report.html").read_text("utf-8")


def spots(*lefts, side=6):
    mask = np.zeros((40, 200), bool)
    for left in lefts:
        mask[10 : 10 + side, left : left + side] = True
    return mask


def test_recall_and_precision_by_lesion(tmp_path):
    merged = spots(10, 60) | spots(14, 18, 22)
    for name, truth, predicted in (("a", spots(10, 20, 60, 90), merged), ("b", spots(10, 40, 70), spots(12, 45, 120))):
        save(tmp_path / f"truth/{name}.png", truth)
        save(tmp_path / f"predicted/{name}.png", predicted)
    found = scored(tmp_path / "predicted", tmp_path / "truth", "-o", tmp_path / "out")
    # One region over two lesions finds only one of them, and a region that only grazes a lesion finds none.
    assert (found["lesion_recall"], found["lesion_precision"]) == pytest.approx((3 / 7, 3 / 5))
    columns = "true_lesions", "predicted_lesions", "found_lesions"
    counts = [[row[column] for column in columns] for row in rows(tmp_path / "out/scores.csv")]
    assert counts == [["4", "2", "2"], ["3", "3", "1"]]
    assert "Recall by lesion" in (tmp_path / "out/report.html").read_text("utf-8")


def test_a_wide_folder_is_scored_by_lesion_however_few_the_truth_has(tmp_path):
    back = draw_back(0, 0)
    mole = back.moles[0]
    down, across = np.ogrid[: len(back.mask), : len(back.mask.T)]
    save(tmp_path / "photos/a.jpg", back.photo, quality=92)
    save(tmp_path / "truth/a.png", back.mask & (np.hypot(across - mole.x, down - mole.y) < mole.diameter))
    assert call("predict", tmp_path / "photos", "-o", tmp_path / "map", "--wide").status == 0
    found = scored(tmp_path / "map", tmp_path / "truth")
    assert found["lesion_recall"] == 1
    assert found["lesion_precision"] == 1 / len(rows(tmp_path / "map/lesions.csv"))


def test_a_missing_prediction_is_never_dropped_in_silence(folders):
    (folders[0] / "a_segmentation.png").unlink()
    refused = call("score", *folders, "--json")
    assert (refused.status, refused.out) == (1, "") and "a_Lesion.bmp" in refused.err
    for policy, expected in (("empty", 0.5), ("skip", 1)):
        done = call("score", *folders, "--json", "--missing", policy)
        assert json.loads(done.out)["jaccard"] == expected and "a_Lesion.bmp" in done.err


def test_hd95_says_how_many_photos_it_covers(folders, tmp_path):
    save(folders[0] / "a_segmentation.png", band(0, 0))
    assert "on 1 of 2 photos" in call("score", *folders, "-o", tmp_path / "out").out
    assert json.loads((tmp_path / "out/summary.json").read_bytes())["hd95_count"] == 1
    assert [row["hd95_count"] for row in rows(tmp_path / "out/summary.csv")] == ["1", "1"]


def test_a_prediction_of_another_size_is_an_error(folders):
    save(folders[0] / "a_segmentation.png", band(0, 4).T)
    done = call("score", *folders)
    assert done.status == 1 and "a_segmentation.png: the mask is 4 x 10" in done.err


def scored(*arguments):
    done = call("score", *arguments, "--json")
    assert done.status == 0, done.err
    return json.loads(done.out)


def test_namesakes_in_subfolders_and_the_challenges_names(tmp_path):
    for name, predicted, stop in (("p1/1", "p1/1", 5), ("p2/1", "p2/1", 10), ("ISIC_0000001", "ISIC_0000001_pred", 3)):
        save(tmp_path / f"truth/{name}.png", band(0, stop))
        save(tmp_path / f"predicted/{predicted}.png", band(0, stop - 1))
    found = scored(tmp_path / "predicted", tmp_path / "truth")
    assert (found["count"], found["jaccard"]) == (3, pytest.approx((4 / 5 + 9 / 10 + 2 / 3) / 3))


def test_polygons_as_truth(tmp_path):
    coco = {
        "images": [{"id": 1, "file_name": "a.jpg", "width": 10, "height": 4}],
        "categories": [{"id": 1, "name": "lesion"}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "segmentation": [[0, 0, 5, 0, 5, 4, 0, 4]]}],
    }
    (tmp_path / "truth.json").write_text(json.dumps(coco))
    save(tmp_path / "predicted/a_segmentation.png", band(0, 4))
    assert scored(tmp_path / "predicted", tmp_path / "truth.json")["jaccard"] == 0.8


@pytest.fixture
def study(tmp_path):
    """Six photos of three patients. The new masks have Jaccard 1, 0.9, ... 0.5, and the old ones all 0.6."""
    lines = ["image,patient_id,Site,Fitzpatrick type,status"]
    for number in range(6):
        save(tmp_path / f"truth/{number}_segmentation.png", band(0, 10))
        save(tmp_path / f"new/{number}_segmentation.png", band(number, 10))
        save(tmp_path / f"old/{number}_segmentation.png", band(4, 10))
        lines.append(f"{number}.jpg,p{number // 2},{['arm', 'Arm', 'arm ', 'back', 'back', ''][number]},{number % 2},x")
    (tmp_path / "photos.csv").write_text("\n".join(lines))
    return tmp_path


def test_the_difference_from_a_baseline(study):
    found = scored(study / "new", study / "truth", "--baseline", study / "old")["difference"]
    assert (found["mean"], found["better"], found["worse"]) == (pytest.approx(0.15), 4, 1)
    assert found["p"] == pytest.approx(6 / 32, abs=0.015)
    assert found["low"] < 0 < 0.15 < found["high"], "With such a p, the interval must not leave out 0"
    assert [found[key][0]["image"] for key in ("gained_most", "lost_most")] == [f"{n}_segmentation.png" for n in (0, 5)]
    grouped = scored(study / "new", study / "truth", "--baseline", study / "old", "--table", study / "photos.csv")
    of_three_patients = tuple(stats.ttest_1samp([0.35, 0.15, -0.05], 0).confidence_interval())
    assert (grouped["difference"]["low"], grouped["difference"]["high"]) == pytest.approx(of_three_patients, abs=1e-3)


def test_a_baseline_is_compared_on_the_same_photos(study):
    (study / "old/0_segmentation.png").unlink()
    arguments = study / "new", study / "truth", "--baseline", study / "old"
    assert "no baseline prediction" in call("score", *arguments).err
    found = scored(*arguments, "--missing", "skip")
    assert (found["count"], found["jaccard"], found["difference"]["mean"]) == pytest.approx((5, 0.7, 0.1))


def test_breakdowns_reach_every_summary(study):
    by = "--by", "site", "--by", "Fitzpatrick Type", "--by", "status"
    printed = scored(study / "new", study / "truth", "--table", study / "photos.csv", *by, "-o", study / "out")
    summary, table = json.loads((study / "out/summary.json").read_bytes()), rows(study / "out/summary.csv")
    sites = summary["breakdowns"]["site"]
    assert sites == printed["breakdowns"]["site"] and list(sites) == ["arm", "back", "unknown"]
    assert [site["jaccard"] for site in sites.values()] == pytest.approx([0.9, 0.65, 0.5])
    assert list(summary["breakdowns"]) == ["site", "fitzpatrick_type", "table_status", "lesion_share"]
    assert summary["groups"] == 3 and summary["hd95_low"] < summary["hd95"] < summary["hd95_high"]
    lines = [(by, name) for by, lines in summary["breakdowns"].items() for name in lines]
    assert [(row["by"], row["group"]) for row in table] == [("", "all photos"), *lines]
    assert float(table[0]["jaccard_low"]) == pytest.approx(summary["jaccard_low"], abs=1e-6)
    assert rows(study / "out/scores.csv")[3]["site"] == "back"
    assert not any(str(study).encode() in content for content in contents(study / "out").values())


def test_a_column_or_photos_that_are_not_there_are_a_wrong_call(study):
    refused = call("score", study / "new", study / "truth", "--table", study / "photos.csv", "--by", "age")
    assert refused.status == 2 and "fitzpatrick_type" in refused.err
    save(study / "photos/other.jpg", draw(0, (40, 60))[0])
    refused = call("score", study / "new", study / "truth", "--photos", study / "photos", "--report", study / "r.html")
    assert refused.status == 2 and "none of the 6" in refused.err and not (study / "r.html").exists()


def test_a_users_file_in_the_output_folder_stays(study):
    (study / "out").mkdir()
    shutil.copy(study / "photos.csv", study / "out/scores.csv")
    assert call("score", study / "new", study / "truth", "-o", study / "out").status == 1
    assert (study / "out/scores.csv").read_bytes() == (study / "photos.csv").read_bytes()


def test_several_annotators(tmp_path):
    for name in "ab":
        save(tmp_path / f"predicted/{name}_segmentation.png", band(0, 6))
        for rater, stop in enumerate((4, 6, 8), 1):
            save(tmp_path / f"truth/{name}_rater{rater}.png", band(0, stop))
    found = scored(tmp_path / "predicted", tmp_path / "truth", "-o", tmp_path / "out")
    assert (found["count"], found["jaccard"]) == (2, 1)
    each = {name: line["jaccard"] for name, line in found["annotators"].items()}
    assert each == pytest.approx({"rater1": 4 / 6, "rater2": 1, "rater3": 6 / 8})
    agreement = {name: line["jaccard"] for name, line in found["agreement"].items()}
    assert agreement["annotator with annotator"] == pytest.approx((4 / 6 + 4 / 8 + 6 / 8) / 3)
    assert agreement["prediction with annotator"] == pytest.approx(np.mean(list(each.values())))
    assert agreement["rater1 with rater3"] == 0.5
    assert len(rows(tmp_path / "out/annotators.csv")) == len(rows(tmp_path / "out/agreement.csv")) == 6


def test_photos_that_link_to_one_file_each_keep_their_prediction(tmp_path):
    photo, mask = draw(0, (96, 128))
    for name in "ab":
        save(tmp_path / f"data/masks/{name}.png", mask)
        (tmp_path / "data/images").mkdir(exist_ok=True)
        (tmp_path / f"data/images/{name}.png").symlink_to(save(tmp_path / "store.png", photo))
    call("predict", tmp_path / "data/images", "-o", tmp_path / "out")
    assert json.loads(call("score", tmp_path / "out", tmp_path / "data", "--json").out)["count"] == 2
    assert "2 photos with masks" in call("check", tmp_path / "out", "--include-predicted").out


def test_column_names_the_patients(study):
    (study / "photos.csv").write_text((study / "photos.csv").read_text().replace("patient_id", "MRN"))
    given = "score", study / "new", study / "truth", "--table", study / "photos.csv"
    assert "--column patient_id=" in call(*given, "--by", "site").err
    assert "resample 3 groups" in call(*given, "--column", "patient_id=MRN").out
    assert call(*given, "--column", "patient_id=nobody").status == 2


@pytest.mark.parametrize("photos", [2, 3, 4])
def test_the_interval_of_very_few_photos_holds_the_mean(photos):
    studies = np.random.default_rng(0).normal(size=(400, photos))
    assert np.mean([found.low < 0 < found.high for found in bootstrap(studies)]) > 0.92


def test_the_interval_of_very_few_photos_stays_within_what_is_possible(study):
    for number in (1, 2, 3, 4):
        (study / f"truth/{number}_segmentation.png").unlink()
    scored(study / "new", study / "truth", "--baseline", study / "old", "-o", study / "out")
    summary = json.loads((study / "out/summary.json").read_bytes())
    assert (summary["jaccard_low"], summary["jaccard_high"], summary["hd95_low"]) == (0, 1, 0)
    assert summary["baseline"]["difference"]["jaccard_low"] == -1


def test_a_few_photos_without_a_failure_do_not_rule_one_out(study):
    for number in (3, 4, 5):
        (study / f"truth/{number}_segmentation.png").unlink()
    scored(study / "new", study / "truth", "-o", study / "out")
    summary = json.loads((study / "out/summary.json").read_bytes())
    assert summary["thresholded_jaccard_low"] < 0.5 < summary["jaccard_low"]
