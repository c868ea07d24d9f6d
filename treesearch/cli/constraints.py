"""The options that give constraints, which several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from treesearch.cli.options import in_panel
from treesearch.core.errors import MethodError

if TYPE_CHECKING:
    from treesearch.constraints.protocol import Constraint
    from treesearch.tree.split_tests import SplitTest
    from treesearch.tree.tree import Tree


def _constraint(words: str, *names: str, metavar: str | None = None) -> object:
    return in_panel("Constraints", words, *names, metavar=metavar)


MonotoneOption = Annotated[
    list[str] | None,
    _constraint(
        "The prediction only rises (+1) or only falls (-1) with a feature, as income=-1. For "
        "classes it is the probability of --positive, or of the last class. Repeatable.",
        metavar="FEATURE=SIGN",
    ),
]
LeafRows = Annotated[float | None, _constraint("The minimum number of rows in a leaf.")]
LeafShare = Annotated[
    float | None, _constraint("The minimum fraction of the rows in a leaf, such as 0.03.")
]
LeafEvents = Annotated[
    float | None, _constraint("The minimum number of rows of the positive class in a leaf.")
]
Pin = Annotated[
    str | None,
    _constraint(
        "The first split: a feature, a test such as 'age<=30', or the file of a saved tree whose "
        "splits are all kept.",
        metavar="TOP",
    ),
]
WithoutOption = Annotated[
    list[str] | None,
    _constraint("A feature that the model may not use. Repeatable.", metavar="FEATURE"),
]
MostFeatures = Annotated[
    int | None, _constraint("The maximum number of features that the model may use.")
]
Round = Annotated[
    list[str] | None,
    _constraint(
        "Round thresholds: to significant digits, as 2; to a feature's step, as income=500; or to "
        "its listed cuts, as age=25,35,50. Repeatable.",
        "--round",
        metavar="HOW",
    ),
]


def constraints_from(context: typer.Context, positive: str | None = None) -> "list[Constraint]":
    """The constraints that a command's options give. A ``positive`` here overrides --positive."""
    import treesearch as ts

    given = context.params
    positive = positive or given.get("positive")
    constraints: list[Constraint] = []
    if given.get("monotone"):
        constraints.append(ts.Monotone(_directions(given["monotone"]), positive=positive))
    rows, share, events = (given.get(f"leaf_{size}") for size in ("rows", "share", "events"))
    if (rows, share, events) != (None, None, None):
        event_class = None if events is None else positive
        constraints.append(ts.LeafSize(rows, share=share, events=events, positive=event_class))
    if given.get("pin"):
        constraints.append(ts.Pinned(_pinned_top(given["pin"])))
    if given.get("without"):
        constraints.append(ts.Without(*given["without"]))
    if given.get("max_features") is not None:
        constraints.append(ts.MaxFeatures(given["max_features"]))
    if given.get("round_"):
        constraints.append(_round_cuts(given["round_"]))
    return constraints


def _directions(pairs: list[str]) -> dict[str | int, int]:
    """Each feature's direction, +1 or -1, from the texts of --monotone."""
    directions: dict[str | int, int] = {}
    for pair in pairs:
        name, _, sign = pair.rpartition("=")
        if not name or sign.strip() not in ("+1", "1", "-1"):
            raise MethodError(f"--monotone takes FEATURE=+1 or FEATURE=-1; got {pair!r}")
        first_given = directions.setdefault(name.strip(), int(sign))
        if first_given != int(sign):
            raise MethodError(f"--monotone gives {name!r} both directions; give one")
    return directions


def _pinned_top(text: str) -> "str | SplitTest | Tree":
    """What --pin names: the tree in a .json file, a test such as age<=30, or else a feature."""
    import treesearch as ts

    if text.lower().endswith(".json"):
        top = ts.load(Path(text))
        if not isinstance(top, ts.Tree):
            raise MethodError(f"--pin takes one tree, but {text} holds an ensemble")
        return top
    feature, sign, threshold = text.rpartition("<=")
    if not sign:
        return text
    return ts.SplitTest(feature.strip(), threshold=_number("--pin", threshold))


def _round_cuts(texts: list[str]) -> "Constraint":
    """One constraint from all the texts of --round. Of several numbers of digits the least wins."""
    import treesearch as ts

    digits = None
    step: dict[str | int, float] = {}
    cuts: dict[str | int, list[float]] = {}
    for text in texts:
        name, _, numbers = text.rpartition("=")
        if not name:
            if not numbers.strip().isdecimal():
                raise MethodError(f"--round takes digits, as 2, or a step, as age=5; got {text!r}")
            digits = min(digits, int(numbers)) if digits else int(numbers)
        elif "," in numbers:
            listed = filter(str.strip, numbers.split(","))
            cuts[name.strip()] = [_number("--round", cut) for cut in listed]
        else:
            step[name.strip()] = _number("--round", numbers)
    return ts.RoundCuts(digits, step=step, cuts=cuts)


def _number(option: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise MethodError(f"{option} needs a number where it has {text!r}") from None
