"""The kinds of argument that several commands take."""

import argparse
import json
import math
from pathlib import Path
from typing import Any

from ..parts import parse_part
from ..storage.models import SHIPPED

DATA = "a dataset: a folder as downloaded, images/ beside masks/, a MONAI datalist, or a CSV"
MODEL = "lite (the default), dsnet, a run folder or a model file"


def count(text: str) -> int:
    if int(text) < 1:
        raise ValueError
    return int(text)


def length(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError
    return float(text)


def part(text: str) -> str:
    parse_part(text, "part")
    return text


def model(text: str) -> str | Path:
    if text in SHIPPED and Path(text, "model.pt").exists():
        raise argparse.ArgumentTypeError(f"{text} is both a shipped model and a run here; write ./{text} for the run")
    return text if text in SHIPPED else Path(text)


def page(text: str) -> Path:
    if not text.lower().endswith((".html", ".htm")):
        raise argparse.ArgumentTypeError(f"a report's name ends in .html, which {text} does not")
    return Path(text)


def setting(text: str) -> tuple[str, Any]:
    key, value = text.split("=", 1)
    try:
        return key, json.loads({"True": "true", "False": "false"}.get(value, value))
    except ValueError:
        return key, Path(value) if value.startswith(("$", "@", "%")) else value


def add_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=Path, metavar="DATA", help=DATA)


def add_output(parser: argparse.ArgumentParser, meaning: str) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help=meaning)
