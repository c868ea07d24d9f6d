import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from makers import noisy, problems, slots
from sklearn.tree import DecisionTreeClassifier

import treesearch as ts

VERSION_1 = Path(__file__).parents[1] / "stored" / "version-1.json"


@settings(max_examples=30)
@given(problems())
def test_saving_and_nesting_keep_everything(tmp_path_factory, problem):
    tree, train, _ = problem
    tree = ts.prune(tree, "ebp", train=train).tree
    path = tmp_path_factory.mktemp("tree") / "tree.json"
    tree.save(path)
    for copy in (ts.load(path), ts.Tree.from_dict(tree.to_dict())):
        assert copy == tree
        assert copy.grower == tree.grower
        assert np.array_equal(copy.ids, tree.ids)
        assert np.array_equal(copy.counts, tree.counts)


def test_a_version_1_file_opens_whole():
    tree = ts.load(VERSION_1)
    assert tree.schema.classes == ("no", "yes")
    assert tree.grower == ts.C45()
    rows = [["sunny", 70], ["sunny", 90], ["overcast", 90], [None, 90]]
    assert tree.predict_proba(rows)[:, 1].tolist() == pytest.approx([1, 0, 1, 0.5])


def test_an_infinite_threshold_saves_as_strict_json(tmp_path):
    X = np.array([[0], [1], [np.nan], [np.nan]])
    ts.from_sklearn(DecisionTreeClassifier().fit(X, [0, 0, 1, 1])).save(tmp_path / "t.json")
    json.loads((tmp_path / "t.json").read_text(), parse_constant=pytest.fail)
    tree = ts.load(tmp_path / "t.json")
    assert tree.predict([*X, [1e30]]).tolist() == [0, 0, 1, 1, 0]
    assert "is missing" in ts.to_text(tree)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace('"version": 1', '"version": 3'), "version 3.*upgrade"),
        (lambda text: text[:200], "damaged"),
        (lambda text: "[" * 100_000, "damaged"),
        (lambda text: "{}", "not a saved tree"),
    ],
)
def test_newer_and_damaged_files_are_refused(tmp_path, change, message):
    (tmp_path / "t.json").write_text(change(VERSION_1.read_text()))
    with pytest.raises(ts.DataError, match=message):
        ts.load(tmp_path / "t.json")


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "t.json").write_text("old")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(ts.DataError, match="No space"):
        ts.grow(noisy()).save(tmp_path / "t.json")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


JUNK = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-3, 6)
    | st.integers()
    | st.floats()
    | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=2)
    ),
    max_leaves=4,
)


@pytest.mark.parametrize("version", [1, 2])
@settings(max_examples=600)
@given(data=st.data())
def test_a_mangled_file_is_refused_or_safe(tmp_path_factory, version, data):
    flat = json.loads(VERSION_1.with_name(f"version-{version}.json").read_text())
    for _ in range(data.draw(st.integers(1, 2))):
        holder, key = data.draw(st.sampled_from(list(slots(flat))))
        if data.draw(st.integers(0, 4)):
            holder[key] = data.draw(JUNK)
        else:
            del holder[key]
    path = tmp_path_factory.getbasetemp() / "mangled.json"
    path.write_text(json.dumps(flat))
    try:
        tree = ts.load(path)
    except ts.DataError:
        return
    # Kernels do not check indices, so every one that they could follow is checked here.
    for at in range(tree.n_nodes):
        children = tree.children(tree.ids[at])
        assert at < tree.end[at] <= tree.n_nodes
        assert -1 <= tree.unknown[at] < len(children)
        if tree.feature[at] >= 0:
            values = tree.schema.features[tree.feature[at]].values
            test = tree.test(tree.ids[at])
            assert len(children) == (len(values) if test.kind == "per-value" else 2)
            assert test.among is None or test.among <= set(values)
    assert tree.values.shape == (tree.n_nodes, len(tree.schema.classes or [0]))
    assert ts.prune(tree, "pep").tree.n_nodes <= tree.n_nodes
