"""Checking given masks, blind reading, and settling differences."""

import json
import re

import numpy as np
import pytest
from helpers import call, contents, jaccard, load, save
from playwright.sync_api import expect
from review_driver import Server, wait_for
from review_helpers import SHAPE, draw_polygon, rectangle

from dermseg import Study
from dermseg.datasets.find_dataset import find_pairs
from dermseg.datasets.practice_set import draw

pytest_plugins = ["review_fixtures"]


def truth(seed):
    return draw(seed, SHAPE)[1]


def listed(tab):
    return tab.page.locator("#list .name").all_inner_texts()


def test_given_masks_are_unchecked_and_the_one_least_like_the_model_comes_first(review, tmp_path):
    student = tmp_path / "model"  # The record has this word for our own predictions.
    for seed in range(4):
        save(student / f"{seed}_mask.png", np.roll(truth(seed), 90 * (seed == 2), 1))
    before = contents(student)
    tab = review.start(5, "--from", student)
    assert listed(tab)[0] == "2.png" and listed(tab)[-1] == "4.png"
    tab.open("2.png")
    assert review.decisions() == {} and np.array_equal(review.mask(2), load(student / "2_mask.png") > 0)

    drawn = "document.querySelector('#drawing').toDataURL()"
    tab.look()
    alone = tab.page.evaluate(drawn)
    with tab.page.expect_response("**/model"):
        tab.press("x")
    expect(tab.page.locator("#decision")).to_have_text("Not checked")
    wait_for(lambda: tab.page.evaluate(drawn) != alone)
    tab.press("t", "s")
    assert jaccard(review.mask(2), truth(2)) > 0.7
    assert (review.row("2.png")["decision"], review.row("2.png")["outline_from"]) == ("corrected", "model")

    tab.open("0.png")
    tab.press("s")
    assert (review.row()["decision"], review.row()["outline_from"]) == ("accepted", "model (--from)")
    tab.open("4.png")
    tab.press("Enter")
    expect(tab.page.locator("#problem")).to_contain_text("no outline yet")
    review.stop()
    assert call("predict", review.photos, "-o", review.output).status == 0
    assert np.array_equal(review.mask(1), truth(1)) and contents(student) == before
    assert {pair.name for pair in find_pairs(review.output)[0]} == {"0.png", "2.png"}


def test_masks_come_from_a_polygon_file_and_one_of_the_wrong_size_comes_first(tmp_path):
    for seed in range(2):
        save(tmp_path / f"data/images/{seed}.png", draw(seed, SHAPE)[0])
        save(tmp_path / f"data/masks/{seed}.png", truth(seed))
    assert call("export", tmp_path / "data", "--to", "coco", "-o", tmp_path / "coco.json").status == 0
    save(tmp_path / "data/masks/1.png", truth(1)[::2, ::2])
    for source, out in (("coco.json", "a"), ("data/masks", "b")):
        with Server(tmp_path / "data/images", tmp_path / out, "--from", tmp_path / source) as server:
            found = {name: server.api(f"photos/{entry['id']}") for name, entry in server.entries().items()}
        assert found["0.png"]["outline"]["lesions"][0]["area"] == pytest.approx(truth(0).sum(), rel=0.02)
    entry = found["1.png"]["entry"]
    assert (entry["status"], entry["score"]) == ("review", 0) and "cannot be used" in entry["reason"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--by-hand"], "add --blind"),
        (["--blind", "--from", "masks"], "cannot be used with --from"),
        (["--from", "."], "beside it"),
        (["--from", "others", "-o", "."], "beside it"),
        (["--from", "masks", "--from", "masks"], "twice"),
        (["--from", "others"], "no mask for these photos"),
    ],
)
def test_a_wrong_call_is_refused_in_words(tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "photos/a.png", draw(0, SHAPE)[0])
    save(tmp_path / "masks/a.png", truth(0))
    save(tmp_path / "others/b.png", truth(0))
    result = call("review", "photos", "-o", "out", "--port", 0, "--no-browser", *options)
    assert result.status == 2 and cause in result.err


def test_a_blind_folder_stays_blind_and_each_reviewer_has_her_own_order(tmp_path):
    for seed in range(8):
        save(tmp_path / f"photos/{seed}.png", draw(seed, (60, 80))[0])
    photos, orders = tmp_path / "photos", []
    no_model = (
        "import dermseg.inference.segmenter as s; del s.Segmenter.probabilities; from dermseg.cli import main; main()"
    )
    for folder, *options in (["a", "--reviewer=A", "--blind", "--by-hand"], ["a", "--reviewer=A"], ["b", "--blind"]):
        with Server(photos, tmp_path / folder, *options, command=("-c", no_model)) as server:
            orders.append(list(entries := server.entries()))
            photo = f"photos/{entries['0.png']['id']}"
            found = server.api(photo)
            assert found["entry"]["status"] == "no mask" and "score" not in found["entry"]
            assert found["outline"]["lesions"] == found["versions"] == server.api(f"{photo}/large")["rings"] == []
            assert server.send(f"/api/{photo}/model").status == 400
            click = json.dumps({"outline": found["outline"], "tool": "inside", "points": [[40, 30]]})
            assert server.send(f"/api/{photo}/edit", click).status == (400 if folder == "a" else 200)
    assert orders[0] == orders[1] != orders[2] and sorted(orders[0]) != orders[0]
    assert call("predict", photos, "-o", tmp_path / "a").status == 2
    masks = save(tmp_path / "masks/0.png", draw(0, (60, 80))[1]).parent
    assert "blind" in call("review", photos, "-o", tmp_path / "a", "--from", masks, "--port", 0, "--no-browser").err
    assert not list((tmp_path / "a").rglob("*.png"))


def test_a_whole_study_from_three_empty_folders_to_the_final_masks(review, tmp_path):
    shifts = {"0.png": (0, 2, 4), "1.png": (0, 4, 70), "2.png": (0, 30, 36), "3.png": (0, 2, 4)}
    names, heard = ["reader-one", "reader-two", "reader-three"], []

    def corners(name, reader):
        return [(x + shifts[name][reader], y) for x, y in ((100, 80), (240, 80), (240, 200), (100, 200))]

    for reader, name in enumerate(names):
        review.output = tmp_path / name
        tab = review.start(4, "--blind", "--reviewer", name, *(["--by-hand"] if reader else []))
        expect(tab.page.locator("#tools button")).to_have_count(4 if reader else 9)
        assert not re.search("(?i)confiden|predict|contact sheet", tab.page.locator("body").inner_text())
        if not reader:
            tab.press("Enter")
            expect(tab.page.locator("#problem")).to_contain_text("no outline yet")
            tab.click(np.argwhere(truth(int(tab.name[0]))).mean(0)[::-1], SHAPE)
            tab.press("s")
            assert not re.search("(?i)correct", tab.page.locator("body").inner_text())
            assert jaccard(review.mask(tab.name[0]), truth(int(tab.name[0]))) > 0.6
            tab.press("Control+z", "Control+z")
            expect(tab.page.locator("#decision")).to_have_text("Not checked")
        for _ in range(4):
            if (reader, tab.name) == (2, "3.png"):
                tab.press("u")
            else:
                draw_polygon(tab, corners(tab.name, reader))
                tab.press("Enter")
        expect(tab.page.locator("#done")).to_contain_text("dermseg agree")
        expect(tab.page.locator("#tally")).to_contain_text("outlined")
        tab.page.close()
        assert float(review.row()["review_seconds"]) > 0 and int(review.row()["review_clicks"]) >= 4
    review.stop()
    folders = [tmp_path / name for name in names]
    assert call("agree", *folders, "-o", tmp_path / "agreement").status == 0
    before = [contents(folder) for folder in folders]

    review.output = tmp_path / "final"
    review.context.on("response", lambda response: "/api/" in response.url and heard.append(response))
    tab = review.start(0, "--reviewer", "senior", *(f"--from={folder}" for folder in folders))
    assert listed(tab) == ["3.png", "1.png", "2.png", "0.png"]
    tab.open("3.png")
    expect(tab.page.locator("#reason")).to_contain_text("reader C marked it unusable")
    expect(tab.page.locator("#others li")).to_contain_text(["Reader A", "Reader B", "Reader C"])
    assert len(set(tab.page.locator("#others path").evaluate_all("all => all.map((one) => one.outerHTML)"))) == 3
    assert jaccard(review.mask(2), rectangle([(130, 80), (0, 0), (270, 200)])) > 0.95

    tab.press("g")
    expect(tab.page.locator(".tile svg")).to_have_count(4)
    tab.press("Enter")
    expect(tab.page.locator("#counts")).to_contain_text("1 of 4")
    tab.press("g")
    tab.open("1.png")
    tab.press("3", "Enter")
    tab.open("2.png")
    tab.press("1", "b")
    tab.click((250, 140), SHAPE)
    tab.press("Enter", "u")
    expect(tab.page.locator("#done")).to_be_visible()
    assert not any(b"reader-" in response.body() for response in heard) and "reader-" not in tab.page.content()
    tab.open("1.png")
    tab.button("Show names").click()
    expect(tab.page.locator("#others li")).to_contain_text(names)

    review.stop()
    taken = {row["image"]: row["outline_from"] for row in review.rows()}
    assert [taken[f"{seed}.png"] for seed in range(3)] == ["majority", "reader-three", "redrawn"]
    assert np.array_equal(review.mask(1), load(folders[2] / "1_segmentation.png") > 0)
    assert [contents(folder) for folder in folders] == before
    pairs, problems = find_pairs(review.output)
    assert len(pairs) == 3 and not problems


def test_a_reader_s_record_counts_and_not_her_outdated_table(tmp_path):
    photos, masks = tmp_path / "photos", [np.roll(truth(0), shift, 1) for shift in (0, 40)]
    for seed in range(2):
        save(photos / f"{seed}.png", draw(seed, SHAPE)[0])
        save(tmp_path / f"A/{seed}_mask.png", masks[0])
    assert call("predict", photos, "-o", tmp_path / "B").status == 0
    with Study(tmp_path / "B") as study:
        for name in study.photos:
            study.correct(name, masks[1], reviewer="B")
    behind = (tmp_path / "B/lesions.csv").read_bytes()
    with Study(tmp_path / "B") as study:
        study.mark_unusable("1.png", reviewer="B")
    (tmp_path / "B/lesions.csv").write_bytes(behind)

    options = "--from", tmp_path / "A", "--from", tmp_path / "B"
    with Server(photos, tmp_path / "final", *options) as server:
        for entry in server.entries().values():
            assert [reader["label"] for reader in server.api(f"photos/{entry['id']}")["readers"]] == ["A", "B"]
        wait_for(lambda: "reader B marked it unusable" in server.entries()["1.png"]["reason"])
        assert server.entries()["0.png"]["score"] == pytest.approx(jaccard(*masks), abs=0.001)
    assert np.array_equal(load(tmp_path / "final/1_segmentation.png") > 0, masks[0])
