"""The kinds of evaluation. Leaf costs and scores of trees define a global f; move scores do not."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import ClassVar, TypeAlias, cast

import attrs
from attrs import field, frozen
from numpy.typing import ArrayLike

from treesearch.core.declarations import declared
from treesearch.core.errors import MethodError, check_choice, name_of, validator
from treesearch.core.values import fields_may_be_added
from treesearch.data.encoding import Task
from treesearch.fitting.evidence import Evidence
from treesearch.pruning.nodes import Branches, Nodes, Splits
from treesearch.tree.tree import Tree


def check_function(name: str, value: object) -> None:
    if not callable(value):
        raise MethodError(f"{name} must be a function; got {value!r}")


_is_function = validator(check_function)


def _checked_needs(needs: str | Collection[str] | None) -> str | tuple[str, ...] | None:
    if isinstance(needs, list | tuple | set | frozenset):
        for need in needs:
            check_choice("needs", need, (None, "holdout", "train"))
        return tuple(sorted(filter(None, needs)))
    check_choice("needs", needs, (None, "holdout", "train"))
    return cast(str | None, needs)


@frozen(repr=False)
class _Expression:
    """What the kinds of evaluation share.

    Each has a ``kind``. A user's wrapper that passes it on is taken for the kind that it wraps.
    """

    needs: str | tuple[str, ...] | None = field(
        default=None, kw_only=True, converter=_checked_needs
    )
    task: Task | None = field(
        default=None,
        kw_only=True,
        validator=validator(check_choice, (None, "classification", "regression")),
    )
    meaning: str | Callable[[Evidence], str] | None = field(default=None, kw_only=True, eq=False)

    @property
    def any_columns(self) -> bool:
        """False, since its expression could depend on a feature's position."""
        return False

    def __repr__(self) -> str:
        values = attrs.asdict(self, recurse=False)
        fields = attrs.fields(type(self))
        functions = [name_of(values[each.name]) for each in fields if not each.kw_only]
        keywords = [each.name for each in fields if each.kw_only and each.eq]
        settings = [f"{name}={name_of(values[name])}" for name in keywords if values[name]]
        return f"{type(self).__name__}({', '.join(functions + settings)})"


@fields_may_be_added
@frozen(repr=False)
class LeafCost(_Expression):
    """f is minus the sum of a cost over the leaves, and of ``split`` over the internal nodes.

    Bottom-up search with any-depth pruning is exactly optimal for it.

    Attributes:
        cost: A numpy expression over `Nodes`, such as ``lambda node: node.errors + 0.5``.
        split: What an internal node costs, as an expression over `Splits`.
        needs: "holdout" if an expression reads ``node.holdout``.
        task: "classification" or "regression", if it suits only one.
        follows_goal: True if the cost serves the metric in ``node.evidence.goal``. If not, a
            method that is given a metric or costs sees the classes weighted instead.
        meaning: What the summed cost is, in words such as "the number of errors", for the page of
            `explore`; or a function from the `Evidence` to such words.
    """

    cost: Callable[[Nodes], ArrayLike] = field(validator=_is_function)
    split: Callable[[Splits], ArrayLike] | None = field(
        default=None, kw_only=True, validator=validator(check_function, optional=True)
    )
    follows_goal: bool = field(default=False, kw_only=True)
    kind: ClassVar[str] = "leaf cost"

    @property
    def any_columns(self) -> bool:
        """Whether it has no cost of splits, which could depend on a feature's position."""
        return self.split is None


@fields_may_be_added
@frozen(repr=False)
class MoveScore(_Expression):
    """The gain of making a leaf of each node, given the branch now under it. There is no global f.

    A score within the tolerance of 0 is a tie, so the node is cut.

    Attributes:
        score: A numpy expression over `Branches`.
        needs: "holdout" if it reads ``branch.holdout``.
        task: "classification" or "regression", if it suits only one.
        meaning: What the score is, in words. See `LeafCost`.
    """

    score: Callable[[Branches], ArrayLike] = field(validator=_is_function)
    kind: ClassVar[str] = "move score"


@fields_may_be_added
@frozen(repr=False)
class SplitScore(_Expression):
    """The worth of each node's own split, which a cut loses. There is no global f.

    Attributes:
        score: A numpy expression over `Splits`, such as ``lambda split: split.gain_ratio``.
        meaning: What the score is, in words. See `LeafCost`.
    """

    score: Callable[[Splits], ArrayLike] = field(validator=_is_function)
    kind: ClassVar[str] = "split score"


@fields_may_be_added
@frozen(repr=False)
class WeakestLink(_Expression):
    """A cut loses the risk that it adds for each leaf removed. There is no global f.

    That loss is (R(leaf) − R(branch)) / (leaves − 1).

    Attributes:
        risk: A numpy expression over `Nodes` that gives R for a leaf.
        meaning: What R is, in words. See `LeafCost`.
    """

    risk: Callable[[Nodes], ArrayLike] = field(validator=_is_function)
    kind: ClassVar[str] = "weakest link"


@fields_may_be_added
@frozen(repr=False)
class TreeScore(_Expression):
    """f is any function of a whole tree and the `Evidence`. It is called for every state weighed.

    Attributes:
        score: Such as ``lambda tree, evidence: -tree.error(evidence.holdout)``. In a study or a
            cross-validation, the evidence is the fold's.
        needs: "holdout", "train" or both, for the rows that it reads.
        task: "classification" or "regression", if it suits only one.
        meaning: What the score is, in words. See `LeafCost`.
    """

    score: Callable[[Tree, Evidence], float] = field(validator=_is_function)
    kind: ClassVar[str] = "tree score"


Local: TypeAlias = MoveScore | SplitScore | WeakestLink
"""The evaluations that score only cuts, and have no f for a whole tree."""
Vectorised: TypeAlias = LeafCost | Local
"""The evaluations that score all of a tree's nodes in one call."""
Evaluation: TypeAlias = Vectorised | TreeScore | Callable[..., float]

_KINDS = {kind.kind: kind for kind in (LeafCost, MoveScore, SplitScore, WeakestLink, TreeScore)}


def as_evaluation(part: object) -> Evaluation:
    """A part as an evaluation.

    A built-in kind or a function is returned as it is. Any other object is copied into the kind
    that it declares, or into a `LeafCost` if it just has a ``cost``.
    """
    if isinstance(part, Vectorised | TreeScore):
        return part
    if callable(part) and not isinstance(part, type):
        return part
    kind = None if isinstance(part, type) else _KINDS.get(str(declared(part, "kind")))
    if kind is None and not isinstance(part, type) and callable(declared(part, "cost")):
        kind = LeafCost
    if kind is None:
        raise MethodError(
            "evaluation must be a LeafCost, a move score, a function from a tree to a number, "
            f"or a list of these; got {part!r}"
        )
    attributes = {name: declared(part, name) for name in attrs.fields_dict(kind)}
    make = cast(Callable[..., Evaluation], kind)
    return make(**{name: value for name, value in attributes.items() if value is not None})
