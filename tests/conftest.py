import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import pytest
from helpers import ROOT, TINY, call
from hypothesis import settings

from dermseg.datasets.practice_set import write_practice_set

# Sums depend on the number of threads, and tests compare a run in this process with one in another, bit for bit.
os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1")

# The tests must neither use nor fill the user's memory of checked masks.
CACHE = tempfile.TemporaryDirectory(prefix="dermseg-cache-")
os.environ["DERMSEG_CACHE"] = CACHE.name

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--cuda", action="store_true", help="run only the tests marked `cuda`, and on the GPU")


def pytest_configure(config):
    config.addinivalue_line("markers", "cuda: also runs on a GPU, with `pytest --cuda`")
    if not config.getoption("cuda"):
        os.environ["CUDA_VISIBLE_DEVICES"] = "-1"  # for the tests' subprocesses too


def pytest_collection_modifyitems(config, items):
    if config.getoption("cuda"):
        import torch

        items[:] = [item for item in items if item.get_closest_marker("cuda")]
        for item in items:
            item.add_marker(pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU"))


@pytest.fixture(scope="session")
def on_cuda(pytestconfig):
    """There the networks compute in float16, and no two runs are the same bit for bit."""
    return pytestconfig.getoption("cuda")


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("DERMSEG_DATA"):
        pytest.skip("needs ISIC-2017 and PH2; set DERMSEG_DATA (see bundle/docs/contributing.md)")
    return Path(os.environ["DERMSEG_DATA"]).resolve()


def release_at(commit, folder):
    """Runs the command of an earlier release, to make files as users stored them. `.path` imports it as `dermseg`."""
    archive = folder / "bundle.tar"
    if subprocess.run(["git", "archive", "-o", archive, commit, "bundle"], cwd=ROOT, capture_output=True).returncode:
        pytest.skip(f"needs the project's git history, for the code of {commit}")
    with tarfile.open(archive) as files:
        files.extractall(folder, filter="data")
    (folder / "dermseg").symlink_to(folder / "bundle/scripts")

    def command(*arguments):
        words = [sys.executable, "-m", "dermseg", *map(str, arguments)]
        return subprocess.run(words, env=os.environ | {"PYTHONPATH": str(folder)}, capture_output=True, text=True)

    command.path = folder
    return command


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """Release 0.2.0."""
    return release_at("3d3715d", tmp_path_factory.mktemp("released"))


@pytest.fixture(scope="session")
def released_0_3(tmp_path_factory):
    return release_at("a348250", tmp_path_factory.mktemp("released"))


@pytest.fixture(scope="session")
def released_0_4(tmp_path_factory):
    return release_at("6730688", tmp_path_factory.mktemp("released"))


@pytest.fixture(scope="session")
def practice(tmp_path_factory):
    """Eleven photos: a split of eight and three, and an odd number for two processes."""
    folder = tmp_path_factory.mktemp("practice")
    write_practice_set(folder, 11, (150, 200))
    return folder


@pytest.fixture(scope="session")
def run(practice, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    assert call("train", practice, "-o", folder, *TINY).status == 0
    return folder
