"""The contract of a compression's recipe, which is tried on a small model."""

from collections.abc import Iterator

from attrs import evolve

from treesearch.compression.job import CompressionJob
from treesearch.compression.large_model import read_large_model
from treesearch.compression.objective import SumView
from treesearch.compression.recipe import Compression
from treesearch.compression.running import run_compression
from treesearch.compression.space import checked_proposal
from treesearch.core.errors import MethodError
from treesearch.data.dataset import Dataset
from treesearch.ensemble.ensemble import TreeEnsemble
from treesearch.fitting.goal import Goal
from treesearch.growing.binary import Binary

_MAX_NODES = 24
_NODES_ASKED_FOR = (6, -4)
"""Each operator is asked once to add nodes, and once to remove some."""


def check_compression(recipe: Compression, name: str, rows: Dataset) -> None:
    """Raise `MethodError` if a recipe breaks the contract. ``name`` is the part that is blamed."""
    for problem in _problems(recipe, rows):
        raise MethodError(f"{name} breaks the contract: {problem}")


def _problems(recipe: Compression, rows: Dataset) -> Iterator[str]:
    """A sentence for each promise that a recipe breaks.

    The first run records the views that it refits, and the operators are then tried on those.
    """
    views: list[SumView] = []

    def keeping_views(view: SumView) -> SumView:
        views.append(view)
        return view if recipe.refit is None else recipe.refit(view)

    # The large model here has no trees to start from.
    recipe = evolve(recipe, start=0)
    first = _compressed(evolve(recipe, refit=keeping_views), rows)
    for view in views:
        yield from _operator_problems(recipe, view)
    if _compressed(recipe, rows) != first:
        yield "another run gave another model; keep no state, and seed any randomness"


def _compressed(recipe: Compression, rows: Dataset) -> TreeEnsemble:
    """What a recipe makes of one small tree, which stands in for the large model."""
    train, holdout = rows.split(0.3)
    model = Binary(max_depth=4)(train)
    job = CompressionJob(goal=Goal(max_nodes=_MAX_NODES), recipe=recipe, seed=0)
    return run_compression(model, read_large_model(model, train), train, holdout, job).ensemble


def _operator_problems(recipe: Compression, view: SumView) -> Iterator[str]:
    """A sentence for each proposal that cannot be repeated, or changes the size the wrong way."""
    for operator in recipe.operators:
        for nodes in _NODES_ASKED_FOR:
            proposal = checked_proposal(operator, view, nodes)
            if proposal != checked_proposal(operator, view, nodes):
                yield f"{operator.name} proposed two states for one view; keep no state"
            if proposal is None:
                continue
            proposed_state, _ = proposal
            nodes_added = proposed_state.n_nodes - view.state.n_nodes
            if nodes_added * nodes < 0:
                yield f"asked for {nodes:+} nodes, {operator.name} went the other way; return None"
