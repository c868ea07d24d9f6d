"""A model as an ONNX file."""

import json

import numpy as np

from treesearch.core.ties import TOLERANCE
from treesearch.data.labels import label_array
from treesearch.interop.exporting import (
    Model,
    as_ensemble,
    check_model,
    given_by_value,
    is_plain,
    shell_of,
)
from treesearch.interop.onnx_trees import ML, Graph, merged_scores, summed_scores
from treesearch.tree import links
from treesearch.tree.ensemble import TreeEnsemble
from treesearch.tree.tree import Tree

_OPSETS, _IR_VERSION = {"": 21, ML: 5}, 10
_ACROSS = np.array([1], np.int64)


def to_onnx(model: Model) -> bytes:
    """The bytes of an ONNX file that predicts as the model does, in double precision.

    Its input ``X`` is rows × features of doubles, with NaN for unknown. The metadata ``features``
    lists the columns, and ``categories`` the number that stands for each category. Its outputs
    are ``label`` and ``probabilities``, or ``prediction``.

    Args:
        model: A `Tree` or a `TreeEnsemble`.
    """
    check_model(model)
    op, shell = Graph(), shell_of(model)
    if isinstance(model, Tree) and not is_plain(model):
        scores = merged_scores(op, shell, model)
    else:
        scores = summed_scores(op, as_ensemble(model))
    values = _linked(op, shell.link, scores)
    classes = shell.schema.classes
    helper = op.onnx.helper
    double = op.onnx.TensorProto.DOUBLE
    outputs: list[tuple[str, int, list[str | int]]]
    if classes is None:
        op("Squeeze", values, _ACROSS, to_name="prediction")
        outputs = [("prediction", double, ["rows"])]
    else:
        both = [op("Sub", 1.0, values)] if shell.link in links.TWO_CLASS else []
        op("Concat", *both, values, axis=1, to_name="probabilities")
        labels = label_array(classes)
        labels = np.array(list(map(str, classes)), object) if labels.dtype.kind in "UO" else labels
        op("Gather", labels, _chosen(op, shell, scores), to_name="label")
        kind = helper.np_dtype_to_tensor_dtype(labels.dtype)
        outputs = [("label", kind, ["rows"]), ("probabilities", double, ["rows", len(classes)])]
    rows = helper.make_tensor_value_info("X", double, ["rows", len(shell.schema.features)])
    results = [helper.make_tensor_value_info(*own) for own in outputs]
    whole = helper.make_model(
        helper.make_graph(op.nodes, "model", [rows], results, op.constants),
        opset_imports=[helper.make_opsetid(*own) for own in _OPSETS.items()],
        ir_version=_IR_VERSION,
        producer_name="treesearch",
    )
    helper.set_model_props(whole, {key: json.dumps(own) for key, own in _metadata(shell).items()})
    return bytes(whole.SerializeToString())


def _metadata(shell: TreeEnsemble) -> dict[str, object]:
    by_value, categories = given_by_value(shell), {}
    for index, feature in enumerate(shell.schema.features):
        if feature.values is not None:
            numbers = by_value.get(index, np.arange(len(feature.values))).tolist()
            categories[feature.name] = dict(zip(feature.values, numbers, strict=True))
    return {
        "features": shell.schema.names,
        "categories": categories,
        "classes": shell.schema.classes,
    }


def _linked(op: Graph, link: str, scores: str) -> str:
    if link in ("logistic", "one-versus-all"):
        return op("Div", 1.0, op("Add", 1.0, op("Exp", op("Neg", scores))))
    if link == "softmax":
        return op("Softmax", scores, axis=1)
    if link == "step":
        return op.cast(op("Greater", scores, 0.0), np.float64)
    if link == "square":
        return op("Mul", scores, op("Abs", scores))
    if link == "softplus":
        rest = op("Log", op("Add", 1.0, op("Exp", op("Neg", op("Abs", scores)))))
        return op("Add", op("Max", scores, 0.0), rest)
    return op("Exp", scores) if link == "exp" else scores


def _chosen(op: Graph, shell: TreeEnsemble, scores: str) -> str:
    """Each row's class position: the first that ties with the best."""
    decision = shell.decision
    if decision is None and shell.link in links.TWO_CLASS:
        return op("Squeeze", op.cast(op("Greater", scores, 0.0), np.int64), _ACROSS)
    merits = scores if decision is None else op("MatMul", "probabilities", decision.benefits)
    top = op("ReduceMax", merits, _ACROSS)
    least = op("Sub", top, op("Mul", op("Abs", top), TOLERANCE))
    first = op("ArgMax", op.cast(op("GreaterOrEqual", merits, least), np.int32), axis=1, keepdims=0)
    return first if decision is None else op("Gather", decision.order, first)
