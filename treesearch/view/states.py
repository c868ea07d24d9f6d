"""How the Graphviz pictures of searches show states, moves and their legend."""

from collections.abc import Iterable

import graphviz

from treesearch.tree.tree import Tree
from treesearch.tree.wording import leaves
from treesearch.view.captions import value_words, wrapped
from treesearch.view.colours import GREY, HALO, INK
from treesearch.view.drawing import key, lines, new_graph, small, stack, swatch, text
from treesearch.view.miniature import miniature, miniature_size
from treesearch.view.trails import MoveKind
from treesearch.view.trees import class_key

CHOSEN_STYLE = {"peripheries": "2", "color": INK}
"""The outline of a search's result, or of a space's optimum."""
HALO_ENTRY = (swatch(HALO, 14), "changed")
"""The legend's entry for the halo in a miniature."""
_LINE_SIGNS = {"solid": swatch(GREY, 24, 1), "dashed": "– – –", "dotted": "· · · ·"}


def state_picture(state: object, before: object = None) -> str:
    """Markup for a tree's miniature, which marks what has changed, or another state's text."""
    if not isinstance(state, Tree):
        return lines(wrapped(str(state), 40))
    return miniature(state, before if isinstance(before, Tree) else None)


def state_label(
    state: object,
    value: float | None,
    notes: Iterable[str] = (),
    before: object = None,
    heading: str = "",
) -> str:
    """A node's whole label: a heading, the state's picture, a tree's size, its f, and notes.

    ``value`` is the f. What has changed since the state ``before`` is marked in the picture.
    """
    parts = [heading] if heading else []
    parts.append(state_picture(state, before))
    if isinstance(state, Tree):
        parts.append(small(leaves(state.n_leaves)))
    if value is not None:
        parts.append(f"f = {value_words(value)}")
    return f"<{stack([*parts, *notes])}>"


def state_size(state: object) -> tuple[int, int]:
    """The width and height that a state's node needs, in points."""
    if isinstance(state, Tree):
        width, height = miniature_size(state)
        return max(width, 70) + 36, height + 76
    n_letters = len(str(state))
    # `state_picture` wraps the text at 40 letters, and lines that break at spaces hold fewer.
    n_line_breaks = n_letters // 32
    return 8 * min(n_letters, 40) + 50, 16 * n_line_breaks + 76


def line_style(kind: MoveKind) -> str:
    """The Graphviz style of a move's edge."""
    if kind.rewrites:
        return "dotted"
    return "solid" if kind.operator in ("prune", "add") else "dashed"


def line_entry(colour: str, name: str) -> tuple[str, str]:
    """The legend's entry for the lines of one colour."""
    return swatch(colour, 24, 3), text(name)


def move_entries(kinds: Iterable[MoveKind]) -> list[tuple[str, str]]:
    """The legend's entries for kinds of move, each once."""
    entries = []
    for kind in dict.fromkeys(kinds):
        meaning = text(kind.operator)
        if kind.rewrites:
            meaning += " (rewrites)"
        entries.append((_LINE_SIGNS[line_style(kind)], meaning))
    return entries


def new_search_graph(
    start: object, entries: list[tuple[str, str]], notes: list[str], **attributes: str
) -> graphviz.Digraph:
    """An empty graph that runs from left to right, above its legend and its notes.

    If the search's ``start`` is a tree, the legend also has the colours of its classes.
    """
    legend = key(entries)
    if isinstance(start, Tree):
        legend += key(class_key(start))
    layout = {"rankdir": "LR", "ranksep": "0.4", "nodesep": "0.2"}
    return new_graph([*legend, *notes], **(layout | attributes))
