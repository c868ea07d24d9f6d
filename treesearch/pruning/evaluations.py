"""The kinds of evaluation: leaf costs, which define a global f, and move scores, which do not."""

from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import attrs
import numpy as np
from attrs import field, frozen

from treesearch.core.arrays import Floats, read_only
from treesearch.core.errors import MethodError, check_choice, suggestion, validator
from treesearch.core.ties import TOLERANCE, differences
from treesearch.data.encoding import Task
from treesearch.pruning.nodes import Branches, Nodes, Splits
from treesearch.tree.shape import branch_totals
from treesearch.tree.tree import Tree

# What numpy says when an array is used as one number.
_SCALAR_SIGNS = ("truth value of an array", "converted to Python scalars")


def name_of(part: object) -> str:
    """A function's name, or any other part's repr."""
    return getattr(part, "__name__", None) or repr(part)


def _callable(_: Any, attribute: Any, value: Any) -> None:
    if not callable(value):
        raise MethodError(f"{attribute.name} must be a function of the nodes; got {value!r}")


@frozen(repr=False)
class _Expression:
    needs: Literal["holdout"] | None = field(
        default=None, kw_only=True, validator=validator(check_choice, (None, "holdout"))
    )
    task: Task | None = field(
        default=None,
        kw_only=True,
        validator=validator(check_choice, (None, "classification", "regression")),
    )

    def __repr__(self) -> str:
        given = [(f, getattr(self, f.name)) for f in attrs.fields(type(self))]
        parts = [name_of(value) for f, value in given if not f.kw_only]
        parts += [f"{f.name}={name_of(value)}" for f, value in given if f.kw_only and value]
        return f"{type(self).__name__}({', '.join(parts)})"

    def _evaluate(self, function: Callable[[Any], Any], nodes: Nodes, *, splits: bool) -> Floats:
        """One number for each node. With ``splits``, those of leaves do not matter."""
        try:
            with np.errstate(all="ignore"):
                raw = function(nodes)
        except AttributeError as error:
            if error.obj is not nodes:
                raise
            hint = suggestion(error.name, (name for name in dir(nodes) if name[0] != "_"))
            if hasattr(Branches, error.name or ""):
                hint = "only a MoveScore sees the branch under a node"
            raise MethodError(f"{self!r} cannot read node.{error.name}; {hint}") from None
        except (TypeError, ValueError) as error:
            if not any(sign in str(error) for sign in _SCALAR_SIGNS):
                raise
            raise MethodError(
                f"{self!r} gets arrays with an entry for each node; write np.where in place of "
                "if, np.maximum for max, and np.sqrt for math.sqrt"
            ) from error
        try:
            if raw is None:
                raise TypeError
            values, shape = np.asarray(raw, dtype=np.float64), nodes._summary[0].shape
            values = values if values.shape == shape else np.broadcast_to(values, shape)
        except (TypeError, ValueError):
            raise MethodError(
                f"{self!r} must give one number for each of {len(nodes.n)} nodes; "
                f"got {type(raw).__name__} of shape {np.shape(raw)}"
            ) from None
        if splits:
            values = np.where(nodes._tree.is_leaf[nodes._at], 0.0, values)
        if (undefined := np.isnan(values)).any():
            at = int(undefined.argmax())
            raise MethodError(
                f"{self!r} gave NaN at node {nodes.id[at]}, which has n = {nodes.n[at]:g}; "
                "guard divisions and logarithms, since a leaf can be empty"
            )
        return read_only(values)


@frozen(repr=False)
class LeafCost(_Expression):
    """f is minus the sum of a cost over the leaves, and of ``split`` over the internal nodes.

    Bottom-up search with any-depth pruning is exactly optimal for it.

    Attributes:
        cost: A numpy expression over `Nodes`, such as ``lambda node: node.errors + 0.5``.
        split: What an internal node costs, in the same form.
        needs: "holdout" if an expression reads ``node.holdout``.
        task: "classification" or "regression", if it suits only one.
    """

    cost: Callable[[Nodes], Any] = field(validator=_callable)
    split: Callable[[Nodes], Any] | None = field(
        default=None, kw_only=True, validator=attrs.validators.optional(_callable)
    )

    def _costs(self, nodes: Nodes) -> tuple[Floats, Floats]:
        """What each node costs as a leaf, and as a split."""
        nodes = nodes._alone(has_tests=False)
        as_leaf = self._evaluate(self.cost, nodes, splits=False)
        if self.split is None:
            return as_leaf, read_only(np.zeros(len(as_leaf)))
        return as_leaf, self._evaluate(self.split, nodes._alone(has_tests=True), splits=True)

    def _totals(self, nodes: Nodes) -> tuple[Floats, Floats]:
        """What each node costs as a leaf, and with the branch that it has."""
        as_leaf, as_split = self._costs(nodes)
        return as_leaf, branch_totals(nodes._tree.end, as_leaf, as_split)

    def _gains(self, branches: Branches) -> Floats:
        as_leaf, as_branch = self._totals(branches)
        return differences(as_branch, as_leaf)


@frozen(repr=False)
class MoveScore(_Expression):
    """The gain of making a leaf of each node, given the branch now under it. There is no global f.

    A score within the tolerance of 0 is a tie, so the node is cut.

    Attributes:
        score: A numpy expression over `Branches`.
        needs: "holdout" if it reads ``branch.holdout``.
        task: "classification" or "regression", if it suits only one.
    """

    score: Callable[[Branches], Any] = field(validator=_callable)

    def _gains(self, branches: Branches) -> Floats:
        scores = self._evaluate(self.score, branches, splits=True)
        return np.where(np.abs(scores) <= TOLERANCE, 0.0, scores)


@frozen(repr=False)
class SplitScore(_Expression):
    """The worth of each node's own split, which a cut loses. There is no global f.

    Attributes:
        score: A numpy expression over `Splits`, such as ``lambda split: split.gain_ratio``.
    """

    score: Callable[[Splits], Any] = field(validator=_callable)

    def _gains(self, branches: Branches) -> Floats:
        splits = Splits(branches._tree, branches._evidence, self.needs)
        return -self._evaluate(self.score, splits, splits=True)


@frozen(repr=False)
class WeakestLink(_Expression):
    """A cut loses the risk that it adds for each leaf removed. There is no global f.

    That loss is (R(leaf) − R(branch)) / (leaves − 1).

    Attributes:
        risk: A numpy expression over `Nodes` that gives R for a leaf.
    """

    risk: Callable[[Nodes], Any] = field(validator=_callable)

    def _risks(self, nodes: Nodes) -> Floats:
        return self._evaluate(self.risk, nodes._alone(has_tests=False), splits=False)

    def _gains(self, branches: Branches) -> Floats:
        risks = self._risks(branches)
        return differences(branches.sum(risks), risks) / np.maximum(branches.leaves - 1, 1)


Local: TypeAlias = MoveScore | SplitScore | WeakestLink
Vectorised: TypeAlias = LeafCost | Local
Evaluation: TypeAlias = Vectorised | Callable[[Tree], float]
