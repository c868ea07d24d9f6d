"""One of the models in an audit: what it predicts for the rows, its size and its speed."""

import os
import pickle
import statistics
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from attrs import evolve

from treesearch.core.errors import DataError
from treesearch.core.jit import always_compiled
from treesearch.core.values import Array, Floats, Ints
from treesearch.data.dataset import Data, Dataset
from treesearch.data.frames import is_frame
from treesearch.data.labels import Label, label_array
from treesearch.ensemble import saving
from treesearch.ensemble.ensemble import TreeEnsemble
from treesearch.fitting.models import Model
from treesearch.interop.adapter import AnyModel, are_codes
from treesearch.interop.importing.models import from_model, open_model
from treesearch.metrics.metric import Metric
from treesearch.reporting.audit.rows import Rows, Truth, n_rows_of, take
from treesearch.tree import storage
from treesearch.tree.tree import Tree

BATCH_ROWS = 10_000
_TIMED_SECONDS = 0.1
_FEWEST_TIMINGS = 3
_MOST_TIMINGS = 100


class ModelAnswers(NamedTuple):
    """A model's answers for the audited rows.

    Attributes:
        outputs: The position of each row's label, or its number.
        probabilities: Rows × classes, or None if the model gives none.
    """

    outputs: Array
    probabilities: Floats | None

    def read_by(self, metric: Metric) -> Array:
        """The probabilities or the outputs, whichever the metric scores."""
        if metric.reads == "probabilities" and self.probabilities is not None:
            return self.probabilities
        return self.outputs


class Footprint(NamedTuple):
    """A model's size and speed. A size that cannot be known is None.

    Attributes:
        stored_as: What ``bytes`` measures: "file", "JSON" or "pickle".
        timed_in: The class whose ``predict`` was timed.
    """

    trees: int | None
    nodes: int | None
    bytes: int | None
    stored_as: str | None
    timed_in: str
    seconds_for_row: float
    seconds_for_batch: float


class AuditedModel:
    """A fitted model or its file, with the rows in the form that it reads.

    Attributes:
        role: What messages call it, such as "the small model".
        adapter: The model.
    """

    def __init__(self, role: str, model: object, rows: Rows, file: Path | None = None) -> None:
        if isinstance(model, str | os.PathLike):
            file = Path(model)
            model = open_model(file, rows if is_frame(rows) else None)
        self.role = role
        self._file = file
        self._rows = rows
        self.adapter = AnyModel(model, role)
        self.adapter.check_fitted()
        # What is asked may be the model's imported trees, if its own predict would not serve.
        self._asked, self._table = self.adapter.prepared(rows)

    @property
    def name(self) -> str:
        """The name of its file, or of its class."""
        return self.adapter.name if self._file is None else self._file.name

    @property
    def predicts_classes(self) -> bool:
        return self._asked.predicts_classes

    @property
    def classes(self) -> Sequence[Label]:
        """Its classes in its own order, or none if it does not name them."""
        return self._asked.classes or ()

    def predictions(self, positions: Ints, classes: Sequence[Label] | None) -> ModelAnswers:
        """Its answers for the rows at some positions."""
        is_whole = len(positions) == n_rows_of(self._table)
        table = self._table if is_whole else take(self._table, positions)
        outputs = self._asked.outputs(table, classes)
        probabilities = None
        if classes is not None and self._asked.has_probabilities:
            probabilities = self._asked.probabilities(table, classes)
        for answers in (outputs, probabilities):
            if answers is not None and not np.isfinite(answers).all():
                raise DataError(
                    f"{self.role} gives NaN or infinity for some rows; leave those rows out"
                )
        return ModelAnswers(outputs, probabilities)

    @cached_property
    def trees(self) -> Model | None:
        """The model or the last step of its pipeline as trees, or None if it cannot be read so."""
        last_step = self.adapter.last_step
        if (native := last_step.own_trees) is not None:
            return native
        has_columns = is_frame(self._table) and not self.is_pipeline
        with suppress(DataError):
            if last_step.is_sklearn_tree:
                from treesearch.interop.sklearn_trees import from_sklearn

                return from_sklearn(last_step.model)
            return from_model(last_step.model, self._table if has_columns else None)  # type: ignore[arg-type]
        return None

    @property
    def is_pipeline(self) -> bool:
        return self.adapter.last_step.model is not self.adapter.model

    def rows_for_trees(self, truth: Truth) -> Data:
        """The audited rows for `trees`. If the model numbers its classes, so do these rows."""
        classes = truth.classes
        if classes is not None and are_codes(self.classes, classes):
            classes = tuple(range(len(classes)))
        rows = take(self._rows, truth.positions)
        if isinstance(rows, Dataset):
            return evolve(rows, y=truth.y, schema=evolve(rows.schema, classes=classes))
        y = truth.y if classes is None else label_array(classes)[truth.y.astype(np.int64)]
        return rows, y, truth.weights

    def footprint(self, positions: Ints) -> Footprint:
        """Its size, and its time for the first of some rows and for a batch of them."""
        trees = self.trees
        n_trees = len(trees.trees) if isinstance(trees, TreeEnsemble) else 1
        n_bytes, stored_as = self._stored_size()
        return Footprint(
            trees=None if trees is None else n_trees,
            nodes=None if trees is None else trees.n_nodes,
            bytes=n_bytes,
            stored_as=stored_as,
            timed_in=self._asked.name,
            seconds_for_row=self._seconds_for(positions[:1]),
            seconds_for_batch=self._seconds_for(positions[:BATCH_ROWS]),
        )

    def _stored_size(self) -> tuple[int, str] | tuple[None, None]:
        """Its bytes and the form that they measure, or two Nones if it cannot be pickled."""
        if self._file is not None:
            return self._file.stat().st_size, "file"
        native = self.adapter.own_trees
        if native is not None:
            text = storage.to_json(native) if isinstance(native, Tree) else saving.to_json(native)
            return len(text.encode()), "JSON"
        try:
            return len(pickle.dumps(self.adapter.model)), "pickle"
        except Exception:  # Pickling a user's model may raise anything.
            return None, None

    def _seconds_for(self, positions: Ints) -> float:
        rows = take(self._table, positions)
        with always_compiled():
            return _median_seconds(lambda: self._asked.predict(rows))


def _median_seconds(work: Callable[[], object]) -> float:
    """The median time by the clock, after one call that may load or compile code."""
    work()
    times: list[float] = []
    while len(times) < _FEWEST_TIMINGS or (
        len(times) < _MOST_TIMINGS and sum(times) < _TIMED_SECONDS
    ):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times)
