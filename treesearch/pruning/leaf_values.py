"""A last step that gives a tree's nodes values of the user's own, such as a treatment's effect."""

from __future__ import annotations

from collections.abc import Callable
from typing import ClassVar, Literal

import numpy as np
from attrs import field, frozen
from numpy.typing import ArrayLike

from treesearch.core.errors import MethodError, check_choice, name_of, validator
from treesearch.core.values import Floats
from treesearch.fitting.evidence import Evidence, needs_of
from treesearch.pruning.evaluations import check_function
from treesearch.pruning.node_tables import NodeTable
from treesearch.pruning.nodes import Nodes
from treesearch.pruning.scoring import call_expression
from treesearch.tree.tree import Tree


@frozen(repr=False)
class LeafValue:
    """Set what each node predicts, by an expression that may read extras. Give it in ``finish=``.

    A node whose value is NaN or infinite, as when it lacks the rows for an estimate, takes its
    parent's. The counts stay as they are.

    Attributes:
        value: A numpy expression over `Nodes`. For a regression tree it gives a number for each
            node. For classes it gives nodes × classes of weights, which are scaled to sum to 1.
        needs: "holdout" if it reads ``node.holdout``.

    >>> LeafValue(lambda node: node.sum_rows("claims") / node.sum_rows("years")).needs
    'train'
    """

    value: Callable[[Nodes], ArrayLike] = field(validator=validator(check_function))
    needs: Literal["train", "holdout"] = field(
        default="train", kw_only=True, validator=validator(check_choice, ("train", "holdout"))
    )
    suits: ClassVar[str] = "tree"
    any_columns: ClassVar[bool] = True

    def __call__(self, tree: Tree, evidence: Evidence) -> Tree:
        values = self._evaluated(tree, evidence)
        if not tree.schema.is_regression:
            if (values < 0).any():
                raise MethodError(
                    f"{self!r} gave a class a negative weight; for a number such as an effect, "
                    'grow a regression tree, with task="regression"'
                )
            with np.errstate(invalid="ignore"):
                values /= values.sum(axis=1, keepdims=True)
        is_undefined = np.asarray(~np.isfinite(values).all(axis=1))
        if is_undefined[0]:
            raise MethodError(f"{self!r} has no finite value even at the root; check its extras")
        for at in np.flatnonzero(is_undefined):  # In preorder, so each parent is already filled.
            values[at] = values[tree.parent[at]]
        return tree.with_values(values)

    def _evaluated(self, tree: Tree, evidence: Evidence) -> Floats:
        """The expression's values, in the shape of ``tree.values``."""
        nodes = Nodes(NodeTable(tree, evidence), needs_of(self))
        values = np.array(call_expression(self, self.value, nodes), dtype=np.float64)
        if values.shape == (tree.n_nodes,) and tree.schema.is_regression:
            values = values[:, None]
        if values.shape != tree.values.shape:
            each = "a number" if tree.schema.is_regression else "a weight for every class"
            raise MethodError(
                f"{self!r} must give {each} at each of {tree.n_nodes} nodes; "
                f"got shape {values.shape}"
            )
        return values

    def __repr__(self) -> str:
        needs = "" if self.needs == "train" else f", needs={self.needs!r}"
        return f"LeafValue({name_of(self.value)}{needs})"
