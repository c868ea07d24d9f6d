"""Growing and EBP against the trees that Weka's J48 builds."""

import json

import pytest

import treesearch as ts

STUDY = "australian blocks cleveland glass heart hepatitis hungary hypo iris led500 long-beach"
MORE = "adult breast-cancer contact-lenses credit-g kr-vs-kp labor letter mushroom satimage"
SETS = f"{STUDY} p-gene pima switzerland {MORE} segment soybean vote".split()
METHODS = {
    "-U": ts.methods.none(),
    "-C 0.25": ts.methods.ebp(),
    "-C 0.25 -S": ts.methods.ebp(graft=False),
    "-C 0.05": ts.methods.ebp(confidence=0.05),
}


@pytest.mark.parametrize("name", SETS)
def test_trees_match_node_for_node(shared, name):
    data = ts.read(next(shared.glob(f"data/[sm]*/{name}.arff")))
    reference = json.loads((shared / "reference" / "j48" / f"{name}.json").read_text())
    full = ts.grow(data)
    for options, method in METHODS.items():
        tree, expected = ts.prune(full, method, train=data).tree, reference[options]
        assert (tree.n_nodes, tree.n_leaves) == (expected["nodes"], expected["leaves"])
        assert (tree.predict(data) != data.targets).sum() == expected["training_errors"]
        pairs = [(tree.to_dict(), expected["tree"])]
        while pairs:
            ours, theirs = pairs.pop()
            assert ours["counts"] == pytest.approx(theirs["counts"], abs=2e-6)
            assert ours.get("feature") == theirs.get("feature")
            assert ours.get("threshold") == theirs.get("threshold")
            pairs += zip(ours.get("children", []), theirs.get("children", []), strict=True)


def test_a_reference_tree_takes_its_names_from_the_data(shared):
    data = ts.read(shared / "data" / "more" / "labor.arff")
    reference = json.loads((shared / "reference" / "j48" / "labor.json").read_text())
    typed = ts.Tree.from_dict(reference["-U"]["tree"])
    assert (typed.predict(data) != data.targets).sum() == reference["-U"]["training_errors"]
    assert ts.prune(typed, "ebp", train=data).tree.n_nodes == reference["-C 0.25"]["nodes"]
