"""What the exports share: checks of the model, and the numbers that stand for its categories."""

import importlib
from types import ModuleType
from typing import Protocol, runtime_checkable

import numpy as np

from treesearch.core.errors import DataError, MethodError
from treesearch.core.values import Array, Floats
from treesearch.data.labels import Label, typed
from treesearch.ensemble.ensemble import TreeEnsemble
from treesearch.ensemble.members import arrays_of, with_trees
from treesearch.ensemble.rows import numbers_in_arrays
from treesearch.tree.split_tests import SPREAD
from treesearch.tree.tree import Tree, check_tree

Model = Tree | TreeEnsemble


@runtime_checkable
class _Fittable(Protocol):
    def fit(self) -> object: ...


@runtime_checkable
class _Booster(Protocol):
    def save_model(self) -> object: ...


def check_model(model: object) -> None:
    """Refuse whatever is not a `Tree` or a `TreeEnsemble`, and say how to get one."""
    if isinstance(model, TreeEnsemble):
        return
    if isinstance(model, _Fittable | _Booster):
        raise DataError(
            f"expected a Tree or a TreeEnsemble, got {type(model).__name__}; convert an ensemble "
            "with from_model or a tree with from_sklearn, or give its .tree_ or .ensemble_"
        )
    check_tree(model)
    assert isinstance(model, Tree)
    if model.schema.is_regression and model.values.shape[1] > 1:
        raise DataError("this tree gives several of an ensemble's scores; export the ensemble")


def trees_of(model: Model) -> tuple[Tree, ...]:
    """An ensemble's trees, or the one tree."""
    return (model,) if isinstance(model, Tree) else model.trees


def is_plain(tree: Tree) -> bool:
    """Whether an ensemble could hold it: two branches at each test, and one for missing values."""
    is_split = tree.routes.feature >= 0
    is_binary = (tree.arity == 2) & (tree.unknown != SPREAD)
    return bool(is_binary[is_split].all())


def shell_of(model: Model) -> TreeEnsemble:
    """An ensemble from which an export reads the model's schema, base, link and decision.

    For an ensemble it is the model itself. For a tree it is an ensemble with no trees.
    """
    if isinstance(model, TreeEnsemble):
        return model
    base = np.zeros(model.values.shape[1])
    return TreeEnsemble(
        schema=model.schema, base=base, float32=model.float32, decision=model.decision
    )


def as_ensemble(model: Model) -> TreeEnsemble:
    """An ensemble as it is, or a plain tree as an ensemble of one."""
    if isinstance(model, TreeEnsemble):
        return model
    shell = shell_of(model)
    return with_trees(shell, [arrays_of(model)], shell.base)


def given_by_value(ensemble: TreeEnsemble) -> dict[int, Floats]:
    """For each feature whose categories an array gives by value, not by position, those values."""
    return numbers_in_arrays(ensemble.schema, ensemble.source)


def category_numbers(ensemble: TreeEnsemble) -> dict[int, Array]:
    """For each categorical feature, the numbers that stand for its categories in an array."""
    by_value = given_by_value(ensemble)
    return {
        index: by_value[index] if index in by_value else np.arange(len(feature.values))
        for index, feature in enumerate(ensemble.schema.features)
        if feature.values is not None
    }


def typed_labels(ensemble: TreeEnsemble, index: int) -> tuple[Label, ...]:
    """A feature's categories in their own types, or nothing if it is numeric.

    If the source did not keep the types, they are booleans or integers where all spell those.
    """
    if ensemble.source and (labels := ensemble.source.labels_of(index)) is not None:
        return labels
    return tuple(typed(ensemble.schema.features[index].values or ()))


def needed(package: str) -> ModuleType:
    """Import and return an optional package. If it is absent, the error names its extra."""
    try:
        return importlib.import_module(package)
    except ImportError:
        raise MethodError(
            f"this export needs {package}; install it with pip install 'treesearch[{package}]'"
        ) from None
