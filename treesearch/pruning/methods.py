"""The built-in methods. Each is a recipe over public parts."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from treesearch.core.errors import check_choice
from treesearch.core.local import BottomUp, GreedyDescent, TopDown
from treesearch.core.values import Floats
from treesearch.fitting.last_steps import steps_that_label
from treesearch.fitting.selection import CrossValidated, OnHoldout, Selection
from treesearch.fitting.teacher import Teacher, Teaching
from treesearch.interop.protocols import Predictor
from treesearch.metrics.metric import MetricLike
from treesearch.metrics.metric import metric as as_metric
from treesearch.pruning import costs
from treesearch.pruning.costs import Formula
from treesearch.pruning.evaluations import LeafCost, MoveScore
from treesearch.pruning.every_size import EverySize
from treesearch.pruning.method import Method
from treesearch.pruning.nodes import Branches, Nodes
from treesearch.pruning.operators import Graft, Operator, Prune, PruneOneStep
from treesearch.pruning.regrowing import Regrow
from treesearch.pruning.soft import Shrink

__all__ = [
    "ccp",
    "ccp_cv",
    "compact",
    "cut",
    "cut_where",
    "cvp",
    "distil",
    "ebp",
    "for_metric",
    "mdl",
    "mep",
    "mep_m",
    "merge_agreeing",
    "none",
    "pep",
    "rep",
]


def none() -> Method:
    """No pruning: the baseline."""
    return Method([], LeafCost(_nothing), BottomUp(), name="none")


def _nothing(node: Nodes) -> float:
    return 0.0


def rep() -> Method:
    """Reduced error pruning: the smallest of the most accurate prunings on the holdout.

    Quinlan (1987), "Simplifying decision trees", International Journal of Man-Machine Studies 27.
    """
    return Method([Prune()], costs.holdout_errors(), BottomUp(), name="rep")


def pep(standard_errors: float = 1.0) -> Method:
    """Pessimistic error pruning: corrected training errors, with a standard error of slack.

    Quinlan (1987), "Simplifying decision trees", International Journal of Man-Machine Studies 27.

    Args:
        standard_errors: More of them prune more.
    """
    return Method([Prune()], costs.pessimistic_margin(standard_errors), TopDown(), name="pep")


def mep(m: float | None = None) -> Method:
    """Minimum error pruning, by Niblett and Bratko's estimate or a given m-estimate.

    Niblett and Bratko (1986), "Learning decision rules in noisy domains", Expert Systems 86.
    Cestnik and Bratko (1991), "On estimating probabilities in tree pruning", EWSL-91.

    Args:
        m: How many rows the root's class proportions count as. A higher one tends to prune more.
    """
    return Method([Prune()], costs.expected_errors(m), BottomUp(), name="mep")


def mep_m(ms: Iterable[float] = (0.5, 1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024)) -> Method:
    """Minimum error pruning, with m chosen on the holdout.

    Cestnik and Bratko (1991), "On estimating probabilities in tree pruning", EWSL-91.

    Args:
        ms: The values to try.
    """
    family = [costs.expected_errors(m) for m in ms]
    return Method([Prune()], family, BottomUp(), OnHoldout(), name="mep-m")


def cvp(se: float = 0.0) -> Method:
    """Critical value pruning by gain ratio, with the value chosen on the holdout.

    Mingers (1987), "Expert systems: rule induction with statistical data", Journal of the
    Operational Research Society 38.

    Args:
        se: How many standard errors a smaller tree may lose.
    """
    return Method([PruneOneStep()], costs.gain_ratio(), GreedyDescent(), OnHoldout(se), name="cvp")


def ccp(se: float = 0.0, risk: Literal["error", "impurity"] = "error") -> Method:
    """Cost-complexity pruning, with alpha chosen on the holdout.

    Breiman, Friedman, Olshen and Stone (1984), "Classification and Regression Trees", chapter 3.

    Args:
        se: How many standard errors a smaller tree may lose.
        risk: "error" or "impurity": the loss that a cut is penalised for adding.
    """
    name = f"ccp-{se:g}se"
    return Method([Prune()], costs.weakest_link(risk), GreedyDescent(), OnHoldout(se), name=name)


def ccp_cv(
    se: float = 0.0, folds: int = 10, risk: Literal["error", "impurity"] = "error"
) -> Method:
    """Cost-complexity pruning, with alpha chosen by cross-validation.

    Breiman, Friedman, Olshen and Stone (1984), "Classification and Regression Trees", chapter 3.

    Args:
        se: How many standard errors a smaller tree may lose.
        folds: The number of folds.
        risk: "error" or "impurity": the loss that a cut is penalised for adding.
    """
    selection = CrossValidated(se, folds=folds)
    name = f"ccp-cv-{se:g}se" if se else "ccp-cv"
    return Method([Prune()], costs.weakest_link(risk), GreedyDescent(), selection, name=name)


def ebp(confidence: float = 0.25, graft: bool = True) -> Method:
    """C4.5's error-based pruning, with grafting of the largest branch.

    Quinlan (1993), "C4.5: Programs for Machine Learning", chapter 4.

    Args:
        confidence: A lower one prunes more.
        graft: Whether a branch may take its parent's place, which needs the training rows.
    """
    operators: list[Operator] = [Prune(), Graft(largest=True)] if graft else [Prune()]
    return Method(operators, costs.upper_bound(confidence), BottomUp(slack=0.1), name="ebp")


def mdl() -> Method:
    """The pruning of minimum description length.

    Mehta, Rissanen and Agrawal (1995), "MDL-based decision tree pruning", KDD-95.
    """
    return Method([Prune()], costs.description_length(), BottomUp(), name="mdl")


def compact(per_halving: float = 0.01) -> Method:
    """EBP with a penalty for each leaf, chosen by cross-validation to trade error against size.

    Args:
        per_halving: The error worth paying for half the leaves.
    """
    family = [costs.upper_bound(per_leaf=penalty) for penalty in (0, 0.25, 0.5, 0.75, 1, 1.5)]
    operators: list[Operator] = [Prune(), Graft(largest=True)]
    selection = CrossValidated(per_halving=per_halving)
    return Method(operators, family, BottomUp(slack=0.1), selection, name="compact")


def distil(
    max_leaves: int | None = None,
    teacher: Teaching | Predictor | None = None,
    *,
    max_depth: int | None = None,
    metric: MetricLike | None = None,
) -> Method:
    """One small binary tree that learns from an ensemble, sized by cross-validation.

    Args:
        max_leaves: The most leaves. Within a limit, a smaller tree must be clearly better.
        teacher: A fitted model to learn from, or a `Teacher`; by default a small forest.
        max_depth: The most tests on a path.
        metric: What to choose the tree by, and to set its labels for; by default the error.

    >>> import treesearch as ts
    >>> iris = ts.datasets.load("iris")
    >>> ts.prune(ts.grow(iris), distil(max_leaves=3), train=iris).tree.n_leaves
    3
    """
    metric = as_metric("error" if metric is None else metric)
    cost = costs.loss(metric, follows_goal=True)
    regrow = Regrow(
        cost, max_leaves=max_leaves, max_depth=max_depth, lookahead=None, columns="auto"
    )
    by_folds = partial(CrossValidated, metric=metric, folds=5, enough="auto")
    if max_leaves is None and max_depth is None:
        selection = by_folds(per_halving=0.007, relative=True, fills_limit=True)
    else:
        selection = by_folds(se=1.0, largest=True)
    return Method(
        [Prune(), regrow],
        cost,
        EverySize(max_leaves, max_depth),
        selection,
        teacher=Teacher() if teacher is None else teacher,
        finish=steps_that_label(metric),
        name="distil",
    )


def for_metric(
    metric: MetricLike,
    max_leaves: int | None = None,
    *,
    on: Literal["folds", "holdout"] | None = "folds",
) -> Method:
    """Pruning for a metric, in two steps.

    It finds the best pruning of each size by the metric's training loss. It then picks the one
    that the metric scores best on other rows.

    Args:
        metric: See `metric`. The labels are set for it, or the probabilities shrunk.
        max_leaves: The most leaves.
        on: Where the trees are scored. With None they are not, and each leaf has a penalty.
    """
    check_choice("on", on, ("folds", "holdout", None))
    metric = as_metric(metric)
    selections: dict[str | None, Selection | None] = {
        "folds": CrossValidated(metric=metric, folds=5),
        "holdout": OnHoldout(metric=metric),
        None: None,
    }
    # With no selection and no limit, only a penalty would hold the size down.
    per_leaf = 0.0 if on or max_leaves else 1.0
    return Method(
        [Prune()],
        costs.loss(metric, per_leaf),
        EverySize(max_leaves),
        selections[on],
        finish=[Shrink()] if metric.reads == "probabilities" else steps_that_label(metric),
        name="for-metric",
    )


def cut(nodes: Iterable[int]) -> Method:
    """Make leaves of the nodes with these ids.

    Args:
        nodes: The ids.
    """
    score = MoveScore(Formula(_listed, ids=tuple(nodes)))
    return Method([Prune()], score, TopDown(), name="cut", warns=False)


def _listed(branch: Branches, ids: tuple[int, ...]) -> Floats:
    branch.evidence.unpruned.cut(ids)  # Refuses an id that the tree never had.
    return np.where(np.isin(branch.id, ids), 1.0, -1.0)


def cut_where(
    predicate: Callable[[Branches], ArrayLike], needs: Literal["holdout"] | None = None
) -> Method:
    """Make leaves of the topmost nodes that meet a predicate, such as ``lambda b: b.n < 20``.

    Args:
        predicate: From `Branches` to a mask of them.
        needs: "holdout", if the predicate reads it.
    """
    score = MoveScore(Formula(_meets, predicate=predicate), needs=needs)
    return Method([Prune()], score, TopDown(), name="cut-where", warns=False)


def _meets(branch: Branches, predicate: Callable[[Branches], ArrayLike]) -> Floats:
    return np.where(predicate(branch), 1.0, -1.0)


def merge_agreeing() -> Method:
    """Make a leaf of each branch whose leaves all predict its own class."""
    score = MoveScore(Formula(_agreement), task="classification")
    return Method([Prune()], score, TopDown(), name="merge-agreeing")


def _agreement(branch: Branches) -> Floats:
    """Minus Σ (leaf's label − node's label)², which is 0 only if all agree.

    The square is multiplied out, since `Branches.sum` adds only what each leaf has by itself.
    """
    label = branch.label.astype(np.float64)
    return 2 * label * branch.sum(label) - branch.sum(label**2) - branch.leaves * label**2
