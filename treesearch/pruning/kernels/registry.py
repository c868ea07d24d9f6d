"""Kernels, found by what parts declare. Tests hold each equal to the generic search."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeAlias, TypeVar

from attrs import evolve, frozen

from treesearch.core.declarations import declared
from treesearch.pruning.candidates import PruningPath
from treesearch.pruning.evidence import Evidence
from treesearch.pruning.node_tables import UnavailableError
from treesearch.pruning.operators import Operator, form_of
from treesearch.tree.tree import Tree

F = TypeVar("F", bound=Callable[..., Any])
End: TypeAlias = tuple[Tree, float | None]
"""Where a search ends, with its f if that came free."""


@frozen(eq=False)
class Job:
    """One search. A kernel declares the types of the evaluation and strategy that it gets."""

    operators: Sequence[Operator]
    evaluation: Any
    strategy: Any
    evidence: Evidence


@frozen
class _Kernel:
    run: Callable[[Job], Any]
    walks: str
    evaluation: Any
    operators: list[list[Any]]


_KERNELS: list[_Kernel] = []


def accepts(walks: str, evaluation: Any, *operators: list[Any]) -> Callable[[F], F]:
    """Declare a kernel for a way of walking, a type of evaluation, and lists of operators' forms.

    It returns an `End` or, for a descent, the `PruningPath`. It may raise `UnavailableError`.
    """

    def register(run: F) -> F:
        _KERNELS.append(
            _Kernel(run, walks, evaluation, [sorted(own, key=str) for own in operators])
        )
        return run

    return register


def _answer(job: Job) -> Any:
    walks = declared(job.strategy, "walks", about="search")
    forms = sorted(map(form_of, job.operators), key=str)
    for kernel in _KERNELS:
        suits = kernel.walks == walks and isinstance(job.evaluation, kernel.evaluation)
        if suits and (not kernel.operators or forms in kernel.operators):
            with suppress(UnavailableError):
                return kernel.run(job)
    return None


def end_of_search(job: Job) -> End | None:
    """None if there is no kernel."""
    answer = _answer(job)
    return answer if isinstance(answer, tuple) else None


def descent(job: Job) -> PruningPath | None:
    """The stages of a greedy descent, or None if there is no kernel."""
    descends = declared(job.strategy, "descends", about="search")
    answer = _answer(job) if descends else None
    return answer if isinstance(answer, PruningPath) else None


@accepts("chain", object)
def _chain(job: Job) -> End:
    evidence = job.evidence
    for stage in job.strategy.stages:
        if (end := end_of_search(evolve(job, strategy=stage, evidence=evidence))) is None:
            raise UnavailableError
        evidence = evolve(evidence, tree=end[0])
    return evidence.tree, None
