"""`compress`, which takes a fitted model or pipeline as the user holds it."""

from __future__ import annotations

import copy
import sys
from collections.abc import Sequence
from typing import Any, cast

from attrs import evolve
from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline

from treesearch.compression import estimators
from treesearch.compression.copies import unfitted_copy
from treesearch.compression.large_model import read_large_model
from treesearch.compression.recipe import Compression
from treesearch.constraints.protocol import Constraint
from treesearch.core.errors import DataError
from treesearch.core.progress import Report
from treesearch.data.dataset import Data, Dataset, is_pair
from treesearch.data.frames import TableLike
from treesearch.data.mixing import as_table
from treesearch.fitting.goal import Export
from treesearch.interop.adapter import AnyModel
from treesearch.metrics.metric import MetricLike

_KINDS = {
    (False, False): estimators.CompressedClassifier,
    (False, True): estimators.CompressedRegressor,
    (True, False): estimators.CompressedForestClassifier,
    (True, True): estimators.CompressedForestRegressor,
}
"""By whether the model is a forest, and whether it predicts numbers."""


def compress(
    model: object = None,
    X: TableLike | Data | None = None,
    y: ArrayLike | None = None,
    *,
    max_nodes: int | None = None,
    max_bytes: int | None = None,
    max_loss: float | None = None,
    metric: MetricLike | None = None,
    export: Export = "json",
    constraints: Sequence[Constraint] | None = None,
    confidence: float | None = None,
    max_asked: int | None = None,
    holdout: Data | None = None,
    sample_weight: ArrayLike | None = None,
    whole_pipeline: bool = False,
    recipe: Compression | None = None,
    seed: int = 0,
    trace: bool = False,
    progress: bool | Report | None = None,
    forest: object = None,
) -> Any:
    """Find a small ensemble that predicts nearly as well as a model. Give at least one limit.

    The result is a fitted `CompressedClassifier` or `CompressedRegressor`, or for a `Pipeline`, a
    copy of it with that as its last step. A model that is within the limits of size is kept whole,
    unless ``max_loss`` allows a smaller one.

    Args:
        model: Whatever `from_model` reads, a `Pipeline`, or any other fitted model with
            ``predict``. It is not changed.
        X: The rows that it was fitted on, or a `Dataset` or (X, y) pair of them.
        y: Their targets.
        max_nodes: The maximum number of nodes in all the trees, leaves included.
        max_bytes: The maximum size of the ``export``, in bytes.
        max_loss: Find the smallest model whose metric is at most this much worse than the given
            model's. 0.02 means 2%.
        metric: Whatever `treesearch.metric` takes. It chooses the result, and is on the curve. By
            default log loss or squared error; a forest's curve and ``max_loss`` count errors.
        export: What ``max_bytes`` measures: "json", "native", "onnx", "c" or "sql"; or a function
            that writes the file, such as ``partial(to_sql, dialect="spark", proba=1)``.
        constraints: What the small model must keep to, such as `Monotone`. The monotonic and
            interaction constraints that the model was fitted under are kept in any case.
        confidence: The chance, such as 0.9, with which ``max_loss`` must hold on new rows. Half of
            the holdout is then used only to test that.
        max_asked: The maximum number of rows, real and synthetic, that the model must predict.
        holdout: Rows that the model has not seen, as (X, y), (X, y, weights) or a `Dataset`. They
            choose and calibrate, and are not trained on. Without them, a trial run sets a
            quarter of the training rows aside.
        sample_weight: The training rows' weights.
        whole_pipeline: Replace all the steps of a `Pipeline`, and not only its last. The small
            model and its exports then read the table's own columns.
        recipe: A `Compression`, to search with other parts.
        seed: The seed of the synthetic rows and of the rows set aside.
        trace: Keep the record of the search in ``trace_``.
        progress: True for a bar on stderr, or a function of (steps done, None). By default there
            is a bar if stderr is a terminal.
        forest: Another name for ``model``.

    >>> from sklearn.datasets import load_wine
    >>> from sklearn.ensemble import GradientBoostingClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> large = GradientBoostingClassifier(n_estimators=20).fit(X, y)
    >>> small = compress(large, X, y, max_nodes=40)
    >>> small.n_nodes_ <= 40 and small.score(X, y) > 0.95
    True
    """
    if y is None and (sample_weight is not None or not _is_data(X)):
        raise DataError("give X and y, or else a Dataset or (X, y, weights) with its own weights")
    if holdout is not None and not _is_data(holdout):
        raise DataError("holdout must be (X, y), (X, y, weights) or a Dataset")
    shows_progress = bool(sys.stderr and sys.stderr.isatty()) if progress is None else progress
    given = cast(Data, X if y is None else (X, y, sample_weight))

    def compressed(fitted: object, train: Data, validation: Data | None) -> object:
        adapter = AnyModel(fitted)
        fitted = adapter.model
        if isinstance(fitted, Pipeline) and not whole_pipeline:
            adapter.check_fitted()
            name, last_step = fitted.steps[-1]
            train = _transformed(fitted, train)
            validation = None if validation is None else _transformed(fitted, validation)
            pipeline = copy.copy(fitted)
            pipeline.steps = copy.deepcopy(fitted.steps[:-1])
            pipeline.steps.append((name, compressed(last_step, train, validation)))
            return pipeline

        large = read_large_model(fitted, train)
        if isinstance(given, Dataset) and train is not given:
            # A pipeline's steps have dropped the groups and the extras.
            train = evolve(large.rows(train), groups=given.groups, extras=given.extras)
        kind = _KINDS[large.is_forest and adapter.is_forest, large.shell.schema.is_regression]
        small = kind(
            unfitted_copy(fitted),
            max_nodes=max_nodes,
            max_bytes=max_bytes,
            max_loss=max_loss,
            metric=metric,
            export=export,
            constraints=constraints,
            confidence=confidence,
            max_asked=max_asked,
            recipe=recipe,
            seed=seed,
        )
        estimators.learn(
            small, fitted, large, train, validation, trace=trace, progress=shows_progress
        )
        return small

    return compressed(forest if model is None else model, given, holdout)


def _is_data(given: object) -> bool:
    """Whether it has both rows and targets. A pipeline's rows need not be a table."""
    is_tuple = isinstance(given, tuple) and len(given) in (2, 3)
    return is_tuple or isinstance(given, Dataset) or is_pair(given)


def _transformed(pipeline: Pipeline, data: Data) -> Data:
    """The rows as they reach a pipeline's last step."""
    if isinstance(data, Dataset):
        data = as_table(data.schema, data.X), data.targets, data.weights
    table = data[0]
    for name, step in pipeline.steps[:-1]:
        # Steps that resample act only in fitting.
        if step is not None and not isinstance(step, str) and not hasattr(step, "fit_resample"):
            try:
                table = step.transform(table)
            except (ValueError, KeyError, TypeError) as error:
                raise DataError(
                    f"the step {name!r} cannot transform these rows ({error}); give the columns "
                    "that the pipeline was fitted on"
                ) from error
    return (table, *data[1:])
