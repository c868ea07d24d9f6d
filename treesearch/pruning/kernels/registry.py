"""Kernels, found by what parts declare. Tests hold each equal to the generic search."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import permutations
from types import UnionType
from typing import Any, TypeAlias, TypeVar

from attrs import evolve, frozen

from treesearch.core.declarations import declared
from treesearch.core.metering import claim_kernel
from treesearch.fitting.evidence import Evidence
from treesearch.pruning.node_tables import UnavailableError
from treesearch.pruning.operators import Form, Operator, form_of
from treesearch.pruning.path import PruningPath
from treesearch.tree.tree import Tree

End: TypeAlias = tuple[Tree, float | None]
"""The tree at which a search ends, with its f if the search worked that out on the way."""


@frozen(eq=False)
class KernelJob:
    """One search. A kernel declares the types of the evaluation and strategy that it gets."""

    operators: Sequence[Operator]
    evaluation: Any
    strategy: Any
    evidence: Evidence


_Run: TypeAlias = Callable[[KernelJob], End | PruningPath]
F = TypeVar("F", bound=_Run)


@frozen
class _Kernel:
    run: _Run
    evaluation: type | UnionType
    operator_lists: list[list[Form]]  # In every order. With none, it takes any operators.

    def takes(self, evaluation: object, forms: list[Form]) -> bool:
        takes_operators = not self.operator_lists or forms in self.operator_lists
        return isinstance(evaluation, self.evaluation) and takes_operators


_KERNELS: dict[str, list[_Kernel]] = {}
"""The kernels, by what a strategy declares in ``walks``, such as "bottom-up"."""


def accepts(
    walks: str, evaluation: type | UnionType, *operator_lists: list[Form]
) -> Callable[[F], F]:
    """Declare a kernel for a way of walking, a type of evaluation, and lists of operators' forms.

    It returns an `End` or, for a descent, the `PruningPath`. It may raise `UnavailableError`.
    """

    def register(run: F) -> F:
        in_every_order = [list(order) for forms in operator_lists for order in permutations(forms)]
        _KERNELS.setdefault(walks, []).append(_Kernel(run, evaluation, in_every_order))
        return run

    return register


def _run_kernel(job: KernelJob) -> End | PruningPath | None:
    """The answer of the first kernel that takes the job and can finish it, or None."""
    walks = declared(job.strategy, "walks", about="search")
    forms = [form_of(operator) for operator in job.operators]
    for kernel in _KERNELS.get(str(walks), ()):
        if kernel.takes(job.evaluation, forms) and claim_kernel():
            with suppress(UnavailableError):
                return kernel.run(job)
    return None


def end_of_search(job: KernelJob) -> End | None:
    """Where a search ends, or None if there is no kernel for it."""
    answer = _run_kernel(job)
    return answer if isinstance(answer, tuple) else None


def descent(job: KernelJob) -> PruningPath | None:
    """The stages of a greedy descent, or None if there is no kernel for it."""
    descends = declared(job.strategy, "descends", about="search")
    answer = _run_kernel(job) if descends else None
    return answer if isinstance(answer, PruningPath) else None


@accepts("chain", object)
def _chain(job: KernelJob) -> End:
    evidence = job.evidence
    for stage in job.strategy.stages:
        end = end_of_search(evolve(job, strategy=stage, evidence=evidence))
        if end is None:
            raise UnavailableError
        evidence = evolve(evidence, tree=end[0])
    return evidence.tree, None
