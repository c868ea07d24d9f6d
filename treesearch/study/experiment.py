"""What runs on each fold of a study of pruning methods."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TypeAlias, TypeVar

import numpy as np
from attrs import evolve, field, frozen

from treesearch.core.declarations import implements
from treesearch.core.errors import MethodError, check_choice, check_number, check_whole, validator
from treesearch.core.metering import Meter
from treesearch.core.values import Array, Floats
from treesearch.data.dataset import Dataset
from treesearch.growing.choice import default_grower
from treesearch.interop.protocols import ProbabilityPredictor
from treesearch.metrics.metric import Metric
from treesearch.pruning.from_data import data_for
from treesearch.pruning.goals import SizeWarning
from treesearch.pruning.method import Method
from treesearch.pruning.operators import effect_of
from treesearch.pruning.prune import prune
from treesearch.study.bias import BiasOption, StartingTree
from treesearch.study.design import Record
from treesearch.study.effort import Metered, MethodEffort, estimator_effort, metered
from treesearch.study.entrants import Entrant, Fittable, FittedEntrant
from treesearch.study.scores import ERROR, scores_of
from treesearch.study.timing import timed
from treesearch.tree.prediction import outputs_for, padded_shares
from treesearch.tree.tree import Grower, Tree

T = TypeVar("T")
Noise: TypeAlias = float | Callable[[Dataset], Dataset]
"""The share of training labels to change, or a function that spoils the training rows."""
_RANKING_METRICS = {"auc", "average-precision"}
"""These read only the order of the probabilities."""


def _check_noise(name: str, noise: Noise) -> None:
    if not callable(noise):
        check_number(name, noise, 0, 1)


def _with_noise(train: Dataset, noise: Noise, seed: int) -> Dataset:
    """The rows with some targets changed: to another class at random, or to a random row's number.

    If ``noise`` is a function, it makes the change instead.
    """
    if callable(noise):
        spoiled = noise(train)
        if not isinstance(spoiled, Dataset):
            raise MethodError(f"noise must give a Dataset; got {type(spoiled).__name__}")
        return spoiled
    n_classes = len(train.schema.classes or ())
    if not noise or n_classes == 1:
        return train
    random = np.random.default_rng([seed, 1])  # The 1 sets these draws apart from the fold's own.
    rows = random.permutation(len(train))[: round(noise * len(train))]
    y = train.y.copy()
    if train.schema.is_regression:
        y[rows] = random.choice(train.y, len(rows))
    else:
        y[rows] = (y[rows] + random.integers(1, n_classes, len(rows))) % n_classes
    return evolve(train, y=y)


def _things_to_keep(keep: str | Iterable[str] | None) -> tuple[str, ...]:
    words = (keep,) if isinstance(keep, str) else tuple(keep or ())
    for word in words:
        check_choice("keep", word, ("trees", "predictions"))
    return words


@frozen
class PruningExperiment:
    """Fits and scores each entrant on a fold. See `compare` for the settings.

    Methods that need a holdout share the *grown* tree, from 70% of the training fold. The rest
    share the *trained* tree, from all of it.
    """

    grower: Grower | None = None
    metrics: tuple[Metric, ...] = (ERROR,)
    bias: BiasOption = field(
        default=True, validator=validator(check_choice, (True, False, "exact"))
    )
    noise: Noise = field(default=0.0, validator=validator(_check_noise))
    rows: int | None = field(default=None, validator=validator(check_whole, 1, optional=True))
    times: bool = False
    effort: bool = False
    keep: tuple[str, ...] = field(default=(), converter=_things_to_keep)

    def prepare(self, train: Dataset, test: Dataset, seed: int) -> Callable[[Entrant], Record]:
        """Return a function that measures one entrant on this fold."""
        if self.rows is not None and self.rows < len(train):
            sample = np.random.default_rng(seed).permutation(len(train))[: self.rows]
            train = train.take(np.sort(sample))
        train = _with_noise(train, self.noise, seed)
        grower = self.grower or default_grower(train.schema)
        starts: dict[str, StartingTree] = {}
        efforts: dict[str, MethodEffort] = {}

        def measure_method(method: Method) -> Record:
            kind = "grown" if "holdout" in method.needs else "trained"
            if kind not in starts:
                rows = data_for(method, train, seed)
                starts[kind] = StartingTree(grower, rows, test, seed, times=self.times)
                efforts[kind] = MethodEffort(starts[kind].prune)
            return {"tree": kind, **self._method_record(method, starts[kind], efforts[kind])}

        def measure(entrant: Entrant) -> Record:
            with warnings.catch_warnings(action="ignore", category=SizeWarning):
                if isinstance(entrant, Method):
                    record = measure_method(entrant)
                else:
                    record = self._estimator_record(entrant, train, test)
            return {**record, "train_rows": len(train)}

        return measure

    def _method_record(self, method: Method, start: StartingTree, effort: MethodEffort) -> Record:
        run = self._run(partial(start.prune, method))
        result = run.result
        seconds = start.growing_seconds + run.seconds
        tree, test = result.tree, start.test
        probabilities = partial(padded_shares, tree, test)
        return {
            **self._scores(tree, test, outputs_for(tree, test.X), probabilities, seconds),
            "leaves": tree.n_leaves,
            "nodes": tree.n_nodes,
            **start.bias_of(method, result, self.bias),
            **(effort.record(method, run) if self.effort else {}),
        }

    def _run(self, work: Callable[[], T]) -> Metered[T]:
        """Do some work, with as much timing and counting as the study asks for."""
        if self.effort:
            return metered(work, wanted=True)
        result, seconds = timed(work, self.times)
        return Metered(result, seconds, Meter())

    def _estimator_record(self, estimator: Fittable, train: Dataset, test: Dataset) -> Record:
        fitted, seconds, meter = self._run(partial(FittedEntrant.of, estimator, train, test))
        kinds = {metric.kind for metric in self.metrics if metric.reads == "probabilities"}
        ranks_suffice = bool(kinds) and kinds <= _RANKING_METRICS
        probabilities = partial(fitted.probabilities, ranks_suffice=ranks_suffice)
        scores = self._scores(fitted.model, test, fitted.outputs(), probabilities, seconds)
        return scores | fitted.size() | (estimator_effort(meter) if self.effort else {})

    def _scores(
        self,
        model: object,
        test: Dataset,
        outputs: Array,
        probabilities: Callable[[], Floats],
        seconds: float,
    ) -> Record:
        """A fitted model's scores, with its time and whatever else the study keeps."""
        classes = test.schema.classes
        record = scores_of(
            self.metrics, test.y, test.weights, classes, outputs, probabilities, test.extras
        )
        if self.times:
            record["seconds"] = seconds
        if "trees" in self.keep:
            record["kept_model"] = model
        if "predictions" in self.keep:
            has_probabilities = classes is not None and implements(model, ProbabilityPredictor)
            record["kept_predictions"] = outputs, probabilities() if has_probabilities else None
        return record

    def warm_up(self, contestants: Sequence[object]) -> None:
        """Compile the kernel for grafting, if any method grafts."""
        methods = [entrant for entrant in contestants if isinstance(entrant, Method)]
        effects = {effect_of(operator) for method in methods for operator in method.operators}
        if "graft" in effects:
            leaves = [{"counts": [1, 0]}, {"counts": [0, 1]}]
            stump = {"counts": [1, 1], "feature": "x0", "threshold": 0, "children": leaves}
            prune(Tree.from_dict(stump), "ebp", train=([[0], [1]], [0, 1]))
