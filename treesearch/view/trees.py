"""Pictures of trees, alone or before and after pruning."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import zip_longest

import numpy as np
from attrs import evolve

from treesearch.core.errors import DataError, LimitError, check_number, check_whole
from treesearch.ensemble.ensemble import TreeEnsemble
from treesearch.tree import wording
from treesearch.tree.tree import Tree, check_tree
from treesearch.view.captions import branch_words, split_words, wrapped
from treesearch.view.colours import (
    BLUE,
    COLOURED_CLASSES,
    GREEN,
    GREY,
    INK,
    PALE,
    RED,
    class_colour,
    shade,
)
from treesearch.view.drawing import (
    Drawing,
    key,
    lines,
    new_graph,
    small,
    stack,
    strip,
    swatch,
    text,
)
from treesearch.view.ensembles import draw_ensemble
from treesearch.view.limits import MAX_DRAWN_NODES
from treesearch.view.tree_layout import (
    Box,
    Sketch,
    add_framed_sketch,
    add_sketch,
    is_large,
    placed_graph,
)

_MARKS = {
    "cut": {"color": RED, "penwidth": "2.5"},
    "grafted": {"color": BLUE, "penwidth": "2.5"},
    "new": {"color": GREEN, "penwidth": "2.5"},
    "removed": {"color": PALE, "style": "rounded,dashed"},
}
"""The style of a node, by what pruning did to it."""
_BAR_WIDTH, _SHORT_BAR_WIDTH, _BAR_HEIGHT = 72, 30, 7
_MOST_TIPS_ACROSS = 10
"""The most leaves, or other nodes drawn without children, that fit across a page as boxes."""


def class_key(tree: Tree) -> list[tuple[str, str]]:
    """The legend's entries for class colours."""
    classes = tree.schema.classes or ()
    names = [
        f"class {label}" if tree.schema.numbered else label for label in classes[:COLOURED_CLASSES]
    ]
    if len(classes) > COLOURED_CLASSES:
        names.append("other classes")
    return [(swatch(class_colour(position)), text(name)) for position, name in enumerate(names)]


def _probability_bar(tree: Tree, at: int, length: int = _BAR_WIDTH) -> str:
    """Markup for a bar that is divided among the classes as a node's probabilities are."""
    # Rounding the boundaries, and not the widths, keeps every bar equally long.
    boundaries = np.round(np.append(0, np.cumsum(tree.values[at])) * length).astype(int)
    widths = np.diff(boundaries).tolist()
    blocks = [(class_colour(position), width) for position, width in enumerate(widths) if width]
    return strip(blocks or [(PALE, length)], _BAR_HEIGHT)


def _label(tree: Tree, at: int, mark: str | None, n_hidden: int) -> str:
    """Markup for a node, under which ``n_hidden`` others are too deep to be drawn."""
    if tree.is_leaf[at]:
        title = f"<b>{text(wording.prediction(tree, at))}</b>"
    else:
        title = lines(wrapped(wording.test_name(tree, at), 40))
    colour = GREY if mark == "removed" else INK
    parts = [f'<font color="{colour}">{title}</font>']
    if not tree.schema.is_regression:
        parts.append(_probability_bar(tree, at))
    parts.append(small(f"#{tree.ids[at]}: {text(wording.support(tree, at))}"))
    if mark in ("cut", "grafted", "new"):
        parts.append(small(f"<b>{mark}</b>", _MARKS[mark]["color"]))
    if n_hidden:
        parts.append(small(f"{n_hidden:,} more nodes below"))
    return stack(parts)


def _sketch(
    tree: Tree, prefix: str, marks: Mapping[int, str], max_depth: int | None, title: str = ""
) -> Sketch:
    """A tree's boxes down to a depth. ``marks`` gives a key of `_MARKS` for some nodes' ids."""
    boxes = {}
    outcomes = {0: ""}
    for at in _drawn_positions(tree, max_depth):
        if tree.node_depth[at] == max_depth:
            n_hidden = int(tree.end[at] - at - 1)
        else:
            n_hidden = 0
            for branch, child in enumerate(tree.children_at(at).tolist()):
                outcomes[child] = lines(wrapped(branch_words(tree, at, branch)))
        mark = marks.get(int(tree.ids[at]))
        style = {} if mark is None else _MARKS[mark]
        edge_style = {"style": "dashed", "color": PALE} if mark == "removed" else {}
        boxes[at] = Box(_label(tree, at, mark, n_hidden), style, outcomes[at], edge_style)
    return Sketch(tree, prefix, boxes, title)


def _drawn_positions(tree: Tree, max_depth: int | None) -> list[int]:
    """The positions of the nodes down to a depth. Too many for a picture are refused."""
    check_tree(tree)
    if max_depth is not None:
        check_whole("max_depth", max_depth, 0)
    last_depth = tree.depth if max_depth is None else max_depth
    shown = np.flatnonzero(tree.node_depth <= last_depth)
    if len(shown) > MAX_DRAWN_NODES:
        raise LimitError(
            f"the picture would have {len(shown):,} nodes, past the limit of {MAX_DRAWN_NODES:,}; "
            "prune the tree further, or draw its top with max_depth= (--draw-depth)"
        )
    return [int(at) for at in shown]


def draw_tree(
    tree: Tree | TreeEnsemble,
    *,
    max_depth: int | None = None,
    max_trees: int = 12,
    shares: Mapping[int, float] | None = None,
) -> Drawing:
    """A tree with each node's id, weight and class mix, or an ensemble with its scores.

    Args:
        tree: A `Tree` or a `TreeEnsemble`.
        max_depth: Nothing deeper is drawn.
        max_trees: How many of an ensemble's trees are drawn, from the first.
        shares: What `NearBest.shares` gives. Each split is shaded by the share of near-best
            prunings that keep it. The tree may be the full one, or any of its prunings.
    """
    if isinstance(tree, TreeEnsemble):
        if shares is not None:
            raise DataError("shares= shades the splits of one tree; leave it out for an ensemble")
        return draw_ensemble(tree, max_depth, max_trees)
    sketch = _sketch(tree, "n", {}, max_depth)
    caption = key(class_key(tree))
    if shares is not None:
        sketch = _shaded(sketch, shares)
        caption.append(small("The darker a split, the more of the near-best prunings keep it."))
    if is_large([sketch]):
        return Drawing(placed_graph([sketch], caption).source)
    graph = new_graph(caption, ordering="out", ranksep="0.3")
    add_sketch(graph, sketch)
    return Drawing(graph.source)


def _shaded(sketch: Sketch, shares: Mapping[int, float]) -> Sketch:
    """The sketch with each split filled by its share, which its label gives too."""
    boxes = dict(sketch.boxes)
    for at, box in sketch.boxes.items():
        if sketch.tree.is_leaf[at]:
            continue
        node = int(sketch.tree.ids[at])
        if node not in shares:
            raise DataError(f"shares has nothing for split {node}; take them from this tree")
        share = shares[node]
        check_number(f"the share of split {node}", share, 0, 1)
        label = stack([box.label, small(f"<b>kept by {_percent(share)}</b>", INK)])
        boxes[at] = evolve(box, label=label, style={"fillcolor": shade(share)})
    return evolve(sketch, boxes=boxes)


def _percent(share: float) -> str:
    """A share in whole percents, where 0% means none and 100% means all."""
    if 0 < share < 0.01:
        return "under 1%"
    return "over 99%" if 0.99 < share < 1 else f"{share:.0%}"


def draw_pruning(before: Tree, after: Tree, *, max_depth: int | None = None) -> Drawing:
    """A tree beside what a method made of it, with the cut, grafted and new nodes marked.

    Trees that would be too wide for a page are drawn as outlines, with a line for each node.

    Args:
        before: The full tree.
        after: What a method made of it.
        max_depth: Nothing deeper is drawn.
    """
    for tree in (before, after):
        _drawn_positions(tree, max_depth)  # Refuses what cannot be drawn, before any work.
    marks = _pruning_marks(before, after)
    sketches = [
        _sketch(tree, name, marks, max_depth, f"<b>{name}</b>: {wording.leaves(tree.n_leaves)}")
        for name, tree in (("Before", before), ("After", after))
    ]
    legend = key(class_key(before))
    caption = [*legend, small("Dashed nodes are removed.")]
    if is_large(sketches):
        return Drawing(placed_graph(sketches, caption).source)
    if sum(map(_count_tips, sketches)) > _MOST_TIPS_ACROSS:
        graph = new_graph([*legend, small("Nodes that are struck out are removed.")])
        graph.node("outlines", f"<{_outlines(sketches, marks)}>", shape="plain", style="")
        return Drawing(graph.source)
    graph = new_graph(caption, ordering="out", ranksep="0.3")
    for sketch in sketches:
        add_framed_sketch(graph, sketch, sketch.prefix)
    return Drawing(graph.source)


def _count_tips(sketch: Sketch) -> int:
    """How many of the nodes that are drawn have none drawn below them."""
    parents = sketch.tree.parent[list(sketch.boxes)].tolist()
    return len(sketch.boxes.keys() - parents)


def _outlines(sketches: list[Sketch], marks: Mapping[int, str]) -> str:
    """Markup for trees side by side, each as indented lines under its title."""
    columns = [_outline_cells(sketch, marks) for sketch in sketches]
    gap = '<td width="16"></td>'
    rows = zip_longest(*columns, fillvalue='<td colspan="2"></td>')
    body = "".join(f"<tr>{gap.join(cells)}</tr>" for cells in rows)
    return f'<table border="0" cellspacing="0" cellpadding="1">{body}</table>'


def _outline_cells(sketch: Sketch, marks: Mapping[int, str]) -> list[str]:
    """For each line of one outline, markup for its two cells: a bar, and words."""
    tree = sketch.tree
    cells = [f'<td colspan="2" align="left">{sketch.title}</td>']
    for at in sketch.boxes:
        bar = " " if tree.schema.is_regression else _probability_bar(tree, at, _SHORT_BAR_WIDTH)
        indent = small(" " + "|  " * int(tree.node_depth[at]), PALE)
        words = _outline_words(sketch, at, marks.get(int(tree.ids[at])))
        cells.append(f'<td>{bar}</td><td align="left">{indent}{words}</td>')
    return cells


def _outline_words(sketch: Sketch, at: int, mark: str | None) -> str:
    """Markup for a node's line: the condition that leads to it, and what it holds."""
    tree = sketch.tree
    words = text(_condition(tree, at))
    if tree.is_leaf[at]:
        words += f": <b>{text(wording.prediction(tree, at))}</b>"
    details = f"#{tree.ids[at]}: {wording.support(tree, at)}"
    first_child = at + 1
    if not tree.is_leaf[at] and first_child not in sketch.boxes:
        details += f", {tree.end[at] - at - 1:,} more nodes below"
    if mark == "removed":
        return small(f"<s>{words}</s>  {text(details)}")
    line = small(f"{words}  ", INK) + small(f"{text(details)}  ")
    return line if mark is None else line + small(f"<b>{mark}</b>", _MARKS[mark]["color"])


def _condition(tree: Tree, at: int) -> str:
    """What a row must satisfy to go from a node's parent to the node."""
    if at == 0:
        return "all rows"
    parent = int(tree.parent[at])
    return split_words(tree, parent, tree.children_at(parent).tolist().index(at))


def _pruning_marks(before: Tree, after: Tree) -> dict[int, str]:
    """What became of each node that changed, by id, as a key of `_MARKS`."""
    old_parents = _parent_ids(before)
    new_parents = _parent_ids(after)
    removed = old_parents.keys() - new_parents.keys()
    added = new_parents.keys() - old_parents.keys()
    # A method gives its new nodes fresh ids, so an older id shows that the trees are swapped.
    if any(node < before.unused_id for node in added):
        raise DataError("the second tree has nodes that the first lacks; give the full tree first")
    moved = [node for node, parent in new_parents.items() if parent != old_parents.get(node)]
    kept_splits = after.internal_nodes & old_parents.keys()
    retested = [node for node in kept_splits if after.test(node) != before.test(node)]

    # Where several marks apply, the last one holds.
    marks = dict.fromkeys(removed, "removed")
    marks |= dict.fromkeys(after.leaf_nodes - before.leaf_nodes, "cut")
    marks |= dict.fromkeys(moved, "grafted")
    marks |= dict.fromkeys([*added, *retested], "new")
    return marks


def _parent_ids(tree: Tree) -> dict[int, int | None]:
    """The id of each node's parent, by the node's id. The root has None."""
    parents = [None, *tree.ids[tree.parent[1:]].tolist()]
    return dict(zip(tree.ids.tolist(), parents, strict=True))
