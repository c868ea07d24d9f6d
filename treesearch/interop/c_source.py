"""A model as one file of C."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from importlib import resources
from typing import NamedTuple, TypeAlias

import numpy as np

from treesearch.core.errors import MethodError
from treesearch.core.ties import TOLERANCE
from treesearch.ensemble import links
from treesearch.ensemble.ensemble import TreeEnsemble
from treesearch.interop.exporting import (
    Model,
    category_numbers,
    check_model,
    given_by_value,
    shell_of,
    trees_of,
)
from treesearch.tree.split_tests import PER_VALUE, SPREAD
from treesearch.tree.tree import Tree
from treesearch.tree.value_sets import first_branch_values

_LEAF, _CUT, _SET, _EACH = range(4)
_LINE_WIDTH = 96
_SAFE_IN_A_STRING = re.compile(r"[A-Za-z0-9 _.,:;<>=+()'-]")
_Constant: TypeAlias = str | float | tuple[float, ...]


def to_c(model: Model, *, name: str = "model") -> str:
    """One file of C99 that predicts as the model does, and needs no library to link with.

    A comment at its head describes its functions: ``model_predict``, ``model_predict_proba``,
    ``model_scores`` and ``model_code``. They take a row of what `to_array` makes.

    Args:
        model: A `Tree` or a `TreeEnsemble`.
        name: What its public names start with, so that several models can share a program.
    """
    import jinja2

    check_model(model)
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        raise MethodError(f"name must be a C identifier, such as 'churn'; got {name!r}")
    shell = shell_of(model)
    schema, decision = shell.schema, shell.decision
    template = resources.files("treesearch.interop").joinpath("model.c.jinja").read_text("utf-8")
    # The output is C and not HTML. Users' text reaches it only through `_quoted`.
    environment = jinja2.Environment(
        trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True
    )
    environment.filters |= {"array": _array, "literal": _literal}
    return environment.from_string(template).render(
        name=name,
        features=schema.names,
        classes=[str(label) for label in schema.classes or ()],
        base=shell.base.tolist(),
        link=shell.link,
        two_class=shell.link in links.TWO_CLASS,
        missing=shell.missing,
        benefits=decision and decision.benefits.T.ravel().tolist(),
        order=decision and decision.order.tolist(),
        tolerance=TOLERANCE,
        **_category_tables(shell),
        **_tree_tables(model),
    )


def _quoted(text: str) -> str:
    """A C string. Octal escapes have a fixed length, and leave no trigraph or comment mark."""
    characters = (
        chr(byte) if _SAFE_IN_A_STRING.match(chr(byte)) else f"\\{byte:03o}"
        for byte in text.encode(errors="replace")
    )
    return '"' + "".join(characters) + '"'


def _literal(value: _Constant) -> str:
    if isinstance(value, str):
        return _quoted(value)
    if isinstance(value, tuple):
        return "{" + ",".join(map(_literal, value)) + "}"
    if math.isfinite(value):
        return repr(value)
    return "INFINITY" if value > 0 else "-INFINITY"


def _array(values: Iterable[_Constant]) -> str:
    """An array's initialiser, in lines."""
    items = [_literal(value) for value in values] or ["0"]  # C has no empty array.
    lines = [""]
    for item in items:
        if len(lines[-1]) + len(item) > _LINE_WIDTH:
            lines.append("")
        lines[-1] += item + ","
    return "{\n  " + "\n  ".join(lines) + "\n}"


class _ColumnStruct(NamedTuple):
    """Where a feature's categories start in the lists, and their count, or −1 for a number."""

    first: int = 0
    n_categories: int = -1
    is_open: int = 0
    is_by_value: int = 0


def _category_tables(shell: TreeEnsemble) -> dict[str, object]:
    """The template's lists of categories."""
    by_value, numbers_by_feature = given_by_value(shell), category_numbers(shell)
    columns = []
    texts: list[str] = []
    numbers: list[float] = []
    for index, feature in enumerate(shell.schema.features):
        if feature.values is None:
            columns.append(_ColumnStruct(len(texts)))
            continue
        flags = int(feature.is_open), int(index in by_value)
        columns.append(_ColumnStruct(len(texts), len(feature.values), *flags))
        texts += feature.values
        numbers += numbers_by_feature[index].tolist()
    return {"columns": columns or [_ColumnStruct()], "texts": texts, "numbers": numbers}


class _NodeStruct(NamedTuple):
    """A node, as the template declares it.

    ``test`` is a threshold, the start of a set's bits, or the number of branches. A split's
    children lie side by side from ``next``, and a leaf's values start there.
    """

    test: float
    next: int
    feature: int
    kind: int
    unknown: int


def _tree_tables(model: Model) -> dict[str, object]:
    """The template's lists of nodes, with each tree's in breadth-first order."""
    trees = trees_of(model)
    outputs = (None,) if isinstance(model, Tree) else model.outputs
    nodes: list[_NodeStruct] = []
    values: list[float] = []
    set_bytes: list[int] = []
    roots, shares = [], []
    for tree, output in zip(trees, outputs, strict=True):
        root = len(nodes)
        roots.append((root, -1 if output is None else output))
        cuts = tree.routes.cut.tolist()
        queue = [0]
        for at in queue:  # The loop goes on to the children that it appends.
            shares.append(float(tree.shares[at]))
            feature = int(tree.feature[at])
            if feature < 0:
                nodes.append(
                    _NodeStruct(test=0, next=len(values), feature=0, kind=_LEAF, unknown=0)
                )
                values += tree.values[at].tolist()
                continue
            if tree.kind[at] == PER_VALUE:
                kind, test = _EACH, int(tree.arity[at])
            elif tree.schema.nominal[feature]:
                kind, test = _SET, len(set_bytes)
                set_bytes += np.packbits(~first_branch_values(tree, at), bitorder="little").tolist()
            else:
                kind, test = _CUT, cuts[at]
            first_child = root + len(queue)
            nodes.append(_NodeStruct(test, first_child, feature, kind, int(tree.unknown[at])))
            queue += tree.children_at(at).tolist()
    shares_rows = any((tree.unknown[~tree.is_leaf] == SPREAD).any() for tree in trees)
    return {
        "nodes": nodes,
        "roots": roots,
        "values": values,
        "sets": set_bytes,
        "shares": shares if shares_rows else None,
    }
