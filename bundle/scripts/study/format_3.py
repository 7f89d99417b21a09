"""Reads the lines of format 3 as steps of format 4. The lines stay in the record as they are.

Such a line held a photo's whole state. Each decision began an `act`, and listed the acts that it `overrules`. The last
line of the act that nothing overruled was the one that counted. The steps' ids follow from the lines' own, so copies of
a folder still merge if one of them went on in the older release.
"""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from .facts import (
    CHECKSUM_ONLY,
    FoundRuler,
    Method,
    OutlineSource,
    StoredMeasures,
    StoredOutline,
    Verdict,
    VerdictWord,
    check_file_name,
    extra_files_made_from,
    parse_extra_files,
    parse_photo_fact,
    parse_scale,
)
from .history import Step
from .own_files import LogLine
from .photo_identity import Origin, digest, picture_id


def steps_from_format_3(lines: Sequence[LogLine]) -> list[Step]:
    """`lines` are those of one photo."""
    lines = sorted(lines, key=lambda line: (line["serial"], line["id"]))
    pictures: dict[int, str] = {}  # by how often another picture had taken the photo's name
    for line in lines:
        if line.get("replacements", 0) not in pictures:
            pictures[line.get("replacements", 0)] = picture_id(Origin(*line["origin"]))
    has_readers = any(line.get("source") == "majority" for line in lines)
    outlines = {line["id"]: outline_of(line, pictures[line.get("replacements", 0)], has_readers) for line in lines}
    return [*decision_steps(lines, outlines), *other_steps(with_the_counting_last(lines), outlines)]


def outline_of(line: LogLine, picture: str, has_readers: bool) -> StoredOutline:
    if not line.get("mask"):
        return StoredOutline(picture)
    # Formats 1 and 2 knew a mask only by its file's checksum.
    pixels = line.get("pixels") or f"{CHECKSUM_ONLY}{line['checksum']}"
    check_file_name(pixels + line["mask"])
    label = line.get("source", "model")
    source: OutlineSource = "reader" if has_readers else "given"
    if label in ("model", "drawn", "majority"):
        source, label = label, ""
    first, *_ = rows = line["rows"]
    numbers = [row["lesion"] for row in rows if row["area"]]
    lesion_source = source if source in ("model", "drawn") else "given"
    return StoredOutline(
        picture,
        id=digest(f"{picture} {pixels} {numbers} {source} {first['confidence']} {first.get('reason')}".encode()),
        pixels=pixels,
        suffix=".nii.gz" if line["mask"].endswith(".gz") else ".png",
        checksum=line["checksum"],
        # Their places were not stored. `lesions_of` finds them by the rule of that release.
        lesions=[{"number": number, "source": lesion_source, "confidence": first["confidence"]} for number in numbers],
        source=source,
        name=label,
        edited_outside=source == "drawn" and not line.get("reviewer"),
        method=Method(*line.get("method", ())),
        status=first["status"],
        reason=first.get("reason", ""),
        confidence=first["confidence"],
        notes=line.get("notes", {}),
    )


def decision_steps(lines: Sequence[LogLine], outlines: dict[str, StoredOutline]) -> Iterator[Step]:
    """The outlines and the verdicts. They replace each other as the acts did."""
    last_of_act: dict[str, Step] = {}
    for line in lines:
        outline, act = outlines[line["id"]], line.get("act", "")
        word: VerdictWord = "needs correction" if line.get("needs_correction") else line.get("decision", "")
        by, at = line.get("reviewer", "") if word else None, line.get("decided_at", "")
        if line.get("aside"):
            yield Step(line["id"], line["serial"], {"unsaved": outline}, {}, by, at)
            continue
        earlier = last_of_act.get(act)
        if earlier and (earlier.facts["outline"].id, earlier.facts["outline"].picture) == (outline.id, outline.picture):
            continue
        facts: dict[str, Any] = {"outline": outline}
        if act:
            effort = line.get("review_seconds", 0), line.get("review_clicks", 0)
            facts["verdict"] = Verdict(word, outline.picture, outline.pixels, None, *effort, line.get("notes", {}))
        acts = [act] if earlier else line.get("overrules", ())
        replaced = [last_of_act[one].id for one in acts if one in last_of_act]
        last_of_act[act] = Step(line["id"], line["serial"], facts, dict.fromkeys(facts, replaced), by, at)
        yield last_of_act[act]


def with_the_counting_last(lines: Sequence[LogLine]) -> Sequence[LogLine]:
    if len(lines) == 1:
        return lines
    overruled = {act for line in lines for act in line.get("overrules", ())}
    candidates = [line for line in lines if line.get("act", "") not in overruled and not line.get("aside")]
    counting = max(candidates or lines, key=lambda line: (bool(line.get("decision")), line["serial"], line["id"]))
    # A scale that a person drew later, in another copy of the folder, counted too.
    same_file = [line for line in lines if line["origin"][2] == counting["origin"][2]]
    drawn = max(same_file, key=lambda line: line.get("scale_serial", 0))
    others = [line for line in lines if line is not counting]
    if drawn.get("scale_serial", 0) <= counting.get("scale_serial", 0):
        return [*others, counting]
    return [*others, counting | {"later_scale": drawn}]


def other_steps(lines: Sequence[LogLine], outlines: dict[str, StoredOutline]) -> Iterator[Step]:
    """The facts that format 3 did not merge. Each value replaces the one before it."""
    last: dict[str, Step] = {}

    def step(line: LogLine, ending: str, facts: dict[str, Any], by: str | None = None) -> Iterator[Step]:
        changed = {
            fact: value
            for fact, value in facts.items()
            if fact not in last or (last[fact].facts[fact], last[fact].by) != (value, by)
        }
        if changed:
            replaces = {fact: [last[fact].id] for fact in changed if fact in last}
            made = Step(line["id"] + ending, line["serial"], changed, replaces, by)
            last.update(dict.fromkeys(changed, made))
            yield made

    for line in lines:
        outline, scale = outlines[line["id"]], parse_scale(line.get("scale"))
        extras = line.get("extras", {})
        facts: dict[str, Any] = {"photo": parse_photo_fact((line["origin"], line["stem"], outline.picture))}
        if extras:
            facts["extras"] = extras
        if outline.pixels:
            facts[f"measures {outline.id}"] = StoredMeasures(json.dumps(line["rows"]), scale, "measure" in extras)
        if extras or line.get("outdated"):
            made_from = [] if line.get("outdated") else extra_files_made_from(outline, line["stem"], extras, scale)
            facts["pictures"] = parse_extra_files((dict.fromkeys(line.get("pictures", ())), made_from))
        # With a given or drawn scale, the ruler was not looked for.
        if line.get("ruler_mm") and not line.get("scale_by_hand") and not (scale and scale.source == "given"):
            found = scale if scale and scale.source == "ruler" else None
            facts[f"ruler {outline.picture}"] = FoundRuler(line["ruler_mm"], found)
        yield from step(line, "-files", facts)

        scaled, scale_fact = line.get("later_scale", line), f"scale {outline.picture}"
        if scaled.get("scale") or scaled.get("scale_by_hand") or scale_fact in last:
            by = "" if scaled.get("scale_by_hand") else None
            yield from step(line, "-scale", {scale_fact: parse_scale(scaled.get("scale"))}, by)
