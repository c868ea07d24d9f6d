"""Dividing rows for a method, for callers that have data but no tree."""

from typing import Any

from treesearch.data.dataset import Dataset
from treesearch.pruning.method import Method

HOLDOUT_SHARE = 0.3


def data_for(
    method: Method, data: Dataset, seed: int, share: float = HOLDOUT_SHARE
) -> dict[str, Any]:
    """The ``train`` and ``holdout`` that a method gets: a holdout only if it needs one."""
    if "holdout" not in method.needs:
        return {"train": data, "holdout": None}
    # One row grows a lone leaf, which no holdout can change.
    train, holdout = data.split(share, seed=seed) if len(data) > 1 else (data, data)
    return {"train": train, "holdout": holdout}
