"""Converts the hidden journals of formats 1 and 2 to lines of format 3, which `format_3` then reads.

Those journals knew a mask by its name and the checksum of its file.
"""

import shutil
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from ..errors import DermsegError
from ..formats.encoding import mask_png
from ..formats.masks import read_region
from ..storage.checksums import checksum, checksum_of
from ..storage.safe_writes import MARK
from .own_files import RECORD, LogLine, OwnFiles, logs_in, pixels_in, read_log
from .photo_identity import digest

VERSIONS = f"{MARK}-versions"
DECIDED = ("decision", "reviewer", "decided_at")


def older_version(mask: str, value: int | None) -> str:
    """Where format 2 kept a copy of a mask."""
    ending = ".nii.gz" if mask.endswith(".gz") else ".png"
    return f"{VERSIONS}/{digest(mask.encode(errors='backslashreplace'))}-{value:08x}{ending}"


def from_format_1(line: LogLine, serial: int) -> LogLine:
    row = dict(line["row"])
    name, mask, model = row.pop("image"), row.pop("mask"), row.pop("model")
    if PureWindowsPath(name).root:  # Namesakes were listed by their whole paths.
        name = "/".join(PureWindowsPath(name).parts[-2:])
    _, scale, stamp = line["key"].removeprefix(f"{model} ").split(" ", 2)
    doubt = "confidence is under 0.75" if row["confidence"] <= 0.75 else "the picture may not show skin"
    row["reason"] = {"review": doubt, "no lesion": "the mask is empty"}.get(row["status"], "")
    return {
        **{"stem": line["stem"], "serial": serial, "method": [model], "mask": mask, "rows": [row]},
        "origin": [name, line["place"], line["content"], stamp],
        "checksum": line["files"][mask],
        "extras": dict.fromkeys(line["extras"], True),
        "pictures": [name for name in line["files"] if name != mask],
        "mm_per_pixel": None if scale == "None" else float(scale),
    }


def ending_as_on_disk(folder: Path, lines: list[LogLine]) -> list[LogLine]:
    """In format 2, the line that counted was the latest one whose mask was the file on disk."""
    counting = [line for line in reversed(lines) if not line.get("aside")]
    if not counting or not counting[0].get("mask"):
        return lines
    last = counting[0]
    path = folder / last["mask"]
    on_disk = checksum(path)
    if on_disk is None:
        kept = ["stem", "origin", "method", "extras", "pictures", "mm_per_pixel", "by_ruler"]
        kept += DECIDED if last.get("decision") == "unusable" else ()
        return [*lines, {name: last[name] for name in kept if name in last} | {"rows": []}]
    same = [line for line in counting if line.get("checksum") == on_disk]
    if not same:
        with suppress(DermsegError):  # The same pixels may only have been saved again.
            as_written = checksum_of(mask_png(read_region(path)))
            same = [line | {"checksum": on_disk} for line in counting if line.get("checksum") == as_written]
    return [*lines, same[0]] if same and same[0] is not last else lines


def from_format_2(key: str, lines: Sequence[LogLine]) -> Iterator[LogLine]:
    """The ids follow from the lines alone, so copies of one folder that are migrated apart can still be merged."""
    last_id, act, decided = key, "", [None] * 4
    for serial, line in enumerate(lines, 1):
        last_id = digest(ascii((last_id, line)).encode())
        new = {name: value for name, value in line.items() if name not in ("format", "files")}
        new |= {"photo": key, "id": last_id, "serial": serial}
        now = [line.get(name) for name in (*DECIDED, "checksum")] if line.get("decision") else [None] * 4
        if now != decided and not line.get("aside"):
            new["overrules"], act, decided = [act], last_id, now
        new |= {"act": act, "source": ("model" if line.get("predicted", True) else "drawn") if "mask" in line else ""}
        scale = {}
        size = line.get("mm_per_pixel")
        if size:
            scale = {"mm_per_pixel": size, "scale_source": "drawn" if line.get("by_ruler") else "given"}
            new |= {"scale": [*scale.values(), None], "scale_by_hand": line.get("by_ruler", False)}
        # These releases believed any spacing in a photo's file, even a placeholder.
        new["outdated"] = not size and any(row.get("area_mm2") for row in line["rows"])
        yield new | {"rows": [row | scale | {"lesion": number} for number, row in enumerate(line["rows"], 1)]}


def older_lines(folder: Path, lines: Sequence[LogLine], migrated: Collection[str]) -> list[LogLine]:
    """The same history in format 3, but without the digests of the masks' pixels.

    `migrated` holds the keys of the photos that the record knows already. Their files may come from another copy of
    the folder, and so say nothing of which line counts.
    """
    histories: defaultdict[str, list[LogLine]] = defaultdict(list)
    for line in lines:
        history = histories[line["stem"]]
        # Format 1 had no serials. Below 0, its lines stay before all later ones.
        history.append(line if "format" in line else from_format_1(line, len(history) - 10**6))
    converted: list[LogLine] = []
    for stem, history in histories.items():
        history.sort(key=lambda line: line["serial"])
        key = digest(ascii(stem + history[0]["origin"][2]).encode())
        converted += from_format_2(key, history if key in migrated else ending_as_on_disk(folder, history))
    return converted


def migrate(files: OwnFiles, lines: Sequence[LogLine]) -> None:
    """Safe to kill: the hidden files go only when all that they held is in the record."""
    folder = files.path
    for line in (line for line in lines if line.get("mask")):
        ending = ".nii.gz" if line["mask"].endswith(".gz") else ".png"
        for path in (folder / older_version(line["mask"], line["checksum"]), folder / line["mask"]):
            pixels = pixels_in(path) if checksum(path) == line["checksum"] else None
            if pixels:
                line["pixels"], copy = pixels, f"{RECORD}/versions/{line['photo']}-{pixels}{ending}"
                if (line["act"] or path.parent != folder) and not (folder / copy).exists():
                    files.put(copy, path.read_bytes(), durable=True)
                break
    kept = {line["checksum"] for line in lines if "pixels" in line}
    for path in (folder / VERSIONS).glob("*"):  # Edited tables, and edits that could not be read as masks.
        if checksum(path) not in kept:
            files.put(f"{RECORD}/edited/{path.name}", path.read_bytes(), durable=True)
    journals = [log for log in logs_in(folder) if log.parent == folder and not next(read_log(log), ("",))[0]]
    files.note(*({"files": line["files"]} for log in journals for *_, line in read_log(log)), *lines, durable=True)
    for log in journals:
        log.unlink()
    shutil.rmtree(folder / VERSIONS, ignore_errors=True)
