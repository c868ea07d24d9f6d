"""Searches against brute force, and the fast path against the generic one."""

import math

import networkx as nx
import numpy as np
import oracle
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from makers import leaf_costs, noisy, problems, trees

import treesearch as ts
from treesearch.data.sampling import fold_rows

small_problems = problems(rows=(20, 50), max_depth=3).filter(
    lambda p: ts.count_prunings(p[0]) < 300
)


@given(small_problems)
def test_rep_is_the_smallest_most_accurate_pruning(problem):
    tree, _, holdout = problem
    best = oracle.smallest_best(
        oracle.prunings(tree.to_dict()), lambda t: oracle.holdout_errors(t, holdout)
    )
    result = ts.prune(tree, "rep", holdout=holdout)
    assert oracle.outline(result.tree.to_dict()) == oracle.outline(best)
    assert -result.value == pytest.approx(oracle.holdout_errors(best, holdout))


@given(trees(), leaf_costs())
def test_bottom_up_equals_exhaustive_search(tree, cost):
    strategies = ts.BottomUp(), ts.Exhaustive(), ts.BestFirst(), ts.Beam(width=1000, patience=None)
    first, *others = (ts.prune(tree, ts.Method([ts.Prune()], cost, s)) for s in strategies)
    for other in others:
        assert other.tree == first.tree
        assert other.value == pytest.approx(first.value)


@given(trees(), st.sampled_from([0.0, 0.5, 1.0]))
def test_exhaustive_search_of_any_callable_equals_brute_force(tree, charge):
    def cost(node):
        return oracle.training_errors(node) + charge * len(oracle.leaves(node)) ** 1.5

    method = ts.Method([ts.PruneOneStep()], lambda t: -cost(t.to_dict()), ts.Exhaustive())
    best = oracle.smallest_best(oracle.prunings(tree.to_dict()), cost)
    result = ts.prune(tree, method)
    assert (result.value, result.tree.n_leaves) == (
        pytest.approx(-cost(best)),
        len(oracle.leaves(best)),
    )


def assert_paths_agree(tree, method, **data):
    fast, generic = ts.prune(tree, method, **data), ts.prune(tree, method, fast=False, **data)
    assert fast.visited is None
    assert generic.visited is not None
    assert fast.tree == generic.tree
    assert fast.tree.ids.tolist() == generic.tree.ids.tolist()
    assert fast.value == pytest.approx(generic.value)


@pytest.mark.parametrize("name", [name for name in ts.names() if name != "distil"])
@settings(max_examples=20)
@given(problem=problems())
def test_each_method_is_the_same_on_the_fast_path(name, problem):
    tree, train, holdout = problem
    assert_paths_agree(tree, name, train=train, holdout=holdout, cv=2)


SCORES = st.sampled_from(
    [
        ts.costs.pessimistic_margin(),
        ts.MoveScore(lambda b: b.leaf_errors + b.leaves - b.errors - 2),
        ts.costs.gain_ratio(),
        ts.costs.weakest_link(),
    ]
)
SWEEPS = st.builds(
    lambda kind, slack: kind(slack),
    st.sampled_from([ts.TopDown, ts.BottomUp]),
    st.sampled_from([0, 0.1, 1]),
)


@settings(max_examples=400)
@given(
    trees(20),
    st.sampled_from([ts.Prune(), ts.PruneOneStep()]),
    leaf_costs() | SCORES,
    SWEEPS | st.builds(ts.Chain, SWEEPS, SWEEPS),
)
def test_every_sweep_is_the_same_on_the_fast_path(tree, operator, evaluation, strategy):
    assert_paths_agree(tree, ts.Method([operator], evaluation, strategy))


@settings(max_examples=150)
@given(problems(rows=(40, 160)), leaf_costs(), st.booleans(), st.sampled_from([0, 0.1, 1]))
def test_grafting_under_any_cost_is_the_same_on_the_fast_path(problem, cost, largest, slack):
    method = ts.Method([ts.Prune(), ts.Graft(largest)], cost, ts.BottomUp(slack))
    assert_paths_agree(problem[0], method, train=problem[1])


@given(trees())
def test_the_space_holds_each_pruning_once_and_descends_by_prefix(tree):
    graph = ts.state_space(tree, [ts.Prune()])
    expected = sorted(oracle.outline(node) for node in oracle.prunings(tree.to_dict()))
    assert sorted(oracle.outline(state.to_dict()) for state in graph) == expected
    assert ts.count_prunings(tree) == len(expected)
    for larger, smaller in graph.edges:
        assert oracle.by_prefix(smaller.to_dict(), larger.to_dict())
        assert smaller.is_pruning_of(larger)
        assert not larger.is_pruning_of(smaller)


@settings(max_examples=40)
@given(problems(rows=(20, 45), max_depth=3))
def test_grafts_descend_by_subsequence_and_are_recounted(problem):
    tree, train, _ = problem
    assume(len(tree.internal_nodes) <= 5)
    graph = ts.state_space(tree, [ts.Prune(), ts.Graft()], train=train)
    assert nx.is_directed_acyclic_graph(graph)
    assert all(oracle.by_subsequence(b.to_dict(), a.to_dict()) for a, b in graph.edges)
    for a in graph:
        np.testing.assert_allclose(a.counts, a.recount(train).counts, atol=1e-9)
        np.testing.assert_allclose(a.counts[a.is_leaf].sum(axis=0), tree.counts[0])
        for b in list(graph)[:6]:
            assert a.is_grafting_of(b) == oracle.by_subsequence(a.to_dict(), b.to_dict())
            assert a.is_pruning_of(b) == oracle.by_prefix(a.to_dict(), b.to_dict())


@given(small_problems)
def test_the_frontier_equals_brute_force(problem):
    tree, _, holdout = problem
    best = {}
    for node in oracle.prunings(tree.to_dict()):
        size = len(oracle.leaves(node))
        best[size] = min(best.get(size, math.inf), oracle.holdout_errors(node, holdout))
    frontier = ts.frontier(tree, holdout)
    assert dict(zip(frontier.leaves, frontier.errors, strict=True)) == pytest.approx(best)
    for size, errors in best.items():
        found = frontier.tree(size)
        assert found.n_leaves == size
        assert oracle.holdout_errors(found.to_dict(), holdout) == pytest.approx(errors)
    assert frontier.best() == ts.prune(tree, "rep", holdout=holdout).tree


@given(trees(25))
def test_the_path_is_the_lower_hull_of_the_training_frontier(tree):
    assume(tree.n[0] > 0)
    path, frontier = ts.cost_complexity_path(tree), ts.frontier(tree)
    assert path.alphas[0] == 0
    assert (np.diff(path.alphas) > 0).all()
    for step, alpha, following in zip(path, path.alphas, [*path.alphas[1:], 2.0], strict=True):
        for level in (alpha, alpha + 0.99 * (following - alpha)):
            cost = frontier.errors / tree.n[0] + level * frontier.leaves
            corner = np.flatnonzero(cost <= cost.min() + 1e-12)[0]
            assert step.n_leaves == frontier.leaves[corner]
            assert oracle.training_errors(step.to_dict()) == frontier.errors[corner]


def gain_ratio(node):
    def entropy(counts):
        return -sum(c / sum(counts) * math.log2(c / sum(counts)) for c in counts if c)

    sizes = [sum(child["counts"]) for child in node["children"]]
    after = sum(
        s / sum(sizes) * entropy(c["counts"]) for s, c in zip(sizes, node["children"], strict=True)
    )
    return (entropy(node["counts"]) - after) / entropy(sizes)


def above_critical(node, critical):
    children = [above_critical(child, critical) for child in node.get("children", ())]
    if children and (gain_ratio(node) > critical + 1e-9 or any("children" in c for c in children)):
        return {**node, "children": children}
    return {"counts": node["counts"]}


@given(problems())
def test_cvp_picks_the_best_critical_value(problem):
    tree, _, holdout = problem
    values = [0, *(gain_ratio(tree.branch(node).to_dict()) for node in tree.internal_nodes)]
    options = [above_critical(tree.to_dict(), value) for value in values]
    best = oracle.smallest_best(options, lambda node: oracle.holdout_errors(node, holdout))
    assert oracle.outline(ts.prune(tree, "cvp", holdout=holdout).tree.to_dict()) == oracle.outline(
        best
    )


def smallest_within(path, rates, rows, se):
    limit = min(rates) + se * math.sqrt(min(rates) * (1 - min(rates)) / rows)
    return path[max(i for i, rate in enumerate(rates) if rate <= limit + 1e-9)]


@pytest.mark.parametrize("se", [0, 1])
@pytest.mark.parametrize("seed", range(6))
def test_ccp_selection_follows_the_textbook(seed, se):
    train, holdout = noisy(seed, 300).split()
    tree = ts.grow(train)
    path = ts.cost_complexity_path(tree)
    expected = smallest_within(path, [step.error(holdout) for step in path], len(holdout), se)
    assert ts.prune(tree, f"ccp-{se}se", holdout=holdout).tree == expected

    between = [*np.sqrt(path.alphas[:-1] * path.alphas[1:]), 1.0]
    splits, wrong = fold_rows(train.y, 5, seed), np.zeros(len(path))
    for grow_rows, test_rows in splits:
        fold, test = ts.cost_complexity_path(ts.grow(train.take(grow_rows))), train.take(test_rows)
        wrong += [fold.at(alpha).error(test) * len(test) for alpha in between]
    expected = smallest_within(path, wrong / len(train), len(train), se)
    assert ts.prune(tree, ts.methods.ccp_cv(se), train=train, cv=splits).tree == expected


@settings(max_examples=40)
@given(small_problems, st.sampled_from([0.0, 0.3, 2.0, 500.0]))
def test_the_vote_of_prunings_equals_enumeration(problem, eta):
    tree, train, holdout = problem

    def halvings(node):
        return (node["id"] in tree.internal_nodes) + sum(map(halvings, node.get("children", ())))

    options = list(oracle.prunings(tree.to_dict()))
    logs = np.array(
        [-eta * oracle.holdout_errors(o, holdout) - halvings(o) * math.log(2) for o in options]
    )
    votes = [[oracle.probabilities(o, row, tree.schema.names) for row in train.X] for o in options]
    expected = np.average(votes, axis=0, weights=np.exp(logs - logs.max()))
    np.testing.assert_allclose(
        ts.vote_of_prunings(tree, holdout, eta).predict_proba(train), expected, atol=1e-9
    )
