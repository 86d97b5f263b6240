"""What the plots share: the style, the colours, users' text, and the way from a figure to bytes."""

import io
import textwrap
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from softedge_engine import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ImageFormat = Literal["png", "svg"]

# Paul Tol's muted scheme, which stays distinct under the common kinds of colour blindness.
COLORS = ("#332288", "#CC6677", "#117733", "#88CCEE", "#999933", "#882255", "#44AA99", "#DDCC77", "#AA4499")
INK, GREY = "#222222", "#777777"

_STYLE: Any = {
    "axes.edgecolor": GREY,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "figure.constrained_layout.h_pad": 0.09,
    "figure.constrained_layout.w_pad": 0.12,
    "font.size": 10,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "softedge",
    "text.color": INK,
    "text.parse_math": False,
}
_INCHES = (9, 6)
"""Every picture is laid out at about this size, so text keeps its proportion at any number of pixels."""
_LEAST_DPI = 60
"""Below this, text cannot be read."""
_LETTERS_PER_INCH = 13
"""For wrapping titles, at their size."""
# Matplotlib's settings and font cache are shared by all threads.
_DRAWING = threading.Lock()


class Look(TypedDict, total=False):
    """The keywords of every plot."""

    image_format: ImageFormat
    title: str | None
    size: Sequence[int]
    """Width and height in pixels. Text grows with the picture."""


def page(look: Look) -> tuple[float, float, float]:
    """The width and the height in inches, and the pixels per inch."""
    width, height = look.get("size", (900, 600))
    dpi = max(min(width / _INCHES[0], height / _INCHES[1]), _LEAST_DPI)
    return width / dpi, height / dpi, dpi


def render(draw: Callable[["Figure"], None], title: str, caption: str, look: Look) -> bytes:
    import matplotlib.style
    from matplotlib.figure import Figure

    width, height, dpi = page(look)
    letters, image = int(_LETTERS_PER_INCH * width), io.BytesIO()
    with _DRAWING, matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((width, height), dpi, layout="constrained")
        heading = textwrap.fill(plain(look.get("title") or title, 200), int(letters / 1.6), max_lines=3)
        figure.suptitle(heading, size=13, weight="bold")
        if caption:
            figure.supxlabel(textwrap.fill(caption, letters), size=9, color="#555555")
        draw(figure)
        figure.savefig(image, format=look.get("image_format", "png"), metadata={"Date": None})
    return image.getvalue()


def plain(value: object, most: int = 20) -> str:
    """Users' text on one short line, without the characters that XML or a font cannot hold."""
    text = str(value)
    # Names often differ only at their ends.
    text = text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"
    return printable(text)


def name_of(label: int, names: Mapping[int, str] | None) -> str:
    return plain(names.get(label, label) if names else label)


def color_of(place: int) -> str:
    return COLORS[place % len(COLORS)]


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"
