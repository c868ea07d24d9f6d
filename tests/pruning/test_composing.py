"""Composing methods: refusals, missing data, tracing, the registry and the contract check."""

import itertools
import math
import pickle

import numpy as np
import pytest
from attrs import frozen
from makers import figure_1, leaf, noisy, perfect, split

import treesearch as ts

COST = ts.LeafCost(lambda node: node.errors + 0.5 * np.sqrt(node.n))
SEARCHES = [name for name in ts.names("strategy") if name not in ts.names("rule")]


@pytest.mark.parametrize("strategy", SEARCHES)
@pytest.mark.parametrize("operators", [[ts.Prune()], [ts.PruneOneStep()], [ts.Prune(), ts.Graft()]])
@pytest.mark.parametrize(
    "evaluation",
    [
        COST,
        ts.costs.holdout_errors(),
        ts.costs.pessimistic_margin(),
        lambda t: -abs(t.n_leaves - 3),
    ],
)
def test_any_parts_work_together_or_are_refused(strategy, operators, evaluation):
    train, holdout = noisy(3, 80, gaps=0.1).split()
    tree = ts.grow(train, max_depth=3)
    local = isinstance(evaluation, ts.MoveScore)
    if strategy == "optimal" and not isinstance(evaluation, ts.LeafCost):
        with pytest.raises(ts.MethodError, match=r"Optimal.* cannot go with .* a LeafCost"):
            ts.Method(operators, evaluation, ts.strategy(strategy))
        return
    if local and (
        len(operators) > 1 or strategy in ("best-first", "beam", "exhaustive", "every-size")
    ):
        with pytest.raises(ts.MethodError, match=r"(Graft|Be|Ex|Ev).* cannot go with MoveScore"):
            ts.Method(operators, evaluation, ts.strategy(strategy))
        return
    method = ts.Method(operators, evaluation, ts.strategy(strategy))
    plain, traced = (
        ts.prune(tree, method, train=train, holdout=holdout, trace=t) for t in (False, True)
    )
    assert plain.tree == traced.tree
    assert plain.tree.is_grafting_of(tree)
    assert {tree, plain.tree} <= set(traced.graph)
    assert (plain.value is None) == local


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: ts.Method([ts.Prune], COST, ts.BottomUp()), r"such as Prune\(\)"),
        (lambda: ts.Method([ts.Prune()], COST, ts.BottomUp), r"such as BottomUp\(\)"),
        (lambda: ts.Method([ts.Prune()], "errors", ts.BottomUp()), "evaluation must be"),
        (lambda: ts.Method([ts.Prune()], COST, ts.strategy("bks")), "combination rule"),
        (lambda: ts.Method([ts.Prune()], [COST, COST], ts.BottomUp()), "needs a selection"),
        (lambda: ts.Method([ts.Prune()], COST, ts.TopDown(), ts.CrossValidated()), "across folds"),
        (lambda: ts.methods.ebp(confidence=2), "confidence must be"),
        (lambda: ts.Beam(width=0), "width must be"),
        (lambda: ts.method("epb"), "did you mean.*'ebp'"),
        (lambda: ts.method("ebp", colour=1), "takes confidence, graft"),
        (lambda: ts.method("beam"), "is a strategy"),
        (lambda: ts.register("ebp", ts.methods.pep), "already registered"),
        (lambda: ts.prune(figure_1(), "rep"), "'rep' needs holdout="),
        (lambda: ts.prune(figure_1(), "ebp"), "'ebp' needs train="),
        (lambda: ts.prune(figure_1(), "ccp-cv", train=noisy()), "needs grower="),
        (lambda: ts.prune(figure_1(), "pep").graph, "trace=True"),
    ],
)
def test_refusals_give_the_reason(build, message):
    with pytest.raises(ts.MethodError, match=message):
        build()


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize(
    ("evaluation", "message"),
    [
        (ts.LeafCost(lambda node: node.errors / node.n), "NaN at node 2"),
        (ts.LeafCost(lambda node: node.counts), "one number for each"),
        (ts.LeafCost(lambda node: node.holdout.errors), 'needs="holdout"'),
        (ts.LeafCost(lambda node: node.numeric), "in split="),
        (ts.LeafCost(lambda node: node.leaves), "only a MoveScore"),
        (ts.LeafCost(lambda node: node.eror), "did you mean 'errors'"),
        (lambda tree: float("nan"), "not NaN"),
        (lambda node: node.errors + 1, "wrap it in LeafCost"),
    ],
)
def test_a_faulty_evaluation_is_named(evaluation, message, fast):
    tree = ts.Tree.from_dict(split(leaf(2, 1), leaf(0, 0)))
    with pytest.raises(ts.MethodError, match=message):
        ts.prune(tree, ts.Method([ts.Prune()], evaluation, ts.BottomUp()), fast=fast)


def test_grafting_refuses_rows_that_the_tree_was_not_grown_from():
    train, other = noisy().split()
    tree = ts.grow(train)
    with pytest.raises(ts.DataError, match=r"tree\.recount"):
        ts.prune(tree, "ebp", train=other)
    assert ts.prune(tree.recount(other), "ebp", train=other).tree.n[0] == pytest.approx(len(other))


@pytest.mark.parametrize(
    "strategy", [ts.BestFirst(budget=3), ts.Chain(ts.Beam(budget=3), ts.TopDown())]
)
def test_a_search_that_stops_on_its_budget_says_so(strategy):
    with pytest.warns(ts.BudgetWarning):
        result = ts.prune(perfect(16), ts.Method([ts.Prune()], COST, strategy))
    assert "budget of 3" in result.stopped


def test_enumeration_is_refused_past_its_budget():
    with pytest.raises(ts.LimitError, match="458,330"):
        ts.state_space(perfect(32), [ts.Prune()])
    train = noisy(rows=100)
    with pytest.raises(ts.LimitError, match="more than 5"):
        ts.state_space(ts.grow(train), [ts.Graft()], train=train, budget=5)


def test_a_trace_too_big_to_keep_is_refused_but_the_search_is_not(monkeypatch):
    monkeypatch.setattr("treesearch.core.limits.MAX_HELD_LEAVES", 100)
    with pytest.raises(ts.LimitError, match="without a trace"):
        ts.prune(perfect(64), "mep", trace=True)
    assert ts.prune(perfect(64), "mep", fast=False).tree == ts.prune(perfect(64), "mep").tree


def test_local_strategies_have_their_biases():
    # The useful splits lie under a useless one, and two useless twigs hide that the root is too.
    hidden = split(split(leaf(9, 0), leaf(0, 9)), split(leaf(0, 9), leaf(9, 0)))
    horizon = split(split(leaf(2, 0), leaf(0, 2)), split(leaf(0, 2), leaf(2, 0)))

    def leaves(nested, operator, strategy):
        method = ts.Method([operator], ts.costs.training_loss(1.5), strategy)
        return ts.prune(ts.Tree.from_dict(nested), method).tree.n_leaves

    assert leaves(hidden, ts.Prune(), ts.HillClimbing()) == 4
    assert leaves(hidden, ts.Prune(), ts.GreedyDescent()) == 1
    assert leaves(horizon, ts.PruneOneStep(), ts.HillClimbing()) == 4
    assert leaves(horizon, ts.PruneOneStep(), ts.BestFirst()) == 1


def test_a_trace_records_refused_moves_with_reasons():
    method = ts.Method([ts.Prune()], ts.costs.training_loss(1), ts.BottomUp())
    result = ts.prune(figure_1(), method, trace=True)
    verdicts = [(step.move.place, step.move.gain, step.taken) for step in result.trace.steps]
    assert verdicts == [(3, 0, True), (4, -2, False), (2, -1, False), (0, -8, False)]
    assert sorted(taken for *_, taken in result.graph.edges(data="taken")) == [False] * 3 + [True]
    assert "taken: it ties, and the smaller state wins" in str(result.trace)


@pytest.mark.parametrize("name", ts.names())
def test_methods_are_values_that_keep_the_contract(name):
    method = ts.method(name)
    assert method.name == name
    assert pickle.loads(pickle.dumps(method)) == ts.method(name)
    assert hash(method) == hash(ts.method(name))
    assert " at 0x" not in repr(method)
    ts.check_part(method)


@frozen
class DeepCuts(ts.Prune):
    def sites(self, tree):
        return tree.n < 30


class Regrow:
    name = "regrow"

    def sites(self, tree):
        return ~tree.is_leaf

    def apply(self, tree, node, train):
        yield tree


class Restless:
    turns = itertools.count()

    def search(self, space, start):
        if moves := list(space.moves(start)):
            yield moves[next(self.turns) % len(moves)]


class Stale:
    def search(self, space, start):
        yield from space.moves(start)


@pytest.mark.parametrize(
    "part", [*map(ts.strategy, SEARCHES), ts.Graft(), DeepCuts(), COST, ts.OnHoldout(1)]
)
def test_sound_parts_pass_the_check(part):
    assert ts.check_part(part) is None


@pytest.mark.parametrize(
    ("part", "message"),
    [
        (ts.LeafCost(lambda node: node.errors / node.n.max()), "depends on other nodes"),
        (ts.LeafCost(lambda node: np.log(node.n) * node.errors), "NaN"),
        (Regrow(), "smaller"),
        (Restless(), "another run"),
        (Stale(), "not a move from the last state"),
    ],
)
def test_faulty_parts_fail_the_check(part, message):
    with pytest.raises(ts.MethodError, match=message):
        ts.check_part(part)


@pytest.mark.parametrize("cost", [lambda node: 1 if node.n else 0, lambda node: math.sqrt(node.n)])
def test_a_cost_written_for_one_node_is_explained(cost):
    with pytest.raises(ts.MethodError, match=r"gets arrays.*np\.where"):
        ts.prune(figure_1(), ts.Method([ts.Prune()], ts.LeafCost(cost), ts.BottomUp()))


def test_the_table_of_steps_says_what_the_selection_chose():
    train, holdout = ts.datasets.load("iris").split()
    result = ts.prune(ts.grow(train), "ccp-1se", holdout=holdout, trace=True)
    step = next(s for s in result.trace.steps if s.taken and s.move.state == result.tree)
    assert str(result.trace).endswith(f"chose the state after step {step.number}.")
