"""A second model of the same settings, which has not seen the rows that are set aside."""

from numbers import Integral
from typing import Any

from combiners.compression.fitting import settings_of
from combiners.compression.rows import SET_ASIDE
from combiners.compression.teachers import Teacher, teacher_of
from treesearch.core.errors import MethodError
from treesearch.data.dataset import Dataset
from treesearch.data.mixing import as_table
from treesearch.interop.fitting import fitted_copy

_UNSEEN = "the model must be scored on rows that it has not seen, and no copy of it can be fitted"


def twin_of(model: Any, teacher: Teacher, seed: int, rows: Dataset) -> Teacher:
    """A forest that came without its settings, as a file does, stands for itself."""
    if teacher.is_forest and not hasattr(model, "fit"):
        return teacher
    if (twin := settings_of(model)) is None:
        raise MethodError(f"{_UNSEEN}; give a holdout")
    table = as_table(rows.schema, rows.X)
    try:
        if teacher.is_forest:
            twin.set_params(oob_score=False, verbose=0, random_state=seed % 2**32)
            if isinstance(twin.max_samples, Integral):
                count = int(int(twin.max_samples) * (1 - SET_ASIDE))
                twin.max_samples = min(max(count, 1), len(rows))
        twin = fitted_copy(twin, table, rows.targets, rows.weights, "the model")
    except Exception as error:  # A user's model may raise anything.
        raise MethodError(f"{_UNSEEN} ({str(error)[:100]}); give a holdout") from error
    return teacher_of(twin, (table, rows.targets))
