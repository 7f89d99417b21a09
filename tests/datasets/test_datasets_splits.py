from pathlib import Path

import numpy as np
import pytest
from datasets_helpers import write, write_pairs
from helpers import call, load, off_centre, save, save_pair
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from dermseg.datasets.fault_survey import Example, survey
from dermseg.datasets.find_dataset import Pair
from dermseg.datasets.splits import evaluation_split, training_split
from dermseg.formats.photos import read_photo
from dermseg.imaging.fingerprints import MOST_DIFFERING_BITS, bits_of, fingerprint, matches
from dermseg.storage.model_spec import ModelSpec


def made_up(name, **facts):
    random = np.random.default_rng(list(name.encode()))
    return Example(Pair(name, Path(name), Path(name), **facts), random.bytes(32).hex(), 0, None)


def model_after(training, validation):
    return ModelSpec(
        "lite", (8, 8), trained_on=[e.fingerprint for e in training], held_out=[e.fingerprint for e in validation]
    )


def test_folds_cover_the_data_and_keep_groups_and_twins_together(tmp_path):
    write_pairs(tmp_path, 20)
    Image.open(tmp_path / "images/0.png").save(tmp_path / "images/19.png")
    table = "lesion_id,image_id,dx\n" + "".join(f"HAM_{number // 3},{number},nv\n" for number in range(18))
    (tmp_path / "HAM10000_metadata").write_text(table)
    examples = survey(tmp_path).require_sound()
    folds = [{int(e.pair.image.stem) for e in training_split(examples, f"{k}/4")[1]} for k in range(1, 5)]
    assert sorted(number for fold in folds for number in fold) == list(range(20))
    for together in ({0, 1, 2, 19}, *({n, n + 1, n + 2} for n in range(3, 18, 3))):
        assert any(together <= fold for fold in folds)


def test_training_never_touches_a_test_split(tmp_path):
    write_pairs(tmp_path / "train", 5)
    write_pairs(tmp_path / "test", 3, start=5)
    training, validation = training_split(survey(tmp_path).require_sound())
    assert (len(training), len(validation)) == (4, 1) and {e.pair.split for e in training + validation} == {"train"}


def test_evaluation_leaves_out_seen_photos_but_only_names_official_twins(tmp_path):
    write_pairs(tmp_path / "train", 3)
    write_pairs(tmp_path / "test", 4, start=2)  # Photo 2 is in both.
    seen = [e.fingerprint for e in survey(tmp_path).examples if int(e.pair.image.stem) <= 3]
    selection = evaluation_split(tmp_path, ModelSpec("lite", (192, 256), trained_on=seen))
    assert [example.pair.image.stem for example in selection.examples] == ["2", "4", "5"]
    assert "Kept 1" in selection.notes[1] and "2.png" in selection.notes[1]
    assert "Left out 1" in selection.notes[2] and "3.png" in selection.notes[2]


def test_a_fingerprint_survives_shrinking_and_compression(tmp_path):
    photo = off_centre((900, 1200))[0]
    small = save(tmp_path / "a.jpg", read_photo(photo, (192, 256)).pixels, quality=75)
    prints = [fingerprint(read_photo(source, (192, 256)).pixels) for source in (photo, photo[::-1], small)]
    assert list(matches(prints[:2], prints[2:], turned=False)) == [(0, 0)]


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("flip", [np.asarray, np.fliplr])
def test_a_stored_fingerprint_matches_flipped_and_turned_copies(turns, flip):
    # Taken by release 0.2.0.
    stored = "dc63c38cc018f1c3807838731e3e7e1d0f9f7ce7ff833c700f80e03cc3810067"
    copy = np.ascontiguousarray(np.rot90(flip(off_centre()[0]), turns))
    assert matches([fingerprint(read_photo(copy, (192, 256)).pixels)], [stored]) == [(0, 0)]


@given(st.binary(min_size=32, max_size=32), st.permutations(range(256)), st.integers(17, 23))
def test_the_search_finds_just_what_comparing_all_bits_would(content, order, count):
    bits = bits_of([content.hex()])[0]
    bits[order[:count]] ^= 1
    found = matches([content.hex()], [np.packbits(bits).tobytes().hex()], turned=False)
    assert bool(found) == (count <= MOST_DIFFERING_BITS)


NAMES = st.sets(st.text("abc019_", min_size=1, max_size=6), min_size=5, max_size=40).map(sorted)


@given(NAMES, NAMES)
def test_adding_photos_moves_none_into_validation(names, more):
    before = [made_up(name) for name in names]
    training, validation = training_split(before)
    later = training_split(before + [made_up(f"new{name}") for name in more])[1]
    assert training and validation and set(later).isdisjoint(training)


@pytest.mark.parametrize("pattern", ["IMG_{:04}.jpg", "p{}/a.jpg", "{}0.jpg"])
def test_numbered_photos_keep_their_side_and_a_fifth_is_held_out(pattern):
    examples = [made_up(pattern.format(number)) for number in range(110)]
    before, after = (set(training_split(some)[1]) for some in (examples[:100], examples))
    assert before == after - set(examples[100:]) and 17 <= len(before) <= 23


@given(NAMES, st.integers(2, 5))
def test_every_fold_has_half_its_share_or_more(names, count):
    examples = [made_up(name) for name in names]
    folds = [training_split(examples, f"{number}/{count}")[1] for number in range(1, count + 1)]
    assert sorted(example.pair.name for fold in folds for example in fold) == names
    assert min(map(len, folds)) >= max(1, len(names) // (2 * count))


@pytest.mark.parametrize("fold", [None, "2/3"])
def test_a_run_does_not_validate_on_what_its_start_learnt_from(fold):
    examples = [made_up(f"{number}.jpg") for number in range(50)]
    training, validation = training_split(examples, fold, model_after(examples[:32], examples[32:40]))
    assert validation and set(examples[:32]) <= set(training)
    assert fold or set(examples[32:40]) <= set(validation)


def test_a_start_that_saw_everything_is_said_to(caplog, monkeypatch):
    monkeypatch.setattr("dermseg.datasets.splits.log.propagate", True)
    examples = [made_up(f"{number}.jpg") for number in range(10)]
    assert training_split(examples, start=model_after(examples, [])) == training_split(examples)
    assert "has seen these photos" in caplog.text


def test_roboflows_versions_of_a_photo_stay_together():
    examples = [made_up(f"a{source}_jpg.rf.{3 * source + k:032x}.jpg") for source in range(10) for k in range(3)]
    sides = [{example.pair.name.split(".")[0] for example in side} for side in training_split(examples)]
    assert sides[0].isdisjoint(sides[1])


def test_a_flipped_copy_of_a_test_photo_is_not_trained_on(tmp_path):
    write_pairs(tmp_path / "train", 4)
    for kind in ("images", "masks"):
        save(tmp_path / f"test/{kind}/x.png", np.fliplr(load(tmp_path / f"train/{kind}/0.png")))
    found = survey(tmp_path)
    assert "flipped or turned photos in test and train" in found.warnings()[0]
    assert {e.pair.image.stem for side in training_split(found.require_sound()) for e in side} == {"1", "2", "3"}


def test_a_photo_of_no_split_is_not_trained_on_if_its_patient_is_tested():
    examples = [made_up("a"), made_up("b"), made_up("c", group="p"), made_up("d", group="p", split="test")]
    assert {example.pair.name for side in training_split(examples) for example in side} == {"a", "b"}


@pytest.mark.parametrize(("folder", "status"), [("{}", 1), ("ISIC-2017_{}_Data", 0)])
def test_a_group_may_span_only_a_published_split(folder, status, tmp_path):
    for seed, split in enumerate(("Training", "Test")):
        save_pair(*(tmp_path / folder.format(split) / f"{seed}{ending}.png" for ending in ("", "_mask")), seed)
    write(tmp_path / "t.csv", "image,lesion_id\n0,L7\n1,L7")
    done = call("check", tmp_path)
    assert done.status == status and "group l7" in done.out


def test_a_list_whose_group_spans_splits_fails_check(tmp_path):
    write_pairs(tmp_path, 2)
    rows = "images/0.png,masks/0.png,train,g\nimages/1.png,masks/1.png,test,g"
    done = call("check", write(tmp_path / "a.csv", f"image,mask,split,group\n{rows}"))
    assert done.status == 1 and "the group g spans train (images/0.png) and test (images/1.png)" in done.out
