"""Diagnoses and lesion groups from the tables that come with ISIC, HAM10000 and PH2, or from a user's own."""

from pathlib import Path, PureWindowsPath

from ..errors import DermsegError
from ..storage.tables import NoHeaderError, read_table
from .listing import fold, mask_key, photo_key, walk

NAME_COLUMNS = ("image", "image_id", "image_name", "isic_id", "name")
CLASS_COLUMNS = ("class", "diagnosis", "dx")
GROUP_COLUMNS = ("group", "lesion_id")
ISIC_COLUMNS = ("melanoma", "seborrheic_keratosis")
PH2_CODES = {0: "nevus", 1: "nevus", 2: "melanoma"}


def first(row: dict[str, str], columns: tuple[str, ...]) -> str | None:
    return next((row[column] for column in columns if row.get(column)), None)


def code(cell: str, allowed: range) -> int:
    number = float({"true": "1", "false": "0"}.get(cell.casefold(), cell).replace(",", "."))
    if number not in allowed:
        raise ValueError(f"{cell} is not one of {list(allowed)}")
    return int(number)


def stated_class(row: dict[str, str]) -> str | None:
    if all(column in row for column in ISIC_COLUMNS):
        flagged = [column for column in ISIC_COLUMNS if code(row[column], range(2))]
        return flagged[0] if flagged else "nevus"
    if row.get("clinical_diagnosis", "")[:1].isdigit():
        return PH2_CODES[code(row["clinical_diagnosis"], range(3))]
    return first(row, (*CLASS_COLUMNS, "clinical_diagnosis"))


class Labels:
    """Reads one table's classes and groups. Spellings that differ only in case or encoding become the first one."""

    def __init__(self, table: Path) -> None:
        self.table = table
        self._spellings: dict[str, str] = {}

    def of(self, row: dict[str, str]) -> tuple[str | None, str | None]:
        try:
            diagnosis, group = stated_class(row), first(row, GROUP_COLUMNS)
        except ValueError as error:
            raise DermsegError(f"{self.table}: cannot read the class of {first(row, NAME_COLUMNS)} ({error})") from None
        return diagnosis and self._spellings.setdefault(fold(diagnosis), diagnosis), group and fold(group)


def labels_of(table: Path, rows: list[dict[str, str]]) -> tuple[dict[str, str], dict[str, str]]:
    diagnoses: dict[str, str] = {}
    groups: dict[str, str] = {}
    labels = Labels(table)
    for row in rows:
        name = first(row, NAME_COLUMNS)
        if not name:
            continue
        key = photo_key(PureWindowsPath(name).name)
        diagnosis, group = labels.of(row)
        if diagnosis and diagnoses.setdefault(key, diagnosis) != diagnosis:
            raise DermsegError(f"{table}: gives {name} two classes, {diagnoses[key]} and {diagnosis}")
        if group:
            groups[key] = group
    return diagnoses, groups


def read_classes(table: Path) -> dict[str, str]:
    """Each photo's class, by the key that its mask's name gives."""
    diagnoses = labels_of(table, read_table(table, NAME_COLUMNS))[0]
    if not diagnoses:
        raise DermsegError(f"{table}: found no classes; it needs a column {' or '.join(CLASS_COLUMNS)}")
    return {mask_key(key): diagnosis for key, diagnosis in diagnoses.items()} | diagnoses


def find_labels(root: Path, problems: list[str]) -> tuple[dict[str, str], dict[str, str]]:
    """Diagnoses and groups from every table below `root` that has some. Faults in those are added to `problems`."""
    diagnoses: dict[str, str] = {}
    groups: dict[str, str] = {}
    for folders, name in walk(root):
        # HAM10000's own archive gives its table no suffix.
        if not name.lower().endswith((".csv", "_metadata", "_metadata.tab")):
            continue
        table = root.joinpath(*folders, name)
        with table.open("rb") as file:
            head = file.read(4096).lower().replace(b"\0", b"")
        if not any(word in head for word in (b"class", b"diagnosis", b"dx", b"melanoma", b"group", b"lesion_id")):
            continue
        try:
            found = labels_of(table, read_table(table, NAME_COLUMNS))
        except NoHeaderError:
            continue
        except DermsegError as error:
            problems.append(str(error))
        else:
            diagnoses |= found[0]
            groups |= found[1]
    return diagnoses, groups
