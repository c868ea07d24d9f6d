"""From a goal to the way that it is pursued: which method runs, and on which class weights."""

import warnings
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from attrs import evolve, frozen

from treesearch.constraints.mending import check_kept, mended
from treesearch.core.declarations import declared
from treesearch.core.errors import DataWarning
from treesearch.core.values import Floats
from treesearch.data.dataset import Dataset
from treesearch.data.schema import Schema
from treesearch.fitting.evidence import Evidence, follows_goal
from treesearch.fitting.goal import Goal, decision_for, metric_for
from treesearch.fitting.last_steps import Decide, LastStep, apply_step, steps_that_label
from treesearch.metrics.decisions import decision_from
from treesearch.pruning import methods
from treesearch.pruning.catalogue import as_method
from treesearch.pruning.constraining import (
    from_given_tree,
    warn_of_blocked_split,
    warn_of_forbidden_leaves,
    with_pinned_top,
)
from treesearch.pruning.method import Method, title_of
from treesearch.pruning.operators import rewrites
from treesearch.pruning.running import Result, TreeSearcher, run_method
from treesearch.pruning.soft import Shrink
from treesearch.tree.tree import Tree

AUTO = "auto"
_READABLE_LEAVES = 100
Means: TypeAlias = Literal["regrowing", "folds", "holdout"] | None
"""What the method that "auto" picks may use.

With "regrowing" it may make new tests. Otherwise it only cuts, and scores its trees on folds, on
the holdout or, with None, not at all.
"""


class SizeWarning(DataWarning):
    """A tree is one leaf, or too large to read. Studies and checks ignore this warning."""


class Approach(NamedTuple):
    """How a goal is pursued.

    Attributes:
        method: The method, with the last steps that the goal calls for.
        class_factors: What each class's weight is multiplied by for the search, or None.
    """

    method: Method
    class_factors: Floats | None = None


def is_set(goal: Goal) -> bool:
    """Whether a goal says what is better: by a metric, costs, class weights or a size."""
    wishes = goal.metric, goal.costs, goal.class_weight, goal.max_leaves
    return any(wish is not None for wish in wishes)


def auto_is_distil(goal: Goal, means: Means) -> bool:
    """Whether "auto" stands for `methods.distil`."""
    return means == "regrowing" and (is_set(goal) or bool(goal.constraints))


def approach_to(
    goal: Goal, asked: str | Method, schema: Schema, class_totals: Floats, means: Means
) -> Approach:
    """The approach by the method that was asked for, or for "auto" by one that suits the goal."""
    is_auto = isinstance(asked, str) and asked == AUTO
    if not is_set(goal) and not (is_auto and auto_is_distil(goal, means)):
        usual = "ccp-cv" if schema.is_regression else "ebp"
        return Approach(as_method(usual if is_auto else asked))

    metric = metric_for(goal, schema, class_totals)
    if is_auto:
        if means == "regrowing":
            method = methods.distil(goal.max_leaves, max_depth=goal.max_depth, metric=metric)
        else:
            method = methods.for_metric(metric or "error", goal.max_leaves, on=means)
        return Approach(_ending_with(method, _labelling_steps(goal)))

    method = as_method(asked)
    scores_probabilities = metric is not None and metric.kind in ("log-loss", "brier")
    if scores_probabilities and not (method.finish or method.teacher):
        method = _ending_with(method, [Shrink()])
    class_factors = _class_factors(goal, method, schema, class_totals)
    if class_factors is not None:
        _warn_of_unused_metric(goal, method)
    labelling = _labelling_steps(goal)
    if method.finish:
        labelling = [_Relabelling(step) for step in labelling]
    return Approach(_ending_with(method, labelling), class_factors)


def _warn_of_unused_metric(goal: Goal, method: Method) -> None:
    """A search on weighted classes has no metric. Warn if one was given beside the weights."""
    has_weights = goal.costs is not None or goal.class_weight is not None
    if has_weights and goal.metric is not None and goal.metric.kind != "error":
        warnings.warn(
            f"{title_of(method)} follows costs and class weights by weighting its errors, and so "
            f"does not choose by the metric {goal.metric.name}; to use both, leave the method at "
            "auto",
            DataWarning,
            stacklevel=4,
        )


@frozen
class _Relabelling:
    """The goal's step that sets the labels. It warns if it overrules one of the method's steps."""

    step: LastStep

    def __call__(self, tree: Tree, evidence: Evidence) -> Tree:
        relabelled = apply_step(self.step, tree, evidence)
        if tree.decision not in (None, evidence.unpruned.decision, relabelled.decision):
            warnings.warn(
                "a last step of the method set the labels, but the metric, costs or class weights "
                "that you gave have set them again; leave out one of the two",
                DataWarning,
                stacklevel=2,
            )
        return relabelled


def _labelling_steps(goal: Goal) -> list[LastStep]:
    """The last steps that set a tree's labels for the goal's costs, class weights or metric."""
    if goal.costs is not None or goal.class_weight is not None:
        return [Decide(costs=goal.costs, class_weight=goal.class_weight)]
    return [*steps_that_label(goal.metric)]


def _ending_with(method: Method, steps: list[LastStep]) -> Method:
    return evolve(method, finish=[*method.finish, *steps])


def _class_factors(goal: Goal, method: Method, schema: Schema, totals: Floats) -> Floats | None:
    """Weights under which a method that counts errors serves the goal; None if it needs none.

    A class weighs what it costs, on average, to get it wrong. The total weight stays as it is.
    """
    if schema.classes is None or len(totals) < 2 or not totals.any():
        return None
    if any(map(follows_goal, (*method.operators, *method.evaluations))):
        return None
    decision = decision_for(goal, schema, totals)
    metric = goal.metric
    ranks_rows = metric is not None and not metric.is_sum and metric.kind != "function"
    if decision is None and ranks_rows and method.selection is None:
        decision = decision_from(schema.classes, totals, class_weight="balanced")
    if decision is None:
        return None
    costs = np.array(decision.costs)
    regrets = np.maximum(costs - costs.diagonal()[:, None], 0).sum(axis=1)
    # No factor may be 0, since the counts are divided by them after the search.
    least_factor = 1e-6 * (regrets.max() or 1.0)
    factors = np.maximum(regrets, least_factor)
    return np.asarray(factors * totals.sum() / (factors @ totals))


def pursue(searcher: TreeSearcher, evidence: Evidence, class_factors: Floats | None) -> Result:
    """Run a searcher's method. With ``class_factors``, it sees the classes so weighted."""
    goal = with_constraints_of(searcher.method, evidence.goal)
    given = evolve(evidence, goal=goal)
    evidence = with_pinned_top(given) if goal.constraints else given
    if class_factors is None:
        result = run_method(searcher, _with_weights_as_costs(evidence))
    else:
        result = _run_weighted(searcher, evidence, class_factors)
    if goal.constraints and result.trace is not None:
        result = evolve(result, trace=from_given_tree(result.trace, given.tree))
    if searcher.method.warns and result.tree.n_nodes == 1 and goal.max_leaves != 1:
        was_blocked = bool(goal.constraints) and warn_of_blocked_split(given)
        if not was_blocked:
            _warn_of_lone_leaf(result.tree, goal)
    if goal.constraints:
        warn_of_forbidden_leaves(result.tree, result.value, searcher.method, evidence)
    _warn_of_large_tree(result, searcher.method, goal)
    return result


def with_constraints_of(method: Method, goal: Goal) -> Goal:
    """The goal, with the method's own constraints too."""
    more = [each for each in method.constraints if each not in goal.constraints]
    return evolve(goal, constraints=[*goal.constraints, *more]) if more else goal


def _with_weights_as_costs(evidence: Evidence) -> Evidence:
    """The evidence, with the goal's class weights turned into the costs that they amount to.

    Otherwise each fold would work out "balanced" weights of its own.
    """
    goal, tree = evidence.goal, evidence.tree
    decision = decision_for(goal, tree.schema, tree.counts[0])
    if goal.class_weight is None or decision is None:
        return evidence
    return evolve(evidence, goal=evolve(goal, costs=decision.costs, class_weight=None))


def _run_weighted(searcher: TreeSearcher, evidence: Evidence, factors: Floats) -> Result:
    """Search under class weights, take them off the tree, and only then run the last steps."""
    tree = weighted_tree(evidence.tree, factors)
    weighted = evolve(
        evidence,
        tree=tree,
        unpruned=tree,
        train=evidence.train and weighted_rows(evidence.train, factors),
        holdout=evidence.holdout and weighted_rows(evidence.holdout, factors),
        as_given=evidence.real_rows,
        # The weights stand in for these, which would otherwise count twice.
        goal=evolve(evidence.goal, metric=None, costs=None, class_weight=None),
    )
    # Rows with a missing value are shared among branches by the branches' weights, which class
    # weights change. New splits count such rows afresh, so the old counts must do the same.
    has_missing = evidence.train is not None and bool(np.isnan(evidence.train.X).any())
    must_recount = has_missing and any(map(rewrites, searcher.method.operators))
    if must_recount:
        tree = tree.recount(weighted.counted)
        weighted = evolve(weighted, tree=tree, unpruned=tree)
    unfinished = evolve(searcher, method=evolve(searcher.method, finish=()))
    result = run_method(unfinished, weighted)
    tree = weighted_tree(result.tree, 1 / factors)
    if must_recount:
        tree = tree.recount(evidence.counted)
    constraints, rows = evidence.goal.constraints, evidence.real_rows
    for step in searcher.method.finish:
        tree = apply_step(step, mended(tree, constraints, rows), evidence)
    tree = mended(tree, constraints, rows)
    check_kept(tree, constraints, rows)
    return evolve(result, tree=tree, curve=None)  # The curve's trees have the weighted counts.


def weighted_rows(rows: Dataset, factors: Floats) -> Dataset:
    """The rows, each weighted by its class's factor. A class that has none keeps its weight."""
    extended = np.append(factors, np.ones(len(rows.schema.classes or ())))
    return evolve(rows, weights=rows.weights * extended[rows.y])


def weighted_tree(tree: Tree, factors: Floats) -> Tree:
    """The tree with each class's counts multiplied by its factor."""
    counts = tree.counts * factors
    whole = np.round(counts)  # Weighting and then undoing it must give whole counts back.
    return tree.with_counts(np.where(np.abs(counts - whole) <= 1e-9 * counts, whole, counts))


def _warn_of_lone_leaf(tree: Tree, goal: Goal) -> None:
    """Warn if a tree is one leaf because the other classes are rare, though not negligible."""
    classes = tree.schema.classes or ()
    if tree.n_nodes > 1 or len(classes) < 2:
        return
    others_are_rare_but_matter = 10 <= tree.errors[0] <= tree.n[0] / 4
    if not others_are_rare_but_matter:
        return
    counts = tree.counts[0]
    rarest = int(np.where(counts > 0, counts, np.inf).argmin())
    advice = (
        "leave the method at auto, or give more rows"
        if is_set(goal)
        else 'error rate ignores rare classes, so give metric="auc" (--metric auc), costs= or '
        'class_weight="balanced"'
    )
    warnings.warn(
        f"the tree is one leaf, and only {counts[rarest] / counts.sum():.1%} of the rows are "
        f"{classes[rarest]!r}; {advice}",
        SizeWarning,
        stacklevel=3,
    )


def _warn_of_large_tree(result: Result, method: Method, goal: Goal) -> None:
    """Warn if a tree that learned from a teacher, and had no limit, is too large to read."""
    strategy, n_leaves = method.strategy, result.tree.n_leaves
    of_strategy = declared(strategy, "max_leaves"), declared(strategy, "max_depth")
    limits = (goal.max_leaves, goal.max_depth, *of_strategy)
    is_open_ended = method.teacher is not None and all(limit is None for limit in limits)
    if method.warns and is_open_ended and result.curve and n_leaves > _READABLE_LEAVES:
        warnings.warn(
            f"the tree has {n_leaves:,} leaves, which is too many to read; give max_leaves= "
            "(--max-leaves), or take a smaller tree from the curve of size against score, as "
            "with curve.tree(16) (--curve draws it)",
            SizeWarning,
            stacklevel=3,
        )
