"""``treesearch prune``."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from treesearch.cli import options as opt
from treesearch.cli import output
from treesearch.core.errors import MethodError, TreesearchError, check_choice, check_number
from treesearch.core.files import PathLike, write_files
from treesearch.core.text import printable

if TYPE_CHECKING:
    from treesearch import Dataset, Result, Tree

_PRINTED_NODES = 200


def prune(
    context: typer.Context,
    data: Annotated[str, typer.Argument(help="A file, or a built-in set such as iris.")],
    method: Annotated[str, typer.Option(help="A name, or module:name for your own.")] = "ebp",
    set_: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="A setting of the method. Repeatable."),
    ] = None,
    grower: Annotated[
        str | None, typer.Option(help="c45 or cart. Default: c45, or cart for a numeric target.")
    ] = None,
    criterion: Annotated[
        str | None, typer.Option(help="For c45: gain-ratio, gain or gini.")
    ] = None,
    min_leaf: Annotated[int, typer.Option(help="The fewest cases in a branch.")] = 2,
    max_depth: Annotated[int | None, typer.Option(help="The most tests on a path.")] = None,
    holdout: Annotated[
        float, typer.Option(help="The share set aside, if the method needs a holdout.")
    ] = 0.3,
    seed: opt.Seed = 0,
    seconds: Annotated[float | None, typer.Option(help="A time limit for a long search.")] = None,
    save: Annotated[Path | None, typer.Option(help="Save the tree, for predict.")] = None,
    draw: Annotated[
        Path | None, typer.Option(help="Draw the tree, as .svg, .png, .pdf or .dot.")
    ] = None,
    changes: Annotated[Path | None, typer.Option(help="Draw it before and after pruning.")] = None,
    draw_depth: Annotated[
        int | None, typer.Option(min=0, help="Draw only so many levels of tests.")
    ] = None,
    graph: Annotated[Path | None, typer.Option(help="Draw the search.")] = None,
    show: Annotated[
        str | None,
        typer.Option(help="Print only the tree as text, rules or sql, or the search's steps."),
    ] = None,
    as_json: opt.Json = False,
    target: opt.Target = None,
    task: opt.Task = None,
    header: opt.Header = None,
    delimiter: opt.Delimiter = None,
    decimal: opt.Decimal = None,
    encoding: opt.Encoding = None,
    sheet: opt.Sheet = None,
    unknown: opt.Unknown = None,
    nominal: opt.Nominal = None,
    ignore: opt.Ignore = None,
    weights: opt.Weights = None,
) -> None:
    """Grow a tree and prune it."""
    import treesearch as ts
    from treesearch.growing.choice import named_grower
    from treesearch.pruning.catalogue import as_method
    from treesearch.pruning.from_data import data_for
    from treesearch.pruning.method import check_task
    from treesearch.study.design import open_source
    from treesearch.view.drawing import format_of

    check_choice("--show", show or "text", ("text", "rules", "sql", "steps"))
    check_number("--holdout", holdout, 0, 1, strict=True)
    output.check_outputs([save, draw, changes, graph], [data])
    formats = {path: format_of(path) for path in (draw, changes, graph) if path}
    chosen = as_method(opt.part_named(method, "method", opt.settings(set_)))
    table = open_source(data, **opt.reading(context))
    check_task(chosen, table.schema)
    grower = grower or ("cart" if table.schema.is_regression else "c45")
    rows = data_for(chosen, table, seed, holdout)
    full = named_grower(grower, criterion, min_leaf, max_depth, seed)(rows["train"])
    try:
        watch: dict[str, Any] = {"seconds": seconds, "progress": sys.stderr.isatty()}
        result = ts.prune(
            full, chosen, seed=seed, trace=bool(graph) or show == "steps", **watch, **rows
        )
    except TreesearchError:
        raise
    except Exception as error:  # A user's own method may raise anything.
        raise MethodError(f"{method} failed: {type(error).__name__}: {error}") from error
    figures = {"dataset": table.name, "method": method, **_figures(table, full, result)}
    printed = _printed(figures, result, show, as_json)
    write_files(_files(full, result, formats, draw_depth, save, draw, changes, graph))
    output.show(printed)


def _files(
    full: "Tree", result: "Result", formats: dict[Path, str], depth: int | None, *paths: Path | None
) -> dict[PathLike, str | bytes]:
    import treesearch as ts
    from treesearch.tree.storage import to_json

    save, draw, changes, graph = paths
    files: dict[PathLike, str | bytes] = {save: to_json(result.tree)} if save else {}
    if draw:
        files[draw] = ts.draw_tree(result.tree, max_depth=depth).render(formats[draw])
    if changes:
        files[changes] = ts.draw_pruning(full, result.tree, max_depth=depth).render(
            formats[changes]
        )
    if graph:
        files[graph] = ts.draw_search(result).render(formats[graph])
    return files


def _figures(table: "Dataset", full: "Tree", result: "Result") -> dict[str, Any]:
    tree, regression = result.tree, table.schema.is_regression
    return {
        "rows": len(table),
        "target": table.schema.target,
        "nodes": tree.n_nodes,
        "leaves": tree.n_leaves,
        "depth": tree.depth,
        "unpruned_nodes": full.n_nodes,
        "unpruned_leaves": full.n_leaves,
        "training_errors": None
        if regression
        else int((tree.predict(table) != table.targets).sum()),
        "error": tree.error(table),
        "stopped": result.stopped,
    }


def _printed(figures: dict[str, Any], result: "Result", show: str | None, as_json: bool) -> str:
    import treesearch as ts

    if show:
        shown = str(result.trace) if show == "steps" else getattr(ts, f"to_{show}")(result.tree)
        return json.dumps({**figures, show: shown}, indent=2) if as_json else shown
    if as_json:
        return json.dumps(figures, indent=2)
    if result.tree.n_nodes > _PRINTED_NODES:
        return f"{_summary(figures)}\nThe tree is large; --show text prints it."
    return f"{ts.to_text(result.tree)}\n\n{_summary(figures)}"


def _summary(figures: dict[str, Any]) -> str:
    from treesearch.tree.wording import leaves

    if figures["training_errors"] is None:
        fit = f"mean squared error {figures['error']:.4g}"
    else:
        fit = f"{figures['training_errors']:,} misclassified ({figures['error']:.1%})"
    method, target = printable(figures["method"]), printable(figures["target"])
    return (
        f"{method} pruned {leaves(figures['unpruned_leaves'])} to {figures['leaves']:,}.\n"
        f"Predicting {target} on the file's own {figures['rows']:,} rows: {fit}."
    )
