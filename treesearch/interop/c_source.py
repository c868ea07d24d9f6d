"""A model as one file of C."""

import math
import re
from collections.abc import Iterable
from importlib import resources
from typing import Any

import numpy as np

from treesearch.core.errors import MethodError
from treesearch.core.ties import TOLERANCE
from treesearch.interop.exporting import Model, check_model, given_by_value, shell_of
from treesearch.tree import links
from treesearch.tree.ensemble import TreeEnsemble
from treesearch.tree.split_tests import PER_VALUE, SPREAD
from treesearch.tree.tree import Tree
from treesearch.tree.value_sets import first_branch_values

_LEAF, _CUT, _SET, _EACH = range(4)


def to_c(model: Model, *, name: str = "model") -> str:
    """One file of C99 that predicts as the model does, and needs no library to link with.

    A comment at its head describes its functions: ``model_predict``, ``model_predict_proba``,
    ``model_scores`` and ``model_code``.

    Args:
        model: A `Tree` or a `TreeEnsemble`.
        name: What its public names start with, so that several models can share a program.
    """
    import jinja2

    check_model(model)
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        raise MethodError(f"name must be a C identifier, such as 'churn'; got {name!r}")
    shell = shell_of(model)
    pairs = (
        [(model, None)] if isinstance(model, Tree) else zip(model.trees, model.outputs, strict=True)
    )
    schema, decision = shell.schema, shell.decision
    text = resources.files("treesearch.interop").joinpath("model.c.jinja").read_text("utf-8")
    # The output is C and not HTML. Users' text reaches it only through `_quoted`.
    environment = jinja2.Environment(
        trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True
    )
    environment.filters |= {"array": _array, "literal": _literal}
    return environment.from_string(text).render(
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
        **_categories(shell),
        **_tables(list(pairs)),
    )


def _quoted(text: str) -> str:
    """Octal escapes have a fixed length, and leave no trigraph, quote or comment mark."""
    plain = re.compile(r"[A-Za-z0-9 _.,:;<>=+()'-]")
    content = text.encode(errors="replace")
    return '"' + "".join(chr(b) if plain.match(chr(b)) else f"\\{b:03o}" for b in content) + '"'


def _literal(value: Any) -> str:
    if isinstance(value, str):
        return _quoted(value)
    if isinstance(value, tuple):
        return "{" + ",".join(map(_literal, value)) + "}"
    return repr(value) if math.isfinite(value) else "INFINITY" if value > 0 else "-INFINITY"


def _array(values: Iterable[Any]) -> str:
    """C has no empty array."""
    lines = [""]
    for item in [_literal(value) for value in values] or ["0"]:
        if len(lines[-1]) + len(item) > 96:
            lines.append("")
        lines[-1] += item + ","
    return "{\n  " + "\n  ".join(lines) + "\n}"


def _categories(ensemble: TreeEnsemble) -> dict[str, Any]:
    texts: list[str] = []
    numbers: list[float] = []
    by_value, columns = given_by_value(ensemble), []
    for index, feature in enumerate(ensemble.schema.features):
        count = -1 if feature.values is None else len(feature.values)
        columns.append((len(texts), count, int(feature.is_open), int(index in by_value)))
        texts += feature.values or ()
        numbers += by_value.get(index, np.arange(max(count, 0))).tolist()
    return {"columns": columns or [(0, -1, 0, 0)], "texts": texts, "numbers": numbers}


def _tables(trees: list[tuple[Tree, int | None]]) -> dict[str, Any]:
    """A split's children lie side by side, from its ``next``. A leaf's values start there."""
    nodes: list[tuple[Any, ...]] = []
    values: list[float] = []
    sets: list[int] = []
    roots, shares = [], []
    for tree, output in trees:
        roots.append((len(nodes), -1 if output is None else output))
        order = [0]
        root = len(nodes)
        cuts = tree.routes.cut.tolist()
        for at in order:
            feature, unknown = int(tree.feature[at]), int(tree.unknown[at])
            shares.append(float(tree.shares[at]))
            if feature < 0:
                nodes.append((0, len(values), 0, _LEAF, 0))
                values += tree.values[at].tolist()
                continue
            kind, cut = _CUT, cuts[at]
            if tree.kind[at] == PER_VALUE:
                kind, cut = _EACH, int(tree.arity[at])
            elif tree.schema.nominal[feature]:
                kind, cut = _SET, len(sets)
                sets += np.packbits(~first_branch_values(tree, at), bitorder="little").tolist()
            nodes.append((cut, root + len(order), feature, kind, unknown))
            order += tree.children_at(at).tolist()
    spreads = any((tree.unknown[~tree.is_leaf] == SPREAD).any() for tree, _ in trees)
    return {
        "nodes": nodes,
        "roots": roots,
        "values": values,
        "sets": sets,
        "shares": shares if spreads else None,
    }
