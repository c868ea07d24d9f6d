"""A pruning method as a value."""

from collections.abc import Callable, Iterable
from typing import Any

from attrs import field, frozen

from treesearch.core.declarations import declared
from treesearch.core.display import Displayed
from treesearch.core.errors import MethodError
from treesearch.core.space import Strategy, check_pairing
from treesearch.core.values import fields_may_be_added
from treesearch.data.dataset import Dataset
from treesearch.data.schema import Schema
from treesearch.pruning.evaluations import Evaluation, Local, TreeScore, Vectorised, name_of
from treesearch.pruning.evidence import Evidence, needs_of
from treesearch.pruning.finishing import Finish
from treesearch.pruning.operators import Operator, is_cut, rewrites
from treesearch.pruning.selection import Selection
from treesearch.pruning.space import offers_of
from treesearch.pruning.teacher import Teacher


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
            isinstance(evaluation, Vectorised | TreeScore) or callable(evaluation)
        ):
            raise MethodError(
                "evaluation must be a LeafCost, a move score, a function from a tree to a number, "
                f"or a list of these; got {evaluation!r}"
            )
    return evaluations if family else evaluations[0]


def _steps(given: Any) -> tuple[Finish, ...]:
    steps = tuple(given) if isinstance(given, Iterable) else (given,)
    for step in steps:
        if isinstance(step, type) or not callable(step):
            raise MethodError(
                f"finish must be steps such as Shrink() and Decide(...); got {step!r}"
            )
    return steps


def _teacher(given: Any) -> Callable[[Evidence], Dataset] | None:
    return (
        given
        if given is None or (callable(given) and not hasattr(given, "predict"))
        else Teacher(given)
    )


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
        name: What tables and pictures call the method.
    """

    operators: tuple[Operator, ...] = field(converter=_operators)
    evaluation: Evaluation | tuple[Evaluation, ...] = field(converter=_evaluations)
    strategy: Strategy
    selection: Selection | None = None
    teacher: Callable[[Evidence], Dataset] | None = field(
        default=None, kw_only=True, converter=_teacher
    )
    finish: tuple[Finish, ...] = field(default=(), kw_only=True, converter=_steps)
    name: str | None = field(default=None, kw_only=True, eq=False)

    def __attrs_post_init__(self) -> None:
        for evaluation in self.evaluations:
            partner = f"{name_of(evaluation)} and {list(self.operators)}"
            check_pairing(self.strategy, offers_of(self.operators, evaluation), partner)
            for operator in self.operators:
                if isinstance(evaluation, Local) and not is_cut(operator):
                    raise MethodError(
                        f"{operator!r} cannot go with {evaluation!r}, which scores only cuts; "
                        "use a LeafCost, or leave the operator out"
                    )
        for operator in filter(rewrites, self.operators):
            if declared(self.strategy, "ends", about="search") is False:
                raise MethodError(
                    f"{self.strategy!r} cannot go with {operator!r}: it accepts losses that a "
                    "rewrite can win back, so it could loop for ever; use no slack, or a strategy "
                    "such as HillClimbing() or Annealing()"
                )
        self._check_selection()

    def _check_selection(self) -> None:
        selection = self.selection
        if selection is None:
            if is_family(self):
                raise MethodError("a list of evaluations needs a selection, such as OnHoldout()")
        elif isinstance(selection, type) or not isinstance(selection, Selection):
            raise MethodError(f"selection must be an object such as OnHoldout(); got {selection!r}")
        elif selection.needs == "folds" and not (is_family(self) or descends(self)):
            raise MethodError(
                f"{selection!r} cannot go with {self.strategy!r}, whose trees cannot be matched "
                "across folds; use a descent such as GreedyDescent(), or a list of evaluations"
            )

    @property
    def evaluations(self) -> tuple[Evaluation, ...]:
        """The members of the family, or the one evaluation."""
        return self.evaluation if isinstance(self.evaluation, tuple) else (self.evaluation,)

    @property
    def needs(self) -> frozenset[str]:
        """The data that it needs, out of "holdout", "train" and "folds"."""
        parts = (*self.operators, *self.evaluations, self.selection, *self.finish)
        taught = frozenset({"train"} if self.teacher else ())
        return taught.union(*map(needs_of, parts)) - {"evidence"}

    @property
    def task(self) -> str | None:
        """The one task that it suits, if it does not suit both."""
        parts = (*self.operators, *self.evaluations)
        return next(filter(None, (getattr(part, "task", None) for part in parts)), None)


def is_family(method: Method) -> bool:
    return isinstance(method.evaluation, tuple)


def descends(method: Method) -> Any:
    """Whether its states form stages. A strategy that does not say is trusted to, across folds."""
    said = declared(method.strategy, "descends", about="search")
    return "folds" in needs_of(method.selection) if said is None else said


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
