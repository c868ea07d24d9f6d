"""Comparing combination rules, through the study that compares pruning methods."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Unpack

import numpy as np
from attrs import frozen
from threadpoolctl import threadpool_limits

from combiners.profiles.labelled import with_truth
from combiners.profiles.profile import Profile
from combiners.rules import RULES
from combiners.rules.base import Rule, as_rule
from combiners.rules.fitted import decide
from treesearch.core.errors import MethodError
from treesearch.core.values import Floats, Ints
from treesearch.data.dataset import Dataset
from treesearch.data.embedding import Embedding
from treesearch.data.sampling import fold_rows
from treesearch.study.design import Division, Failure, Record, name_parts, open_sources
from treesearch.study.results import Study
from treesearch.study.runner import Entry, Running, run

BEST, ORACLE = "best-member", "oracle"


@frozen(eq=False)
class Judged:
    """Members' outputs, with each row's true class position and weight."""

    profile: Profile
    y: Ints
    weights: Floats

    def take(self, rows: Any) -> "Judged":
        return Judged(self.profile.take(rows), self.y[rows], self.weights[rows])

    def right(self) -> Any:
        """Rows × members: whether the member's first choice is true."""
        return self.profile.votes() == self.y[:, None]


@contextmanager
def _repeatably() -> Iterator[None]:
    """One thread, so that sums come out the same whatever the number of jobs."""
    from sklearn.exceptions import ConvergenceWarning

    with (
        threadpool_limits(1),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        yield


@frozen
class Combining:
    """With members, each fold fits them, and rules learn from their out-of-fold outputs."""

    members: Mapping[str, Any] | None = None

    def prepare(self, train: Any, test: Any, seed: int) -> Callable[[Rule | str], Record]:
        if isinstance(train, Dataset):
            with _repeatably():
                train, test = self._outputs(train, test, seed)
        return lambda contestant: _measure(contestant, train, test)

    def warm_up(self, contestants: Sequence[Any]) -> None:
        """The rules' kernels are too small to be worth a process."""

    def _outputs(self, train: Dataset, test: Dataset, seed: int) -> tuple[Judged, Judged]:
        from combiners import members
        from combiners.default_members import default_pool

        embed = Embedding.of(train, np.ones(len(train)), standardize=True)
        X, unseen = embed(train), embed(test)
        pool = default_pool(seed, len(train)) if self.members is None else self.members
        classes = np.arange(len(train.schema.classes or ()))
        level = _level_of(pool)
        weights = None if (train.weights == 1).all() else train.weights
        splits = fold_rows(train.y, 5, seed)
        learning = members.out_of_fold(pool, X, train.y, splits, classes, level, weights)[0]
        testing = members.profile_of(
            members.fit_members(pool, X, train.y, weights), unseen, classes, level
        )
        return Judged(learning, train.y, train.weights), Judged(testing, test.y, test.weights)


def _level_of(pool: Mapping[str, Any] | None) -> Any:
    return (
        "supports" if all(hasattr(m, "predict_proba") for m in (pool or {}).values()) else "labels"
    )


def _measure(contestant: Rule | str, train: Judged, test: Judged) -> Record:
    rejected = np.zeros(len(test.y), dtype=bool)
    if contestant == ORACLE:
        right = test.right().any(axis=1)
    elif contestant == BEST:
        right = test.right()[:, np.argmax(train.weights @ train.right())]
    else:
        fitted = as_rule(contestant).fit(
            train.profile, train.profile.classes[train.y], train.weights
        )
        chosen = decide(fitted, test.profile)
        right, rejected = chosen == test.y, chosen < 0
    shares = (float(np.average(rows, weights=test.weights)) for rows in (~right, rejected))
    return dict(zip(("error", "rejected"), shares, strict=True))


def _usable(rule: Rule, holds: str, has_features: bool) -> bool:
    return (rule.consumes != "supports" or holds == "supports") and (
        has_features or rule.kind != "dynamic"
    )


def compare(
    data: Any,
    rules: Any = None,
    *,
    members: Any = None,
    folds: int = 10,
    repeats: int = 1,
    splits: int | None = None,
    seed: int = 0,
    **running: Unpack[Running],
) -> Study:
    """Compare rules on the same folds, between two bounds. A rejected row counts as an error.

    "best-member" is the member most accurate on the training fold, and the baseline of the tests.
    "oracle" is right whenever any member is.

    Args:
        data: A (profile, y) pair of outputs already made, or data as for `treesearch.compare`.
        rules: A list of names and rules, or a mapping from names. By default, every built-in rule
            that the outputs allow.
        members: For data sets: (name, unfitted classifier) pairs, or a mapping. They see nominal
            features one-hot encoded, and numbers standardised with unknown ones at the mean. By
            default: a pruned tree, logistic regression, naive Bayes, nearest neighbours and a
            small forest.
        folds: As for `treesearch.compare`, like the remaining arguments.
    """
    division = Division(folds, repeats, splits, seed)
    pool = None if members is None else dict(members)
    named = name_parts(list(RULES) if rules is None else rules, as_rule, "rule")
    if BEST in named or ORACLE in named:
        raise MethodError(f"the names {BEST!r} and {ORACLE!r} are the bounds'; give yours another")
    tables, unread, holds, has_features = _tables(data, pool)
    if rules is None:
        named = {name: rule for name, rule in named.items() if _usable(rule, holds, has_features)}
    contestants = {BEST: BEST, **named, ORACLE: ORACLE}
    entries = {
        name: Entry(table, division.of(table.y), contestants) for name, table in tables.items()
    }
    records, failures = run(Combining(pool), entries, seed, **running)
    return Study(
        methods=contestants,
        baseline=BEST,
        protocol=str(division),
        seed=seed,
        failures=[*unread, *failures],
        records=records,
        datasets=tables,
        bounds=(ORACLE,),
    )


def _tables(
    data: Any, pool: Mapping[str, Any] | None
) -> tuple[dict[str, Any], list[Failure], str, bool]:
    """The tables, the failures, what the profiles hold, and whether they have features."""
    pairs = data if isinstance(data, Mapping) else {"predictions": data}
    if pairs and all(
        isinstance(p, tuple) and p and isinstance(p[0], Profile) for p in pairs.values()
    ):
        if pool is not None:
            raise MethodError("a profile already holds its members' outputs; leave members= out")
        judged = {
            name: Judged(*with_truth(p[0], p[1], None, "compare")) for name, p in pairs.items()
        }
        first = next(iter(judged.values())).profile
        return judged, [], first.holds, first.X is not None
    tables, unread = open_sources(data)
    for name, table in list(tables.items()):
        if table.schema.is_regression:
            unread.append(
                Failure(name, None, "its target is continuous, and rules combine classes")
            )
            del tables[name]
    return tables, unread, _level_of(pool), True
