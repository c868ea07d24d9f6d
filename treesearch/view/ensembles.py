"""A picture of an ensemble's first trees."""

import graphviz
import numpy as np

from treesearch.core.errors import LimitError, check_whole
from treesearch.core.values import Floats
from treesearch.ensemble.ensemble import TreeEnsemble
from treesearch.tree import wording
from treesearch.tree.split_tests import THRESHOLD
from treesearch.tree.tree import Tree
from treesearch.view.captions import branch_words, wrapped
from treesearch.view.colours import BLUE, RED
from treesearch.view.drawing import Drawing, lines, new_graph, small, stack, text
from treesearch.view.limits import MAX_DRAWN_NODES
from treesearch.view.tree_layout import Box, Sketch, add_framed_sketch, is_large, placed_graph

_TREES_IN_A_ROW = 3
_MOST_SCORES = 4
"""The most scores that are listed at a leaf."""


def draw_ensemble(ensemble: TreeEnsemble, max_depth: int | None, max_trees: int) -> Drawing:
    """An ensemble's first trees, with the scores at their leaves. See `draw_tree`."""
    check_whole("max_trees", max_trees, 1)
    if max_depth is not None:
        check_whole("max_depth", max_depth, 0)
    trees = ensemble.trees[:max_trees]
    depths = [tree.depth if max_depth is None else min(tree.depth, max_depth) for tree in trees]
    n_nodes = sum(
        np.count_nonzero(tree.node_depth <= depth)
        for tree, depth in zip(trees, depths, strict=True)
    )
    if n_nodes > MAX_DRAWN_NODES:
        raise LimitError(
            f"the picture would have {n_nodes:,} nodes, past the limit of {MAX_DRAWN_NODES:,}; "
            "draw less with max_depth= or max_trees="
        )

    names = _output_names(ensemble)
    caption = [
        f"Each row's leaves are added to the base, under the {ensemble.link} link.",
        small(f"Base: {', '.join(_score_lines(ensemble.base, names))}"),
        small(f"{len(trees):,} of {len(ensemble.trees):,} trees. Missing values take bold edges."),
    ]
    sketches = [_sketch(ensemble, number, depth, names) for number, depth in enumerate(depths)]
    if is_large(sketches):
        return Drawing(placed_graph(sketches, caption).source)
    return Drawing(_in_rows(sketches, depths, caption).source)


def _output_names(ensemble: TreeEnsemble) -> list[str]:
    """Markup that names each of the ensemble's scores. A regression's one score has no name."""
    classes = ensemble.schema.classes
    if not classes:
        return [""]
    names = [text(label if isinstance(label, str) else f"class {label}") for label in classes]
    return names[-len(ensemble.base) :]  # Two classes may share one score, which is the second's.


def _sketch(ensemble: TreeEnsemble, number: int, depth: int, names: list[str]) -> Sketch:
    """One tree down to a depth. If it adds to a single score, its title names that."""
    output = ensemble.outputs[number]
    if output is not None:
        names = [names[output]]
    title = f"<b>Tree {number}</b>"
    if len(names) == 1:
        if ensemble.schema.classes:
            title += f", for {names[0]}"
        names = [""]  # The leaves need not repeat the title.

    tree = ensemble.trees[number]
    is_strict = ensemble.source is not None and ensemble.source.library == "xgboost"
    boxes = {0: Box(_label(tree, 0, names, depth), {}, "", {})}
    for at in np.flatnonzero(tree.node_depth <= depth)[1:].tolist():
        parent = int(tree.parent[at])
        branch = tree.children_at(parent).tolist().index(at)
        outcome = lines(wrapped(_outcome(tree, parent, branch, is_strict)))
        edge_style = {"penwidth": "2.5" if tree.unknown[parent] == branch else "1"}
        boxes[at] = Box(_label(tree, at, names, depth), {}, outcome, edge_style)
    return Sketch(tree, f"t{number}n", boxes, title)


def _in_rows(sketches: list[Sketch], depths: list[int], caption: list[str]) -> graphviz.Digraph:
    """A graph of the trees in frames, a few to a row."""
    graph = new_graph(caption, ordering="out", ranksep="0.3", newrank="true")
    for number, sketch in enumerate(sketches):
        add_framed_sketch(graph, sketch, str(number))
        above = number - _TREES_IN_A_ROW
        if above >= 0:
            # An invisible edge from the root of the tree above pushes this tree down. The edge
            # is longer than any tree of that row is deep, so that the rows do not overlap.
            row_start = above - above % _TREES_IN_A_ROW
            length = max(depths[row_start : row_start + _TREES_IN_A_ROW]) + 1
            graph.edge(f"t{above}n0", f"t{number}n0", style="invis", minlen=str(length), weight="0")
    return graph


def _score_lines(values: Floats, names: list[str]) -> list[str]:
    """Markup for the few scores of largest magnitude, in the order of the classes."""
    largest = np.argsort(-np.abs(values), kind="stable")[:_MOST_SCORES]
    rows = []
    for output in sorted(largest.tolist()):
        colour = RED if values[output] < 0 else BLUE
        rows.append(f'{names[output]} <font color="{colour}">{values[output]:+.3g}</font>'.strip())
    if len(values) > _MOST_SCORES:
        rows.append(f"and {len(values) - _MOST_SCORES} more")
    return rows


def _label(tree: Tree, at: int, names: list[str], last_depth: int) -> str:
    """Markup for a node: a leaf's scores or a split's feature, and its weight."""
    weight = small(f"weight {wording.number(tree.n[at])}")
    if tree.is_leaf[at]:
        return stack([*_score_lines(tree.values[at], names), weight])
    parts = [text(wording.test_name(tree, at)), weight]
    if tree.node_depth[at] == last_depth:
        parts.append(small(f"{tree.end[at] - at - 1:,} more nodes below"))
    return stack(parts)


def _outcome(tree: Tree, at: int, branch: int, is_strict: bool) -> str:
    """The label of a branch, such as "≤ 2.5". ``is_strict`` is for a library that tests with <."""
    is_numeric = tree.kind[at] == THRESHOLD and not tree.schema.nominal[tree.feature[at]]
    if not is_numeric:
        return branch_words(tree, at, branch).removesuffix(" or missing")
    if is_strict:
        # XGBoost's "< 3" is held as "≤ 2.9999998", which would be rounded to a false "≤ 3".
        # The next float32 up is XGBoost's own bound.
        signs = "<≥"
        bound = float(np.nextafter(np.float32(tree.routes.cut[at]), np.float32(np.inf)))
    else:
        signs = "≤>"
        bound = float(tree.threshold[at])
    return f"{signs[branch]} {bound:.7g}"
