"""The bundle through MONAI's own command line, from a copy that stands alone."""

import json
import os
import shutil
import sqlite3
import sys
import zipfile
from contextlib import closing

import pytest
import torch
import yaml
from helpers import BUNDLE, ROOT, call, contents, jaccard, load, off_centre, python, rows, save
from monai.bundle import download_large_files, verify_metadata
from training_helpers import SMALL, UNET, run_bundle, train

import dermseg
from dermseg.networks.weights import ModelFile

pytest_plugins = ["training_fixtures"]

OPTIONS = [word for key, value in SMALL.items() for word in (f"--{key}", json.dumps(value))]
TWO_PROCESSES = (
    "-m",
    "torch.distributed.run",
    "--nproc-per-node=2",
    "--rdzv-backend=c10d",
    "--rdzv-endpoint=127.0.0.1:0",
    "--local-addr=127.0.0.1",
)


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    """Runs monai.bundle in a copy of the bundle, offline, where the installed package cannot be imported."""
    folder = tmp_path_factory.mktemp("alone")
    shutil.copytree(BUNDLE, folder / "bundle")
    for package in ("dermseg", "onnxruntime"):
        (folder / f"{package}.py").write_text("raise ImportError")
    env = os.environ | {
        "PYTHONPATH": str(folder),
        "HF_HUB_OFFLINE": "1",
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_TRACKING_URI": "",
        "HF_HOME": str(folder),
        "GLOO_SOCKET_IFNAME": "lo",
    }

    def monai(*arguments, launcher=(), cwd=folder / "bundle", **options):
        return python(*launcher, "-m", "monai.bundle", *arguments, cwd=cwd, env=env, **options)

    monai.bundle = folder / "bundle"
    return monai


def configs(*names):
    return "--config_file", str([f"configs/{name}.yaml" for name in names])


def test_train_from_another_folder_to_the_commands_very_model(alone, small_run, data, tmp_path):
    places = "--dataset_dir", data, "--output_dir", tmp_path / "run"
    trained = alone(
        "run", "training", "--config_file", alone.bundle / "configs/train.yaml", *places, *OPTIONS, cwd=tmp_path
    )
    assert "run evaluating --config_file configs/evaluate.yaml" in trained.stdout
    assert ModelFile(tmp_path / "run").spec == ModelFile(small_run).spec
    assert train(data, tmp_path / "run").status == 0  # Either way of calling resumes the other's run.


def test_mlflow_tracks_a_run_in_a_new_folder_with_a_stock_network(alone, data, tmp_path):
    pytest.importorskip("mlflow")
    (tmp_path / "unet.json").write_text(json.dumps({"network_def": {"_target_": "UNet", **UNET, "act": "relu"}}))
    run, files = tmp_path / "run", ["configs/train.yaml", f"{tmp_path}/unet.json"]
    places = "--dataset_dir", data, "--output_dir", run
    alone("run", "training", "--config_file", files, *places, *OPTIONS, "--tracking", "mlflow")
    with closing(sqlite3.connect(run / "mlruns.db")) as store:
        tracked = store.execute("select value from metrics where key = 'val_jaccard' order by step").fetchall()
    assert [value for (value,) in tracked] == [
        pytest.approx(float(row["val_jaccard"]), abs=1e-5) for row in rows(run / "history.csv")
    ]
    assert ModelFile(run).spec.overlay["network_def"].startswith("UNet ")
    assert train(data, run, "--config", tmp_path / "unet.json").status == 0


def test_inference_writes_what_predict_writes(alone, tmp_path):
    photo = off_centre()[0]
    save(tmp_path / "in/a.jpg", photo)
    save(tmp_path / "in/b.png", photo.swapaxes(0, 1))
    (tmp_path / "in/c.jpg").write_bytes(b"")
    done = alone(
        "run", *configs("inference"), "--dataset_dir", tmp_path / "in", "--output_dir", tmp_path / "a", check=False
    )
    assert done.returncode == 1 and "Traceback" not in done.stderr, done.stderr
    call("predict", tmp_path / "in", "-o", tmp_path / "b", "--model", "dsnet")
    assert sorted(os.listdir(tmp_path / "a")) == sorted(os.listdir(tmp_path / "b"))
    for ours, theirs in zip(rows(tmp_path / "a/lesions.csv"), rows(tmp_path / "b/lesions.csv"), strict=True):
        assert list(ours) == list(theirs)
        assert all(ours[key] == theirs[key] for key in ("image", "status", "error", "model"))
        assert not ours["mask"] or jaccard(*(load(tmp_path / side / ours["mask"]) for side in "ab")) > 0.999


def test_two_processes_train_in_step_and_resume(alone, data, tmp_path):
    # The first attempt dies in its second epoch; the second leaves each process's weights behind.
    dies = "$@train#trainer.on(Events.EPOCH_STARTED(once=2))(lambda: 1 / 0)"
    keep = f"$torch.save(list(@network.parameters()), '{tmp_path}/rank' + str(@rank))"
    overlays = {"+imports": ["$from ignite.engine import Events"], "+initialize": [dies]}, {"+training": [keep]}
    outputs = []
    for overlay in overlays:
        (tmp_path / "overlay.json").write_text(json.dumps(overlay))
        files = ["configs/train.yaml", "configs/multi_gpu_train.yaml", f"{tmp_path}/overlay.json"]
        places = "--dataset_dir", data, "--output_dir", tmp_path / "run"
        done = alone("run", "--config_file", files, *places, *OPTIONS, launcher=TWO_PROCESSES, check=bool(outputs))
        outputs.append(done.stdout)
    assert [output.count("Epoch 1/3") for output in outputs] == [1, 0] and outputs[1].count("Epoch 2/3") == 1
    assert all(map(torch.equal, torch.load(tmp_path / "rank0"), torch.load(tmp_path / "rank1")))
    assert (tmp_path / "run/model.onnx").exists() and len(list((tmp_path / "run/tensorboard").iterdir())) == 2


def test_two_processes_in_the_zoos_spelling_give_the_one_process_figures(alone, practice, tmp_path):
    places = "--dataset_dir", practice, "--model", "lite", "--output_dir", tmp_path / "two"
    done = alone(
        "run", "evaluating", *configs("train", "evaluate", "multi_gpu_evaluate"), *places, launcher=TWO_PROCESSES
    )
    run_bundle("evaluate", practice, tmp_path / "one", model="lite")
    assert len(rows(tmp_path / "two/scores.csv")) == 11
    assert rows(tmp_path / "two/summary.csv") == rows(tmp_path / "one/summary.csv")
    call("evaluate", practice, "-o", tmp_path / "light")
    two, light = (json.loads((tmp_path / side / "summary.json").read_text())["jaccard"] for side in ("two", "light"))
    assert two == pytest.approx(light, abs=1e-4) and f"val_jaccard {two:.4f}" in done.stdout


@pytest.mark.skipif(sys.platform != "linux", reason="reads the names of threads from /proc")
@pytest.mark.parametrize("job, steps", [("train", "training"), ("evaluate", "evaluating")])
def test_no_thread_of_gloo_outlives_a_run(alone, data, tmp_path, job, steps):
    """One that does aborts the process now and then, when Python ends as it lets go of a tensor."""
    count = "str(sum('gloo_runloop' in name.read_text() for name in Path('/proc/self/task').glob('*/comm')))"
    during, after = (f"Path('{tmp_path}', '{when}' + os.environ['RANK']).write_text({count})" for when in "ab")
    overlay = {
        "+imports": ["$import atexit", "$from pathlib import Path"],
        f"+{steps}": [f"${during}", f"$atexit.register(lambda: {after})"],
    }
    (tmp_path / "overlay.json").write_text(json.dumps(overlay))
    files = [f"configs/{job}.yaml", f"configs/multi_gpu_{job}.yaml", f"{tmp_path}/overlay.json"]
    places = "--dataset_dir", data, "--output_dir", tmp_path / "out"
    options = OPTIONS if job == "train" else ("--model", "lite")
    alone("run", "--config_file", files, *places, *options, launcher=TWO_PROCESSES)
    for rank in range(2):
        assert int((tmp_path / f"a{rank}").read_text()) > 0 == int((tmp_path / f"b{rank}").read_text())


def test_the_zoos_checks_and_exports(practice, tmp_path):
    python(ROOT / "tools/zoo_zip.py", tmp_path, "--url", (BUNDLE / "models").as_uri())
    (archive,) = tmp_path.glob("dermseg_v*.zip")
    with zipfile.ZipFile(archive) as zipped:
        assert max(file.file_size for file in zipped.infolist()) < 25e6
        zipped.extractall(tmp_path)
    for name in ("LICENSE", "docs/README.md", "docs/data_license.txt", "models/model.pt"):
        assert (tmp_path / "dermseg" / name).is_file()
    large = {entry["path"] for entry in yaml.safe_load((tmp_path / "large_files.yml").read_text())["large_files"]}
    assert large == {name for name, content in contents(tmp_path / "dermseg").items() if len(content) > 1e6}
    download_large_files(str(tmp_path))
    assert all((tmp_path / name).read_bytes() == (BUNDLE / name).read_bytes() for name in large)

    photo = save(tmp_path / "a.png", off_centre()[0])
    python(
        ROOT / "tests/workflow/zoo_checks.py",
        photo,
        practice,
        cwd=tmp_path / "dermseg",
        env=os.environ | {"PYTHONPATH": "."},
    )
    expected = dermseg.Segmenter("dsnet")(photo).mask
    for way in ("script", "onnx", "load"):
        assert jaccard(load(tmp_path / f"{way}.png"), expected) > 0.999


def test_the_metadata_fits_the_zoos_schema(real_data):
    verify_metadata(str(BUNDLE / "configs/metadata.json"), str(real_data / "meta_schema_20240725.json"))


def test_the_metadata_describes_the_shipped_weights():
    metadata = json.loads((BUNDLE / "configs/metadata.json").read_text())
    assert metadata["version"] in metadata["changelog"] and metadata["version"] in call("--version").out
    assert tuple(metadata["network_data_format"]["inputs"]["image"]["spatial_shape"]) == ModelFile("dsnet").spec.size
    assert sum(path.stat().st_size for path in (BUNDLE / "models").iterdir()) < 48e6
    assert ModelFile("lite").spec == dermseg.Segmenter(BUNDLE / "models/lite.onnx").spec
