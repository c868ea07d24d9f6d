"""Five methods from public parts, in one study. docs/gallery.md explains each."""

import numpy as np
from scipy.stats import chi2

import treesearch as ts


def kearns_mansour(scale=0.5, delta=0.05):
    """Cut a branch unless it beats its leaf by more than a bound that grows with its size."""

    def margin(branch):
        tests = (branch.depth + branch.leaves - 1) * np.log(2 * branch.n_features)
        bound = scale * np.sqrt((tests + np.log(branch.total / delta)) * branch.n)
        return branch.leaf_errors + bound - branch.errors

    return ts.Method([ts.Prune()], ts.MoveScore(margin), ts.BottomUp())


def chi_squared(level=0.05):
    """Cut a twig whose branches could have their classes by chance."""

    def p_value_over_level(split):
        table, n = split.table, np.maximum(split.n, 1e-9)[:, None, None]
        branches, classes = table.sum(axis=2, keepdims=True), table.sum(axis=1, keepdims=True)
        expected = branches * classes / n
        statistic = np.where(expected > 0, (table - expected) ** 2 / expected, 0).sum(axis=(1, 2))
        freedom = ((branches > 0).sum(axis=(1, 2)) - 1) * ((classes > 0).sum(axis=(1, 2)) - 1)
        return np.where(freedom > 0, chi2.sf(statistic, freedom), 1) - level

    return ts.Method([ts.PruneOneStep()], ts.MoveScore(p_value_over_level), ts.BottomUp())


def priced(prices):
    """Each row pays for each test that it meets, in errors. Grafts can skip a dear test."""
    prices = np.asarray(prices)
    cost = ts.LeafCost(lambda node: node.errors + 0.5, split=lambda s: s.n * prices[s.feature])
    return ts.Method([ts.Prune(), ts.Graft()], cost, ts.Optimal())


def fair(group, weight=1.0):
    """Trade error against the gap between a group's rate of the last class and the others'."""

    def score(tree, evidence):
        rows, member = evidence.train, evidence.train.extras[group] > 0
        favoured = tree.predict(rows) == rows.schema.classes[-1]
        gap = favoured[member].mean() - favoured[~member].mean()
        return -tree.error(rows) - weight * abs(gap) - 0.002 * tree.n_leaves

    return ts.Method([ts.Prune()], ts.TreeScore(score, needs="train"), ts.HillClimbing())


class Genetic:
    """Breed masks of the nodes to cut: the fitter half are parents, and genes flip by chance."""

    requires = ("value",)

    def search(self, space, start):
        random, size = np.random.default_rng(0), start.n_nodes
        genes = random.random((20, size)) < np.linspace(0, 0.5, 20)[:, None]
        for _ in range(15):
            parents = genes[np.argsort([-space.value(start.cut_at(g)) for g in genes])[:10]]
            mothers, fathers = random.choice(parents, (2, 10))
            children = np.where(random.random((10, size)) < 0.5, mothers, fathers)
            genes = np.vstack([parents, children ^ (random.random((10, size)) < 1 / size)])
        yield space.jump(start, start.cut_at(genes[0]), "breed")


if __name__ == "__main__":
    data = ts.datasets.load("breast-cancer")
    data = data.with_extras(rough=data.X[:, 1] > 20)  # A stand-in for a protected group.
    methods = {
        "kearns-mansour": kearns_mansour(),
        "chi-squared": chi_squared(),
        "priced": priced(np.linspace(0.001, 0.03, 30)),
        "fair": fair("rough", weight=0.3),
        "genetic": ts.Method([ts.Prune()], ts.costs.upper_bound(), Genetic()),
    }
    print(ts.compare(data, methods, folds=3))
