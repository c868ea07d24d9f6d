"""Putting another branch in a node's place."""

from typing import Any

import numpy as np
from attrs import evolve

from treesearch.core.errors import DataError
from treesearch.core.values import Array
from treesearch.data.dataset import Data, Dataset
from treesearch.data.labels import positions_in
from treesearch.tree.cases import add_cases
from treesearch.tree.naming import named_after
from treesearch.tree.records import Origin, Recorded
from treesearch.tree.recounting import cases_at, counted, editable_routes, rows_at, training_rows
from treesearch.tree.split_tests import NONE, PER_VALUE, SET, SPREAD, SplitTest, encode_test
from treesearch.tree.structure import Structure, T, keeping
from treesearch.tree.value_sets import first_branch_values

_COLUMNS = ("ids", "kind", "feature", "threshold", "unknown", "counts")


def grafted(tree: T, at: int, child: int, data: Data) -> T:
    """The tree with a child's branch in the place of the node at ``at``, given all its cases."""
    if tree.parent[child] != at:
        raise DataError(f"node {tree.ids[child]} is no child of node {tree.ids[at]}")
    tree, train = training_rows(tree, data)
    if tree.schema.is_regression:
        return _recounted_at(tree, at, tree.branch(tree.ids[child]), train)
    counts = tree.counts.copy()
    cases = cases_at(tree, at, train)
    counts[child : tree.end[child]] = 0.0
    add_cases(editable_routes(tree), train.X, train.y, child, cases, counts, False)
    keep = np.ones(tree.n_nodes, dtype=bool)
    keep[at:child] = keep[tree.end[child] : tree.end[at]] = False
    return keeping(evolve(tree, counts=counts, recorded=Recorded()), keep)


def with_test(tree: T, at: int, test: SplitTest, data: Data, *, keep: bool) -> T:
    tree, train = training_rows(tree, data)
    code = encode_test(test, tree.schema)
    if keep and code.arity != tree.arity[at]:
        raise DataError(
            f"the test has {code.arity} branches, but node {tree.ids[at]} has {tree.arity[at]} "
            "children to keep; leave keep= out"
        )
    branch = tree.branch(tree.ids[at])
    columns = _columns(branch) if keep else _leaves_under(tree, at, code.arity)
    columns["kind"][0], columns["feature"][0], columns["unknown"][0] = code[0], code[1], code[4]
    columns["threshold"][0] = _as_float32(code.threshold) if tree.float32 else code.threshold
    columns["subsets"][0] = code.subset
    return _recounted_at(tree, at, _blank(tree, columns), train)


def replaced(tree: T, at: int, branch: Structure, data: Data | None, *, keep_ids: bool) -> T:
    tree, train = (tree, None) if data is None else training_rows(tree, data)
    branch = named_after(branch, train)
    columns = _columns(branch)
    if branch.float32 != tree.float32:
        columns["threshold"] = (
            branch.routes.cut.copy() if branch.float32 else _as_float32(branch.threshold)
        )
    if branch.schema.features != tree.schema.features:
        _translate(branch, tree, columns)
    if not keep_ids:
        columns["ids"] = np.arange(branch.n_nodes) + tree.unused_id - 1
    columns["ids"][0] = tree.ids[at]
    ids = np.concatenate([tree.ids[:at], columns["ids"], tree.ids[tree.end[at] :]])
    if len(np.unique(ids)) < len(ids):
        raise DataError("the branch has ids that the tree uses elsewhere; leave keep_ids= out")
    if train is not None:
        return _recounted_at(tree, at, _blank(tree, columns), train)
    if branch.schema.classes != tree.schema.classes or not np.allclose(
        branch.counts[0], tree.counts[at], rtol=1e-5
    ):
        raise DataError(f"the branch has not counted the rows of node {tree.ids[at]}; give train=")
    own = evolve(tree, **columns, counts=branch.counts, recorded=branch.recorded)
    return _spliced(tree, at, own, branch.origin)


def _as_float32(threshold: Any) -> Any:
    """Rounding a threshold as the values will be rounded keeps a value equal to it on the left."""
    with np.errstate(over="ignore"):
        return np.float32(threshold).astype(np.float64)


def _subsets(tree: Structure) -> Array:
    return np.full(tree.n_nodes, None) if tree.subsets is None else tree.subsets.copy()


def _columns(tree: Structure) -> dict[str, Any]:
    """Copies of the arrays that say what is tested where."""
    tests = {name: getattr(tree, name).copy() for name in (*_COLUMNS[:-1], "end")}
    return tests | {"subsets": _subsets(tree)}


def _leaves_under(tree: Structure, at: int, arity: int) -> dict[str, Array]:
    blanks = {"kind": NONE, "feature": -1, "threshold": np.nan, "unknown": SPREAD, "subsets": None}
    columns = {name: np.full(arity + 1, blank) for name, blank in blanks.items()}
    columns["ids"] = np.append(tree.ids[at], tree.unused_id + np.arange(arity))
    columns["end"] = np.append(arity + 1, np.arange(2, arity + 2))
    return columns


def _blank(tree: T, columns: dict[str, Any]) -> T:
    """A tree of these tests under another's schema, which has counted nothing yet."""
    counts = np.zeros((len(columns["end"]), tree.counts.shape[1]))
    recorded = Recorded(counts if tree.schema.is_regression else None)
    return evolve(tree, **columns, counts=counts, recorded=recorded)


def _translate(branch: Structure, tree: Structure, columns: dict[str, Array]) -> None:
    """Give a branch's tests the tree's features, whose values may stand in another order."""
    for at in np.flatnonzero(branch.kind != NONE).tolist():
        own = branch.schema.features[branch.feature[at]]
        index = encode_test(SplitTest(own.name, threshold=0), tree.schema).feature
        values, columns["feature"][at] = tree.schema.features[index].values, index
        if values == own.values:
            continue
        if values is None or own.values is None or branch.kind[at] == PER_VALUE:
            raise DataError(
                f"the feature {own.name!r} has other values in the branch than in the tree; "
                "grow the branch from tree.rows_at(node, train)"
            )
        # A value that the branch never saw goes where its unknown values do.
        first = np.append(first_branch_values(branch, at), branch.unknown[at] == 0)
        columns["subsets"][at] = tuple(
            np.flatnonzero(first[positions_in(own.values, values)]).tolist()
        )
        columns["kind"][at], columns["threshold"][at] = SET, np.nan


def _recounted_at(tree: T, at: int, branch: T, train: Dataset) -> T:
    rows = rows_at(tree, at, train)
    gaps = np.asarray(np.isnan(rows.X).any(axis=0))
    seen = Origin(
        saw_unknowns=bool(gaps[branch.feature[~branch.is_leaf]].any()),
        gappy=np.flatnonzero(gaps),
    )
    return _spliced(tree, at, counted(branch, rows, tree.values[at]), seen)


def _spliced(tree: T, at: int, branch: T, seen: Origin) -> T:
    """The tree with a counted branch of the same schema at ``at``."""
    stop, origin = int(tree.end[at]), tree.origin
    gappy = seen.gappy if at == 0 else origin.gappy

    def joined(own: Any, new: Any) -> Any:
        return None if own is None or new is None else np.concatenate([own[:at], new, own[stop:]])

    shifted = np.where(tree.end > at, tree.end + at + branch.n_nodes - stop, tree.end)
    has_sets = (tree.kind == SET).any() or (branch.kind == SET).any()
    return evolve(
        tree,
        **{name: joined(getattr(tree, name), getattr(branch, name)) for name in _COLUMNS},
        end=joined(shifted, branch.end + at),
        subsets=joined(_subsets(tree), _subsets(branch)) if has_sets else None,
        recorded=Recorded(
            joined(tree.recorded.values, branch.recorded.values),
            joined(tree.recorded.impurity, branch.recorded.impurity),
            joined(tree.recorded.rows, branch.recorded.rows),
        ),
        origin=evolve(origin, saw_unknowns=origin.saw_unknowns or seen.saw_unknowns, gappy=gappy),
    )
