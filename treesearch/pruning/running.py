"""Running a method: its teacher, its searches, its selection and its last steps."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from attrs import evolve, field, frozen

from treesearch.core.display import Displayed
from treesearch.core.driver import Outcome, Watch, walk
from treesearch.core.errors import MethodError
from treesearch.core.trace import Trace
from treesearch.core.values import fields_may_be_added
from treesearch.data.dataset import Dataset
from treesearch.interop.asking import asking
from treesearch.pruning.candidates import Candidates, Finished, Listed, stages
from treesearch.pruning.curve import Curve
from treesearch.pruning.evaluations import Evaluation, name_of
from treesearch.pruning.evidence import Evidence, gather
from treesearch.pruning.incremental import space_for
from treesearch.pruning.kernels.registry import Job, descent, end_of_search
from treesearch.pruning.method import Method, descends, is_family
from treesearch.pruning.selection import gives_curve, pick_and_curve
from treesearch.pruning.space import TreeSpace
from treesearch.pruning.teacher import on_real_rows
from treesearch.tree.prediction import outputs_for
from treesearch.tree.structure import settled
from treesearch.tree.tree import Tree

if TYPE_CHECKING:
    import networkx as nx


@fields_may_be_added
@frozen(eq=False)
class Result(Displayed):
    """What a method made of a tree.

    Attributes:
        tree: The pruned tree.
        value: Its f, or None if the evaluation has no global f.
        evaluation: The evaluation used; of a family, the member that was picked.
        visited: The start plus the moves and states that the strategy was given scores of, which
            are fewer where moves are made on demand; or None if a kernel did the work.
        stopped: Why a search gave up early, or None if it finished.
        trace: The record of the search, if one was asked for.
        curve: The trees that a built-in selection picked among, with their scores.
        agreement: With a teacher that you gave, the share of rows on which the tree gives its
            label, or for numbers the R² against it: on the holdout, or else the training rows.
    """

    tree: Tree
    value: float | None
    evaluation: Evaluation = field(repr=False)
    visited: int | None = None
    stopped: str | None = None
    trace: Trace[Tree] | None = field(default=None, repr=False)
    curve: Curve | None = field(default=None, repr=False)
    agreement: float | None = field(default=None, repr=False)

    @property
    def graph(self) -> "nx.DiGraph":
        """The states and moves that the search looked at."""
        if self.trace is None:
            raise MethodError("this search kept no record; prune with trace=True")
        return self.trace.graph


class Run:
    """One method on one tree and its evidence."""

    def __init__(self, method: Method, evidence: Evidence, watch: Watch, fast: bool) -> None:
        self._method, self._real, self._watch, self._fast = method, evidence, watch, fast
        self._evidence = evidence if method.teacher is None else _taught(method, evidence)
        self._outcome: Outcome[Tree] | None = None
        self._results: list[Result] = []

    def result(self) -> Result:
        method, curve = self._method, None
        if method.selection is None and descends(method) == "by size":
            found = self._at(self._candidates()[0])  # With nothing to pick by, f is best at first.
        elif method.selection is None:
            found = self._search(method.evaluations[0])
        else:
            candidates = self._candidates()
            arguments = self._as_selected(candidates), self._real, self._rerun
            if gives_curve(method.selection):
                pick, curve = pick_and_curve(method.selection, *arguments)
            else:
                pick = method.selection.choose(*arguments)
            found = self._results[pick] if self._results else self._at(candidates[pick])
        tree = _finish(method, self._real, found.tree)
        return evolve(found, tree=tree, curve=curve, agreement=_agreement(method, tree, self._real))

    def _rerun(self, rows: Dataset) -> Candidates:
        grower, seed = self._real.grower, self._real.seed
        assert grower is not None
        fold = gather(grower(rows), rows, self._real.holdout, grower=grower, seed=seed)
        run = Run(self._method, fold, evolve(self._watch, trace=False), self._fast)
        return run._as_selected(run._candidates())

    def _as_selected(self, candidates: Candidates) -> Candidates:
        """A selection sees the trees as they would be returned."""
        if self._method.teacher is None and not self._method.finish:
            return candidates
        return Finished(candidates, partial(_finish, self._method, self._real))

    def _job(self, evaluation: Evaluation) -> Job:
        return Job(self._method.operators, evaluation, self._method.strategy, self._evidence)

    @property
    def _shortcuts(self) -> bool:
        return self._fast and not self._watch.trace

    def _space(self, evaluation: Evaluation) -> TreeSpace:
        kind = space_for if self._shortcuts else TreeSpace
        return kind(self._method.operators, evaluation, self._evidence)

    def _search(self, evaluation: Evaluation) -> Result:
        if self._shortcuts and (end := end_of_search(self._job(evaluation))):
            tree, value = end
            return Result(
                tree, self._space(evaluation).value(tree) if value is None else value, evaluation
            )
        start, strategy, watch = self._evidence.tree, self._method.strategy, self._watch
        done = walk(self._space(evaluation), start, strategy, watch, keep=watch.trace)[0]
        return Result(
            settled(done.state), done.value, evaluation, done.visited, done.stopped, done.trace
        )

    def _at(self, tree: Tree) -> Result:
        evaluation, done = self._method.evaluations[0], self._outcome
        value = self._space(evaluation).value(tree)
        if done is None:
            return Result(tree, value, evaluation)
        trace = done.trace and evolve(done.trace, end=tree)
        return Result(settled(tree), value, evaluation, done.visited, done.stopped, trace)

    def _candidates(self) -> Candidates:
        method, start = self._method, self._evidence.tree
        if is_family(method):
            self._results = [self._search(member) for member in method.evaluations]
            return Listed([result.tree for result in self._results], start=start)
        evaluation = method.evaluations[0]
        if self._shortcuts and (path := descent(self._job(evaluation))):
            return path
        self._outcome, moves = walk(
            self._space(evaluation), start, method.strategy, self._watch, keep=True
        )
        trees = [start, *(move.state for move in moves)]
        if descends(method) == "by size":
            return Listed(trees[1:] or trees, by_size=True)
        if not descends(method):
            return Listed(trees)
        # A stage ends where the next move loses more than any before it.
        stage, alphas = stages(np.maximum.accumulate([-move.gain for move in moves] or np.empty(0)))
        ends = np.searchsorted(stage, np.arange(len(alphas)), side="right")
        return Listed([trees[end] for end in ends], alphas)


def _taught(method: Method, evidence: Evidence) -> Evidence:
    assert method.teacher is not None
    if not isinstance(rows := method.teacher(evidence), Dataset):
        raise MethodError(
            f"the teacher {name_of(method.teacher)} must give a Dataset; got {rows!r}"
        )
    tree = evidence.tree.recount(rows)
    return evolve(evidence, tree=tree, unpruned=tree, train=rows)


def _finish(method: Method, real: Evidence, tree: Tree) -> Tree:
    if method.teacher is not None and real.train is not None:
        tree = on_real_rows(tree, real.train)
    for step in method.finish:
        if not isinstance(tree := step(tree, real), Tree):
            raise MethodError(f"the last step {name_of(step)} must give a Tree; got {tree!r}")
    return tree


def _agreement(method: Method, tree: Tree, real: Evidence) -> float | None:
    model = getattr(method.teacher, "model", None)
    rows = real.holdout or real.train
    if model is None or rows is None:
        return None
    theirs = asking(model, tree.schema)(rows.X)
    ours = outputs_for(tree, rows.X)
    if not tree.schema.is_regression:
        labels = theirs.argmax(axis=1) if tree.decision is None else tree.decision(theirs)
        return float(np.average(labels == ours, weights=rows.weights))
    spread = rows.weights @ (theirs[:, 0] - np.average(theirs[:, 0], weights=rows.weights)) ** 2
    return float(1 - rows.weights @ (theirs[:, 0] - ours) ** 2 / (spread or 1.0))
