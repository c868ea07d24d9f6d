"""What the user asks of the small model."""

import pickle
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from attrs import field, frozen

from combiners.compression.teachers import Teacher
from treesearch.core.errors import MethodError, check_choice, check_number, check_whole, validator
from treesearch.data.dataset import Dataset
from treesearch.metrics.metric import Metric, bound, metric, optional_metric
from treesearch.tree.ensemble import TreeEnsemble
from treesearch.tree.ensemble_storage import to_json


def _native(ensemble: TreeEnsemble) -> bytes:
    from combiners.compression.stock import stock_library
    from treesearch.interop.native.models import native_bytes, to_native

    if ensemble.source is None or ensemble.source.library == "sklearn":
        return pickle.dumps(to_native(ensemble, library=stock_library(ensemble)))
    return native_bytes(ensemble)


def _resaved_bytes(ensemble: TreeEnsemble) -> int:
    """When XGBoost or LightGBM saves the stock model, it writes more than the model needs."""
    from treesearch.interop.native.models import to_native

    library = ensemble.source.library if ensemble.source else "sklearn"
    if library == "sklearn" or find_spec(library) is None:
        return 0
    stock = to_native(ensemble)
    with TemporaryDirectory() as folder:
        file = Path(folder, "model.json")
        getattr(stock, "booster_", stock).save_model(file)
        return file.stat().st_size


def _onnx(ensemble: TreeEnsemble) -> bytes:
    from treesearch.interop.onnx_models import to_onnx

    return to_onnx(ensemble)


def _c(ensemble: TreeEnsemble) -> bytes:
    from treesearch.interop.c_source import to_c

    return to_c(ensemble).encode()


def _sql(ensemble: TreeEnsemble) -> bytes:
    from treesearch.interop.sql import to_sql

    return to_sql(ensemble).encode()


EXPORTS: dict[str, Callable[[TreeEnsemble], bytes]] = {
    "json": lambda ensemble: to_json(ensemble).encode(),
    "native": _native,
    "onnx": _onnx,
    "c": _c,
    "sql": _sql,
}


@frozen(kw_only=True)
class Limits:
    """See `compress`."""

    max_nodes: Any = field(default=None, validator=validator(check_whole, 1, optional=True))
    max_bytes: Any = field(default=None, validator=validator(check_whole, 1, optional=True))
    max_loss: Any = field(default=None, validator=validator(check_number, 0, optional=True))
    export: str = field(default="json", validator=validator(check_choice, tuple(EXPORTS)))
    metric: Metric | None = field(default=None, converter=optional_metric)

    def __attrs_post_init__(self) -> None:
        if self.max_nodes is None and self.max_bytes is None and self.max_loss is None:
            raise MethodError("say how small: give max_nodes, max_bytes or max_loss")

    def metric_for(self, teacher: Teacher, train: Dataset) -> Metric:
        """The one given, or else the usual one. A forest's log loss is too easily matched."""
        classes = train.schema.classes
        if classes is None:
            return bound(self.metric or metric("mse"), None)
        counted = teacher.shell.link == "step" or teacher.is_forest
        chosen = self.metric or metric("error" if counted else "log-loss")
        return bound(chosen, classes, np.bincount(train.y, train.weights, len(classes)))

    def bytes_of(self, ensemble: TreeEnsemble) -> int:
        resaved = _resaved_bytes(ensemble) if self.export == "native" else 0
        return max(len(EXPORTS[self.export](ensemble)), resaved)

    def hold(self, ensemble: TreeEnsemble) -> bool:
        """Whether it is within those of size."""
        if self.max_nodes is not None and ensemble.n_nodes > self.max_nodes:
            return False
        # No export takes less than a byte for a node.
        limit = self.max_bytes
        return limit is None or (ensemble.n_nodes <= limit and self.bytes_of(ensemble) <= limit)
