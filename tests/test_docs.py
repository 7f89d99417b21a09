"""The manual's commands, its Python and its links, and the examples in the docstrings."""

import asyncio
import builtins
import doctest
import inspect
import json
import os
import pkgutil
import re
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from operator import attrgetter
from pathlib import Path

import pytest
from helpers import BUNDLE, ROOT, call, save

import dermseg
from dermseg.datasets.practice_set import draw

DOCS = BUNDLE / "docs"
GUIDES = "predict", "review", "study", "track", "train", "wide"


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


@pytest.fixture(scope="module")
def working_folder(tmp_path_factory):
    """One for all guides, because a user follows them one after another."""
    return tmp_path_factory.mktemp("guides")


@pytest.mark.parametrize("guide", GUIDES)
def test_a_guides_commands_run(guide, working_folder, monkeypatch):
    monkeypatch.chdir(working_folder)
    lines = "".join(blocks(DOCS / f"{guide}.md", "sh")).replace("\\\n", " ").splitlines()
    commands = [words for line in lines if (words := shlex.split(line, comments=True))]
    assert len(commands) > 1 and {words[0] for words in commands} == {"dermseg"}
    for words in commands:
        if words[1] == "review":
            start_and_stop(words)
        else:
            done = call(*words[1:])
            assert done.status == 0, (words, done.err)


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", DOCS / "library.md", DOCS / "clicks.md"], ids=lambda page: page.name
)
def test_a_pages_python_runs(page, examples):
    names = {}
    exec("".join(blocks(page, "python")), names)
    assert names["lesion"].mask.any()


PUBLIC = [*dermseg.__all__, "transforms.SegmentLesiond", "transforms.CropToLesiond"]
CALLED = [name for name in PUBLIC if name[0].islower() or name in ("Segmenter", "Study")]
CLASSES = [name for name in dermseg.__all__ if name[0].isupper() and not name.endswith("Error")]


def names_in_code(*pages):
    """The words that the pages set as code, outside their examples."""
    text = "".join(page.read_text(encoding="utf-8") for page in pages)
    prose = re.sub(r"^```.*?^```", "", text, flags=re.M | re.S)
    return set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]+)`", prose))))


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_is_listed_and_its_examples_run(name, examples):
    public = attrgetter(name)(dermseg)
    tests = doctest.DocTestFinder().find(public, name, globs={"dermseg": dermseg})
    assert name.rpartition(".")[2] in names_in_code(DOCS / "library.md")
    assert sum(doctest.DocTestRunner().run(test).failed for test in tests) == 0


@pytest.mark.parametrize("name", CALLED)
def test_what_users_call_has_its_parameters_and_an_example(name):
    public = attrgetter(name)(dermseg)
    assert [word for word in inspect.signature(public).parameters if word not in public.__doc__] == []
    assert "Examples\n--------\n>>>" in inspect.getdoc(public)


@pytest.mark.parametrize("name", CLASSES)
def test_a_public_class_shows_only_what_the_manual_documents(name, examples):
    made = {"Lesion": lambda: dermseg.segment("photo.jpg"), "Segmenter": dermseg.Segmenter}
    public = getattr(dermseg, name)
    names = {*dir(made[name]() if name in made else public), *getattr(public, "__annotations__", ())} - set(dir(tuple))
    shown = {word for word in names if not word.startswith("_")}
    assert shown - names_in_code(DOCS / "library.md") == set()


def test_every_name_that_the_manual_gives_can_be_imported():
    text = "".join(page.read_text(encoding="utf-8") for page in (ROOT / "README.md", *DOCS.glob("*.md")))
    errors = set(re.findall(r"`(\w+Error)`", text)) - set(dir(builtins))
    for name in errors | set(re.findall(r"\bdermseg\.([\w.]*\w)", text)):
        assert pkgutil.resolve_name(f"dermseg.{name}")


def test_the_version_is_the_bundles():
    assert dermseg.__version__ == json.loads((BUNDLE / "configs/metadata.json").read_bytes())["version"]


def post(app, body):
    """The status and the JSON that an ASGI app answers."""
    sent = []

    async def receive():
        return {"type": "http.request", "body": body}

    async def send(message):
        sent.append(message)

    request = {"type": "http", "method": "POST", "path": "/segment", "headers": [], "query_string": b""}
    with ThreadPoolExecutor(1) as thread:  # A browser test may have left an event loop running in this one.
        thread.submit(asyncio.run, app(request, receive, send)).result()
    return sent[0]["status"], json.loads(sent[1]["body"])


def test_the_manuals_endpoint_outlines_a_photo_and_refuses_other_bytes(examples):
    names = {}
    exec(next(block for block in blocks(DOCS / "library.md", "python") if "Starlette" in block), names)
    assert post(names["app"], Path("photo.jpg").read_bytes()) == (200, dermseg.segment("photo.jpg").to_dict())
    status, answer = post(names["app"], b"no photo")
    assert status == 400
    assert "picture" in answer["error"]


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
