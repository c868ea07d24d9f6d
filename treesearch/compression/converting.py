"""Between an ensemble and the state of a search."""

import numpy as np

from treesearch.compression.objective import Objective
from treesearch.compression.operators import weakest_twigs
from treesearch.compression.ordering import ordered_values
from treesearch.compression.problem import Problem
from treesearch.compression.routing import MOST_CELLS
from treesearch.compression.state import TreeSum, without_trees
from treesearch.core.errors import MethodError
from treesearch.core.values import Array, Floats
from treesearch.ensemble.ensemble import TreeEnsemble
from treesearch.ensemble.members import TreeArrays, arrays_of, with_trees


def ensemble_of(state: TreeSum, problem: Problem, weights: Floats) -> TreeEnsemble:
    """A state as a model. ``weights`` are those of the training rows that end at each node."""
    weights = state.branch_sums(weights[:, None])
    # A split shows the mean of its leaves. The 1e-9 gives it one even if no real row reaches them.
    at_leaves = (weights + 1e-9) * (state.feature < 0)[:, None]
    means = state.branch_sums(at_leaves * state.values) / state.branch_sums(at_leaves)
    values = means * problem.unit
    if problem.allowed.is_monotone and state.n_nodes:  # Rounding must not part equal leaves.
        signs = problem.allowed.node_signs(state)
        values = ordered_values(state, signs, np.ones(signs.shape), values)
    base = state.base * problem.unit + problem.centre
    has_vectors = state.width > 1 or problem.large.is_forest
    trees = []
    for low, high in zip(state.bounds[:-1].tolist(), state.bounds[1:].tolist(), strict=True):
        at = slice(low, high)
        tests = state.end[at] - low, state.feature[at], state.threshold[at], state.unknown[at]
        output = None if has_vectors else int(state.output[low])
        subsets = state.subsets[at].tolist()
        trees.append(TreeArrays(*tests, weights[at, 0], values[at], subsets, output))
    if not trees:
        trees = [_leaf_of_zeros(problem, state.width, None if has_vectors else 0)]
    if problem.large.is_forest and problem.train.schema.is_regression:
        return _summing_exactly(problem.large.shell, trees, base)
    return with_trees(problem.large.shell, trees, base)


def _leaf_of_zeros(problem: Problem, width: int, output: int | None) -> TreeArrays:
    """A tree of one leaf, which all the training rows reach and which adds nothing."""
    total = [problem.train.weights.sum()]
    return TreeArrays([1], [-1], [np.nan], [0], total, np.zeros((1, width)), None, output)


def _summing_exactly(shell: TreeEnsemble, trees: list[TreeArrays], base: Floats) -> TreeEnsemble:
    """The model with values that add up without rounding, being multiples of one power of two.

    A native forest takes a mean in place of the sum, and so gives the same result to the last bit.
    """
    largest_sum = np.abs(base).max() + sum(np.abs(tree.values).max() for tree in trees)
    _, exponent = np.frexp(largest_sum * len(trees))
    grid = 2.0 ** (exponent - 52)  # A float64 has 52 bits after its first.
    rounded = (tree._replace(values=np.round(tree.values / grid) * grid) for tree in trees)
    return with_trees(shell, rounded, np.round(base / grid) * grid)


def start_of(problem: Problem, objective: Objective, nodes: int) -> TreeSum:
    """The large model's trees, cut to about this many nodes; or no trees."""
    large = problem.large
    if not nodes:
        return without_trees(problem.scores_for_mean(objective.mean), large.width)
    if large.whole is None:
        raise MethodError("this model has no trees to start from; use start=0")
    return _own_trees(problem, nodes)


def _own_trees(problem: Problem, nodes: int) -> TreeSum:
    """The large model's trees, cut by their own statistics, since routing rows could take long."""
    large = problem.large
    whole = large.whole
    assert whole is not None
    members = [arrays_of(*pair) for pair in zip(whole.trees, whole.outputs, strict=True)]
    scale = 1 / problem.unit
    if large.is_forest:  # Its trees are alike, and a few deep ones beat many stubs.
        count = round(min((nodes / 2) ** (1 / 2), 2.2 * nodes ** (1 / 3)))
        members = members[: max(count, 1)]
        scale *= len(whole.trees) / len(members)
    if not members:
        return without_trees((whole.base - problem.centre) / problem.unit, large.width)
    starts = np.cumsum([0, *(tree.n_nodes for tree in whole.trees[: len(members)])])

    def joined(name: str) -> Array:
        return np.concatenate([member._asdict()[name] for member in members])

    above = np.concatenate([tree.parent for tree in whole.trees[: len(members)]])
    parent = np.where(above < 0, -1, above + np.repeat(starts[:-1], np.diff(starts)))
    output = np.repeat([member.output or 0 for member in members], np.diff(starts))
    values = joined("values") * scale
    base = (whole.base - problem.centre) / problem.unit
    # In a state a root's value is 0, so the roots' values move to the base.
    np.add.at(base, output[starts[:-1], None] + np.arange(values.shape[1]), values[starts[:-1]])
    steps = np.where(parent[:, None] < 0, 0.0, values - values[parent])
    if whole.link != large.shell.link:  # From probabilities to logits, roughly.
        n_outputs = len(large.shell.base)
        steps = 4 * steps[:, -n_outputs:]  # The slope of the logit at one half is 4.
        base = np.log(base + 1e-3)
        if n_outputs == 1 and len(base) == 2:
            base = base[1:] - base[0]
    subsets = np.full(len(parent), None)
    for at, subset in enumerate(subset for member in members for subset in member.subsets or ()):
        subsets[at] = subset
    state = TreeSum(
        base=base,
        steps=steps,
        output=output,
        parent=parent,
        feature=joined("feature"),
        threshold=joined("threshold"),
        subsets=subsets,
        unknown=joined("unknown"),
        ids=np.arange(len(parent)),
        unused_id=len(parent),
    )
    # A split is worth its children's weighted squared steps. Bin 0 takes the roots, and is dropped.
    squared_steps = joined("weights") * (steps**2).sum(axis=1)
    worth = np.bincount(parent + 1, squared_steps, len(parent) + 1)[1:].astype(np.float64)
    return _cut_to_size(state, worth, nodes, most_trees=MOST_CELLS // len(problem.taught))


def _cut_to_size(state: TreeSum, worth: Floats, nodes: int, most_trees: int) -> TreeSum:
    """The state within so many nodes and trees, without the splits and trees of least worth."""
    weakest = weakest_twigs(state, worth, state.n_nodes - nodes) & (state.n_nodes > nodes)
    surplus_trees = np.argsort(-np.bincount(state.tree, worth))[most_trees:]
    is_leaf = state.feature < 0  # Marking the leaves moves any one-leaf tree into the base.
    return state.cut(weakest | np.isin(state.tree, surplus_trees) | is_leaf)
