"""What a method with a teacher does about a large table: fewer columns to grow on, and memory."""

from attrs import evolve, frozen

from treesearch.constraints.growing import ConstrainedGrower
from treesearch.core.declarations import implements
from treesearch.core.memory import check_memory, memory_limit
from treesearch.data.dataset import Dataset
from treesearch.fitting.evidence import takes_any_columns
from treesearch.fitting.teacher import SizesItsRows, Teacher
from treesearch.growing.choice import stopping_of
from treesearch.growing.screening import on_columns
from treesearch.pruning.method import Method
from treesearch.pruning.operators import rewrites
from treesearch.tree.narrowing import widened
from treesearch.tree.tree import Grower, Tree

_COPIES_IN_A_RUN = 3
"""At its peak, a run holds about this many times the cells of its teacher's rows."""


def affordable_threads(method: Method, train: Dataset | None, n_threads: int) -> int:
    """How many of the threads have memory for a run each. If not even one has, this refuses."""
    if train is None or not implements(method.teacher, SizesItsRows):
        return n_threads
    n_rows, n_columns = train.X.shape
    taught_bytes = 8 * n_columns * method.teacher.rows_given(train)
    run_bytes = _COPIES_IN_A_RUN * taught_bytes
    kept_bytes = train.X.nbytes + taught_bytes  # The first run's rows stay while the folds run.
    check_memory(
        kept_bytes + run_bytes,
        f"learning from a teacher on {n_rows:,} rows × {n_columns:,} columns",
        'give a sample of the rows, fewer columns or fewer synthetic rows, or use the method "ebp"',
    )
    return int(min(n_threads, (memory_limit() - kept_bytes) / max(run_bytes, 1)))


def grown_start(method: Method, grower: Grower, rows: Dataset) -> Tree:
    """The tree for a method to start from.

    A method that makes its own tests needs only a rough start. On a wide table, that is grown on
    the columns that its teacher chooses, or if that does not say, on those of the default teacher.
    """
    inner = grower.grower if isinstance(grower, ConstrainedGrower) else grower
    needs_rough_start = method.teacher is not None and any(map(rewrites, method.operators))
    if not (needs_rough_start and takes_any_columns(inner)):
        return grower(rows)
    teacher = method.teacher if implements(method.teacher, SizesItsRows) else Teacher()
    narrow: Grower = _OnChosenColumns(inner, teacher)
    if isinstance(grower, ConstrainedGrower):
        tree = evolve(grower, grower=narrow)(rows)
        return evolve(tree, grower=grower)  # The tree records the grower that was asked for.
    return narrow(rows)


@frozen
class _OnChosenColumns:
    """A grower that sees only the columns that a teacher chooses."""

    grower: Grower
    teacher: SizesItsRows

    @property
    def min_leaf(self) -> float:
        return stopping_of(self.grower).min_leaf

    @property
    def max_depth(self) -> int:
        return stopping_of(self.grower).max_depth

    def __call__(self, rows: Dataset) -> Tree:
        columns = self.teacher.chosen_columns(rows)
        if columns is None:
            return self.grower(rows)
        return widened(self.grower(on_columns(rows, columns)), rows.schema.features, columns)
