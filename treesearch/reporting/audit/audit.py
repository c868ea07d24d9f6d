"""`audit`, and the value that it returns."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from attrs import frozen
from numpy.typing import ArrayLike

from treesearch.constraints.protocol import Constraint
from treesearch.core.errors import DataError
from treesearch.data.dataset import Data, Dataset, is_pair
from treesearch.data.frames import TableLike
from treesearch.data.labels import Label
from treesearch.io.files import PathLike, write_files
from treesearch.metrics.metric import MetricLike
from treesearch.reporting.audit.auditing import AuditJob, run_audit
from treesearch.reporting.audit.findings import Findings
from treesearch.reporting.audit.models import AuditedModel
from treesearch.reporting.audit.wording import AuditWording


@frozen(eq=False, repr=False)
class Audit:
    """What `audit` returns. It prints as a summary, and a notebook shows it as tables."""

    _findings: Findings
    _title: str | None

    @property
    def metric(self) -> str:
        """The name of the metric."""
        return self._findings.metric.name

    @property
    def excess(self) -> float:
        """How much worse the small model scores, as a share of the large one's score."""
        return float(self._findings.models.at["small", "excess"])

    @property
    def interval(self) -> tuple[float, float]:
        """The paired confidence interval of `excess`."""
        small = self._findings.models.loc["small"]
        return float(small["low"]), float(small["high"])

    @property
    def changed(self) -> float | None:
        """The share of the rows whose label changed, or None for a numeric target."""
        if self._findings.is_changed is None:
            return None
        return float(self._findings.models.at["small", "changed"])

    @property
    def violations(self) -> list[str]:
        """A sentence for each way in which the small model breaks the constraints."""
        return [sentence for check in self._findings.constraints for sentence in check.violations]

    @property
    def models(self) -> pd.DataFrame:
        """A row for "large", "small" and any "retrained", with its score, size and speed."""
        return self._findings.models.copy()

    @property
    def moves(self) -> pd.DataFrame:
        """The rows whose predictions moved most. ``row`` is the position in ``X``."""
        return self._findings.largest_moves.copy()

    @property
    def subgroups(self) -> pd.DataFrame:
        """A row for each group of ``by``, with both scores and the excess."""
        return self._findings.subgroups.copy()

    @property
    def calibration(self) -> pd.DataFrame:
        """A row for each model and bin, with the mean prediction and the mean outcome."""
        return self._findings.calibration.copy()

    def save(self, path: PathLike) -> None:
        """Write one .html page, atomically."""
        from treesearch.reporting.audit.page import page_html

        check_page_name(path)
        write_files({path: page_html(self._findings, self._title).encode()})

    def __repr__(self) -> str:
        wording = AuditWording(self._findings)
        return f"Audit({wording.excess_in_brief()})"

    def __str__(self) -> str:
        return AuditWording(self._findings).text()

    def _repr_html_(self) -> str:
        from treesearch.reporting.audit.page import notebook_html

        return notebook_html(self._findings)


def audit(
    large: object,
    small: object,
    X: TableLike | Data,
    y: ArrayLike | None = None,
    *,
    sample_weight: ArrayLike | None = None,
    metric: MetricLike | None = None,
    by: str | ArrayLike | None = None,
    constraints: Sequence[Constraint] = (),
    retrain: Data | None = None,
    positive: Label | None = None,
    classes: Sequence[Label] | None = None,
    moves: int = 10,
    confidence: float = 0.95,
    seed: int = 0,
    title: str | None = None,
) -> Audit:
    """Compare a small model with the large one that it is to replace, on rows that chose neither.

    Args:
        large: Any fitted model or pipeline, a `Tree`, a `TreeEnsemble`, or the path of a model's
            file. It is not changed.
        small: Another such model, of the same target.
        X: Rows that neither model was fitted on or chosen by, or a `Dataset` or (X, y) of them.
            The groups of a `Dataset` count as one observation each in the intervals.
        y: Their targets.
        sample_weight: Their weights.
        metric: Whatever `treesearch.metric` takes. By default log loss or squared error, or the
            error rate if a model gives no probabilities.
        by: A column's name, or a value for each row, that divides the rows into subgroups. Dates
            are grouped by month, and many different numbers by quartile.
        constraints: Constraints to check on the small model, with these rows.
        retrain: Training rows, as (X, y) or a `Dataset`. Plain boosting is then tuned and fitted
            on them with as many nodes as the small model has, and is audited beside it.
        positive: The class whose probability is shown. Of two it is by default 1 or True, or else
            the rarer.
        classes: The labels of a model's classes 0, 1 and so on, if not in sorted order.
        moves: How many of the rows that moved most are listed. With 0, the page holds no row.
        confidence: The coverage of the intervals.
        seed: The seed of the bootstrap and of the retraining.
        title: The heading of the page.

    Returns:
        A report to print or to show in a notebook. It has ``excess``, ``interval``, ``changed``
            and ``violations``; the frames ``models``, ``moves``, ``subgroups`` and
            ``calibration``; and ``save(path)``, which writes one HTML page.
    """
    if y is None and sample_weight is None and is_pair(X):
        sample_weight = X[2] if len(X) == 3 else None
        X, y = X[0], X[1]
    is_dataset = isinstance(X, Dataset)
    lacks_targets = not is_dataset and y is None
    is_given_twice = is_dataset and (y is not None or sample_weight is not None)
    if lacks_targets or is_given_twice:
        raise DataError("give X and y, or else a Dataset or (X, y, weights) with its own weights")
    job = AuditJob(
        rows=X,
        y=y,
        weights=sample_weight,
        metric=metric,
        by=by,
        constraints=constraints,
        retrain=retrain,
        positive=positive,
        classes=None if classes is None else list(classes),
        n_moves=moves,
        confidence=confidence,
        seed=seed,
    )
    models = AuditedModel("the large model", large, X), AuditedModel("the small model", small, X)
    return Audit(run_audit(*models, job), title)


def check_page_name(path: PathLike) -> None:
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise DataError(f"cannot write an audit to {path}: end its name in .html")
