"""The large model as a compression sees it: its trees, its answers and how it reads rows."""

import math
from contextlib import suppress
from functools import partial
from typing import Protocol

import numpy as np
from attrs import evolve, frozen

from treesearch.compression.model_constraints import (
    ModelConstraints,
    constraints_of,
    has_constraints,
)
from treesearch.core.declarations import declared, implements
from treesearch.core.errors import DataError, LimitError
from treesearch.core.limits import MAX_TABLE_CELLS
from treesearch.core.values import Floats
from treesearch.data.dataset import Data, Dataset, as_dataset
from treesearch.data.schema import Schema
from treesearch.ensemble.ensemble import TreeEnsemble, rows_for_ensemble
from treesearch.fitting.models import answers_of
from treesearch.interop.adapter import Answers, AnyModel
from treesearch.interop.importing.models import FORESTS, from_model
from treesearch.tree.narrowing import is_sparse

_MEANS = ("", "regression", "reg:squarederror", "reg:linear", "squared_error")
"""The objectives of regressors that aim at the mean."""


class _Compressed(Protocol):
    """A model that has been compressed before."""

    @property
    def ensemble_(self) -> object: ...


@frozen(eq=False)
class LargeModel:
    """The fitted model that is to be compressed.

    Attributes:
        shell: An ensemble without trees, with the columns and the link of the small model.
        whole: The model's own trees, if it is a sum of trees.
        answer: From encoded rows to rows × classes of probabilities, or a column of numbers.
        constraints: Those that it was fitted under.
        weighted: Whether it is a forest that was fitted with class weights.
        hides_constraints: Whether it is a pipeline whose last step has constraints, which are on
            other columns than the small model will read.
    """

    shell: TreeEnsemble
    whole: TreeEnsemble | None
    answer: Answers
    constraints: ModelConstraints
    weighted: bool = False
    hides_constraints: bool = False

    @property
    def is_forest(self) -> bool:
        source = self.shell.source
        return source is not None and source.estimator.startswith(FORESTS)

    @property
    def width(self) -> int:
        """The values at a node of the small model. Boosting libraries hold only one."""
        has_tree_for_each_output = self.whole is not None and None not in self.whole.outputs
        return 1 if has_tree_for_each_output else len(self.shell.base)

    @property
    def per_round(self) -> int:
        """The number of trees that it takes to serve every output."""
        return len(self.shell.base) // self.width

    @property
    def has_own_aim(self) -> bool:
        """Whether it was fitted to give something other than plain probabilities or means.

        Quantiles and weighted classes are examples. Learning from the labels would undo that.
        """
        shell = self.shell
        if shell.schema.is_regression:
            objective = shell.source.objective if shell.source else ""
            return shell.link != "identity" or objective not in _MEANS
        return shell.link in ("step", "identity") or self.weighted

    def rows(self, data: Data) -> Dataset:
        """Rows as the trees see them. Classes that the model lacks follow its own."""
        return rows_for_ensemble(self.shell, data)

    def training_rows(self, data: Data) -> Dataset:
        """As `rows`, but a class that the model lacks is refused."""
        train = self.rows(data)
        n_classes = len(self.shell.schema.classes or ())
        if n_classes and train.y.max() >= n_classes:
            label = (train.schema.classes or ())[train.y.max()]
            raise DataError(
                f"the model has no class {label!r}; give the rows that it was fitted on"
            )
        return train

    def validation_rows(self, data: Data) -> Dataset:
        """As `rows`, but drop the rows whose class the large model lacks.

        Every small model gets those wrong, so they cannot help to choose one.
        """
        rows = self.rows(data)
        schema = self.shell.schema
        if schema.classes is None:
            return rows
        has_known_class = rows.y < len(schema.classes)
        rows = evolve(rows.take(has_known_class), schema=schema)
        if not len(rows):
            raise DataError(
                "no row of the holdout has one of the model's classes; give another holdout"
            )
        return rows


def read_large_model(model: object, data: Data) -> LargeModel:
    """Read a fitted model, or its file. ``data`` are the rows that it was fitted on."""
    if implements(model, _Compressed) and isinstance(model.ensemble_, TreeEnsemble):
        model = model.ensemble_
    adapter = AnyModel(model)
    table = data[0] if isinstance(data, tuple | list) else None
    whole = None
    if adapter.is_sum_of_trees:
        whole = from_model(adapter.model, table)
    elif adapter.is_catboost:
        with suppress(DataError):  # What is no sum of trees on single columns is asked instead.
            whole = from_model(adapter.model, table)
    if whole is None:
        return _without_trees(adapter, data)
    large = of_trees(whole, constraints_of(adapter, whole, whole.schema.names))
    return evolve(large, weighted=large.is_forest and declared(model, "class_weight") is not None)


def _without_trees(adapter: AnyModel, data: Data) -> LargeModel:
    """A large model whose trees cannot be read, so that it is known only by its answers."""
    adapter.check_fitted()
    _check_can_be_made_dense(data)
    schema = _schema_for(adapter, data)
    shell = _with_usual_link(TreeEnsemble(schema=schema, base=_no_scores(schema), link="identity"))
    constraints = constraints_of(adapter, None, schema.names)
    last_step = adapter.last_step
    is_hidden = last_step.model is not adapter.model and has_constraints(last_step)
    return LargeModel(
        shell, None, adapter.answers(schema), constraints, hides_constraints=is_hidden
    )


def _no_scores(schema: Schema) -> Floats:
    return np.zeros(len(schema.classes) if schema.classes else 1)


def _with_usual_link(shell: TreeEnsemble) -> TreeEnsemble:
    """The shell with a logistic or softmax link, if it is a classifier's.

    Without one, a sum of refitted leaves would be no probability.
    """
    classes = shell.schema.classes
    if classes is None:
        return shell
    if len(classes) == 2:
        return evolve(shell, link="logistic", base=np.zeros(1))
    return evolve(shell, link="softmax", base=np.zeros(len(classes)))


def of_trees(whole: TreeEnsemble, constraints: ModelConstraints) -> LargeModel:
    """The large model that is this sum of trees."""
    shell = evolve(whole, trees=(), outputs=())
    if whole.link == "identity":
        shell = _with_usual_link(shell)
    return LargeModel(shell, whole, partial(answers_of, whole), constraints)


def _check_can_be_made_dense(data: Data) -> None:
    table = None if isinstance(data, Dataset) else data[0]
    if is_sparse(table) and math.prod(table.shape) > MAX_TABLE_CELLS:
        raise LimitError(
            f"this model's trees cannot be read, so all {table.shape[1]:,} columns of the sparse "
            f"table would be made dense, past the limit of {MAX_TABLE_CELLS:,} cells; give fewer "
            "rows, or select the columns first"
        )


def _schema_for(adapter: AnyModel, data: Data) -> Schema:
    classes = adapter.classes
    is_classifier = adapter.predicts_classes
    schema = as_dataset(data, "classification" if is_classifier else "regression").schema
    if is_classifier == schema.is_regression:
        wanted = "classes" if is_classifier else "numbers"
        raise DataError(f"this {adapter.name} predicts {wanted}; give a target of those")
    return schema if classes is None else evolve(schema, classes=classes)
