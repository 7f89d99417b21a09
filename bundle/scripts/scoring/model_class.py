"""Which masks go with a model that outlines another class than the lesion, such as globules."""

from pathlib import Path

from ..datasets.find_dataset import find_pairs
from ..errors import UsageError
from ..storage.model_spec import ModelSpec


def label_for(spec: ModelSpec, data: Path, include_predicted: bool) -> str | None:
    """Without --label, a model of another class than the lesion gets the masks of that class, if the dataset has it."""
    if spec.target == "lesion":
        return None
    try:
        pairs, _ = find_pairs(data, include_predicted, label=spec.target)
    except UsageError:
        return None
    return spec.target if pairs else None


def notes_on_class(spec: ModelSpec, label: str | None) -> list[str]:
    """Masks without classes may well show the model's class, so this is no error."""
    if spec.target.casefold() in ("lesion", str(label).casefold()):
        return []
    return [
        f"The model outlines '{spec.target}', but these masks were not chosen as that class. "
        "If they show something else, such as whole lesions, the results mean nothing. --label chooses a class"
    ]
