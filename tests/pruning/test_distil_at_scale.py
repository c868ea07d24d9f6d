"""`distil` on several threads, at a given depth, on wide and sparse tables, and past memory."""

import copy
import pickle
import threading
import warnings
import weakref

import numpy as np
import pandas as pd
import pytest
from attrs import evolve, frozen
from scipy import sparse
from sklearn.naive_bayes import GaussianNB
from wrappers import delegating, forwarding, subclassed, with_one_part_swapped

import treesearch as ts
from treesearch.constraints.growing import ConstrainedGrower
from treesearch.core import memory
from treesearch.core.threads import one_thread, side_by_side, spare_threads
from treesearch.pruning import goals, large_tables, sparse_input
from treesearch.pruning.cost_trees import uncollected


def light(max_leaves=None, **settings):
    """`distil` with few synthetic rows."""
    return ts.methods.distil(max_leaves, ts.Teacher(rows=400), **settings)


def loans(n_rows=240, seed=0):
    random = np.random.default_rng(seed)
    income, debt, age = random.normal(50, 20, (3, n_rows))
    job = random.choice(["fixed", "free", "part", "none"], n_rows)
    risk = (debt - income) / 20 + (job == "none") + np.sin(age / 6) + random.normal(size=n_rows)
    income[random.random(n_rows) < 0.15] = np.nan
    return pd.DataFrame({"income": income, "debt": debt, "age": age, "job": job}), risk


def named_tests(tree):
    return {tree.schema.names[f] for f in tree.feature[~tree.is_leaf]}


@pytest.mark.parametrize(
    "model",
    [
        ts.TreeClassifier(light(6), metric="auc", constraints=[ts.LeafSize(rows=12)]),
        ts.TreeRegressor(light(max_depth=2), cv=3),
        ts.TreeClassifier("ccp-cv"),
    ],
)
def test_the_tree_and_its_curve_are_the_same_on_any_number_of_threads(model):
    X, risk = loans()
    y = risk if isinstance(model, ts.TreeRegressor) else risk > 0.5
    fits = []
    for n_jobs in (None, 2, 7):
        model.set_params(n_jobs=n_jobs).fit(X, y)
        fits.append((model.tree_, model.tree_.values.tolist(), model.curve_.scores.tolist()))
    assert fits[0] == fits[1] == fits[2]


def threads_used(n_jobs, patience=0):
    """The threads in which a teacher is called, and the number of calls."""
    seen = []
    has_company = threading.Event()

    def teacher(evidence):
        seen.append(threading.get_ident())
        if len(set(seen)) > 1:
            has_company.set()
        has_company.wait(patience)
        return evidence.train

    X, risk = loans(80)
    ts.TreeClassifier(ts.methods.distil(3, teacher), cv=4, n_jobs=n_jobs).fit(X, risk > 0)
    return len(set(seen)), len(seen)


def test_each_fold_runs_once_and_in_other_threads_only_if_the_cores_are_free():
    assert threads_used(None) == (1, 5)
    assert threads_used(2, patience=60) == (2, 5)
    with one_thread():
        assert threads_used(2) == (1, 5)


def test_an_error_in_a_fold_reaches_the_caller_and_leaves_no_thread():
    def teacher(evidence):
        if len(evidence.train) < 80:
            raise KeyError("in a fold")
        return evidence.train

    X, risk = loans(80)
    with pytest.raises(KeyError, match="in a fold"):
        ts.TreeClassifier(ts.methods.distil(3, teacher), n_jobs=3).fit(X, risk > 0)
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("treesearch")]


def test_spare_threads_share_some_work_and_are_given_back():
    all_three = threading.Barrier(3, timeout=60)

    def square(number):
        if number < 3:
            all_three.wait()
        return threading.get_ident(), number**2

    with spare_threads(2):
        with pytest.raises(ZeroDivisionError):
            side_by_side(lambda number: 1 / number, [3, 2, 1, 0, 4])
        threads, squares = zip(*side_by_side(square, range(8)), strict=True)
    assert squares == (0, 1, 4, 9, 16, 25, 36, 49)
    assert len(set(threads)) == 3


def test_bad_settings_are_named():
    X, risk = loans(40)
    for n_jobs in (0, 1.5, "all"):
        with pytest.raises(ts.MethodError, match="n_jobs"):
            ts.TreeClassifier(n_jobs=n_jobs).fit(X, risk > 0)
    with pytest.raises(ts.MethodError, match="effort"):
        ts.Regrow(effort=-1)
    with pytest.raises(ts.MethodError, match="columns"):
        ts.Teacher(columns=0)


def least_loss(X, y, weights, depth):
    """By trying every cut, with the missing values on either side."""
    if y.dtype == float:
        best = weights @ (y - np.average(y, weights=weights)) ** 2
    else:
        best = weights.sum() - np.bincount(y, weights).max()
    for column in X.T if depth else ():
        for cut in np.unique(column[~np.isnan(column)]):
            for first in (column <= cut, ~(column > cut)):
                if not first.all():
                    sides = (first, ~first)
                    loss = sum(least_loss(X[s], y[s], weights[s], depth - 1) for s in sides)
                    best = min(best, loss)
    return best


def regrown(data, regrow, depth, **settings):
    method = ts.Method([regrow], regrow.cost, ts.EverySize(max_depth=depth))
    return ts.prune(ts.grow(data), method, train=data, **settings).tree


@pytest.mark.parametrize("is_regression", [False, True])
def test_effort_leads_from_a_greedy_tree_to_the_best_of_its_depth(is_regression):
    random = np.random.default_rng(2)
    X, weights = random.random((26, 2)), random.uniform(1, 2, 26)
    y = random.normal(size=26) if is_regression else random.integers(3, size=26)
    X[:5, 0] = np.nan
    data = ts.Dataset.from_xy(X, y, weights)
    losses = []
    for effort in (0, 1):
        regrow = ts.Regrow(max_depth=2, lookahead=(), min_leaf=0.5, effort=effort)
        predicted = regrown(data, regrow, 2).predict(X)
        losses.append(weights @ ((predicted - y) ** 2 if is_regression else predicted != y))
    assert losses[0] > losses[1] == pytest.approx(least_loss(X, y, weights, 2))


def test_a_depth_brings_cuts_between_the_exact_values():
    X = np.random.default_rng(0).random((3_000, 2))
    y = (X[:, 0] > 0.3137) ^ (X[:, 1] > 0.6211)
    _, regrow = ts.methods.distil(max_depth=2).operators
    method = ts.Method([regrow], regrow.cost, ts.EverySize())
    start = ts.grow((X, y), max_depth=0)
    assert ts.prune(start, method, train=(X, y)).tree.error((X, y)) == 0
    binned = evolve(method, operators=[evolve(regrow, effort=0)])
    assert ts.prune(start, binned, train=(X, y)).tree.error((X, y)) > 0


@pytest.mark.parametrize("seed", range(3))
def test_a_refined_branch_keeps_the_limits_without_being_mended(seed):
    X, risk = loans(400, seed)
    data = ts.Dataset.from_xy(X, risk > 0.5)
    rules = [ts.LeafSize(rows=25, events=3), ts.RoundCuts(digits=1), ts.Without("debt")]
    start = ts.grow(data, max_depth=0)
    taught = ts.Teacher(rows=400)(ts.Evidence(start, data))
    start = start.recount(taught)
    evidence = ts.Evidence(start, taught, as_given=data)
    evidence = evolve(evidence, goal=evolve(evidence.goal, constraints=rules, max_leaves=6))
    *_, binned, refined = ts.Regrow(max_depth=3, effort=0.1).apply(start, 0, evidence)
    assert refined.error(taught) <= binned.error(taught) + 1e-12
    assert 3 < refined.n_leaves <= 6
    assert refined.depth <= 3
    assert ts.violations(refined.recount(data), rules, data) == []


def test_effort_keeps_to_a_direction_and_to_the_price_of_a_feature():
    X, risk = loans(400)
    data = ts.Dataset.from_xy(X, risk > 0.5)
    rising = [ts.Monotone({"age": +1})]
    regrow = ts.Regrow(max_depth=3, effort=0.1)
    assert ts.violations(regrown(data, regrow, 3), rising, data)
    tree = regrown(data, regrow, 3, constraints=rising)
    assert tree.n_leaves > 3
    assert not ts.violations(tree, rising, data)

    cost = evolve(ts.costs.training_loss(), split=lambda split: 1e6 * (split.feature == 1))
    assert "debt" in named_tests(regrown(data, regrow, 3))
    assert "debt" not in named_tests(regrown(data, evolve(regrow, cost=cost), 3))


def wide(n_rows=500, n_columns=300):
    """The last column matters only where x150 is high. x7 is a noisy copy of x150."""
    random = np.random.default_rng(0)
    X = random.random((n_rows, n_columns))
    X[:, 7] = X[:, 150] + random.normal(0, 0.05, n_rows)
    return X, np.where(X[:, 150] > 0.5, 1 + (X[:, -1] > 0.5), 0)


@pytest.mark.parametrize("estimator", [ts.TreeClassifier, ts.TreeRegressor])
def test_on_a_wide_table_the_columns_that_matter_are_found(estimator):
    X, y = wide()
    model = estimator(light(3), cv=2).fit(X, y)
    assert named_tests(model.tree_) == {"x150", "x299"}
    assert model.score(X, y) > 0.95


def test_a_teacher_mixes_only_the_chosen_columns_and_its_model_sees_them_all():
    X, y = wide()
    data = ts.Dataset.from_xy(X, y)
    model = GaussianNB().fit(X, y)
    teacher = ts.Teacher(model, rows=300, columns=5)
    made = teacher(ts.Evidence(ts.grow(data, max_depth=0), data)).X[len(X) :]
    chosen = teacher.chosen_columns(data)
    assert {150, 299} < set(chosen)
    others = np.delete(np.arange(300), chosen)
    assert {row.tobytes() for row in made[:, others]} <= {row.tobytes() for row in X[:, others]}
    assert len(np.unique(made[:, chosen], axis=0)) > 250


def test_constraints_on_a_wide_table_name_the_same_columns():
    X, y = wide()
    rules = [ts.Without(150), ts.Pinned("x42")]
    tree = ts.TreeClassifier(light(6), constraints=rules, cv=2).fit(X, y).tree_
    assert tree.feature[0] == 42
    assert named_tests(tree) >= {"x7", "x299"}
    assert "x150" not in named_tests(tree)


@pytest.mark.parametrize("constraints", [(), [ts.LeafSize(rows=30)]])
def test_a_start_that_reorders_categories_keeps_their_meaning(constraints):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.random((200, 140))).add_prefix("noise ")
    X["shop"] = pd.Categorical(random.choice(list("abcde"), 200), list("zabcde"))
    data = ts.Dataset.from_xy(X, 9.0 * X["shop"].isin(list("ad")) + random.random(200))
    grower = ConstrainedGrower(ts.Cart(max_depth=3), tuple(constraints))
    start = large_tables.grown_start(light(), grower, data)
    assert start.error(data) < 0.1
    assert start.recount(data).counts == pytest.approx(start.counts)


def words():
    random = np.random.default_rng(0)
    X = (random.random((400, 600)) < 0.02).astype(float)
    X[:, [300, 599]] = random.random((400, 2)) < 0.3
    return sparse.csr_array(X), np.maximum(X[:, 300], X[:, 599]).astype(int)


def test_a_sparse_table_gives_the_tree_of_its_dense_copy():
    X, y = words()
    model = ts.TreeClassifier(light(3), cv=2)
    assert model.fit(X, y).tree_ == model.fit(X.toarray(), y).tree_


@pytest.fixture
def too_large_for_dense(monkeypatch):
    """There is memory for some columns of `words`, but not for all."""
    monkeypatch.setattr(sparse_input, "_DENSE_CELLS", 0)
    monkeypatch.setattr(memory, "memory_limit", lambda: 16 * 400 * 599)
    monkeypatch.setattr(large_tables, "_COPIES_IN_A_RUN", 0)


@pytest.mark.usefixtures("too_large_for_dense")
@pytest.mark.parametrize("estimator", [ts.TreeClassifier, ts.TreeRegressor])
def test_a_large_sparse_table_is_made_dense_only_in_its_useful_columns(estimator):
    X, y = words()
    model = pickle.loads(pickle.dumps(estimator(light(3), cv=2).fit(X, y)))
    assert named_tests(model.tree_) == {"x300", "x599"}
    assert model.score(X, y) > 0.95
    assert model.curve_.tree(3).predict(X).tolist() == model.predict(X).tolist()

    by_position = ts.Cart(monotonic_cst=[1] * 600)
    for setting in ({"constraints": [ts.Without(300)]}, {"grower": by_position}):
        with pytest.raises(ts.LimitError, match="sparse table of 400 × 600"):
            estimator(light(3), **setting).fit(X, y)


def delegating_with_promise(part):
    wrapper = delegating(part)
    wrapper.any_columns = True
    return wrapper


@pytest.mark.usefixtures("too_large_for_dense")
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("swap", [subclassed, forwarding, delegating_with_promise])
def test_a_swapped_part_gets_the_same_columns_of_a_sparse_table(swap):
    X, y = words()
    method = evolve(light(3), finish=[ts.Shrink()])
    rules = [ts.LeafSize(rows=5), ts.RoundCuts(digits=1)]
    model = ts.TreeClassifier(method, constraints=rules, grower=ts.C45(), cv=2)
    expected = model.fit(X, y).tree_
    changes = [{"method": swapped} for swapped in with_one_part_swapped(method, swap)]
    changes += [{"constraints": [swap(rule) for rule in rules]}, {"grower": swap(ts.C45())}]
    for change in changes:
        assert copy.copy(model).set_params(**change).fit(X, y).tree_ == expected, change


@frozen
class KeepsX300(ts.Prune):
    def sites(self, tree):
        return super().sites(tree) & (tree.feature != 300)


def test_a_part_that_may_count_columns_gets_them_all_and_is_named(monkeypatch):
    monkeypatch.setattr(sparse_input, "_DENSE_CELLS", 0)
    X, y = words()
    model = ts.TreeClassifier(evolve(light(3), operators=[KeepsX300(), ts.Regrow()]), cv=2)
    with pytest.warns(ts.DataWarning, match=r"sake of KeepsX300\(\); .* any_columns = True"):
        tree = model.fit(X, y).tree_
    assert tree == model.fit(X.toarray(), y).tree_


@pytest.mark.usefixtures("too_large_for_dense")
def test_the_columns_kept_of_a_sparse_table_have_their_own_names():
    tested = []

    def note(tree, evidence):
        tested.append(named_tests(tree))
        return tree

    note.any_columns = True
    ts.TreeClassifier(evolve(light(3), finish=[note]), cv=2).fit(*words())
    assert tested[-1] == {"x300", "x599"}


@pytest.mark.parametrize("swap", [subclassed, forwarding, delegating])
def test_a_swapped_teacher_has_the_same_start_on_a_wide_table(swap):
    X, _ = wide(200, 200)
    data = ts.Dataset.from_xy(X, np.random.default_rng(1).random(200) < 0.5)
    expected = large_tables.grown_start(light(), ts.C45(), data)
    assert expected != ts.grow(data)
    method = evolve(light(), teacher=swap(light().teacher))
    assert large_tables.grown_start(method, ts.C45(), data) == expected


@pytest.mark.parametrize(
    "method", ["ccp-cv", "compact", light(3)], ids=["ccp", "compact", "distil"]
)
def test_the_rows_of_a_search_are_freed_without_the_garbage_collector(method):
    X, risk = loans()
    data = ts.Dataset.from_xy(X, risk > 0)
    ts.prune(ts.grow(data), method, train=data, cv=2)
    data = data.take(slice(None))  # The compiler has cycles, which may hold the first run's rows.
    held = weakref.ref(data)
    with uncollected():
        ts.prune(ts.grow(data), method, train=data, cv=2)
        del data
        assert held() is None


def test_a_job_past_the_memory_is_refused_before_anything_is_grown():
    def grower(rows):
        raise AssertionError

    X, risk = loans()
    method = ts.methods.distil(teacher=ts.Teacher(rows=10**12, per_row=10**12))
    with pytest.raises(ts.LimitError, match=r"240 rows × 4 columns .* GB .* fewer synthetic rows"):
        ts.TreeClassifier(method, grower=grower).fit(X, risk > 0)
    with pytest.raises(ts.LimitError, match="GB of memory"):
        ts.prune(ts.grow((X, risk > 0)), method, train=(X, risk > 0))


def test_a_tree_too_large_to_read_points_to_the_limit_and_the_curve(monkeypatch):
    monkeypatch.setattr(goals, "_READABLE_LEAVES", 2)
    iris = ts.datasets.load("iris")
    with pytest.warns(ts.DataWarning, match="too many to read; give max_leaves=.* curve"):
        ts.prune(ts.grow(iris), light(), train=iris, cv=2)
    with warnings.catch_warnings(action="error"):
        assert ts.prune(ts.grow(iris), light(5), train=iris, cv=2).tree.n_leaves > 2
