"""The immutable sum of trees."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

import numpy as np
from attrs import Factory, cmp_using, evolve, field, frozen
from attrs.converters import optional
from numpy.typing import ArrayLike

from treesearch.core.errors import DataError, MethodError
from treesearch.core.values import Array, Floats, Ints, PickledByFields, read_only, read_only_floats
from treesearch.data.dataset import Data, Dataset, conform, is_pair
from treesearch.data.frames import TableLike
from treesearch.data.labels import Label, label_array, text_of
from treesearch.data.schema import Feature, Schema
from treesearch.ensemble import links, packing, saving
from treesearch.ensemble.rows import numbers_in_arrays, rows_for, tidied
from treesearch.ensemble.source import Source
from treesearch.io.files import PathLike, write_files
from treesearch.metrics.decisions import (
    ClassWeight,
    Decision,
    check_classes,
    decision_from,
    labels_of,
)
from treesearch.tree.narrowing import is_sparse, narrowed
from treesearch.tree.split_tests import NONE, SPREAD
from treesearch.tree.tree import Tree, check_tree


def _outputs(given: Iterable[int | None]) -> tuple[int | None, ...]:
    return tuple(int(output) if isinstance(output, np.integer) else output for output in given)


def _range(ends: Iterable[float]) -> tuple[float, float]:
    low, high = ends
    return float(low), float(high)


@frozen(repr=False, kw_only=True, slots=False)
class TreeEnsemble(PickledByFields):
    """A base score, trees that add to it, and a link. Get one from `from_model` or `load`.

    Attributes:
        schema: The features and classes.
        trees: Binary trees that send a missing value down one branch. Their ``values`` are what
            they add: one number at each node, or one for each output. A forest's are divided by
            its number of trees, so that their sum is its mean.
        outputs: For each tree, the output that it adds to, or None if it adds to all.
        base: Each output's score before any tree.
        link: What turns scores into probabilities or numbers: "identity", "logistic", "softmax",
            "one-versus-all", "step", "exp", "square" or "softplus".
        float32: Whether values are cast to float32 before they are compared.
        missing: Numbers from the first of these to the second are unknown, as NaN is; or None.
        decision: What sets the labels, or None for the likeliest class.
        source: The ``library``, ``estimator`` and ``objective`` that it came from, or None.
    """

    schema: Schema
    trees: tuple[Tree, ...] = field(default=(), converter=tuple[Tree, ...])
    outputs: tuple[int | None, ...] = field(
        default=Factory(lambda self: (None,) * len(self.trees), takes_self=True),
        converter=_outputs,
    )
    base: Floats = field(converter=read_only_floats, eq=cmp_using(np.array_equal), hash=False)
    link: str = "identity"
    float32: bool = False
    missing: tuple[float, float] | None = field(default=None, converter=optional(_range))
    decision: Decision | None = None
    source: Source | None = None

    def __attrs_post_init__(self) -> None:
        classes = self.schema.classes
        width = links.outputs_under(self.link, None if classes is None else len(classes))
        if self.base.shape != (width,) or not np.isfinite(self.base).all():
            raise DataError(f"the base must be {width} finite scores, one for each output")
        if len(self.outputs) != len(self.trees):
            raise DataError("outputs must have one entry for each tree")
        if self.missing is not None and not -np.inf < self.missing[0] <= self.missing[1] < np.inf:
            raise DataError("missing must be two finite numbers, the lower first")
        if self.decision is not None:
            check_classes(self.decision.costs, len(classes or ()))
        for tree, output in zip(self.trees, self.outputs, strict=True):
            self._check_member(tree, output)
        if self.source is not None and self.source.labels:
            for feature, labels in zip(self.schema.features, self.source.labels, strict=True):
                if labels is not None and tuple(map(text_of, labels)) != feature.values:
                    raise DataError(f"the source's labels are not the values of {feature.name!r}")

    def _check_member(self, tree: Tree, output: int | None) -> None:
        check_tree(tree)
        if tree.schema.features != self.schema.features or tree.float32 != self.float32:
            raise DataError("each tree must have the ensemble's features, and its float32")
        width = len(self.base)
        # Every split has two children or more. So a tree of n tests has 2n + 1 nodes only if each
        # split has a test and exactly two children.
        n_tests = np.count_nonzero(tree.kind != NONE)
        if tree.n_nodes != 2 * n_tests + 1 or np.count_nonzero(tree.unknown != SPREAD) != n_tests:
            raise DataError("each test must have two branches, and send missing values down one")
        if output is not None and (type(output) is not int or not 0 <= output < width):
            raise DataError(f"a tree's output must be below {width}, or None; got {output!r}")
        wanted = width if output is None else 1
        if tree.values.shape[1] != wanted or not np.isfinite(tree.values).all():
            raise DataError(f"a tree must have {wanted} finite values at each node")

    @property
    def n_nodes(self) -> int:
        """The number of nodes in all the trees."""
        return sum(tree.n_nodes for tree in self.trees)

    @cached_property
    def importances(self) -> Floats:
        """Each feature's share of the weighted variance of scores that the splits make."""
        total = np.zeros(len(self.schema.features))
        for tree in self.trees:
            parents = tree.parent[1:]
            squared_steps = ((tree.values[1:] - tree.values[parents]) ** 2).sum(axis=1)
            total += np.bincount(tree.feature[parents], tree.n[1:] * squared_steps, len(total))
        return read_only(total / (total.sum() or 1.0))

    def scores(self, X: TableLike | Data) -> Floats:
        """Rows × outputs before the link, for the table or array ``X``."""
        if is_sparse(X) and not self.schema.nominal.any():
            # A sparse table may be very wide, so only the columns that are tested are made dense.
            schema, trees, X = narrowed(self.schema, self.trees, X)
            packed = packing.pack(schema, trees, self.outputs, self.base, self.missing)
            return packing.scores_of(packed, rows_for(schema, self.source, {}, X))
        rows = rows_for(self.schema, self.source, self._by_value, X, self._tested)
        return packing.scores_of(self._packed, rows)

    def predict(self, X: TableLike | Data) -> Array:
        """The class, the first of equals, or the number for each row of ``X``."""
        return predictions_from(self, self.scores(X))

    def predict_proba(self, X: TableLike | Data) -> Floats:
        """Rows × classes, for the table or array ``X``."""
        return shares_from(self, self.scores(X))

    def decide(
        self,
        *,
        costs: ArrayLike | None = None,
        class_weight: ClassWeight | None = None,
        threshold: float | None = None,
        positive: Label | None = None,
    ) -> TreeEnsemble:
        """The ensemble with other labels and the same probabilities.

        Give one setting, or none for the likeliest class again.

        Args:
            costs: ``costs[true][given]``, in the order of the classes.
            class_weight: A weight for each class by its label.
            threshold: For two classes, the least probability at which ``positive`` is given.
            positive: By default the last class.
        """
        if isinstance(class_weight, str):
            raise MethodError("an ensemble keeps no class counts; give class_weight as a dict")
        classes = self.schema.classes
        decision = decision_from(
            classes,
            np.ones(len(classes or ())),
            costs=costs,
            class_weight=class_weight,
            threshold=threshold,
            positive=positive,
        )
        return evolve(self, decision=decision)

    def save(self, path: PathLike) -> None:
        """Write the ensemble to ``path`` as flat JSON, atomically. `load` reads it."""
        write_files({path: saving.to_json(self)})

    def __repr__(self) -> str:
        return f"TreeEnsemble({len(self.trees)} trees, {self.n_nodes} nodes, {self.link} link)"

    @cached_property
    def _packed(self) -> packing.Packed:
        return packing.pack(self.schema, self.trees, self.outputs, self.base, self.missing)

    @cached_property
    def _tested(self) -> Ints:
        """The features that some tree tests. Encoding the others could take most of the time."""
        return read_only(self._packed.columns["feature"])

    @cached_property
    def _by_value(self) -> dict[int, Floats]:
        return numbers_in_arrays(self.schema, self.source)


def encode_rows(ensemble: TreeEnsemble, table: object) -> Floats:
    """A table as the ensemble's trees see it: value positions, and NaN for all that is unknown."""
    rows = rows_for(ensemble.schema, ensemble.source, ensemble._by_value, table)
    return read_only(tidied(ensemble.schema, ensemble.missing, rows))


def rows_for_ensemble(ensemble: TreeEnsemble, data: Data) -> Dataset:
    """Rows as the ensemble's trees see them. Classes that it lacks follow its own."""
    if isinstance(data, Dataset) or not is_pair(data):
        rows = conform(ensemble.schema, data)
        X = tidied(ensemble.schema, ensemble.missing, rows.X)
    else:
        X = encode_rows(ensemble, data[0])
        # `conform` reads the targets and weights, and may drop rows. So it is given the rows'
        # numbers as its one feature, which then tells which rows of X to keep.
        numbered = evolve(ensemble.schema, features=[Feature("x0")])
        row_numbers = np.arange(len(X))[:, None]
        rows = conform(numbered, (row_numbers, *data[1:]))  # type: ignore[arg-type]
        kept = rows.X[:, 0].astype(np.int64)
        X = X[kept]
    if ensemble.float32:
        with np.errstate(over="ignore"):
            X = X.astype(np.float32).astype(np.float64)
    return evolve(rows, X=X, schema=evolve(ensemble.schema, classes=rows.schema.classes))


def scores_for(ensemble: TreeEnsemble, X: Array) -> Floats:
    """Rows × outputs, for encoded rows."""
    return packing.scores_of(ensemble._packed, _checked(ensemble, X))


def leaves_for(ensemble: TreeEnsemble, X: Array) -> Array:
    """Rows × trees: the position in each tree of each encoded row's leaf."""
    return packing.leaves_of(ensemble._packed, _checked(ensemble, X))


def _checked(ensemble: TreeEnsemble, X: Array) -> Array:
    if X.shape[1:] != (len(ensemble.schema.features),):
        raise DataError(f"encoded rows must have a column for each feature; got shape {X.shape}")
    return X


def shares_from(ensemble: TreeEnsemble, scores: Floats) -> Floats:
    """Rows × classes of probabilities, from scores."""
    if ensemble.schema.is_regression:
        raise MethodError("a regression model has no class probabilities; ask for its predictions")
    return links.apply_link(ensemble.link, scores, classes=True)


def predictions_from(ensemble: TreeEnsemble, scores: Floats) -> Array:
    """Each row's label or number, from scores."""
    classes = ensemble.schema.classes
    link = ensemble.link
    if classes is None:
        return links.apply_link(link, scores, classes=False)[:, 0]
    if ensemble.decision is not None:
        chosen = ensemble.decision(shares_from(ensemble, scores))
    elif link in links.TWO_CLASS:
        chosen = (scores[:, 0] > 0).astype(np.int64)
    else:  # Every link keeps the order of the scores.
        chosen = labels_of(scores, None)
    return label_array(classes).take(chosen)
