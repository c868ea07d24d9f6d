"""How probabilities become labels, where the likeliest class is not the one to give."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypeAlias

import numpy as np
from attrs import field, frozen
from numpy.typing import ArrayLike

from treesearch.core.errors import MethodError, check_choice, check_number, suggestion, validator
from treesearch.core.ties import first_highest
from treesearch.core.values import Array, Floats, Ints
from treesearch.data.labels import Label, positions_in

Matrix = tuple[tuple[float, ...], ...]
ClassWeight: TypeAlias = Mapping[Label, float] | Literal["balanced"]
"""A weight for each class by its label, as in scikit-learn."""


def cost_matrix(given: object, name: str = "costs") -> Matrix:
    """Return a checked square table as nested tuples. Errors call it ``name``."""
    try:
        table = np.array(given, dtype=np.float64)
    except (TypeError, ValueError):
        table = np.empty(0)
    if table.ndim != 2 or len(table) != table.shape[1] or not np.isfinite(table).all():
        raise MethodError(
            f"{name} must be classes × classes of finite numbers, with a row for each true class, "
            f"such as [[0, 1], [5, 0]]; got {given!r}"
        )
    return tuple(map(tuple, table.tolist()))


def check_classes(costs: Matrix, count: int) -> None:
    if len(costs) != count:
        raise MethodError(
            f"the cost matrix is for {len(costs)} classes, but there are {count}; "
            "give a row and a column for each class, in their order"
        )


def position_of(
    positive: object, classes: Sequence[Label], name: str = "the positive class"
) -> int:
    """Return a label's position among the classes. Errors call the label ``name``."""
    position = int(positions_in(classes, [positive])[0])
    if position < 0:
        raise MethodError(f"{name} {positive!r} is not a class; {suggestion(positive, classes)}")
    return position


def class_factors(class_weight: ClassWeight, classes: Sequence[Label], totals: Array) -> Floats:
    """What scikit-learn's ``class_weight``, a dict or "balanced", multiplies each class by."""
    if isinstance(class_weight, str):
        even_share = totals.sum() / max(np.count_nonzero(totals), 1)
        # A class with no weight gets the factor 1, or 0 if no class has any weight.
        divisors = np.where(totals > 0, totals, even_share or 1.0)
        return np.asarray(even_share / divisors)
    factors = np.ones(len(classes) + 1)  # A label that is no class has position −1, the spare.
    factors[positions_in(classes, list(class_weight))] = list(class_weight.values())
    return factors[:-1]


def check_class_weight(class_weight: object, classes: Sequence[Label]) -> None:
    if not isinstance(class_weight, Mapping):
        if not isinstance(class_weight, str) or class_weight != "balanced":
            raise MethodError(f'class_weight must be a dict or "balanced"; got {class_weight!r}')
        return
    for label, weight in class_weight.items():
        position_of(label, classes, "class_weight's key")
        check_number(f"the class weight of {label!r}", weight, 0)


@frozen
class Decision:
    """Gives the class of least expected cost. Get one from `Tree.decide`.

    Attributes:
        kind: What it was made from: "costs", "class_weight" or "threshold".
        costs: ``costs[true][given]``, in the order of the classes.
        favoured: The position of the class that wins a tie, as the positive class does at its
            threshold. Other ties go to the first.
    """

    kind: str = field(validator=validator(check_choice, ("costs", "class_weight", "threshold")))
    costs: Matrix = field(converter=cost_matrix)
    favoured: int = 0

    def __attrs_post_init__(self) -> None:
        if type(self.favoured) is not int or not 0 <= self.favoured < len(self.costs):
            raise MethodError(f"favoured must be a class's position; got {self.favoured!r}")

    @property
    def benefits(self) -> Floats:
        """True classes × labels: how much less a label costs than the worst for that class.

        The columns are in the order of `order`.
        """
        costs = np.array(self.costs)
        saved: Floats = (costs.max(axis=1, keepdims=True) - costs)[:, self.order]
        return saved

    @property
    def order(self) -> Ints:
        """The classes in the order in which they win ties."""
        return np.argsort(np.arange(len(self.costs)) != self.favoured, kind="stable")

    def __call__(self, shares: Floats) -> Ints:
        """Each row's class position, from rows × classes of probabilities or counts."""
        return self.order[first_highest(shares @ self.benefits)]


def labels_of(shares: Floats, decision: Decision | None) -> Ints:
    """Each row's class position: the decision's, or else the first of the likeliest."""
    return first_highest(shares) if decision is None else decision(shares)


def decision_from(
    classes: Sequence[Label] | None,
    totals: Floats,
    *,
    costs: ArrayLike | None = None,
    class_weight: ClassWeight | None = None,
    threshold: float | None = None,
    positive: Label | None = None,
) -> Decision | None:
    """The decision that one of the settings describes, or None if none is given.

    ``totals`` is each class's weight, which "balanced" needs.
    """
    given = {"costs": costs, "class_weight": class_weight, "threshold": threshold}
    named = [name for name, value in given.items() if value is not None]
    if not named:
        return None
    if len(named) > 1:
        raise MethodError(f"{' and '.join(named)} each set the labels; give only one")
    if classes is None:
        raise MethodError(f"{named[0]} is for classification, and the target is a number")
    if costs is not None:
        check_classes(cost_matrix(costs), len(classes))
        return Decision("costs", costs)
    if class_weight is not None:
        check_class_weight(class_weight, classes)
        factors = class_factors(class_weight, classes, totals)
        is_error = 1 - np.eye(len(classes))
        return Decision("class_weight", factors[:, None] * is_error)
    assert threshold is not None
    check_number("threshold", threshold, 0, 1)
    if len(classes) != 2:
        raise MethodError(f"a threshold needs 2 classes, and there are {len(classes)}; give costs")
    return at_threshold(threshold, 1 if positive is None else position_of(positive, classes))


def at_threshold(threshold: float, positive: int) -> Decision:
    """The decision that gives the positive of two classes if its probability is ≥ the threshold."""
    costs = np.zeros((2, 2))
    negative = 1 - positive
    # Under these costs, the two labels are expected to cost the same just at the threshold.
    costs[negative, positive] = threshold
    costs[positive, negative] = 1 - threshold
    return Decision("threshold", costs, positive)
