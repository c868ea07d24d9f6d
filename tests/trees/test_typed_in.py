"""Trees from the nested form, which have no names for their classes and values."""

import pandas as pd
import pytest
from makers import leaf, split

import treesearch as ts

STUMP = ts.Tree.from_dict(split(leaf(5, 0), leaf(0, 5), feature="x0", threshold=0.5))
OUTLOOK = ts.Tree.from_dict(
    split(leaf(0, 4), leaf(2, 3), leaf(3, 2), feature="outlook", threshold=None)
)


@pytest.mark.parametrize("labels", [(0, 1), (1, 2), (-1, 1), ("no", "yes"), (False, True)])
def test_classes_are_the_datas_in_order(labels):
    pair = [[0], [1]], list(labels)
    for data in (pair, list(pair), ts.Dataset.from_xy(*pair)):
        assert STUMP.predict(data).tolist() == list(labels)
        assert ts.prune(STUMP, "rep", holdout=data).tree.n_leaves == 2
    assert STUMP.error(([[1]], [1])) == 0


def test_values_are_never_guessed_from_a_part_of_them():
    days = pd.DataFrame({"outlook": ["overcast", "rain", "sunny"]})
    assert OUTLOOK.predict(days).tolist() == [1, 1, 0]
    with pytest.raises(ts.DataError, match="3 unnamed values of 'outlook', but the data has 1"):
        OUTLOOK.predict(days[2:])
    assert OUTLOOK.recount((days, ["go", "go", "stay"])).predict(days[2:]).tolist() == ["stay"]


def test_further_keys_are_the_users_own():
    keys = {"about": "text", "unknown": 0.5, "values": "any", "id": 1}
    assert (
        ts.Tree.from_dict(split({**leaf(1, 0), **keys}, {**leaf(0, 1), **keys}, **keys)).n_leaves
        == 2
    )
