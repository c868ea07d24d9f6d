"""Matplotlib figures that can be saved in any format, in one style."""

import io
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from attrs import field, frozen

from treesearch.core.errors import DataError, check_choice
from treesearch.core.files import PathLike, write_files
from treesearch.core.text import printable
from treesearch.view.colours import BLUE, GREEN, INK, ORANGE, PINK, RED, SKY

_FORMATS = ("svg", "pdf", "png")
_COLOURS, _MARKERS = (INK, BLUE, ORANGE, GREEN, PINK, SKY, RED), "osD^vP*X<>"
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "treesearch",
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "text.parse_math": False,  # A $ in a name is a dollar sign.
    "text.usetex": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_UNDATED = {"svg": ("Date", "Creator", "Format", "Type"), "pdf": ("CreationDate",), "png": ()}


def chart_format(path: PathLike) -> str:
    if (suffix := Path(path).suffix.lower().lstrip(".")) not in _FORMATS:
        raise DataError(f"cannot plot to {path}: end its name in .svg, .pdf or .png")
    return suffix


@frozen(eq=False)
class Plot:
    """A chart, which Jupyter shows inline.

    Attributes:
        size: Its width and height in inches. ``attrs.evolve(plot, size=...)`` fits it to a column.
        paint: What draws it on a matplotlib figure.
    """

    size: tuple[float, float]
    paint: Callable[[Any], None] = field(repr=False)

    def render(self, format: str = "svg") -> bytes:
        """SVG, PDF or PNG."""
        check_choice("format", format, _FORMATS)
        import matplotlib
        from matplotlib.figure import Figure

        out = io.BytesIO()
        with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
            if format == "svg":
                warnings.filterwarnings("ignore", "Glyph")  # The reader's browser has the fonts.
            figure = Figure(self.size, layout="constrained")
            self.paint(figure)
            figure.savefig(out, format=format, dpi=144, metadata=dict.fromkeys(_UNDATED[format]))
        return out.getvalue()

    def save(self, path: PathLike) -> None:
        """Write the chart, atomically, in the format that the name ends in."""
        write_files({path: self.render(chart_format(path))})

    def _repr_svg_(self) -> str:
        return self.render().decode()


def short(name: str) -> str:
    return printable(name if len(name) <= 32 else name[:31] + "…")


def series_style(index: int) -> dict[str, str]:
    return {"color": _COLOURS[index % len(_COLOURS)], "marker": _MARKERS[index % len(_MARKERS)]}


def log_x(axes: Any, span: float) -> None:
    from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

    axes.set_xscale("log")
    spaced = LogLocator(subs=(1, 2, 5) if span < 200 else (1,))
    axes.xaxis.set_major_locator(MaxNLocator(6) if span < 5 else spaced)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
