"""`check_part` tells each kind of part, passes a sound one and names the fault of a broken one."""

import itertools

import numpy as np
import pytest
from attrs import evolve

import combiners as cb
import treesearch as ts


class Counting:
    """The numbers up to 5."""

    def __init__(self, gain=1):
        self.gain = gain

    def moves(self, state):
        if state < 5:
            yield ts.Move("add", 0, self.gain, state + 1, state, lambda: state + 1)

    def value(self, state):
        return state

    def size(self, state):
        return state


SOUND = [
    ts.Teacher(rows=50),
    lambda evidence: evidence.train,
    ts.C45(),
    ts.Binary(),
    ts.Shrink(),
    ts.Decide(threshold=0.3),
    cb.AddMember(),
    cb.rule("mean"),
    ts.DropTrees(),
    ts.NewtonRefit(),
    ts.StudentLoss(ridge=2),
    ts.GrowAndPrune(),
    ts.ClosestFit(),
]


@pytest.mark.parametrize("part", SOUND, ids=lambda part: type(part).__name__)
def test_a_sound_part_passes(part):
    assert ts.check_part(part) is None


def fickle_grower(rows, depths=itertools.cycle([1, 3])):  # noqa: B008
    return ts.C45(max_depth=next(depths))(rows)


def fickle_step(tree, evidence, strengths=itertools.count(1)):  # noqa: B008
    return ts.shrink(tree, next(strengths))


def fickle_teacher(evidence):
    weights = np.random.default_rng().exponential(size=len(evidence.train))
    return evolve(evidence.train, weights=weights)


class DropsAStranger:
    name = "stranger"

    def changes(self, members, pool):
        yield [], [pool + 1]


class AlwaysAdds:
    name = "adds"

    def propose(self, view, nodes):
        return ts.AddSplits().propose(view, 3)


@pytest.mark.parametrize(
    ("part", "message"),
    [
        (fickle_grower, "another run gave another tree"),
        (fickle_step, "another run gave another tree"),
        (fickle_teacher, "another run gave other rows"),
        (lambda evidence: evidence.train.X, "must give a Dataset"),
        (lambda tree, evidence: None, "must give a Tree"),
        (lambda rows: ts.grow(rows.take(slice(50))), "counts are not the rows'"),
        (DropsAStranger(), "DropsAStranger"),
        (AlwaysAdds(), "went the other way"),
        (lambda view: view.state, "must return a view"),
    ],
)
def test_a_broken_part_is_told_what_is_wrong(part, message):
    with pytest.raises(ts.MethodError, match=message):
        ts.check_part(part)


def test_a_space_is_checked_from_a_start():
    ts.check_part(Counting(), 0)
    with pytest.raises(ts.MethodError, match="not the change in value"):
        ts.check_part(Counting(gain=2), 0)
    with pytest.raises(ts.MethodError, match=r"check_part\(space, start\)"):
        ts.check_part(Counting())
