"""A tree in miniature, painted with table cells so that it sits inside a Graphviz node."""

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
_WEDGE = 9
"""The height of what stands for a branch that was cut."""


def miniature(tree: Tree, before: Tree | None = None) -> str:
    """Dark squares are splits, and leaves have their class's colour. A pale square stands for a
    branch too deep to paint. What has changed since ``before`` has a halo, and a cut a wedge."""
    changed = Changes({}, []) if before is None else changes(before, tree)
    canvas = _Canvas(tree, _WEDGE if changed.cut else 0)
    for at in changed.rebuilt:
        canvas.halo(at, 0)
    for at in changed.cut:
        canvas.halo(at, _WEDGE)
    for at, removed in changed.cut.items():
        canvas.wedge(at, removed)
    canvas.paint_tree()
    rows = groupby(map(tuple, canvas.pixels.tolist()))
    return stack((_painted(row, len(list(same))) for row, same in rows), padding=0)


def miniature_size(tree: Tree) -> tuple[int, int]:
    height, width = _Canvas(tree, 0).pixels.shape
    return width, height


def _painted(pixels: tuple[str | None, ...], height: int) -> str:
    return strip(((colour, len(list(run))) for colour, run in groupby(pixels)), height)


class _Canvas:
    """Pixels, and where on them each node stands. One too deep stands where its ancestor does."""

    def __init__(self, tree: Tree, room_below: int) -> None:
        self._tree = tree
        self._levels = min(tree.depth, _MOST_LEVELS)
        depth = tree.node_depth
        self._tips = (depth == self._levels) | (tree.is_leaf & (depth < self._levels))
        pitch = min(11.0, _WIDTH / np.count_nonzero(self._tips))
        drop = min(13, _HEIGHT // max(self._levels, 1))
        self._radius = max(1, min(int((pitch - 2) / 2), (drop - 3) // 2, 3))
        self._x: Ints = ((np.cumsum(self._tips) - 1) * pitch).astype(int) + 2 * _MARGIN
        self._y: Ints = np.minimum(depth, self._levels) * drop + self._radius + 2
        self._splits = np.flatnonzero(~tree.is_leaf & (depth < self._levels)).tolist()
        for at in reversed(self._splits):
            self._x[at] = self._x[tree.children_at(at)[[0, -1]]].sum() // 2
        height = self._y.max() + self._radius + 3 + room_below
        self.pixels: Array = np.full((height, self._x.max() + 2 * _MARGIN + 1), None)

    def _fill(self, left: int, right: int, top: int, bottom: int, colour: str) -> None:
        self.pixels[max(top, 0) : bottom + 1, max(left, 0) : right + 1] = colour

    def halo(self, at: int, below: int) -> None:
        branch = slice(at, self._tree.end[at])
        reach = self._radius + 2
        across = self._x[branch].min() - reach - 1, self._x[branch].max() + reach + 1
        self._fill(*across, self._y[at] - reach, self._y[branch].max() + reach + below, HALO)

    def wedge(self, at: int, removed: int) -> None:
        widest = min(self._radius + 2, removed.bit_length() + 1)
        x, top = self._x[at], self._y[at] + self._radius + 1
        for third in range(3):
            half = widest * third // 2
            self._fill(x - half, x + half, top + 3 * third, top + 3 * third + 2, GREY)

    def paint_tree(self) -> None:
        tree, x, y, radius = self._tree, self._x, self._y, self._radius
        for at in self._splits:
            children = tree.children_at(at)
            bar = (y[at] + y[children[0]]) // 2
            self._fill(x[at], x[at], y[at], bar, GREY)
            self._fill(x[children[0]], x[children[-1]], bar, bar, GREY)
            self.pixels[bar : y[children[0]], x[children]] = GREY
        for at in [*np.flatnonzero(self._tips).tolist(), *self._splits]:
            box = x[at] - radius, x[at] + radius, y[at] - radius, y[at] + radius
            self._fill(*box, self._colour(at))

    def _colour(self, at: int) -> str:
        if not self._tree.is_leaf[at]:
            return PALE if self._tips[at] else INK
        return BLUE if self._tree.schema.is_regression else class_colour(self._tree.labels[at])
