"""A model that judges, so that a tree can learn from more rows than there are."""

import math
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any, ClassVar

import numpy as np
from attrs import evolve, field, frozen

from treesearch.core.errors import DataError, MethodError, check_number, check_whole, validator
from treesearch.core.values import Array, Floats, Ints
from treesearch.data.dataset import Dataset
from treesearch.data.labels import positions_in
from treesearch.data.mixing import as_table, mixed_rows, towards_neighbours
from treesearch.data.schema import Schema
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
        judge = own_forest(train, seed) if self.model is None else _checked(self.model, train)
        outputs = judge(X)
        y: Array
        if train.schema.is_regression:
            made, y, parts = np.arange(count), outputs[:, 0], np.ones(count)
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


def _checked(model: Any, train: Dataset) -> Callable[[Floats], Floats]:
    model = _to_ask(model, train.schema)
    judge, classes, own = asking(model, train.schema), train.schema.classes, _classes_of(model)
    if classes is None and own is not None:
        raise DataError(
            f"the teacher, a {type(model).__name__}, predicts classes, but the target is a number; "
            "give a regressor, or a target of classes"
        )
    numbered = classes is not None and own is not None and _are_codes(own, classes)
    if numbered and (order := other_order(judge, train)):
        listed = ", ".join(f"{code} is {label}" for code, label in enumerate(order[:5]))
        raise DataError(
            f"the teacher's classes are numbers, and by its answers {listed}, which is not the "
            "order of these labels; give the target as the numbers that it was fitted on"
        )
    return judge


def other_order(judge: Callable[[Floats], Floats], rows: Dataset) -> list[Any] | None:
    """The labels that a model's columns stand for, if plainly not the rows' classes in order."""
    from scipy.optimize import linear_sum_assignment

    rows = rows.take(slice(None, None, 1 + len(rows) // _FITTED_ROWS))
    shares, classes = judge(rows.X), rows.schema.classes or ()
    together = np.zeros((len(classes), len(classes)))
    np.add.at(together, rows.y, shares - shares.mean(axis=0))
    labels, columns = linear_sum_assignment(together, maximize=True)
    best = together[labels, columns].sum()
    if best - together.trace() <= 0.1 * best + 1:
        return None
    return [classes[label] for label in columns.argsort()]


def _classes_of(model: Any) -> Any:
    own = getattr(model, "classes_", getattr(getattr(model, "schema", None), "classes", None))
    return own if own is not None and len(own) else None


def _are_codes(own: Any, classes: tuple[Any, ...]) -> bool:
    strange = (positions_in(classes, list(own)) < 0).all()
    return bool(strange) and list(own) == list(range(len(classes)))


def _to_ask(model: Any, schema: Schema) -> Any:
    """A booster goes by its columns' types, which a file does not give. Its trees go by labels."""
    from treesearch.interop.importing.models import from_model, stock_class

    library, kind = stock_class(model) or ("", "")
    if kind == "Booster":  # Its own predict gives neither labels nor all the probabilities.
        return from_model(model)
    typed = not schema.named or any(feature.held for feature in schema.features)
    if library in ("xgboost", "lightgbm") and not typed:
        with suppress(DataError):
            return from_model(model)
    return model


def _own_columns(model: Any, table: Any) -> Any:
    """Those that it was fitted on, in that order. LightGBM would take them as they come."""
    names = getattr(model, "feature_names_in_", None)
    if names is None or not hasattr(table, "columns"):
        return table
    spelled = {str(name).replace(" ", "_"): name for name in table} | {name: name for name in table}
    return table[[spelled[name] for name in names]] if spelled.keys() >= set(names) else table


def asking(model: Any, schema: Schema) -> Callable[[Floats], Floats]:
    """From encoded rows to a model's rows × classes of probabilities, or its column of numbers."""
    model = _to_ask(model, schema)

    def judge(X: Floats) -> Floats:
        table = _own_columns(model, as_table(schema, X))
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*feature names")
                soft = not schema.is_regression and hasattr(model, "predict_proba")
                outputs = np.asarray(model.predict_proba(table) if soft else model.predict(table))
        except Exception as error:  # A user's model may raise anything.
            fix = "fit it on the same columns, in a Pipeline if they need encoding"
            raise DataError(
                f"the teacher, a {type(model).__name__}, cannot predict these rows ({error}); "
                + ("fit it first" if type(error).__name__ == "NotFittedError" else fix)
            ) from error
        if schema.classes is None:
            return outputs.astype(np.float64).reshape(len(X), 1)
        return _over_classes(model, outputs, schema.classes)

    return judge


def _over_classes(model: Any, outputs: Any, classes: tuple[Any, ...]) -> Floats:
    own = _classes_of(model)
    if outputs.ndim == 1:
        if outputs.dtype.kind == "f" and own is None and (outputs % 1).any():
            raise DataError(
                f"the teacher, a {type(model).__name__}, predicts numbers, but the target has "
                "classes; give a classifier, or a numeric target"
            )
        seen, given = np.unique(outputs, return_inverse=True)
        own = seen if own is None or (positions_in(list(own), list(seen)) < 0).any() else own
        outputs = np.eye(len(own))[positions_in(list(own), list(seen))[given]]
    own = np.asarray(own).tolist() if isinstance(own, np.ndarray) else own or classes
    place = np.arange(len(classes)) if _are_codes(own, classes) else positions_in(classes, own)
    if (place < 0).any() or len(place) != outputs.shape[1]:
        raise DataError(
            f"the teacher's classes {list(own)[:5]} are not the data's {list(classes[:5])}; "
            "fit it on the same labels"
        )
    shares = np.zeros((len(outputs), len(classes)))
    shares[:, place] = outputs
    return shares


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
    ranks, gappy = (np.cumsum(counts) - counts / 2) / len(seen), counts.sum() < len(seen)

    def encode(x: Floats) -> Array:
        known = [np.nan_to_num(np.interp(x, values, ranks), nan=0.5)] if len(values) else []
        return np.column_stack(known + [np.isnan(x)] * bool(gappy))

    return encode
