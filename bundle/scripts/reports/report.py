"""Self-contained HTML reports. Every name passes through `escape`, and the page's policy forbids any request."""

import base64
import hashlib
from collections.abc import Sequence
from html import escape
from pathlib import Path

from ..imaging.pictures import EXTRA, FOUND, MISSED
from ..scoring.gallery import Card
from ..scoring.scorecard import Row, Scorecard, estimates
from ..storage.models import version

HEADINGS = {
    "jaccard": "Jaccard",
    "thresholded_jaccard": "Thresholded Jaccard",
    "dice": "Dice",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "accuracy": "Accuracy",
    "hd95": "HD95 (pixels)",
}
BREAKDOWNS = {
    "lesion_share": "By lesion size",
    "contrast": "By lesion-to-skin contrast (estimated)",
    "skin_ita": "By skin tone (estimated individual typology angle)",
}
METHOD = """Each photo is scored at its own size, then the scores are averaged. Under each mean is its 95% bootstrap
interval. Thresholded Jaccard counts a photo under 0.65 as 0. HD95 leaves out photos with just one empty mask."""
ESTIMATES = """Contrast and skin tone are estimates from uncalibrated photos. They depend on the lamp and the camera as
much as on the skin."""
CAPTIONS = {"jaccard": "Jaccard of each photo", "roc": "Pixel ROC curves; each photo weighs the same"}
LEGEND = {"true positive": FOUND, "false negative": MISSED, "false positive": EXTRA}


def image(content: bytes, kind: str, description: str) -> str:
    source = f"data:{kind};base64,{base64.b64encode(content).decode()}"
    return f'<img loading="lazy" alt="{escape(description)}" src="{source}">'


def table(groups: Sequence[tuple[str, list[Row]]]) -> str:
    lines = ["<tr><th></th><th>Photos</th>" + "".join(f"<th>{heading}</th>" for heading in HEADINGS.values())]
    for name, rows in groups:
        found, cells = estimates(rows), ""
        for metric in HEADINGS:
            mean, low, high = (f"{v:.{1 if metric == 'hd95' else 3}f}" for v in found.get(metric, [float("nan")] * 3))
            cells += f"<td>{mean}<small>{low} to {high}</small></td>" if metric in found else "<td>none</td>"
        lines.append(f"<tr><th>{escape(name)}</th><td>{len(rows)}</td>{cells}")
    return f'<div class="wide"><table>{"</tr>".join(lines)}</tr></table></div>'


def gallery(cards: Sequence[Card], total: int, measure: str, legend: str) -> str:
    groups = "".join(f"<option>{escape(group)}</option>" for group in sorted({card.group for card in cards} - {""}))
    figures = "".join(
        f'<figure data-name="{escape(card.name)}" data-group="{escape(card.group)}" '
        f'data-score="{card.figures[measure]}">'
        f"{image(card.jpeg, 'image/jpeg', card.name)}<figcaption><b>"
        + "".join(f"<span>{name} {value:.3f}</span>" for name, value in sorted(card.figures.items()))
        + f"</b>{escape(card.name.rsplit('/', 1)[-1])}<small>{escape(card.group)}</small></figcaption></figure>"
        for card in cards
    )
    limited = f"<p>These are the {len(cards)} lowest of {total}.</p>" * (len(cards) < total)
    return f"""<h2>Gallery</h2>{limited}<p>{legend}</p><div class="controls">
<label>Sort <select id="order"><option value="rising">lowest {measure} first</option>
<option value="falling">highest {measure} first</option><option value="name">by name</option></select></label>
<label>Show <select id="group"><option value="">all</option>{groups}</select></label>
<label>Name <input id="search" type="search"></label><output id="shown"></output></div>
<div id="gallery">{figures}</div>"""


def page(title: str, notes: Sequence[str], body: str) -> bytes:
    style, script = (Path(__file__).with_suffix(suffix).read_text(encoding="utf-8") for suffix in (".css", ".js"))
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{script_hash}'"
    return f"""<!doctype html><html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">
<title>{title}</title><style>{style}</style></head><body><h1>{title}</h1>
<p class="quiet">dermseg {version()}. For research, not diagnosis.</p>
<ul>{"".join(f"<li>{escape(note)}</li>" for note in notes)}</ul>{body}<script>{script}</script></body></html>
""".encode(errors="replace")


def predictions_page(cards: Sequence[Card], total: int, notes: Sequence[str]) -> bytes:
    legend = "Confidence is the model's estimate of its own Jaccard."
    return page("Lesion outlines", notes, gallery(cards, total, "Confidence", legend))


def scores_page(card: Scorecard) -> tuple[bytes, dict[str, bytes]]:
    """The page, and its figures as files."""
    from .figures import jaccard_figure, roc_figure  # Matplotlib takes half a second to import.

    files = jaccard_figure([row["jaccard"] for row in card.rows])
    if curves := card.curves():
        files |= roc_figure(curves)
    body = f'<h2>Scores</h2>{table(card.groups())}<p class="quiet">{METHOD}</p><div class="plots">'
    for name, caption in CAPTIONS.items():
        if f"{name}.svg" in files:
            plot = image(files[f"{name}.svg"], "image/svg+xml", caption)
            body += f"<figure>{plot}<figcaption>{caption}</figcaption></figure>"
    body += "</div>"
    for column, heading in BREAKDOWNS.items():
        if bands := card.by_band(column):
            body += f"<h2>{heading}</h2>{table(bands)}" + f'<p class="quiet">{ESTIMATES}</p>' * (column == "skin_ita")
    legend = "".join(
        f'<span class="key"><i style="background: rgb{rgb}"></i>{name}</span>' for name, rgb in LEGEND.items()
    )
    return page(
        "Lesion segmentation scores", card.notes, body + gallery(card.cards(), len(card.rows), "IoU", legend)
    ), files
