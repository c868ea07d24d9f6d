"""``treesearch prune``."""

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from treesearch.cli import constraints as allowed
from treesearch.cli import options as opt
from treesearch.cli import output
from treesearch.cli import prune_results as results
from treesearch.cli.models import TrustPickle, opened
from treesearch.core.errors import MethodError, TreesearchError, check_choice, check_number
from treesearch.io.files import write_files

if TYPE_CHECKING:
    from collections.abc import Sequence

    from treesearch.constraints.protocol import Constraint
    from treesearch.core.values import Ints
    from treesearch.tree.tree import Tree

_COST_FOLDS = 5


def prune(
    context: typer.Context,
    data: Annotated[
        str, typer.Argument(help="A data file, or the name of a built-in data set such as iris.")
    ],
    method: Annotated[
        str,
        typer.Option(
            help="The pruning method: a name from treesearch list, or module:name for your own. "
            "auto means distil if you give a metric, costs, class weights, a size or "
            "constraints. Otherwise it means ebp, or ccp-cv for a numeric target."
        ),
    ] = "auto",
    set_: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="A setting of the method. Repeatable."),
    ] = None,
    metric: opt.Metric = None,
    positive: opt.Positive = None,
    costs: Annotated[
        str | None,
        typer.Option(help="A cost matrix, such as [[0,1],[5,0]], with a row for each true class."),
    ] = None,
    class_weight: Annotated[
        str | None, typer.Option(help="Class weights, such as bad=5,good=1, or the word balanced.")
    ] = None,
    max_leaves: Annotated[int | None, typer.Option(help="The maximum number of leaves.")] = None,
    teacher: Annotated[
        Path | None,
        typer.Option(
            help="The file of a fitted model for distil to imitate. Any file that predict or "
            "compress takes will do."
        ),
    ] = None,
    trust_pickle: TrustPickle = False,
    shrink: Annotated[
        float,
        typer.Option(
            help="Smooth the leaves' probabilities by hierarchical shrinkage of this strength, "
            "such as 10."
        ),
    ] = 0.0,
    groups: opt.Groups = None,
    grower: Annotated[
        str | None,
        typer.Option(
            help="How to grow the tree: c45, cart or binary. Default: c45, or cart for a numeric "
            "target."
        ),
    ] = None,
    criterion: Annotated[
        str | None,
        typer.Option(help="The split criterion of the c45 grower: gain-ratio, gain or gini."),
    ] = None,
    min_leaf: Annotated[
        int,
        typer.Option(
            help="The minimum number of rows in a branch while growing. To bound every leaf of "
            "the result, use --leaf-rows."
        ),
    ] = 2,
    max_depth: Annotated[int | None, typer.Option(help="The maximum depth of the tree.")] = None,
    holdout: Annotated[
        float,
        typer.Option(
            help="The fraction of the rows to set aside, if the method needs validation rows."
        ),
    ] = 0.3,
    seed: opt.Seed = 0,
    jobs: Annotated[
        int | None,
        typer.Option(
            help="The number of threads that run the folds. Default: all cores for distil without "
            "--teacher, and else one."
        ),
    ] = None,
    seconds: Annotated[
        float | None, typer.Option(help="Stop the search after this many seconds.")
    ] = None,
    save: Annotated[
        Path | None, typer.Option(help="Save the tree as JSON, which predict and segments read.")
    ] = None,
    draw: Annotated[
        Path | None, typer.Option(help="Draw the tree, as .svg, .png, .pdf or .dot.")
    ] = None,
    changes: Annotated[
        Path | None, typer.Option(help="Draw the tree before and after pruning.")
    ] = None,
    draw_depth: Annotated[
        int | None, typer.Option(min=0, help="Draw only the top of the tree, down to this depth.")
    ] = None,
    curve: Annotated[
        Path | None, typer.Option(help="Plot the validation score against the size of the tree.")
    ] = None,
    graph: Annotated[
        Path | None, typer.Option(help="Draw the moves that the search took and refused.")
    ] = None,
    explore: Annotated[
        Path | None, typer.Option(help="Write a page that steps through the search, as .html.")
    ] = None,
    show: Annotated[
        str | None,
        typer.Option(
            help="Print only one thing: the tree as text, rules or sql, the search's steps, or "
            "the curve of score against size."
        ),
    ] = None,
    dialect: opt.Dialect = None,
    proba: opt.Proba = None,
    segment: opt.Segment = False,
    as_json: opt.Json = False,
    monotone: allowed.MonotoneOption = None,
    leaf_rows: allowed.LeafRows = None,
    leaf_share: allowed.LeafShare = None,
    leaf_events: allowed.LeafEvents = None,
    pin: allowed.Pin = None,
    without: allowed.WithoutOption = None,
    max_features: allowed.MostFeatures = None,
    round_: allowed.Round = None,
    constraint_costs: Annotated[
        bool,
        opt.in_panel(
            "Constraints",
            "Also give the cross-validated score without each constraint in turn.",
            "--constraint-costs",
        ),
    ] = False,
    target: opt.Target = None,
    task: opt.Task = None,
    header: opt.Header = None,
    delimiter: opt.Delimiter = None,
    decimal: opt.Decimal = None,
    dates: opt.Dates = None,
    encoding: opt.Encoding = None,
    sheet: opt.Sheet = None,
    unknown: opt.Unknown = None,
    nominal: opt.Nominal = None,
    ignore: opt.Ignore = None,
    weights: opt.Weights = None,
) -> None:
    """Grow a tree and prune it."""
    from attrs import evolve

    import treesearch as ts
    from treesearch.core.driver import Watch
    from treesearch.data.sampling import splits_of
    from treesearch.fitting.goal import Goal
    from treesearch.growing.choice import named_grower
    from treesearch.pruning.from_data import data_for, grow_and_prune, shrunk_within
    from treesearch.pruning.goals import AUTO, is_set
    from treesearch.study.constraint_costs import cost_table
    from treesearch.study.design import in_groups, open_source
    from treesearch.view.drawing import format_of

    check_choice("--show", show or "text", ("text", "rules", "sql", "steps", "curve"))
    sql = opt.sql_options(context, writes_sql=show == "sql", fix="add --show sql")
    check_number("--holdout", holdout, 0, 1, strict=True)
    check_number("--shrink", shrink, 0)
    inputs: list[str | Path] = [data, teacher] if teacher else [data]
    output.check_outputs([save, draw, changes, graph, curve, explore], inputs)
    if explore:
        results.check_page(explore)
    formats = {path: format_of(path) for path in (draw, changes, graph, curve) if path}

    goal = Goal(
        metric=opt.metric_from(metric, positive),
        costs=opt.matrix_from("--costs", costs) if costs else None,
        class_weight=opt.class_weights_from(class_weight),
        max_leaves=max_leaves,
        max_depth=max_depth,
        constraints=allowed.constraints_from(context),
    )
    table = in_groups(open_source(data, **opt.reading(context)), groups)
    is_regression = table.schema.is_regression
    # A user who says how to grow the tree wants its tests kept.
    regrow = grower is None and criterion is None
    settings = opt.settings(set_)
    if teacher:
        if method not in (AUTO, "distil"):
            raise MethodError(f"--teacher is for distil, not {method}; leave --method out")
        method = "distil"
        settings["teacher"] = opened(teacher, trusted=trust_pickle)
    if method == AUTO and regrow and (is_set(goal) or goal.constraints):
        method = "distil"
    elif method == AUTO and not is_set(goal):
        method = "ccp-cv" if is_regression else "ebp"
    elif method == AUTO and set_:
        raise MethodError("--set needs a method; name one with --method")
    # "auto" remains if there is a goal and the tests must be kept. `grow_and_prune` then chooses.
    chosen = method if method == AUTO else opt.part_named(method, "method", settings)
    grower_name = grower or ("cart" if is_regression else "c45")
    grow = named_grower(grower_name, criterion, min_leaf, max_depth, seed)

    needs_trace = bool(graph) or show == "steps"
    watch = Watch(needs_trace, seconds, sys.stderr.isatty())
    if jobs is None and method == "distil" and not teacher:  # A teacher may not be thread-safe.
        jobs = -1
    fit_with = partial(grow_and_prune, regrow=regrow, share=holdout, seed=seed, n_jobs=jobs)
    run = partial(fit_with, table, chosen, goal, grow)
    try:
        full, result = results.traced_if_possible(run, watch) if explore else run(watch)
    except TreesearchError:
        raise
    except Exception as error:  # A user's own method may raise anything.
        raise MethodError(f"{method} failed: {type(error).__name__}: {error}") from error

    if costs:
        classes = ", ".join(map(str, table.schema.classes or ()))
        output.tell(f"The costs' classes are, in order: {classes}.")
    result = evolve(result, tree=shrunk_within(result.tree, shrink, chosen, goal, table))
    method = "for-metric" if method == AUTO else method
    figures = results.figures(table, method, full, result)
    if goal.constraints:
        figures["constraints"] = [repr(constraint) for constraint in goal.constraints]
    if constraint_costs:

        def fit(constraints: "Sequence[Constraint]", rows: "Ints") -> "Tree":
            """The tree that the same method gives on some rows, under only these constraints."""
            fold_goal = evolve(goal, constraints=constraints)
            _, fold_result = fit_with(table.take(rows), chosen, fold_goal, grow, Watch())
            return fold_result.tree

        splits = splits_of(_COST_FOLDS, table.X, table.y, seed, table.groups)
        scored_by = goal.metric or ts.metric("error")
        scores = cost_table(fit, table.take, goal.constraints, scored_by, splits)
        figures["constraint_costs"] = scores.to_dict("records")
    printed = results.printed(figures, result, show, as_json, sql)
    files = results.files(full, result, formats, context)
    if explore:
        rows = (
            {"train": table} if isinstance(chosen, str) else data_for(chosen, table, seed, holdout)
        )
        files[explore] = results.page(full, {method: result}, goal.metric or "error", **rows)
    write_files(files)
    output.show(printed)
