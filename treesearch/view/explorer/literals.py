"""The parts of a tree's nested form as Python source, from which program.js writes a program."""

import pprint

from attrs import evolve

from treesearch.tree.nested import entries_of_test
from treesearch.tree.storage import flat_schema, to_flat
from treesearch.tree.tree import Tree


def literal_of_test(tree: Tree, at: int) -> str:
    """The keyword arguments that describe a split's test, such as ``feature='age'``."""
    entries = entries_of_test(tree, at).items()
    return ", ".join(f"{key}={_literal(value)}" for key, value in entries)


def _literal(value: object) -> str:
    """A value as Python source. The ``repr`` of infinity, ``inf``, would not run."""
    is_infinite = value in (float("inf"), float("-inf"))
    return f"float('{value}')" if is_infinite else repr(value)


def schema_literal(tree: Tree, features_in_full: set[int] | None) -> str:
    """A tree's schema as Python source.

    Only the features at the positions ``features_in_full`` list their categories. If it is None,
    they all do.
    """
    features = list(tree.schema.features)
    for at, feature in enumerate(features):
        if feature.values and features_in_full is not None and at not in features_in_full:
            features[at] = evolve(feature, values=())
    return _block(flat_schema(evolve(tree.schema, features=features)))


def settings_literal(tree: Tree) -> str:
    """What a stored tree holds besides its schema and its nodes, as Python source.

    The grower is left out, since an edited tree is not what it would grow.
    """
    root_alone = tree.cut([int(tree.ids[0])])
    flat = to_flat(evolve(root_alone, grower=None))
    return _block({key: flat[key] for key in flat if key not in ("schema", "nodes")})


def _block(value: object) -> str:
    return pprint.pformat(value, width=90, compact=True, sort_dicts=False)
