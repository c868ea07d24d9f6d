"""Any part may be swapped for a user's own, and every promise still holds."""

import itertools

import numpy as np
import pytest
from attrs import evolve
from wrappers import delegating, forwarding, subclassed, with_one_part_swapped

import treesearch as ts
from treesearch.pruning.catalogue import BUILT_IN


def table(rows=260, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 4)).round(1)
    y = X[:, 0] + X[:, 1] * X[:, 2] + random.normal(0, 0.7, rows) > 0.5
    return ts.Dataset.from_xy(X, y)


TRAIN, HOLDOUT = table().split()
TREE = ts.grow(TRAIN)
ROWS = {"train": TRAIN, "holdout": HOLDOUT, "cv": 2}
SMALL_TEACHER = ts.Teacher(ts.grow(TRAIN), rows=150, neighbours=0)
METHODS = {name: make() for name, make in BUILT_IN.items()}
METHODS["distil"] = ts.methods.distil(teacher=SMALL_TEACHER, max_depth=4)
METHODS["for-metric"] = ts.methods.for_metric("brier", 6)


@pytest.mark.parametrize("goal", [{}, {"metric": "auc"}, {"max_leaves": 4}], ids=str)
@pytest.mark.parametrize("name", METHODS)
def test_a_wrapper_or_an_empty_subclass_changes_nothing(name, goal):
    expected = ts.prune(TREE, METHODS[name], **ROWS, **goal)
    for swap in (subclassed, forwarding, delegating):
        for method in with_one_part_swapped(METHODS[name], swap):
            result = ts.prune(TREE, method, **ROWS, **goal)
            assert result.tree == expected.tree, method
            assert (result.curve is None) == (expected.curve is None), method


class NotRoot(ts.Prune):
    def sites(self, tree):
        return ~tree.is_leaf & (tree.node_depth > 0)


def prunings_keeping_the_root(tree):
    return [state for state in ts.state_space(tree, [ts.Prune()]) if state.n_nodes > 1]


def test_every_size_keeps_to_a_users_sites_and_to_its_limit():
    small = ts.C45(max_depth=4)(TRAIN)
    method = ts.Method([NotRoot()], ts.costs.training_loss(), ts.EverySize(max_leaves=4))
    allowed = [state for state in prunings_keeping_the_root(small) if state.n_leaves <= 4]
    pruned = ts.prune(small, method).tree
    assert pruned in allowed
    assert pruned.error(TRAIN) == min(state.error(TRAIN) for state in allowed)
    with pytest.raises(ts.MethodError, match="max_leaves=1"):
        ts.prune(small, method, max_leaves=1)


@pytest.mark.parametrize("per_leaf", [0.5, 3, 1000])
def test_optimal_gives_the_best_of_the_cuts_allowed(per_leaf):
    small, cost = ts.C45(max_depth=4)(TRAIN), ts.costs.training_loss(per_leaf)
    result = ts.prune(small, ts.Method([NotRoot()], cost, ts.Optimal()))
    totals = (
        state.errors[state.is_leaf].sum() + per_leaf * state.n_leaves
        for state in prunings_keeping_the_root(small)
    )
    assert result.value == ts.evaluate(result.tree, cost) == -min(totals)


def test_regrow_pays_for_its_splits():
    cost = ts.LeafCost(lambda node: node.errors, split=lambda split: 1e6 * (split.feature == 0))
    method = ts.Method([ts.Regrow(cost)], cost, ts.EverySize(6))
    tree = ts.prune(TREE, method, train=TRAIN).tree
    assert 0 not in tree.feature
    without = ts.Dataset.from_xy(np.c_[np.zeros(len(TRAIN)), TRAIN.X[:, 1:]], TRAIN.targets)
    plain = ts.Method([ts.Regrow()], ts.costs.training_loss(), ts.EverySize(6))
    rival = ts.prune(ts.grow(without), plain, train=without).tree
    assert tree.error(TRAIN) <= rival.error(without) + 0.02 < TREE.cut([0]).error(TRAIN)


def test_a_swapped_setting_of_distil_still_serves_the_goal():
    usual = ts.methods.distil(teacher=SMALL_TEACHER)
    four_folds = evolve(usual, selection=evolve(usual.selection, folds=4))
    result = ts.prune(TREE, four_folds, train=TRAIN, metric="auc", max_leaves=5)
    assert result.curve.metric.name == "auc"
    assert result.curve.leaves.max() <= 5


@pytest.mark.parametrize("grower", [ts.C45(min_leaf=30), ts.Cart(min_samples_leaf=30)], ids=repr)
def test_a_wrapped_growers_least_leaf_holds_for_new_splits(grower):
    model = ts.TreeClassifier(METHODS["distil"], max_leaves=8, grower=forwarding(grower), cv=2)
    tree = model.fit(TRAIN.X, TRAIN.targets).tree_
    assert tree.n_leaves > 2
    assert tree.n[tree.is_leaf].min() >= 30


@pytest.mark.parametrize("setting", [{"min_leaf": 30}, {"criterion": "gini"}], ids=str)
def test_a_setting_that_a_grower_stands_in_for_is_not_dropped_in_silence(setting):
    with pytest.warns(ts.DataWarning, match=r"given by name; set it in C45\("):
        ts.TreeClassifier(grower=ts.C45(), **setting).fit(TRAIN.X, TRAIN.targets)


def test_of_two_limits_the_tighter_holds():
    for first, second in itertools.permutations([3, 8]):
        method = ts.methods.for_metric("error", first, on=None)
        assert ts.prune(TREE, method, max_leaves=second).tree.n_leaves <= 3


def test_the_curve_marks_the_tree_that_is_returned():
    assert ts.prune(TREE, "ccp-0se", **ROWS).tree.n_leaves > 2
    result = ts.prune(TREE, "ccp-0se", **ROWS, max_leaves=2)
    assert result.curve[result.curve.chosen] == result.tree
    assert result.curve.scores[result.curve.chosen] == pytest.approx(result.tree.error(HOLDOUT))


def test_a_stale_grower_is_not_used_for_the_folds():
    edited = ts.grow(TRAIN, max_depth=0).replace(0, TREE, TRAIN)
    with pytest.raises(ts.MethodError, match="give grower="):
        ts.prune(edited, "ccp-cv", train=TRAIN)


def test_an_infinite_cost_forbids_a_leaf():
    cost = ts.LeafCost(lambda node: np.where(node.n < 10, np.inf, node.errors))
    best = ts.prune(TREE, ts.Method([ts.Prune()], cost, ts.Optimal()))
    climbed = ts.prune(TREE, ts.Method([ts.Prune()], cost, ts.HillClimbing()))
    assert climbed.tree.n[climbed.tree.is_leaf].min() >= 10
    assert climbed.value == best.value > -TREE.errors[0]


def test_a_cost_can_be_read_at_each_node():
    as_leaf, as_split = ts.node_costs(
        TREE, ts.LeafCost(lambda n: n.errors, split=lambda s: s.depth)
    )
    assert (as_leaf == TREE.errors).all()
    assert (as_split == np.where(TREE.is_leaf, 0, TREE.node_depth)).all()
