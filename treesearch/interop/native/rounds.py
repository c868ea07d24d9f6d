"""An ensemble as boosting libraries want it: rounds of trees that each give one number."""

from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from treesearch.core.values import Floats, Ints
from treesearch.ensemble.ensemble import TreeEnsemble
from treesearch.ensemble.members import TreeArrays, with_trees
from treesearch.tree.tree import Tree


class Term(NamedTuple):
    """A tree's tests, with one number at each node."""

    tree: Tree
    values: Floats


def lone_leaf(ensemble: TreeEnsemble) -> Tree:
    """Return a tree of one leaf that adds nothing, with the ensemble's features."""
    leaf = TreeArrays(
        end=[1],
        feature=[-1],
        threshold=[np.nan],
        unknown=[-1],
        weights=[1.0],
        values=[0.0],
        output=0,
    )
    return with_trees(ensemble, [leaf], ensemble.base).trees[0]


def rounds_of(
    ensemble: TreeEnsemble, scale: float = 1.0, library_base: float = 0.0
) -> list[list[Term | None]]:
    """Return the rounds, each with a term or None for every output. The first has no None.

    A tree of vectors is repeated for each output. The ensemble's base is added to the first round,
    since a library's own base may be stored after the link, which would have to be undone.

    Args:
        ensemble: The model.
        scale: What the library multiplies its scores by. All values are divided by it.
        library_base: The score that the library starts from, which the first round takes off.
    """
    by_output: list[list[Term]] = [[] for _ in ensemble.base]
    for tree, output in zip(ensemble.trees, ensemble.outputs, strict=True):
        for column, values in enumerate(tree.values.T):
            if values[tree.is_leaf].any():
                by_output[column if output is None else output].append(Term(tree, values / scale))
    for terms, base in zip(by_output, ensemble.base / scale - library_base, strict=True):
        if not terms:
            terms.append(Term(lone_leaf(ensemble), np.zeros(1)))
        terms[0] = Term(terms[0].tree, terms[0].values + base)
    return [list(terms) for terms in zip_longest(*by_output)]


def whole_rounds(ensemble: TreeEnsemble, scale: float = 1.0) -> list[list[Term]]:
    """As `rounds_of`, with a leaf of 0 wherever an output has no term."""
    nothing = Term(lone_leaf(ensemble), np.zeros(1))
    return [[term or nothing for term in terms] for terms in rounds_of(ensemble, scale)]


def children_of(tree: Tree) -> tuple[Ints, Ints]:
    """Return the first and the second child of each node, or −1."""
    # The first child is the next node. The last node, a leaf, is only kept in range.
    first = np.minimum(np.arange(tree.n_nodes) + 1, tree.n_nodes - 1)
    second = tree.end[first]
    return np.where(tree.is_leaf, -1, first), np.where(tree.is_leaf, -1, second)


def gains_of(term: Term) -> Floats:
    """Return the variance that each split makes, from which libraries work out importances."""
    parents = term.tree.parent[1:]
    steps = term.values[1:] - term.values[parents]
    variances = term.tree.n[1:] * steps**2
    return np.bincount(parents, variances, term.tree.n_nodes).astype(np.float64)


def bit_words(codes: Ints, min_words: int = 0) -> Ints:
    """Return a set of codes as the bits of 32-bit words."""
    n_words = max(min_words, int(codes.max(initial=0)) // 32 + 1)
    words = np.zeros(n_words, np.int64)
    np.bitwise_or.at(words, codes // 32, 1 << (codes % 32))
    return words
