"""Borda points: of C classes, place i earns C − i, and tied places share their points."""

import numpy as np

from treesearch.core.ties import differences
from treesearch.core.values import Array, Floats


def points_of_supports(supports: Floats) -> Floats:
    """Points along the last axis, the highest support being first."""
    order = supports.argsort(axis=-1)
    rising = np.take_along_axis(supports, order, axis=-1)
    steps = differences(rising[..., 1:], rising[..., :-1]) != 0
    count = supports.shape[-1]
    lowest = np.zeros(supports.shape)
    highest = np.full(supports.shape, count - 1.0)
    lowest[..., 1:] = np.where(steps, np.arange(1, count), 0)
    highest[..., :-1] = np.where(steps, np.arange(count - 1), count - 1)
    # Each run of tied supports spreads its lowest place up and its highest place down.
    lowest = np.maximum.accumulate(lowest, axis=-1)
    highest = np.minimum.accumulate(highest[..., ::-1], axis=-1)[..., ::-1]
    points = np.empty(supports.shape)
    np.put_along_axis(points, order, (lowest + highest) / 2, axis=-1)
    return points


def points_of_rankings(rankings: Array, classes: int) -> Floats:
    """Points from class positions, the best first. Classes left out share the last places."""
    unranked = classes - (rankings >= 0).sum(axis=-1, keepdims=True)
    # Empty places are −1, so their points land in a spare last column.
    points: Floats = np.repeat((unranked - 1) / 2, classes + 1, axis=-1)
    np.put_along_axis(points, rankings, classes - 1.0 - np.arange(rankings.shape[-1]), axis=-1)
    return points[..., :classes]
