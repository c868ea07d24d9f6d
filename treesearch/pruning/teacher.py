"""A model that judges, so that a tree can learn from more rows than there are."""

import math
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from attrs import evolve, field, frozen

from treesearch.core.errors import MethodError, check_number, check_whole, validator
from treesearch.core.values import Array, Floats, Ints
from treesearch.data.dataset import Dataset
from treesearch.data.mixing import mixed_rows, towards_neighbours
from treesearch.interop.asking import asking_checked
from treesearch.pruning.evidence import Evidence
from treesearch.tree.tree import Tree

_TREES = 40
_FITTED_ROWS = 20_000
_ONE_HOT = 24
_TRUST = 20.0
"""What a leaf was taught counts as this many of its real rows."""
_LEAST_SHARE = 0.02
"""A class with less of a mixed row than this is kept only by chance, to keep the rows few."""


def _check_model(_: Any, attribute: Any, model: Any) -> None:
    if model is not None and (isinstance(model, type) or not hasattr(model, "predict")):
        raise MethodError(f"the teacher must be a fitted model with predict; got {model!r}")


@frozen
class Teacher:
    """Gives a method made-up rows beside the real ones, labelled by a stronger model.

    A mixed row lies between a training row and a neighbour, with a few cells taken from any rows.
    It is shared among the classes by the model's probabilities. The search runs on all the rows,
    but the tree that comes back shows the counts of the real ones. A leaf with few of those
    predicts what it was taught.

    Attributes:
        model: A fitted model that takes the same columns. By default a small forest is fitted.
        rows: The most mixed rows. There are up to 30 for each real one.
        neighbours: How many nearest rows a row may be drawn towards; with 0, it is only copied.
        swap: The chance that a cell is any other row's.
        weight: The mixed rows' weight in all, as a multiple of the real rows'.
    """

    model: Any = field(default=None, validator=_check_model, eq=id)
    rows: int = field(default=12_000, kw_only=True, validator=validator(check_whole, 1))
    neighbours: int = field(default=15, kw_only=True, validator=validator(check_whole, 0))
    swap: float = field(default=0.05, kw_only=True, validator=validator(check_number, 0, 1))
    weight: float = field(
        default=2.0, kw_only=True, validator=validator(check_number, 0, strict=True)
    )
    needs: ClassVar[str] = "train"

    def __call__(self, evidence: Evidence) -> Dataset:
        """The real rows and the mixed ones, whose extras are those of the rows that they copy.

        Together they weigh what the real rows did, so that a charge means what it did.
        """
        train, seed = evidence.train, evidence.seed
        assert train is not None
        count = min(self.rows, 30 * len(train))
        X, copied = self._mixed(train, count, seed)
        judge = own_forest(train, seed) if self.model is None else asking_checked(self.model, train)
        outputs = judge(X)
        y: Array
        if train.schema.is_regression:
            made = np.arange(count)
            y = outputs[:, 0]
            parts = np.ones(count)
        else:
            draws = np.random.default_rng(seed).random(outputs.shape) * _LEAST_SHARE
            made, y = np.nonzero(outputs > draws)
            parts = np.maximum(outputs[made, y], _LEAST_SHARE)
        # With more real rows than mixed ones, a mixed row still counts for no more than a real one.
        each = train.weights.sum() * min(self.weight / count, 1 / len(train))
        sources = np.append(np.arange(len(train)), copied[made])
        weights = np.append(train.weights, parts * each)
        return evolve(
            train,
            X=np.concatenate([train.X, X[made]]),
            y=np.append(train.y, y),
            weights=weights * (train.weights.sum() / weights.sum()),
            extras=train.extras.take(sources),
            groups=None,
        )

    def _mixed(self, train: Dataset, count: int, seed: int) -> tuple[Floats, Ints]:
        X, copied = mixed_rows(train, count, self.swap, seed)
        if self.neighbours:
            places = _encoder(train)(train.X)
            moved = towards_neighbours(train, places, copied, self.neighbours, seed + 1)
            source = train.X[copied]
            X = np.where((source == X) | (np.isnan(X) & np.isnan(source)), moved, X)
        return X, copied


def on_real_rows(taught: Tree, train: Dataset) -> Tree:
    """The tree with real counts. Mixed rows are a little biased, so many real ones outvote them."""
    real = taught.recount(train)
    trust = np.full(real.n_nodes, _TRUST)
    if real.schema.is_regression:  # Real rows that agree more than the taught ones need less help.
        spread = np.divide(real.impurity, taught.impurity, out=trust * 0, where=taught.impurity > 0)
        trust *= (real.n * np.minimum(np.nan_to_num(spread), 1) + 1) / (real.n + 1)
    own = (real.n / (real.n + trust))[:, None]
    return real.with_values(own * real.values + (1 - own) * taught.values)


def own_forest(train: Dataset, seed: int) -> Callable[[Floats], Floats]:
    """Extra trees, whose random cuts make a smooth judge."""
    from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

    rows = train.take(np.random.default_rng(seed).permutation(len(train))[:_FITTED_ROWS])
    encode, classes = _encoder(rows), rows.schema.classes
    X = encode(rows.X)
    share = 0.5 if classes is None else max(0.3, 1 / math.sqrt(X.shape[1]))
    kind = ExtraTreesRegressor if classes is None else ExtraTreesClassifier
    forest = kind(_TREES, max_features=share, min_samples_leaf=2, random_state=seed % 2**32)
    forest.fit(X, rows.y, sample_weight=rows.weights)

    def judge(X: Floats) -> Floats:
        if classes is None:
            return np.asarray(forest.predict(encode(X))[:, None])
        shares = np.zeros((len(X), len(classes)))
        shares[:, forest.classes_] = forest.predict_proba(encode(X))
        return shares

    return judge


def _encoder(rows: Dataset) -> Callable[[Floats], Floats]:
    encoders = [
        _one_hot(x) if nominal else _ranks(x)
        for x, nominal in zip(rows.X.T, rows.schema.nominal, strict=True)
    ]

    def encode(X: Floats) -> Floats:
        columns = [own(x) for own, x in zip(encoders, X.T, strict=True)]
        if not any(column.size for column in columns):  # A forest needs a column.
            return np.zeros((len(X), 1))
        return np.hstack(columns, dtype=np.float32)

    return encode


def _one_hot(seen: Floats) -> Callable[[Floats], Array]:
    values, counts = np.unique(seen[~np.isnan(seen)], return_counts=True)
    two_ways = len(values) == 2 and counts.sum() == len(seen)
    common = values[np.argsort(-counts, kind="stable")[: 1 if two_ways else _ONE_HOT]]
    return lambda x: x[:, None] == common


def _ranks(seen: Floats) -> Callable[[Floats], Array]:
    """Ranks keep random cuts out of long tails. A second column marks any gaps."""
    values, counts = np.unique(seen[~np.isnan(seen)], return_counts=True)
    ranks = (np.cumsum(counts) - counts / 2) / len(seen)
    gappy = counts.sum() < len(seen)

    def encode(x: Floats) -> Array:
        known = [np.nan_to_num(np.interp(x, values, ranks), nan=0.5)] if len(values) else []
        return np.column_stack(known + [np.isnan(x)] * bool(gappy))

    return encode
