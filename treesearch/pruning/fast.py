"""Which compositions of parts have a kernel. Tests hold each equal to the generic search."""

from collections.abc import Sequence

from attrs import evolve

from treesearch.core.local import BottomUp, Chain, GreedyDescent, TopDown
from treesearch.core.space import Strategy
from treesearch.pruning import sweeps
from treesearch.pruning.candidates import PruningPath
from treesearch.pruning.evaluations import Evaluation, LeafCost, SplitScore, Vectorised, WeakestLink
from treesearch.pruning.evidence import Evidence
from treesearch.pruning.grafting import prune_and_graft
from treesearch.pruning.operators import Graft, Operator, Prune, PruneOneStep
from treesearch.pruning.path import critical_value_path, weakest_link_path
from treesearch.tree.tree import Tree


def end_of_search(
    operators: Sequence[Operator], evaluation: Evaluation, strategy: Strategy, evidence: Evidence
) -> tuple[Tree, float | None] | None:
    """Where the search would end, with its f if that came free; None if there is no kernel.

    Types are matched exactly, because a subclass may behave differently.
    """
    if not operators and type(strategy) is BottomUp:
        return evidence.tree, None
    if type(strategy) is Chain:
        for stage in strategy.stages:
            if (end := end_of_search(operators, evaluation, stage, evidence)) is None:
                return None
            evidence = evolve(evidence, tree=end[0])
        return evidence.tree, None
    if not isinstance(evaluation, Vectorised):
        return None
    kinds = [type(operator) for operator in operators]
    one_step = kinds == [PruneOneStep]
    if type(strategy) is TopDown and (one_step or kinds == [Prune]):
        return sweeps.top_down(evaluation, evidence, strategy.slack, one_step), None
    if type(strategy) is not BottomUp:
        return None
    if one_step or kinds == [Prune]:
        if isinstance(evaluation, LeafCost):
            return sweeps.cheapest(evaluation, evidence, strategy.slack, one_step)
        return sweeps.bottom_up(evaluation, evidence, strategy.slack, one_step), None
    if (
        kinds in ([Prune, Graft], [Graft, Prune])
        and isinstance(evaluation, LeafCost)
        and not evaluation.needs
    ):
        largest = any(getattr(operator, "largest", False) for operator in operators)
        return prune_and_graft(evaluation, evidence, strategy.slack, largest)
    return None


def descent(
    operators: Sequence[Operator], evaluation: Evaluation, strategy: Strategy, evidence: Evidence
) -> PruningPath | None:
    """The stages of a greedy descent, or None if there is no kernel."""
    kinds = [type(operator) for operator in operators]
    if type(strategy) is GreedyDescent and kinds == [Prune] and type(evaluation) is WeakestLink:
        return weakest_link_path(evaluation, evidence)
    if (
        type(strategy) is GreedyDescent
        and kinds == [PruneOneStep]
        and type(evaluation) is SplitScore
    ):
        return critical_value_path(evaluation, evidence)
    return None
