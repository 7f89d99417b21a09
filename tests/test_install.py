"""The built wheel, outside the checkout."""

import json
import os
import re
import shutil
import tomllib
import zipfile

import pytest
from helpers import ROOT, TINY, python, rows


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    shutil.copytree(ROOT / "bundle", folder / "source/bundle")
    for name in ("pyproject.toml", "setup.py", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder / "source")
    python("-m", "build", "--no-isolation", "--outdir", folder, folder / "source")
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "site")
    return folder / "site"


def run_installed(site, *arguments, without=()):
    program = f"""if True:
        import sys
        sys.modules.update(dict.fromkeys({without}))
        import dermseg.cli
        assert dermseg.cli.__file__.startswith({str(site)!r})
        sys.exit(dermseg.cli.main())
    """
    return python("-c", program, *arguments, cwd=site.parent, env=os.environ | {"PYTHONPATH": str(site)}, check=False)


def test_the_light_install_predicts_and_names_the_extras(installed, practice, run, tmp_path):
    (metadata,) = installed.glob("*.dist-info/METADATA")
    assert all(
        "extra ==" in line for line in metadata.read_text().splitlines() if line.startswith("Requires-Dist: torch")
    )
    light = {"without": ("torch", "monai", "skimage", "pydicom")}
    predict = "predict", practice, "-o", tmp_path
    for options in (["--report", "--measure"], ["--model", run]):
        assert run_installed(installed, *predict, *options, **light).returncode == 0
    assert len(rows(tmp_path / "lesions.csv")) == 11
    for arguments, extra in (
        ((*predict, "--model", "dsnet"), "train"),
        (("train", practice, "-o", tmp_path / "run"), "train"),
    ):
        done = run_installed(installed, *arguments, **light)
        assert done.returncode == 2 and f'pip install ".[{extra}]"' in done.stderr


def test_the_full_install_trains(installed, practice, tmp_path):
    done = run_installed(installed, "train", practice, "-o", tmp_path, *TINY)
    assert done.returncode == 0 and (tmp_path / "model.onnx").exists(), done.stderr


def test_the_bundle_lists_every_package_that_it_needs_without_an_install():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    needed = {
        re.match(r"[\w-]+", line)[0] for line in project["dependencies"] + project["optional-dependencies"]["train"]
    }
    listed = json.loads((ROOT / "bundle/configs/metadata.json").read_bytes())["required_packages_version"]
    only_for_review, listed_apart = {"msgspec", "starlette", "uvicorn"}, {"monai", "numpy", "torch"}
    assert needed - set(listed) == only_for_review | listed_apart
