"""The bundle through MONAI's own command line, from a copy that stands alone."""

import json
import os
import shutil
import zipfile

import pytest
import torch
from helpers import BUNDLE, ROOT, call, contents, jaccard, load, off_centre, python, rows, save

import dermseg
from dermseg.networks.weights import ModelFile

SMALL = "--input_size", "[160,224]", "--epochs", 2, "--batch_size", 3, "--start_from", "lite"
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
        "HF_HOME": str(folder),
        "GLOO_SOCKET_IFNAME": "lo",
    }

    def monai(*arguments, launcher=(), **options):
        return python(*launcher, "-m", "monai.bundle", *arguments, cwd=folder / "bundle", env=env, **options)

    return monai


def configs(*names):
    return "--config_file", str([f"configs/{name}.yaml" for name in names])


def test_train_then_evaluate_in_the_zoos_spelling(alone, practice, tmp_path):
    run, data = tmp_path / "run", ("--dataset_dir", practice)
    trained = alone("run", "training", *configs("train", "recipes/lite"), *data, "--output_dir", run, *SMALL)
    assert "run evaluating --config_file configs/evaluate.yaml" in trained.stdout
    alone("run", *configs("train", "evaluate"), *data, "--model", run, "--output_dir", tmp_path / "a")
    call("evaluate", practice, "--model", run, "-o", tmp_path / "b")
    assert (
        contents(tmp_path / "a/masks") == contents(tmp_path / "b/masks") and len(rows(tmp_path / "a/scores.csv")) == 3
    )


@pytest.mark.parametrize("model", [None, "lite"])
def test_inference_writes_what_predict_writes(model, alone, tmp_path):
    photo = off_centre()[0]
    save(tmp_path / "in/a.jpg", photo)
    save(tmp_path / "in/b.png", photo.swapaxes(0, 1))
    (tmp_path / "in/c.jpg").write_bytes(b"")
    places = "--dataset_dir", tmp_path / "in", "--output_dir", tmp_path / "a"
    done = alone("run", *configs("inference"), *places, *(("--model", model) if model else ()), check=False)
    assert done.returncode == 1 and "Traceback" not in done.stderr, done.stderr
    call("predict", tmp_path / "in", "-o", tmp_path / "b", "--model", model or "dsnet")
    assert contents(tmp_path / "a").keys() == contents(tmp_path / "b").keys()
    for ours, theirs in zip(rows(tmp_path / "a/lesions.csv"), rows(tmp_path / "b/lesions.csv"), strict=True):
        assert list(ours) == list(theirs) and all(ours[key] == theirs[key] for key in ("image", "status", "error"))
        assert not ours["mask"] or jaccard(*(load(tmp_path / side / ours["mask"]) for side in "ab")) > 0.999


def test_two_processes_train_in_step_and_resume(alone, practice, tmp_path):
    # The first attempt dies in its second epoch; the second leaves each process's weights behind.
    dies = "$lambda trainer: 1 / 0 if trainer.state.epoch == 2 else ()"
    keep = f"$torch.save(list(@network.parameters()), '{tmp_path}/rank' + str(@rank))"
    (tmp_path / "first.json").write_text(json.dumps({"schedule_argument": dies}))
    (tmp_path / "second.json").write_text(json.dumps({"+training": [keep]}))
    outputs = []
    for overlay in ("first", "second"):
        files = [
            "configs/train.yaml",
            "configs/recipes/lite.yaml",
            "configs/multi_gpu_train.yaml",
            f"{tmp_path}/{overlay}.json",
        ]
        places = "--dataset_dir", practice, "--output_dir", tmp_path / "run"
        done = alone("run", "--config_file", files, *places, *SMALL, launcher=TWO_PROCESSES, check=overlay == "second")
        outputs.append(done.stdout)
    assert [output.count("Epoch 1/2") for output in outputs] == [1, 0] and outputs[1].count("Epoch 2/2") == 1
    assert all(map(torch.equal, torch.load(tmp_path / "rank0"), torch.load(tmp_path / "rank1")))
    assert (tmp_path / "run/model.onnx").exists() and len(list((tmp_path / "run/tensorboard").iterdir())) == 2


def test_two_processes_give_the_one_process_figures(alone, practice, tmp_path):
    common = "--dataset_dir", practice, "--model", "lite", "--output_dir"
    alone(
        "run",
        "evaluating",
        *configs("evaluate", "multi_gpu_evaluate"),
        *common,
        tmp_path / "two",
        launcher=TWO_PROCESSES,
    )
    call("evaluate", practice, "-o", tmp_path / "one")
    assert len(rows(tmp_path / "two/scores.csv")) == 11
    assert rows(tmp_path / "two/summary.csv") == rows(tmp_path / "one/summary.csv")


def test_the_zoos_checks_and_exports(practice, tmp_path):
    python(ROOT / "tools/zoo_zip.py", tmp_path)
    (archive,) = tmp_path.glob("dermseg_v*.zip")
    with zipfile.ZipFile(archive) as zipped:
        assert max(file.file_size for file in zipped.infolist()) < 25e6
        zipped.extractall(tmp_path)
    for name in ("LICENSE", "docs/README.md", "docs/data_license.txt", "models/model.pt"):
        assert (tmp_path / "dermseg" / name).is_file()
    photo = save(tmp_path / "a.png", off_centre()[0])
    python(
        ROOT / "tests/zoo_checks.py", photo, practice, cwd=tmp_path / "dermseg", env=os.environ | {"PYTHONPATH": "."}
    )
    expected = dermseg.Segmenter("dsnet")(photo).mask
    for way in ("script", "onnx", "load"):
        assert jaccard(load(tmp_path / f"{way}.png"), expected) > 0.999


def test_the_metadata_fits_the_zoos_schema(real_data):
    from monai.bundle import verify_metadata

    verify_metadata(str(BUNDLE / "configs/metadata.json"), str(real_data / "meta_schema_20240725.json"))


def test_the_metadata_describes_the_shipped_weights():
    metadata = json.loads((BUNDLE / "configs/metadata.json").read_text())
    assert metadata["version"] in metadata["changelog"] and metadata["version"] in call("--version").out
    assert tuple(metadata["network_data_format"]["inputs"]["image"]["spatial_shape"]) == ModelFile("dsnet").spec.size
    assert sum(path.stat().st_size for path in (BUNDLE / "models").iterdir()) < 36e6
    assert ModelFile("lite").spec == dermseg.inference.segmenter.OnnxBackend(BUNDLE / "models/lite.onnx").spec


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_cuda_trains_and_gives_the_cpus_mask(practice, tmp_path):
    from dermseg.formats.photos import read_photo
    from dermseg.networks.backend import TorchBackend

    assert call("train", practice, "-o", tmp_path, "--start-from", "dsnet", "--epochs", 1).status == 0
    pixels = read_photo(off_centre()[0], (192, 256)).pixels
    assert jaccard(*(TorchBackend(tmp_path, device)(pixels) > 0.5 for device in ("cuda", "cpu"))) > 0.99
