"""What constraints tell a grower, so that it tries only the splits that they allow."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TypeAlias

import numpy as np
from attrs import field, frozen

from treesearch.core.values import Bools, Floats, Ints
from treesearch.data.schema import Schema

Rounding: TypeAlias = Callable[[Floats], Floats]
"""From any thresholds to the nearest ones that are allowed."""


def _as_names(names: Iterable[str]) -> frozenset[str]:
    return frozenset(names)


@frozen(kw_only=True, eq=False)
class SplitLimits:
    """Limits that kernels keep as they search for splits. See `protocols.LimitsSplits`.

    Attributes:
        without: The names of the features that may not be tested.
        max_features: The most features that a model may test.
        min_rows: The least weight of real rows in a leaf.
        min_events: The least weight in a leaf of the class at ``event_class``.
        event_class: A position among the classes.
        directions: By a feature's name, +1 if the prediction must rise with it, or −1 if fall.
        direction_class: The position of the class whose probability the directions are about.
        rounding: By a feature's name, a function from thresholds to the nearest allowed ones.
    """

    without: frozenset[str] = field(default=frozenset(), converter=_as_names)
    max_features: int | None = None
    min_rows: float = 0.0
    min_events: float = 0.0
    event_class: int = -1
    directions: Mapping[str, int] = field(factory=dict)
    direction_class: int = -1
    rounding: Mapping[str, Rounding] = field(factory=dict)


def usable_features(limits: SplitLimits, schema: Schema) -> Bools:
    """A mask of the features that may be tested."""
    return np.array([name not in limits.without for name in schema.names], bool)


def directions_of(limits: SplitLimits, schema: Schema) -> Ints:
    """Each feature's direction, or 0."""
    return np.array([limits.directions.get(name, 0) for name in schema.names], np.int64)


def merged(all_limits: Iterable[SplitLimits]) -> SplitLimits:
    """Limits that keep all of these.

    Events and directions can each be about only one class. So the largest ``min_events`` is kept,
    and only the directions that are about the same class as the first ones.
    """
    total = SplitLimits()
    for limits in all_limits:
        total = _both(total, limits)
    return total


def _both(first: SplitLimits, second: SplitLimits) -> SplitLimits:
    most_features = [most for most in (first.max_features, second.max_features) if most is not None]
    of_events = max(first, second, key=lambda limits: limits.min_events)
    direction_class = (first if first.directions else second).direction_class
    more_directions = second.directions if second.direction_class == direction_class else {}
    rounding = {**first.rounding, **second.rounding}
    for name in first.rounding.keys() & second.rounding.keys():
        rounding[name] = _RoundingByBoth(first.rounding[name], second.rounding[name])
    return SplitLimits(
        without=first.without | second.without,
        max_features=min(most_features, default=None),
        min_rows=max(first.min_rows, second.min_rows),
        min_events=of_events.min_events,
        event_class=of_events.event_class,
        directions={**first.directions, **more_directions},
        direction_class=direction_class,
        rounding=rounding,
    )


@frozen
class _RoundingByBoth:
    first: Rounding
    second: Rounding

    def __call__(self, thresholds: Floats) -> Floats:
        """The thresholds rounded so as to suit both, or NaN where that fails."""
        rounded = self.first(self.second(thresholds))
        return np.where(self.second(rounded) == rounded, rounded, np.nan)
