"""What was checked stays as it was, and what is shown says how it was counted."""

import pickle

import numpy as np
import pytest
from makers import noisy
from matplotlib.figure import Figure

import combiners as cb
import treesearch as ts


def with_an_older_view(values, folder):
    given = values.copy()
    writer = given[:]
    given.setflags(write=False)
    return given, writer


def over_a_buffer(values, folder):
    memory = bytearray(values.tobytes())
    given = np.frombuffer(memoryview(memory).toreadonly(), values.dtype)
    return given.reshape(values.shape), np.frombuffer(memory, values.dtype)


def over_a_file(values, folder):
    np.save(folder / "values.npy", values)
    return [np.load(folder / "values.npy", mmap_mode=mode) for mode in ("r", "r+")]


@pytest.mark.parametrize("lend", [with_an_older_view, over_a_buffer, over_a_file])
def test_a_read_only_array_that_changes_is_not_seen(lend, tmp_path):
    data = noisy(0, 40)
    codes, writer = lend(data.y, tmp_path)
    own = ts.Dataset(data.X, codes, data.weights, data.schema)
    profile = cb.Profile(codes[:, None], data.schema.labels, ("only",), "labels")
    writer += 10**9
    assert own.y.tolist() == profile.votes()[:, 0].tolist() == data.y.tolist()


def test_a_table_is_not_copied_again():
    data = noisy(0, 40)
    buffers = []
    packed = pickle.dumps(data, 5, buffer_callback=buffers.append)
    for same in (
        data.with_extras(a=data.y),
        data.take(slice(9)),
        pickle.loads(packed, buffers=buffers),
    ):
        assert np.shares_memory(same.X, data.X)


def test_votes_are_not_counted_past_their_weights():
    votes = cb.Profile.from_labels([[0, 1, 1], [1, 1, 0]])
    rule = cb.rule("weighted-majority")
    assert rule.support(votes, np.array([4.0, 2.0, 1.0])).tolist() == [[4, 3], [1, 6]]
    with pytest.raises(ts.DataError, match="3 members"):
        rule.support(votes, np.ones(1))


def test_a_cost_matrix_for_an_alphabet_passes_the_check():
    ts.check_part(ts.LeafCost(lambda node: (node.counts @ (1 - np.eye(26))).min(axis=1)))


@pytest.mark.parametrize("gaps", [0, 0.2])
def test_the_landscape_says_when_its_frontier_counts_fractions(gaps):
    train, holdout = noisy(0, 200, gaps=gaps).split()
    figure = Figure(layout="constrained")
    ts.draw_landscape(ts.grow(train), ["rep"], holdout=holdout).paint(figure)
    assert ("in fractions" in figure.legends[0].texts[0].get_text()) == bool(gaps)
