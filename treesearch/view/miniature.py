"""A tree in miniature, painted with table cells so that it sits inside a Graphviz node."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from treesearch.tree.tree import Tree
from treesearch.view.drawing import BLUE, INK, PALE, class_colour, stack, strip

_MOST_LEAVES, _MOST_LEVELS = 32, 8


def miniature(tree: Tree) -> str:
    """Dark squares are splits, and leaves have their class's colour. Of a big tree only the top is
    painted, with a pale square for each branch left out."""
    depth = tree.node_depth
    levels = min(tree.depth, _MOST_LEVELS)
    while (
        levels
        and np.count_nonzero((depth == levels) | (tree.is_leaf & (depth < levels))) > _MOST_LEAVES
    ):
        levels -= 1
    top = tree.cut_at(depth == levels)
    colours = [
        PALE if not leaf else BLUE if tree.schema.is_regression else class_colour(label)
        for leaf, label in zip(
            tree.is_leaf[depth <= levels], tree.labels[depth <= levels], strict=True
        )
    ]
    return stack((_painted(row, height) for row, height in _rows(top, colours)), padding=0)


def _rows(tree: Tree, colours: list[str]) -> Iterator[tuple[list[str | None], int]]:
    """Rows of pixels, each with its height: a level's nodes, then the lines to their children."""
    pitch, radius = (11, 3) if tree.n_leaves <= 16 else (7, 2)
    x = (np.cumsum(tree.is_leaf) - 1) * pitch + pitch // 2
    for at in np.flatnonzero(~tree.is_leaf)[::-1]:
        x[at] = x[tree.children_at(at)[[0, -1]]].sum() // 2

    def row(spans: list[tuple[int, int, str]]) -> list[str | None]:
        pixels: list[str | None] = [None] * (pitch * tree.n_leaves)
        for left, right, colour in spans:
            pixels[left : right + 1] = [colour] * (right + 1 - left)
        return pixels

    for level in range(tree.depth + 1):
        nodes = np.flatnonzero(tree.node_depth == level).tolist()
        if level:
            yield row([(x[at], x[at], INK) for at in nodes]), 3
        fills = [colours[at] if tree.is_leaf[at] else INK for at in nodes]
        yield (
            row(
                [
                    (x[at] - radius, x[at] + radius, fill)
                    for at, fill in zip(nodes, fills, strict=True)
                ]
            ),
            2 * radius + 1,
        )
        if splits := [at for at in nodes if not tree.is_leaf[at]]:
            yield row([(x[at], x[at], INK) for at in splits]), 2
            yield row([(x[at + 1], x[int(tree.children_at(at)[-1])], INK) for at in splits]), 1


def _painted(pixels: list[str | None], height: int) -> str:
    return strip(((colour, len(list(run))) for colour, run in groupby(pixels)), height)
