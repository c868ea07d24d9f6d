"""Putting trees into a graph. Graphviz's layout takes quadratic time, so large ones get our own."""

import html
import re
from collections.abc import Sequence
from typing import NamedTuple

import graphviz
import numpy as np
from attrs import frozen

from treesearch.tree.tree import Tree
from treesearch.view.colours import PALE
from treesearch.view.drawing import PLACED, new_graph, small, stack

MOST_LAID_OUT = 1_200
"""The most nodes that Graphviz is asked to lay out."""
_LETTER_WIDTH, _LINE_HEIGHT, _GAP = 8, 16, 40
"""In points, and generous, since nothing checks for overlaps."""


@frozen
class Box:
    """A node as it is drawn. ``label`` is markup for it, and ``outcome`` for the edge into it."""

    label: str
    style: dict[str, str]
    outcome: str
    edge_style: dict[str, str]


@frozen(eq=False)
class Sketch:
    """A tree's boxes by position, in preorder. ``prefix`` starts their names in the graph."""

    tree: Tree
    prefix: str
    boxes: dict[int, Box]
    title: str = ""


class _Layout(NamedTuple):
    """The centre of each box by position, with y running down, and the height of the whole."""

    centres: dict[int, tuple[float, float]]
    height: float


def is_large(sketches: Sequence[Sketch]) -> bool:
    """Whether the trees need `placed_graph`, being too large for Graphviz to lay out."""
    return sum(len(sketch.boxes) for sketch in sketches) > MOST_LAID_OUT


def add_sketch(graph: graphviz.Digraph, sketch: Sketch) -> None:
    """Add a tree's nodes and edges, for Graphviz to lay out."""
    for at, box in sketch.boxes.items():
        graph.node(f"{sketch.prefix}{at}", f"<{box.label}>", **box.style)
        if at > 0:
            graph.edge(*_edge_into(sketch, at), f"< {box.outcome} >", **box.edge_style)


def add_framed_sketch(graph: graphviz.Digraph, sketch: Sketch, name: str) -> None:
    """Add a tree in a frame that bears its title. ``name`` tells the frame from others."""
    with graph.subgraph(name=f"cluster_{name}") as frame:
        frame.attr(label=f"<{sketch.title}>", labelloc="t", color=PALE, style="rounded")
        add_sketch(frame, sketch)


def placed_graph(sketches: Sequence[Sketch], caption: list[str]) -> graphviz.Digraph:
    """A graph of the trees one under another, with every node already in its place."""
    graph = new_graph(caption, **PLACED)
    top = 0.0
    for sketch in sketches:
        # These edges have no room for words, so each outcome stands in the node that it leads to.
        labels = {
            at: stack([small(box.outcome), box.label]) if at > 0 else box.label
            for at, box in sketch.boxes.items()
        }
        layout = _lay_out(sketch.tree, labels)
        if sketch.title:
            root_x, _ = layout.centres[0]
            above_root = f"{root_x:.0f},{-top + _GAP / 2:.0f}"
            graph.node(f"{sketch.prefix}title", f"<{sketch.title}>", shape="plain", pos=above_root)
        for at, box in sketch.boxes.items():
            x, y = layout.centres[at]
            pos = f"{x:.0f},{-top - y:.0f}"  # Graphviz's y runs up.
            graph.node(f"{sketch.prefix}{at}", f"<{labels[at]}>", pos=pos, **box.style)
            if at > 0:
                graph.edge(*_edge_into(sketch, at), tailport="s", headport="n", **box.edge_style)
        top += layout.height + 2 * _GAP
    return graph


def _edge_into(sketch: Sketch, at: int) -> tuple[str, str]:
    """The names of a node's parent and of the node."""
    return f"{sketch.prefix}{sketch.tree.parent[at]}", f"{sketch.prefix}{at}"


def _box_size(label: str) -> tuple[int, int]:
    """The width and height that a label needs, in points, with a gap around it."""
    rows_of_markup = re.split("<br/>|</tr>", label)
    rows_without_tags = [re.sub("<[^>]*>", "", row) for row in rows_of_markup]
    rows = [html.unescape(row) for row in rows_without_tags]
    lengths = [_length_in_letters(row) for row in rows if row]
    width = _LETTER_WIDTH * max([9, *lengths]) + _GAP
    height = _LINE_HEIGHT * (len(lengths) + 2) + _GAP
    return width, height


def _length_in_letters(row: str) -> int:
    """The length of a text in which East Asian characters, being wide, count twice."""
    return sum(2 if letter > "\u2e7f" else 1 for letter in row)


def _lay_out(tree: Tree, labels: dict[int, str]) -> _Layout:
    """Place the labelled nodes, each in the middle of a vertical strip that holds its branch."""
    parent = tree.parent.tolist()
    depth = tree.node_depth.tolist()

    # From the leaves up: a strip is as wide as its children's strips, or as its box if wider.
    strip_width = {}
    children_width = dict.fromkeys(labels, 0)
    level_height = np.zeros(max(depth[at] for at in labels) + 1)
    for at in reversed(labels):
        width, height = _box_size(labels[at])
        strip_width[at] = max(width, children_width[at])
        level_height[depth[at]] = max(level_height[depth[at]], height)
        if at > 0:
            children_width[parent[at]] += strip_width[at]
    level_middle = np.cumsum(level_height) - level_height / 2

    # From the root down: each node hands out its strip to its children, from the left.
    centres = {}
    next_child_left = {-1: 0.0}  # The root's parent is −1.
    for at in labels:
        left = next_child_left[parent[at]]
        next_child_left[parent[at]] += strip_width[at]
        next_child_left[at] = left + (strip_width[at] - children_width[at]) / 2
        centres[at] = left + strip_width[at] / 2, float(level_middle[depth[at]])
    return _Layout(centres, float(level_height.sum()))
