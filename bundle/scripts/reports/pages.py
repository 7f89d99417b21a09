"""Self-contained HTML pages. The templates escape every name, and a page's policy forbids any request."""

import base64
import hashlib
import html
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..parallel import in_order
from ..scoring.gallery import MOST_SHARP, Thumbnail, sharpened
from ..storage.model_files import version
from ..wording import counted

PAGE = "report.html"
TEMPLATES = Path(__file__).with_name("templates")
THEME = Path(__file__).parents[1] / "review" / "static" / "theme.css"


class Badge(NamedTuple):
    text: str
    tone: str = ""  # a class of the theme: good, warn, bad or accent
    colour: str = ""  # of a line in the picture, which the badge then shows
    style: str = ""


class Card(NamedTuple):
    name: str
    score: float  # what the gallery sorts by
    figures: dict[str, float]
    badges: list[Badge]  # what it filters by
    pictures: list[Thumbnail]
    remark: str = ""


def for_gallery(cards: Sequence[Card], threads: int | None = None) -> list[Card]:
    """The cards in the order of their scores. The first ones that were given get sharp pictures."""
    sharp = in_order(lambda card: card._replace(pictures=[*map(sharpened, card.pictures)]), cards[:MOST_SHARP], threads)
    return sorted([*sharp, *cards[MOST_SHARP:]], key=lambda card: card.score)


def data_url(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def with_code(message: str) -> str:
    """A message as HTML. What it has in backticks, such as a command, is set as code."""
    from markupsafe import Markup

    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", html.escape(message)))


def render(template: str, **values: Any) -> bytes:
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"data_url": data_url, "with_code": with_code, "counted": counted}
    theme, style, script = (
        path.read_text("utf-8") for path in (THEME, TEMPLATES / "report.css", TEMPLATES / "report.js")
    )
    script_hash = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = environment.get_template(template).render(
        style=theme + style, script=script, script_hash=script_hash, version=version(), most_sharp=MOST_SHARP, **values
    )
    return page.encode(errors="replace")  # A file's name need not be valid Unicode.
