"""Parts, goals and constraints together: each is kept, or a message says that it was not."""

import numpy as np
import pytest
from attrs import evolve
from sklearn.ensemble import GradientBoostingClassifier

import treesearch as ts

LOSS = ts.costs.training_loss
DEAR_X0 = ts.LeafCost(lambda n: n.errors + 0.5, split=lambda s: 1000.0 * (s.feature == 0))


def table(seed=0):
    """x0 tells most about the class, and x1, which has missing values, comes next."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(300, 4))
    y = 1.5 * X[:, 0] - X[:, 1] + 0.5 * X[:, 2] + random.logistic(0, 0.6, 300) > 1
    X[random.random(300) < 0.1, 1] = np.nan
    return ts.Dataset.from_xy(X, y)


TRAIN = table()
TREE = ts.grow(TRAIN)


def test_a_goal_that_overrules_a_last_steps_labels_says_so():
    method = ts.Method([ts.Prune()], LOSS(1), ts.BottomUp(), finish=[ts.Decide(threshold=0.05)])
    with pytest.warns(ts.DataWarning, match="have set them again"):
        ts.prune(TREE, method, train=TRAIN, metric="f1")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("step", [ts.Shrink(), ts.Decide(metric="f1")], ids=repr)
def test_a_last_step_that_agrees_with_the_goal_draws_no_warning(step):
    method = ts.Method([ts.Prune()], LOSS(1), ts.BottomUp(), finish=[step])
    assert ts.prune(TREE, method, train=TRAIN, metric="f1").tree.decision.kind == "threshold"


def test_a_metric_that_class_weights_stand_in_for_is_named():
    with pytest.warns(ts.DataWarning, match="'ccp-cv' .* does not choose by the metric auc"):
        ts.prune(TREE, "ccp-cv", train=TRAIN, cv=2, metric="auc", class_weight="balanced")


@pytest.mark.parametrize(
    "operator", [ts.Regrow(max_leaves=4), ts.Resplit(1)], ids=["grow", "split"]
)
def test_new_splits_under_costs_count_missing_values_as_a_recount_does(operator):
    method = ts.Method([ts.Prune(), operator], LOSS(3), ts.BottomUp())
    tree = ts.prune(TREE, method, train=TRAIN, costs=[[0, 1], [9, 0]]).tree
    assert 1 in tree.feature
    assert tree.counts == pytest.approx(tree.recount(TRAIN).counts)


@pytest.mark.parametrize("seed", range(3))
def test_regrowing_one_branch_does_not_depend_on_the_others(seed):
    rows = table(seed)
    tree = ts.grow(rows)
    evidence = ts.Evidence(tree, rows)
    first, second = tree.children(0)

    def offers(state):
        made = ts.Regrow(max_leaves=12).apply(state, first, evidence)
        return [each.branch(first) for each in made]

    assert offers(tree) == offers(tree.cut([second]))


def test_an_operator_that_is_not_as_local_as_it_says_is_named():
    class Fickle(ts.Prune):
        effect, local = "rewrite", True
        asked = set()  # noqa: RUF012

        def apply(self, tree, node, train):
            if node not in self.asked:
                self.asked.add(node)
                yield tree.cut([node])

    with pytest.raises(ts.MethodError, match="declares local = True"):
        ts.prune(TREE, ts.Method([Fickle()], LOSS(3), ts.HillClimbing()))


def test_no_place_among_few_features_goes_to_one_that_is_too_dear():
    method = ts.Method([ts.Regrow(DEAR_X0)], DEAR_X0, ts.EverySize(8))
    tree = ts.prune(TREE, method, train=TRAIN, constraints=[ts.MaxFeatures(1)]).tree
    assert set(tree.feature[~tree.is_leaf]) == {1}


class Deep(ts.Prune):
    def sites(self, tree):
        return ~tree.is_leaf & (tree.node_depth >= 4)


@pytest.mark.filterwarnings("ignore:the tree is one leaf")
def test_a_constraint_that_overrules_a_users_sites_or_costs_says_so():
    method = ts.Method([Deep()], LOSS(5), ts.Optimal())
    with pytest.warns(ts.DataWarning, match=r"a cut that \[Deep\(\)\] would not make"):
        ts.prune(TREE, method, train=TRAIN, constraints=[ts.LeafSize(rows=40)])

    no_large_leaf = ts.LeafCost(lambda node: np.where(node.n > 100, np.inf, node.errors))
    method = ts.Method([ts.Prune()], no_large_leaf, ts.BottomUp())
    with pytest.warns(ts.DataWarning, match="infinite cost"):
        ts.prune(TREE, method, train=TRAIN, constraints=[ts.LeafSize(rows=101)])


@pytest.mark.filterwarnings("error")
def test_a_constraint_within_a_users_sites_draws_no_warning():
    method = ts.Method([Deep()], LOSS(5), ts.Optimal())
    kept = ts.prune(TREE, method, train=TRAIN, constraints=[ts.MaxFeatures(4)]).tree
    assert kept == ts.prune(TREE, method).tree


class NoX0:
    def violations(self, model, rows):
        return ts.Without(0).violations(model, rows)


def test_a_compression_that_a_constraint_leaves_constant_says_so():
    X, y = np.nan_to_num(TRAIN.X), TRAIN.targets
    large = GradientBoostingClassifier(n_estimators=10, random_state=0).fit(X, y)
    with pytest.warns(ts.DataWarning, match="the model is a constant.*NoX0"):
        assert ts.compress(large, X, y, max_nodes=20, constraints=[NoX0()]).n_nodes_ == 1


@pytest.mark.parametrize(
    ("settings", "unused"),
    [
        ({"splits": 2, "repeats": 2}, "repeats"),
        ({"splits": 2, "cv": 3}, "cv"),
        ({"cv": 2, "folds": 3}, "folds"),
        ({"cv": [(range(0, 150, 2), range(1, 150, 2))], "splits": 2}, "splits"),
    ],
)
def test_a_study_names_a_way_to_divide_rows_that_it_does_not_use(settings, unused):
    with pytest.warns(ts.DataWarning, match=f"{unused} is not used"):
        ts.compare("iris", ["pep"], jobs=1, bias=False, **settings)


class ByChance:
    needs = None

    def choose(self, candidates, evidence, rerun):
        self.n_calls = getattr(self, "n_calls", 0) + 1
        return self.n_calls % len(candidates)


def unseeded_teacher(evidence):
    return evolve(evidence.train, y=np.random.default_rng().permutation(evidence.train.y))


class Boastful:
    def __init__(self, **declarations):
        vars(self).update(declarations)

    def __call__(self, rows):
        return ts.grow(rows)


class Contrary:
    def __init__(self, allows):
        self.allows = allows

    def violations(self, model, rows):
        return ["It has a split."] if self.allows and model.n_nodes > 1 else []

    def allows_splits(self, tree, rows):
        return np.full(tree.n_nodes, self.allows)


@pytest.mark.filterwarnings("ignore:the tree is one leaf")
@pytest.mark.parametrize(
    ("part", "words"),
    [
        (ByChance(), "another run gave another tree"),
        (unseeded_teacher, "another run gave other rows"),
        (Boastful(max_depth=1), "declares max_depth = 1"),
        (Boastful(min_leaf=50), "declares min_leaf = 50"),
        (Contrary(allows=True), "allows_splits and violations disagree"),
        (Contrary(allows=False), "allows_splits and violations disagree"),
        (ts.metric("auc"), "auc is a metric"),
    ],
    ids=range(7),
)
def test_the_check_finds_a_bad_part_that_is_given_alone(part, words):
    with pytest.raises(ts.MethodError, match=words):
        ts.check_part(part)
