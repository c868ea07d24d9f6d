"""The kinds of evaluation. Leaf costs and scores of trees define a global f; move scores do not."""

from collections.abc import Callable
from typing import Any, TypeAlias

import attrs
from attrs import field, frozen

from treesearch.core.errors import MethodError, check_choice, validator
from treesearch.data.encoding import Task
from treesearch.pruning.evidence import Evidence
from treesearch.pruning.nodes import Branches, Nodes, Splits
from treesearch.tree.tree import Tree


def name_of(part: object) -> str:
    """A function's name, or any other part's repr."""
    return getattr(part, "__name__", None) or repr(part)


def _callable(_: Any, attribute: Any, value: Any) -> None:
    if not callable(value):
        raise MethodError(f"{attribute.name} must be a function; got {value!r}")


def _needs(given: Any) -> Any:
    several = isinstance(given, list | tuple | set | frozenset)
    for need in given if several else [given]:
        check_choice("needs", need, (None, "holdout", "train"))
    return tuple(sorted(filter(None, given))) if several else given


@frozen(repr=False)
class _Expression:
    needs: str | tuple[str, ...] | None = field(default=None, kw_only=True, converter=_needs)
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


@frozen(repr=False)
class LeafCost(_Expression):
    """f is minus the sum of a cost over the leaves, and of ``split`` over the internal nodes.

    Bottom-up search with any-depth pruning is exactly optimal for it.

    Attributes:
        cost: A numpy expression over `Nodes`, such as ``lambda node: node.errors + 0.5``.
        split: What an internal node costs, as an expression over `Splits`.
        needs: "holdout" if an expression reads ``node.holdout``.
        task: "classification" or "regression", if it suits only one.
    """

    cost: Callable[[Nodes], Any] = field(validator=_callable)
    split: Callable[[Splits], Any] | None = field(
        default=None, kw_only=True, validator=attrs.validators.optional(_callable)
    )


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


@frozen(repr=False)
class SplitScore(_Expression):
    """The worth of each node's own split, which a cut loses. There is no global f.

    Attributes:
        score: A numpy expression over `Splits`, such as ``lambda split: split.gain_ratio``.
    """

    score: Callable[[Splits], Any] = field(validator=_callable)


@frozen(repr=False)
class WeakestLink(_Expression):
    """A cut loses the risk that it adds for each leaf removed. There is no global f.

    That loss is (R(leaf) − R(branch)) / (leaves − 1).

    Attributes:
        risk: A numpy expression over `Nodes` that gives R for a leaf.
    """

    risk: Callable[[Nodes], Any] = field(validator=_callable)


@frozen(repr=False)
class TreeScore(_Expression):
    """f is any function of a whole tree and the `Evidence`. It is called for every state weighed.

    Attributes:
        score: Such as ``lambda tree, evidence: -tree.error(evidence.holdout)``. In a study or a
            cross-validation, the evidence is the fold's.
        needs: "holdout", "train" or both, for the rows that it reads.
        task: "classification" or "regression", if it suits only one.
    """

    score: Callable[[Tree, Evidence], float] = field(validator=_callable)


Local: TypeAlias = MoveScore | SplitScore | WeakestLink
Vectorised: TypeAlias = LeafCost | Local
Evaluation: TypeAlias = Vectorised | TreeScore | Callable[..., float]
