"""The colours of classes and of methods, which never share one."""

import itertools
from functools import cache

import numpy as np

from treesearch.core.values import Floats

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, PINK, SKY, RED, YELLOW = PALETTE = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#CC79A7",
    "#56B4E9",
    "#D55E00",
    "#F0E442",
)
INK, GREY, PALE = "#222222", "#777777", "#C8C8C8"
BROWN = "#A6761D"
HALO = "#FFE9A0"
"""Behind what a move has changed."""
METHOD_COLOURS = ("#B0123C", "#5B2BD1", "#00564D", "#7A5A00", "#C513B5", "#12205E")
"""Dark enough to be read as text, and darker than the classes."""
_FURTHER_METHOD_COLOURS = ("#2E7D00", "#B34700", "#006F9E", "#6B1F5C", "#55627A", "#5C2E1A")
"""For charts of more methods than a picture has paths. These charts name every point too."""
COLOURED_CLASSES = 40
"""How many classes get a colour of their own."""


def method_colour(position: int) -> str:
    """The colour of the method at this position in a study. After twelve, they repeat."""
    colours = METHOD_COLOURS + _FURTHER_METHOD_COLOURS
    return colours[position % len(colours)]


def class_colour(position: int) -> str:
    """The colour of the class at this position. Past `COLOURED_CLASSES`, all are grey."""
    if position < len(PALETTE):
        return PALETTE[position]
    if position < COLOURED_CLASSES:
        return _further_colours()[position - len(PALETTE)]
    return GREY


def shade(share: float) -> str:
    """A fill from white, for 0, to the halo's yellow, for 1. Text stays legible on all of them."""
    channels = (round(255 + share * (full - 255)) for full in bytes.fromhex(HALO[1:]))
    return "#" + bytes(channels).hex().upper()


@cache
def _further_colours() -> list[str]:
    """Colours to follow the palette. Each is the one that looks least like all those before it."""
    intensities = range(0x00, 0x100, 0x11)
    candidates = [f"#{r:02X}{g:02X}{b:02X}" for r, g, b in itertools.product(intensities, repeat=3)]
    points = _oklab(candidates)
    used = _oklab([*PALETTE, *METHOD_COLOURS, INK, GREY, PALE, HALO, "#FFFFFF"])
    distance_to_used = np.linalg.norm(points[:, None] - used, axis=2).min(axis=1)
    lightness = points[:, 0]
    distance_to_used[(lightness < 0.5) | (lightness > 0.88)] = 0.0  # Too dark or too pale.

    chosen = []
    for _ in range(COLOURED_CLASSES - len(PALETTE)):
        farthest = int(distance_to_used.argmax())
        chosen.append(candidates[farthest])
        distance_to_newest = np.linalg.norm(points - points[farthest], axis=1)
        distance_to_used = np.minimum(distance_to_used, distance_to_newest)
    return chosen


def _oklab(colours: list[str]) -> Floats:
    """The colours in Oklab, where distance is how different they look. Column 0 is lightness."""
    channels = np.array([list(bytes.fromhex(colour[1:])) for colour in colours]) / 255
    to_cones = [[0.4122, 0.5363, 0.0514], [0.2119, 0.6807, 0.1074], [0.0883, 0.2817, 0.63]]
    to_axes = [[0.2105, 0.7936, -0.0041], [1.978, -2.4286, 0.4506], [0.0259, 0.7828, -0.8087]]
    linear_light = channels**2.2  # This roughly undoes the gamma of sRGB.
    cones = linear_light @ np.transpose(to_cones)
    return np.asarray(np.cbrt(cones) @ np.transpose(to_axes))
