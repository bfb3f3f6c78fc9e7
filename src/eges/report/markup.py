"""Fills the templates. Every value is escaped, so users' ids and titles stay text."""

import math
import re
import unicodedata
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

NO_VALUE = "\N{EN DASH}"


def fill(template: str, **values: Any) -> Markup:
    return Markup(_TEMPLATES.get_template(template).render(values))


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)


def count(value: Any) -> str:
    return f"{value:,.0f}" if is_number(value) else NO_VALUE


def score(value: Any) -> str:
    return f"{value:.3f}" if is_number(value) else NO_VALUE


def percent(share: Any) -> str:
    if not is_number(share):
        return NO_VALUE
    return "<0.1%" if 0 < share < 0.001 else f"{share:.1%}".replace(".0%", "%")


def compact(value: float) -> str:
    """As in 0.25, 950, 12.5k and 3M."""
    units = ((1e9, "G"), (1e6, "M"), (1e3, "k"))
    size, suffix = next((unit for unit in units if abs(value) >= unit[0]), (1, ""))
    return f"{round(value / size, 6) + 0:.4g}{suffix}"


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def columns(text: str) -> int:
    """Roughly how wide the text is, in Latin letters: a Chinese character takes two."""
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in text)


def shortened(text: str, width: int) -> str:
    """One line of at most this many `columns`, without the control characters that XML forbids."""
    text = re.sub(r"[\x00-\x1f\ufffe\uffff]", " ", text[: width + 1])
    if columns(text) <= width:
        return text
    while columns(text) >= width:
        text = text[:-1]
    return text.rstrip() + "…"


def _with_code(sentence: str) -> Markup:
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(sentence))))


_TEMPLATES = Environment(
    loader=PackageLoader("eges.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "count": count,
    "score": score,
    "percent": percent,
    "compact": compact,
    "duration": duration,
    "columns": columns,
    "shortened": shortened,
    "with_code": _with_code,
}
