"""An audit's findings as text, for the page, a notebook and the terminal."""

import math
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from treesearch.core.display import printable
from treesearch.data.labels import text_of
from treesearch.reporting.audit.findings import N_BINS, Findings
from treesearch.reporting.audit.intervals import RESAMPLES
from treesearch.reporting.audit.models import BATCH_ROWS
from treesearch.reporting.audit.rival import LEAVES, RATES, VALIDATION_SHARE
from treesearch.reporting.constraints import constraint_lines
from treesearch.reporting.grids import BLANK, MARK, Grid, grid_lines, percent

_MOST_FEATURES_SHOWN = 30
_LONGEST_VALUE = 40
_FEW_OBSERVATIONS = 100


class MovedRow(NamedTuple):
    """A row of the table of moves, and the values of its features."""

    cells: list[str]
    features: str


def _signed_percent(share: float) -> str:
    if math.isnan(share):
        return BLANK
    if math.isinf(share):
        return "+∞" if share > 0 else "−∞"
    return f"{share:+,.1%}".replace("-", "−") if share else "0.0%"


def _interval(low: float, high: float) -> str:
    if math.isnan(low):
        return BLANK
    if math.isinf(low) and math.isinf(high):
        return "unbounded"
    return f"{_signed_percent(low)} to {_signed_percent(high)}"


def _number(value: float) -> str:
    """The value to four significant digits or, from 1,000 up to 1e12, as a whole number."""
    if math.isnan(value):
        return BLANK
    if value == 0:
        return "0"
    is_large = 999.95 <= abs(value) < 1e12  # Four digits would round the least of these to 1000.
    text = f"{value:,.0f}" if is_large else f"{value:#.4g}"
    return text.replace("-", "−")


def _count(value: int) -> str:
    return BLANK if pd.isna(value) else f"{value:,}"


def _duration(seconds: float) -> str:
    # From 0.9995, three digits round up to the next unit: "1 ms", and not "1e+03 µs".
    if seconds < 0.9995e-3:
        return f"{seconds * 1e6:.3g} µs"
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:,.1f} s"


def _value(cell: object) -> str:
    """A cell of the user's table."""
    if pd.isna(cell) is True:  # For a cell that holds a list, isna gives an array.
        return "missing"
    text = f"{cell:.7g}" if isinstance(cell, float | np.floating) else text_of(cell)
    return printable(text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…")


class AuditWording:
    """Puts one audit into words."""

    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._metric = printable(findings.metric.name)
        self._has_classes = findings.truth.classes is not None
        self._interval_title = f"{100 * findings.confidence:g}% interval"

    @property
    def subject(self) -> str:
        """Which models were compared, on how many rows."""
        names = self._findings.models["name"]
        n_rows = len(self._findings.truth.y)
        return printable(
            f"The small model, {names['small']}, against the large one, {names['large']}, "
            f"on {n_rows:,} rows."
        )

    @property
    def quantity(self) -> str:
        """The name of what is compared in each row: the prediction, or a probability."""
        classes, positive = self._findings.truth.classes, self._findings.positive
        if classes is None:
            return "prediction"
        return (
            "probability" if positive is None else f"probability of '{_value(classes[positive])}'"
        )

    @property
    def _n_observations(self) -> int:
        """The number of groups of rows, or of rows if they have no groups."""
        return int(self._findings.truth.units.max()) + 1

    def excess_in_brief(self) -> str:
        small = self._findings.models.loc["small"]
        interval = _interval(small["low"], small["high"])
        return f"excess {self._metric} {_signed_percent(small['excess'])}, {interval}"

    def summary(self) -> list[str]:
        """The findings that a reviewer reads first, a sentence or two each."""
        sentences = [self._score_sentence(), *self._change_sentences()]
        models = self._findings.models
        if "retrained" in models.index:
            rival = _signed_percent(models.at["retrained", "excess"])
            sentences.append(f"A model retrained at the same size has an excess of {rival}.")
        if checks := self._findings.constraints:
            n_kept = sum(not check.violations for check in checks)
            sentences.append(f"Constraints kept: {n_kept} of {len(checks)}.")
        if self._n_observations < _FEW_OBSERVATIONS:
            sentences.append("With so few rows or groups, the intervals are rough.")
        return sentences

    def _score_sentence(self) -> str:
        large, small = (self._findings.models.loc[role] for role in ("large", "small"))
        if small["low"] > 0:
            verdict = "These rows show that it is worse."
        elif small["high"] < 0:
            verdict = "These rows show that it is better."
        else:
            verdict = "These rows do not show which is better."
        interval = _interval(small["low"], small["high"]).replace(BLANK, "undefined")
        return (
            f"The small model's {self._metric} is {_number(small['score'])}, against "
            f"{_number(large['score'])}: an excess loss of {_signed_percent(small['excess'])} "
            f"({self._interval_title}: {interval}). {verdict}"
        )

    def _change_sentences(self) -> Iterator[str]:
        findings = self._findings
        if findings.is_changed is not None:
            share = percent(findings.models.at["small", "changed"])
            yield f"The label changes in {findings.is_changed.sum():,} of the rows ({share})."
        if findings.moves is not None:
            sizes = findings.moves.sizes
            mean = np.average(sizes, weights=findings.truth.weights)
            yield (
                f"A row's {self.quantity} moves by {self._spell(mean)} on average, and by "
                f"{self._spell(sizes.max())} at most."
            )

    def _spell(self, value: float) -> str:
        """A value as text: a probability to three decimals, or a numeric target to four digits."""
        if not self._has_classes or math.isnan(value):
            return _number(value)
        return f"{value:.3f}".replace("-", "−")

    def scores(self) -> Grid:
        """A row for each model."""
        header = ["Model", self._metric, "Excess", self._interval_title, "Calibration error"]
        if self._has_classes:
            header.append("Labels changed")
        rows = []
        for role, model in self._findings.models.iterrows():
            against_large = [
                _signed_percent(model["excess"]),
                _interval(model["low"], model["high"]),
            ]
            changed = percent(model["changed"])
            if role == "large":
                against_large, changed = ["", ""], ""
            calibration = self._spell(model["calibration_error"])
            row = [role.title(), _number(model["score"]), *against_large, calibration]
            if self._has_classes:
                row.append(changed)
            rows.append(row)
        return Grid("Scores", header, rows)

    def sizes(self) -> Grid:
        """Each model's size and speed."""
        n_in_batch = min(len(self._findings.truth.y), BATCH_ROWS)
        header = [
            "Model",
            "Trees",
            "Nodes",
            "Bytes",
            "Stored as",
            "One row",
            f"{n_in_batch:,} rows",
        ]
        rows = [
            [
                role.title(),
                *map(_count, model[["trees", "nodes", "bytes"]]),
                BLANK if pd.isna(model["stored_as"]) else model["stored_as"],
                *map(_duration, model[["seconds_for_row", "seconds_for_batch"]]),
            ]
            for role, model in self._findings.models.iterrows()
        ]
        return Grid("Size and speed", header, rows)

    def subgroups(self) -> Grid | None:
        """A row for each group, or None if no groups were asked for."""
        if self._findings.by is None:
            return None
        name = printable(self._findings.by)
        header = [name, "Rows", "Large", "Small", "Excess", self._interval_title]
        if self._has_classes:
            header.append("Labels changed")
        rows = []
        for group in self._findings.subgroups.itertuples():
            excess = _signed_percent(group.excess)
            row = [
                printable(group.group),
                _count(group.rows),
                _number(group.large),
                _number(group.small),
                f"{MARK} {excess}" if group.low > 0 else excess,
                _interval(group.low, group.high),
            ]
            if self._has_classes:
                row.append(percent(group.changed))
            rows.append(row)
        return Grid(f"The {self._metric} by {name}", header, rows)

    def moves_header(self) -> list[str]:
        return ["Row", *self._move_columns().values()]

    def _move_columns(self) -> dict[str, str]:
        """The title of each column of the frame of moves that is shown."""
        titles = {"true": "True", "large_label": "Large's label", "small_label": "Small's label"}
        if self._findings.positive is None:
            titles["probability_of"] = "Probability of"
        titles |= {"large": "Large", "small": "Small", "move": "Move"}
        return {key: title for key, title in titles.items() if key in self._findings.largest_moves}

    def moved_rows(self) -> list[MovedRow]:
        """The rows that moved most, with their features."""
        moves = self._findings.largest_moves.to_dict("records")
        features = self._findings.moved_rows
        shown = features.iloc[:, :_MOST_FEATURES_SHOWN].astype(object)
        n_hidden = features.shape[1] - shown.shape[1]
        rows = []
        for move, values in zip(moves, shown.itertuples(index=False, name=None), strict=True):
            cells = [self._move_cell(column, move[column]) for column in self._move_columns()]
            pairs = [
                f"{printable(str(name))} = {_value(value)}"
                for name, value in zip(shown.columns, values, strict=True)
            ]
            if n_hidden:
                pairs.append(f"and {n_hidden:,} more")
            rows.append(MovedRow([str(move["row"]), *cells], ", ".join(pairs)))
        return rows

    def _move_cell(self, column: str, value: float) -> str:
        if column == "move":
            plus = "+" if value > 0 else ""
            return plus + self._spell(value)
        is_label = self._has_classes and column not in ("large", "small")
        return _value(value) if is_label else self._spell(value)

    @property
    def moves_title(self) -> str:
        if self._findings.moves is None:
            return "The first rows whose label changed"
        return f"The largest moves in a row's {self.quantity}"

    def notes(self) -> list[str]:
        """What a reader must know to read the figures rightly."""
        findings = self._findings
        method = "Fieller's" if findings.metric.is_sum else f"{RESAMPLES:,} bootstrap samples"
        is_grouped = self._n_observations < len(findings.truth.y)
        timed = ", ".join(f"{role} as {name}" for role, name in findings.models["timed_in"].items())
        notes = [
            "The figures hold for new rows only if these rows had no part in fitting or choosing "
            "either model. Rows are numbered from 0.",
            "The excess is how much worse a model scores than the large one, as a share of the "
            f"large one's score. Its interval is paired ({method}), and counts each "
            f"{'group of rows' if is_grouped else 'row'} as one observation.",
            f"The calibration error is the mean gap between the {self.calibrated} and the "
            f"outcome, in up to {N_BINS} bins of about equal size.",
            printable(
                f"Times are medians by the clock, on the machine that ran the audit: {timed}."
            ),
        ]
        if findings.by is not None:
            notes.append(
                f"{MARK} marks a subgroup whose whole interval is above zero. Among many "
                "subgroups, some are marked by chance."
            )
        if findings.constraints:
            notes.append("Constraints are checked on the small model, with these rows.")
        if findings.rival is not None:
            leaves, rate, rounds = findings.rival
            notes.append(
                "The retrained model is scikit-learn's histogram boosting, with at most the small "
                f"model's nodes and no constraints. Of {LEAVES[0]} to {LEAVES[-1]} leaves and "
                f"learning rates from {RATES[0]} to {RATES[-1]}, the best on "
                f"{VALIDATION_SHARE:.0%} of the training rows was fitted to them all: leaves "
                f"{leaves}, rate {rate}, rounds {rounds:,}. "
                "Its times leave out the encoding of the rows."
            )
        return notes

    @property
    def calibrated(self) -> str:
        """The name of the quantity whose calibration is measured."""
        of_likeliest = self._has_classes and self._findings.positive is None
        return "probability of the likeliest class" if of_likeliest else self.quantity

    def text(self) -> str:
        """The summary, the tables and the notes, for a terminal."""
        moves = Grid(
            self.moves_title, self.moves_header(), [row.cells for row in self.moved_rows()]
        )
        grids = [self.scores(), self.sizes(), self.subgroups(), moves]
        paragraphs = [
            textwrap.wrap(" ".join([self.subject, *self.summary()]), 100),
            constraint_lines(self._findings.constraints),
            *(grid_lines(grid) for grid in grids if grid and grid.rows),
            textwrap.wrap(" ".join(self.notes()), 100),
        ]
        return "\n\n".join("\n".join(paragraph) for paragraph in paragraphs if paragraph)
