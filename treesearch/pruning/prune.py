"""Running a method on a tree."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from attrs import evolve, field, frozen

from treesearch.core.driver import Outcome, Watch, walk
from treesearch.core.errors import MethodError, check_whole
from treesearch.core.limits import MAX_STATES
from treesearch.core.local import BottomUp
from treesearch.core.lookahead import every_move
from treesearch.core.progress import Report
from treesearch.core.trace import Trace, graph_of
from treesearch.data.dataset import Data, Dataset
from treesearch.pruning import costs
from treesearch.pruning.candidates import Candidates, Listed, stages
from treesearch.pruning.catalogue import as_method
from treesearch.pruning.evaluations import Evaluation
from treesearch.pruning.evidence import Evidence, gather
from treesearch.pruning.incremental import space_for
from treesearch.pruning.kernels.registry import Job, descent, end_of_search
from treesearch.pruning.method import Method, check_task, descends, is_family, title_of
from treesearch.pruning.operators import Operator
from treesearch.pruning.space import TreeSpace
from treesearch.tree.structure import settled
from treesearch.tree.tree import Grower, Tree, check_tree

if TYPE_CHECKING:
    import networkx as nx


@frozen(eq=False)
class Result:
    """What a method made of a tree.

    Attributes:
        tree: The pruned tree.
        value: Its f, or None if the evaluation has no global f.
        evaluation: The evaluation used; of a family, the member that was picked.
        visited: The start plus the moves and states scored, or None if a kernel did the work.
        stopped: Why a search gave up early, or None if it finished.
        trace: The record of the search, if one was asked for.
    """

    tree: Tree
    value: float | None
    evaluation: Evaluation = field(repr=False)
    visited: int | None = None
    stopped: str | None = None
    trace: Trace[Tree] | None = field(default=None, repr=False)

    @property
    def graph(self) -> "nx.DiGraph":
        """The states and moves that the search looked at."""
        if self.trace is None:
            raise MethodError("this search kept no record; prune with trace=True")
        return self.trace.graph


def prune(
    tree: Tree,
    method: str | Method = "ebp",
    *,
    train: Data | None = None,
    holdout: Data | None = None,
    grower: Grower | None = None,
    cv: Any = None,
    seed: int = 0,
    trace: bool = False,
    fast: bool = True,
    seconds: float | None = None,
    progress: bool | Report | None = None,
) -> Result:
    """Prune a tree by a method, or by a method's name.

    Args:
        tree: The tree, which is not changed.
        method: See `methods`.
        train: The rows that the tree was grown from, for grafting and cross-validation.
        holdout: Rows that it has not seen, for methods that need them.
        grower: Grows the folds' trees, in place of the grower that the tree recorded.
        cv: A number of folds, a scikit-learn splitter, or (training rows, test rows) pairs.
        seed: The seed of the folds.
        trace: Record the search, refused moves too. The result is the same.
        fast: If False, search move by move on the generic path, which builds every state.
        seconds: A time limit for each search that has no kernel; it ends at its best tree so far.
        progress: True for a bar on stderr, or a function of (done, total or None).
    """
    method = as_method(method)
    check_whole("seed", seed, 0)
    evidence = evidence_for(method, tree, train, holdout, grower=grower, cv=cv, seed=seed)
    watch = Watch(trace, seconds, progress)
    if method.selection is None:
        return _search(method, method.evaluations[0], evidence, watch, fast)

    def rerun(rows: Dataset) -> Candidates:
        assert evidence.grower is not None
        fold = gather(
            evidence.grower(rows), rows, evidence.holdout, grower=evidence.grower, seed=seed
        )
        return _candidates(method, fold, evolve(watch, trace=False), fast)[0]

    candidates, outcome, results = _candidates(method, evidence, watch, fast)
    pick = method.selection.choose(candidates, evidence, rerun)
    if results:
        return results[pick]
    return _result(method, method.evaluations[0], evidence, candidates[pick], outcome)


def evidence_for(
    method: Method, tree: Tree, train: Data | None, holdout: Data | None, **settings: Any
) -> Evidence:
    """The data in the tree's codes, once the method is known to have all that it needs."""
    check_tree(tree)
    check_task(method, tree.schema)
    settings["grower"] = settings.get("grower") or tree.grower
    needs = method.needs
    if "holdout" in needs and holdout is None:
        raise MethodError(f"{title_of(method)} needs holdout=, rows that the tree has not seen")
    if needs & {"train", "folds"} and train is None:
        raise MethodError(f"{title_of(method)} needs train=, the rows that the tree was grown from")
    if "folds" in needs and not callable(settings["grower"]):
        raise MethodError(
            f"{title_of(method)} needs grower=, such as C45() or Cart(), to grow a tree in each "
            "fold; this tree does not record how it was grown"
        )
    return gather(tree, train, holdout, **settings)


def _search(
    method: Method, evaluation: Evaluation, evidence: Evidence, watch: Watch, fast: bool
) -> Result:
    job, fast = (
        Job(method.operators, evaluation, method.strategy, evidence),
        fast and not watch.trace,
    )
    if fast and (end := end_of_search(job)):
        tree, value = end
        return (
            _result(method, evaluation, evidence, tree)
            if value is None
            else Result(tree, value, evaluation)
        )
    space = (space_for if fast else TreeSpace)(method.operators, evaluation, evidence)
    outcome = walk(space, evidence.tree, method.strategy, watch, keep=watch.trace)[0]
    tree = settled(outcome.state)
    return Result(tree, outcome.value, evaluation, outcome.visited, outcome.stopped, outcome.trace)


def _result(
    method: Method,
    evaluation: Evaluation,
    evidence: Evidence,
    tree: Tree,
    outcome: Outcome[Tree] | None = None,
) -> Result:
    value = TreeSpace(method.operators, evaluation, evidence).value(tree)
    if outcome is None:
        return Result(tree, value, evaluation)
    trace = outcome.trace and evolve(outcome.trace, end=tree)
    return Result(settled(tree), value, evaluation, outcome.visited, outcome.stopped, trace)


def _candidates(
    method: Method, evidence: Evidence, watch: Watch, fast: bool
) -> tuple[Candidates, Outcome[Tree] | None, list[Result]]:
    """The candidates, with the one search or the family's results that they came from."""
    if is_family(method):
        results = [_search(method, member, evidence, watch, fast) for member in method.evaluations]
        return Listed([result.tree for result in results]), None, results
    operators, evaluation, strategy = method.operators, method.evaluations[0], method.strategy
    fast = fast and not watch.trace
    if fast and (path := descent(Job(operators, evaluation, strategy, evidence))):
        return path, None, []
    space = (space_for if fast else TreeSpace)(operators, evaluation, evidence)
    outcome, moves = walk(space, evidence.tree, strategy, watch, keep=True)
    trees = [evidence.tree, *(move.state for move in moves)]
    if not descends(method):
        return Listed(trees), outcome, []
    # A stage ends where the next move loses more than any before it.
    stage, alphas = stages(np.maximum.accumulate([-move.gain for move in moves] or np.empty(0)))
    ends = np.searchsorted(stage, np.arange(len(alphas)), side="right")
    return Listed([trees[end] for end in ends], alphas), outcome, []


def state_space(
    tree: Tree,
    operators: Iterable[Operator],
    *,
    evaluation: Evaluation | None = None,
    train: Data | None = None,
    holdout: Data | None = None,
    budget: int = MAX_STATES,
) -> "nx.DiGraph":
    """Every tree that the operators can reach. Over ``budget`` states are refused.

    Unless an operator rewrites, the graph is a DAG. Vertices are trees, with ``size`` and
    ``value``: f under the evaluation, by default minus the training errors. Edges have
    ``operator``, ``place`` and ``gain``.
    """
    check_whole("budget", budget, 1)
    scored = costs.training_loss() if evaluation is None else evaluation
    method = Method(operators, scored, BottomUp())
    evidence = evidence_for(method, tree, train, holdout)
    space = TreeSpace(method.operators, scored, evidence)
    return graph_of(space, evidence.tree, every_move(space, evidence.tree, budget))
