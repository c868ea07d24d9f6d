"""Asking any fitted model about encoded rows, and checking that it answers the same question."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from treesearch.core.errors import DataError
from treesearch.core.values import Floats
from treesearch.data.dataset import Dataset
from treesearch.data.labels import positions_in
from treesearch.data.mixing import as_table
from treesearch.data.schema import Schema

_CHECKED_ROWS = 20_000


def asking_checked(model: Any, train: Dataset) -> Callable[[Floats], Floats]:
    """As `asking`, but a model of the other task or of swapped classes is refused."""
    model = _to_ask(model, train.schema)
    judge = asking(model, train.schema)
    classes = train.schema.classes
    own = classes_in(model)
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

    rows = rows.take(slice(None, None, 1 + len(rows) // _CHECKED_ROWS))
    shares, classes = judge(rows.X), rows.schema.classes or ()
    together = np.zeros((len(classes), len(classes)))
    np.add.at(together, rows.y, shares - shares.mean(axis=0))
    labels, columns = linear_sum_assignment(together, maximize=True)
    best = together[labels, columns].sum()
    if best - together.trace() <= 0.1 * best + 1:
        return None
    return [classes[label] for label in columns.argsort()]


def classes_in(model: Any) -> Any:
    """An estimator's or a tree's classes, or None."""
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
    own = classes_in(model)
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
