"""The entries to pruning: `prune`, the f of one tree, and the whole space of a tree."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING

import numpy as np
from attrs import evolve
from numpy.typing import ArrayLike

from treesearch.constraints.protocol import Constraint
from treesearch.core.declarations import implements
from treesearch.core.driver import Watch
from treesearch.core.errors import MethodError, check_whole
from treesearch.core.limits import MAX_STATES
from treesearch.core.local import BottomUp
from treesearch.core.lookahead import every_move
from treesearch.core.progress import Report
from treesearch.core.threads import thread_count
from treesearch.core.trace import graph_of
from treesearch.core.values import Floats
from treesearch.data.dataset import Data, Dataset, conform
from treesearch.data.encoding import checked_weights
from treesearch.data.sampling import CrossValidation, Splitter, splits_of
from treesearch.fitting.evidence import Evidence, conformed
from treesearch.fitting.goal import Goal
from treesearch.metrics.decisions import ClassWeight
from treesearch.metrics.metric import MetricLike
from treesearch.pruning.costs import training_loss
from treesearch.pruning.evaluations import Evaluation, LeafCost
from treesearch.pruning.goals import AUTO, Means, approach_to, is_set, pursue
from treesearch.pruning.large_tables import affordable_threads
from treesearch.pruning.method import Method, check_task, title_of
from treesearch.pruning.operators import Operator, rewrites
from treesearch.pruning.running import Result, TreeSearcher
from treesearch.pruning.space import TreeSpace
from treesearch.tree.naming import named_after
from treesearch.tree.tree import Grower, Tree, check_tree

if TYPE_CHECKING:
    import networkx as nx


def prune(
    tree: Tree,
    method: str | Method = AUTO,
    *,
    train: Data | None = None,
    holdout: Data | None = None,
    metric: MetricLike | None = None,
    costs: ArrayLike | None = None,
    class_weight: ClassWeight | None = None,
    max_leaves: int | None = None,
    constraints: Sequence[Constraint] | None = None,
    groups: ArrayLike | None = None,
    grower: Grower | None = None,
    cv: CrossValidation | None = None,
    seed: int = 0,
    trace: bool = False,
    fast: bool = True,
    seconds: float | None = None,
    progress: bool | Report | None = None,
    n_jobs: int | None = None,
) -> Result:
    """Prune a tree by a method, or by a method's name.

    Args:
        tree: The tree, which is not changed.
        method: A `Method`, or the name of one in `methods`. "auto" means "ebp", or "ccp-cv" for
            regression. With a metric, costs, class weights or a size, it means
            `methods.for_metric`.
        train: The rows that the tree was grown from, for grafting and cross-validation.
        holdout: Validation rows, which it was not grown from, for methods that need them.
        metric: What to choose the tree by, and to set its labels for. See `metric`.
        costs: ``costs[true][given]``, in the order of the classes. They set the labels, and a
            method that counts errors weighs each class by what its errors cost.
        class_weight: Likewise, a weight for each class by its label, or "balanced".
        max_leaves: A larger result is cut to its best pruning of at most this size.
        constraints: What the result must meet, such as `Monotone` and `LeafSize`.
        groups: Each training row's group. Folds keep a group's rows together.
        grower: Grows the folds' trees, in place of the grower that the tree recorded.
        cv: A number of folds, a scikit-learn splitter, or (training rows, test rows) pairs.
        seed: The seed of the folds.
        trace: Record the search, refused moves too. The result is the same.
        fast: If False, search move by move on the generic path, which builds every state.
        seconds: A time limit for each search that has no kernel; it ends at its best tree so far.
        progress: True for a bar on stderr, or a function of (done, total or None).
        n_jobs: How many threads to use, or -1 for all cores. The result is the same.

    >>> import treesearch as ts
    >>> data = ts.datasets.load("iris")
    >>> prune(ts.grow(data), train=data, metric="auc", max_leaves=3).tree.n_leaves
    3
    """
    check_tree(tree)
    goal = Goal(
        metric=metric,
        costs=costs,
        class_weight=class_weight,
        max_leaves=max_leaves,
        constraints=constraints,
    )
    if groups is not None and train is None:
        raise MethodError("groups= names each training row's group, so it needs train=")
    if groups is not None or cv is not None or is_set(goal):
        tree = named_after(named_after(tree, train), holdout)
    if train is not None and (groups is not None or cv is not None):
        train, cv = _rows_and_splits(tree, train, groups, cv)

    means: Means = None
    if holdout is not None:
        means = "holdout"
    elif train is not None and callable(grower or tree.grower):
        means = "folds"
    method, class_factors = approach_to(goal, method, tree.schema, tree.counts[0], means)
    evidence = evidence_for(method, tree, train, holdout, grower=grower, seed=seed)
    n_threads = affordable_threads(method, evidence.train, thread_count(n_jobs))
    evidence = evolve(evidence, cv=cv, goal=goal, n_threads=n_threads)

    searcher = TreeSearcher(method, Watch(trace, seconds, progress), fast)
    relies_on_recorded_grower = grower is None and not any(map(rewrites, method.operators))
    if relies_on_recorded_grower:
        searcher = evolve(searcher, on_small_fold=cache(partial(_check_grower, evidence)))
    return pursue(searcher, evidence, class_factors)


def _check_grower(evidence: Evidence) -> None:
    """Refuse a recorded grower that grows far smaller trees than this, as after an edit by hand."""
    assert evidence.grower is not None
    assert evidence.train is not None
    n_grown = evidence.grower(evidence.train).n_leaves
    tree = evidence.tree
    n_leaves = np.count_nonzero(tree.is_leaf & (tree.n > 0))
    if 2 * n_grown < n_leaves:
        raise MethodError(
            f"this tree has {tree.n_leaves} leaves, but its recorded grower {evidence.grower!r} "
            f"grows {n_grown} from these rows, so folds cannot stand in for it; give grower=, or "
            "prune on a holdout"
        )


def _rows_and_splits(
    tree: Tree, train: Data, groups: ArrayLike | None, cv: CrossValidation | None
) -> tuple[Dataset, CrossValidation | None]:
    """The training rows with their groups, and ``cv`` for those rows.

    Rows of zero weight are dropped, so groups and explicit splits must lose them too.
    """
    rows = conform(tree.schema, train)
    kept = None
    # Only an (X, y, weights) can lose rows here. A Dataset dropped its own when it was made.
    if not isinstance(train, Dataset) and len(train) == 3 and len(rows) < len(train[1]):
        kept = checked_weights(train[-1], len(train[1])) > 0
        lists_rows = not (cv is None or isinstance(cv, int | str) or implements(cv, Splitter))
        if lists_rows:
            # Explicit splits need no X and no seed, and of y only its length.
            cv = splits_of(cv, X=None, y=kept, seed=0, kept=kept)
    if groups is None:
        return rows, cv
    if kept is not None and np.shape(groups)[:1] == kept.shape:
        groups = np.asarray(groups)[kept]
    return rows.with_groups(groups), cv


def evidence_for(
    method: Method,
    tree: Tree,
    train: Data | None,
    holdout: Data | None,
    *,
    grower: Grower | None = None,
    seed: int = 0,
) -> Evidence:
    """The data in the tree's codes, once the method is known to have all that it needs."""
    check_tree(tree)
    check_whole("seed", seed, 0)
    check_task(method, tree.schema)
    grower = grower or tree.grower
    needs = method.needs
    if "holdout" in needs and holdout is None:
        raise MethodError(f"{title_of(method)} needs holdout=, rows that the tree has not seen")
    if needs & {"train", "folds"} and train is None:
        raise MethodError(f"{title_of(method)} needs train=, the rows that the tree was grown from")
    if "folds" in needs and not callable(grower):
        raise MethodError(
            f"{title_of(method)} needs grower=, such as C45() or Cart(), to grow a tree in each "
            "fold; this tree does not record how it was grown"
        )
    return evolve(conformed(tree, train, holdout), grower=grower, seed=seed)


def evaluate(
    tree: Tree, evaluation: Evaluation, *, train: Data | None = None, holdout: Data | None = None
) -> float:
    """A tree's f under an evaluation. Under a `LeafCost`, that is minus the tree's total cost.

    Args:
        tree: The tree.
        evaluation: A `LeafCost`, a `TreeScore` or a function of a tree.
        train: The rows that the tree was grown from, for an evaluation that reads them.
        holdout: Validation rows, which it was not grown from, likewise.

    >>> import treesearch as ts
    >>> evaluate(ts.grow(([[1], [2], [3], [4]], list("aabb"))), ts.costs.training_loss(0.5))
    -1.0
    """
    space = _space_of(tree, (), evaluation, train, holdout)
    value = space.value(space.evidence.tree)
    if value is None:
        raise MethodError(f"{evaluation!r} scores moves, and has no f for a tree; use a LeafCost")
    return value


def node_costs(
    tree: Tree, cost: LeafCost, *, train: Data | None = None, holdout: Data | None = None
) -> tuple[Floats, Floats]:
    """What each node costs as a leaf, and as a split, in the order of ``tree.ids``.

    Args:
        tree: The tree.
        cost: The leaf cost.
        train: The rows that the tree was grown from, for a cost that reads them.
        holdout: Validation rows, which it was not grown from, likewise.
    """
    space = _space_of(tree, (), cost, train, holdout)
    if not isinstance(space.evaluation, LeafCost):
        raise MethodError(f"cost must be a LeafCost; got {cost!r}")
    return space.scored(space.evidence.tree).costs


def _space_of(
    tree: Tree,
    operators: Iterable[Operator],
    evaluation: Evaluation,
    train: Data | None,
    holdout: Data | None,
) -> TreeSpace:
    """The space of some parts, which are checked as a method's would be."""
    method = Method(operators, evaluation, BottomUp())  # A method needs a strategy; it is not run.
    evidence = evidence_for(method, tree, train, holdout)
    return TreeSpace(method.operators, method.evaluations[0], evidence)


def state_space(
    tree: Tree,
    operators: Iterable[Operator],
    *,
    evaluation: Evaluation | None = None,
    train: Data | None = None,
    holdout: Data | None = None,
    budget: int = MAX_STATES,
) -> nx.DiGraph:
    """Every tree that the operators can reach. Over ``budget`` states are refused.

    Unless an operator rewrites, the graph is a DAG. Vertices are trees, with ``size`` and
    ``value``: f under the evaluation, by default minus the training errors. Edges have
    ``operator``, ``place`` and ``gain``.

    Args:
        tree: The start.
        operators: What makes the edges.
        evaluation: What gives each vertex its value.
        train: The rows that the tree was grown from, for operators that recount.
        holdout: Validation rows, which it was not grown from, for parts that read them.
        budget: The most states.

    >>> import treesearch as ts
    >>> len(state_space(ts.grow(([[1], [2], [3], [4]], list("aabb"))), [ts.Prune()]))
    2
    """
    check_whole("budget", budget, 1)
    evaluation = training_loss() if evaluation is None else evaluation
    space = _space_of(tree, operators, evaluation, train, holdout)
    start = space.evidence.tree
    return graph_of(space, start, every_move(space, start, budget))
