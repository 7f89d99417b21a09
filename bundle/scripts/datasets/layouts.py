"""What the names of files and folders mean. To read another tool's layout, add a row to `LAYOUTS`.

Patterns see a name in lower case and without its suffix, unless they say otherwise.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple


class Layout(NamedTuple):
    """How one tool or public dataset names its files. Several words are separated by spaces."""

    mask_folders: str = ""  # The nearest folder with one of these words says that its pictures are masks,
    photo_folders: str = ""  # or that they are photos.
    photo_endings: str = ""  # what a photo's name may have after an underscore, and its mask's name may lack
    # For masks that are not named as their photos: a pattern for the mask's name, and the photo's possible names.
    # The pattern's named groups are the fields of `MaskName`.
    masks: Mapping[str, str] = {}
    left_out: Mapping[str, str] = {}  # kinds of picture that are neither photo nor mask, with a pattern for their path
    partly_labelled: str = ""  # a path from the photos' folder. If it exists, only some photos need a mask.


LAYOUTS = {
    "plain folders": Layout(
        mask_folders="mask masks label labels segmentation segmentations seg segs groundtruth truth gt gts ann "
        "annotation annotations",
        photo_folders="image images img imgs photo photos data input inputs",
        photo_endings="img image",
    ),
    "BUSI": Layout(masks={r"(.+)_(?:mask|segmentation)_(?P<part>\d\d?)": r"\1"}),
    "Cellpose": Layout(left_out={"Cellpose flows and predictions": r"_(flows|cp_masks|cp_output|seg\.npy)$"}),
    "IMA++": Layout(
        # A mask's name holds its photo, annotator, tool, skill level and an id.
        masks={r"(isic_\d+)_(?P<annotator>a\d+)_t\d_s\d_[0-9a-f]+": r"\1"},
        left_out={"IMA++ masks that were computed from the annotators' masks": r"_(st_st_st_st|mv_mv_mv_mv)$"},
    ),
    "ISIC and HAM10000": Layout(
        photo_endings="downsampled",  # ISIC-2019 adds it to some photos of the earlier years.
        masks={r"(isic_\d+)_(?:attribute_|(?=globules|streaks))(?P<feature>\w+)": r"\1"},
        left_out={"ISIC superpixels": r"_superpixels$"},
    ),
    "Label Studio's PNG export": Layout(
        # There is a file for each use of the brush. Its name lacks the photo's, so a list must give that.
        masks={r"task-\d+-annotation-\d+-by-(?P<annotator>.+?(?=-tag-)|[^-]*)-[^-]+-(?P<label>.+)-\d+": ""}
    ),
    "labelme": Layout(masks={"label|mask": "img image"}, left_out={"labelme's previews": r"(^|/)label_viz$"}),
    "MONAI Label": Layout(
        left_out={"MONAI Label predictions that nobody approved": r"(^|/)labels/original/"},
        partly_labelled="labels/final",
    ),
    "nnU-Net": Layout(mask_folders="labelstr labelsts", photo_folders="imagestr imagests", photo_endings="0000"),
    "PH2": Layout(left_out={"PH2 colour regions": r"(^|/)imd\d+_roi/"}),
    "Supervisely": Layout(left_out={"Supervisely's masks of instances and previews": r"(^|/)masks_(instances|human)/"}),
    "Pascal VOC": Layout(
        mask_folders="segmentationclass segmentationclasspng",
        photo_folders="jpegimages",
        left_out={"VOC's masks of instances and previews": r"(^|/)segmentation(object(png)?|\w+visualization)/"},
        partly_labelled="../ImageSets/Segmentation",
    ),
    "Waterloo": Layout(masks={r"(.+)_contour": r"\1_orig"}),
}

# The table's columns, for all layouts together.
MASK_WORDS = frozenset(word for layout in LAYOUTS.values() for word in layout.mask_folders.split())
PHOTO_WORDS = frozenset(word for layout in LAYOUTS.values() for word in layout.photo_folders.split())
KIND_WORDS = MASK_WORDS | PHOTO_WORDS
PHOTO_ENDINGS = [word for layout in LAYOUTS.values() for word in layout.photo_endings.split()]
PHOTO_ENDING = re.compile(f"_({'|'.join(PHOTO_ENDINGS)})$")
PARTLY_LABELLED = [layout.partly_labelled for layout in LAYOUTS.values() if layout.partly_labelled]
LEFT_OUT = {kind: re.compile(pattern) for layout in LAYOUTS.values() for kind, pattern in layout.left_out.items()}
MASK_NAMES = {
    re.compile(pattern, re.IGNORECASE): photos
    for layout in LAYOUTS.values()
    for pattern, photos in layout.masks.items()
}

# What stands before the photo's name in a mask's name, and what follows it.
MASK_BEGINNING = re.compile(r"^(segmentation|seg|mask|label|gt)[_\- ](?=.)")
MASK_ENDING = re.compile(r"[_\-. ](segmentation|seg|masks?|lesion|labels?|gt|pred(icted|iction)?)$")
SURE_MASK_ENDING = re.compile(r"[_\-. ](segmentation|mask)$")  # The others count only where there is such a photo.
ANNOTATOR_ENDING = re.compile(
    r"[_\-. ]((rater|annotator|expert|observer|reader)([_\- ]?\d+|[a-z]|[_\-](?!mask$|segmentation$)[a-z]+))$"
)
# Two masks whose paths differ only by one of these words are not by two annotators.
NOT_ANNOTATORS = frozenset(
    (
        *("pred", "preds", "predicted", "prediction", "predictions", "output", "outputs", "results", "auto", "lesion"),
        *("old", "new", "backup", "copy", "final", "original", "raw", "resized", "corrected", "v", "part"),
        *("p", "pat", "patient", "case", "subject", "visit", "site", "batch", "fold"),
    )
)

SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "validation"),
    **dict.fromkeys(("test", "testing", "holdout", "heldout", "eval"), "test"),
}
SPLIT_WORD = re.compile(f"({'|'.join(SPLITS)})(set|data|dataset|images?|imgs?|masks?|labels?|list|x|y)?")
# A table gives a split if its name has only these words beside the split's: test_ids.csv, and not test_results.csv.
LIST_WORDS = KIND_WORDS | {"list", "set", "split", "id", "ids", "files", "names", "meta", "metadata", "ground"}

# What only one source has.
# Derm7pt gives each split as row numbers of its table, counted from 0.
DERM7PT_TABLE = "meta.csv"
DERM7PT_SPLIT_FILES = {"train_indexes.csv": "train", "valid_indexes.csv": "validation", "test_indexes.csv": "test"}
# A challenge's download. Its split is kept as it is, so that figures stay comparable with published ones.
ISIC_DOWNLOAD = re.compile(r"(^|/)(isbi2016_isic|isic[-_]?20\d\d)_(part|task|training|validation|test)", re.IGNORECASE)
ISIC_NUMBER = re.compile(r"isic[_\- ](\d{7})(?!\d)", re.IGNORECASE)
LABEL_STUDIO_PREFIX = re.compile(r"[0-9a-f]{8}-(?=.)")  # It puts this before the name of each uploaded photo.
NNUNET_SPLITS = {"imagestr": "train", "labelstr": "train", "imagests": "test", "labelsts": "test"}
NNUNET_CHANNEL = re.compile(r"_(000\d)$")
ROBOFLOW_VERSION = re.compile(r"\.rf\.[0-9a-f]+$")  # An augmented version of a.jpg is a_jpg.rf.0f3c.jpg.
VOC_OTHER_TASKS = re.compile(r"imagesets/(main|action|layout)/", re.IGNORECASE)
YOLO_LEGENDS = ("data.yaml", "*.yaml", "*.yml", "classes.txt", "obj.names")  # the files that name its classes


class MaskName(NamedTuple):
    """What a mask's name says in one of the layouts."""

    photos: tuple[str, ...] = ()  # the names that its photo may have
    annotator: str = ""
    label: str = ""  # its class
    feature: str = ""  # its class, if that is no lesion, such as globules
    part: str = ""  # a number, if it holds a further lesion: a_mask_1.png beside a_mask.png


def mask_name(stem: str) -> MaskName | None:
    for pattern, photos in MASK_NAMES.items():
        found = pattern.fullmatch(stem)
        if found:
            return MaskName(tuple(map(found.expand, photos.split())), **found.groupdict())
    return None


def as_uploaded(name: str) -> str:
    """What Label Studio leaves of a file's name: `a (1)` becomes `a_1`."""
    return re.sub(r"[^-\w.]", "", name.strip().replace(" ", "_"))


def is_annotators_folder(name: str) -> bool:
    """Such as `rater1`."""
    return bool(ANNOTATOR_ENDING.search(f"_{name.lower()}"))
