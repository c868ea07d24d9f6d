"""Hypothesis generators and example trees that the tests share."""

import numpy as np
import pandas as pd
from hypothesis import strategies as st

import treesearch as ts

AWKWARD = [
    "a&b",
    "a<b",
    'a"b',
    "größe",
    "a&amp;b",
    r"\N\G\n\\",
    "<b>x</b>",
    "]",
    "it's {a|b}",
    "$x$",
]


def leaf(*counts):
    return {"counts": list(counts)}


def split(*children, **keys):
    counts = np.sum([child["counts"] for child in children], axis=0).tolist()
    return {"counts": counts, "children": list(children), **keys}


def perfect(leaves):
    node = leaf(1, 1)
    while leaves > 1:
        node, leaves = split(node, node), leaves // 2
    return ts.Tree.from_dict(node)


def figure_1():
    """The tree of the paper's Figure 1, under its own node numbers, with made-up counts."""
    t1, t5, t6, t7, t8, t9 = (
        {"counts": counts, "id": node}
        for node, counts in zip(
            (1, 5, 6, 7, 8, 9), ([9, 1], [3, 2], [2, 3], [0, 7], [4, 0], [1, 6]), strict=True
        )
    )
    return ts.Tree.from_dict(
        split(t1, split(split(t5, t6, id=3), split(t7, t8, t9, id=4), id=2), id=0)
    )


def nested_trees(max_leaves=9):
    """Small counts, so that ties and empty leaves are common."""
    leaves = st.lists(st.integers(0, 5), min_size=3, max_size=3).map(lambda counts: leaf(*counts))
    return st.recursive(
        leaves,
        lambda below: st.lists(below, min_size=2, max_size=3).map(lambda kids: split(*kids)),
        max_leaves=max_leaves,
    )


def trees(max_leaves=9):
    return nested_trees(max_leaves).map(ts.Tree.from_dict)


def noisy_table(seed, rows, gaps=0.0, classes=3):
    random = np.random.default_rng(seed)
    a, b, c = (
        random.normal(size=rows).round(1),
        random.integers(6, size=rows),
        random.integers(3, size=rows),
    )
    signal = (a > 0).astype(int) + (c == 1) + (b > 3)
    y = np.where(random.random(rows) < 0.3, random.integers(classes, size=rows), signal % classes)
    colour = pd.Categorical.from_codes(c, ["red", "green", "blue", "unused"])
    X = pd.DataFrame({"a": a, "b": b.astype(float), "colour": colour, "noise": random.random(rows)})
    return X.mask(random.random(X.shape) < gaps), y


def noisy(seed=0, rows=200, gaps=0.0, classes=3):
    return ts.Dataset.from_xy(*noisy_table(seed, rows, gaps, classes), name=f"noisy-{seed}")


@st.composite
def problems(draw, rows=(20, 90), max_depth=None, gaps=(0.0, 0.15)):
    """A grown tree, its training rows and a holdout."""
    data = noisy(draw(st.integers(0, 10**6)), draw(st.integers(*rows)), draw(st.sampled_from(gaps)))
    train, holdout = data.split(0.3, seed=0)
    return (
        ts.grow(train, max_depth=max_depth, min_leaf=draw(st.sampled_from([1, 2]))),
        train,
        holdout,
    )


@st.composite
def leaf_costs(draw):
    """Linear and concave costs, with coefficients that make exact ties."""
    a, b, c, d = (draw(st.sampled_from([0, 0, 0.1, 0.5, 1, 2])) for _ in range(4))
    return ts.LeafCost(
        lambda node: node.errors + a + b * np.sqrt(node.n) + c * node.depth,
        split=(lambda node: d) if d else None,
    )


def slots(value):
    """Every (container, key) of nested JSON."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])
