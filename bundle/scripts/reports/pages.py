"""Self-contained HTML pages. The templates escape every name, and a page's policy forbids any request."""

import base64
import hashlib
from pathlib import Path
from typing import Any, NamedTuple

from ..scoring.gallery import Pictures
from ..storage.models import version

TEMPLATES = Path(__file__).with_name("templates")
THEME = Path(__file__).parents[1] / "review" / "static" / "theme.css"


class Badge(NamedTuple):
    text: str
    tone: str = ""  # a class of the theme: good, warn, bad or accent


class Card(NamedTuple):
    name: str
    score: float  # what the gallery sorts by
    figures: dict[str, float]
    badges: list[Badge]  # what it filters by
    pictures: Pictures | None
    remark: str = ""


def data_url(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def render(template: str, **values: Any) -> bytes:
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["data_url"] = data_url
    theme, style, script = (
        path.read_text("utf-8") for path in (THEME, TEMPLATES / "report.css", TEMPLATES / "report.js")
    )
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = environment.get_template(template).render(
        style=theme + style, script=script, script_hash=script_hash, version=version(), **values
    )
    return page.encode(errors="replace")  # A file's name need not be valid Unicode.
