"""Model files: their terms of use, their conversion to ONNX, and what is said when one cannot be opened."""

import shutil
import sys

import onnx
import pytest
from helpers import BUNDLE, call, jaccard

import dermseg
from dermseg.datasets.practice_set import draw
from dermseg.networks.weights import ModelFile
from dermseg.storage.model_spec import NON_COMMERCIAL, ModelSpec

LITE = dermseg.Segmenter().spec
PHOTO = draw(1, (192, 256))[0]


def test_the_shipped_models_state_their_terms():
    non_commercial, smartphone, ham10000 = LITE.terms
    assert non_commercial == NON_COMMERCIAL
    assert "CC BY 4.0" in smartphone
    assert "HAM10000 (Tschandl et al., 2018) and its masks" in ham10000
    (description,) = onnx.load(BUNDLE / "models/clicks.onnx").metadata_props
    assert ModelSpec.from_json(description.value, BUNDLE / "models/clicks.onnx").terms == LITE.terms[:2]
    assert ModelFile("dsnet").spec.terms == []


def test_a_run_and_an_ensemble_take_over_the_terms(run):
    for model in (run / "model.pt", run / "model.onnx", ["dsnet", "lite", "lite"]):
        assert dermseg.Segmenter(model).spec.terms == LITE.terms


def test_an_earlier_models_terms_follow_from_the_photos_that_it_lists(released, released_0_3):
    """The `lite` of 0.2.0 learnt from CC0 photos alone."""
    for release, terms in ((released, []), (released_0_3, [NON_COMMERCIAL])):
        for name in ("lite.onnx", "lite.pt"):
            assert dermseg.Segmenter(release.path / "bundle/models" / name).spec.terms == terms


def test_a_model_that_0_3_adapted_gets_the_terms(released_0_3, practice, tmp_path):
    assert released_0_3("adapt", practice, "-o", tmp_path).returncode == 0
    assert dermseg.Segmenter(tmp_path).spec.terms == [NON_COMMERCIAL]


@pytest.mark.parametrize("model", ["dsnet", "adapted"])
def test_any_model_converts_to_onnx(model, tmp_path):
    if model == "adapted":
        model = shutil.copy(BUNDLE / "models/lite.pt", tmp_path / "model.pt")
        (tmp_path / "model.adapted.json").write_text('{"format": 3, "threshold": 0.2, "border": 0.01}')
    done = call("onnx", model, "-o", tmp_path / "new/light.onnx")
    source, converted = dermseg.Segmenter(model), dermseg.Segmenter(tmp_path / "new/light.onnx")
    assert done.status == 0 and all(term in done.out for term in source.spec.terms)
    assert converted.spec == source.spec and converted.label.split()[-1] == source.label.split()[-1]
    assert jaccard(converted(PHOTO).mask, source(PHOTO).mask) > 0.999


def test_converting_replaces_no_file(tmp_path):
    (tmp_path / "mine.onnx").write_bytes(b"mine")
    assert "exists already" in call("onnx", "lite", "-o", tmp_path / "mine.onnx").err
    assert "must end in .onnx" in call("onnx", "lite", "-o", tmp_path / "model.pt").err
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"mine"]


def test_a_missing_runtime_is_not_blamed_on_the_model(tmp_path, monkeypatch):
    (tmp_path / "cut.onnx").write_bytes((BUNDLE / "models/lite.onnx").read_bytes()[:1000])
    with pytest.raises(dermseg.DermsegError, match=r"cut\.onnx: damaged"):
        dermseg.Segmenter(tmp_path / "cut.onnx")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(dermseg.DermsegError, match=r"ONNX Runtime.*could not be imported"):
        dermseg.Segmenter()
