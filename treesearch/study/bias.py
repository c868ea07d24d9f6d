"""Measuring pruning methods on one fold, against the best pruning for its test rows.

That pruning is the optimum, and a method's excess is its test error less the optimum's. f is the
score that a method's search tries to raise. It is global if it scores whole trees.
"""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from typing import Literal, TypeAlias

import numpy as np
from attrs import evolve

from treesearch.core.declarations import declared
from treesearch.core.errors import LimitError, TreesearchError
from treesearch.core.local import BottomUp
from treesearch.core.lookahead import Exhaustive
from treesearch.core.ties import difference
from treesearch.core.values import Floats
from treesearch.data.dataset import Dataset
from treesearch.fitting.candidates import Listed
from treesearch.fitting.curve import losses_along
from treesearch.fitting.evidence import takes_any_columns
from treesearch.growing.choice import stopping_of
from treesearch.pruning.evaluations import LeafCost
from treesearch.pruning.from_data import MethodRows
from treesearch.pruning.frontier import frontier
from treesearch.pruning.method import Method
from treesearch.pruning.methods import rep
from treesearch.pruning.operators import Graft, Prune, PruneOneStep, effect_of, is_cut
from treesearch.pruning.optimal import Optimal
from treesearch.pruning.prune import prune
from treesearch.pruning.running import Result
from treesearch.pruning.space import count_prunings
from treesearch.study.design import Record
from treesearch.study.timing import timed
from treesearch.tree.prediction import aligned, tally
from treesearch.tree.shape import branch_totals
from treesearch.tree.tree import Grower, Tree

BiasOption: TypeAlias = bool | Literal["exact"]
"""Whether to split the excess error into its parts; "exact" also measures against `Optimal`."""
_MOST_ENUMERATED = 1_000
"""The most prunings that are scored one by one, to find the best f."""
_PARTS = (
    "strategy_part",
    "evaluation_part",
    "graft_part",
    "graft_leaves",
    "passed_part",
    "selection_part",
    "rewrite_part",
    "teacher_part",
    "finish_part",
)
_REP = rep()


class _Caching:
    """A grower that grows each tree once. Methods that cross-validate draw the same inner folds."""

    def __init__(self, grower: Grower) -> None:
        self._grower = grower
        self._trees: dict[bytes, Tree] = {}
        # Methods read these from a grower, and must find the same whether or not it is cached.
        self.min_leaf, self.max_depth, _ = stopping_of(grower)
        self.any_columns = takes_any_columns(grower)

    def __call__(self, rows: Dataset) -> Tree:
        digest = hashlib.sha256()
        for array in (rows.X, rows.y, rows.weights):
            digest.update(array.data)
        key = digest.digest()
        if key not in self._trees:
            self._trees[key] = self._grower(rows)
        return self._trees[key]


def _simpler_methods(method: Method) -> Iterator[tuple[str, Method]]:
    """Take away in turn whatever does more than cut. Yields what was taken, and what is left."""
    if method.finish:
        method = evolve(method, finish=())
        yield "finish", method
    if method.teacher:
        method = evolve(method, teacher=None)
        yield "teacher", method
    # An operator that declares neither of these effects may do anything, so counts as a rewrite.
    cuts_and_grafts = [op for op in method.operators if is_cut(op) or effect_of(op) == "graft"]
    if len(cuts_and_grafts) < len(method.operators):
        method = evolve(method, operators=cuts_and_grafts)
        yield "rewrite", method
    cuts = [operator for operator in method.operators if is_cut(operator)]
    if len(cuts) < len(method.operators):
        yield "graft", evolve(method, operators=cuts)


class StartingTree:
    """A fold's unpruned tree, with the rows that its prunings are made and measured on.

    Args:
        grower: What grows the tree, and those of a method's inner folds.
        rows: The ``train`` and any ``holdout`` arguments of `prune`.
        test: The fold's test rows.
        seed: The seed of the methods.
        times: Whether fits are timed. Methods then do not share their inner folds' trees.
    """

    def __init__(
        self, grower: Grower, rows: MethodRows, test: Dataset, seed: int, *, times: bool
    ) -> None:
        grown, self.growing_seconds = timed(partial(grower, rows["train"]), times)
        self._tree, self.test = aligned(grown, test)
        self._rows = rows
        self._fold_grower = grower if times else _Caching(grower)
        self._seed = seed

    def prune(self, method: Method, *, trace: bool = False) -> Result:
        """Run a method on the tree."""
        return prune(
            self._tree, method, **self._rows, grower=self._fold_grower, seed=self._seed, trace=trace
        )

    def _error(self, tree: Tree) -> float:
        """The test error, with a row whose value is missing shared among the branches.

        Under this measure, reduced-error pruning on the test rows gives the optimum.
        """
        errors = tally(tree, self.test).errors
        return float(errors[tree.is_leaf].sum() / self.test.weights.sum())

    @cached_property
    def _optimum(self) -> Tree:
        """The smallest of the prunings that are most accurate on the test rows."""
        return prune(self._tree, _REP, holdout=self.test).tree

    def bias_of(self, method: Method, result: Result, bias: BiasOption) -> Record:
        """How a method's result compares with the optimum."""
        optimum_error = self._error(self._optimum)
        record: Record = {
            "optimum_error": optimum_error,
            "optimum_leaves": self._optimum.n_leaves,
            "excess": self._error(result.tree) - optimum_error,
            **dict.fromkeys(_PARTS),
        }
        if bias:
            record |= self._parts_of_excess(method, result)
        if bias == "exact":
            record |= self._shortfall(method, result)
        record["stopped"] = int(result.stopped is not None)
        if not method.operators and not method.finish:  # The unpruned tree carries the frontier.
            record["frontier"] = self._frontier()
        return record

    def _parts_of_excess(self, method: Method, result: Result) -> Record:
        """The excess in parts that add up to it, as far as they can be measured.

        The optimum is a pruning. So the method is first reduced to one that only cuts, and each
        thing that is taken away on the way gets the change in error as its part.
        """
        parts: Record = {}
        try:
            for removed, simpler in _simpler_methods(method):
                without = self.prune(simpler)
                parts[f"{removed}_part"] = self._error(result.tree) - self._error(without.tree)
                if removed == "graft":
                    parts["graft_leaves"] = result.tree.n_leaves - without.tree.n_leaves
                method, result = simpler, without
        except TreesearchError:  # What is left cannot run by itself, so its excess is not split.
            return parts
        if not method.operators:
            return parts
        if result.value is None:
            return parts | self._selection_parts(method, result)
        return parts | self._search_parts(result)

    def _search_parts(self, result: Result) -> Record:
        """Split the excess of a method that has a global f, at the pruning of highest f.

        The strategy's part is the result's error over that pruning's. The evaluation's part is
        that pruning's error over the optimum's.
        """
        best_by_f = self._pruning_of_best_f(result)
        if best_by_f is None:
            return {}
        return {
            "strategy_part": self._error(result.tree) - self._error(best_by_f),
            "evaluation_part": self._error(best_by_f) - self._error(self._optimum),
        }

    def _selection_parts(self, method: Method, result: Result) -> Record:
        """Split the excess of a method without a global f, at the best tree that it passed.

        One part is that tree's error over the optimum's. The selection's part is the result's
        error over that tree's.
        """
        losses = self._losses_passed(method, result)
        if losses is None:
            return {}
        error = self._error(result.tree)
        best_passed = min(float(losses.min() / self.test.weights.sum()), error)
        return {
            "passed_part": best_passed - self._error(self._optimum),
            "selection_part": error - best_passed,
        }

    def _losses_passed(self, method: Method, result: Result) -> Floats | None:
        """The summed test error of each tree that the search passed, if they are known."""
        if self._tree.n_leaves == 1:  # There was nothing to select among.
            return tally(self._tree, self.test).errors
        if method.selection is not None:
            return None if result.curve is None else losses_along(result.curve, self.test)
        if declared(method.strategy, "walks", about="search") == "top-down":
            return self._losses_of_top_down_sweep(result.tree)
        trace = self.prune(method, trace=True).trace
        assert trace is not None
        passed = [self._tree, *(move.state for move in trace.taken)]
        return Listed(passed).losses(self.test)[0]

    def _losses_of_top_down_sweep(self, pruned: Tree) -> Floats:
        """The loss before and after each cut. Such a sweep cuts in preorder, so needs no trace."""
        as_leaf = tally(self._tree, self.test).errors
        as_branch = branch_totals(self._tree.end, as_leaf)
        is_cut_here = np.isin(self._tree.ids, pruned.ids[pruned.is_leaf])
        changes = (as_leaf - as_branch)[is_cut_here]
        return np.cumsum(np.append(as_branch[0], changes))

    def _shortfall(self, method: Method, result: Result) -> Record:
        """How a method that grafts differs from the tree of best f under all cuts and grafts."""
        figures: Record = dict.fromkeys(("f_shortfall", "exact_error", "exact_leaves"))
        grafts = any(effect_of(operator) == "graft" for operator in method.operators)
        if grafts and isinstance(result.evaluation, LeafCost):
            with suppress(LimitError):
                best = self.prune(Method([Prune(), Graft()], result.evaluation, Optimal()))
                assert best.value is not None
                assert result.value is not None
                figures["f_shortfall"] = difference(best.value, result.value) / self._tree.n[0]
                figures["exact_error"] = best.tree.error(self.test)
                figures["exact_leaves"] = best.tree.n_leaves
        return figures

    def _pruning_of_best_f(self, result: Result) -> Tree | None:
        """The pruning of highest f, or None if there are too many prunings to find it."""
        if isinstance(result.evaluation, LeafCost):
            return self.prune(Method([Prune()], result.evaluation, BottomUp())).tree
        if count_prunings(self._tree) > _MOST_ENUMERATED:
            return None
        return self.prune(Method([PruneOneStep()], result.evaluation, Exhaustive())).tree

    def _frontier(self) -> list[list[float]]:
        """The numbers of leaves at which a pruning beats all smaller ones, and its test errors."""
        best = frontier(self._tree, self.test)
        least_so_far = np.minimum.accumulate(best.errors)
        falls = np.append(True, np.diff(least_so_far) < 0)
        errors = best.errors[falls] / self.test.weights.sum()
        return [best.leaves[falls].tolist(), errors.tolist()]
