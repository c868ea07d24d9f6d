"""The speed and memory of the combination rules and of ensemble selection."""

import tracemalloc
from functools import partial

import numpy as np
from measure import best_time
from threadpoolctl import threadpool_limits

import combiners as cb
import treesearch as ts

MEMBERS, CLASSES, FEATURES, REFERENCE_ROWS = 25, 10, 4, 2_000


def sample(rows, members=MEMBERS, classes=CLASSES):
    """Supports of members that are right more often than chance, the truth, and features."""
    random = np.random.default_rng(0)
    y = random.integers(classes, size=rows)
    supports = random.random((rows, members, classes))
    supports[np.arange(rows), :, y] += 0.2
    supports /= supports.sum(axis=2, keepdims=True)
    return supports, y, random.normal(size=(rows, FEATURES))


def job(name, supports, votes, y, X):
    """The rule's whole work, from arrays to labels, and the bytes that it is given."""
    rule = cb.rule(name, reject_label=-1)
    outputs = votes if rule.consumes == "labels" else supports
    make = cb.Profile.from_labels if rule.consumes == "labels" else cb.Profile.from_supports
    features = X if rule.kind == "dynamic" else None
    truth = None if rule.kind == "fixed" else y
    fitted_to = slice(REFERENCE_ROWS if rule.kind == "dynamic" else None)

    def work():
        profile = make(outputs, X=features)
        fitted = rule.fit(profile.take(fitted_to), None if truth is None else truth[fitted_to])
        return fitted.predict(profile)

    return work, sum(array.nbytes for array in (outputs, features, truth) if array is not None)


def jobs(rows, members=MEMBERS, classes=CLASSES):
    supports, y, X = sample(rows, members, classes)
    votes = supports.argmax(axis=2)
    return {name: job(name, supports, votes, y, X) for name in cb.rules.RULES}


def plurality(rows=1_000_000):
    """Times as fast as the row-by-row bincount of scikit-learn's hard vote. Target: 15."""
    votes = np.random.default_rng(0).integers(CLASSES, size=(rows, MEMBERS))

    def ours():
        profile = cb.Profile.from_labels(votes)
        return cb.rule("plurality").fit(profile).predict(profile)

    def theirs():
        return np.apply_along_axis(lambda row: np.bincount(row).argmax(), 1, votes)

    if not np.array_equal(ours(), theirs()):
        raise RuntimeError("plurality disagrees with the row-by-row count")
    return {"plurality, times as fast as scikit-learn": best_time(theirs, 2) / best_time(ours, 5)}


def memory(rows=100_000):
    """Each rule's peak allocation over twice its input plus its output. Target: at most 1."""
    for work, _ in jobs(200).values():
        work()
    figures = {}
    for name, (work, given) in jobs(rows).items():
        tracemalloc.start()
        with threadpool_limits(1):
            output = work().nbytes
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        figures[f"{name}, peak memory over 2 x input + output"] = peak / (2 * given + output)
    return figures


def scaling(rows=1_000_000, members=7, classes=4):
    """Each rule's time on ten times the rows, over its time on the fewer. Linear is 10."""
    small, large = jobs(rows // 10, members, classes), jobs(rows, members, classes)
    figures = {}
    for name in small:
        base = best_time(small[name][0])
        repeats = 3 if base < 0.1 else 1
        figures[f"{name}, time at 10 x the rows"] = best_time(large[name][0], repeats) / base
    return figures


class RecombinedMean(cb.rules.Mean):
    """The mean, as a rule of which selection cannot know that it is a sum."""

    def combine(self, outputs):
        # A subclass keeps its parent's declaration unless it overrides the method.
        return super().combine(outputs)


def selection(pool=500, rows=1_000, steps=25):
    """Forward selection with replacement: times as fast with running sums as by recombining."""
    supports, y, _ = sample(rows, pool)
    forward = partial(
        cb.select,
        cb.Profile.from_supports(supports),
        y,
        ts.GreedyDescent(),
        evaluation="log-loss",
        operators=[cb.AddMember(replace=True, most=steps)],
    )
    chosen = set()
    summed = best_time(lambda: chosen.add(forward(rule="mean").members))
    recombined = best_time(lambda: chosen.add(forward(rule=RecombinedMean()).members), 1)
    if len(chosen) != 1:
        raise RuntimeError("running sums and recombining chose different members")
    return {f"forward selection from {pool}, times as fast as recombining": recombined / summed}
