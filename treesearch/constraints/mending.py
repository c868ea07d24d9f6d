"""Making a tree keep some constraints, by cutting it and by adjusting its leaves' values."""

import heapq
from collections.abc import Callable, Sequence

import numpy as np

from treesearch.constraints.protocol import AdjustsValues, Constraint, KeepsTop, broken
from treesearch.constraints.splits import blocked_splits, pinned_splits
from treesearch.core.declarations import implements
from treesearch.core.errors import MethodError, name_of
from treesearch.core.values import Bools
from treesearch.data.dataset import Dataset
from treesearch.ensemble.ensemble import TreeEnsemble
from treesearch.tree.tree import Tree

_MOST_ROUNDS = 100


def of_shape(constraints: Sequence[Constraint]) -> list[Constraint]:
    """The constraints on a tree's shape: those that cannot be kept by adjusting leaves' values."""
    return [each for each in constraints if not implements(each, AdjustsValues)]


def adjusted(tree: Tree, constraints: Sequence[Constraint], rows: Dataset | None) -> Tree:
    """The tree with its values adjusted by each constraint that can, until they all agree."""
    adjusters = [each for each in constraints if implements(each, AdjustsValues)]
    for _ in range(_MOST_ROUNDS if len(adjusters) > 1 else 1):
        before = tree
        for adjuster in adjusters:
            tree = adjuster.adjusted(tree, rows)
        if tree is before:
            break
    return tree


def without_blocked_splits(
    tree: Tree, constraints: Sequence[Constraint], rows: Dataset | None
) -> Tree:
    """The tree, cut at each split that a constraint does not allow, unless that is pinned."""
    cuts = blocked_splits(tree, constraints, rows) & ~pinned_splits(tree, constraints)
    return tree.cut_at(cuts) if cuts.any() else tree


def cut_to_keep(tree: Tree, constraints: Sequence[Constraint], rows: Dataset | None) -> Tree:
    """The tree if it keeps the constraints on its shape, and else a large pruning that does.

    If there is none, it is the smallest that the pins allow.
    """
    shaping = of_shape(constraints)

    def keeps_them(pruning: Tree) -> bool:
        return not broken(pruning, shaping, rows)

    if keeps_them(tree):
        return tree
    tree = without_blocked_splits(tree, shaping, rows)
    if keeps_them(tree):
        return tree
    return _grown_back(tree, pinned_splits(tree, constraints), keeps_them)


def mended(tree: Tree, constraints: Sequence[Constraint], rows: Dataset | None) -> Tree:
    """The tree itself if it keeps the constraints, and else the nearest that was found to."""
    for _ in range(_MOST_ROUNDS):
        cut = cut_to_keep(tree, constraints, rows)
        tree = adjusted(cut, constraints, rows)
        # A user's constraint may read the values, so other values call for another look.
        if tree is cut or not broken(tree, of_shape(constraints), rows):
            break
    return tree


def _grown_back(tree: Tree, pinned: Bools, is_allowed: Callable[[Tree], bool]) -> Tree:
    """The pinned splits, and as many others as ``is_allowed`` lets back in.

    A split is tried once its parent is back, the most useful first.
    """
    impurity = tree.n * tree.impurity
    gains = impurity - np.bincount(tree.parent[1:], impurity[1:], tree.n_nodes)
    kept = pinned.copy()
    under_kept = np.append(True, kept[tree.parent[1:]])
    first_to_try = np.flatnonzero(under_kept & ~kept & ~tree.is_leaf).tolist()
    waiting = [(-gains[at], at) for at in first_to_try]
    heapq.heapify(waiting)
    while waiting:
        _, at = heapq.heappop(waiting)
        kept[at] = True
        with_split = tree.cut_at(~kept)
        kept[at] = is_allowed(with_split)
        if kept[at]:
            for child in tree.children_at(at).tolist():
                if not tree.is_leaf[child]:
                    heapq.heappush(waiting, (-gains[child], child))
    return tree.cut_at(~kept)


def check_kept(
    model: Tree | TreeEnsemble, constraints: Sequence[Constraint], rows: Dataset | None
) -> None:
    """Refuse a model that breaks a constraint though it was mended, by naming those that clash."""
    pins = [each for each in constraints if implements(each, KeepsTop)]
    for constraint in constraints:
        for sentence in broken(model, [constraint], rows):
            other_pins = [pin for pin in pins if pin is not constraint]
            if other_pins:
                raise MethodError(
                    f"{name_of(other_pins[0])} and {name_of(constraint)} contradict each other. "
                    f"{sentence} Loosen one of them, or leave it out."
                )
            raise MethodError(
                f"this method found no model that keeps {name_of(constraint)}. {sentence} "
                "Loosen the constraint, or leave it out."
            )
