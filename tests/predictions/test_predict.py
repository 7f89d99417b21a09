import errno
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import call, contents, jaccard, load, off_centre, python, rows, save

import dermseg
from dermseg.datasets.practice_set import draw
from dermseg.predictions import workers


@pytest.fixture
def photos(tmp_path):
    for seed, name in enumerate("abc"):
        save(tmp_path / f"photos/{name}.bmp", draw(seed, (150, 200))[0])
    return tmp_path / "photos"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.mark.parametrize("model", ["lite", "dsnet"])
def test_the_mask_is_the_right_way_round(model, tmp_path, out):
    photo, truth = off_centre()
    done = call("predict", save(tmp_path / "a.jpg", photo), "-o", out, "--model", model)
    mask, (row,) = load(out / "a_segmentation.png"), rows(out / "lesions.csv")
    assert done.status == 0 and ", on c" in done.out
    assert set(np.unique(mask)) == {0, 255} and jaccard(mask, truth) > 0.75
    assert list(row)[:3] == ["image", "status", "confidence"] and int(row["area"]) == np.count_nonzero(mask)


def test_predicting_and_scoring_use_neither_torch_nor_the_network(photos, out):
    program = """if True:
        import os, sys
        sockets = []
        sys.addaudithook(lambda event, _: event.startswith("socket.") and sockets.append(event))
        from dermseg.cli import main
        photos, out = sys.argv[1:]
        assert main(["predict", photos, "-o", out, "--report"]) == main(["score", out, out]) == 0
        assert not sockets and not {"torch", "monai"} & set(sys.modules)
        assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
    """
    python("-c", program, photos, out)


def test_bad_files_are_named_and_the_rest_finish(photos, out):
    whole = save(photos / "cut.jpg", off_centre()[0]).read_bytes()
    for name, content in {"cut.jpg": whole[: len(whole) // 2], "empty.png": b"", "text.jpg": b"no picture"}.items():
        (photos / name).write_bytes(content)
    (photos / "._a.bmp").write_bytes(b"litter")
    done = call("predict", photos, "-o", out)
    failed = [row for row in rows(out / "lesions.csv") if row["status"] == "error"]
    assert done.status == 1 and [row["image"] for row in failed] == ["cut.jpg", "empty.png", "text.jpg"]
    assert all(row["image"] in done.err and row["error"] and not row["confidence"] for row in failed)
    assert sorted(path.name[0] for path in out.glob("*.png")) == ["a", "b", "c"]


def test_a_rerun_redoes_only_what_changed(photos, out):
    call("predict", photos, "-o", out, "--overlay")
    table, before = (out / "lesions.csv").read_bytes(), (photos / "a.bmp").stat()
    assert "3 were done before" in call("predict", photos, "-o", out).out
    assert (out / "lesions.csv").read_bytes() == table

    save(photos / "a.bmp", draw(7, (150, 200))[0])  # the same size and, below, the same date
    os.utime(photos / "a.bmp", ns=(before.st_atime_ns, before.st_mtime_ns))
    (out / "b_segmentation.png").unlink()
    assert "1 was done before" in call("predict", photos, "-o", out).out
    assert np.array_equal(load(out / "a_segmentation.png") > 0, dermseg.segment(photos / "a.bmp").mask)
    assert sorted(path.name[0] for path in (out / "overlays").iterdir()) == ["a", "b", "c"]


def test_another_model_redoes_everything(photos, out, run):
    call("predict", photos, "-o", out, "--probabilities")
    assert "done before" not in call("predict", photos, "-o", out, "--model", run).out
    assert np.array_equal(load(out / "a_segmentation.png") > 0, dermseg.Segmenter(run)(photos / "a.bmp").mask)
    probabilities = dermseg.Segmenter(run)(photos / "a.bmp").probabilities
    assert np.allclose(load(out / "probabilities/a_probability.png") / 255, probabilities)


def test_moved_photos_keep_their_names(photos, out):
    call("predict", photos, "-o", out)
    call("predict", photos.rename(photos.with_name("moved")), "-o", out)
    assert len(list(out.glob("*.png"))) == len(rows(out / "lesions.csv")) == 3


@pytest.mark.parametrize("together", [True, False])
def test_namesakes_never_share_a_mask(together, tmp_path, out):
    names = ["x/a.jpg", "x/a.png", "y/a.jpg", "z/x/a.jpg", "y/A.png", "y/a_2.jpg"]
    paths = [save(tmp_path / name, draw(seed, (90, 120 + seed))[0]) for seed, name in enumerate(names)]
    for batch in 2 * ([paths] if together else [[path] for path in paths]):
        assert call("predict", *batch, "-o", out).status == 0
    masks = [row["mask"] for row in rows(out / "lesions.csv")]
    assert len({name.lower() for name in masks}) == len(list(out.glob("*.png"))) == 6
    assert sorted(load(out / name).shape[1] for name in masks) == list(range(120, 126))


def test_users_masks_and_corrections_are_never_overwritten(photos):
    own = save(photos / "a_segmentation.png", draw(0, (150, 200))[1]).read_bytes()
    done = call("predict", photos, "-o", photos, "--overlay")
    assert done.status == 1 and "a_segmentation.png was not written by dermseg" in done.err
    corrected = save(photos / "b_segmentation.png", draw(1, (150, 200))[1]).read_bytes()
    assert "3 photos" in call("predict", photos, "-o", photos, "--mm-per-pixel", 1).out
    assert [(photos / f"{name}_segmentation.png").read_bytes() for name in "ab"] == [own, corrected]


def test_a_users_table_is_never_overwritten(photos, out):
    out.mkdir()
    (out / "lesions.csv").write_text("mine")
    assert call("predict", photos, "-o", out).status == 1 and (out / "lesions.csv").read_bytes() == b"mine"
    assert not list(out.glob("*.png"))


@pytest.mark.parametrize(("fault", "status"), [(OSError(errno.ENOSPC, "No space left"), 1), (KeyboardInterrupt, 130)])
def test_a_stop_in_mid_write_leaves_whole_files_and_can_go_on(fault, status, photos, out, monkeypatch):
    write = Path.write_bytes

    def second_fails(path, content):
        write(path, content[:20] if (out / "a_segmentation.png").exists() else content)
        if (out / "a_segmentation.png").exists():
            raise fault

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", second_fails)
        assert call("predict", photos, "-o", out, "--threads", 1).status == status
    assert {name for name in contents(out) if not name.endswith((".lock", ".jsonl"))} == {"a_segmentation.png"}
    assert "1 was done before" in call("predict", photos, "-o", out).out and len(list(out.glob("*.png"))) == 3


def test_shards_add_up_to_the_whole(photos, out, tmp_path):
    shutil.copy(photos / "b.bmp", photos / "a.png")
    call("predict", photos, "-o", tmp_path / "whole")
    for shard in ("3/3", "1/3", "2/3"):
        assert call("predict", photos, "-o", out, "--shard", shard).status == 0
    assert [len(rows(out / f"lesions-{number}-of-3.csv")) for number in (1, 2, 3)] == [2, 1, 1]
    assert "4 were done before" in call("predict", photos, "-o", out).out
    assert (out / "lesions.csv").read_bytes() == (tmp_path / "whole/lesions.csv").read_bytes()


def test_names_stay_text_and_photos_named_like_masks_count(tmp_path, out):
    for name in ("=1+1.jpg", "arm_lesion.jpg"):
        save(tmp_path / "in" / name, off_centre()[0])
    call("predict", tmp_path / "in", "-o", out)
    assert [(row["image"], row["mask"][0]) for row in rows(out / "lesions.csv")] == [
        ("'=1+1.jpg", "'"),
        ("arm_lesion.jpg", "a"),
    ]


@pytest.mark.parametrize(
    "wrong",
    [
        ("missing.jpg",),
        ("--model", "light"),
        ("--threads", 0),
        ("--shard", "0/2"),
        ("--overla",),
        ("--report", "a.jpg"),
    ],
)
def test_wrong_calls_exit_2_and_write_nothing(wrong, photos, out):
    assert call("predict", photos, *wrong, "-o", out).status == 2 and not out.exists()


def results(folder):
    return {name: content for name, content in contents(folder).items() if not name.endswith(".jsonl")}


def test_worker_processes_write_what_threads_write(photos, out, tmp_path, monkeypatch):
    (photos / "d.jpg").write_bytes(b"")
    (photos / "e.bmp").write_bytes((photos / "a.bmp").read_bytes())
    call("predict", photos, "-o", tmp_path / "threads", "--overlay", "--threshold", 0.3)
    monkeypatch.setattr(workers, "MOST_THREADS", 1)
    monkeypatch.setattr(workers, "PHOTOS_A_PROCESS", 1)
    monkeypatch.setattr(workers, "on_a_thread", None)
    done = call("predict", photos, "-o", out, "--overlay", "--threshold", 0.3, "--threads", 2)
    assert done.status == 1 and "d.jpg: the file is empty" in done.err
    assert results(out) == results(tmp_path / "threads")


def test_a_photo_that_runs_out_of_memory_fails_alone(tmp_path, monkeypatch):
    read_photo = workers.read_photo

    def read_all_but_one(path, *arguments, **options):
        if path.endswith("b.jpg"):
            raise MemoryError
        return read_photo(path, *arguments, **options)

    for seed, name in enumerate("abc"):
        save(tmp_path / f"photos/{name}.jpg", draw(seed, (60, 80))[0])
    monkeypatch.setattr(workers, "read_photo", read_all_but_one)
    assert call("predict", tmp_path / "photos", "-o", tmp_path / "out").status == 1
    assert ["memory" in row["error"] for row in rows(tmp_path / "out/lesions.csv")] == [False, True, False]


def test_the_report_puts_flagged_photos_before_less_confident_ones(tmp_path):
    from dermseg.reports.predictions_report import predictions_report

    photos = {"sure": ("ok", 0.9), "unsure": ("ok", 0.76), "flagged": ("review", 0.95), "failed": ("error", None)}
    table = [{"image": name, "status": status, "confidence": value} for name, (status, value) in photos.items()]
    page = predictions_report(tmp_path, table, {}).decode()
    assert re.findall('data-name="(.*?)"', page) == ["failed", "flagged", "unsure", "sure"]


def test_the_report_flags_an_accepted_photo_whose_scale_is_in_doubt(tmp_path):
    from dermseg.reports.predictions_report import predictions_report

    photos = {"unsure": ("ok", "", 0.76), "doubted": ("review", "accepted", 0.9), "out": ("review", "unusable", None)}
    names = ("status", "decision", "confidence")
    table = [{"image": name, **dict(zip(names, cells, strict=True))} for name, cells in photos.items()]
    page = predictions_report(tmp_path, table, {}).decode()
    assert re.findall('data-name="(.*?)"', page) == ["doubted", "unsure", "out"]
