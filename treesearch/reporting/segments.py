"""A tree's leaves as a table of segments."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from attrs import frozen

from treesearch.constraints.protocol import Constraint
from treesearch.core.errors import DataError, MethodError, check_number
from treesearch.data.dataset import Data
from treesearch.data.labels import Label
from treesearch.io.files import PathLike, write_files
from treesearch.reporting.constraints import ConstraintCheck, check_constraints, constraint_lines
from treesearch.reporting.figures import Figures, count_figures
from treesearch.reporting.samples import Sample, named_datasets, routed_samples
from treesearch.reporting.tables import Wording
from treesearch.tree.naming import named_after
from treesearch.tree.tree import Tree, check_tree
from treesearch.view.export import positive_class


@frozen(eq=False, repr=False)
class Segments:
    """What `segments` returns. It prints as a table, and a notebook shows it as one."""

    _figures: Figures
    _title: str
    _constraints: Sequence[ConstraintCheck]

    def to_frame(self) -> pd.DataFrame:
        """A row for each sample and segment."""
        return self._figures.by_segment.copy()

    def summary(self) -> pd.DataFrame:
        """A row for each sample, with its rate or mean, AUC, PSI and sums."""
        return self._figures.by_sample.copy()

    @property
    def violations(self) -> list[str]:
        """A sentence for each way in which the tree breaks the constraints."""
        return [sentence for check in self._constraints for sentence in check.violations]

    def save(self, path: PathLike) -> None:
        """Write an .html page, an .xlsx workbook or a .csv file, atomically."""
        write_files({path: self.render(table_format(path))})

    def render(self, format: str = "html") -> bytes:
        """The content of the file that `save` writes: "html", "xlsx" or "csv"."""
        if format == "html":
            from treesearch.reporting.page import page_html

            return page_html(self._figures, self._title, self._constraints).encode()
        from treesearch.reporting.spreadsheets import segments_csv, segments_xlsx

        if format == "xlsx":
            return segments_xlsx(self._figures, self._title, self._constraints)
        if format == "csv":
            return segments_csv(self._figures).encode()
        raise MethodError(f"format must be one of 'html', 'xlsx', 'csv'; got {format!r}")

    def __repr__(self) -> str:
        n_samples = len(self._figures.samples)
        return f"Segments({self._figures.tree.n_leaves} segments, {n_samples} samples)"

    def __str__(self) -> str:
        return Wording(self._figures).text(constraint_lines(self._constraints))

    def _repr_html_(self) -> str:
        from treesearch.reporting.page import notebook_html

        return notebook_html(self._figures, self._constraints)


def segments(
    tree: Tree,
    samples: Data | Mapping[str, Data],
    *,
    sums: Iterable[str] = (),
    by: str | None = None,
    positive: Label | None = None,
    constraints: Sequence[Constraint] = (),
    confidence: float = 0.95,
    title: str | None = None,
) -> Segments:
    """Each leaf's rule, size, rate or mean, lift and gain, in one or more samples.

    The leaves are numbered 1, 2, 3... from left to right, as by ``to_sql(segment=True)``. A row
    counts in the leaf that `Tree.apply` gives it.

    Args:
        tree: The tree.
        samples: Rows with their targets, or several such samples by name. Drift is measured
            from the first.
        sums: The extras or features to add up in each segment.
        by: An extra or a feature, each of whose values makes a sample. Dates are grouped by
            month. The first of several samples stays whole.
        positive: The class whose rate is given: by default 1 or True, or else the rarest.
        constraints: Constraints to check, on the rows of the first sample.
        confidence: The coverage of the intervals.
        title: The heading of the page.

    Returns:
        A table to print or to show in a notebook. Its ``to_frame()`` has a row for each sample
            and segment, and its ``summary()`` one for each sample. Its ``save(path)`` writes
            .html, .xlsx or .csv.
    """
    check_tree(tree)
    check_number("confidence", confidence, 0, 1, strict=True)
    sums = [sums] if isinstance(sums, str) else list(sums)
    _check_column_names(sums, by)
    datasets = named_datasets(tree, samples)
    first = next(iter(datasets.values()))
    tree = named_after(tree, first)
    routed = routed_samples(tree, datasets, sums, by)
    figures = count_figures(tree, routed, _rated_class(tree, positive, routed[0]), confidence)
    checks = check_constraints(tree, constraints, first)
    return Segments(figures, title or f"Segments of {tree.schema.target}", checks)


def table_format(path: PathLike) -> str:
    """The format that a file's name asks for."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".html", ".htm", ".xlsx", ".csv"):
        raise DataError(f"cannot write segments to {path}: end its name in .html, .xlsx or .csv")
    return "html" if suffix == ".htm" else suffix.removeprefix(".")


def _check_column_names(sums: Sequence[object], by: object) -> None:
    are_names = all(isinstance(name, str) for name in sums) and isinstance(by, str | None)
    if not are_names:
        raise MethodError(
            "sums= and by= take the names of columns; add values to a sample with data.with_extras"
        )


def _rated_class(tree: Tree, positive: Label | None, reference: Sample) -> int | None:
    """The position of the positive class, or None for a numeric target."""
    if tree.schema.is_regression:
        if positive is not None:
            raise MethodError("a regression tree has no positive class; leave it out")
        if tree.values.shape[1] > 1:
            raise DataError("the tree predicts several numbers; give one that predicts one")
        return None
    totals = tree.counts[0]
    if np.allclose(totals, totals[0]):
        # Balanced class weights hide which class is rare, but the rows show it.
        in_sample = np.bincount(reference.y.astype(np.int64), minlength=len(totals))
        # The slice leaves out any classes that the tree lacks.
        totals = in_sample[: len(totals)].astype(np.float64)
    return positive_class(tree, positive, totals)
