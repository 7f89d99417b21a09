"""Plain folders, such as images/ beside masks/: what the words in their names mean.

Patterns see names in lower case, without the suffix.
"""

import re

from .layout import Layout

# The nearest folder with one of these words says what its pictures are.
LAYOUT = Layout(
    mask_folders="mask masks label labels segmentation segmentations seg segs groundtruth truth gt gts ann annotation "
    "annotations",
    photo_folders="image images img imgs photo photos data input inputs",
    photo_endings="img image",
)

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
