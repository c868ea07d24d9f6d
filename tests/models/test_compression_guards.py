"""A mistake in a user's operator or refit is named, since kernels would follow it blindly."""

from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.ensemble import GradientBoostingClassifier

import combiners as cb
import treesearch as ts

X, y = load_wine(return_X_y=True)
MODEL = GradientBoostingClassifier(n_estimators=5, random_state=0).fit(X, y)


def compressed(edit):
    class Own:
        name = "own"

        def propose(self, view, nodes):
            return (edit(view, view.state), 1e9) if view.state.n_trees and nodes < 0 else None

    recipe = cb.Compression([cb.AddSplits(), Own()])
    return cb.compress(MODEL, X, y, max_nodes=30, holdout=(X, y), recipe=recipe)


def splitting(places, **changes):
    test = SimpleNamespace(feature=0, threshold=13.0, subset=None, unknown=0)
    vars(test).update(changes)
    steps = np.zeros((len(places), 2, 1))
    return lambda view, state: state.split(np.array(places), [test] * len(places), steps)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda view, state: state.cut((state.tree == 0).astype(int)), "a mask"),
        (lambda view, state: state.cut(np.array([0, 3])), "a mask"),
        (lambda view, state: state.path_sums(np.ones((1, 1))), "nodes × columns"),
        (lambda view, state: state.branch_sums(np.ones(state.n_nodes)), "nodes × columns"),
        (lambda view, state: view.refitted(state.base[:1], state.steps), "shapes"),
        (lambda view, state: view.refitted(state.base, state.steps[:1]), "shapes"),
        (lambda view, state: view.refitted(state.base, state.steps, view.scores[:1]), "scores"),
        (splitting([0]), "leaf"),
        (splitting([10**6]), "leaf"),
        (splitting([-4]), "-1 to -3"),
        (splitting([-1], feature=13), "below 13"),
        (splitting([-1], feature=-1), "below 13"),
        (splitting([-1], unknown=-1), "0 or 1"),
        (splitting([-1], subset=(0,)), "nominal"),
    ],
)
def test_an_unsound_edit_is_refused(edit, message):
    with pytest.raises(ts.MethodError, match=message):
        compressed(edit)
