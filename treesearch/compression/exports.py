"""The exports that ``max_bytes`` can measure, and whether a model is within a goal's sizes."""

import pickle
import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from treesearch.core.errors import LimitError, MethodError, check_choice
from treesearch.ensemble.ensemble import TreeEnsemble
from treesearch.ensemble.saving import to_json
from treesearch.fitting.goal import Export, Goal


def _native(ensemble: TreeEnsemble) -> bytes:
    from treesearch.compression.forests import native_library
    from treesearch.interop.native.models import native_bytes, to_native

    if ensemble.source is None or ensemble.source.native_library == "sklearn":
        return pickle.dumps(to_native(ensemble, library=native_library(ensemble)))
    return native_bytes(ensemble)


def _resaved_bytes(ensemble: TreeEnsemble) -> int:
    """The size of the file that XGBoost or LightGBM itself would save, or 0 if neither would.

    That file can be larger than the export, and it too must be within ``max_bytes``.
    """
    from treesearch.interop.native.models import to_native

    if ensemble.source is None or ensemble.source.native_library == "sklearn":
        return 0
    if find_spec(ensemble.source.native_library) is None:
        return 0
    native = to_native(ensemble)
    booster = native.booster_ if "LGBM" in ensemble.source.estimator else native
    with TemporaryDirectory() as folder:
        file = Path(folder, "model.json")
        booster.save_model(file)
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


def check_goal(goal: Goal) -> None:
    """Refuse a goal that a compression cannot pursue."""
    if not callable(goal.export):
        check_choice("export", goal.export, tuple(EXPORTS))
    if goal.max_nodes is None and goal.max_bytes is None and goal.max_loss is None:
        raise MethodError("say how small: give max_nodes, max_bytes or max_loss")
    if goal.confidence is not None and goal.max_loss is None:
        raise MethodError("confidence= says how surely max_loss must hold; give max_loss too")


def exported(ensemble: TreeEnsemble, export: Export) -> bytes:
    """The content of the export's file."""
    content = export(ensemble) if callable(export) else EXPORTS[export](ensemble)
    if not isinstance(content, str | bytes):
        raise MethodError(f"export= must return text or bytes; got {type(content).__name__}")
    return content.encode() if isinstance(content, str) else content


def bytes_of(ensemble: TreeEnsemble, export: Export) -> int:
    resaved = _resaved_bytes(ensemble) if export == "native" else 0
    try:
        return max(len(exported(ensemble, export)), resaved)
    except LimitError:  # It is too large for the engine, and so for any budget.
        return sys.maxsize


def is_within_size(ensemble: TreeEnsemble, goal: Goal) -> bool:
    if goal.max_nodes is not None and ensemble.n_nodes > goal.max_nodes:
        return False
    if goal.max_bytes is None:
        return True
    # No export takes less than a byte for a node, so a huge model need not be written out.
    return ensemble.n_nodes <= goal.max_bytes and bytes_of(ensemble, goal.export) <= goal.max_bytes
