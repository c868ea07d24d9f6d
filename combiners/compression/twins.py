"""A second model of the same settings, which has not seen the rows that are set aside."""

from numbers import Integral
from typing import Any

from combiners.compression.fitting import settings_of
from combiners.compression.rows import SET_ASIDE
from combiners.compression.teachers import Teacher, teacher_of
from treesearch.data.dataset import Dataset
from treesearch.data.mixing import as_table
from treesearch.interop.fitting import fitted_copy


def twin_of(model: Any, teacher: Teacher, rows: Dataset, seed: int) -> Teacher | None:
    """None if the model came without its settings, or needs more than rows to be fitted."""
    if (twin := settings_of(model)) is None:
        return None
    data = as_table(rows.schema, rows.X), rows.targets
    try:
        if "random_state" in twin.get_params():
            twin.set_params(random_state=seed % 2**31)
        if teacher.is_forest:
            twin.set_params(oob_score=False, verbose=0)
            if isinstance(twin.max_samples, Integral):
                count = int(int(twin.max_samples) * (1 - SET_ASIDE))
                twin.max_samples = min(max(count, 1), len(rows))
        return teacher_of(fitted_copy(twin, *data, rows.weights, "the model"), data)
    except Exception:  # A user's model may raise anything.
        return None
