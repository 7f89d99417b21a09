"""What an evaluation leaves in its folder."""

import json
from collections.abc import Mapping
from pathlib import Path

from ..scoring.metrics import METRICS
from ..scoring.scorecard import BANDS, Assessment, Scorecard, estimates
from ..storage.journal import Journal, listed_checksums
from ..storage.tables import table_bytes
from .report import scores_page

PHOTO_COLUMNS = ("image", "class", *METRICS, "hd95", "status", "confidence", *BANDS)
TABLES = ("scores.csv", "summary.csv", "summary.json", "roc.json", "report.html")


class EvaluationFolder:
    def __init__(self, folder: Path, notes: list[str]) -> None:
        self.journal = Journal(folder, "-evaluation")
        self.journal.check_free(*TABLES)
        # An earlier evaluation goes as a whole, so that no mix of two is ever found here.
        self.journal.remove(listed_checksums(path for path in self.journal.all_paths if path == self.journal.path))
        self.card = Scorecard(notes)

    def add(self, assessment: Assessment, mask: Mapping[str, bytes]) -> None:
        self.card.add(assessment)
        self.journal.write({f"masks/{name}": content for name, content in mask.items()})

    def finish(self) -> None:
        card, summary = self.card, []
        for group, rows in card.groups():
            figures = {k: v for name, found in estimates(rows).items() for k, v in found.columns(name).items()}
            summary.append({"group": group, "count": len(rows), **figures})
        auc = {group: curve.auc for group, curve in card.curves().items()}
        page, plots = scores_page(card)
        contents = (
            table_bytes(PHOTO_COLUMNS, card.rows),
            table_bytes(list(summary[0]), summary),
            json.dumps({**card.summary(), "auc": auc, "notes": card.notes}, indent=2).encode(),
            json.dumps({group: counts.tolist() for group, counts in card.counts.items()}).encode(),
            page,
        )
        self.journal.write(
            dict(zip(TABLES, contents, strict=True)) | {f"figures/{n}": plot for n, plot in plots.items()}
        )
