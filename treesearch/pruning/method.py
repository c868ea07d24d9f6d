"""A pruning method as a value."""

from __future__ import annotations

from collections.abc import Iterable

from attrs import field, frozen

from treesearch.constraints.protocol import Constraint, as_constraints
from treesearch.core.declarations import declared, implements
from treesearch.core.display import Displayed
from treesearch.core.errors import MethodError, name_of
from treesearch.core.space import Strategy, StrategyTraits, check_pairing
from treesearch.core.values import fields_may_be_added
from treesearch.data.schema import Schema
from treesearch.fitting.evidence import check_suits, needs_of
from treesearch.fitting.last_steps import LastStep, as_steps
from treesearch.fitting.selection import Selection, check_selection
from treesearch.fitting.teacher import Teaching, as_teacher
from treesearch.pruning.evaluations import Evaluation, Local, as_evaluation
from treesearch.pruning.operators import Operator, may_only_cut, rewrites
from treesearch.pruning.space import offers_of


def _as_operators(parts: Operator | Iterable[Operator]) -> tuple[Operator, ...]:
    operators = tuple(parts) if isinstance(parts, Iterable) else (parts,)
    for operator in operators:
        if isinstance(operator, type) or not implements(operator, Operator):
            raise MethodError(f"operators must be objects such as Prune(); got {operator!r}")
    return operators


def _as_evaluations(parts: object) -> Evaluation | tuple[Evaluation, ...]:
    """One evaluation, or a family of them as a tuple."""
    if isinstance(parts, Iterable) and not isinstance(parts, str):
        members = tuple(parts)
        if members:
            return tuple(map(as_evaluation, members))
    return as_evaluation(parts)  # This refuses a string or an empty list.


@fields_may_be_added
@frozen
class Method(Displayed):
    """Operators, an evaluation and a strategy. Parts that cannot work together are refused.

    Attributes:
        operators: What makes the edges of the space.
        evaluation: What scores states or moves. A list is a family: each member gets a search of
            its own, and the selection picks among their results.
        strategy: What walks the space.
        selection: What picks among the trees passed, if the last is not the answer.
        teacher: A `Teacher`, or any function from the `Evidence` to the rows to search on.
        finish: Steps that then change the tree's predictions, such as `Shrink` and `Decide`. The
            selection sees each tree as they leave it.
        constraints: What the tree must keep to, such as `Monotone` and `LeafSize`.
        name: What tables and pictures call the method.
        warns: Whether to warn if the result is one leaf that never predicts a rare class.
    """

    operators: tuple[Operator, ...] = field(converter=_as_operators)
    evaluation: Evaluation | tuple[Evaluation, ...] = field(converter=_as_evaluations)
    strategy: Strategy
    selection: Selection | None = None
    teacher: Teaching | None = field(default=None, kw_only=True, converter=as_teacher)
    finish: tuple[LastStep, ...] = field(default=(), kw_only=True, converter=as_steps)
    constraints: tuple[Constraint, ...] = field(default=(), kw_only=True, converter=as_constraints)
    name: str | None = field(default=None, kw_only=True, eq=False)
    warns: bool = field(default=True, kw_only=True, eq=False, repr=False)

    def __attrs_post_init__(self) -> None:
        for evaluation in self.evaluations:
            self._check_evaluation(evaluation)
        self._check_that_it_ends()
        self._check_selection()
        check_suits([self.selection, self.teacher, *self.finish], "tree")

    def _check_evaluation(self, evaluation: Evaluation) -> None:
        partner = f"{name_of(evaluation)} and {list(self.operators)}"
        check_pairing(self.strategy, offers_of(self.operators, evaluation), partner)
        for operator in self.operators:
            if isinstance(evaluation, Local) and not may_only_cut(operator):
                raise MethodError(
                    f"{operator!r} cannot go with {evaluation!r}, which scores only cuts; "
                    "use a LeafCost, or leave the operator out"
                )

    def _check_that_it_ends(self) -> None:
        for operator in filter(rewrites, self.operators):
            if StrategyTraits.of(self.strategy).ends is False:
                raise MethodError(
                    f"{self.strategy!r} cannot go with {operator!r}: it accepts losses that a "
                    "rewrite can win back, so it could loop for ever; use no slack, or a strategy "
                    "such as HillClimbing() or Annealing()"
                )

    def _check_selection(self) -> None:
        if self.selection is None:
            if is_family(self):
                raise MethodError("a list of evaluations needs a selection, such as OnHoldout()")
            return
        check_selection(self.selection)
        can_be_matched = is_family(self) or StrategyTraits.of(self.strategy).descends is not False
        if "folds" in needs_of(self.selection) and not can_be_matched:
            raise MethodError(
                f"{self.selection!r} cannot go with {self.strategy!r}, whose trees cannot be "
                "matched across folds; use a descent such as GreedyDescent(), or a list of "
                "evaluations"
            )

    @property
    def evaluations(self) -> tuple[Evaluation, ...]:
        """The members of the family, or the one evaluation."""
        return self.evaluation if isinstance(self.evaluation, tuple) else (self.evaluation,)

    @property
    def needs(self) -> frozenset[str]:
        """The data that it needs, out of "holdout", "train" and "folds"."""
        parts: tuple[object, ...] = (
            *self.operators,
            *self.evaluations,
            self.selection,
            self.teacher,
            *self.finish,
            *self.constraints,
        )
        for_teacher = frozenset({"train"} if self.teacher else ())
        return for_teacher.union(*map(needs_of, parts)) - {"evidence"}

    @property
    def task(self) -> str | None:
        """The one task that it suits, if it does not suit both."""
        parts = (*self.operators, *self.evaluations)
        tasks = (declared(part, "task") for part in parts)
        return next((str(task) for task in tasks if task), None)


def is_family(method: Method) -> bool:
    """Whether a method has a list of evaluations, each of which gets a search of its own."""
    return isinstance(method.evaluation, tuple)


def title_of(method: Method) -> str:
    return "this method" if method.name is None else f"the method {method.name!r}"


def suits(method: Method, schema: Schema) -> bool:
    return method.task in (None, "regression" if schema.is_regression else "classification")


def check_task(method: Method, schema: Schema) -> None:
    if not suits(method, schema):
        kind = "continuous" if schema.is_regression else "a class"
        raise MethodError(
            f"{title_of(method)} is for {method.task} only, and the target {schema.target!r} is "
            f"{kind}; use a method for both, such as ccp-cv or rep, or if that reading is "
            "wrong, give another target= (--target) or task= (--task)"
        )
