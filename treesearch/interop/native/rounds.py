"""An ensemble as boosting libraries want it: rounds of one-number trees, and no base."""

from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from treesearch.core.values import Floats, Ints
from treesearch.tree.ensemble import TreeEnsemble
from treesearch.tree.members import TreeArrays, with_trees
from treesearch.tree.tree import Tree


class Term(NamedTuple):
    """A tree's tests, with one number at each node."""

    tree: Tree
    values: Floats


def lone_leaf(ensemble: TreeEnsemble) -> Tree:
    leaf = TreeArrays([1], [-1], [np.nan], [-1], [1.0], [0.0], output=0)
    return with_trees(ensemble, [leaf], ensemble.base).trees[0]


def rounds_of(ensemble: TreeEnsemble, scale: float = 1.0) -> list[list[Term | None]]:
    """Each round's term for each output, if it has one. The first round is whole.

    A tree of vectors is repeated for each output. The base is added to the first round, where it
    needs no link undone. All values are divided by ``scale``.
    """
    terms: list[list[Term]] = [[] for _ in ensemble.base]
    for tree, output in zip(ensemble.trees, ensemble.outputs, strict=True):
        for column, values in enumerate(tree.values.T):
            if values[tree.is_leaf].any():
                terms[output or column].append(Term(tree, values / scale))
    for own, base in zip(terms, ensemble.base / scale, strict=True):
        first = own[0] if own else Term(lone_leaf(ensemble), np.zeros(1))
        own[:1] = [Term(first.tree, first.values + base)]
    return [list(own) for own in zip_longest(*terms)]


def whole_rounds(ensemble: TreeEnsemble, scale: float = 1.0) -> list[list[Term]]:
    """With a leaf of 0 wherever an output has no term."""
    nothing = Term(lone_leaf(ensemble), np.zeros(1))
    return [[term or nothing for term in own] for own in rounds_of(ensemble, scale)]


def children_of(tree: Tree) -> tuple[Ints, Ints]:
    """The first and the second child of each node, or −1."""
    first = np.minimum(np.arange(tree.n_nodes) + 1, tree.n_nodes - 1)
    return np.where(tree.is_leaf, -1, first), np.where(tree.is_leaf, -1, tree.end[first])


def gains_of(term: Term) -> Floats:
    """The variance that each split makes, from which libraries work out importances."""
    above = term.tree.parent[1:]
    moved = term.tree.n[1:] * (term.values[1:] - term.values[above]) ** 2
    return np.bincount(above, moved, term.tree.n_nodes).astype(np.float64)


def bit_words(codes: Ints, count: int = 0) -> Ints:
    """A set as 32-bit words, of which there are at least ``count``."""
    words = np.zeros(max(count, int(codes.max(initial=0)) // 32 + 1), np.int64)
    np.bitwise_or.at(words, codes // 32, 1 << (codes % 32))
    return words
