"""The classes that a dataset declares, and which of them are the lesion."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from ...errors import DermsegError, UsageError
from .parsing import parsed, reading

# A class is no lesion if its name has only these words: "normal skin" is none, but "skin cancer" is one.
BACKGROUND = {"background", "bg", "void", "unlabeled", "unlabelled", "skin", "normal", "healthy"}
OTHER_THINGS = {
    *(*BACKGROUND, "ignore", "hair", "ruler"),
    *("scale", "bar", "marker", "marking", "ink", "pen", "sticker", "air", "gel", "bubble", "artifact", "artefact"),
    *("colour", "color", "calibration", "reference", "chart", "card", "tape", "vignette", "glare", "reflection"),
}
LESION = re.compile("lesion(?!al)", re.IGNORECASE)
NOT_THE_LESION = re.compile(
    r"(?<![a-z])(no[nt]?|peri|para|extra|outside|around|surrounding|without|near)[\W_]*(of|a|the)?[\W_]*"
    r"(skin[\W_]*)?(lesion|wound|ulcer(?!at)|tumou?r)|lesion[\W_]*(free|surround|margin|periph|background)",
    re.IGNORECASE,
)
# Beside a class "lesion" these are other things. Alone, "lesion border" is the lesion's outline.
ABOUT_THE_LESION = OTHER_THINGS | {"border", "boundary", "edge", "rim", "box", "bbox", "roi", "centre", "center"}
DIAGNOSIS = re.compile(
    r"melano|na?ev[iou]|carcinom|keratos|fibrom|angiom|lentig|vascular|benign|malign|cancer|tumou?r"
    r"|(?<![a-z])(moles?|mel|nv|nev|bcc|scc|ak|ack|akiec|bkl|sk|sek|df|vasc)(?![a-z])",
    re.IGNORECASE,
)
# The files that name the values of mask pictures: nnU-Net's, Roboflow's, labelme's and CVAT's.
MASK_LEGENDS = ("dataset.json", "_classes.csv", "label_names.txt", "class_names.txt", "labelmap.txt")
LEVELS = ": "  # between a class and its subclass, as QuPath shows them


def words(name: str) -> frozenset[str]:
    return frozenset(word.removesuffix("s") for word in re.findall(r"[^\W\d_]+", name.casefold()))


def may_be_lesion(name: str) -> bool:
    return not (NOT_THE_LESION.search(name) or set() < words(name) <= OTHER_THINGS)


def is_background(name: str) -> bool:
    return bool(NOT_THE_LESION.search(name)) or words(name) <= BACKGROUND | {"other", "none", "negative"}


def count_kinds(names: Iterable[str]) -> int:
    """`mole 1` and `mole 2` are one kind, but YOLO's classes `0` and `1` are two."""
    return len({words(name) or name for name in names})


def is_guess(chosen: frozenset[str]) -> bool:
    """Whether several classes were taken only because no photo has two of them."""
    return count_kinds(chosen) > 1 and not any(LESION.search(name) or DIAGNOSIS.search(name) for name in chosen)


def lesion_classes(
    classes: Iterable[str],
    label: str | None = None,
    names: Mapping[str, str] | None = None,
    drawn: Iterable[frozenset[str]] | None = None,
) -> frozenset[str]:
    """Chooses the classes that count as the lesion, once for a whole dataset.

    `label` is the user's choice. `names` gives the class of each number, so that `label` can also be a number.
    `drawn` holds the classes on each photo. It shows whether several classes are diagnoses, with one on each photo.
    """
    classes = frozenset(classes)
    if label is not None:
        return called(label, classes, names or {})
    left = frozenset(filter(may_be_lesion, classes))
    diagnoses = frozenset(filter(DIAGNOSIS.search, left))
    named = frozenset(filter(LESION.search, left))
    if named:
        if not any(words(name) <= {"skin", "lesion"} for name in named):
            return named | diagnoses  # Beside "benign lesion", "melanoma" is a lesion too.
        return frozenset(name for name in named if not set() < words(name) - {"skin", "lesion"} <= ABOUT_THE_LESION)
    on_photos = [left] if drawn is None else [left & own for own in set(drawn)]
    left = diagnoses.union(*on_photos)
    if any(count_kinds(own) > 1 for own in on_photos) or frozenset() < diagnoses < left:
        raise DermsegError(
            f"the annotations have several labels ({listed(left)}), and none is called 'lesion'. "
            "Choose with --label NAME, or with --label NAME,NAME if more than one is the lesion"
        )
    return left


def called(label: str, classes: frozenset[str], names: Mapping[str, str]) -> frozenset[str]:
    """A class's name also stands for its subclasses, and for its numbered copies such as `mole 2`."""
    wanted = label.strip().casefold()
    found = (
        {name for name in classes if name == label}
        or {name for name in classes if wanted in (name.casefold(), *name.casefold().split(LEVELS))}
        or {name for name in classes if re.fullmatch(rf"{re.escape(wanted)}[-_ ]\d+", name.casefold())}
        or ({names[wanted]} if wanted in names else set())
    )
    if found:
        return frozenset(found | {name for name in classes if name.partition(LEVELS)[0] in found})
    if "," in label:
        return frozenset().union(*(called(part, classes, names) for part in label.split(",")))
    raise UsageError(f"--label {label}: there is no such class. The classes are: {listed(classes) or 'none'}")


def listed(names: Iterable[str]) -> str:
    return ", ".join(name or "(no name)" for name in sorted(names))


def read_class_names(path: Path) -> dict[str, str]:
    """The name of each class number, from YOLO's data.yaml, classes.txt or obj.names, or a legend of mask files."""
    with reading(path):
        content = parsed(path)
        if path.suffix.lower() in (".txt", ".names", ".csv"):
            lines = [line.strip() for line in content if line.strip() and not line.startswith("#")]
            # In a mask picture, 0 is the background even if the legend leaves that out.
            return from_lines(lines, first=int(path.name in MASK_LEGENDS and not any(map(is_background, lines))))
        declared = (content.get("names") or content.get("labels")) if isinstance(content, dict) else None
        if isinstance(declared, list) and path.suffix.lower() != ".json":
            declared = dict(enumerate(declared))
        if not isinstance(declared, dict):
            return {}
        # nnU-Net 2 has the name first, and a list of numbers for a class that includes others.
        names = {}
        for key, value in declared.items():
            numbers, name = (key, value) if str(key).isdecimal() else (value, key)
            for number in numbers if isinstance(numbers, list) else [numbers]:
                if isinstance(number, str | int) and isinstance(name, str | int):
                    names[str(number)] = str(name)
        return names


def from_lines(lines: list[str], first: int) -> dict[str, str]:
    """A line is Roboflow's `1, lesion`, CVAT's `lesion:255,0,0::`, or just a name."""
    numbered = list(filter(None, (re.fullmatch(r"(\d+)\s*,\s*(.+)", line) for line in lines)))
    if numbered:
        return {found[1]: found[2] for found in numbered}
    coloured = list(filter(None, (re.match(r"(.+?):(\d+),(\d+),(\d+):", line) for line in lines)))
    if coloured:
        return {f"#{bytes(map(int, found.groups()[1:])).hex()}": found[1] for found in coloured}
    return {str(number): name for number, name in enumerate(lines, first)}
