"""How the Graphviz pictures of searches show states, moves and their legend."""

from collections.abc import Iterable
from typing import Any

import graphviz

from treesearch.tree.tree import Tree
from treesearch.tree.wording import leaves
from treesearch.view.captions import figure, wrapped
from treesearch.view.colours import GREY, HALO, INK
from treesearch.view.drawing import key, lines, new_graph, small, stack, swatch, text
from treesearch.view.miniature import miniature
from treesearch.view.trees import class_key

CHOSEN = {"peripheries": "2", "color": INK}
CHANGED = (swatch(HALO, 14), "changed")
_SIGNS = {"solid": swatch(GREY, 24, 1), "dashed": "– – –", "dotted": "· · · ·"}


def likeness(state: Any, before: Any = None) -> str:
    """A tree's miniature, which marks what has changed, or any other state's own words."""
    return miniature(state, before) if isinstance(state, Tree) else lines(wrapped(str(state), 40))


def state_label(
    state: Any, value: float | None, notes: Iterable[str] = (), before: Any = None
) -> str:
    parts = [likeness(state, before)]
    if isinstance(state, Tree):
        parts.append(small(leaves(state.n_leaves)))
    if value is not None:
        parts.append(f"f = {figure(value)}")
    return f"<{stack([*parts, *notes])}>"


def line_of(operator: str, rewrites: bool) -> str:
    """Only a move that rewrites is dotted."""
    return "dotted" if rewrites else "solid" if operator in ("prune", "add") else "dashed"


def operator_key(operators: Iterable[tuple[str, bool]]) -> list[tuple[str, str]]:
    """The legend's entries for pairs of an operator's name and whether it rewrites."""
    return [
        (_SIGNS[line_of(name, rewrites)], text(name) + " (rewrites)" * rewrites)
        for name, rewrites in dict.fromkeys(operators)
    ]


def canvas(
    start: Any, groups: list[list[tuple[str, str]]], notes: list[str], **attributes: str
) -> graphviz.Digraph:
    """A graph that runs from left to right, over its legend and notes."""
    groups = [*groups, class_key(start) if isinstance(start, Tree) else []]
    legend = [table for group in groups for table in key(group)]
    layout = {"rankdir": "LR", "ranksep": "0.4", "nodesep": "0.2"}
    return new_graph([*legend, *notes], **(layout | attributes))
