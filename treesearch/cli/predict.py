"""``treesearch predict``."""

from pathlib import Path
from typing import Annotated

import typer

from treesearch.cli import options as opt
from treesearch.cli.models import TrustPickle, opened_as_trees
from treesearch.cli.output import check_outputs, emit_predictions


def predict(
    context: typer.Context,
    tree: Annotated[
        Path,
        typer.Argument(
            help="A saved tree or ensemble, or a file of XGBoost, LightGBM or CatBoost."
        ),
    ],
    data: Annotated[
        str, typer.Argument(help="A file with the model's features, or a built-in set.")
    ],
    proba: Annotated[bool, typer.Option("--proba", help="Add each class's probability.")] = False,
    output: opt.Output = None,
    as_json: opt.Json = False,
    trust_pickle: TrustPickle = False,
    target: opt.Target = None,
    header: opt.Header = None,
    delimiter: opt.Delimiter = None,
    decimal: opt.Decimal = None,
    dates: opt.Dates = None,
    encoding: opt.Encoding = None,
    sheet: opt.Sheet = None,
    unknown: opt.Unknown = None,
    ignore: opt.Ignore = None,
) -> None:
    """Predict each row of a file with a saved model."""
    import treesearch as ts
    from treesearch.core.values import read_only
    from treesearch.data.dataset import features_for
    from treesearch.ensemble.ensemble import predictions_from, scores_for, shares_from
    from treesearch.io.features import read_features
    from treesearch.study.design import is_built_in
    from treesearch.tree.prediction import predictions_for, shares_for, tested_features

    check_outputs([output], [tree, data])
    model = opened_as_trees(tree, trusted=trust_pickle)
    if is_built_in(data):
        X = features_for(model.schema, opt.built_in_set(data, opt.reading(context)))
    else:
        trees = model.trees if isinstance(model, ts.TreeEnsemble) else [model]
        tested = list(tested_features(*trees))
        X = read_only(read_features(data, model.schema, tested=tested, **opt.reading(context)))
    if isinstance(model, ts.TreeEnsemble):
        scores = scores_for(model, X)
        probabilities = shares_from(model, scores).tolist() if proba else None
        labels = predictions_from(model, scores).tolist()
    else:
        probabilities = shares_for(model, X).tolist() if proba else None
        labels = predictions_for(model, X).tolist()
    emit_predictions(labels, model.schema.classes or (), probabilities, as_json, output)
