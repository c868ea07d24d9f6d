"""Means, tests and ranks from a study's records."""

import statistics
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from attrs import field, frozen

from treesearch.core.values import Floats
from treesearch.study.design import Failure, Record
from treesearch.study.significance import LEVEL, Ranking, corrected_t_test, friedman, holm


def _column(records: Sequence[Record], key: str) -> Floats:
    return np.array([record[key] for record in records], dtype=np.float64)


@frozen(eq=False, repr=False, kw_only=True)
class Summary:
    """See `Study`."""

    methods: Mapping[str, Any]
    baseline: str
    protocol: str
    seed: int
    failures: tuple[Failure, ...] = field(converter=tuple[Failure, ...])
    _records: Sequence[Record]
    datasets: Mapping[str, Any]
    bounds: tuple[str, ...] = ()  # Shown beside the methods, but neither tested nor ranked.
    _independent: bool = False  # The folds share no training rows.

    @cached_property
    def _cells(self) -> dict[str, dict[str, list[Record]]]:
        cells: dict[str, dict[str, list[Record]]] = {}
        for record in self._records:
            cells.setdefault(record["dataset"], {}).setdefault(record["method"], []).append(record)
        return cells

    @cached_property
    def records(self) -> list[Record]:
        """One dict for each data set, method and fold."""
        shown = (record for record in self._records if record["method"] in self.methods)
        return [{k: v for k, v in record.items() if k != "frontier"} for record in shown]

    @cached_property
    def results(self) -> list[Record]:
        """One dict for each data set and method: means over the folds, and the tests."""
        return [row for dataset in self._cells for row in self._summarise(dataset)]

    def _summarise(self, dataset: str) -> list[Record]:
        cells = self._cells[dataset]
        rows = {name: self._means(cells[name]) for name in self.methods if name in cells}
        if self.baseline not in cells:
            return list(rows.values())
        base = _column(cells[self.baseline], "error")
        tested = [name for name in rows if name not in (self.baseline, *self.bounds)]
        gaps = {name: _column(cells[name], "error") - base for name in tested}
        folds = cells[self.baseline]
        counted = not self._independent and self._task(dataset) == "classification"
        step = 1 / folds[0]["test_rows"] if counted else 0.0
        raw = [corrected_t_test(gaps[name], self._overlap(folds), step) for name in tested]
        for name, p in zip(tested, holm(raw), strict=True):
            verdict = "tie" if p >= LEVEL else "win" if gaps[name].mean() < 0 else "loss"
            rows[name].update(p_value=p, verdict=verdict)
        return list(rows.values())

    def _task(self, dataset: str) -> str:
        return "regression" if self.datasets[dataset].y.dtype.kind == "f" else "classification"

    def _overlap(self, folds: Sequence[Record]) -> float:
        shared = _column(folds, "test_rows").sum() / _column(folds, "train_rows").sum()
        return 0.0 if self._independent else float(shared)

    def _means(self, folds: Sequence[Record]) -> Record:
        row: Record = {}
        for key, first in folds[0].items():
            if isinstance(first, str):
                row[key] = first
            elif key not in ("fold", "frontier", "train_rows", "test_rows"):
                mean = float(_column(folds, key).mean())
                row[key] = None if np.isnan(mean) else mean
        row["task"] = self._task(row["dataset"])
        row["error_sd"] = float(_column(folds, "error").std(ddof=min(1, len(folds) - 1)))
        if "optimum_leaves" in row:
            gaps = _column(folds, "leaves") - _column(folds, "optimum_leaves")
            sure = corrected_t_test(gaps, self._overlap(folds), step=1) < LEVEL
            row["size_ratio"] = row["leaves"] / row["optimum_leaves"]
            row["bias"] = "unclear" if not sure else "under" if gaps.mean() > 0 else "over"
        return {**row, "p_value": None, "verdict": None}

    @cached_property
    def _common(self) -> list[Record]:
        """The results that can be averaged: one task, on the sets that have the most methods."""
        rows = [row for row in self.results if row["task"] == "classification"] or self.results
        names: dict[str, set[str]] = {}
        for row in rows:
            names.setdefault(row["dataset"], set()).add(row["method"])
        fullest = max(names.values(), key=len, default=set())
        return [row for row in rows if names[row["dataset"]] == fullest]

    @cached_property
    def overall(self) -> list[Record]:
        """One dict for each method: means over the data sets, and wins, ties and losses.

        Sizes are geometric means, and so are regression errors, whose scales differ. Only sets on
        which every method ran are averaged, and regression sets only if there are no others.
        """
        groups = ([row for row in self._common if row["method"] == name] for name in self.methods)
        return [_over_sets(rows) for rows in groups if rows]

    @cached_property
    def ranking(self) -> Ranking | None:
        """Friedman ranks by error, or None with fewer than two methods or data sets."""
        rows = [row for row in self._common if row["method"] not in self.bounds]
        methods = list(dict.fromkeys(row["method"] for row in rows))
        if len(methods) < 2 or len(rows) < 2 * len(methods):
            return None
        return friedman(methods, _column(rows, "error").reshape(-1, len(methods)))


def cells_of(summary: Summary) -> dict[str, dict[str, list[Record]]]:
    """The folds' records, by data set and then by method."""
    return summary._cells


def averaged_rows(summary: Summary) -> list[Record]:
    return summary._common


def _over_sets(rows: Sequence[Record]) -> Record:
    whole: Record = {"method": rows[0]["method"], "task": rows[0]["task"], "datasets": len(rows)}
    parts = ("excess", "strategy_part", "evaluation_part", "graft_part")
    for key in ("error", "leaves", "size_ratio", *parts):
        values = [row.get(key) for row in rows]
        if None in values:
            whole[key] = None
        elif key in ("leaves", "size_ratio") or (key, whole["task"]) == ("error", "regression"):
            whole[key] = statistics.geometric_mean(values) if all(values) else 0.0  # type: ignore[arg-type]
        else:
            whole[key] = statistics.fmean(values)  # type: ignore[arg-type]
    for key, verdict in (("wins", "win"), ("ties", "tie"), ("losses", "loss")):
        whole[key] = sum(row["verdict"] == verdict for row in rows)
    for bias in ("under", "over"):
        whole[bias] = sum(row.get("bias") == bias for row in rows)
    return whole
