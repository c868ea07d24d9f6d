"""What the exports share."""

import importlib
from typing import Any

import numpy as np

from treesearch.core.errors import DataError, MethodError
from treesearch.core.values import Floats
from treesearch.data.labels import Label, typed
from treesearch.tree.ensemble import TreeEnsemble
from treesearch.tree.ensemble_rows import numbers_in_arrays
from treesearch.tree.members import arrays_of, with_trees
from treesearch.tree.split_tests import SPREAD
from treesearch.tree.tree import Tree, check_tree

Model = Tree | TreeEnsemble


def check_model(model: object) -> None:
    if isinstance(model, TreeEnsemble):
        return
    if hasattr(model, "fit") or hasattr(model, "save_model"):
        raise DataError(
            f"expected a Tree or a TreeEnsemble, got {type(model).__name__}; convert an ensemble "
            "with from_model or a tree with from_sklearn, or give its .tree_ or .ensemble_"
        )
    check_tree(model)
    assert isinstance(model, Tree)
    if model.schema.is_regression and model.values.shape[1] > 1:
        raise DataError("this tree gives several of an ensemble's scores; export the ensemble")


def is_plain(tree: Tree) -> bool:
    """Whether an ensemble could hold it: two branches at each test, and one for unknown values."""
    splits = tree.routes.feature >= 0
    return bool(((tree.arity == 2) & (tree.unknown != SPREAD))[splits].all())


def shell_of(model: Model) -> TreeEnsemble:
    """An ensemble, or for a tree an empty one with its columns, outputs and decision."""
    if isinstance(model, TreeEnsemble):
        return model
    base = np.zeros(model.values.shape[1])
    return TreeEnsemble(
        schema=model.schema, base=base, float32=model.float32, decision=model.decision
    )


def as_ensemble(model: Model) -> TreeEnsemble:
    """A tree must be plain."""
    shell = shell_of(model)
    return with_trees(shell, [arrays_of(model)], shell.base) if isinstance(model, Tree) else shell


def given_by_value(ensemble: TreeEnsemble) -> dict[int, Floats]:
    return numbers_in_arrays(ensemble.schema, ensemble.source)


def typed_labels(ensemble: TreeEnsemble, index: int) -> tuple[Label, ...]:
    """A feature's categories. Where no source kept their type, it is what they all spell."""
    if ensemble.source and (labels := ensemble.source.labels_of(index)) is not None:
        return labels
    return tuple(typed(ensemble.schema.features[index].values or ()))


def needed(package: str) -> Any:
    """An optional package, whose extra has the same name."""
    try:
        return importlib.import_module(package)
    except ImportError:
        raise MethodError(
            f"this export needs {package}; install it with pip install 'treesearch[{package}]'"
        ) from None
