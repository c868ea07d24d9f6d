"""What ``treesearch prune`` prints and writes."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NotRequired, TypedDict

import typer

import treesearch as ts
from treesearch.cli.options import SqlOptions
from treesearch.core.display import printable
from treesearch.core.errors import LimitError, MethodError
from treesearch.io.files import PathLike

if TYPE_CHECKING:
    from treesearch import Curve, Dataset, Drawing, Plot, Result, Tree
    from treesearch.core.driver import Watch
    from treesearch.metrics.metric import MetricLike

_MOST_PRINTED_NODES = 200


class PruningFigures(TypedDict):
    """The numbers that the command reports, under the keys of its JSON."""

    dataset: str
    method: str
    rows: int
    target: str
    nodes: int
    leaves: int
    depth: int
    unpruned_nodes: int
    unpruned_leaves: int
    training_errors: int | None
    error: float
    held_out: dict[str, float] | None
    stopped: str | None
    agreement: NotRequired[float]
    constraints: NotRequired[list[str]]
    constraint_costs: NotRequired[list[dict[str, object]]]


def files(
    full: "Tree", result: "Result", formats: dict[Path, str], context: typer.Context
) -> dict[PathLike, str | bytes]:
    """The contents of the pictures and the saved tree that the command's options ask for."""
    from treesearch.tree.storage import to_json

    options = context.params
    depth = options["draw_depth"]
    pictures: dict[str, Callable[[], Drawing | Plot]] = {
        "draw": lambda: ts.draw_tree(result.tree, max_depth=depth),
        "changes": lambda: ts.draw_pruning(full, result.tree, max_depth=depth),
        "graph": lambda: ts.draw_search(result),
        "curve": lambda: ts.draw_curve(_curve_of(result)),
    }
    contents: dict[PathLike, str | bytes] = {}
    for option, draw in pictures.items():
        path = options[option]
        if path:
            contents[path] = draw().render(formats[Path(path)])
    if options["save"]:
        contents[options["save"]] = to_json(result.tree)
    return contents


def check_page(path: Path) -> None:
    """Refuse a wrong name for --explore. The page's code is loaded only if there is one."""
    from treesearch.view.explorer.page import check_page_name

    check_page_name(path)


def page(
    full: "Tree",
    named: "dict[str, Result]",
    metric: "MetricLike",
    train: "Dataset",
    holdout: "Dataset | None" = None,
) -> str:
    """The HTML of the page for --explore, from the unpruned tree and each method's result.

    A command leaves no Python session to continue in, so the page offers only a whole program.
    """
    from treesearch.view.explorer.page import page_of
    from treesearch.view.search_set import gather_searches

    searches = gather_searches(full, named, train, holdout, metric)
    return page_of(searches, start_code=None, with_rows=True).html


def traced_if_possible(
    run: "Callable[[Watch], tuple[Tree, Result]]", watch: "Watch"
) -> "tuple[Tree, Result]":
    """The unpruned tree and the result of a run, which is traced unless the trace is too long.

    Without a trace, the page shows the search as one step. If ``watch`` itself asks for a trace,
    one that is too long is an error.
    """
    from attrs import evolve

    try:
        return run(evolve(watch, trace=True))
    except LimitError:
        if watch.trace:
            raise
        return run(watch)


def _curve_of(result: "Result") -> "Curve[Tree]":
    if result.curve is None:
        raise MethodError(
            "this method has no curve, since it does not score trees of several sizes, or scores "
            "them on classes that costs or class weights have weighted; use --method distil"
        )
    return result.curve


def figures(table: "Dataset", method: str, full: "Tree", result: "Result") -> PruningFigures:
    """The numbers to report. ``method`` is the method's name, and ``full`` the unpruned tree."""
    tree, curve = result.tree, result.curve
    n_wrong = None
    if not table.schema.is_regression:
        n_wrong = int((tree.predict(table) != table.targets).sum())
    held_out = None if curve is None else {curve.metric.name: float(curve.scores[curve.chosen])}
    numbers = PruningFigures(
        dataset=table.name,
        method=method,
        rows=len(table),
        target=table.schema.target,
        nodes=tree.n_nodes,
        leaves=tree.n_leaves,
        depth=tree.depth,
        unpruned_nodes=full.n_nodes,
        unpruned_leaves=full.n_leaves,
        training_errors=n_wrong,
        error=tree.error(table),
        held_out=held_out,
        stopped=result.stopped,
    )
    if result.agreement is not None:
        numbers["agreement"] = result.agreement
    return numbers


def printed(
    figures: PruningFigures, result: "Result", show: str | None, as_json: bool, sql: SqlOptions
) -> str:
    """What the command prints: by default the tree and a summary."""
    if show:
        shown = _shown(result, show, sql)
        return json.dumps({**figures, show: shown}, indent=2) if as_json else shown
    if as_json:
        return json.dumps(figures, indent=2)
    if result.tree.n_nodes > _MOST_PRINTED_NODES:
        return f"{_summary(figures)}\nThe tree is large; --show text prints it."
    return f"{ts.to_text(result.tree)}\n\n{_summary(figures)}"


def _shown(result: "Result", show: str, sql: SqlOptions) -> str:
    """The text that a value of --show asks for."""
    if show == "curve":
        return str(_curve_of(result).to_frame().to_string(index=False, float_format="%.4g"))
    if show == "steps":
        return str(result.trace)
    if show == "sql":
        return ts.to_sql(result.tree, **sql)
    return ts.to_rules(result.tree) if show == "rules" else ts.to_text(result.tree)


def _summary(figures: PruningFigures) -> str:
    from treesearch.tree.wording import leaves

    is_regression = figures["training_errors"] is None
    if is_regression:
        fit = f"mean squared error {figures['error']:.4g}"
    else:
        fit = f"{figures['training_errors']:,} misclassified ({figures['error']:.1%})"
    method, target = printable(figures["method"]), printable(figures["target"])
    lines = [
        f"{method} pruned {leaves(figures['unpruned_leaves'])} to {figures['leaves']:,}.",
        f"Predicting {target} on the file's own {figures['rows']:,} rows: {fit}.",
    ]
    for name, score in (figures["held_out"] or {}).items():
        title = "mean squared error" if name == "error" and is_regression else printable(name)
        lines.append(f"On the validation rows that chose its size: {title} {score:.4g}.")
    if "agreement" in figures:
        if is_regression:
            lines.append(f"Against the teacher's predictions its R² is {figures['agreement']:.3f}.")
        else:
            lines.append(f"It agrees with the teacher on {figures['agreement']:.1%} of the rows.")
        lines.append("If the teacher was fitted on these rows, the validation score is too good.")
    if "constraints" in figures:
        lines.append(f"It keeps {printable(', '.join(figures['constraints']))}.")
    if "constraint_costs" in figures:
        import pandas as pd

        table = pd.DataFrame(figures["constraint_costs"])
        lines += ["", "By cross-validation, without each constraint in turn:"]
        lines.append(table.to_string(index=False, float_format="%.4g"))
    return "\n".join(lines)
