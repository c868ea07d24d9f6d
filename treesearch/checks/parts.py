"""`check_part`, which tells a part's kind by what it does, and tries it in a method."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Hashable, Iterator
from importlib.metadata import entry_points
from typing import cast

import numpy as np

from treesearch.checks.methods import MOST_ROWS, check_method, examples, made_up_rows
from treesearch.checks.spaces import space_problems
from treesearch.checks.sums import check_compression
from treesearch.compression.evaluation import StudentSettings
from treesearch.compression.operators import AddSplits, DropTwigs, SumOperator
from treesearch.compression.recipe import Compression
from treesearch.compression.space import SIZES, Refit
from treesearch.constraints.protocol import Constraint
from treesearch.core.declarations import declared, implements
from treesearch.core.errors import BudgetWarning, MethodError, check_choice, name_of
from treesearch.core.local import BottomUp, HillClimbing
from treesearch.core.space import Space, Strategy, StrategyTraits
from treesearch.data.dataset import Data, Dataset, as_dataset
from treesearch.fitting.last_steps import LastStep
from treesearch.fitting.selection import Selection
from treesearch.fitting.teacher import Teaching
from treesearch.growing.choice import stopping_of
from treesearch.interop.protocols import Predictor
from treesearch.metrics.metric import Metric
from treesearch.pruning import costs
from treesearch.pruning.goals import SizeWarning
from treesearch.pruning.method import Method
from treesearch.pruning.operators import Operator, Prune
from treesearch.pruning.scoring import takes_arguments
from treesearch.pruning.space import OPTIMUM
from treesearch.pruning.splitting import Unprune
from treesearch.tree.tree import Grower, Tree

CHECK_GROUP = "treesearch.checks"
"""Entry points to functions that check another package's parts, and return False for the rest."""
_FUNCTION_KINDS = ("evaluation", "teacher", "grower", "last step", "refit")
_VIEW_MEMBERS = ("state", "refitted", "objective", "gradient", "hessian", "scores")
"""What a refit may read from its argument, a `SumView`, and a tree does not have."""


def check_part(part: object, data: Data | Hashable | None = None, kind: str | None = None) -> None:
    """Raise `MethodError` if a method, or any one of its parts, misbehaves.

    A part of a pruning method is run on small trees with empty leaves and missing values, and on a
    single leaf. It must keep to what it declares, end, repeat itself, give the same tree traced and
    on the fast paths, report gains that match f, and as a leaf cost look at one node at a time.
    Growers, spaces, and the parts of a compression or a committee are tried likewise.

    Args:
        part: What to check.
        data: Rows to grow the trees from, for a part that is tied to certain features. By default
            rows are made up, with as many classes and whichever extras the part needs. For a
            `Space`, it is the state to start from.
        kind: What a plain function is meant as: "evaluation", "teacher", "grower", "last step" or
            "refit". By default that is told by what it returns.
    """
    check_choice("kind", kind, (None, *_FUNCTION_KINDS))
    if isinstance(part, type):
        raise MethodError(f"check_part takes an object, such as {part.__name__}(); got the class")
    if isinstance(part, Metric):
        raise MethodError(f"{part.name} is a metric, not a part; check costs.loss(metric) instead")
    if implements(part, Space):
        _check_space(part, data)
        return
    for entry_point in entry_points(group=CHECK_GROUP):
        check_if_theirs = entry_point.load()
        if check_if_theirs(part):
            return
    rows = None if data is None else _sample(as_dataset(cast(Data, data)))
    with warnings.catch_warnings(action="ignore", category=BudgetWarning):
        warnings.simplefilter("ignore", SizeWarning)
        kind = kind or _kind_of_function(part, rows)
        if kind == "grower":
            _check_grower(cast(Grower, part), rows)
        elif (compression := _compression_around(part, kind)) is not None:
            check_compression(compression, name_of(part), rows or _rows_for(part))
        else:
            for method in _methods_around(part, kind):
                check_method(method, name_of(part), rows)


def _sample(data: Dataset) -> Dataset:
    shuffled = np.random.default_rng(0).permutation(len(data))
    return data.take(shuffled[:MOST_ROWS])


def _rows_for(part: object) -> Dataset:
    """Made-up rows of two classes, or with a numeric target if the part is for regression."""
    return made_up_rows(None if declared(part, "task") == "regression" else 2)


def _kind_of_function(part: object, rows: Dataset | None) -> str | None:
    """Which of `_FUNCTION_KINDS` a part is, or None if it is neither a function nor a model.

    A function is called with each kind's arguments in turn, to see which it accepts and what it
    returns. One that accepts none is taken for an evaluation, unless it fails as a refit would.
    """
    if implements(part, Predictor):
        return "teacher"
    if not callable(part):
        return None
    evidence = next(examples(rows or _rows_for(part)))
    if not takes_arguments(part, 1):
        is_number = isinstance(_result_of(part, evidence.tree, evidence), int | float | np.number)
        return "evaluation" if is_number else "last step"
    if isinstance(_result_of(part, evidence.tree), int | float | np.number):
        return "evaluation"
    if _result_of(part, evidence) is not None:
        return "teacher"
    if _result_of(part, evidence.train) is not None:
        return "grower"
    failure = _failure_of(part, evidence.tree)
    reads_view = isinstance(failure, AttributeError) and failure.name in _VIEW_MEMBERS
    return "refit" if reads_view else "evaluation"


def _result_of(function: Callable[..., object], *arguments: object) -> object:
    """What a function returns, or None if it fails, as it does for another kind's arguments."""
    try:
        return function(*arguments)
    except Exception:
        return None


def _failure_of(function: Callable[..., object], argument: object) -> Exception | None:
    """The exception that a function raises for this argument, or None if it raises none."""
    try:
        function(argument)
    except Exception as error:
        return error
    return None


def _methods_around(part: object, kind: str | None) -> list[Method]:
    """Methods that differ from a plain one only in this part."""
    cost = costs.training_loss(1.0)
    if isinstance(part, Method):
        return [part]
    if kind == "teacher":
        return [Method([Prune()], cost, BottomUp(), teacher=cast(Teaching, part))]
    if kind == "last step":
        return [Method([Prune()], cost, BottomUp(), finish=cast(LastStep, part))]
    if implements(part, Constraint):
        return [Method([Prune()], cost, BottomUp(), constraints=part)]
    if implements(part, Strategy):
        traits = StrategyTraits.of(part)
        methods = [Method([Prune()], cost, part)]
        if traits.ends and OPTIMUM not in traits.requires:
            methods.append(Method([Prune(), Unprune()], cost, part))
        return methods
    if implements(part, Operator):
        # The second method also cuts, so that the operator meets trees that it has not made.
        return [Method([part], cost, BottomUp()), Method([Prune(), part], cost, HillClimbing())]
    if declared(part, "choose"):  # `Method` then says what else a selection must have.
        # The candidates run from the whole tree to one leaf, so that a pick by chance shows.
        family = [costs.training_loss(per_leaf) for per_leaf in (0.0, 1.0, 3.0, 1e6)]
        return [Method([Prune()], family, BottomUp(), cast(Selection, part))]
    return [Method([Prune()], part, BottomUp())]


def _compression_around(part: object, kind: str | None) -> Compression | None:
    """A compression that differs from a plain one only in this part, if the part is for sums."""
    if isinstance(part, Compression):
        return part
    if kind == "refit":
        return Compression(refit=cast(Refit, part))
    if implements(part, SumOperator):
        return Compression([AddSplits(), DropTwigs(), part])
    if implements(part, StudentSettings):
        return Compression(evaluation=part)
    if implements(part, Strategy) and SIZES in StrategyTraits.of(part).requires:
        return Compression(strategy=part)
    if declared(part, "suits") != "sum":
        return None
    if implements(part, Selection):
        return Compression(selection=part)
    if kind == "teacher":
        return Compression(teacher=cast(Teaching, part))
    return Compression(finish=cast(LastStep, part))


def _check_space(space: Space[Hashable], start: Hashable | None) -> None:
    if start is None:
        start = declared(space, "start")
    if start is None:
        raise MethodError("a space is checked from a state; call check_part(space, start)")
    for problem in space_problems(space, start):
        raise MethodError(f"{name_of(space)} breaks the contract: {problem}")


def _check_grower(grower: Grower, rows: Dataset | None) -> None:
    for problem in _grower_problems(grower, rows or _rows_for(grower)):
        raise MethodError(f"{name_of(grower)} breaks the contract: {problem}")


def _grower_problems(grower: Grower, rows: Dataset) -> Iterator[str]:
    tree: object = grower(rows)
    if not isinstance(tree, Tree):
        yield f"a grower must give a Tree; got {tree!r}"
        return
    if tree.schema.names != rows.schema.names or tree.schema.classes != rows.schema.classes:
        yield "the tree has other features or classes than the rows; grow it with their schema"
    if not np.isclose(tree.n[0], rows.weights.sum()):
        yield "the tree's counts are not the rows'; end with tree.recount(rows)"
    stopping = stopping_of(grower)
    if 0 <= stopping.max_depth < tree.depth:
        yield f"it declares max_depth = {stopping.max_depth}, but grew a depth of {tree.depth}"
    # As in C4.5, it is enough that two branches of each split have the least weight.
    is_heavy = tree.n[1:] >= stopping.min_leaf * (1 - 1e-6)
    n_heavy_branches = np.bincount(tree.parent[1:], is_heavy, tree.n_nodes)
    if declared(grower, "min_leaf") and (n_heavy_branches[~tree.is_leaf] < 2).any():
        yield f"it declares min_leaf = {stopping.min_leaf:g}, but split off fewer rows"
    if grower(rows) != tree:
        yield "another run gave another tree; keep no state, and seed any randomness"
