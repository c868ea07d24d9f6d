"""The constraints on which tests a model has, and on how large its leaves are."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import ClassVar

import numpy as np
from attrs import field, frozen

from treesearch.constraints.features import (
    Column,
    class_named,
    feature_named,
    tested_features,
    trees_of,
    warn_if_positive_is_common,
)
from treesearch.constraints.splits import (
    SLACK,
    counts_on,
    has_blocked_test,
    match_top,
    total_weight,
)
from treesearch.core.errors import DataError, MethodError, check_number, check_whole, validator
from treesearch.core.values import Floats
from treesearch.data.dataset import Dataset
from treesearch.data.labels import Label
from treesearch.data.schema import Schema
from treesearch.ensemble.ensemble import TreeEnsemble
from treesearch.growing.split_limits import Rounding, SplitLimits
from treesearch.tree.prediction import leaves_for
from treesearch.tree.split_tests import SPREAD, SplitTest, encode_test
from treesearch.tree.tree import Tree

_at_least_zero = validator(check_number, 0, optional=True)


def _settings(name: str, **settings: object) -> str:
    """A constraint's text, with only the settings that were given."""
    given = (f"{key}={value!r}" for key, value in settings.items() if value not in (None, {}))
    return f"{name}({', '.join(given)})"


@frozen(repr=False)
class LeafSize:
    """Every leaf must have enough of the training rows. A row counts as its weight.

    Attributes:
        rows: The fewest rows.
        share: The least share of all the rows, such as 0.03.
        events: The fewest rows of the positive class.
        positive: That class. Of two classes, it is the last by default.
    """

    rows: float | None = field(default=None, validator=_at_least_zero)
    share: float | None = field(
        default=None, kw_only=True, validator=validator(check_number, 0, 1, optional=True)
    )
    events: float | None = field(default=None, kw_only=True, validator=_at_least_zero)
    positive: Label | None = field(default=None, kw_only=True)
    any_columns: ClassVar[bool] = True

    def __attrs_post_init__(self) -> None:
        if self.rows is None and self.share is None and self.events is None:
            raise MethodError("LeafSize needs rows=, share= or events=")

    def split_limits(self, schema: Schema, total_weight: float) -> SplitLimits:
        """The least sizes, for a table of this ``schema`` and ``total_weight``."""
        min_rows = max(self.rows or 0.0, (self.share or 0.0) * total_weight)
        if self.events is None:
            return SplitLimits(min_rows=min_rows)
        if schema.is_regression:
            raise DataError(f"{self!r} counts a class, but the target is a number; give rows=")
        event_class = class_named(schema, self.positive, self)
        return SplitLimits(min_rows=min_rows, min_events=self.events, event_class=event_class)

    def violations(self, model: Tree | TreeEnsemble, rows: Dataset | None) -> Iterator[str]:
        """A sentence for each leaf of the ``model`` that has too few of the ``rows``."""
        if isinstance(model, TreeEnsemble) and rows is None and self.events is not None:
            raise DataError(f"an ensemble keeps no class counts, so {self!r} needs the rows")
        if self.events is not None:
            warn_if_positive_is_common(rows, self.positive, self)
        for number, tree in enumerate(trees_of(model)):
            limits = self.split_limits(model.schema, total_weight(tree, rows))
            of_tree = f" of tree {number}" if isinstance(model, TreeEnsemble) else ""
            n_rows, n_events = _least_counts(tree, rows, limits.event_class)
            for counted, least, what in (
                (n_rows, limits.min_rows, "rows"),
                (n_events, limits.min_events, "events"),
            ):
                for at in np.flatnonzero(tree.is_leaf & (counted < least * SLACK)):
                    yield (
                        f"The leaf {tree.ids[at]}{of_tree} has {counted[at]:,.6g} {what}, "
                        f"fewer than {least:,.6g}."
                    )

    def __repr__(self) -> str:
        sizes = {"rows": self.rows, "share": self.share, "events": self.events}
        return _settings("LeafSize", **sizes, positive=self.positive)


def _least_counts(tree: Tree, rows: Dataset | None, event_class: int) -> tuple[Floats, Floats]:
    """Each leaf's rows and events, by whichever way of counting gives fewer.

    A row with a missing value may be shared among leaves, but `Tree.apply` gives it to one.
    """
    counts = counts_on(tree, rows)
    n_rows, n_events = counts.sum(axis=1), counts[:, event_class]
    spreading = tree.feature[~tree.is_leaf & (tree.unknown == SPREAD)]
    if rows is None or not np.isnan(rows.X[:, np.unique(spreading)]).any():
        return n_rows, n_events
    leaves = leaves_for(tree, rows.X)
    whole_rows = np.bincount(leaves, rows.weights, tree.n_nodes)
    whole_events = np.bincount(leaves, rows.weights * (rows.y == event_class), tree.n_nodes)
    return np.minimum(n_rows, whole_rows), np.minimum(n_events, whole_events)


@frozen(init=False, repr=False)
class Without:
    """The model may not test these features.

    Attributes:
        features: Their names, or their positions.
    """

    features: tuple[Column, ...]
    any_columns: ClassVar[bool] = False

    def __init__(self, *features: Column | Iterable[Column]) -> None:
        groups = ([each] if isinstance(each, str | int) else each for each in features)
        self.__attrs_init__(tuple(column for group in groups for column in group))

    def split_limits(self, schema: Schema, total_weight: float) -> SplitLimits:
        """The features' names in a ``schema``. The ``total_weight`` does not matter."""
        names = (feature_named(schema, column, self).name for column in self.features)
        return SplitLimits(without=frozenset(names))

    def violations(self, model: Tree | TreeEnsemble, rows: Dataset | None) -> Iterator[str]:
        """A sentence for each of the features that the ``model`` tests. It needs no ``rows``."""
        banned = self.split_limits(model.schema, 0.0).without
        for name in tested_features(model):
            if name in banned:
                yield f"The feature {name!r} is tested, though it is to be left out."

    def __repr__(self) -> str:
        return f"Without({', '.join(map(repr, self.features))})"


@frozen(repr=False)
class MaxFeatures:
    """The model may test only so many different features. The search chooses which.

    Attributes:
        count: The most features.
    """

    count: int = field(validator=validator(check_whole, 0))
    any_columns: ClassVar[bool] = True

    def split_limits(self, schema: Schema, total_weight: float) -> SplitLimits:
        """The count, whatever the ``schema`` and the ``total_weight``."""
        return SplitLimits(max_features=self.count)

    def violations(self, model: Tree | TreeEnsemble, rows: Dataset | None) -> Iterator[str]:
        """A sentence if the ``model`` tests too many features. It needs no ``rows``."""
        n_tested = len(tested_features(model))
        if n_tested > self.count:
            yield f"The number of features tested is {n_tested}, more than {self.count}."

    def __repr__(self) -> str:
        return f"MaxFeatures({self.count})"


def _as_steps(given: Mapping[Column, float]) -> tuple[tuple[Column, float], ...]:
    for column, step in dict(given).items():
        check_number(f"the step of {column!r}", step, 0, strict=True)
    return tuple(dict(given).items())


def _as_cuts(
    given: Mapping[Column, Iterable[float]],
) -> tuple[tuple[Column, tuple[float, ...]], ...]:
    listed = []
    for column, cuts in dict(given).items():
        numbers = tuple(cuts) if isinstance(cuts, Iterable) else (cuts,)
        if not numbers:
            raise MethodError(f"{column!r} has no cuts; give some, or use Without({column!r})")
        for cut in numbers:
            check_number(f"each cut of {column!r}", cut, -np.inf)
        listed.append((column, tuple(sorted(numbers))))
    return tuple(listed)


@frozen(repr=False)
class RoundCuts:
    """Thresholds must be round numbers. The search chooses among those.

    Attributes:
        digits: The most significant digits, for every numeric feature that is not a date and has
            no step or cuts of its own.
        step: By feature, a number that its thresholds are multiples of: ``{"income": 500}``.
        cuts: By feature, the only thresholds that it may have: ``{"age": [25, 35, 50]}``.
    """

    digits: int | None = field(default=None, validator=validator(check_whole, 1, optional=True))
    step: tuple[tuple[Column, float], ...] = field(default={}, kw_only=True, converter=_as_steps)
    cuts: tuple[tuple[Column, tuple[float, ...]], ...] = field(
        default={}, kw_only=True, converter=_as_cuts
    )

    def __attrs_post_init__(self) -> None:
        if self.digits is None and not self.step and not self.cuts:
            raise MethodError("RoundCuts needs digits=, step= or cuts=")
        for column in dict(self.step).keys() & dict(self.cuts).keys():
            raise MethodError(f"RoundCuts has both a step and cuts for {column!r}; give one")

    @property
    def any_columns(self) -> bool:
        """Whether it names no feature."""
        return not self.step and not self.cuts

    def split_limits(self, schema: Schema, total_weight: float) -> SplitLimits:
        """How to round each feature of a ``schema``. The ``total_weight`` does not matter."""
        rounding: dict[str, Rounding] = {}
        if self.digits is not None:
            numeric = (each for each in schema.features if each.values is None and not each.date)
            to_digits = partial(_to_digits, digits=self.digits)
            rounding = {feature.name: to_digits for feature in numeric}
        for column, step in self.step:
            rounding[self._numeric(schema, column)] = partial(_to_multiples, step=step)
        for column, cuts in self.cuts:
            rounding[self._numeric(schema, column)] = partial(
                _to_nearest, cuts=np.array(cuts, float)
            )
        return SplitLimits(rounding=rounding)

    def _numeric(self, schema: Schema, column: Column) -> str:
        """The name of a feature that this constraint names, which must be numeric."""
        feature = feature_named(schema, column, self)
        if feature.values is not None:
            raise DataError(f"{self!r} names {column!r}, which has categories and no thresholds")
        return feature.name

    def violations(self, model: Tree | TreeEnsemble, rows: Dataset | None) -> Iterator[str]:
        """A sentence for each unround threshold of the ``model``. It needs no ``rows``."""
        limits = self.split_limits(model.schema, 0.0)
        unround = (
            (model.schema.names[tree.feature[at]], float(tree.threshold[at]))
            for tree in trees_of(model)
            for at in np.flatnonzero(has_blocked_test(tree, limits))
        )
        for name, threshold in dict.fromkeys(unround):
            yield f"The threshold {threshold!r} of {name!r} is not one of the round cuts."

    def __repr__(self) -> str:
        return _settings(
            "RoundCuts", digits=self.digits, step=dict(self.step), cuts=dict(self.cuts)
        )


def _to_digits(thresholds: Floats, digits: int) -> Floats:
    """The thresholds, rounded to so many significant digits.

    Rounding goes by way of text, which gives the very number that a person would type.
    """
    return np.array([float(f"{threshold:.{digits}g}") for threshold in thresholds.tolist()])


def _to_multiples(thresholds: Floats, step: float) -> Floats:
    multiples = np.round(thresholds / step) * step + 0.0  # Adding 0.0 turns −0.0 into 0.0.
    return _to_digits(multiples, 14)  # So three steps of 0.1 are 0.3, not 0.30000000000000004.


def _to_nearest(thresholds: Floats, cuts: Floats) -> Floats:
    midpoints = cuts[:-1] / 2 + cuts[1:] / 2
    return cuts[np.searchsorted(midpoints, thresholds)]


def _check_top(name: str, top: object) -> None:
    if not isinstance(top, str | SplitTest | Tree):
        raise MethodError(f"Pinned takes a feature's name, a SplitTest or a Tree; got {top!r}")


@frozen(repr=False)
class Pinned:
    """The tree must begin with a given split, or several. The search finishes it below them.

    Attributes:
        top: A feature's name, whose best cut is learned; a whole `SplitTest`; or a `Tree`, all of
            whose splits are kept.
    """

    top: str | SplitTest | Tree = field(validator=validator(_check_top))
    any_columns: ClassVar[bool] = False

    def violations(self, model: Tree | TreeEnsemble, rows: Dataset | None) -> Iterator[str]:
        """A sentence if the ``model`` does not begin with the top. It needs no ``rows``."""
        for test in self._tests():
            feature_named(model.schema, test if isinstance(test, str) else test.feature, self)
            if isinstance(test, SplitTest):
                encode_test(test, model.schema)  # This refuses a test that cannot be made.
        for number, tree in enumerate(trees_of(model)):
            if match_top(tree, self.top) is None:
                which = f"Tree {number}" if isinstance(model, TreeEnsemble) else "The tree"
                yield f"{which} does not begin as {self!r} says."

    def _tests(self) -> list[str | SplitTest]:
        if not isinstance(self.top, Tree):
            return [self.top]
        return [test for test in map(self.top.test_at, range(self.top.n_nodes)) if test is not None]

    def __repr__(self) -> str:
        return f"Pinned({self.top!r})"
