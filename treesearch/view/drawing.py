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

from treesearch.core.display import printable
from treesearch.core.errors import DataError, check_choice
from treesearch.io.files import PathLike, write_files
from treesearch.view.colours import GREY, INK

FORMATS = ("svg", "png", "pdf", "dot")
PLACED = {"layout": "nop", "splines": "line", "outputorder": "edgesfirst"}
"""For a graph too big for Graphviz to lay out in seconds, whose nodes each have a ``pos``."""
_ENTRIES_IN_A_ROW = 10


def text(value: object) -> str:
    """Any value as literal text in an HTML-like label, where backslashes are escapes too."""
    shown = printable(value)
    if len(shown) > 500:
        shown = shown[:499] + "…"
    escaped = html.escape(shown, quote=False).replace("\\", "\\\\").replace("]", "&#93;")
    return escaped or " "  # Graphviz refuses a tag with nothing in it.


def lines(rows: Iterable[str]) -> str:
    """Markup for lines of literal text."""
    return "<br/>".join(map(text, rows))


def small(markup: str, colour: str = GREY) -> str:
    """The markup in a small font."""
    return f'<font point-size="10" color="{colour}">{markup}</font>'


def strip(blocks: Iterable[tuple[str | None, int]], height: int) -> str:
    """Markup for blocks side by side, each given as its colour (or None) and its width.

    The sizes are fixed, or Graphviz would stretch them.
    """
    cells = []
    total = 0
    for colour, width in blocks:
        fill = f' bgcolor="{colour}"' if colour else ""
        cells.append(f'<td fixedsize="true" width="{width}" height="{height}"{fill}></td>')
        total += width
    size = f'fixedsize="true" width="{total}" height="{height}"'
    row = "".join(cells)
    return f'<table {size} border="0" cellspacing="0" cellpadding="0"><tr>{row}</tr></table>'


def stack(parts: Iterable[str], padding: int = 1) -> str:
    """Markup for texts and tables, one under another."""
    rows = "".join(f"<tr><td>{part}</td></tr>" for part in parts)
    return f'<table border="0" cellspacing="0" cellpadding="{padding}">{rows}</table>'


def key(*groups: list[tuple[str, str]]) -> list[str]:
    """A legend as the lines of a caption: one table, or none if there are no entries.

    An entry is a sign and its meaning, both as markup. Each group starts a new row.
    """
    rows = [
        _legend_row(group[start : start + _ENTRIES_IN_A_ROW])
        for group in groups
        for start in range(0, len(group), _ENTRIES_IN_A_ROW)
    ]
    if not rows:
        return []
    entries = f'<td><table border="0" cellspacing="2">{"".join(rows)}</table></td>'
    # Graphviz shares spare width among all columns, so many empty ones keep the entries together.
    spare = "<td></td>" * 16
    centred = f"<tr>{spare}{entries}{spare}</tr>"
    return [f'<table border="0" cellspacing="0" cellpadding="0">{centred}</table>']


def _legend_row(entries: list[tuple[str, str]]) -> str:
    cells = [
        f'<td align="right">{sign}</td><td align="left">{meaning}  </td>'
        for sign, meaning in entries
    ]
    return f"<tr>{''.join(cells)}</tr>"


def swatch(colour: str, width: int = 10, height: int = 10) -> str:
    """Markup for a block of one colour."""
    return strip([(colour, width)], height)


def new_graph(caption: list[str], **attributes: str) -> graphviz.Digraph:
    """An empty graph in the package's style, above the lines of markup in ``caption``."""
    # The two fonts are about equally wide, so text laid out on Linux fits on Windows and macOS too.
    font = {"fontname": "DejaVu Sans,Verdana,sans-serif", "fontsize": "12", "fontcolor": INK}
    label = {"label": f"<{stack(caption, 2)}>", "labelloc": "b"} if caption else {}
    spacing = {"pad": "0.15", "nodesep": "0.25", "ranksep": "0.4"}
    return graphviz.Digraph(
        "treesearch",
        graph_attr=font | label | spacing | attributes,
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
    """The format that a file's name asks for. Any that a drawing cannot have is refused."""
    suffix = Path(path).suffix.lower().lstrip(".").replace("gv", "dot")
    if suffix not in FORMATS:
        raise DataError(f"cannot draw to {path}: end its name in .svg, .png, .pdf or .dot")
    return suffix


def _by_pygraphviz(source: str, format: str) -> bytes:
    """Render DOT in a new process, since Graphviz prints on stderr and does not heed Ctrl-C."""
    code = (
        f"import sys; sys.path[:] = {list(map(str, sys.path))!r}; import pygraphviz; "
        "graph = pygraphviz.AGraph(string=sys.stdin.buffer.read().decode()); "
        f"sys.stdout.buffer.write(graph.draw(format={format!r}, prog='dot'))"
    )
    done = subprocess.run([sys.executable, "-c", code], input=source.encode(), capture_output=True)
    if done.returncode or not done.stdout:
        last_line = done.stderr.decode(errors="replace").strip().split("\n")[-1]
        cause = last_line or "it crashed"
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
