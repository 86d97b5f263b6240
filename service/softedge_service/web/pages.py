"""Rendering a template, and the Content-Security-Policy that goes with each page."""

import base64
import hashlib
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from softedge_service.plots.canvas import COLORS, counted
from softedge_service.tables import percent

if TYPE_CHECKING:
    from jinja2 import Environment

HTML = "text/html"
STATIC = Path(__file__).with_name("static")
_LONGEST_TEXT = 600  # About a paragraph.


@cache
def stylesheet() -> str:
    """It goes inside each page, so that a report is one file. A segment has the colour that it has in the plot."""
    colors = "".join(f".color-{place} {{ --color: {color}; }}\n" for place, color in enumerate(COLORS))
    return (STATIC / "style.css").read_text("utf-8") + colors


def report_policy() -> str:
    """Nothing runs and nothing is fetched. The one stylesheet is known by its hash, so no `style` attribute applies."""
    digest = base64.b64encode(hashlib.sha256(stylesheet().encode()).digest()).decode()
    return f"default-src 'none'; style-src 'sha256-{digest}'; img-src data:; base-uri 'none'; form-action 'none'"


def workbench_policy() -> str:
    """Also the service's own scripts and routes. Another site must not frame a page that can store and delete."""
    return f"{report_policy()}; script-src 'self'; connect-src 'self'; frame-ancestors 'self'"


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> "Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        finalize=_clipped,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"stylesheet": stylesheet(), "report_policy": report_policy()}
    environment.filters |= {"counted": counted, "number": "{:,}".format, "percent": percent, "clipped": _clipped}
    return environment


def _clipped(value: object, most: int = _LONGEST_TEXT) -> object:
    """A cell or a column's name may be of any length. Markup, which is no plain `str`, is left whole."""
    return f"{value[: most - 1]}…" if type(value) is str and len(value) > most else value
