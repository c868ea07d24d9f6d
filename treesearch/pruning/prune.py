"""The entries to pruning: `prune`, and the whole space of a tree."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from attrs import evolve

from treesearch.core.driver import Watch
from treesearch.core.errors import MethodError, check_whole
from treesearch.core.limits import MAX_STATES
from treesearch.core.local import BottomUp
from treesearch.core.lookahead import every_move
from treesearch.core.progress import Report
from treesearch.core.trace import graph_of
from treesearch.core.values import Floats
from treesearch.data.dataset import Data, Dataset, conform
from treesearch.data.encoding import checked_weights
from treesearch.data.sampling import splits_of
from treesearch.pruning import costs as leaf_costs
from treesearch.pruning.evaluations import Evaluation, LeafCost
from treesearch.pruning.every_size import EverySize
from treesearch.pruning.evidence import Evidence, gather
from treesearch.pruning.goals import (
    AUTO,
    Goal,
    Means,
    warn_of_lone_leaf,
    weighted_rows,
    weighted_tree,
)
from treesearch.pruning.method import Method, check_task, title_of
from treesearch.pruning.operators import Operator, Prune
from treesearch.pruning.running import Result, Run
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
    metric: Any = None,
    costs: Any = None,
    class_weight: Any = None,
    max_leaves: int | None = None,
    groups: Any = None,
    grower: Grower | None = None,
    cv: Any = None,
    seed: int = 0,
    trace: bool = False,
    fast: bool = True,
    seconds: float | None = None,
    progress: bool | Report | None = None,
) -> Result:
    """Prune a tree by a method, or by a method's name.

    Args:
        tree: The tree, which is not changed.
        method: See `methods`. "auto" is "ebp", or "ccp-cv" for numbers; with a metric, costs, class
            weights or a size it is `methods.for_metric`, on whichever rows are given.
        train: The rows that the tree was grown from, for grafting and cross-validation.
        holdout: Rows that it has not seen, for methods that need them.
        metric: What to choose the tree by, and to set its labels for. See `metric`.
        costs: ``costs[true][given]``, in the order of the classes. They set the labels, and a
            method that counts errors weighs each class by what its errors cost.
        class_weight: Likewise, a weight for each class by its label, or "balanced".
        max_leaves: A larger result is cut to its best pruning of at most this size.
        groups: Each training row's group. Folds keep a group's rows together.
        grower: Grows the folds' trees, in place of the grower that the tree recorded.
        cv: A number of folds, a scikit-learn splitter, or (training rows, test rows) pairs.
        seed: The seed of the folds.
        trace: Record the search, refused moves too. The result is the same.
        fast: If False, search move by move on the generic path, which builds every state.
        seconds: A time limit for each search that has no kernel; it ends at its best tree so far.
        progress: True for a bar on stderr, or a function of (done, total or None).

    >>> import treesearch as ts
    >>> data = ts.datasets.load("iris")
    >>> prune(ts.grow(data), train=data, metric="auc", max_leaves=3).tree.n_leaves
    3
    """
    check_tree(tree)
    goal = Goal(metric, costs, class_weight, max_leaves)
    if groups is not None and train is None:
        raise MethodError("groups= names each training row's group, so it needs train=")
    if groups is not None or cv is not None or goal.is_set:
        tree = named_after(named_after(tree, train), holdout)
    if train is not None and (groups is not None or cv is not None):
        train, cv = _rows_and_splits(tree, train, groups, cv)
    can_fold = train is not None and callable(grower or tree.grower)
    means: Means = "holdout" if holdout is not None else "folds" if can_fold else None
    chosen = goal.method(method, tree.schema, tree.counts[0], means)
    factors = goal.class_factors(method, tree.schema, tree.counts[0])
    evidence = evidence_for(chosen, tree, train, holdout, grower=grower, cv=cv, seed=seed)
    return pursue(goal, chosen, evidence, factors, Watch(trace, seconds, progress), fast)


def _rows_and_splits(tree: Tree, train: Data, groups: Any, cv: Any) -> tuple[Dataset, Any]:
    """Rows of zero weight are dropped, so groups and explicit splits must lose them too."""
    rows, kept = conform(tree.schema, train), None
    if not isinstance(train, Dataset) and len(train) == 3 and len(rows) < len(train[1]):
        kept = checked_weights(train[-1], len(train[1])) > 0
        if not (cv is None or isinstance(cv, int | str) or hasattr(cv, "split")):
            cv = splits_of(cv, None, kept, 0, kept=kept)
    if groups is None:
        return rows, cv
    fits = kept is not None and len(groups) == len(kept)
    return rows.with_groups(np.asarray(groups)[kept] if fits else groups), cv


def pursue(
    goal: Goal, method: Method, evidence: Evidence, factors: Floats | None, watch: Watch, fast: bool
) -> Result:
    """Run a method, within the goal's size. With ``factors``, it sees the classes so weighted."""
    if factors is None:
        result = _capped(
            method, Run(method, evidence, watch, fast).result(), goal.max_leaves, evidence
        )
    else:
        seen = _weighted(evidence, factors)
        result = Run(evolve(method, finish=()), seen, watch, fast).result()
        result = _capped(method, result, goal.max_leaves, seen)
        tree = weighted_tree(result.tree, 1 / factors)
        for step in method.finish:
            tree = step(tree, evidence)
        result = evolve(result, tree=tree, curve=None)  # Its trees have the weighted counts.
    if method.name not in (None, "cut", "cut-where") and goal.max_leaves != 1:
        warn_of_lone_leaf(result.tree, goal)
    return result


def _weighted(evidence: Evidence, factors: Floats) -> Evidence:
    tree = weighted_tree(evidence.tree, factors)
    train = evidence.train and weighted_rows(evidence.train, factors)
    holdout = evidence.holdout and weighted_rows(evidence.holdout, factors)
    return evolve(evidence, tree=tree, unpruned=tree, train=train, holdout=holdout)


def _capped(method: Method, result: Result, most: int | None, evidence: Evidence) -> Result:
    """The best pruning within a size, by the method's own leaf cost or else the training loss."""
    if most is None or result.tree.n_leaves <= most:
        return result
    own = result.evaluation
    cost = own if isinstance(own, LeafCost) and method.operators else leaf_costs.training_loss()
    within = Method([Prune()], cost, EverySize(most))
    tree = Run(within, evolve(evidence, tree=result.tree), Watch(), True).result().tree
    return evolve(result, tree=tree, value=TreeSpace((), own, evidence).value(tree))


def evidence_for(
    method: Method, tree: Tree, train: Data | None, holdout: Data | None, **settings: Any
) -> Evidence:
    """The data in the tree's codes, once the method is known to have all that it needs."""
    check_tree(tree)
    check_whole("seed", settings.get("seed", 0), 0)
    check_task(method, tree.schema)
    settings["grower"] = settings.get("grower") or tree.grower
    needs = method.needs
    if "holdout" in needs and holdout is None:
        raise MethodError(f"{title_of(method)} needs holdout=, rows that the tree has not seen")
    if needs & {"train", "folds"} and train is None:
        raise MethodError(f"{title_of(method)} needs train=, the rows that the tree was grown from")
    if "folds" in needs and not callable(settings["grower"]):
        raise MethodError(
            f"{title_of(method)} needs grower=, such as C45() or Cart(), to grow a tree in each "
            "fold; this tree does not record how it was grown"
        )
    return gather(tree, train, holdout, **settings)


def state_space(
    tree: Tree,
    operators: Iterable[Operator],
    *,
    evaluation: Evaluation | None = None,
    train: Data | None = None,
    holdout: Data | None = None,
    budget: int = MAX_STATES,
) -> "nx.DiGraph":
    """Every tree that the operators can reach. Over ``budget`` states are refused.

    Unless an operator rewrites, the graph is a DAG. Vertices are trees, with ``size`` and
    ``value``: f under the evaluation, by default minus the training errors. Edges have
    ``operator``, ``place`` and ``gain``.

    Args:
        tree: The start.
        operators: What makes the edges.
        evaluation: What gives each vertex its value.
        train: The rows that the tree was grown from, for operators that recount.
        holdout: Rows that it has not seen, for parts that read them.
        budget: The most states.

    >>> import treesearch as ts
    >>> len(state_space(ts.grow(([[1], [2], [3], [4]], list("aabb"))), [ts.Prune()]))
    2
    """
    check_whole("budget", budget, 1)
    scored = leaf_costs.training_loss() if evaluation is None else evaluation
    method = Method(operators, scored, BottomUp())
    evidence = evidence_for(method, tree, train, holdout)
    space = TreeSpace(method.operators, scored, evidence)
    return graph_of(space, evidence.tree, every_move(space, evidence.tree, budget))
