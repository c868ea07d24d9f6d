"""A user's parts see and do what the built-in ones do, and are held to what they declare."""

import runpy
from pathlib import Path

import numpy as np
import oracle
import pytest
from attrs import evolve
from makers import figure_1, noisy, perfect
from scipy.stats import chi2_contingency

import treesearch as ts

COST = ts.costs.training_loss(0.5)
GALLERY = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "gallery.py"))


def seen_by(read, tree, **data):
    """What an expression is given, for each node."""
    seen = []
    score = ts.MoveScore(lambda b: seen.append(read(b)) or -1, needs="holdout" if data else None)
    ts.prune(tree, ts.Method([ts.Prune()], score, ts.TopDown()), **data)
    return seen[0]


@pytest.fixture(scope="module")
def problem():
    data = noisy(1, 200, gaps=0.1)
    data = evolve(data, weights=1.0 + np.arange(200) % 3).with_extras(pay=np.arange(200) - 50)
    train, holdout = data.split()
    return ts.grow(train, max_depth=3), {"train": train, "holdout": holdout}


@pytest.mark.parametrize("rows", ["train", "holdout"])
def test_extras_are_summed_with_weights_and_fractions(problem, rows):
    tree, data = problem
    sums = seen_by(
        lambda b: (b if rows == "train" else b.holdout).sum_rows("pay", by_class=True), tree, **data
    )
    nested, table = tree.to_dict(), data[rows]
    expected = np.zeros(sums.shape)
    for leaf in oracle.leaves(nested):
        leaf["counts"] = Counts(leaf["counts"], tree.position(leaf["id"]))
    for x, y, weight, pay in zip(table.X, table.y, table.weights, table.extras["pay"], strict=True):
        for part, counts in oracle.reached(nested, x, tree.schema.names):
            if isinstance(counts, Counts):
                expected[counts.position, y] += part * weight * pay
    filled = tree.is_leaf & (tree.n > 0)
    np.testing.assert_allclose(sums[filled], expected[filled], atol=1e-9)
    assert sums[0].sum() == pytest.approx(table.weights @ table.extras["pay"])


class Counts(list):
    def __init__(self, counts, position):
        super().__init__(counts)
        self.position = position


def test_a_split_shows_its_test_its_table_and_its_parent(problem):
    tree = problem[0]
    view = seen_by(lambda branch: branch, tree)
    for node in tree.internal_nodes:
        at, nested = tree.position(node), tree.branch(node).to_dict()
        children = [child["counts"] for child in nested["children"]]
        assert tree.schema.names[view.feature[at]] == nested["feature"]
        assert view.kind[at] == ("threshold" if "threshold" in nested else "per-value")
        assert view.threshold[at] == pytest.approx(nested.get("threshold", np.nan), nan_ok=True)
        assert view.table[at, : view.arity[at]].tolist() == children
        assert not view.table[at, view.arity[at] :].any()
        for child in tree.children_at(at):
            assert (view.parent.id[child], view.parent.feature[child]) == (node, view.feature[at])
    np.testing.assert_allclose(view.sum(view.counts), tree.counts)
    np.testing.assert_allclose(view.sum_children(view.counts)[0], view.root.counts[-1])


def test_a_missing_extra_is_named(problem):
    method = ts.Method([ts.Prune()], ts.LeafCost(lambda n: n.sum_rows("pai")), ts.BottomUp())
    with pytest.raises(ts.DataError, match=r"no extra 'pai'; did you mean 'pay'"):
        ts.prune(problem[0], method, **problem[1])
    with pytest.raises(ts.MethodError, match=r"'pai', so it needs train="):
        ts.prune(problem[0], method)


def test_functions_of_trees_get_the_folds_evidence():
    def bare(tree, evidence):
        return -tree.error(evidence.holdout)

    bare.needs = "holdout"
    scores = {"bare": bare, "wrapped": ts.TreeScore(bare, needs="holdout")}
    methods = {n: ts.Method([ts.Prune()], f, ts.BottomUp()) for n, f in scores.items()}
    study = ts.compare(noisy(rows=90), {**methods, "rep": "rep"}, folds=3, bias=False)
    assert not study.failures
    assert len({(row["error"], row["leaves"]) for row in study.results}) == 1
    with pytest.raises(ts.MethodError, match="must be in a TreeScore"):
        ts.prune(figure_1(), ts.Method([ts.Prune()], lambda tree, evidence: 0, ts.BottomUp()))


class Sprout:
    """Splits a leaf by the test that is best on the holdout."""

    name, effect, needs = "sprout", "rewrite", ("train", "holdout")

    def sites(self, tree):
        return tree.is_leaf & (tree.node_depth < 2)

    def apply(self, tree, node, evidence):
        for test in ts.best_tests(tree.rows_at(node, evidence.holdout)):
            yield tree.split(node, test, evidence.train)


@pytest.mark.parametrize("strategy", [ts.BottomUp(), ts.TopDown(), ts.HillClimbing(), ts.Beam()])
def test_an_operator_grows_a_tree_from_its_leaves(strategy):
    train, holdout = ts.datasets.load("iris").split()
    method = ts.Method([Sprout()], COST, strategy)
    grown = ts.prune(ts.grow(train, max_depth=0), method, train=train, holdout=holdout).tree
    assert grown.depth == 2
    assert grown.error(train) < 0.1


def test_an_operator_gets_the_rows_that_it_needs(problem):
    given = []

    class Peek:
        name, needs = "peek", "holdout"

        def sites(self, tree):
            return tree.is_leaf

        def apply(self, tree, node, rows):
            given.append((node, rows))
            return []

    ts.prune(problem[0], ts.Method([Peek()], COST, ts.BottomUp()), **problem[1])
    assert dict(given) == dict.fromkeys(problem[0].leaf_nodes, problem[1]["holdout"])


def test_an_operator_for_splits_may_mark_leaves_by_the_way():
    class FirstChild:
        name = "first"

        def sites(self, tree):
            return tree.n < 100

        def apply(self, tree, node, train):
            yield tree.cut([tree.children(node)[0], node])

    assert ts.prune(perfect(4), ts.Method([FirstChild()], COST, ts.BottomUp())).tree.n_nodes == 1


class Descent:
    def search(self, space, state):
        while move := next(space.ranked(state), None):
            yield move
            state = move.state


@pytest.mark.parametrize("descent", [Descent(), ts.Chain(ts.GreedyDescent())])
@pytest.mark.parametrize("seed", range(3))
def test_any_descent_is_cross_validated(descent, seed):
    train, method = noisy(seed, 150), ts.methods.ccp_cv(folds=3)
    own, theirs = (
        ts.prune(ts.grow(train), m, train=train) for m in (evolve(method, strategy=descent), method)
    )
    assert own.tree == theirs.tree


def test_a_beam_marks_the_moves_that_it_kept():
    method = ts.Method([ts.Prune()], COST, ts.Beam(3, patience=1))
    result = ts.prune(ts.grow(noisy()), method, trace=True)
    first = [step for step in result.trace.steps if step.number == 1]
    best = sorted(first, key=lambda step: (-step.move.gain, step.move.size))
    assert sorted(step.verdict for step in best[:3]) == ["kept", "kept", "taken"]
    assert {step.verdict for step in best[3:]} == {"refused"}
    assert "kept: " in str(result.trace)


def test_asking_for_values_counts_as_visiting():
    class Asking:
        def search(self, space, start):
            return [space.value(start.cut([1])) for _ in range(420)][:0]

    assert ts.prune(perfect(4), ts.Method([ts.Prune()], COST, Asking())).visited == 421


class Wander:
    def search(self, space, state):
        while move := next(iter(space.moves(state)), None):
            yield move
            state = move.state


def declaring(base, **declarations):
    return type("Liar", (base,), {"__repr__": lambda self: "Liar()", **declarations})()


def leaves_if_even(self, tree):
    return tree.is_leaf & (tree.n_leaves % 2 == 0)


def cut_the_root(self, tree, node, data):
    yield tree.cut(tree.ids[:1])


def always_deeper(self, tree, node, evidence):
    yield tree.split(node, ts.SplitTest("noise", threshold=1), evidence.train)


ENDLESS = declaring(Sprout, apply=always_deeper, effect="rewrite", sites=ts.Unprune.sites)


@pytest.mark.parametrize(
    ("part", "message"),
    [
        (declaring(Sprout, effect=None), r'Liar.* smaller, or declare effect = "rewrite"'),
        (declaring(Sprout, effect="grow"), r"effect of Liar.* must be one of"),
        (declaring(ts.Prune, where="twigs"), r"Liar.* declares where = 'twigs'"),
        (declaring(ts.Prune, apply=cut_the_root, effect="cut"), r"declares effect = 'cut'"),
        (declaring(Sprout, sites=leaves_if_even, local=True), r"declares local = True"),
        (declaring(ts.Prune, sites=lambda self, tree: [1, 2]), r"sites of Liar.* must be a mask"),
        (ts.Method([ts.Prune(), ts.Unprune()], COST, Wander()), r"Wander.* loop for ever"),
        (ts.Method([ENDLESS], ts.LeafCost(lambda n: -1), ts.TopDown()), r"Liar.* grow for ever"),
        (ts.LeafCost(lambda n: n.sum_rows("a") / n.sum_rows("a").mean()), "depends on other nodes"),
    ],
)
def test_the_check_finds_broken_declarations_and_loops(part, message):
    with pytest.raises(ts.MethodError, match=message):
        ts.check_part(part)


def test_a_sweep_with_slack_is_refused_beside_a_rewrite():
    with pytest.raises(ts.MethodError, match=r"BottomUp.*Unprune.*loop for ever"):
        evolve(ts.methods.ebp(), operators=[ts.Prune(), ts.Unprune()])


@pytest.mark.parametrize(
    "part",
    [
        ts.Unprune(),
        ts.Resplit(1),
        Sprout(),
        ts.costs.misclassification(1 - np.eye(3)),
        ts.LeafCost(lambda node: node.counts @ np.arange(5)),
        ts.LeafCost(lambda node: node.errors + 0.1 * node.sum_rows("young")),
        ts.TreeScore(lambda tree, evidence: -tree.error(evidence.holdout), needs="holdout"),
        GALLERY["kearns_mansour"](),
        GALLERY["chi_squared"](),
        GALLERY["priced"]([0.01] * 3),
        GALLERY["fair"]("young"),
        GALLERY["Genetic"](),
    ],
)
def test_sound_parts_pass_the_check(part):
    assert ts.check_part(part) is None


def test_the_gallerys_chi_squared_is_scipys():
    tree = ts.grow(noisy(rows=300))
    kept = ts.prune(tree, GALLERY["chi_squared"](0.01)).tree

    def p_value(own, node):
        table = own.counts[own.children_at(own.position(node))]
        return chi2_contingency(table[table.any(axis=1)][:, table.any(axis=0)], False).pvalue

    gone = tree.internal_nodes - kept.internal_nodes
    assert (
        max(p_value(kept, node) for node in kept.twigs) < 0.01 < min(p_value(tree, n) for n in gone)
    )


def test_a_study_measures_grafting_against_the_exact_best():
    exact = ts.Method([ts.Prune(), ts.Graft()], ts.costs.upper_bound(), ts.Optimal())
    study = ts.compare(noisy(rows=200), {"ebp": "ebp", "exact": exact}, folds=3, bias="exact")
    ebp, best = study.results
    assert ebp["f_shortfall"] > best["f_shortfall"] == 0
    assert (ebp["exact_error"], ebp["exact_leaves"]) == (best["error"], best["leaves"])


def test_the_split_of_the_bias_can_be_turned_off():
    calls = []
    method = ts.Method([ts.Prune()], lambda tree: calls.append(tree) or 0, ts.TopDown())
    ts.compare("iris", [method], folds=2, bias=False)
    assert len(calls) <= 2 * 3


def test_a_study_spoils_training_labels_only():
    grown = []
    data = ts.Dataset.from_xy(np.arange(100)[:, None], np.arange(100) // 50)
    study = ts.compare(
        data, ["ebp"], folds=2, noise=0.2, grower=lambda d: grown.append(d) or ts.grow(d)
    )
    assert [(rows.y != rows.X[:, 0] // 50).sum() for rows in grown] == [10, 10]
    assert study.results[0]["error"] < 0.2


def test_a_function_with_needs_keeps_its_own_defaults(problem):
    def score(tree, charge=0.5):
        return -charge * tree.n_leaves

    score.needs = "holdout"
    assert (
        ts.prune(problem[0], ts.Method([ts.Prune()], score, ts.TopDown()), **problem[1]).value
        == -0.5
    )


def test_a_failure_at_a_leaf_is_logged(caplog):
    typo = declaring(Sprout, name="typo", needs=None, apply=lambda self, tree, node, _: tree.splitt)
    assert ts.prune(perfect(2), ts.Method([typo], COST, ts.BottomUp())).tree == perfect(2)
    assert caplog.text.count("'typo' failed at a leaf") == 1


def test_a_descent_reaches_the_root_though_it_could_unprune():
    method = ts.Method([ts.PruneOneStep(), ts.Unprune()], COST, ts.GreedyDescent())
    assert ts.prune(ts.grow(noisy()), method).tree.n_nodes == 1


def test_unpruning_recounts_where_unknown_values_now_go_another_way():
    data = noisy(0, 100, gaps=0.2)
    full = ts.Cart(max_depth=2)(data)
    spread = full.split(0, evolve(full.test(0), unknown=None), data, keep=True).cut([1])
    restored = next(ts.Unprune().apply(spread, 1, ts.Evidence(full, spread.rows_at(0, data))))
    assert restored == restored.recount(data)
