"""The readers' agreement as text, tables, figures and a page."""

import heapq
from collections.abc import Mapping, Sequence

from ..datasets.mask_checks import MaskChecks
from ..imaging.outline import Region
from ..parallel import in_order
from ..scoring.agreement import EFFORTS, OVERLAPS, QUESTIONS, UNITS, Agreement, tendency
from ..scoring.gallery import MOST_SHARP, READER_COLOURS, Layer, thumbnail
from ..scoring.photo_scores import Row
from ..scoring.readers import ReadPhoto
from ..scoring.score_tables import ScoreLine
from ..storage.csv_files import table_bytes
from ..wording import counted
from .pages import PAGE, Badge, Card, for_gallery, render
from .provenance import json_bytes

TABLES = ("photos.csv", "pairs.csv", "readings.csv", "summary.csv", "summary.json")
MOST_PRINTED = 10  # pairs of readers


def without_unit(measure: str) -> str:
    """Gives "area" for "area_mm2"."""
    return measure.partition("_")[0]


def figures_of(line: ScoreLine) -> dict[str, Row]:
    """Each figure with the number of photos behind it. One that cannot be worked out has the mean None."""
    figures = {}
    for name in line.names:
        estimate = line.estimates.get(name)
        values = estimate.as_json() if estimate else {"mean": None, "low": None, "high": None}
        figures[name] = {**values, "count": line.counts.get(name, line.photos)}
    return figures


def summary_of(agreement: Agreement) -> Row:
    def of_readers(line: ScoreLine) -> Row:
        figures = figures_of(line)
        main = {}
        for measure in agreement.main_measures:
            main[f"icc_{without_unit(measure)}"] = figures[f"icc_{measure}"] | {"unit": UNITS[measure]}
        return {"count": line.photos, **main, **figures, **line.tallies}

    return {
        **of_readers(agreement.overall),
        "groups": agreement.groups(),
        "pairs": {line.name: of_readers(line) for line in agreement.by_pair},
        "readers": {
            line.name: {"count": line.photos, **figures_of(line), **line.tallies, "tendency": tendency(line)}
            for line in agreement.by_reader
        },
        "notes": agreement.notes,
    }


def table_files(agreement: Agreement) -> dict[str, bytes]:
    summary: list[Row] = []
    for line in (agreement.overall, *agreement.by_pair, *agreement.by_reader):
        figures = figures_of(line) | {
            name: {"mean": tally, "count": line.photos} for name, tally in line.tallies.items()
        }
        summary += [
            {"readers": line.name, "figure": name, "value": row["mean"], **row} for name, row in figures.items()
        ]
    contents = (
        table_bytes(["image", "group", "readers", *OVERLAPS, *QUESTIONS, "no_majority"], agreement.photos),
        table_bytes(["image", "first", "second", *OVERLAPS], agreement.pairs),
        table_bytes(["image", "reader", *QUESTIONS, *UNITS, "mm_per_pixel", *EFFORTS], agreement.readings),
        table_bytes(["readers", "figure", "value", "low", "high", "count"], summary),
        json_bytes(summary_of(agreement)),
    )
    return dict(zip(TABLES, contents, strict=True))


def agreement_text(agreement: Agreement) -> str:
    overall = agreement.overall
    rows = {"Jaccard": overall.text("jaccard", 3), "Dice": overall.text("dice", 3)}
    rows["HD95, pixels"] = overall.text("hd95", 1)
    if "hd95_mm" in overall.names:
        rows["HD95, mm"] = overall.text("hd95_mm", 2)
    for measure in agreement.measures:
        text = overall.text(f"icc_{measure}", 3)
        generalised = overall.estimates.get(f"generalised_icc_{measure}")
        if generalised:
            text += f"; generalised interval {generalised.interval()}"
        rows[f"ICC of {without_unit(measure)}, {UNITS[measure]}"] = text
    photos = counted(overall.photos, "photo")
    blocks = {f"{len(agreement.readers)} readers, {photos}. The 95% intervals are in brackets": rows}
    if len(agreement.readers) > 2:
        pairs = heapq.nlargest(MOST_PRINTED, agreement.by_pair, key=lambda line: line.photos)
        title = "each pair" if len(pairs) == len(agreement.by_pair) else f"the {len(pairs)} pairs with most photos"
        blocks[f"Jaccard of {title}"] = {f"{line.name} ({line.photos})": line.text("jaccard", 3) for line in pairs}
    blocks["Each reader's area against the other readers', in percent"] = {
        line.name: f"{line.estimates['area_bias'].text(1)}: {tendency(line)}"
        for line in agreement.by_reader
        if "area_bias" in line.estimates
    }
    width = max(len(name) for rows in blocks.values() for name in rows) + 2
    lines = []
    for title, rows in blocks.items():
        if rows:
            lines.append(title)
            lines += [f"  {name:<{width}}{value}" for name, value in rows.items()]
    return "\n".join(lines)


def figure_files(agreement: Agreement) -> dict[str, bytes]:
    from .figures import bias_figure, bland_altman_figure, jaccard_figure  # Matplotlib takes half a second to import.

    jaccards = [photo["jaccard"] for photo in agreement.photos if photo["jaccard"] is not None]
    files = jaccard_figure(jaccards, "Jaccard between readers")
    biases = {line.name: line.estimates["area_bias"] for line in agreement.by_reader if "area_bias" in line.estimates}
    if biases:
        files |= bias_figure(biases)
    for measure in agreement.main_measures:
        keys = (f"{measure}_{part}" for part in ("lower_limit", "difference", "upper_limit"))
        levels = [agreement.overall.estimates[key].mean for key in keys if key in agreement.overall.estimates]
        if len(levels) > 1:
            name = without_unit(measure)
            files |= bland_altman_figure(name, UNITS[measure], agreement.readers, agreement.values[measure], levels)
    return files


def agreement_page(
    agreement: Agreement, photos: Sequence[ReadPhoto], facts: Mapping[str, str], figures: Mapping[str, bytes]
) -> bytes:
    """`photos` are in the order of the agreement's. The masks of the worst are read again."""
    looks = {
        reader: (READER_COLOURS[at % len(READER_COLOURS)], "dashed" if at // len(READER_COLOURS) % 2 else "")
        for at, reader in enumerate(agreement.readers)
    }

    def card(at: int) -> Card:
        photo, scores = photos[at], agreement.photos[at]
        shape, _ = MaskChecks(needs_photos=False).header(photo.row)
        regions = {reader: Region.of(mask) for reader, mask in photo.masks(shape).items()}
        picture = thumbnail(photo.row.image, [Layer(region, *looks[reader]) for reader, region in regions.items()])
        remarks = [f"{reader}: no lesion" for reader, region in regions.items() if not region.patch.size]
        remarks += [f"{reader}: unusable" for reader in photo.readings if reader not in regions]
        badges = [Badge(reader, "", *looks[reader]) for reader in photo.readings]
        badges += [Badge(question.replace("_", " "), "warn") for question in QUESTIONS if scores[question]]
        figures = {"Jaccard": scores["jaccard"], "Dice": scores["dice"]}
        return Card(photo.row.name, scores["jaccard"], figures, badges, [picture], "; ".join(remarks))

    scored = (at for at, photo in enumerate(agreement.photos) if photo["jaccard"] is not None)
    worst = heapq.nsmallest(MOST_SHARP, scored, key=lambda at: agreement.photos[at]["jaccard"])
    return render(
        "agreement.html",
        facts={**facts, "Readers": ", ".join(agreement.readers)},
        notes=agreement.notes,
        agreement=agreement,
        tendency=tendency,
        units=UNITS,
        looks=looks,
        plots=figures,
        total=agreement.overall.photos,
        measure="Jaccard",
        cards=for_gallery(list(in_order(card, worst))),
    )


def agreement_files(agreement: Agreement, photos: Sequence[ReadPhoto], facts: Mapping[str, str]) -> dict[str, bytes]:
    figures = figure_files(agreement)
    files = table_files(agreement) | {f"figures/{name}": content for name, content in figures.items()}
    return files | {PAGE: agreement_page(agreement, photos, facts, figures)}
