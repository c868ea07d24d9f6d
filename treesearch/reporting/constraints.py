"""Which constraints a model keeps, for a report."""

from collections.abc import Sequence
from typing import NamedTuple

from treesearch.constraints.protocol import Constraint, as_constraints, violations
from treesearch.core.display import printable
from treesearch.core.errors import name_of
from treesearch.data.dataset import Data
from treesearch.fitting.models import Model


class ConstraintCheck(NamedTuple):
    """A constraint's description, and a sentence for each violation of it."""

    description: str
    violations: list[str]


def check_constraints(
    model: Model, constraints: Sequence[Constraint], rows: Data
) -> list[ConstraintCheck]:
    """Check each constraint by itself."""
    return [
        ConstraintCheck(_description(constraint), violations(model, [constraint], rows))
        for constraint in as_constraints(constraints)
    ]


def _description(constraint: Constraint) -> str:
    """A constraint as it prints, or its class's name if it would print as an address in memory."""
    has_default_repr = type(constraint).__repr__ is object.__repr__
    return type(constraint).__name__ if has_default_repr else name_of(constraint)


def constraint_lines(checks: Sequence[ConstraintCheck]) -> list[str]:
    """The checks for a terminal, or no lines if there were none."""
    lines = ["Constraints checked"] if checks else []
    for description, sentences in checks:
        lines.append(f"{'Broken' if sentences else 'Kept':8}{printable(description)}")
        lines += [f"{'':8}{printable(sentence)}" for sentence in sentences]
    return lines
