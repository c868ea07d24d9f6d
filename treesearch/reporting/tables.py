"""The figures of segments as text, for the page, a notebook and the terminal."""

import math
import textwrap
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from treesearch.core.display import printable
from treesearch.reporting.figures import Figures
from treesearch.reporting.grids import (
    BLANK,
    MARK,
    Grid,
    aligned,
    amount,
    decimals,
    grid_lines,
    percent,
)
from treesearch.tree.wording import target_text

_MOST_IN_DETAIL = 4
"""Of more samples than this, only the first and the last are shown in full."""
_SEGMENTS_ACROSS = 12


class SegmentBlock(NamedTuple):
    """One segment's rule, and a row of figures for each sample shown."""

    number: int
    rule: str
    predicted: str
    rows: list[list[str]]


class Heading(NamedTuple):
    """A column of a table. ``spell`` makes a cell's text from a row's values in ``columns``."""

    title: str
    columns: tuple[str, ...]
    spell: Callable[..., str]

    def cell(self, row: Mapping[str, object]) -> str:
        return self.spell(*(row[column] for column in self.columns))


class Wording:
    """Puts one table of segments into words."""

    def __init__(self, figures: Figures) -> None:
        self._figures = figures

    @property
    def subject(self) -> str:
        """What is measured, such as "rate of loan = bad" or "mean of price"."""
        schema = self._figures.tree.schema
        if schema.classes is None or self._figures.positive is None:
            return printable(f"mean of {schema.target}")
        return printable(f"rate of {schema.target} = {schema.classes[self._figures.positive]}")

    @property
    def samples_in_detail(self) -> list[str]:
        """The samples that have a row under each segment."""
        samples = self._figures.samples
        return samples if len(samples) <= _MOST_IN_DETAIL else [samples[0], samples[-1]]

    def value(self, value: float) -> str:
        """A rate or a mean as text."""
        if self._figures.positive is not None:
            return percent(value)
        return BLANK if math.isnan(value) else target_text(self._figures.tree, value)

    def segment_header(self) -> list[str]:
        """The titles over the rows of `segment_blocks`."""
        return [heading.title for heading in self._segment_headings()]

    def segment_blocks(self) -> Iterator[SegmentBlock]:
        """The segments, from the highest prediction down."""
        headings = self._segment_headings()
        samples = [self._figures.ranked(name).to_dict("records") for name in self.samples_in_detail]
        # Every sample ranks the segments alike, so these are one segment's records in each sample.
        for records in zip(*samples, strict=True):
            first = records[0]
            yield SegmentBlock(
                number=first["segment"],
                rule="All rows" if self._figures.tree.n_nodes == 1 else printable(first["rule"]),
                predicted=self.value(first["predicted"]),
                rows=[[heading.cell(record) for heading in headings] for record in records],
            )

    def summary(self) -> Grid:
        """A row for each sample."""
        frame = self._figures.by_sample
        headings = [
            *self._size_headings(),
            Heading("Events", ("events",), amount),
            Heading(self._figures.measure.title(), (self._figures.measure,), self.value),
            self._interval_heading(),
            Heading("AUC", ("auc",), decimals(3)),
        ]
        if len(frame) > 1:
            headings.append(Heading("PSI", ("psi",), decimals(3)))
        headings.append(Heading("Out of order", ("out_of_order",), amount))
        headings += self._sum_headings()
        headings = [heading for heading in headings if heading.columns[0] in frame]
        rows = [[heading.cell(row) for heading in headings] for row in frame.to_dict("records")]
        return Grid("Samples", [heading.title for heading in headings], rows)

    def drift(self) -> list[Grid]:
        """The rates and the shares, with a row for each sample and a column for each segment."""
        if len(self._figures.samples) == 1:
            return []
        rates = self._across(f"The {self.subject}, by segment", self._measure_heading())
        shares = self._across("The share of rows, by segment", Heading("", ("share",), percent))
        return [*rates, *shares]

    def text(self, constraints: list[str]) -> str:
        """The summary, the lines on ``constraints``, the segments and the rest, for a terminal."""
        blocks = list(self.segment_blocks())
        # The rows of all the segments are aligned together, and then put back under their rules.
        all_rows = [row for block in blocks for row in block.rows]
        header, *lines = aligned([self.segment_header(), *all_rows])
        segments = [f"    {header}"]
        unused_lines = iter(lines)
        for block in blocks:
            segments.append(f"{block.number}: {block.rule} (predicted {block.predicted})")
            segments += [f"    {line}" for line in islice(unused_lines, len(block.rows))]
        paragraphs = [[f"The {self.subject}"], grid_lines(self.summary()), constraints, segments]
        if self.samples_in_detail != self._figures.samples:
            paragraphs += [grid_lines(grid) for grid in self.drift()]
        paragraphs.append(textwrap.wrap(" ".join(self.notes()), 100))
        return "\n\n".join("\n".join(paragraph) for paragraph in paragraphs if paragraph)

    def notes(self) -> list[str]:
        """What a reader must know to read the figures rightly."""
        figures = self._figures
        columns = figures.by_segment
        interval = "Student's t" if figures.positive is None else "Wilson's"
        notes = [
            f"Segments are ranked by the tree's prediction. {MARK} marks a {figures.measure} that "
            f"is higher than that of the segment ranked just above. Intervals are {interval}."
        ]
        if self.has_gains:
            whole = "the target's total" if figures.positive is None else "all events"
            notes.append(
                f"Lift is a segment's {figures.measure} over its sample's. Gain is the share of "
                f"{whole} in a segment and those ranked above it."
            )
        if len(figures.samples) > 1:
            notes.append(
                "PSI, the population stability index, measures how far the segments' shares have "
                f"moved from those in {printable(figures.samples[0])}. By custom, under 0.1 is "
                "stable and over 0.25 is a large shift. An empty segment counts as half a row."
            )
        if "weight" in columns:
            notes.append("In every figure but Rows, a row of weight 2 counts as two rows.")
        notes.append(self._missing_note())
        return notes

    @property
    def has_gains(self) -> bool:
        """Whether lift and gain are defined for any sample."""
        return bool(self._figures.by_segment["gain"].notna().any())

    def _missing_note(self) -> str:
        note = (
            'A missing value meets only the conditions that say "missing". '
            "A category that the tree does not know counts as missing."
        )
        if "shared_rows" not in self._figures.by_sample:
            return note
        return (
            f"{note} Where no branch takes a missing value, the tree shares the row among them, "
            "and it is counted in the segment that gets the largest part. Rows counted in this "
            f"way: {self._figures.by_sample['shared_rows'].sum():,}."
        )

    def _segment_headings(self) -> list[Heading]:
        headings = [
            *self._size_headings(),
            Heading("Share", ("share",), percent),
            self._measure_heading(),
            self._interval_heading(),
            Heading("Events", ("events",), amount),
        ]
        if self.has_gains:
            headings.append(Heading("Lift", ("lift",), decimals(2)))
            headings.append(Heading("Gain", ("gain",), percent))
        headings += self._sum_headings()
        return [heading for heading in headings if heading.columns[0] in self._figures.by_segment]

    def _size_headings(self) -> list[Heading]:
        return [
            Heading("Sample", ("sample",), printable),
            Heading("Rows", ("rows",), amount),
            Heading("Weight", ("weight",), amount),
        ]

    def _measure_heading(self) -> Heading:
        def marked(value: float, is_out_of_order: bool) -> str:
            return f"{MARK} {self.value(value)}" if is_out_of_order else self.value(value)

        measure = self._figures.measure
        return Heading(measure.title(), (measure, "out_of_order"), marked)

    def _interval_heading(self) -> Heading:
        def interval(low: float, high: float) -> str:
            return BLANK if math.isnan(low) else f"{self.value(low)} to {self.value(high)}"

        return Heading(f"{100 * self._figures.confidence:g}% interval", ("low", "high"), interval)

    def _sum_headings(self) -> list[Heading]:
        return [
            Heading(printable(f"Sum of {name}"), (column,), amount)
            for name, column in self._figures.sum_columns.items()
        ]

    def _across(self, title: str, heading: Heading) -> Iterator[Grid]:
        """One figure of every sample and segment, in tables that are narrow enough to print."""
        figures = self._figures
        numbers = [str(number) for number in figures.ranked(figures.samples[0])["segment"]]
        cells = {
            printable(sample): list(map(heading.cell, figures.ranked(sample).to_dict("records")))
            for sample in figures.samples
        }
        for start in range(0, len(numbers), _SEGMENTS_ACROSS):
            shown = slice(start, start + _SEGMENTS_ACROSS)
            rows = [[sample, *row[shown]] for sample, row in cells.items()]
            caption = title if start == 0 else f"{title}, continued"
            yield Grid(caption, ["Sample", *numbers[shown]], rows)
