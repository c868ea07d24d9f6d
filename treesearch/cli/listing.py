"""``treesearch list``."""

import inspect
import json
from typing import Any

from treesearch.cli import options as opt
from treesearch.cli.output import print_table, show


def _summary(part: Any) -> str:
    line = (inspect.getdoc(getattr(part, "func", part)) or "").partition("\n")[0]
    settings = ", ".join(f"{name}={value}" for name, value in getattr(part, "keywords", {}).items())
    return f"{line} With {settings}." if settings else line


def list_parts(as_json: opt.Json = False) -> None:
    """List the methods, strategies, combination rules and built-in data sets."""
    from treesearch.core.registry import REGISTRY, kind_of
    from treesearch.data import datasets
    from treesearch.pruning import catalogue
    from treesearch.study.tables import TextTable

    methods = {name: catalogue.method(name) for name in catalogue.names("method")}
    listed = {
        "methods": [
            {
                "name": name,
                "needs": ", ".join(sorted(method.needs)),
                "task": method.task or "both",
                "summary": _summary(REGISTRY.entry(name)) if callable(REGISTRY.entry(name)) else "",
            }
            for name, method in methods.items()
        ],
        "strategies": [
            {"name": name, "summary": _summary(part)}
            for name, part in REGISTRY.parts("strategy").items()
            if kind_of(part) == "strategy"
        ],
        "rules": [
            {"name": name, "consumes": rule.consumes, "kind": rule.kind, "summary": _summary(rule)}
            for name, rule in REGISTRY.parts("rule").items()
        ],
    }
    if as_json:
        show(json.dumps({**listed, "datasets": datasets.NAMES}, indent=2))
        return
    for title, rows in listed.items():
        if rows:
            cells = [list(row.values()) for row in rows]
            print_table(TextTable(title.capitalize(), list(rows[0]), cells), numbers=False)
    show(f"Built-in data sets: {', '.join(datasets.NAMES)}")
