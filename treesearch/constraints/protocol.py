"""The protocol of constraints, and the optional members by which one steers a search."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, Protocol

from treesearch.core.declarations import implements
from treesearch.core.errors import MethodError, name_of
from treesearch.core.values import Bools
from treesearch.data.dataset import Data, Dataset
from treesearch.data.schema import Schema
from treesearch.ensemble.ensemble import TreeEnsemble, rows_for_ensemble
from treesearch.growing.split_limits import SplitLimits, merged
from treesearch.tree.prediction import aligned
from treesearch.tree.split_tests import SplitTest
from treesearch.tree.tree import Tree, check_tree


class Constraint(Protocol):
    """Anything with a ``violations`` method. A search then takes no move that would break it.

    The optional members in `protocols` let a constraint steer the search at the kernels' speed.
    """

    def violations(self, model: Any, rows: Dataset | None, /) -> Iterable[str]:
        """A sentence for each way in which a `Tree` or a `TreeEnsemble` breaks the constraint.

        ``rows`` are the real training rows in the model's codes, if they were given.
        """


class LimitsSplits(Protocol):
    """A constraint that kernels can keep. It must hold wherever its limits do."""

    def split_limits(self, schema: Schema, total_weight: float) -> SplitLimits:
        """The limits for a table. It should refuse a schema that it does not suit."""


class ChecksSplits(Protocol):
    """A constraint that each split can check alone. `Optimal` is exact under it."""

    def allows_splits(self, tree: Tree, rows: Dataset | None) -> Bools:
        """A mask of the nodes whose split, with the children that it makes, is allowed."""


class KeepsTop(Constraint, Protocol):
    """A constraint that fixes the top of a tree."""

    @property
    def top(self) -> str | SplitTest | Tree:
        """The first split's feature, the first split's test, or a tree of the first splits."""


class AdjustsValues(Protocol):
    """A constraint that any tree can be made to keep, by changing what its leaves predict."""

    def adjusted(self, tree: Tree, rows: Dataset | None) -> Tree:
        """The tree itself if it keeps the constraint, and else one with other values."""


def as_constraints(given: Constraint | Iterable[Constraint] | None) -> tuple[Constraint, ...]:
    """None, one constraint or several, as a tuple. Anything else is refused."""
    if given is None:
        return ()
    constraints = tuple(given) if isinstance(given, list | tuple | set) else (given,)
    for constraint in constraints:
        if isinstance(constraint, type) or not implements(constraint, Constraint):
            raise MethodError(
                "constraints must be a list of objects with a violations method, such as "
                f"[LeafSize(rows=50)]; got {constraint!r}"
            )
    return constraints


def steers(constraint: Constraint) -> bool:
    """Whether a constraint has any of the optional members, so that no cut need be checked."""
    protocols = LimitsSplits, ChecksSplits, KeepsTop, AdjustsValues
    return any(implements(constraint, protocol) for protocol in protocols)


def without_split_limits(constraints: Iterable[Constraint]) -> list[Constraint]:
    """The constraints that give kernels no limits, and so can only be checked on a built model."""
    return [each for each in constraints if not implements(each, LimitsSplits)]


def limits_of(
    constraints: Iterable[Constraint], schema: Schema, total_weight: float
) -> SplitLimits:
    """The limits that some constraints set together."""
    limiting = (each for each in constraints if implements(each, LimitsSplits))
    return merged(each.split_limits(schema, total_weight) for each in limiting)


def broken(
    model: Tree | TreeEnsemble, constraints: Iterable[Constraint], rows: Dataset | None
) -> list[str]:
    """Every violation, for rows that are in the model's codes."""
    sentences: list[str] = []
    for constraint in constraints:
        said: object = constraint.violations(model, rows)
        if isinstance(said, str):
            said = [said]
        if not isinstance(said, Iterable | None):
            raise MethodError(
                f"violations of {name_of(constraint)} must give a sentence for each fault, and "
                f"none if the constraint holds; got {said!r}"
            )
        sentences += [str(sentence) for sentence in said or () if sentence]
    return sentences


def violations(
    model: Tree | TreeEnsemble, constraints: Sequence[Constraint], data: Data | None = None
) -> list[str]:
    """A sentence for each way in which a model breaks some constraints; empty if they all hold.

    Args:
        model: Any `Tree` or `TreeEnsemble`, also one read by `from_sklearn` or `from_model`.
        constraints: The constraints.
        data: The rows to count in the leaves. Without them, the model's own counts are used.

    >>> import treesearch as ts
    >>> tree = ts.grow(([[1], [2], [3], [4]], list("aabb")))
    >>> violations(tree, [ts.Without("x0"), ts.LeafSize(rows=2)])
    ["The feature 'x0' is tested, though it is to be left out."]
    """
    rows = None
    if isinstance(model, TreeEnsemble):
        rows = None if data is None else rows_for_ensemble(model, data)
    else:
        check_tree(model)
        if data is not None:
            model, rows = aligned(model, data)
    return broken(model, as_constraints(constraints), rows)
