"""A tree in miniature, painted with table cells so that it sits inside a Graphviz node."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from treesearch.core.values import Array, Ints
from treesearch.tree.tree import Tree
from treesearch.view.changes import Changes, changes
from treesearch.view.colours import BLUE, GREY, HALO, INK, PALE, class_colour
from treesearch.view.drawing import stack, strip

_WIDTH, _HEIGHT = 132, 78
_MOST_LEVELS = 12
_MARGIN = 4
_WEDGE_HEIGHT = 9
"""A wedge stands for a branch that was cut."""


def miniature(tree: Tree, before: Tree | None = None) -> str:
    """Graphviz markup for a small picture of a tree.

    Dark squares are splits, and leaves have their class's colour. A pale square stands for a
    branch too deep to paint. What has changed since ``before`` has a halo, and a cut a wedge.
    """
    changed = Changes({}, []) if before is None else changes(before, tree)
    canvas = _Canvas(tree, room_below=_WEDGE_HEIGHT if changed.cut else 0)
    for at in changed.rebuilt:
        canvas.paint_halo(at, room_below=0)
    for at in changed.cut:
        canvas.paint_halo(at, room_below=_WEDGE_HEIGHT)
    for at, n_removed in changed.cut.items():
        canvas.paint_wedge(at, n_removed)
    canvas.paint_tree()

    # Equal rows of pixels share one strip, which keeps the markup short.
    strips = [_strip_of(row, len(list(equal))) for row, equal in groupby(canvas.pixels.tolist())]
    return stack(strips, padding=0)


def miniature_size(tree: Tree) -> tuple[int, int]:
    """The width and height of a tree's miniature, in points."""
    height, width = _Canvas(tree, room_below=0).pixels.shape
    return width, height


def _strip_of(pixels: Sequence[str | None], height: int) -> str:
    """A row of pixels as markup, with one cell for each run of a colour."""
    blocks = [(colour, len(list(run))) for colour, run in groupby(pixels)]
    return strip(blocks, height)


class _Canvas:
    """A grid of pixels, with a place for each node. A node too deep to paint has its ancestor's.

    A pixel is a colour, or None where nothing is painted. The tips are the lowest nodes that are
    painted: the leaves, and the splits on the last level.
    """

    def __init__(self, tree: Tree, room_below: int) -> None:
        self._tree = tree
        depth = tree.node_depth
        n_levels = min(tree.depth, _MOST_LEVELS)
        self._is_tip = (depth == n_levels) | (tree.is_leaf & (depth < n_levels))
        self._splits = np.flatnonzero(~tree.is_leaf & (depth < n_levels)).tolist()

        x_step = min(11.0, _WIDTH / np.count_nonzero(self._is_tip))
        y_step = min(13, _HEIGHT // max(n_levels, 1))
        # A node is a square of side 2 × radius + 1, which should not touch its neighbours.
        largest_radius = min(int((x_step - 2) / 2), (y_step - 3) // 2, 3)
        self._radius = max(1, largest_radius)

        # Tips are evenly spaced, and a split stands midway between its outer children.
        tip_number = np.cumsum(self._is_tip) - 1
        self._x: Ints = (tip_number * x_step).astype(int) + 2 * _MARGIN
        for at in reversed(self._splits):
            children = tree.children_at(at)
            self._x[at] = (self._x[children[0]] + self._x[children[-1]]) // 2
        self._y: Ints = np.minimum(depth, n_levels) * y_step + self._radius + 2

        height = self._y.max() + self._radius + 3 + room_below
        width = self._x.max() + 2 * _MARGIN + 1
        self.pixels: Array = np.full((height, width), None)

    def _fill(self, left: int, right: int, top: int, bottom: int, colour: str) -> None:
        """Paint a rectangle, edges included."""
        self.pixels[max(top, 0) : bottom + 1, max(left, 0) : right + 1] = colour

    def paint_halo(self, at: int, room_below: int) -> None:
        """Paint a background behind the branch at a position."""
        branch = slice(at, self._tree.end[at])
        padding = self._radius + 2
        left = self._x[branch].min() - padding - 1
        right = self._x[branch].max() + padding + 1
        top = self._y[at] - padding
        bottom = self._y[branch].max() + padding + room_below
        self._fill(left, right, top, bottom, HALO)

    def paint_wedge(self, at: int, n_removed: int) -> None:
        """Paint three widening bars under a leaf. The more nodes were cut, the wider they get."""
        widest = min(self._radius + 2, n_removed.bit_length() + 1)
        x = self._x[at]
        for bar in range(3):
            half_width = widest * bar // 2
            top = self._y[at] + self._radius + 1 + 3 * bar
            self._fill(x - half_width, x + half_width, top, top + 2, GREY)

    def paint_tree(self) -> None:
        """Paint the lines, and over them a square for each node."""
        for at in self._splits:
            self._paint_fork(at)
        radius = self._radius
        for at in [*np.flatnonzero(self._is_tip).tolist(), *self._splits]:
            x, y = self._x[at], self._y[at]
            self._fill(x - radius, x + radius, y - radius, y + radius, self._colour(at))

    def _paint_fork(self, at: int) -> None:
        """Paint a stem down from a split, a bar across, and a stem down to each child."""
        x, y = self._x, self._y
        children = self._tree.children_at(at)
        bar_y = (y[at] + y[children[0]]) // 2
        self._fill(x[at], x[at], y[at], bar_y, GREY)
        self._fill(x[children[0]], x[children[-1]], bar_y, bar_y, GREY)
        self.pixels[bar_y : y[children[0]], x[children]] = GREY

    def _colour(self, at: int) -> str:
        if not self._tree.is_leaf[at]:
            return PALE if self._is_tip[at] else INK
        return BLUE if self._tree.schema.is_regression else class_colour(self._tree.labels[at])
