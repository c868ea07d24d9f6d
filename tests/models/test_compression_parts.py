"""The parts of a compression, alone and swapped for a user's."""

import pickle

import numpy as np
import pytest
from sklearn.datasets import make_friedman1
from sklearn.ensemble import GradientBoostingRegressor

import combiners as cb
import treesearch as ts

X, Y = make_friedman1(500, 5, noise=1, random_state=0)
TRAIN, HELD = (X[:300], Y[:300]), (X[300:], Y[300:])
LARGE = GradientBoostingRegressor(n_estimators=40, random_state=0).fit(*TRAIN)
FIXED = cb.StudentLoss(ridge=5, mixed=0.2, depth_charge=0)


def compressed(*parts, max_nodes=60, start=0, **options):
    recipe = cb.Compression(*parts, start=start)
    return cb.compress(LARGE, *TRAIN, max_nodes=max_nodes, holdout=HELD, recipe=recipe, **options)


def views():
    """All that a search gave its refit."""
    seen = []

    def refit(view):
        seen.append(view)
        return cb.NewtonRefit()(view)

    compressed([cb.AddSplits(), cb.DropTwigs(), cb.DropTrees()], FIXED, cb.GrowAndPrune(), refit)
    return seen


def passed_nodes(view):
    """Rows × nodes of whether a row passes, by a plain walk from each root."""
    state, rows = view.state, view.objective.table.columns.T
    passes = np.zeros((len(rows), state.n_nodes), bool)
    for node, parent in enumerate(state.parent):
        if parent < 0:
            passes[:, node] = True
        else:
            first = rows[:, state.feature[parent]] <= state.threshold[parent]
            passes[:, node] = passes[:, parent] & (first == (node == parent + 1))
    return passes


def test_leaves_carried_from_state_to_state_are_those_of_a_plain_walk():
    seen = views()
    assert min(np.diff([view.state.n_nodes for view in seen])) < 0
    for view in seen:
        expected = view.state.base + passed_nodes(view) @ view.state.steps
        np.testing.assert_allclose(view.scores, expected, atol=1e-4)


def test_the_refit_nears_the_ridge_solution():
    view = views()[-1]
    own, inner = view.objective, view.state.parent >= 0
    design = np.c_[np.ones(len(own.weights)), passed_nodes(view)[:, inner]]
    penalty = np.diag([0.0] + [own.ridge] * inner.sum())
    weighted = design.T * own.weights
    best = np.linalg.solve(weighted @ design + penalty, weighted @ own.targets[:, 0])
    least = (own.weights @ (design @ best - own.targets[:, 0]) ** 2 + best @ penalty @ best) / 2
    blank = view.refitted(view.state.base * 0, view.state.steps * 0)
    assert cb.NewtonRefit(30)(blank).cost == pytest.approx(least, rel=2e-3)


def test_the_first_split_is_the_best_of_all():
    view = views()[0]
    own, rows = view.objective, view.objective.table.columns.T

    def squared_error(first):
        sides = ((own.targets[side, 0], own.weights[side]) for side in (first, ~first))
        return sum(w @ (y - np.average(y, weights=w)) ** 2 for y, w in sides)

    cuts = np.linspace(0.05, 0.95, 60)
    least = min(squared_error(column <= cut) for column in rows.T for cut in cuts)
    state, _ = cb.AddSplits().propose(view, 3)
    assert squared_error(rows[:, state.feature[0]] <= state.threshold[0]) < 1.01 * least


def test_dropping_alone_keeps_to_the_models_own_tests():
    small = compressed([cb.DropTwigs()], start=3)
    theirs = {
        (f, t)
        for own in LARGE.estimators_[:, 0]
        for f, t in zip(own.tree_.feature, own.tree_.threshold, strict=True)
    }
    for tree in small.ensemble_.trees:
        assert (
            set(zip(tree.feature[~tree.is_leaf], tree.threshold[~tree.is_leaf], strict=True))
            <= theirs
        )
    assert 40 < small.n_nodes_ <= 60
    assert small.score(*HELD) > 0.6


class DropNewestTree:
    name = "newest"

    def propose(self, view, nodes):
        state = view.state
        if nodes >= 0 or not state.n_trees:
            return None
        return state.cut(state.tree == state.n_trees - 1, view.means), 0.0


def test_a_users_operator_is_traced_and_drawn_and_tracing_changes_nothing():
    operators, steps = [cb.AddSplits(), DropNewestTree()], []
    small = compressed(operators, trace=True, progress=lambda done, _: steps.append(done))
    trace = pickle.loads(pickle.dumps(small)).trace_
    assert {move.operator for move in trace.taken} == {"add", "newest"}
    assert trace.end.n_nodes == small.n_nodes_
    assert "newest" in str(trace)
    assert "result" in ts.draw_search(trace).source
    assert steps == list(range(1, len(steps) + 1))
    assert len(steps) >= len(trace.taken)
    assert compressed(operators).ensemble_ == small.ensemble_


@pytest.mark.parametrize(
    "strategy",
    [ts.HillClimbing(), ts.Beam(2), ts.Annealing(steps=30), ts.GreedyDescent()],
    ids=repr,
)
def test_the_general_strategies_walk_this_space(strategy):
    small = compressed([cb.AddSplits(), cb.DropTwigs()], FIXED, strategy, max_nodes=30, trace=True)
    assert small.n_nodes_ <= 30
    assert small.score(*HELD) > 0.3


def test_a_users_loss_is_what_is_lowered():
    def mostly_above(scores, targets):
        gaps = scores - targets
        weights = np.where(gaps < 0, 20.0, 1.0)
        return weights * gaps**2 / 2, weights * gaps, weights

    plain, high = (
        compressed([cb.AddSplits()], cb.StudentLoss(own)) for own in (None, mostly_above)
    )
    assert (high.predict(X) > plain.predict(X)).mean() > 0.8


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: cb.Compression([cb.AddSplits]), "operators must be objects"),
        (lambda: cb.Compression(strategy=ts.BottomUp()), "cannot go with a compression"),
        (lambda: cb.Compression(evaluation="auc"), "must be a StudentLoss"),
        (lambda: compressed([cb.AddSplits()], cb.StudentLoss(lambda s, t: s)), "a loss must give"),
        (lambda: compressed([cb.AddSplits()], FIXED, cb.GrowAndPrune(), repr), "return a view"),
        (lambda: ts.Method([ts.Prune()], ts.costs.upper_bound(), cb.GrowAndPrune()), "sum of"),
    ],
)
def test_parts_that_do_not_fit_are_named(make, message):
    with pytest.raises(ts.MethodError, match=message):
        make()
