"""Running exports in the real things. Each gives (predictions, probabilities or None)."""

import ctypes
import json
import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import treesearch as ts


def spelled(value):
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def as_numbers(model, rows, code):
    """An array as it is, or a frame with ``code(feature, text)`` for each category."""
    if isinstance(rows, np.ndarray):
        return np.ascontiguousarray(rows, float)
    columns = [
        [np.nan if pd.isna(cell) else code(index, spelled(cell)) for cell in rows.iloc[:, index]]
        if feature.values is not None
        else rows.iloc[:, index]
        for index, feature in enumerate(model.schema.features)
    ]
    return np.ascontiguousarray(np.column_stack(columns), float)


def in_onnx(model, rows):
    onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    content, options = ts.to_onnx(model), runtime.SessionOptions()
    onnx.checker.check_model(content, full_check=True)
    options.intra_op_num_threads = 1
    session = runtime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    known = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
    X = as_numbers(
        model, rows, lambda i, text: known["categories"][known["features"][i]].get(text, np.nan)
    )
    return [*session.run(None, {"X": X}), None][:2]


def in_c(model, rows):
    if (compiler := shutil.which("cc")) is None:
        pytest.skip("needs a C compiler")
    with tempfile.TemporaryDirectory() as folder:
        source, built = Path(folder, "model.c"), Path(folder, "model.so")
        source.write_text(ts.to_c(model), encoding="ascii")
        flags = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]
        subprocess.run([compiler, *flags, source, "-o", built], check=True)
        library = ctypes.CDLL(str(built))
    library.model_code.restype, classes = ctypes.c_double, model.schema.classes
    X = as_numbers(model, rows, lambda index, text: library.model_code(index, text.encode()))
    if classes is None:
        library.model_predict.restype = ctypes.c_double
        return [library.model_predict(row.ctypes) for row in X], None
    texts = (ctypes.c_char_p * len(classes)).in_dll(library, "model_classes")
    assert [text.decode() for text in texts] == list(map(str, classes))
    shares = np.empty((len(X), len(classes)))
    for row, out in zip(X, shares, strict=True):
        library.model_predict_proba(row.ctypes, out.ctypes)
    return [classes[library.model_predict(row.ctypes)] for row in X], shares


def connect(database):
    if database == "sqlite":
        return sqlite3.connect(":memory:")
    if database == "duckdb":
        return pytest.importorskip("duckdb").connect(config={"threads": 1})
    if not (address := os.environ.get("TREESEARCH_TEST_POSTGRES")):
        pytest.skip("needs a PostgreSQL server, named in TREESEARCH_TEST_POSTGRES")
    return pytest.importorskip("psycopg").connect(address, autocommit=True, options="-c jit=off")


def select(database, expressions, frame, *, nan=False, types=None, setup=None):
    """A list of results for each expression. With ``nan``, gaps in numbers are NaN and not NULL."""
    kinds = {"f": "DOUBLE PRECISION", "i": "INTEGER", "b": "BOOLEAN"}
    frame = frame.astype(object).infer_objects().assign(row_number=range(len(frame)))
    declared = {name: kinds.get(frame[name].dtype.kind, "TEXT") for name in frame} | (types or {})
    columns = ", ".join(
        '"' + name.replace('"', '""') + f'" {own}' for name, own in declared.items()
    )
    cells = frame.astype(object).where(frame.notna(), None)
    if nan:
        cells = cells.assign(**{n: frame[n].astype(object) for n in frame.select_dtypes(float)})
    with closing(connect(database)) as connection:
        connection.execute(setup or "SELECT 1")
        connection.execute(f"CREATE TEMPORARY TABLE cases ({columns})")
        if database == "postgresql":
            with connection.cursor().copy("COPY cases FROM STDIN") as copy:
                for row in cells.to_numpy().tolist():
                    copy.write_row(row)
        elif database == "duckdb":
            lists = ", ".join(["UNNEST(?)"] * len(declared))
            texts = [[None if c is None else str(c) for c in cells[name]] for name in cells]
            connection.execute(f"INSERT INTO cases SELECT {lists}", texts)
        else:
            marks = ", ".join("?" * len(declared))
            connection.executemany(f"INSERT INTO cases VALUES ({marks})", cells.to_numpy().tolist())
        queries = (f"SELECT {own} FROM cases ORDER BY row_number" for own in expressions)
        return [[row[0] for row in connection.execute(query).fetchall()] for query in queries]


def in_sql(database, dialect=None):
    def run(model, rows):
        frame = pd.DataFrame(rows).set_axis(model.schema.names, axis=1)
        wanted = [None, *(model.schema.classes or ())]
        texts = [ts.to_sql(model, dialect=dialect or database, proba=own) for own in wanted]
        labels, *shares = select(database, texts, frame, nan=dialect is None and len(wanted) < 4)
        return labels, np.array(shares, float).T if shares else None

    return run


DATABASES = ("sqlite", "duckdb", "postgresql")
RUNTIMES = {"onnx": in_onnx, "c": in_c} | {name: in_sql(name) for name in DATABASES}
