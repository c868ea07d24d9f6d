"""A model as an ONNX file."""

from __future__ import annotations

import json

import numpy as np
from numpy.typing import DTypeLike

from treesearch.core.ties import TOLERANCE
from treesearch.core.values import Array
from treesearch.data.labels import Label, label_array
from treesearch.ensemble import links
from treesearch.ensemble.ensemble import TreeEnsemble
from treesearch.interop.arrays import checked_dtype, numbers_as
from treesearch.interop.exporting import (
    Model,
    as_ensemble,
    category_numbers,
    check_model,
    is_plain,
    shell_of,
)
from treesearch.interop.onnx_trees import (
    ML_DOMAIN,
    SECOND_AXIS,
    OnnxGraph,
    merged_scores,
    summed_scores,
    tested_columns,
)
from treesearch.tree.tree import Tree

_OPSETS = {"": 16, ML_DOMAIN: 3}
_IR_VERSION = 8
_DESCRIPTION = (
    "Needs onnxruntime 1.16 or later. X is rows by features, with NaN for missing values."
)


def to_onnx(model: Model, *, dtype: DTypeLike = "float64") -> bytes:
    """The bytes of an ONNX file that predicts as the model does, in onnxruntime 1.16 and later.

    Its input ``X`` is rows × features with NaN for missing values, as `to_array` makes it. The
    metadata ``features`` lists the columns, and ``categories`` the number that stands for each
    category. Its outputs are ``label`` and ``probabilities``, or ``prediction``.

    Args:
        model: A `Tree` or a `TreeEnsemble`.
        dtype: "float64" or "float32": the type of the input, and of the numbers that come out. The
            work between them is always done in double precision.
    """
    check_model(model)
    number_type = checked_dtype(dtype)
    op, shell = OnnxGraph(), shell_of(model)
    helper = op.onnx.helper

    rows = op.cast("X", np.float64)
    numbers = numbers_as(number_type, shell)
    if isinstance(model, Tree) and not is_plain(model):
        scores = merged_scores(op, tested_columns(op, rows, shell, [model], numbers), model)
    else:
        ensemble = as_ensemble(model)
        columns = tested_columns(op, rows, shell, ensemble.trees, numbers)
        scores = summed_scores(op, columns, ensemble)
    values = _apply_link(op, shell.link, scores)

    def declared(name: str, kind: DTypeLike, *width: int) -> object:
        """The description of one of the graph's inputs or outputs, for any number of rows."""
        return helper.make_tensor_value_info(name, op.tensor_type(kind), ["rows", *width])

    classes = shell.schema.classes
    if classes is None:
        op.cast(op("Squeeze", values, SECOND_AXIS), number_type, "prediction")
        outputs = [declared("prediction", number_type)]
    else:
        if shell.link in links.TWO_CLASS:
            values = op("Concat", op("Sub", 1.0, values), values, axis=1)
        op.cast(values, number_type, "probabilities")
        labels = _label_tensor(classes)
        op("Gather", labels, _class_position(op, shell, scores, values), to_name="label")
        outputs = [
            declared("label", labels.dtype),
            declared("probabilities", number_type, len(classes)),
        ]
    inputs = [declared("X", number_type, len(shell.schema.features))]
    file = helper.make_model(
        helper.make_graph(op.nodes, "model", inputs, outputs, op.constants),
        opset_imports=[helper.make_opsetid(domain, version) for domain, version in _OPSETS.items()],
        ir_version=_IR_VERSION,
        producer_name="treesearch",
        doc_string=_DESCRIPTION,
    )
    helper.set_model_props(file, _metadata(shell))
    return bytes(file.SerializeToString())


def _label_tensor(classes: tuple[Label, ...]) -> Array:
    """The classes in their own type, or as text if they have no one type of number."""
    labels = label_array(classes)
    if labels.dtype.kind in "UO":
        return np.array([str(label) for label in classes], object)
    return labels


def _metadata(shell: TreeEnsemble) -> dict[str, str]:
    categories = {}
    for index, numbers in category_numbers(shell).items():
        feature = shell.schema.features[index]
        categories[feature.name] = dict(zip(feature.values or (), numbers.tolist(), strict=True))
    return {
        "features": json.dumps(shell.schema.names),
        "categories": json.dumps(categories),
        "classes": json.dumps(shell.schema.classes),
    }


def _apply_link(op: OnnxGraph, link: str, scores: str) -> str:
    if link in ("logistic", "one-versus-all"):
        return op("Div", 1.0, op("Add", 1.0, op("Exp", op("Neg", scores))))
    if link == "softmax":
        return op("Softmax", scores, axis=1)
    if link == "step":
        return op.cast(op("Greater", scores, 0.0), np.float64)
    if link == "square":
        return op("Mul", scores, op("Abs", scores))
    if link == "softplus":  # As max(x, 0) + log(1 + exp(−|x|)), which cannot overflow.
        rest = op("Log", op("Add", 1.0, op("Exp", op("Neg", op("Abs", scores)))))
        return op("Add", op("Max", scores, 0.0), rest)
    return op("Exp", scores) if link == "exp" else scores


def _class_position(op: OnnxGraph, shell: TreeEnsemble, scores: str, probabilities: str) -> str:
    """Each row's class: the first that ties with the best."""
    decision = shell.decision
    if decision is None and shell.link in links.TWO_CLASS:
        return op("Squeeze", op.cast(op("Greater", scores, 0.0), np.int64), SECOND_AXIS)
    merits = scores if decision is None else op("MatMul", probabilities, decision.benefits)
    best = op("ReduceMax", merits, axes=[1])
    least_tied = op("Sub", best, op("Mul", op("Abs", best), TOLERANCE))
    is_tied = op.cast(op("GreaterOrEqual", merits, least_tied), np.int32)
    first = op("ArgMax", is_tied, axis=1, keepdims=0)
    return first if decision is None else op("Gather", decision.order, first)
