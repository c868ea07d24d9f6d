"""scikit-learn's CART as a grower, and the reading of its fitted trees."""

import math
from collections.abc import Mapping
from functools import cache
from numbers import Real
from typing import Any

import numpy as np
from attrs import evolve, frozen
from numpy.typing import ArrayLike

from treesearch.core.errors import DataError, MethodError, suggestion
from treesearch.core.jit import kernel
from treesearch.core.values import Array, Floats, Ints, read_only
from treesearch.data.dataset import Data, Dataset, as_dataset
from treesearch.data.encoding import Task
from treesearch.data.schema import Schema
from treesearch.growing.scales import enlargement, large_offset
from treesearch.growing.sklearn_categories import left_categories, splits_categories
from treesearch.growing.value_order import Pools, ordered
from treesearch.metrics.decisions import ClassWeight, class_factors
from treesearch.tree.records import Origin, Recorded
from treesearch.tree.split_tests import SET, SPREAD, kinds_of
from treesearch.tree.tree import Tree

KNOWN_FIELDS = frozenset(
    {"left_child", "right_child", "feature", "threshold", "missing_go_to_left"}
    | {"impurity", "n_node_samples", "weighted_n_node_samples", "left_cat_bitset"}
)
_FOR_CLASSES = ("gini", "entropy", "log_loss")
_ABOUT_COLUMNS = frozenset({"monotonic_cst", "categorical_features", "max_features"})


def _hashable_setting(value: object) -> object:
    """A setting in a form that hashes and saves as JSON. A mapping becomes pairs."""
    if isinstance(value, Mapping):
        value = list(value.items())
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return tuple(map(_hashable_setting, value))
    if isinstance(value, np.random.RandomState):
        return None  # Its state cannot be kept; the default seed serves.
    if value is not None and not isinstance(value, str | int | float):
        raise MethodError(f"a setting of CART must be a number, text, list or dict; got {value!r}")
    return value


@frozen(init=False, repr=False)
class Cart:
    """Grows scikit-learn's binary trees, for classes or numbers. Call it on data.

    It takes the settings of ``DecisionTreeClassifier`` or ``DecisionTreeRegressor``, and is
    seeded with 0 unless ``random_state`` is given. A nominal feature's values are ordered by
    their mean target, or share of the commonest class, and cut like numbers. Ordered values keep
    their order. Of more than 32 values, those too rare to show an effect stay together.
    """

    settings: tuple[tuple[str, object], ...]

    def __init__(self, **settings: object) -> None:
        pairs = [(name, _hashable_setting(settings[name])) for name in sorted(settings)]
        self.__attrs_init__(tuple(pairs))

    def __repr__(self) -> str:
        return f"Cart({', '.join(f'{name}={value!r}' for name, value in self.settings)})"

    @property
    def min_leaf(self) -> object:
        """Its ``min_samples_leaf``, or None if that was not given."""
        return dict(self.settings).get("min_samples_leaf")

    @property
    def max_depth(self) -> object:
        """Its ``max_depth``, or None."""
        return dict(self.settings).get("max_depth")

    @property
    def any_columns(self) -> bool:
        """Whether none of its settings depends on the columns' positions or on their number."""
        return _ABOUT_COLUMNS.isdisjoint(dict(self.settings))

    def __call__(self, data: Data) -> Tree:
        settings = dict(self.settings)
        task: Task | None = None
        if criterion := settings.get("criterion"):
            task = "classification" if criterion in _FOR_CLASSES else "regression"
        data, pools = ordered(as_dataset(data, task))
        model = stock_estimator(data.schema, settings)
        if model.random_state is None:
            model.random_state = 0
        if not data.schema.is_regression and isinstance(model.class_weight, dict):
            # The user's keys are labels, and the model is fitted to class positions.
            factors = class_weights_for(model.class_weight, data)
            model.class_weight = {code: factors[code] for code in np.unique(data.y)}
        return evolve(_fit_rescaled(model, data, pools), grower=self)


def class_weights_for(class_weight: ClassWeight, data: Dataset) -> Floats:
    """What scikit-learn's ``class_weight`` multiplies each of the data's classes by."""
    classes = data.schema.classes or ()
    return class_factors(class_weight, classes, np.bincount(data.y, data.weights, len(classes)))


def stock_estimator(schema: Schema, settings: Mapping[str, object]) -> Any:
    """An unfitted scikit-learn tree of the kind that the schema and settings call for."""
    from sklearn import tree

    if settings.get("splitter") == "random":
        model = tree.ExtraTreeRegressor() if schema.is_regression else tree.ExtraTreeClassifier()
    elif schema.is_regression:
        model = tree.DecisionTreeRegressor()
    else:
        model = tree.DecisionTreeClassifier()
    for name, value in settings.items():
        if name not in model.get_params():
            raise MethodError(
                f"CART has no setting {name!r}; {suggestion(name, model.get_params())}"
            )
        if name == "class_weight" and isinstance(value, tuple):  # `Cart` holds a dict as pairs.
            if not all(isinstance(pair, tuple) for pair in value):
                raise MethodError(f'class_weight must be a dict or "balanced"; got {value!r}')
            value = dict(value)
        setattr(model, name, value)
    return model


def _fit_rescaled(model: Any, data: Dataset, pools: Pools) -> Tree:
    """Fit scikit-learn's tree to rescaled numbers, and return it in the data's own units.

    scikit-learn takes numbers within 1e-7 for equal, and loses the variance of a target that is
    far from zero.
    """
    X, feature_factors = _rescaled_features(data, pools)
    y = data.y
    offset = 0.0
    factor = impurity_factor = 1.0
    if data.schema.is_regression:
        if model.criterion != "poisson":  # It is the one criterion that a shift changes.
            offset = large_offset(data.y)
        factor = enlargement(data.y)
        y = (data.y - offset) * factor
        is_linear = model.criterion in ("absolute_error", "poisson")
        impurity_factor = factor if is_linear else factor * factor
    if impurity_factor != 1:  # Settings that are in units of impurity must be rescaled too.
        for name, value in model.get_params().items():
            if name in ("min_impurity_decrease", "ccp_alpha") and isinstance(value, Real):
                setattr(model, name, float(value) * impurity_factor)
    try:
        with np.errstate(invalid="ignore"):
            model.fit(X, y, sample_weight=data.weights)
    except ValueError as error:
        raise DataError(f"CART cannot grow this tree: {' '.join(str(error).split())}") from None

    tree = read_nodes(model, data.schema, None if data.schema.is_regression else model.classes_)
    threshold = tree.threshold / feature_factors[tree.feature]
    # A pool was fitted as its first value, so a cut that is meant to follow it may lie inside it.
    for index, (first, last) in pools.items():
        is_inside_pool = (tree.feature == index) & (first <= threshold) & (threshold < last)
        threshold[is_inside_pool] = last + 0.5
    recorded = tree.recorded
    if recorded.values is not None:
        values = recorded.values / factor + offset
        recorded = Recorded(values, tree.impurity / impurity_factor, recorded.rows)
    origin = evolve(tree.origin, gappy=np.flatnonzero(np.isnan(X).any(axis=0)))
    return evolve(tree, threshold=threshold, recorded=recorded, origin=origin)


def _rescaled_features(data: Dataset, pools: Pools) -> tuple[Array, Floats]:
    """Return X as float32, with each pool as one value; and what each column was multiplied by."""
    with np.errstate(over="ignore"):
        X = data.X.astype(np.float32)
    factors = np.array([enlargement(column) for column in X.T])
    for index in np.flatnonzero(factors != 1).tolist():
        X[:, index] = X[:, index].astype(np.float64) * factors[index]
    for index, (first, last) in pools.items():
        in_pool = (X[:, index] > first) & (X[:, index] <= last)
        X[in_pool, index] = first
    return X, factors


@cache
def plain_nodes() -> Array:
    """A numeric split and its two leaves, as the installed scikit-learn lays them out."""
    from sklearn.tree import DecisionTreeRegressor

    nodes: Array = DecisionTreeRegressor().fit([[0], [1]], [0, 1]).tree_.__getstate__()["nodes"]
    return read_only(nodes.copy())


def read_nodes(
    model: Any, schema: Schema, classes: Ints | None, features: ArrayLike | None = None
) -> Tree:
    """A copy of a fitted scikit-learn tree, in preorder and under its own node ids.

    ``classes`` and ``features`` give the schema's position for each of the model's own.
    """
    state = model.tree_.__getstate__()
    raw = state["nodes"]
    order, end = _preorder(read_only(raw["left_child"]), read_only(raw["right_child"]))
    if not len(order):
        raise DataError("the model's child indices do not make a tree; fit it again")
    nodes = raw[order]
    values = state["values"][order, 0]
    split = nodes["left_child"] >= 0
    is_set = splits_categories(nodes)
    # A field that a later scikit-learn adds is harmless while it holds what a plain split has.
    for name in sorted(set(nodes.dtype.names) - KNOWN_FIELDS):
        if (nodes[name][split & ~is_set] != plain_nodes()[name][0]).any():
            raise DataError(
                f"the model has a kind of split that treesearch does not know ({name}); "
                "fit it with numeric splits only"
            )
    column = np.arange(len(schema.features)) if features is None else np.asarray(features)
    if not np.isin(nodes["feature"][split], np.arange(len(column))).all():
        raise DataError("the model tests a feature that it does not have; fit it again")
    weight = nodes["weighted_n_node_samples"].astype(np.float64)
    # Boosting's weights sum to 1, but methods count cases.
    if math.isclose(weight[0], 1.0, rel_tol=1e-6):
        weight = weight * (nodes["n_node_samples"][0] / weight[0])
    feature = np.where(split, column[np.where(split, nodes["feature"], 0)], -1)
    threshold = np.where(split & ~is_set, nodes["threshold"], np.nan)
    impurity = np.maximum(nodes["impurity"], 0.0)
    return Tree(
        schema=schema,
        ids=order,
        end=end,
        kind=np.where(is_set, SET, kinds_of(feature, threshold)),
        feature=feature,
        threshold=threshold,
        subsets=left_categories(nodes, feature, schema) if is_set.any() else None,
        unknown=np.where(split, nodes["missing_go_to_left"] == 0, SPREAD),
        counts=weight[:, None] if classes is None else _counts(values, weight, classes, schema),
        recorded=Recorded(values if classes is None else None, impurity, nodes["n_node_samples"]),
        float32=True,
        origin=Origin(str(model.criterion), _shows_unknowns(nodes, split, end)),
    )


def _shows_unknowns(nodes: Array, is_split: Array, end: Ints) -> bool:
    """Say whether the training rows seem to have had missing values.

    scikit-learn keeps no record of that, but without any it sends NaN to the larger child.
    """
    splits = np.flatnonzero(is_split)
    left = splits + 1
    right = end[left]
    left_is_larger = nodes["n_node_samples"][left] > nodes["n_node_samples"][right]
    missing_goes_left = nodes["missing_go_to_left"][splits] != 0
    return bool((left_is_larger != missing_goes_left).any())


def _counts(shares: Array, weight: Array, classes: Ints, schema: Schema) -> Array:
    """Return counts of the schema's classes. One within rounding of a whole number becomes that."""
    products = shares * weight[:, None]
    whole = np.round(products)
    counts = np.zeros((len(products), len(schema.classes or ())))
    counts[:, classes] = np.where(np.abs(products - whole) <= 1e-14 * products, whole, products)
    return counts


@kernel
def _preorder(left: Ints, right: Ints) -> tuple[Ints, Ints]:
    """The nodes within reach of the root, and their branch ends; none if they are no tree."""
    n = len(left)
    order = np.empty(n, np.int64)
    place = np.full(n, -1, np.int64)
    todo = [0]
    count = 0
    while todo:
        node = todo.pop()
        if not 0 <= node < n or place[node] >= 0:
            return order[:0], order[:0]
        order[count] = node
        place[node] = count
        count += 1
        if left[node] >= 0:
            todo.append(right[node])
            todo.append(left[node])
    end = np.empty(count, np.int64)
    for at in range(count - 1, -1, -1):
        node = order[at]
        # A branch ends where that of its right child does.
        end[at] = end[place[right[node]]] if left[node] >= 0 else at + 1
    return order[:count], end
