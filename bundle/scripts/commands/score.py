import json
import sys
from argparse import Namespace

from ..files import write_bytes
from ..journal import Journal
from ..scoring.folders import score_folders


def run(call: Namespace) -> int:
    card = score_folders(call.predicted, call.truth, call.classes, call.missing, bool(call.report), call.photos)
    for note in card.notes:
        print(f"note: {note}", file=sys.stderr)
    print(json.dumps(card.summary()) if call.json else card.text())
    if call.report:
        from ..scoring.report import scores_page

        page, figures = scores_page(card)
        Journal(call.report.with_name(f"{call.report.stem}_figures")).write(figures)
        write_bytes(call.report, page)
    return 0
