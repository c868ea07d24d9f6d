"""Putting another branch in a node's place. Nodes are given by their positions, ``at``."""

import numpy as np
from attrs import asdict, define, evolve

from treesearch.core.errors import DataError
from treesearch.core.values import Array, Floats, Ints
from treesearch.data.dataset import Data, Dataset
from treesearch.data.labels import positions_in
from treesearch.data.schema import Schema
from treesearch.tree.cases import add_cases
from treesearch.tree.naming import named_after
from treesearch.tree.records import Origin, Recorded
from treesearch.tree.recounting import cases_at, counted, editable_routes, rows_at, training_rows
from treesearch.tree.split_tests import NO_TEST, NONE, PER_VALUE, SET, SplitTest, encode_test
from treesearch.tree.structure import Structure, T, keeping
from treesearch.tree.value_sets import first_branch_values


@define(eq=False)
class _BranchDraft:
    """Writable arrays that say what a branch tests where. They are named as in `Tree`."""

    ids: Ints
    end: Ints
    kind: Ints
    feature: Ints
    threshold: Floats
    unknown: Ints
    subsets: Array

    @classmethod
    def copy_of(cls, tree: Structure) -> "_BranchDraft":
        arrays = (tree.ids, tree.end, tree.kind, tree.feature, tree.threshold, tree.unknown)
        copies: list[Array] = [array.copy() for array in (*arrays, _subsets_of(tree))]
        return cls(*copies)

    @classmethod
    def over_new_leaves(cls, tree: Structure, at: int, arity: int) -> "_BranchDraft":
        """Return a node, with no test yet, above so many leaves that have unused ids."""
        ids = np.append(tree.ids[at], tree.unused_id + np.arange(arity))
        leaf_positions = np.arange(1, arity + 1)
        end = np.append(arity + 1, leaf_positions + 1)
        tests = {name: np.full(arity + 1, at_leaf) for name, at_leaf in NO_TEST.items()}
        return cls(ids=ids, end=end, **tests)

    def to_tree(self, like: T, counts: Floats, recorded: Recorded) -> T:
        """Return the branch as a tree, with another's schema and settings."""
        return evolve(like, **asdict(self, recurse=False), counts=counts, recorded=recorded)

    def to_uncounted_tree(self, like: T) -> T:
        """Return the branch as a tree whose counts and values are zeros, until it is counted."""
        zeros = np.zeros((len(self.end), like.counts.shape[1]))
        return self.to_tree(like, zeros, Recorded(zeros if like.schema.is_regression else None))


def grafted(tree: T, at: int, child: int, data: Data) -> T:
    """The tree with a child's branch in the place of the node at ``at``, given all its cases."""
    if tree.parent[child] != at:
        raise DataError(f"node {tree.ids[child]} is no child of node {tree.ids[at]}")
    tree, train = training_rows(tree, data)
    if tree.schema.is_regression:
        return _count_and_splice(tree, at, tree.branch(tree.ids[child]), train)

    counts = tree.counts.copy()
    counts[child : tree.end[child]] = 0.0
    cases = cases_at(tree, at, train)
    add_cases(editable_routes(tree), train.X, train.y, child, cases, counts, False)
    keep = np.ones(tree.n_nodes, dtype=bool)
    keep[at : tree.end[at]] = False
    keep[child : tree.end[child]] = True
    return keeping(evolve(tree, counts=counts, recorded=Recorded()), keep)


def with_test(tree: T, at: int, test: SplitTest, data: Data, *, keep: bool) -> T:
    """The tree with a new test at a node. See `Tree.split`."""
    tree, train = training_rows(tree, data)
    encoded = encode_test(test, tree.schema)
    if keep and encoded.arity != tree.arity[at]:
        raise DataError(
            f"the test has {encoded.arity} branches, but node {tree.ids[at]} has "
            f"{tree.arity[at]} children to keep; leave keep= out"
        )
    if keep:
        draft = _BranchDraft.copy_of(tree.branch(tree.ids[at]))
    else:
        draft = _BranchDraft.over_new_leaves(tree, at, encoded.arity)
    draft.kind[0] = encoded.kind
    draft.feature[0] = encoded.feature
    draft.threshold[0] = _as_float32(encoded.threshold) if tree.float32 else encoded.threshold
    draft.unknown[0] = encoded.unknown
    draft.subsets[0] = encoded.subset
    return _count_and_splice(tree, at, draft.to_uncounted_tree(tree), train)


def replaced(tree: T, at: int, branch: Structure, data: Data | None, *, keep_ids: bool) -> T:
    """The tree with another tree's tests in a node's place. See `Tree.replace`."""
    train = None
    if data is not None:
        tree, train = training_rows(tree, data)
    branch = named_after(branch, train)

    draft = _BranchDraft.copy_of(branch)
    # The thresholds must suit the precision in which the tree compares values.
    if branch.float32 and not tree.float32:
        draft.threshold = branch.routes.cut.copy()
    elif tree.float32 and not branch.float32:
        draft.threshold = _as_float32(branch.threshold)
    if branch.schema.features != tree.schema.features:
        _translate(draft, branch, tree.schema)

    if not keep_ids:  # The top keeps the node's id, so its first child gets the first unused one.
        draft.ids = np.arange(branch.n_nodes) + tree.unused_id - 1
    draft.ids[0] = tree.ids[at]
    all_ids = np.concatenate([tree.ids[:at], draft.ids, tree.ids[tree.end[at] :]])
    if len(np.unique(all_ids)) < len(all_ids):
        raise DataError("the branch has ids that the tree uses elsewhere; leave keep_ids= out")

    if train is not None:
        return _count_and_splice(tree, at, draft.to_uncounted_tree(tree), train)
    same_classes = branch.schema.classes == tree.schema.classes
    if not same_classes or not np.allclose(branch.counts[0], tree.counts[at], rtol=1e-5):
        raise DataError(f"the branch has not counted the rows of node {tree.ids[at]}; give train=")
    return _splice(tree, at, draft.to_tree(tree, branch.counts, branch.recorded), branch.origin)


def _as_float32(threshold: float | Floats) -> Floats:
    """Round thresholds as the values will be rounded, so that a value equal to one stays left."""
    with np.errstate(over="ignore"):
        return np.asarray(threshold, np.float32).astype(np.float64)


def _subsets_of(tree: Structure) -> Array:
    """Return the sets as an array, even for a tree that tests none."""
    return np.full(tree.n_nodes, None) if tree.subsets is None else tree.subsets


def _translate(draft: _BranchDraft, branch: Structure, schema: Schema) -> None:
    """Give a branch's tests a schema's features, whose values may stand in another order."""
    for at in np.flatnonzero(branch.kind != NONE).tolist():
        old = branch.schema.features[branch.feature[at]]
        # Encoding any test finds the feature by name, or raises the usual error.
        index = encode_test(SplitTest(old.name, threshold=0), schema).feature
        draft.feature[at] = index
        new = schema.features[index]
        if new.values == old.values:
            continue
        if new.values is None or old.values is None or branch.kind[at] == PER_VALUE:
            raise DataError(
                f"the feature {old.name!r} has other values in the branch than in the tree; "
                "grow the branch from tree.rows_at(node, train)"
            )
        # A value that the branch never saw has the position −1, and goes as unknown values do.
        old_goes_first = np.append(first_branch_values(branch, at), branch.unknown[at] == 0)
        new_goes_first = old_goes_first[positions_in(old.values, new.values)]
        draft.subsets[at] = tuple(np.flatnonzero(new_goes_first).tolist())
        draft.kind[at] = SET
        draft.threshold[at] = np.nan


def _count_and_splice(tree: T, at: int, branch: T, train: Dataset) -> T:
    """Count a branch from the rows that reach a node, and put it in that node's place."""
    rows = rows_at(tree, at, train)
    has_gaps = np.asarray(np.isnan(rows.X).any(axis=0))
    tested = branch.feature[~branch.is_leaf]
    origin = Origin(saw_unknowns=bool(has_gaps[tested].any()), gappy=np.flatnonzero(has_gaps))
    return _splice(tree, at, counted(branch, rows, tree.values[at]), origin)


def _splice(tree: T, at: int, branch: T, branch_origin: Origin) -> T:
    """Return the tree with a counted branch of the same schema in a node's place."""
    stop = int(tree.end[at])

    def join(outer: Array, inner: Array) -> Array:
        return np.concatenate([outer[:at], inner, outer[stop:]])

    def join_records(outer: Array | None, inner: Array | None) -> Array | None:
        return None if outer is None or inner is None else join(outer, inner)

    growth = branch.n_nodes - (stop - at)
    # The ends move for the node's ancestors, and for all the nodes after it.
    shifted_end = np.where(tree.end > at, tree.end + growth, tree.end)
    has_sets = (tree.kind == SET).any() or (branch.kind == SET).any()
    origin = evolve(
        tree.origin,
        saw_unknowns=tree.origin.saw_unknowns or branch_origin.saw_unknowns,
        gappy=branch_origin.gappy if at == 0 else tree.origin.gappy,
    )
    return evolve(
        tree,
        ids=join(tree.ids, branch.ids),
        end=join(shifted_end, branch.end + at),
        kind=join(tree.kind, branch.kind),
        feature=join(tree.feature, branch.feature),
        threshold=join(tree.threshold, branch.threshold),
        unknown=join(tree.unknown, branch.unknown),
        counts=join(tree.counts, branch.counts),
        subsets=join(_subsets_of(tree), _subsets_of(branch)) if has_sets else None,
        recorded=Recorded(
            join_records(tree.recorded.values, branch.recorded.values),
            join_records(tree.recorded.impurity, branch.recorded.impurity),
            join_records(tree.recorded.rows, branch.recorded.rows),
        ),
        origin=origin,
    )
