"""Graphviz pictures: rendering, colours, and users' text in labels."""

import html
import shutil
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import graphviz
from attrs import field, frozen

from treesearch.core.errors import DataError, check_choice
from treesearch.core.files import PathLike, write_files
from treesearch.core.text import printable
from treesearch.view.colours import GREY, INK

FORMATS = ("svg", "png", "pdf", "dot")
PLACED = {"layout": "nop", "splines": "line", "outputorder": "edgesfirst"}
"""For a graph too big for Graphviz to lay out in seconds, whose nodes each have a ``pos``."""


def text(value: object) -> str:
    """Any value as literal text in an HTML-like label, where backslashes are escapes too."""
    shown = printable(value)
    shown = shown if len(shown) <= 500 else shown[:499] + "…"
    return html.escape(shown, quote=False).replace("\\", "\\\\").replace("]", "&#93;") or " "


def lines(rows: Iterable[str]) -> str:
    return "<br/>".join(map(text, rows))


def small(markup: str, colour: str = GREY) -> str:
    return f'<font point-size="10" color="{colour}">{markup}</font>'


def strip(blocks: Iterable[tuple[str | None, int]], height: int) -> str:
    """Blocks of (colour or None, width) side by side. Fixed sizes stop Graphviz stretching them."""
    cells, total = [], 0
    for colour, width in blocks:
        fill = f' bgcolor="{colour}"' if colour else ""
        cells.append(f'<td fixedsize="true" width="{width}" height="{height}"{fill}></td>')
        total += width
    size = f'fixedsize="true" width="{total}" height="{height}"'
    row = "".join(cells)
    return f'<table {size} border="0" cellspacing="0" cellpadding="0"><tr>{row}</tr></table>'


def stack(parts: Iterable[str], padding: int = 1) -> str:
    """Texts and tables one under another."""
    rows = "".join(f"<tr><td>{part}</td></tr>" for part in parts)
    return f'<table border="0" cellspacing="0" cellpadding="{padding}">{rows}</table>'


def key(*groups: list[tuple[str, str]]) -> list[str]:
    """A legend of (sign, markup) pairs, each group on rows of its own; none if all are empty."""
    rows = "".join(
        "<tr>"
        + "".join(
            f'<td align="right">{sign}</td><td align="left">{words}  </td>'
            for sign, words in group[i : i + 10]
        )
        + "</tr>"
        for group in groups
        for i in range(0, len(group), 10)
    )
    # Graphviz shares spare width among all columns, so many empty ones keep the entries together.
    spare = "<td></td>" * 16
    inner = f'<td><table border="0" cellspacing="2">{rows}</table></td>'
    outer = (
        f'<table border="0" cellspacing="0" cellpadding="0"><tr>{spare}{inner}{spare}</tr></table>'
    )
    return [outer] if rows else []


def swatch(colour: str, width: int = 10, height: int = 10) -> str:
    return strip([(colour, width)], height)


def new_graph(caption: list[str], **attributes: str) -> graphviz.Digraph:
    # These two are about equally wide, so text laid out on Linux fits on Windows and macOS too.
    font = {"fontname": "DejaVu Sans,Verdana,sans-serif", "fontsize": "12", "fontcolor": INK}
    label = {"label": f"<{stack(caption, 2)}>", "labelloc": "b"} if caption else {}
    return graphviz.Digraph(
        "treesearch",
        graph_attr={
            **font,
            **label,
            "pad": "0.15",
            "nodesep": "0.25",
            "ranksep": "0.4",
            **attributes,
        },
        node_attr={
            **font,
            "shape": "box",
            "style": "rounded,filled",
            "fillcolor": "white",
            "margin": "0.12,0.06",
            "color": GREY,
        },
        edge_attr={**font, "fontsize": "10", "color": GREY, "arrowsize": "0.6"},
    )


def format_of(path: PathLike) -> str:
    suffix = Path(path).suffix.lower().lstrip(".").replace("gv", "dot")
    if suffix not in FORMATS:
        raise DataError(f"cannot draw to {path}: end its name in .svg, .png, .pdf or .dot")
    return suffix


def _by_pygraphviz(source: str, format: str) -> bytes:
    """In a process of its own, since Graphviz prints on stderr and does not heed Ctrl-C."""
    code = (
        f"import sys; sys.path[:] = {list(map(str, sys.path))!r}; import pygraphviz; "
        "graph = pygraphviz.AGraph(string=sys.stdin.buffer.read().decode()); "
        f"sys.stdout.buffer.write(graph.draw(format={format!r}, prog='dot'))"
    )
    done = subprocess.run([sys.executable, "-c", code], input=source.encode(), capture_output=True)
    if done.returncode or not done.stdout:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2] or "it crashed"
        raise DataError(
            f"Graphviz could not make the picture ({cause}); draw less, or save as .dot"
        )
    return done.stdout


@frozen
class Drawing:
    """A picture, which Jupyter shows inline.

    Attributes:
        source: Its text in the DOT language.
    """

    source: str = field(repr=False)

    def render(self, format: str = "svg") -> bytes:
        """SVG, PNG, PDF or DOT, made by ``dot`` if it is on the PATH and else by pygraphviz."""
        check_choice("format", format, FORMATS)
        if format == "dot":
            return self.source.encode()
        source = self.source
        if format == "png":  # Sharp on a slide, but never more than 8,000 pixels a side.
            source = source.replace("{", '{ graph [dpi=144 size="55,55"]', 1)
        if shutil.which("dot"):
            # Some builds of dot lack PNG or PDF; the bundled one has both.
            with suppress(subprocess.CalledProcessError):
                return bytes(graphviz.pipe("dot", format, source.encode(), quiet=True))
        return _by_pygraphviz(source, format)

    def save(self, path: PathLike) -> None:
        """Write the picture, atomically, in the format that the name ends in."""
        write_files({path: self.render(format_of(path))})

    def _repr_svg_(self) -> str:
        return self.render().decode()
