"""How the runner searches for one tree, and the result that comes of it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np
from attrs import evolve, field, frozen

from treesearch.constraints.mending import adjusted, mended
from treesearch.constraints.protocol import AdjustsValues, KeepsTop, steers
from treesearch.core.declarations import implements
from treesearch.core.display import Displayed
from treesearch.core.driver import KeptMoves, Outcome, Watch, walk
from treesearch.core.errors import MethodError
from treesearch.core.space import Move, StrategyTraits
from treesearch.core.trace import Trace
from treesearch.core.values import fields_may_be_added
from treesearch.data.dataset import Dataset
from treesearch.fitting.candidates import Candidates, Listed, Passed
from treesearch.fitting.curve import Curve
from treesearch.fitting.evidence import Evidence, conformed, needs_of
from treesearch.fitting.runner import run
from treesearch.fitting.teacher import FollowsModel
from treesearch.interop.adapter import AnyModel
from treesearch.pruning.constraining import GuardedSpace, allowed_start, needs_guard
from treesearch.pruning.evaluations import Evaluation
from treesearch.pruning.every_size import cut_to_limits
from treesearch.pruning.incremental import space_for
from treesearch.pruning.kernels.registry import KernelJob, descent, end_of_search
from treesearch.pruning.large_tables import grown_start
from treesearch.pruning.method import Method, is_family
from treesearch.pruning.path import stages
from treesearch.pruning.space import TreeSpace
from treesearch.tree.prediction import outputs_for
from treesearch.tree.structure import detached
from treesearch.tree.tree import Tree

if TYPE_CHECKING:
    import networkx as nx

_Step: TypeAlias = Callable[[Tree], Tree]
_TRUST = 20.0
"""The prediction that a leaf learned from a teacher counts as this many real rows."""


@fields_may_be_added
@frozen(eq=False)
class Result(Displayed):
    """What a method made of a tree.

    Attributes:
        tree: The pruned tree.
        value: Its f, or None if the evaluation has no global f.
        evaluation: The evaluation used; of a family, the member that was picked.
        visited: The start plus the moves and states that the strategy was given scores of, or None
            if a kernel did the work.
        stopped: Why a search gave up early, or None if it finished.
        trace: The record of the search, if one was asked for.
        curve: The trees that a built-in selection picked among, with their scores. There is none
            if the method followed costs or class weights by weighting the classes.
        agreement: With a teacher that you gave, the share of rows on which the tree gives its
            label, or for numbers the R² against it: on the holdout, or else the training rows.
    """

    tree: Tree
    value: float | None
    evaluation: Evaluation = field(repr=False)
    visited: int | None = None
    stopped: str | None = None
    trace: Trace[Tree] | None = field(default=None, repr=False)
    curve: Curve[Tree] | None = field(default=None, repr=False)
    agreement: float | None = field(default=None, repr=False)

    @property
    def graph(self) -> nx.DiGraph:
        """The states and moves that the search looked at."""
        if self.trace is None:
            raise MethodError("this search kept no record; prune with trace=True")
        return self.trace.graph


def run_method(searcher: TreeSearcher, evidence: Evidence) -> Result:
    """Run a searcher's method, and say what came of it."""
    done = run(searcher.method, searcher, evidence)
    assert isinstance(done.passed, _PassedTrees)
    result = done.passed.result_at(done.position)
    if done.was_shrunk:
        result = evolve(result, value=TreeSpace((), result.evaluation, evidence).value(done.model))
    agreement = _agreement(searcher.method, done.model, evidence)
    return evolve(result, tree=detached(done.model), curve=done.curve, agreement=agreement)


class _Search(NamedTuple):
    """One search, under one evaluation.

    Attributes:
        evaluation: That evaluation.
        trees: Those that a selection may pick among, or else just the answer.
        outcome: How the strategy ended, or None if a kernel did the work.
        value: The answer's f, if the search worked it out on the way.
        by_size: Whether the strategy passed the best tree of each size.
        values: The f of each tree, if the rows that it needs are not kept.
    """

    evaluation: Evaluation
    trees: Candidates[Tree]
    outcome: Outcome[Tree] | None = None
    value: float | None = None
    by_size: bool = False
    values: Sequence[float | None] | None = None


@frozen
class TreeSearcher:
    """Runs a method's operators and strategy, by the fastest path that gives the same result.

    Attributes:
        method: The method.
        watch: How each search is followed.
        fast: If False, every search takes the generic path.
        on_small_fold: Called if a fold grows a tree of under half the leaves, which is suspicious.
        is_fold: Whether it searches a fold.
    """

    method: Method
    watch: Watch
    fast: bool = True
    on_small_fold: Callable[[], None] | None = None
    is_fold: bool = False

    def search(self, evidence: Evidence, taught: Dataset | None) -> Passed[Tree]:
        """Search from the evidence's tree, on a teacher's rows if those are given as ``taught``."""
        evidence = allowed_start(self.method, evidence)
        searched = evidence
        if taught is not None:
            tree = evidence.tree.recount(taught)
            real = evidence.real_rows
            searched = evolve(evidence, tree=tree, unpruned=tree, train=taught, as_given=real)
        if self.method.selection is None or is_family(self.method):
            searches = [self._answer(member, searched) for member in self.method.evaluations]
        else:
            searches = [self._all_passed(self.method.evaluations[0], searched)]
        if taught is not None and searches[0].by_size:
            # A teacher's rows are large. With the f of these few trees known, they can be freed.
            searches = [self._with_values(searches[0], searched)]
            searched = evolve(searched, train=None)
        return _PassedTrees(self, searches, evidence, searched)

    def _with_values(self, search: _Search, evidence: Evidence) -> _Search:
        """The search, with the f of each of its trees worked out."""
        if self.is_fold:  # No result is made of its trees.
            return search
        space = TreeSpace((), search.evaluation, evidence)
        trees = search.trees
        return search._replace(values=[space.value(trees[at]) for at in range(len(trees))])

    def for_fold(self, evidence: Evidence, rows: Dataset) -> tuple[TreeSearcher, Evidence]:
        """The searcher and the evidence for a fold, whose tree is grown from these rows."""
        if evidence.grower is None:
            raise MethodError('a selection that calls rerun must declare needs = "folds"')
        fold = conformed(grown_start(self.method, evidence.grower, rows), rows, evidence.holdout)
        if self.on_small_fold and 2 * fold.tree.n_leaves < evidence.tree.n_leaves:
            self.on_small_fold()
        untraced = evolve(self, watch=evolve(self.watch, trace=False), is_fold=True)
        return untraced, evolve(
            fold, grower=evidence.grower, seed=evidence.seed, goal=evidence.goal
        )

    def space(self, evaluation: Evaluation, evidence: Evidence) -> TreeSpace:
        if needs_guard(self.method.operators, evidence.goal.constraints):
            return GuardedSpace(self.method.operators, evaluation, evidence)
        make_space = space_for if self._takes_shortcuts else TreeSpace
        return make_space(self.method.operators, evaluation, evidence)

    @property
    def _takes_shortcuts(self) -> bool:
        return self.fast and not self.watch.trace

    def _may_use_kernel(self, evidence: Evidence) -> bool:
        """Whether a kernel may search. Kernels know nothing of pins, and check no moves."""
        constraints = evidence.goal.constraints
        has_pin = any(implements(each, KeepsTop) for each in constraints)
        is_guarded = needs_guard(self.method.operators, constraints)
        return self._takes_shortcuts and not has_pin and not is_guarded

    def _answer(self, evaluation: Evaluation, evidence: Evidence) -> _Search:
        """Search, and keep only the answer."""
        job = KernelJob(self.method.operators, evaluation, self.method.strategy, evidence)
        end = end_of_search(job) if self._may_use_kernel(evidence) else None
        if end is not None:
            tree, value = end
            return _Search(evaluation, Listed([tree]), value=value)

        first_moves: list[Move[Tree]] = []

        def keep_first(move: Move[Tree]) -> None:
            if not first_moves:
                first_moves.append(move)

        outcome = self._walk(evaluation, evidence, keep_first)
        if outcome.order == "by size" and first_moves:
            # Such a strategy starts with its largest tree, which has the best f.
            return _Search(evaluation, Listed([detached(first_moves[0].state)]), outcome)
        return _Search(evaluation, Listed([detached(outcome.state)]), outcome, outcome.value)

    def _all_passed(self, evaluation: Evaluation, evidence: Evidence) -> _Search:
        """Search, and keep the trees on the way for a selection."""
        job = KernelJob(self.method.operators, evaluation, self.method.strategy, evidence)
        path = descent(job) if self._may_use_kernel(evidence) else None
        if path is not None:
            return _Search(evaluation, path)

        kept: KeptMoves[Tree] = KeptMoves()
        outcome = self._walk(evaluation, evidence, kept.keep)
        reached = [move.state for move in kept.moves]
        if outcome.order == "by size":
            return _Search(evaluation, Listed(reached or [evidence.tree]), outcome, by_size=True)
        if outcome.order == "by loss" or self._is_trusted_to_descend:
            return _Search(evaluation, _ends_of_stages(evidence.tree, kept.moves), outcome)
        return _Search(evaluation, Listed([evidence.tree, *reached]), outcome)

    @property
    def _is_trusted_to_descend(self) -> bool:
        """Whether a strategy that does not declare if it descends is taken to do so.

        It is under a selection by folds, whose trees can be matched only along a descent.
        """
        does_not_say = StrategyTraits.of(self.method.strategy).descends is None
        return does_not_say and "folds" in needs_of(self.method.selection)

    def _walk(
        self, evaluation: Evaluation, evidence: Evidence, on_move: Callable[[Move[Tree]], None]
    ) -> Outcome[Tree]:
        space = self.space(evaluation, evidence)
        return walk(space, evidence.tree, self.method.strategy, self.watch, on_move)


def _ends_of_stages(start: Tree, moves: Sequence[Move[Tree]]) -> Listed:
    """The last tree of each stage of a descent, with the stage's alpha.

    A new stage begins with each move that loses more than all the moves before it.
    """
    losses = np.array([-move.gain for move in moves])
    stage_of_move, alphas = stages(np.maximum.accumulate(losses))
    moves_taken = np.searchsorted(stage_of_move, np.arange(len(alphas)), side="right")
    trees = [start, *(move.state for move in moves)]
    return Listed([trees[count] for count in moves_taken], alphas)


class _PassedTrees(Passed[Tree]):
    """The trees of one search, or one tree from the search of each member of a family."""

    def __init__(
        self, searcher: TreeSearcher, searches: list[_Search], real: Evidence, searched: Evidence
    ) -> None:
        self._searcher = searcher
        self._searches = searches
        self._real = real
        self._searched = searched  # With a teacher, it has the teacher's rows.
        if is_family(searcher.method):
            self.models = Listed([search.trees[0] for search in searches], start=searched.tree)
        else:
            self.models = searches[0].trees
            self.by_size = searches[0].by_size

    def steps_around(self, last_steps: Sequence[_Step]) -> list[_Step]:
        real = self._real
        constraints = real.goal.constraints
        steps: list[_Step] = []
        was_taught = self._searched is not real
        if was_taught and real.train is not None:
            steps.append(partial(_on_real_rows, train=real.train))
        repairs: list[_Step] = []
        if constraints and (was_taught or not all(map(steers, constraints))):
            repairs = [partial(mended, constraints=constraints, rows=real.real_rows)]
        elif any(implements(each, AdjustsValues) for each in constraints):
            repairs = [partial(adjusted, constraints=constraints, rows=real.real_rows)]
        steps += repairs
        if last_steps:  # They should see the repaired values, but may break a constraint again.
            steps += [*last_steps, *repairs]
        return steps

    def within_limits(self, model: Tree, position: int) -> Tree:
        real = self._real
        operators = self._searcher.method.operators
        tree = cut_to_limits(model, operators, self._search_of(position).evaluation, real)
        return mended(tree, real.goal.constraints, real.real_rows)

    def result_at(self, position: int) -> Result:
        """The result for one candidate, as the search left it."""
        search = self._search_of(position)
        tree = self.models[position]
        if search.values is not None:
            value = search.values[position]
        elif search.value is not None:
            value = search.value
        else:
            value = self._searcher.space(search.evaluation, self._searched).value(tree)
        outcome = search.outcome
        if outcome is None:
            return Result(tree, value, search.evaluation)
        trace = outcome.trace and evolve(outcome.trace, end=tree)
        return Result(tree, value, search.evaluation, outcome.visited, outcome.stopped, trace)

    def _search_of(self, position: int) -> _Search:
        return self._searches[position if is_family(self._searcher.method) else 0]


def _on_real_rows(taught: Tree, train: Dataset) -> Tree:
    """The tree with the counts of real rows, and predictions between theirs and the taught ones.

    Synthetic rows are a little biased, so many real ones outvote them.
    """
    real = taught.recount(train)
    trust = np.full(real.n_nodes, _TRUST)
    if real.schema.is_regression:
        # Where the real rows vary less than the taught ones, the teacher is trusted less.
        variance_ratio = np.zeros(real.n_nodes)
        np.divide(real.impurity, taught.impurity, out=variance_ratio, where=taught.impurity > 0)
        variance_ratio = np.minimum(np.nan_to_num(variance_ratio), 1)
        # A ratio from few rows is unsure, so it is averaged with one more row whose ratio is 1.
        trust *= (real.n * variance_ratio + 1) / (real.n + 1)
    real_share = (real.n / (real.n + trust))[:, None]
    return real.with_values(real_share * real.values + (1 - real_share) * taught.values)


def _agreement(method: Method, tree: Tree, evidence: Evidence) -> float | None:
    """How closely a tree follows the user's teacher, if any: the share of equal labels, or R²."""
    rows = evidence.holdout or evidence.train
    model = method.teacher.model if implements(method.teacher, FollowsModel) else None
    if model is None or rows is None:
        return None
    answers = AnyModel(model).answers(tree.schema)(rows.X)
    outputs = outputs_for(tree, rows.X)
    if not tree.schema.is_regression:
        labels = answers.argmax(axis=1) if tree.decision is None else tree.decision(answers)
        return float(np.average(labels == outputs, weights=rows.weights))
    numbers = answers[:, 0]
    total_squares = rows.weights @ (numbers - np.average(numbers, weights=rows.weights)) ** 2
    residual_squares = rows.weights @ (numbers - outputs) ** 2
    return float(1 - residual_squares / (total_squares or 1.0))
