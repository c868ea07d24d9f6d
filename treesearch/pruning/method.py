"""A pruning method as a value."""

from collections.abc import Iterable
from typing import Any

from attrs import field, frozen

from treesearch.core.errors import MethodError
from treesearch.core.local import GreedyDescent
from treesearch.core.space import Strategy, check_pairing
from treesearch.data.schema import Schema
from treesearch.pruning.evaluations import Evaluation, Local, Vectorised, name_of
from treesearch.pruning.operators import Graft, Operator
from treesearch.pruning.selection import Selection
from treesearch.pruning.space import is_cut, offers_of


def _operators(given: Any) -> tuple[Operator, ...]:
    operators = tuple(given) if isinstance(given, Iterable) else (given,)
    for operator in operators:
        if isinstance(operator, type) or not isinstance(operator, Operator):
            raise MethodError(f"operators must be objects such as Prune(); got {operator!r}")
    return operators


def _evaluations(given: Any) -> Evaluation | tuple[Evaluation, ...]:
    family = isinstance(given, Iterable) and not isinstance(given, str)
    evaluations = tuple(given) if family else (given,)
    for evaluation in evaluations or (given,):
        if isinstance(evaluation, type) or not (
            isinstance(evaluation, Vectorised) or callable(evaluation)
        ):
            raise MethodError(
                "evaluation must be a LeafCost, a move score, a function from a tree to a number, "
                f"or a list of these; got {evaluation!r}"
            )
    return evaluations if family else evaluations[0]


@frozen
class Method:
    """Operators, an evaluation and a strategy. Parts that cannot work together are refused.

    Attributes:
        operators: What makes the edges of the space.
        evaluation: What scores states or moves. A list is a family: each member gets a search of
            its own, and the selection picks among their results.
        strategy: What walks the space.
        selection: What picks among the trees passed, if the last is not the answer.
        name: What tables and pictures call the method.
    """

    operators: tuple[Operator, ...] = field(converter=_operators)
    evaluation: Evaluation | tuple[Evaluation, ...] = field(converter=_evaluations)
    strategy: Strategy
    selection: Selection | None = None
    name: str | None = field(default=None, kw_only=True, eq=False)

    def __attrs_post_init__(self) -> None:
        for evaluation in self._family:
            check_pairing(self.strategy, offers_of(evaluation), name_of(evaluation))
            for operator in self.operators:
                if isinstance(evaluation, Local) and not is_cut(operator):
                    raise MethodError(
                        f"{operator!r} cannot go with {evaluation!r}, which scores only cuts; "
                        "use a LeafCost, or leave the operator out"
                    )
        self._check_selection()

    def _check_selection(self) -> None:
        selection = self.selection
        if selection is None:
            if self._is_family:
                raise MethodError("a list of evaluations needs a selection, such as OnHoldout()")
        elif isinstance(selection, type) or not isinstance(selection, Selection):
            raise MethodError(f"selection must be an object such as OnHoldout(); got {selection!r}")
        elif selection.needs == "folds" and not (self._is_family or self._descends):
            raise MethodError(
                f"{selection!r} cannot go with {self.strategy!r}, whose trees cannot be matched "
                "across folds; use GreedyDescent(), or a list of evaluations"
            )

    @property
    def needs(self) -> frozenset[str]:
        """The data that it needs, out of "holdout", "train" and "folds"."""
        parts = (*self.operators, *self._family, self.selection)
        return frozenset(filter(None, (getattr(part, "needs", None) for part in parts)))

    @property
    def task(self) -> str | None:
        """The one task that it suits, if it does not suit both."""
        if any(isinstance(operator, Graft) for operator in self.operators):
            return "classification"
        return next(filter(None, (getattr(part, "task", None) for part in self._family)), None)

    def _suits(self, schema: Schema) -> bool:
        return self.task in (None, "regression" if schema.is_regression else "classification")

    def _check_task(self, schema: Schema) -> None:
        if not self._suits(schema):
            kind = "continuous" if schema.is_regression else "a class"
            raise MethodError(
                f"{self._title} is for {self.task} only, and the target {schema.target!r} is "
                f"{kind}; use a method for both, such as ccp-cv or rep, or if that reading is "
                "wrong, give another target= (--target) or task= (--task)"
            )

    @property
    def _title(self) -> str:
        return "this method" if self.name is None else f"the method {self.name!r}"

    @property
    def _is_family(self) -> bool:
        return isinstance(self.evaluation, tuple)

    @property
    def _family(self) -> tuple[Evaluation, ...]:
        return self.evaluation if isinstance(self.evaluation, tuple) else (self.evaluation,)

    @property
    def _descends(self) -> bool:
        return isinstance(self.strategy, GreedyDescent)
