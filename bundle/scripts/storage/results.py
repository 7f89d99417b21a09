"""A folder of results that one command writes anew each time, from masks that are kept elsewhere."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from ..errors import UsageError
from .files import MARK
from .journal import Journal, listed_checksums, read_entries
from .ledger import is_output_folder
from .locks import locked

EVALUATION = "-evaluation"  # in the name of an evaluation's journal


def evaluated_photos(folder: Path) -> dict[str, str]:
    """In an evaluation or its masks/, the name of each mask's photo. The mask's own name lacks the photo's folders."""
    root, prefix = (folder.resolve().parent, "masks/") if folder.resolve().name == "masks" else (folder, "")
    journal = root / f"{MARK}{EVALUATION}.jsonl"
    entries = read_entries(journal) if journal.is_file() else ()
    return {mask.removeprefix(prefix): photo for entry in entries for mask, photo in entry.get("photos", {}).items()}


class ResultFolder:
    """Replaces only what the same command wrote here, and only while nobody has edited that."""

    def __init__(self, path: Path, suffix: str) -> None:
        self.path, self.journal = path, Journal(path, suffix)
        own = [journal for journal in self.journal.all_paths if journal == self.journal.path]
        self.earlier = set(listed_checksums(own))
        self._of_others = set(listed_checksums(set(self.journal.all_paths) - set(own))) - self.earlier
        self._written: set[str] = set()

    def check_free(self, names: Iterable[str]) -> None:
        for name in names:
            self.journal.check_free(name)
            if name in self._of_others and (self.path / name).exists():
                raise UsageError(f"{self.path / name} is another dermseg command's; choose another output folder")

    def write(self, files: Mapping[str, bytes]) -> None:
        self.check_free(files)
        self.journal.write(files)
        self._written.update(files)

    def remove_earlier(self) -> None:
        """What this time did not write again must not stand beside what it did."""
        self.journal.remove(self.earlier - self._written)


@contextmanager
def result_folder(path: Path, suffix: str, names: Iterable[str] = ()) -> Iterator[ResultFolder]:
    """Holds the folder. `suffix` tells this command's journal from others; `names` must be free before work starts."""
    if path.exists() and not path.is_dir():
        raise UsageError(f"{path}: not a folder")
    if is_output_folder(path):
        raise UsageError(f"{path} holds the masks and the table of `predict` or `review`; choose another output folder")
    with locked(path):
        folder = ResultFolder(path, suffix)
        folder.check_free(names)
        yield folder
