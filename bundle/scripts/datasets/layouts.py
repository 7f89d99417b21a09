"""What the names of files and folders mean. To support another tool's layout, add its words here.

Patterns see names in lower case, without the suffix. tests/test_datasets_layouts.py has an example of each layout.
"""

import re

# The nearest folder with one of these words says what its pictures are.
MASK_WORDS = frozenset(
    (
        *("mask", "masks", "label", "labels", "segmentation", "segmentations", "seg", "segs"),
        *("groundtruth", "truth", "gt", "gts", "annotation", "annotations"),
        "ann",  # mmsegmentation, Supervisely
        *("labelstr", "labelsts"),  # nnU-Net
        *("segmentationclass", "segmentationclasspng"),  # VOC, CVAT, labelme
    )
)
PHOTO_WORDS = frozenset(
    (
        *("image", "images", "img", "imgs", "photo", "photos", "data", "input", "inputs"),
        *("imagestr", "imagests"),  # nnU-Net
        "jpegimages",  # VOC
    )
)
KIND_WORDS = MASK_WORDS | PHOTO_WORDS

# What stands before the photo's name, and what follows it.
MASK_BEGINNING = re.compile(r"^(segmentation|seg|mask|label|gt)[_\- ](?=.)")
MASK_ENDING = re.compile(r"[_\-. ](segmentation|seg|masks?|lesion|labels?|gt|pred(icted|iction)?)$")
SURE_MASK_ENDING = re.compile(r"[_\-. ](segmentation|mask)$")  # The others count only where there is such a photo.
ANNOTATOR_ENDING = re.compile(
    r"[_\-. ]((rater|annotator|expert|observer|reader)([_\- ]?\d+|[a-z]|[_\-](?!mask$|segmentation$)[a-z]+))$"
)
PHOTO_ENDING = re.compile(r"_(img|image|0000)$")  # Cellpose's, and nnU-Net's first channel

# A folder for each photo, as labelme exports them: img.png and label.png.
LONE_PHOTOS, LONE_MASKS = ("img", "image"), ("label", "mask")

# Pictures that are neither photo nor lesion mask, by a pattern in their path.
ASIDES = {
    "ISIC superpixels": r"_superpixels$",
    "ISIC masks of features inside the lesion": r"isic_\d+_(attribute_\w+|globules|streaks)$",
    "PH2 colour regions": r"(^|/)imd\d+_roi/",
    "MONAI Label predictions that nobody approved": r"(^|/)labels/original/",
    "masks of instances, beside those of classes": r"(^|/)(segmentationobject(png)?|masks_instances)/",
    "previews of masks": r"(^|/)(segmentation(class|object)visualization/|masks_human/|label_viz$)",
    "Cellpose flows and predictions": r"_(flows|cp_masks|cp_output)$",
}

# Masks that differ only by one of these are versions of one mask, or of namesakes, and not by several annotators.
NOT_ANNOTATORS = frozenset(
    (
        *("pred", "preds", "predicted", "prediction", "predictions", "output", "outputs", "results", "auto", "lesion"),
        *("old", "new", "backup", "copy", "final", "original", "raw", "resized", "corrected", "v"),
        *("p", "pat", "patient", "case", "subject", "visit", "site", "batch", "fold"),
    )
)

# Seen from a folder of photos, what shows that only some of them are meant to have masks.
PARTLY_LABELLED = ("labels/final", "../ImageSets/Segmentation")  # MONAI Label, VOC

SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "validation"),
    **dict.fromkeys(("test", "testing", "holdout", "heldout", "eval"), "test"),
}
SPLIT_WORD = re.compile(f"({'|'.join(SPLITS)})(set|data|dataset|images?|imgs?|masks?|labels?|list|x|y)?")
# A table gives a split if its name has only these words beside the split's: test_ids.csv, and not test_results.csv.
LIST_WORDS = KIND_WORDS | {"list", "set", "split", "id", "ids", "files", "names", "meta", "metadata", "ground"}
OTHER_TASKS_LISTS = re.compile(r"imagesets/(main|action|layout)/")  # VOC

# A challenge's download. Its split is kept as it is, so that figures stay comparable with published ones.
PUBLISHED = re.compile(r"(^|/)(isbi2016_isic|isic[-_]?20\d\d)_(part|task|training|validation|test)")
ISIC_NUMBER = re.compile(r"isic[_\- ](\d{7})(?!\d)", re.IGNORECASE)
# Roboflow names each augmented version of a photo after it.
VERSION_ENDING = re.compile(r"\.rf\.[0-9a-f]+$")
# One channel of a photo, in nnU-Net's layout.
CHANNEL_ENDING = re.compile(r"_(000\d)$")
