"""How well each entrant of a study searched, and at what effort.

f is the score that a search tries to raise, and its shortfall is how far it ended below the best.
A fold's record gets the entrant's own f. The shortfall is added once all the records are in,
since it may be measured from what other entrants found.
"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from typing import Generic, NamedTuple, TypeVar

from attrs import evolve

from treesearch.core.errors import TreesearchError
from treesearch.core.local import BottomUp
from treesearch.core.metering import Meter, metering
from treesearch.core.ties import difference
from treesearch.pruning.constraining import needs_guard
from treesearch.pruning.method import Method
from treesearch.pruning.operators import Graft, grafts_only_largest, may_only_cut
from treesearch.pruning.optimal import Optimal
from treesearch.pruning.running import Result
from treesearch.study.design import Record
from treesearch.study.timing import timed

T = TypeVar("T")
EXACT, FOUND = "exact best", "best found"
"""What a shortfall may be measured from. Any other ``reference`` says why there is none."""
_NO_SEARCH, _NO_F, _INFINITE, _ALONE = "no search", "no f", "infinite f", "no rival"
EFFORT_COLUMNS = (
    "f",
    "shortfall",
    "relative_shortfall",
    "reached_best",
    "reference",
    "states",
    "search_seconds",
)
NO_SEARCH: Record = dict.fromkeys(EFFORT_COLUMNS) | {"reference": _NO_SEARCH}
"""The effort of an entrant that does not search."""


class Metered(NamedTuple, Generic[T]):
    """The result of some work, its processor time, and the meter of its searches."""

    result: T
    seconds: float
    meter: Meter


def metered(work: Callable[[], T], wanted: bool) -> Metered[T]:
    """Do some work and, if that is ``wanted``, time it and count the states that it searches.

    Kernels do not count states. So if one ran, the work is done again without them, for the count.
    """

    def once(allows_kernels: bool = True) -> tuple[T, Meter]:
        with metering(allows_kernels=allows_kernels) as meter:
            return work(), meter

    if not wanted:
        return Metered(work(), 0.0, Meter())
    (result, meter), seconds = timed(once, True)
    if meter.used_kernel:
        _, meter = once(allows_kernels=False)
    return Metered(result, seconds, meter)


def effort_record(
    f: float | None,
    states: int,
    seconds: float,
    objective: object = None,
    exact: float | None = None,
) -> Record:
    """A search's figures, before `with_shortfalls`.

    Args:
        f: What it reached, if it has an f.
        states: How many it scored.
        seconds: Its processor time.
        objective: What tells its f from other entrants', in a form that JSON can hold.
        exact: The highest f in its space, if that is known.
    """
    record = NO_SEARCH | {"states": states, "search_seconds": seconds}
    if f is None or not math.isfinite(f):
        return record | {"reference": _NO_F if f is None else _INFINITE}
    return record | {"f": f, "objective": objective, "exact_f": exact}


def estimator_effort(meter: Meter) -> Record:
    """The effort of the searches inside an estimator. A compression also reports its f."""
    if not meter.states:
        return NO_SEARCH
    f, objective = meter.reached or (None, None)
    return effort_record(f, meter.states, meter.seconds, objective)


class MethodEffort:
    """Measures the methods that prune one tree, and finds each exact best only once."""

    def __init__(self, prune: Callable[[Method], Result]) -> None:
        self._prune = prune
        self._exact: list[tuple[Method, float | None]] = []  # A method need not be hashable.

    def record(self, method: Method, run: Metered[Result]) -> Record:
        """The effort of one run. Its objective is the position of the evaluation that it used."""
        if not method.operators:
            return NO_SEARCH
        result = run.result
        evaluation_at = method.evaluations.index(result.evaluation)
        exact = self._exact_best(method, evaluation_at)
        return effort_record(result.value, run.meter.states, run.seconds, evaluation_at, exact)

    def _exact_best(self, method: Method, evaluation_at: int) -> float | None:
        """The highest f that the method's operators can reach, or None if it cannot be found.

        An operator that grafts only the largest child is taken to graft any child.
        """
        only_cuts = all(map(may_only_cut, method.operators))
        if method.constraints and (
            needs_guard(method.operators, method.constraints) or not only_cuts
        ):
            return None  # `Optimal` then keeps the constraints, but may miss the best that does.
        operators = [Graft() if grafts_only_largest(each) else each for each in method.operators]
        with suppress(TreesearchError):  # These parts have no exact search, or it is too large.
            objective = _objective_of(method, evaluation_at)
            exact = evolve(objective, operators=operators, strategy=Optimal())
            if all(exact != solved for solved, _ in self._exact):
                # The None stays if the search raises, so that it is not tried again.
                self._exact.append((exact, None))
                self._exact[-1] = exact, self._prune(exact).value
            return next(value for solved, value in self._exact if solved == exact)
        return None


def _objective_of(method: Method, evaluation_at: int) -> Method:
    """A method with only what defines its f: one of its evaluations, its teacher and limits."""
    evaluation = method.evaluations[evaluation_at]
    # A method must have a strategy. All get the same one, so that only their f tells them apart.
    return evolve(
        method, operators=(), evaluation=evaluation, strategy=BottomUp(), selection=None, finish=()
    )


def with_shortfalls(records: Sequence[Record], entrants: Mapping[str, object]) -> list[Record]:
    """The records with each f's shortfall, among the entrants that share that f on that fold."""
    objectives: list[object] = []  # They need not be hashable.
    rivals: dict[tuple[str, int, str | None, int], list[Record]] = {}
    completed = [dict(record) for record in records]
    for record in completed:
        if record.get("f") is None or record["method"] not in entrants:
            continue
        entrant = entrants[record["method"]]
        objective = record.pop("objective")
        if isinstance(entrant, Method):
            objective = _objective_of(entrant, objective)
        if objective not in objectives:
            objectives.append(objective)
        key = record["dataset"], record["fold"], record.get("tree"), objectives.index(objective)
        rivals.setdefault(key, []).append(record)
    for group in rivals.values():
        _add_shortfalls(group)
    return completed


def _add_shortfalls(rivals: Collection[Record]) -> None:
    """Add the shortfalls to the records of entrants that share one f on one fold.

    They are measured from the highest f that is known. That is exact only if every entrant's own
    exact best is known.
    """
    exact_values = [record.pop("exact_f") for record in rivals]
    known = [value for value in exact_values if value is not None]
    best = max([*known, *(record["f"] for record in rivals)])
    is_exact = len(known) == len(rivals)
    for record in rivals:
        if len(rivals) == 1 and not is_exact:
            record["reference"] = _ALONE
            continue
        shortfall = difference(best, record["f"])
        record["shortfall"] = shortfall
        scale = max(abs(best), abs(record["f"]))
        record["relative_shortfall"] = shortfall / scale if shortfall else 0.0
        record["reached_best"] = int(shortfall == 0)
        record["reference"] = EXACT if is_exact else FOUND
