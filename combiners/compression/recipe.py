"""A way to compress, as a value."""

from typing import Any

from attrs import field, frozen

from combiners.compression.evaluation import StudentLoss
from combiners.compression.limits import Limits
from combiners.compression.operators import AddSplits, DropTrees, DropTwigs, Operator
from combiners.compression.refit import NewtonRefit
from combiners.compression.space import CompressionSpace, Refit
from combiners.compression.strategy import GrowAndPrune
from combiners.compression.teachers import Teacher
from treesearch.core.errors import MethodError, check_number, validator
from treesearch.core.space import Strategy, check_pairing


def _operators(given: Any) -> tuple[Operator, ...]:
    listed = tuple(given) if isinstance(given, list | tuple) else (given,)
    if not listed or any(isinstance(own, type) or not isinstance(own, Operator) for own in listed):
        raise MethodError(
            "operators must be objects with a name and a propose method, such as "
            f"[AddSplits(), DropTwigs()]; got {given!r}"
        )
    return listed


@frozen
class Compression:
    """The parts of a compression. Give one to `compress` as its ``recipe``.

    Attributes:
        operators: What edits a sum of trees.
        evaluation: What the edits and the refit lower.
        strategy: What walks the space. `HillClimbing`, `Beam` and the like will do.
        refit: A function from a view to a view with better leaves, or None to keep them.
        start: Begin with the large model's own trees, cut to this multiple of the size aimed at.
            At 0, begin with no trees.

    >>> Compression([DropTwigs()], start=2).strategy
    GrowAndPrune(overshoot=1.6, cycles=2)
    """

    operators: tuple[Operator, ...] = field(
        default=(AddSplits(), DropTwigs(), DropTrees()), converter=_operators
    )
    evaluation: StudentLoss = field(factory=StudentLoss)
    strategy: Strategy = field(factory=GrowAndPrune)
    refit: Refit | None = field(factory=NewtonRefit)
    start: float = field(default=0.0, kw_only=True, validator=validator(check_number, 0))

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.evaluation, StudentLoss):
            raise MethodError(
                f"evaluation must be a StudentLoss, which takes a loss; got {self.evaluation!r}"
            )
        if self.refit is not None and (isinstance(self.refit, type) or not callable(self.refit)):
            raise MethodError(f"refit must be such as NewtonRefit(), or None; got {self.refit!r}")
        check_pairing(self.strategy, CompressionSpace.offers, "a compression")


def usual_recipe(teacher: Teacher, limits: Limits) -> Compression:
    if teacher.monotone:  # Each new leaf is a mean of those that it replaces, and so in order.
        return Compression([DropTwigs(), DropTrees()], refit=None, start=1.6)
    if teacher.is_forest and limits.max_loss is None:
        # A forest's budget is large, and its own splits fill most of it sooner than a search does.
        return Compression(strategy=GrowAndPrune(1.25, 1), refit=NewtonRefit(1), start=0.6)
    return Compression()
