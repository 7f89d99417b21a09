"""Gives each photo a stem for its files and a name for the table: its earlier ones, or ones that no other has."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path

from ..datasets.photo_names import caseless
from ..formats.picture_formats import stem_of
from ..study.case import Case
from ..study.photo_identity import Origin, Trails, content_id, place_id
from .inputs import Input

LONGEST_STEM = 220  # bytes; with our endings this stays within a file system's 255
NAMING_FOLDERS = 3  # how far up a namesake's stem looks


def shortened(stem: str) -> str:
    """Cut between characters, since some file systems refuse half of one."""
    stem = stem[:LONGEST_STEM]
    while len(os.fsencode(stem)) > LONGEST_STEM:
        stem = stem[:-1]
    return stem


def stem_choices(path: str) -> list[str]:
    """A photo's stem, then longer forms that tell it from its namesakes."""
    *folders, name = os.path.abspath(path).split(os.sep)
    parent, *above = [folder.lstrip(".") for folder in folders[:0:-1][:NAMING_FOLDERS]] or [""]
    stem = stem_of(name)
    with_suffix = stem + name[len(stem) :].replace(".", "_")
    forms = stem, with_suffix, f"{parent}_{stem}", f"{parent}_{with_suffix}", *(f"{up}_{stem}" for up in above)
    return [shortened(form) for form in forms]


def unique_stems(paths: Sequence[str], taken: Collection[str] = ()) -> Iterator[str]:
    """The shortest spelling that no other of these photos could take, and that is not `taken` in any letter case."""
    wanted = Counter(form for path in paths for form in set(map(caseless, stem_choices(path))))
    wanted.update(2 * [caseless(stem) for stem in taken])
    numbers = count(2)
    for path in paths:
        forms = stem_choices(path)
        stem = next((form for form in forms if wanted[caseless(form)] == 1), None)
        while stem is None:
            numbered = f"{forms[0]}_{next(numbers)}"
            stem = None if caseless(numbered) in wanted else numbered
        yield stem


def recognise(inputs: Sequence[Input], known: Mapping[str, Origin], trails: Trails) -> list[str | None]:
    """The stem that each photo had here before: by its content, else by its place, else by its neighbours."""
    by_place = {origin.place: stem for stem, origin in known.items()}
    in_place = [by_place.get(place_id(photo.path)) if known else None for photo in inputs]
    stems = [
        stem if stem and known[stem].is_unchanged(photo.path) else None
        for photo, stem in zip(inputs, in_place, strict=True)
    ]
    unclaimed = dict(known)
    for stem in filter(None, stems):
        unclaimed.pop(stem, None)

    def claim(key_of_origin: Callable[[Origin], object], key_of_photo: Callable[[Input], object]) -> None:
        candidates = defaultdict(list)
        for stem, origin in reversed(unclaimed.items()):
            candidates[key_of_origin(origin)].append(stem)
        for index, photo in enumerate(inputs if candidates else ()):
            found = candidates.get(key_of_photo(photo)) if stems[index] is None else None
            if found:
                stems[index] = stem = found.pop()
                del unclaimed[stem]

    def file_name(path: str) -> str:
        return caseless(os.path.basename(path))

    file_names = {file_name(origin.name) for origin in unclaimed.values()}
    unknown = [photo for photo, stem in zip(inputs, stems, strict=True) if stem is None and file_names]
    contents = {photo.path: content_id(photo.path) for photo in unknown if file_name(photo.path) in file_names}
    claim(lambda origin: (origin.name, origin.content), lambda photo: (photo.name, contents.get(photo.path)))
    claim(
        lambda origin: (file_name(origin.name), origin.content),
        lambda photo: (file_name(photo.path), contents.get(photo.path)),
    )
    # Under another name it is the same photo only if the earlier one is gone; otherwise it is a copy.
    left = unclaimed.values() if None in stems else ()
    gone = {origin for origin in left if origin.trail and origin.content and trails.is_gone(origin)}
    if gone:
        claim(lambda origin: origin.content if origin in gone else None, lambda photo: content_id(photo.path))
    claim(lambda origin: origin.place, lambda photo: place_id(photo.path))
    # Where most of a folder's photos turn up in another, it moved, and a namesake there is the same photo, changed.
    moves = Counter((known[stem].batch, photo.batch) for photo, stem in zip(inputs, stems, strict=True) if stem)
    sizes = Counter(origin.batch for origin in known.values())
    moved_from = {new: old for (old, new), photos in moves.items() if old and new and 2 * photos >= sizes[old]}
    claim(lambda origin: (origin.batch, origin.name), lambda photo: (moved_from.get(photo.batch or "", ""), photo.name))
    return stems


def distinct_names(inputs: Sequence[Input], wanted: Sequence[str], taken: set[str]) -> list[str]:
    """Namesakes get as many of the folders above them as it takes to tell them apart."""
    names = list(wanted)
    while True:
        uses = Counter(names)
        longer = {
            index: "/".join(Path(os.path.abspath(inputs[index].path)).parts[1:][-name.count("/") - 2 :])
            for index, name in enumerate(names)
            if uses[name] > 1 or name in taken
        }
        longer = {index: name for index, name in longer.items() if name.count("/") > names[index].count("/")}
        if not longer:
            return names
        for index, name in longer.items():
            names[index] = name


def name_photos(inputs: Sequence[Input], cases: Sequence[Case], trails: Trails) -> list[tuple[Case | None, str, str]]:
    """For each photo: its case if the folder has seen it, its name, and its stem."""
    by_stem = {case.stem: case for case in cases}
    known = {stem: case.origin for stem, case in by_stem.items()}
    earlier = recognise(inputs, known, trails)
    # The files of a renamed photo take its new name: the old one may be a patient's.
    kept = [
        stem if stem and os.path.basename(known[stem].name) == os.path.basename(photo.path) else None
        for photo, stem in zip(inputs, earlier, strict=True)
    ]
    stems, others = list(filter(None, kept)), known.keys() - set(earlier)
    if len(stems) < len(inputs):
        # Every photo takes part, so that shards agree on the stems however far each has come.
        fresh = list(unique_stems([photo.path for photo in inputs], others))
        if {caseless(new) for old, new in zip(kept, fresh, strict=True) if not old} & set(map(caseless, stems)):
            fresh = list(unique_stems([photo.path for photo in inputs], {*others, *stems}))
        stems = [old or new for old, new in zip(kept, fresh, strict=True)]
    wanted = []
    for photo, stem in zip(inputs, earlier, strict=True):
        name = known[stem].name if stem else photo.name
        still_fits = name != photo.name and Path(os.path.abspath(photo.path)).as_posix().endswith(f"/{name}")
        wanted.append(name if still_fits and len(name) > len(photo.name) else photo.name)
    names = distinct_names(inputs, wanted, {by_stem[stem].name for stem in others})
    return [(by_stem.get(old or ""), name, stem) for old, name, stem in zip(earlier, names, stems, strict=True)]
