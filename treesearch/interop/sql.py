"""A model as one SQL expression.

The expression has no subquery wherever the dialect allows, since an engine may run one as a join
and return the rows in another order. So nothing can be given a name, and the formulas here are
arranged to mention each sum of trees as few times as they can.

A label's merit is its probability or, under a `Decision`, the cost that it is expected to save.
The label of the highest merit is given.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from treesearch.core.errors import LimitError, MethodError, check_choice
from treesearch.core.ties import TOLERANCE
from treesearch.data.labels import Label
from treesearch.ensemble import links
from treesearch.ensemble.ensemble import TreeEnsemble
from treesearch.interop.exporting import Model, check_model, trees_of
from treesearch.interop.sql_dialects import DIALECTS, Dialect, dialect_named, joined, summed
from treesearch.interop.sql_trees import TreeWriter, check_trailing_spaces
from treesearch.metrics.decisions import Decision, position_of
from treesearch.tree.split_tests import SPREAD
from treesearch.tree.tree import Tree

_LARGEST_POWER = 300
"""Engines raise an error where EXP overflows or underflows. Two such powers can be multiplied."""
_MOST_COMPARED_IN_PAIRS = 5
"""Without GREATEST, each class's score is written once for each other class, up to so many."""
_SUBQUERY = "ts_row"
_LONG_FOR_JIT = 10_000
"""From so many characters, PostgreSQL may take longer to compile an expression than to run it."""


def to_sql(
    tree: Model,
    *,
    unknown: Literal["merge", "null"] = "merge",
    dialect: str = "standard",
    proba: Label | None = None,
    segment: bool = False,
) -> str:
    """A SQL expression that predicts as the model does, from columns named as its features.

    A comment at its head says where it runs, and which types of column it needs.

    Args:
        tree: A `Tree` or a `TreeEnsemble`.
        unknown: Where a tree shares a NULL or unseen value among branches, "merge" merges the
            leaves as `predict` does. "null" gives NULL for such rows, and is much shorter.
        dialect: "sqlite", "duckdb", "postgresql", "mysql", "spark", "bigquery", "snowflake" or
            "sqlserver". "standard" runs on the first three.
        proba: A class, for its probability in place of the label.
        segment: Give the number of the row's leaf: 1, 2, 3... in the order of `to_rules`. A row
            that the tree shares among branches has no one leaf, and gets NULL.

    >>> print(to_sql(Tree.from_dict({"counts": [3, 1]}), proba=1))
    0.25e0
    """
    check_model(tree)
    check_choice("unknown", unknown, ("merge", "null"))
    engine = dialect_named(dialect)
    if segment:
        expression = _segment(tree, proba, engine)
    elif isinstance(tree, TreeEnsemble):
        expression = _ensemble_prediction(tree, _wanted_output(tree, proba), engine)
    else:
        expression = _tree_prediction(tree, _wanted_output(tree, proba), unknown == "merge", engine)
    text = _heading(tree, expression, engine) + expression
    if engine.most_characters and len(text) > engine.most_characters:
        raise LimitError(
            f"this SQL has {len(text):,} characters, and {engine.title} takes at most "
            f"{engine.most_characters:,}; prune or compress the model"
        )
    return text


def _wanted_output(model: Model, proba: Label | None) -> int | None:
    """The position of the class whose probability is wanted, 0 for a number, or None for labels."""
    classes = model.schema.classes
    if classes is None:
        if proba is not None:
            raise MethodError("a regression model has no class probabilities; leave proba= out")
        return 0
    return None if proba is None else position_of(proba, classes, "proba=")


def _heading(model: Model, expression: str, dialect: Dialect) -> str:
    """A comment on where the expression runs and what it needs. It has none of the user's text."""
    tested = {index for tree in trees_of(model) for index in tree.feature.tolist() if index >= 0}
    features = [model.schema.features[index] for index in sorted(tested)]
    if not features:
        return ""
    for feature in features:
        check_trailing_spaces(feature, dialect)
    needs = []
    if any(feature.values is None and not feature.date for feature in features):
        needs.append("numbers as integers or double precision, not as 4-byte reals")
        if not dialect.casts_booleans:  # A model may have taken booleans as numbers.
            needs.append("booleans cast to integers")
    if any(feature.date for feature in features):
        needs.append(dialect.date_needs)
    if dialect.ignores_trailing_spaces and any(feature.values for feature in features):
        needs.append("text without trailing spaces")
    needs += [*dialect.other_needs, "NULL for missing values"]
    lines = [f"For {dialect.title}.", f"Needs {'; '.join(needs)}."]
    if model.schema.underscored and any("_" in feature.name for feature in features):
        lines.append("LightGBM writes a space in a name as an underscore, and so does this.")
    if dialect.has_jit and len(expression) > _LONG_FOR_JIT:
        lines.append("In PostgreSQL, turn JIT off first, or this can take minutes: SET jit = off")
    if expression.endswith((f"{_SUBQUERY})", f"{_SUBQUERY}))")):
        lines.append("It has a subquery, which may reorder the rows: select your key beside it.")
    # MySQL runs what follows /*!, and so stops with an error where it would give wrong answers.
    opening = "/*! " if dialect is DIALECTS["standard"] else "/* "
    return opening + "\n   ".join(lines) + " */\n"


def _segment(tree: Model, proba: Label | None, dialect: Dialect) -> str:
    if isinstance(tree, TreeEnsemble):
        raise MethodError("a segment is a leaf of one tree, and this is an ensemble; give a Tree")
    if proba is not None:
        raise MethodError("one expression gives a segment or a probability; ask for each in turn")
    # Counting the leaves in preorder numbers them from 1. The splits' entries are not used.
    numbers = [str(number) for number in np.cumsum(tree.is_leaf)]
    return TreeWriter(tree, dialect).leaf_output(numbers)


def _tree_prediction(tree: Tree, output: int | None, merge: bool, dialect: Dialect) -> str:
    """One tree's label if ``output`` is None, or else that column of its values.

    A row that is shared among branches gets its leaves merged if ``merge`` is set, or else NULL.
    """
    writer = TreeWriter(tree, dialect)
    classes = tree.schema.classes or ()
    if output is None:
        answers = [classes[position] for position in tree.labels]
    else:
        answers = tree.values[:, output].tolist()
    at_one_leaf = writer.leaf_output([dialect.literal(answer) for answer in answers])
    shares_rows = (tree.unknown[~tree.is_leaf] == SPREAD).any()
    if not (merge and shares_rows):
        return at_one_leaf
    if dialect.most_nested_symbols and writer.nested_symbols() > dialect.most_nested_symbols:
        raise LimitError(
            f"merging missing values in a tree of depth {tree.depth} nests deeper than "
            f'{dialect.title} can parse; give unknown="null", or prune the tree'
        )
    if output is None:
        merged = _merged_label(tree, writer, dialect)
    else:
        merged = writer.weighted_sum(tree.values[:, output])
    return f"COALESCE({at_one_leaf}, {merged})"


def _merged_label(tree: Tree, writer: TreeWriter, dialect: Dialect) -> str:
    """The label of a row that is shared among leaves."""
    labels = _labels_by_priority(tree, dialect)
    merits = tree.values if tree.decision is None else tree.values @ tree.decision.benefits
    if not _is_compared_in_pairs(len(labels), dialect):
        sums = [writer.weighted_sum(column) for column in merits.T]
        return _label_of_highest(_with_tie_bonuses(sums, dialect), labels, dialect)

    def is_at_least(first: int, second: int) -> str:
        # Subtracting at the leaves writes the tree once for a pair of classes, and not twice.
        # The tolerance gives a near tie to the first.
        lead = merits[:, first] - (1 - TOLERANCE) * merits[:, second]
        return f"{writer.weighted_sum(lead)} >= 0"

    return _first_to_beat_the_rest(is_at_least, labels)


class _Score(NamedTuple):
    """An expression, and a bound on its absolute value."""

    sql: str
    bound: float

    def minus(self, other: _Score) -> _Score:
        return _Score(f"({self.sql} - {other.sql})", self.bound + other.bound)

    def negated(self) -> _Score:
        return _Score(f"(-{self.sql})", self.bound)


def _score(ensemble: TreeEnsemble, output: int, dialect: Dialect, bonus: float = 0.0) -> _Score:
    """One output's sum of trees, before the link. ``bonus`` is added to it, to break ties."""
    base = float(ensemble.base[output]) + bonus
    terms, bound = [dialect.double(base)], abs(base)
    for tree, adds_to in zip(ensemble.trees, ensemble.outputs, strict=True):
        values = tree.values[:, output if adds_to is None else 0]
        if adds_to in (None, output) and values.any():
            literals = [dialect.literal(value) for value in values.tolist()]
            terms.append(TreeWriter(tree, dialect, ensemble.missing).leaf_output(literals))
            bound += np.abs(values).max()
    return _Score(summed(terms), bound)


def _ensemble_prediction(ensemble: TreeEnsemble, output: int | None, dialect: Dialect) -> str:
    link, classes = ensemble.link, ensemble.schema.classes
    if output is None:
        return _ensemble_label(ensemble, dialect)
    if link == "softmax":
        scores = [_score(ensemble, k, dialect) for k in range(len(ensemble.base))]
        return _softmax(scores, output, dialect)
    if classes and link in links.TWO_CLASS:
        of_second_class = _apply_link(link, _score(ensemble, 0, dialect), dialect)
        return of_second_class if output == 1 else f"(1 - {of_second_class})"
    return _apply_link(link, _score(ensemble, output, dialect), dialect)


def _exp(power: _Score, dialect: Dialect) -> str:
    """The exponential. The power is clipped only if the leaves could add up to too much."""
    sql, limit = power.sql, _LARGEST_POWER
    if power.bound <= limit:
        return f"EXP({sql})"
    if dialect.greatest:
        return f"EXP({dialect.least}({dialect.greatest}({sql}, -{limit}), {limit}))"
    too_low, too_high = f"{sql} < -{limit} THEN -{limit}", f"{sql} > {limit} THEN {limit}"
    return f"EXP(CASE WHEN {too_low} WHEN {too_high} ELSE {sql} END)"


def _apply_link(link: str, score: _Score, dialect: Dialect) -> str:
    """Any link that takes one score."""
    sql = score.sql
    if link in ("logistic", "one-versus-all"):
        return f"(1 / (1 + {_exp(score.negated(), dialect)}))"
    if link == "step":
        return f"CASE WHEN {sql} > 0 THEN {dialect.double(1)} ELSE {dialect.double(0)} END"
    if link == "exp":
        return _exp(score, dialect)
    if link == "square":
        return f"({sql} * ABS({sql}))"
    if link == "softplus":
        softplus = f"{dialect.log}(1 + {_exp(score, dialect)})"
        if score.bound <= _LARGEST_POWER:
            return softplus
        return f"CASE WHEN {sql} > {_LARGEST_POWER} THEN {sql} ELSE {softplus} END"
    return sql


def _softmax(scores: Sequence[_Score], output: int, dialect: Dialect) -> str:
    """One class's probability, as 1 / (1 + the sum over the others of exp(theirs − its own))."""
    wanted = scores[output]
    others = [score for k, score in enumerate(scores) if k != output]
    if max(score.bound for score in scores) <= _LARGEST_POWER:
        powers = summed([_exp(score, dialect) for score in others])
        odds_against = f"{powers} / {_exp(wanted, dialect)}"
    else:
        odds_against = summed([_exp(score.minus(wanted), dialect) for score in others])
    return f"(1 / (1 + {odds_against}))"


def _ensemble_label(ensemble: TreeEnsemble, dialect: Dialect) -> str:
    labels = _labels_by_priority(ensemble, dialect)
    if ensemble.decision is not None:
        merits = _merits(ensemble, ensemble.decision, dialect)
        return _label_of_highest(_with_tie_bonuses(merits, dialect), labels, dialect)
    if ensemble.link in links.TWO_CLASS:
        score = _score(ensemble, 0, dialect)
        return f"CASE WHEN {score.sql} > 0 THEN {labels[1]} ELSE {labels[0]} END"
    # Every link keeps the order of the scores.
    bonuses = enumerate(_tie_bonuses(len(labels)))
    scores = [_score(ensemble, output, dialect, bonus).sql for output, bonus in bonuses]
    return _label_of_highest(scores, labels, dialect)


def _merits(ensemble: TreeEnsemble, decision: Decision, dialect: Dialect) -> list[str]:
    """What each label is expected to save, up to a common factor, in the decision's order."""
    link = ensemble.link
    scores = [_score(ensemble, output, dialect) for output in range(len(ensemble.base))]
    if link != "softmax":
        probabilities = [_apply_link(link, score, dialect) for score in scores]
    elif max(score.bound for score in scores) <= _LARGEST_POWER:
        probabilities = [_exp(score, dialect) for score in scores]  # Their sum is the factor.
    else:
        probabilities = [_softmax(scores, output, dialect) for output in range(len(scores))]
    if link in links.TWO_CLASS:
        probabilities.insert(0, f"(1 - {probabilities[0]})")
    merits = []
    for benefits in decision.benefits.T.tolist():
        pairs = zip(benefits, probabilities, strict=True)
        merits.append(summed([f"{dialect.literal(saved)} * {p}" for saved, p in pairs if saved]))
    return merits


def _tie_bonuses(n_classes: int) -> list[float]:
    """A tiny head start for each class, so that rounding cannot take a tie from the first."""
    return [TOLERANCE * (n_classes - 1 - position) / n_classes for position in range(n_classes)]


def _with_tie_bonuses(merits: Sequence[str], dialect: Dialect) -> list[str]:
    """The merits with their `_tie_bonuses`, as factors, since merits may have any scale.

    No merit is negative, so a factor above 1 never lowers one.
    """
    pairs = zip(merits, _tie_bonuses(len(merits)), strict=True)
    return [f"{merit} * {dialect.literal(1 + bonus)}" for merit, bonus in pairs]


def _labels_by_priority(model: Model, dialect: Dialect) -> list[str]:
    """The classes as literals, in the order in which they win ties."""
    labels = [dialect.literal(label) for label in model.schema.classes or ()]
    return labels if model.decision is None else [labels[k] for k in model.decision.order]


def _is_compared_in_pairs(n_classes: int, dialect: Dialect) -> bool:
    """Whether the classes are so few that comparing them two by two is the way to find the best."""
    return n_classes <= (2 if dialect.greatest else _MOST_COMPARED_IN_PAIRS)


def _label_of_highest(scores: Sequence[str], labels: Sequence[str], dialect: Dialect) -> str:
    """The label of the highest score, the first of equals."""
    if _is_compared_in_pairs(len(labels), dialect):
        return _first_to_beat_the_rest(lambda a, b: f"{scores[a]} >= {scores[b]}", labels)
    if not dialect.greatest:
        columns = ",\n  ".join(f"{score} AS ts_score_{k}" for k, score in enumerate(scores))
        label = _first_to_beat_the_rest(lambda a, b: f"ts_score_{a} >= ts_score_{b}", labels)
        return f"(SELECT {label} FROM (SELECT\n  {columns}{dialect.one_row}) AS {_SUBQUERY})"
    if dialect.ranked_label:
        # Records are compared field by field, so the rank gives a tie to the earlier label.
        records = [
            dialect.ranked_label.format(score=score, rank=-position, label=label)
            for position, (score, label) in enumerate(zip(scores, labels, strict=True))
        ]
        return f"({joined(records, ', ', dialect.greatest)}).label"
    pairs = zip(scores[:-1], labels, strict=False)
    arms = "".join(f"\n  WHEN {score} THEN {label}" for score, label in pairs)
    return f"CASE {joined(scores, ', ', dialect.greatest)}{arms}\n  ELSE {labels[-1]} END"


def _first_to_beat_the_rest(is_at_least: Callable[[int, int], str], labels: Sequence[str]) -> str:
    """A CASE that gives the first label whose class scores at least as much as all later ones.

    ``is_at_least`` writes that condition for two classes, given their positions.
    """
    arms = ""
    for position, label in enumerate(labels[:-1]):
        conditions = [is_at_least(position, later) for later in range(position + 1, len(labels))]
        arms += f"\n  WHEN {' AND '.join(conditions)} THEN {label}"
    return f"CASE{arms}\n  ELSE {labels[-1]} END" if arms else labels[0]
