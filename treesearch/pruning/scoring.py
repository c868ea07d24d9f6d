"""Calling evaluations, and saying what is wrong when they fail."""

import inspect
import math
from collections.abc import Callable
from typing import TypeVar, cast

import numpy as np

from treesearch.core.errors import MethodError, name_of, suggestion
from treesearch.core.ties import TOLERANCE, differences
from treesearch.core.values import Floats, read_only
from treesearch.fitting.evidence import Evidence, needs_of
from treesearch.pruning.evaluations import (
    Evaluation,
    LeafCost,
    MoveScore,
    SplitScore,
    TreeScore,
    Vectorised,
    WeakestLink,
)
from treesearch.pruning.node_tables import NodeTable
from treesearch.pruning.nodes import Branches, HeldOut, Nodes, Splits
from treesearch.tree.shape import branch_totals
from treesearch.tree.tree import Tree

V = TypeVar("V", bound=Nodes)

# What numpy says when an array is used as one number.
_SCALAR_SIGNS = (
    "truth value of an array",
    "converted to Python scalars",
    "converted to a scalar index",
    "unhashable type: 'numpy.ndarray'",
)


def leaf_costs(cost: LeafCost, table: NodeTable) -> tuple[Floats, Floats]:
    """What each node costs as a leaf, and as a split."""
    as_leaf = _evaluate(cost, cost.cost, Nodes, table)
    if cost.split is None:
        return as_leaf, read_only(np.zeros(len(as_leaf)))
    return as_leaf, _evaluate(cost, cost.split, Splits, table)


def risks(evaluation: WeakestLink, table: NodeTable) -> Floats:
    return _evaluate(evaluation, evaluation.risk, Nodes, table)


def cut_gains(evaluation: Vectorised, table: NodeTable) -> Floats:
    """The gain of making a leaf of each node of a tree."""
    if isinstance(evaluation, MoveScore):
        scores = _evaluate(evaluation, evaluation.score, Branches, table)
        return np.where(np.abs(scores) <= TOLERANCE, 0.0, scores)
    if isinstance(evaluation, SplitScore):
        return -_evaluate(evaluation, evaluation.score, Splits, table)
    if isinstance(evaluation, WeakestLink):
        risk_as_leaf = risks(evaluation, table)
        risk_of_branch = branch_totals(table.tree.end, risk_as_leaf)
        leaves_removed = np.maximum(leaves_under(table.tree) - 1, 1)
        return differences(risk_of_branch, risk_as_leaf) / leaves_removed
    as_leaf, as_split = leaf_costs(evaluation, table)
    return differences(branch_totals(table.tree.end, as_leaf, as_split), as_leaf)


def leaves_under(tree: Tree) -> Floats:
    return branch_totals(tree.end, np.ones(tree.n_nodes))


def tree_function(evaluation: Evaluation, evidence: Evidence) -> Callable[[Tree], float]:
    """The function from a tree to its f, for a `TreeScore` or a bare function.

    A bare function gets the evidence too, if it declares ``needs`` and cannot take a tree alone.
    """
    function: Callable[..., object]
    if isinstance(evaluation, TreeScore):
        function = evaluation.score
        gets_evidence = True
    else:
        function = cast(Callable[..., object], evaluation)
        gets_evidence = bool(needs_of(evaluation)) and not takes_arguments(function, 1)

    more_arguments = [evidence] if gets_evidence else []

    def value_of(tree: Tree) -> float:
        try:
            value = function(tree, *more_arguments)
        except (AttributeError, TypeError, ValueError) as error:
            _explain_failure(name_of(evaluation), function, gets_evidence, evidence, error)
            raise
        return _checked_value(evaluation, tree, value)

    return value_of


def takes_arguments(function: Callable[..., object], count: int) -> bool:
    """Whether a function can be called with so many arguments."""
    try:
        inspect.signature(function).bind(*[None] * count)
    except ValueError:  # It has no signature, so it is assumed to take one argument.
        return count == 1
    except TypeError:
        return False
    return True


def _explain_failure(
    name: str,
    function: Callable[..., object],
    gets_evidence: bool,
    evidence: Evidence,
    error: Exception,
) -> None:
    """Raise a clearer error, if a function of a tree failed by one of two common mistakes."""
    is_about_arguments = isinstance(error, TypeError) and "positional argument" in str(error)
    if is_about_arguments and not takes_arguments(function, 2 if gets_evidence else 1):
        if gets_evidence:
            rule = "a function in a TreeScore takes (tree, evidence)"
        else:
            rule = "a function of (tree, evidence) must be in a TreeScore"
        raise MethodError(f"the evaluation {name}: {rule}") from error
    lacks_rows = evidence.holdout is None or evidence.train is None
    if gets_evidence and lacks_rows and "NoneType" in str(error):
        lacking = "holdout" if evidence.holdout is None else "train"
        raise MethodError(
            f"{name} seems to read rows that it was not given ({error}); declare needs={lacking!r}"
        ) from error


def _checked_value(evaluation: Evaluation, tree: Tree, value: object) -> float:
    if isinstance(value, int | float | np.number) and not math.isnan(value):
        return float(value)
    if np.asarray(value, object).ndim:
        raise MethodError(
            f"the evaluation {name_of(evaluation)} gave an array, not one number for the "
            "tree; if it is a cost for each node, wrap it in LeafCost"
        )
    raise MethodError(
        f"the evaluation {name_of(evaluation)} gave {value!r} for {tree!r}; "
        "it must give a number that is not NaN"
    )


def _evaluate(
    evaluation: Vectorised, function: Callable[[V], object], view: type[V], table: NodeTable
) -> Floats:
    """An expression's value at each node, checked to be one number that is not NaN.

    An expression over `Splits` or `Branches` means nothing at a leaf, which gets 0.
    """
    raw = call_expression(evaluation, function, view(table, needs_of(evaluation)))
    try:
        if raw is None:  # numpy would take it for NaN.
            raise TypeError
        values = np.asarray(raw, dtype=np.float64)
        values = values if values.shape == table.n.shape else np.broadcast_to(values, table.n.shape)
    except (TypeError, ValueError):
        raise MethodError(
            f"{evaluation!r} must give one number for each of {len(table.n)} nodes; "
            f"got {type(raw).__name__} of shape {np.asarray(raw, object).shape}"
        ) from None
    if view is not Nodes:
        values = np.where(table.is_leaf, 0.0, values)
    undefined = np.isnan(values)
    if np.count_nonzero(undefined):
        at = int(undefined.argmax())
        raise MethodError(
            f"{evaluation!r} gave NaN at node {table.tree.ids[table.at][at]}, which has "
            f"n = {table.n[at]:g}; guard divisions and logarithms, since a leaf can be empty"
        )
    return read_only(values)


def call_expression(evaluation: object, function: Callable[[V], object], nodes: V) -> object:
    """Call a part's expression on some nodes, and explain the usual mistakes in one."""
    try:
        with np.errstate(all="ignore"):
            return function(nodes)
    except AttributeError as error:
        if not isinstance(error.obj, Nodes | HeldOut):
            raise
        name = error.name or ""
        hint = suggestion(name, (known for known in dir(error.obj) if known[0] != "_"))
        if isinstance(error.obj, Nodes) and name in dir(Splits):
            hint = "it describes a split, so read it in split=, not in the cost"
        elif isinstance(error.obj, Nodes) and name in dir(Branches):
            hint = "only a MoveScore sees the branch under a node"
        raise MethodError(f"{evaluation!r} cannot read node.{name}; {hint}") from None
    except (TypeError, ValueError) as error:
        if not any(sign in str(error) for sign in _SCALAR_SIGNS):
            raise
        raise MethodError(
            f"{evaluation!r} gets arrays with an entry for each node; write np.where in place of "
            "if, np.maximum for max, and np.sqrt for math.sqrt, and look up in numpy arrays, not "
            "in lists or dicts"
        ) from error
