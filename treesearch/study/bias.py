"""Measuring pruning methods on one fold, against the best pruning for its test rows."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, cast

import numpy as np
from attrs import evolve, field, frozen

from treesearch.core.errors import LimitError, check_choice, validator
from treesearch.core.local import BottomUp
from treesearch.core.lookahead import Exhaustive
from treesearch.core.ties import difference
from treesearch.data.dataset import Dataset
from treesearch.growing.choice import default_grower
from treesearch.pruning.evaluations import LeafCost
from treesearch.pruning.from_data import data_for
from treesearch.pruning.frontier import frontier
from treesearch.pruning.method import Method
from treesearch.pruning.operators import Graft, Prune, PruneOneStep, effect_of, is_cut
from treesearch.pruning.optimal import Optimal
from treesearch.pruning.prune import Result, prune
from treesearch.pruning.space import count_prunings
from treesearch.study.design import Record
from treesearch.study.noise import Noise, check_noise, with_noise
from treesearch.tree.prediction import aligned, tally
from treesearch.tree.tree import Grower, Tree

_ENUMERABLE = 1_000
_PARTS = ("strategy_part", "evaluation_part", "graft_part", "graft_leaves")


@frozen
class Pruning:
    """Methods that need a holdout share the grown tree, from 70% of the training fold. The rest
    share the trained tree, from all of it."""

    grower: Grower | None = None
    bias: bool | str = field(
        default=True, validator=validator(check_choice, (True, False, "exact"))
    )
    noise: Noise = field(default=0.0, validator=check_noise)

    def prepare(self, train: Dataset, test: Dataset, seed: int) -> Callable[[Method], Record]:
        grower = self.grower or default_grower(train.schema)
        train = with_noise(train, self.noise, seed)
        starts: dict[bool, _Start] = {}

        def measure(method: Method) -> Record:
            grown = "holdout" in method.needs
            if grown not in starts:
                starts[grown] = _Start(grower, data_for(method, train, seed), test, seed)
            return {
                "tree": "grown" if grown else "trained",
                **starts[grown].measure(method, self.bias),
            }

        return measure

    def warm_up(self, contestants: Sequence[Method]) -> None:
        if any(effect_of(op) == "graft" for method in contestants for op in method.operators):
            leaves = [{"counts": [1, 0]}, {"counts": [0, 1]}]
            stump = {"counts": [1, 1], "feature": "x0", "threshold": 0, "children": leaves}
            prune(Tree.from_dict(stump), "ebp", train=([[0], [1]], [0, 1]))


def _remembering(grower: Grower) -> Grower:
    """Methods that cross-validate draw the same inner folds, so each tree is grown once."""
    grown: dict[bytes, Tree] = {}

    def grow(rows: Dataset) -> Tree:
        digest = hashlib.sha256()
        for array in (rows.X, rows.y, rows.weights):
            digest.update(array.data)
        if (key := digest.digest()) not in grown:
            grown[key] = grower(rows)
        return grown[key]

    return grow


class _Start:
    """An unpruned tree, and what its methods are measured with."""

    def __init__(self, grower: Grower, rows: dict[str, Any], test: Dataset, seed: int) -> None:
        self._tree, self._test = aligned(grower(rows["train"]), test)
        self._data = {**rows, "grower": _remembering(grower), "seed": seed}

    def _prune(self, method: Method) -> Result:
        return prune(self._tree, method, **self._data)

    def _loss(self, tree: Tree) -> float:
        """Test error with unknown values in fractions: the measure under which REP is optimal."""
        return float(tally(tree, self._test).errors[tree.is_leaf].sum() / self._test.weights.sum())

    @cached_property
    def _optimum(self) -> Tree:
        return prune(self._tree, "rep", holdout=self._test).tree

    def measure(self, method: Method, bias: bool | str) -> Record:
        result = self._prune(method)
        tree, least = result.tree, self._loss(self._optimum)
        record = {
            "error": tree.error(self._test),
            "leaves": tree.n_leaves,
            "nodes": tree.n_nodes,
            "optimum_error": least,
            "optimum_leaves": self._optimum.n_leaves,
            "excess": self._loss(tree) - least,
            **(self._parts(method, result) if bias else dict.fromkeys(_PARTS)),
            **(self._shortfall(method, result) if bias == "exact" else {}),
            "stopped": int(result.stopped is not None),
        }
        return record if method.operators else {**record, "frontier": self._frontier()}

    def _parts(self, method: Method, result: Result) -> Record:
        """The excess, split into the parts due to grafting, the strategy and the evaluation."""
        cuts = [operator for operator in method.operators if is_cut(operator)]
        grafts = len(cuts) < len(method.operators)
        plain = self._prune(evolve(method, operators=cuts)) if grafts else result
        best = self._best_f(plain) if cuts else None
        return {
            "strategy_part": best and self._loss(plain.tree) - self._loss(best),
            "evaluation_part": best and self._loss(best) - self._loss(self._optimum),
            "graft_part": self._loss(result.tree) - self._loss(plain.tree) if grafts else None,
            "graft_leaves": result.tree.n_leaves - plain.tree.n_leaves if grafts else None,
        }

    def _shortfall(self, method: Method, result: Result) -> Record:
        """How a method that grafts differs from the tree of best f under all cuts and grafts."""
        figures: Record = dict.fromkeys(("f_shortfall", "exact_error", "exact_leaves"))
        grafts = any(effect_of(operator) == "graft" for operator in method.operators)
        if grafts and isinstance(result.evaluation, LeafCost):
            with suppress(LimitError):
                best = self._prune(Method([Prune(), Graft()], result.evaluation, Optimal()))
                gap = difference(cast(float, best.value), cast(float, result.value))
                figures["f_shortfall"] = gap / self._tree.n[0]
                figures.update(
                    exact_error=best.tree.error(self._test), exact_leaves=best.tree.n_leaves
                )
        return figures

    def _best_f(self, result: Result) -> Tree | None:
        """The pruning of highest f, if there is a global f and its best can be found."""
        if isinstance(result.evaluation, LeafCost):
            return self._prune(Method([Prune()], result.evaluation, BottomUp())).tree
        if result.value is None or count_prunings(self._tree) > _ENUMERABLE:
            return None
        return self._prune(Method([PruneOneStep()], result.evaluation, Exhaustive())).tree

    def _frontier(self) -> list[list[float]]:
        """The sizes at which the least test error falls, and those errors."""
        best = frontier(self._tree, self._test)
        falls = np.append(True, np.diff(np.minimum.accumulate(best.errors)) < 0)
        return [
            best.leaves[falls].tolist(),
            (best.errors[falls] / self._test.weights.sum()).tolist(),
        ]
