"""Published figures and small cases worked by hand."""

import math

import attrs
import numpy as np
import pytest
from makers import figure_1, leaf, perfect, split

import treesearch as ts


def pruned(nested, method):
    return ts.prune(ts.Tree.from_dict(nested), method)


def cost_of(counts, cost):
    return -pruned(leaf(*counts), ts.Method([ts.Prune()], cost, ts.BottomUp())).value


@pytest.mark.parametrize(("operator", "edges"), [(ts.PruneOneStep(), 6), (ts.Prune(), 13)])
def test_the_space_of_figure_1(operator, edges):
    graph = ts.state_space(figure_1(), [operator])
    assert (len(graph), graph.number_of_edges()) == (6, edges)


def test_counts_of_prunings():
    counts = [ts.count_prunings(perfect(2**depth)) for depth in range(1, 7)]
    assert counts == [2, 5, 26, 677, 458330, 210066388901]


def test_a_count_too_long_to_print_is_still_refused_clearly():
    method = ts.Method([ts.Prune()], ts.costs.training_loss(), ts.Exhaustive())
    digits = int(2**15 * math.log10(1.5028368))  # The count grows as this constant ^ leaves.
    with pytest.raises(ts.LimitError, match=rf"10\^{digits} states"):
        ts.prune(perfect(2**15), method)


def test_pep():
    keep = split(leaf(10, 3), leaf(5, 2), leaf(3, 5), leaf(2, 5))
    result = ts.prune(ts.Tree.from_dict(keep), "pep", trace=True)
    assert (result.tree.n_leaves, result.value) == (4, None)
    assert result.trace.steps[0].move.gain == pytest.approx(14.808 - 15.5, abs=1e-3)
    assert pruned(split(leaf(18, 1), leaf(0, 1)), "pep").tree.n_leaves == 1


def test_mep():
    b, d = split(leaf(3, 2), leaf(1, 0)), split(leaf(1, 1), leaf(0, 1))
    result = ts.prune(ts.Tree.from_dict(split(b, split(d, leaf(1, 0)))), "mep", trace=True)
    assert result.tree.counts.tolist() == [[6, 4], [4, 2], [2, 2], [1, 2], [1, 0]]
    assert -result.value / 10 == pytest.approx(0.378, abs=5e-4)
    rates = [step.move.gain / n for step, n in zip(result.trace.steps, (6, 3, 4, 10), strict=True)]
    assert rates == pytest.approx(
        [0.413 - 0.375, 0.444 - 0.4, 0.383 - 0.5, 0.378 - 0.417], abs=1e-3
    )


def test_the_m_estimate_uses_the_priors_of_the_root():
    method = ts.Method([], ts.costs.expected_errors(m=4), ts.BottomUp())
    expected = 6 * (0 + 4 * 0.25) / 10 + 2 * (0 + 4 * 0.75) / 6
    assert -pruned(split(leaf(6, 0), leaf(0, 2)), method).value == pytest.approx(expected)


@pytest.mark.parametrize(
    ("e", "n", "rate"), [(0, 6, 0.206), (0, 9, 0.143), (0, 1, 0.75), (1, 16, 0.1547)]
)
def test_ebp_bounds(e, n, rate):
    assert cost_of((n - e, e), ts.costs.upper_bound()) / n == pytest.approx(rate, abs=5e-4)


def test_mdl():
    def nats(a, b):
        data = sum(c * math.log((a + b) / c) for c in (a, b) if c)
        return data + 0.5 * math.log((a + b) / 2) + math.log(math.pi) + math.log(2)

    tree = split(leaf(20, 1), leaf(0, 9), feature="x", threshold=1)
    assert -pruned(tree, "mdl").value == pytest.approx(nats(20, 1) + nats(0, 9) + math.log(2 * 29))
    assert cost_of((0, 0), ts.costs.description_length()) == pytest.approx(math.log(2))
    assert pruned(split(leaf(5, 4), leaf(4, 5)), "mdl").tree.n_leaves == 1


def test_regression_alphas():
    tree = ts.Cart()(ts.Dataset.from_xy([[0], [1], [2], [3]], [0, 1, 10, 11], task="regression"))
    for risk in ("error", "impurity"):
        path = ts.cost_complexity_path(tree, risk)
        assert path.alphas.tolist() == pytest.approx([0, 0.125, 25])
        assert [step.n_leaves for step in path] == path.leaves.tolist() == [4, 2, 1]
        assert path.nodes.tolist() == [7, 3, 1]
        assert path.at(1.0) == path[1] == path[-2]


def test_cutting_by_id_by_predicate_and_by_agreement():
    tree = figure_1()
    assert ts.prune(tree, ts.methods.cut([3, 2])).tree.leaf_nodes == {1, 2}
    assert ts.prune(tree, ts.methods.cut_where(lambda b: b.n < 12)).tree.twigs == {4}
    twice = attrs.evolve(ts.methods.cut([3, 2]), strategy=ts.Chain(ts.TopDown(), ts.TopDown()))
    assert ts.prune(tree, twice).tree.leaf_nodes == {1, 2}
    with pytest.raises(ts.DataError, match="no node 77"):
        ts.prune(tree, ts.methods.cut([77]))
    agreeing = split(
        split(leaf(3, 1), split(leaf(2, 0), leaf(0, 0))), split(leaf(1, 0), leaf(0, 4))
    )
    assert pruned(agreeing, ts.methods.merge_agreeing()).tree.ids.tolist() == [0, 1, 6, 7, 8]


def test_a_cost_matrix_decides_which_errors_matter():
    tree = split(leaf(10, 0), leaf(3, 4))
    for matrix, leaves, cost in (([[0, 1], [1, 0]], 2, 3), ([[0, 5], [1, 0]], 1, 4)):
        method = ts.Method([ts.Prune()], ts.costs.misclassification(matrix), ts.BottomUp())
        result = pruned(tree, method)
        assert (result.tree.n_leaves, result.value) == (leaves, -cost)


def test_shrinkage():
    nested = split(
        split(leaf(4, 0), leaf(1, 3), feature="x0", threshold=0),
        leaf(0, 2),
        feature="x0",
        threshold=1,
    )
    expected = 0.5 + (5 / 8 - 0.5) / (1 + 5 / 10) + (1 - 5 / 8) / (1 + 5 / 8)
    shrunk = ts.shrink(ts.Tree.from_dict(nested), 5)
    np.testing.assert_allclose(shrunk.predict_proba([[-1]]), [[expected, 1 - expected]])
