"""Charts of one or more panels, at the sizes that a paper prints them."""

import math
import textwrap
from collections.abc import Callable, Sequence
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

from attrs import frozen

from treesearch.core.display import printable
from treesearch.view.charts import Plot

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.transforms import Bbox

COLUMN_WIDTH, PAGE_WIDTH, _PAGE_HEIGHT = 3.3, 7.0, 9.0
"""In inches, for a paper in two columns."""
FONT_SIZE, SMALL_FONT_SIZE = 8, 7
_NOTE_LINE_HEIGHT, _NOTE_LETTERS_PER_INCH = 0.12, 18
_GAPS = (4, 10, 17, 25, 34, 45)
"""The distances from its point at which a label is tried, in points."""
_DIRECTIONS = ((1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1))


@frozen(kw_only=True)
class PanelGrid:
    """Panels of equal size, in as many columns as fit, above a note on how to read them.

    Attributes:
        count: The number of panels.
        least_width: The width that a panel needs, in inches.
        height: A panel's height.
        side_margin: The width of what the panels of a row share, such as their rows' names.
        top_margin: The height of what all the panels share, such as a legend.
        note: The text below the panels.
    """

    count: int
    least_width: float
    height: float
    side_margin: float = 0.0
    top_margin: float = 0.0
    note: str = ""

    def plot(
        self,
        paint: Callable[["Figure", list["Axes"]], None],
        width: float | None,
        *,
        share_axes: bool = False,
    ) -> Plot:
        """The chart. By default it is a column wide or, if too tall for that, a page wide."""
        if width is None:
            fits_a_column = self._total_height(COLUMN_WIDTH) <= _PAGE_HEIGHT
            width = COLUMN_WIDTH if fits_a_column else PAGE_WIDTH
        n_rows, n_columns = self._shape(width)

        def paint_all(figure: "Figure") -> None:
            grid = figure.subplots(
                n_rows, n_columns, squeeze=False, sharex=share_axes, sharey=share_axes
            )
            panels = list(grid.flat)
            for unused in panels[self.count :]:
                unused.remove()
            # Shared axes are numbered only on the last row, which some columns do not reach.
            for lowest in panels[: self.count][-n_columns:]:
                lowest.tick_params(labelbottom=True)
            if self.note:
                note = "\n".join(self._note_lines(figure.get_figwidth()))
                figure.supxlabel(note, x=0.01, ha="left", fontsize=SMALL_FONT_SIZE, color="#555555")
            paint(figure, panels[: self.count])

        return Plot((width, self._total_height(width)), paint_all, font_size=FONT_SIZE)

    def _shape(self, width: float) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        most_columns = max(1, int((width - self.side_margin) / self.least_width))
        n_rows = math.ceil(self.count / most_columns)
        return n_rows, math.ceil(self.count / n_rows)

    def _note_lines(self, width: float) -> list[str]:
        return textwrap.wrap(printable(self.note), max(20, int(width * _NOTE_LETTERS_PER_INCH)))

    def _total_height(self, width: float) -> float:
        n_rows, _ = self._shape(width)
        note_height = _NOTE_LINE_HEIGHT * len(self._note_lines(width))
        return round(self.top_margin + n_rows * self.height + note_height + 0.1, 2)


def text_width(names: Sequence[str]) -> float:
    """About how many inches the longest of some names takes."""
    return 0.065 * max(map(len, names), default=0)


class PointLabel(NamedTuple):
    """A name for the point at (x, y), in the data's units."""

    x: float
    y: float
    text: str
    colour: str


def label_points(figure: "Figure", labels: dict["Axes", list[PointLabel]]) -> None:
    """Write each name beside its point, clear of the others. Call this when all else is painted."""
    from matplotlib.transforms import Bbox

    figure.draw_without_rendering()  # Where a label fits depends on the final layout.
    figure.set_layout_engine("none")
    marker_size = 7 * figure.dpi / 72
    for axes, points in labels.items():
        centres = [axes.transData.transform((point.x, point.y)) for point in points]
        corners = [centre - marker_size / 2 for centre in centres]
        occupied = [Bbox.from_bounds(x, y, marker_size, marker_size) for x, y in corners]
        for point in points:
            occupied.append(_place_label(axes, point, occupied))


def _place_label(axes: "Axes", point: PointLabel, occupied: list["Bbox"]) -> "Bbox":
    """Write a label at the nearest place that is free, or else overlaps least. Returns its box."""
    from matplotlib.transforms import Bbox

    label = axes.annotate(
        point.text,
        (point.x, point.y),
        (0, 0),
        textcoords="offset points",
        ha="center",
        va="center",
        color=point.colour,
        fontsize=SMALL_FONT_SIZE,
        bbox={"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0.3},
        zorder=4,
    )
    centred = label.get_window_extent()
    pixels_per_point = axes.figure.dpi / 72

    def overlap(box: "Bbox", other: "Bbox") -> float:
        shared = Bbox.intersection(box, other)
        return 0.0 if shared is None else float(shared.width * shared.height)

    def clash(box: "Bbox") -> int:
        """The area that a box covers of others, plus twice its area outside the panel."""
        outside = box.width * box.height - overlap(box, axes.bbox)
        return round(2 * outside + sum(overlap(box, other) for other in occupied))

    places = []
    for gap, (across, up) in product(_GAPS, _DIRECTIONS):
        dx = across * (centred.width / 2 + gap * pixels_per_point)
        dy = up * (centred.height / 2 + gap * pixels_per_point)
        clashing_area = clash(centred.translated(dx, dy))
        places.append((clashing_area, gap, dx, dy))
        if clashing_area == 0:
            break
    _, gap, dx, dy = min(places, key=lambda place: place[0])  # Of equals, the nearest is first.
    offset = dx / pixels_per_point, dy / pixels_per_point
    label.set_position(offset)
    if gap > _GAPS[0]:  # A line says which point a distant label is for.
        line = {"arrowstyle": "-", "color": point.colour, "linewidth": 0.4, "shrinkA": 0}
        axes.annotate("", (point.x, point.y), offset, textcoords="offset points", arrowprops=line)
    return centred.translated(dx, dy).padded(0.5 * pixels_per_point)
