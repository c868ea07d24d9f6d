"""The part of a page's data that only a search over trees has."""

from typing import NamedTuple

import numpy as np
from attrs import evolve, frozen

from treesearch.core.display import printable
from treesearch.metrics.decisions import Decision
from treesearch.tree.tree import Tree
from treesearch.view.colours import class_colour
from treesearch.view.explorer.branches import (
    BranchEdit,
    BranchList,
    HashedTree,
    TreeSettings,
    settings_of,
)
from treesearch.view.explorer.literals import schema_literal, settings_literal
from treesearch.view.explorer.rows import packed_rows, rows_that_fit
from treesearch.view.explorer.thinning import thinned
from treesearch.view.limits import MAX_PAGE_COUNTS, MAX_PAGE_DEPTH, MAX_PAGE_NODES
from treesearch.view.scoring import TreeScorer
from treesearch.view.search_set import SearchSet
from treesearch.view.trails import Trail


@frozen(eq=False)
class PackedTrees:
    """Some searches' trees, ready for a page.

    Attributes:
        searches: The searches, with only the stops and the rows that the page has room for.
        data: Their trees and rows, as model.js reads them.
        notes: What was left out.
    """

    searches: SearchSet
    data: dict[str, object]
    notes: list[str]


class _StopTree(NamedTuple):
    """A stop's tree: the edits to that of its parent, its settings' number, and its next id."""

    edits: list[BranchEdit]
    settings: int
    unused_id: int


def packed_trees(searches: SearchSet, with_rows: bool) -> PackedTrees:
    """Pack the searches' trees and rows, leaving out what passes the page's limits."""
    assert searches.evidence is not None
    assert searches.scorer is not None
    start, scorer = searches.evidence.tree, searches.scorer
    rows = scorer.rows
    notes = []

    max_nodes = min(MAX_PAGE_NODES, MAX_PAGE_COUNTS // start.counts.shape[1])
    ends = [start, *(trail.stops[trail.end].tree for trail in searches.trails)]
    depth = min(_depth_within(tree, max_nodes) for tree in ends)
    if any(tree.depth > depth for tree in ends):
        notes.append(
            f"The tree is too large for a page, which holds its top {depth:,} levels of tests. "
            "Sizes and scores are those of the whole tree."
        )

    # Without rows, the page can score an edited tree only if each node carries its own error.
    node_scorer = None if with_rows and rows is not None else scorer
    trails = searches.trails
    packer = _TreePacker(start, depth, node_scorer)
    # Until the trees fit, start again with a quarter as many stops.
    while not packer.add_trails(trails, 2 * max_nodes):
        longest = max(len(trail.stops) for trail in trails)
        most_stops = max(2, longest // 4)
        trails = [thinned(trail, most_stops) for trail in searches.trails]
        packer = _TreePacker(start, depth, node_scorer)

    row_data = None
    if rows is not None and with_rows:
        features = sorted(packer.branches.tested_features)
        kept = rows_that_fit(rows, start, features)
        is_sample = len(kept) < len(rows)
        if is_sample:
            notes.append(f"Scores are on a random {len(kept):,} of the {len(rows):,} rows.")
            rows = rows.take(kept)
        scorer = evolve(scorer, rows=rows)
        row_data = packed_rows(rows, features, kept if is_sample else None)
    elif rows is not None and np.isnan(rows.X).any():
        notes.append("The page holds no rows, so edits by hand count missing values in fractions.")

    classes = (start if rows is None else rows).schema.classes
    n_colours = len(classes) if classes else 1
    data = {
        "nodes": packer.branches.nodes,
        "tests": packer.branches.tests,
        "root": packer.root,
        "settings": list(packer.settings.values()),
        "schema": schema_literal(start, None if with_rows else packer.branches.tested_features),
        "classes": classes and list(map(printable, classes)),
        "colours": [class_colour(at) for at in range(n_colours)],
        "rows": row_data,
        "stops": packer.stops,
    }
    return PackedTrees(evolve(searches, trails=trails, scorer=scorer), data, notes)


def _decision_entry(decision: Decision | None) -> dict[str, object] | None:
    if decision is None:
        return None
    return {"benefits": decision.benefits.tolist(), "order": decision.order.tolist()}


def _depth_within(tree: Tree, max_nodes: int) -> int:
    """The greatest depth, up to the page's limit, down to which ``max_nodes`` nodes suffice."""
    if tree.n_nodes <= max_nodes:
        return MAX_PAGE_DEPTH
    nodes_down_to = np.cumsum(np.bincount(tree.node_depth))
    depth = int(np.searchsorted(nodes_down_to, max_nodes, side="right")) - 1
    return min(depth, MAX_PAGE_DEPTH)


class _TreePacker:
    """One try at holding the trees of some trails.

    A page without rows gives a ``node_scorer``, so that each node can carry its own error.
    """

    def __init__(self, start: Tree, max_depth: int, node_scorer: TreeScorer | None) -> None:
        self.branches = BranchList(max_depth)
        self._node_scorer = node_scorer
        self._start = self._hashed(start)
        self.root = self.branches.add(self._start, 0)
        self.settings: dict[TreeSettings, dict[str, object]] = {}
        self._settings_number(start)  # The starting tree's settings get the number 0.
        self.stops: list[list[_StopTree]] = []

    def _hashed(self, tree: Tree) -> HashedTree:
        losses = None if self._node_scorer is None else self._node_scorer.node_errors(tree)
        return HashedTree(tree, self.branches.max_depth, losses)

    def _settings_number(self, tree: Tree) -> int:
        """The number of a tree's settings, which are listed now if they are new."""
        settings = settings_of(tree)
        if settings not in self.settings:
            self.settings[settings] = {
                "decision": _decision_entry(settings.decision),
                "hasValues": settings.has_values,
                "python": settings_literal(tree),
            }
        return list(self.settings).index(settings)

    def add_trails(self, trails: list[Trail], max_nodes: int) -> bool:
        """Add every stop's tree, and return whether all were added.

        It gives up once it holds more than ``max_nodes`` nodes, unless no trail can be thinned.
        """
        # Thinning always keeps the start, the picked stop and the last.
        can_thin = any(len(trail.stops) > 3 for trail in trails)
        for trail in trails:
            self.stops.append([])
            parent = self._start
            for at, stop in enumerate(trail.stops):
                if stop.parent != at - 1:
                    parent = self._hashed(trail.stops[stop.parent].tree)
                hashed = self._hashed(stop.tree)
                edits = self.branches.edits(parent, hashed)
                settings = self._settings_number(stop.tree)
                self.stops[-1].append(_StopTree(edits, settings, int(stop.tree.unused_id)))
                parent = hashed
                if can_thin and len(self.branches.nodes) > max_nodes:
                    return False
        return True
