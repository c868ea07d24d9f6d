"""What a method may draw on: the start, the rows and the goal."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from functools import cached_property
from typing import Literal, Protocol

import numpy as np
from attrs import Factory, evolve, field, frozen

from treesearch.core.declarations import declared, declared_words
from treesearch.core.errors import DataError, MethodError, check_choice, name_of
from treesearch.core.values import fields_may_be_added
from treesearch.data.dataset import Data, Dataset, conform
from treesearch.data.sampling import CrossValidation
from treesearch.fitting.goal import Goal, metric_for
from treesearch.growing.cart import Cart
from treesearch.interop.adapter import Answers
from treesearch.metrics.metric import Metric, metric
from treesearch.tree.naming import named_after
from treesearch.tree.tree import Grower, Tree

NEEDS = ("train", "holdout", "folds", "evidence")
_METHODS_THAT_SEE_COLUMNS = (
    *("sites", "apply", "choose", "__call__"),
    *("violations", "split_limits", "allows_splits", "adjusted"),
)


class PartDeclarations(Protocol):
    """What any part may say about itself, as attributes. Each is optional.

    Attributes:
        needs: The rows that it reads: "train", "holdout" or both. A selection says "folds" if it
            searches again on other rows. An operator says "evidence" for the whole `Evidence`.
        task: "classification" or "regression", if it suits only one.
        suits: "tree" or "sum", if it works on only one of a tree and a sum of trees.
        follows_goal: True if it reads the metric in ``evidence.goal``. A method whose operators
            and evaluation do not is given weighted classes instead.
        any_columns: True if it finds no column by its position or name, so that it may be given
            only the most useful columns of a very wide table. False if it needs them all.
    """

    needs: str | Collection[str]
    task: str
    suits: str
    follows_goal: bool
    any_columns: bool


@fields_may_be_added
@frozen(eq=False)
class Evidence:
    """The tree that a search starts from, data in its order and codes, and the goal.

    Attributes:
        tree: The tree to be pruned. In a compression it is one leaf, which has the schema and the
            class counts.
        train: The rows that it was grown from, if given.
        holdout: Rows that it has not seen, if given.
        grower: What grows more trees like it.
        cv: A number of folds or explicit splits of ``train``, in place of a selection's own.
        seed: The seed of any random division.
        unpruned: The tree that the method was given. In a chain's later stages, ``tree`` is not.
        goal: The metric and the limits that were asked for.
        large_model: In a compression, a function from rows such as ``train.X`` to the large
            model's rows × classes of probabilities, or its one column of numbers.
        as_given: The training rows as the user gave them, if ``train`` has a teacher's rows or
            class weights.
        n_threads: How many threads the run may use.
    """

    tree: Tree
    train: Dataset | None = None
    holdout: Dataset | None = None
    grower: Grower | None = None
    cv: CrossValidation | None = None
    seed: int = 0
    unpruned: Tree = field(default=Factory(lambda self: self.tree, takes_self=True), repr=False)
    goal: Goal = field(default=Goal(), kw_only=True, repr=False)
    large_model: Answers | None = field(default=None, kw_only=True, repr=False)
    as_given: Dataset | None = field(default=None, kw_only=True, repr=False)
    n_threads: int = field(default=1, kw_only=True, repr=False)

    @property
    def real_rows(self) -> Dataset | None:
        """The training rows that constraints count: no synthetic ones, and no class weights."""
        return self.train if self.as_given is None else self.as_given

    @cached_property
    def counted(self) -> Dataset:
        """``train`` with the weights that the tree counted, class weights included.

        Operators mix old counts with new ones, so both must come from the same cases.
        """
        if self.train is None:
            raise MethodError("a part reads the training rows; give train=, and declare its needs")
        if self.tree.schema.is_regression:
            return self.train
        return _as_counted_by(self.unpruned, self.train)

    def metric(self, usual: Metric | None = None) -> Metric:
        """The metric that a part should serve: the goal's, or else the part's ``usual`` one.

        Costs and class weights stand in for a metric only where the usual one is the error.
        """
        if self.goal.metric is None and usual is not None and usual.kind != "error":
            return usual
        asked = metric_for(self.goal, self.tree.schema, self.tree.counts[0])
        return asked or usual or metric("error")


def _as_counted_by(tree: Tree, train: Dataset) -> Dataset:
    """The rows, weighted so that their class totals are those at the tree's root."""
    at_root = tree.counts[0]
    totals = np.bincount(train.y, train.weights, minlength=len(at_root))
    if len(totals) == len(at_root):
        are_close = np.abs(totals - at_root) <= 1e-8 + 1e-5 * at_root
        if are_close.all():
            return train
        if _was_grown_with_class_weights(tree, train):
            return evolve(train, weights=train.weights * at_root[train.y] / totals[train.y])
    raise DataError(
        f"train= has the class counts {totals[:8].round(2).tolist()}, but the tree has "
        f"{at_root[:8].round(2).tolist()}; give the rows and weights that it was grown from, or "
        "prune tree.recount(train). In a study, change labels with noise=, not in the grower"
    )


def _was_grown_with_class_weights(tree: Tree, train: Dataset) -> bool:
    """Whether `Cart` grew the tree with class weights, from as many rows as these."""
    if not (isinstance(tree.grower, Cart) and dict(tree.grower.settings).get("class_weight")):
        return False
    # scikit-learn leaves out the rows of a class whose weight is 0.
    n_weighted_rows = (tree.counts[0][train.y] > 0).sum()
    return tree.recorded.rows is not None and bool(tree.recorded.rows[0] == n_weighted_rows)


def needs_of(part: object) -> frozenset[str]:
    """What a part declares in ``needs``: nothing, one word, or several."""
    words = declared_words(part, "needs")
    for word in words:
        if word not in NEEDS:  # The part's repr is slow, so it is made only for an error.
            check_choice(f"the needs of {part!r}", word, NEEDS)
    return words


def check_suits(parts: Iterable[object], kind: Literal["tree", "sum"]) -> None:
    """Refuse any part that declares that it suits only the other kind of model."""
    words = {"tree": "one tree", "sum": "a sum of trees"}
    for part in parts:
        if declared(part, "suits") not in (None, kind):
            raise MethodError(f"{name_of(part)} does not work on {words[kind]}; leave it out")


def follows_goal(part: object) -> bool:
    return bool(declared(part, "follows_goal"))


def takes_any_columns(part: object) -> bool | None:
    """What a part declares in ``any_columns``, or None if that does not cover all its methods."""
    methods = [name for name in _METHODS_THAT_SEE_COLUMNS if hasattr(part, name)]
    answers = [declared(part, "any_columns", about=name) for name in methods]
    answers.append(declared(part, "any_columns"))  # An evaluation may have no methods.
    return None if None in answers else all(answers)


def conformed(tree: Tree, train: Data | None, holdout: Data | None) -> Evidence:
    """A tree, with rows as a user holds them put in its order and codes."""
    tree = named_after(named_after(tree, train), holdout)
    return Evidence(
        tree,
        train=None if train is None else conform(tree.schema, train),
        holdout=None if holdout is None else conform(tree.schema, holdout),
    )
