"""The manual's commands, its Python and its links, and the examples in the docstrings."""

import doctest
import inspect
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import BUNDLE, ROOT, call, save

import dermseg
from dermseg.datasets.practice import draw

DOCS = BUNDLE / "docs"
GUIDES = "predict", "review", "study", "track", "train"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.fixture(scope="module")
def predicted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    for seed, name in enumerate(("photo", "photos/a", "photos/b", "photos/c")):
        save(folder / f"{name}.jpg", draw(seed, (450, 600))[0], quality=92)
    assert call("predict", folder / "photos", "-o", folder / "masks").status == 0
    return folder


@pytest.fixture
def examples(predicted, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(predicted, tmp_path / "examples"))


def start_and_stop(words):
    environment = os.environ | {"BROWSER": "true", "PYTHONUNBUFFERED": "1"}
    command = [sys.executable, "-m", *words]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as server:
        started = any("http://" in line for line in server.stdout)
        server.terminate()
        server.communicate()
    assert started, words


@pytest.mark.parametrize("guide", GUIDES)
def test_a_guides_commands_run(guide, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = "".join(blocks(DOCS / f"{guide}.md", "sh")).replace("\\\n", " ").splitlines()
    commands = [words for line in lines if (words := shlex.split(line, comments=True))]
    assert len(commands) > 1 and {words[0] for words in commands} == {"dermseg"}
    for words in commands:
        if words[1] == "review":
            start_and_stop(words)
        else:
            done = call(*words[1:])
            assert done.status == 0, (words, done.err)


@pytest.mark.parametrize("page", [ROOT / "README.md", DOCS / "library.md"], ids=lambda page: page.name)
def test_a_pages_python_runs(page, examples):
    names = {}
    exec("".join(blocks(page, "python")), names)
    assert names["lesion"].mask.any()


@pytest.mark.parametrize("name", [*dermseg.__all__, "transforms.SegmentLesiond", "transforms.CropToLesiond"])
def test_a_public_name_is_listed_and_has_its_parameters_and_an_example(name, examples):
    public = eval(f"dermseg.{name}")
    tests = doctest.DocTestFinder().find(public, name, globs={"dermseg": dermseg})
    assert tests[0].examples and f"`{name}" in (DOCS / "library.md").read_text(encoding="utf-8")
    if name not in ("Lesion", "DermsegError"):  # Users do not call these.
        assert [word for word in inspect.signature(public).parameters if word not in public.__doc__] == []
    assert sum(doctest.DocTestRunner().run(test).failed for test in tests) == 0


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in (*ROOT.glob("*.md"), *DOCS.glob("*.md")):
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text(encoding="utf-8")):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else Path(page)
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert not broken
