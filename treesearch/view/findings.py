"""What a study found, in plain sentences."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from treesearch.metrics.metric import as_loss
from treesearch.study import phrases
from treesearch.study.design import Record
from treesearch.study.methods import UNPRUNED
from treesearch.study.results import Study
from treesearch.study.significance import LEVEL, Ranking
from treesearch.study.summary import averaged_rows, defined_rows, distinct_values, listed

_MOST_NAMED = 4
"""The most data sets that a sentence names. Past that, it counts them."""


class Subject(NamedTuple):
    """A method on a data set."""

    method: str
    dataset: str


class Finding(NamedTuple):
    """A sentence, and the searches that it is about, to which a report may link."""

    sentence: str
    subjects: Sequence[Subject] = ()
    is_of_led_domain: bool = False


def findings(study: Study, led: Study | None) -> Iterator[Finding]:
    """A study's findings. ``led`` is the same methods on the LED domain, if they ran there."""
    metric = study.metrics[0]
    means = [row for row in study.overall if row["method"] not in study.bounds]
    means = [row for row in means if row[metric.name] is not None]
    if means:
        yield _best_mean(study, means)
    coverage = phrases.coverage(study, metric)
    if coverage:
        yield Finding(coverage)
    if study.ranking is not None:
        yield _ranks(study, study.ranking)
    yield from _significant_differences(study)
    yield from _sizes(study, [row for row in means if row["leaves"] is not None])
    if led is not None:
        yield from _true_bias(led)

    for note in study.notes:
        yield Finding(f"{note}.")
    if study.failures:
        yield Finding(f"Left out because they failed: {len(study.failures)}, listed below.")
    for name in distinct_values((row for row in study.results if row.get("stopped")), "method"):
        yield Finding(
            f"{name} stopped on its search budget in some folds, so it may do better with more."
        )


def _score_words(study: Study, row: Record) -> str:
    """A result's score by the first metric, with its unit."""
    metric = study.metrics[0]
    unit = "%" if phrases.in_percent(metric, row["task"]) else ""
    return phrases.score_words(row[metric.name], metric, row["task"]) + unit


def _dataset_words(datasets: list[str]) -> str:
    return listed(datasets) if len(datasets) <= _MOST_NAMED else f"{len(datasets)} data sets"


def _subjects(rows: list[Record], methods: Sequence[str]) -> list[Subject]:
    """Some methods, each on all the data sets of some results."""
    datasets = distinct_values(rows, "dataset")
    return [Subject(method, dataset) for method in methods for dataset in datasets]


def _best_mean(study: Study, means: list[Record]) -> Finding:
    """Which method has the best mean score, beside the scores of the baseline and any bounds."""
    metric = study.metrics[0]
    best = min(means, key=lambda row: as_loss(metric, row[metric.name]))
    covered = defined_rows(study, metric)
    name = "The unpruned tree" if best["method"] == UNPRUNED else best["method"]
    extreme = "highest" if metric.higher_is_better else "lowest"
    where = _dataset_words(distinct_values(covered, "dataset"))
    sentence = (
        f"{name} has the {extreme} mean {metric.name} on {where}, {_score_words(study, best)}"
    )

    references = [row for row in study.overall if row["method"] in (study.baseline, *study.bounds)]
    comparisons = [
        f"{_score_words(study, row)} for {phrases.called(row['method'])}"
        for row in references
        if row is not best and row[metric.name] is not None
    ]
    if comparisons:
        sentence += f", against {listed(comparisons)}"
    return Finding(f"{sentence}.", _subjects(covered, [best["method"]]))


def _ranks(study: Study, ranking: Ranking) -> Finding:
    """Whether the methods' ranks differ, and which are significantly behind the first."""
    metric = study.metrics[0]
    test = f"Friedman's test, p = {ranking.p_value:.2g}"
    if ranking.p_value >= LEVEL:
        return Finding(
            f"The differences in {metric.name} across the data sets could be chance ({test})."
        )
    first, first_rank = next(iter(ranking.ranks.items()))
    limit = first_rank + ranking.critical_difference
    behind = [name for name, rank in ranking.ranks.items() if rank > limit]
    if not behind:
        return Finding(f"The ranks differ ({test}), but no one pair differs significantly.")
    sentence = (
        f"The ranks differ ({test}). Significantly behind {phrases.called(first)}, which ranks "
        f"first: {listed(map(phrases.called, behind))}."
    )
    return Finding(sentence, _subjects(defined_rows(study, metric), [first, *behind]))


def _significant_differences(study: Study) -> Iterator[Finding]:
    """The wins and losses on every data set, including those that the means leave out."""
    baseline = phrases.baseline(study)
    tested = [row for row in study.results if row["verdict"] is not None]
    for verdict, word in (("win", "better"), ("loss", "worse")):
        rows = [row for row in tested if row["verdict"] == verdict]
        clauses = []
        for method in distinct_values(rows, "method"):
            datasets = [row["dataset"] for row in rows if row["method"] == method]
            clauses.append(f"{phrases.called(method)} on {_dataset_words(datasets)}")
        if clauses:
            subjects = [Subject(row["method"], row["dataset"]) for row in rows]
            yield Finding(f"Significantly {word} than {baseline}: {'; '.join(clauses)}.", subjects)
    if tested and all(row["verdict"] == "tie" for row in tested):
        yield Finding(
            f"No method's {study.metrics[0].name} differs significantly from that of {baseline} "
            "on any single data set."
        )


def _sizes(study: Study, means: list[Record]) -> Iterator[Finding]:
    """The smallest and the largest trees, and the methods that miss the optimum's size."""
    pruned = [row for row in means if row["method"] != UNPRUNED]
    pruned.sort(key=lambda row: row["leaves"])
    covered = averaged_rows(study)
    datasets = distinct_values(covered, "dataset")
    where = _dataset_words(datasets) if datasets else ""

    def size_and_score(row: Record) -> str:
        return f"{row['leaves']:.1f} leaves, {study.metrics[0].name} {_score_words(study, row)}"

    if len(pruned) > 1:
        smallest, largest = pruned[0], pruned[-1]
        yield Finding(
            f"On {where}, {smallest['method']} makes the smallest trees "
            f"({size_and_score(smallest)}) and "
            f"{largest['method']} the largest ({size_and_score(largest)}).",
            _subjects(covered, [smallest["method"], largest["method"]]),
        )
    if len(datasets) > 1:
        where = f"most of the {len(datasets)} data sets"
    for bias, size in (("under", "larger"), ("over", "smaller")):
        # row[bias] counts the data sets on which a method has that bias. It must be over half.
        methods = [row["method"] for row in pruned if 2 * row[bias] > row["datasets"]]
        if methods:
            biased = [row for row in covered if row["method"] in methods and row["bias"] == bias]
            yield Finding(
                f"On {where}, the trees of {listed(methods)} are significantly {size} than the "
                "best pruning for the test fold. That optimum is itself too small and too "
                "accurate.",
                [Subject(row["method"], row["dataset"]) for row in biased],
            )


def _true_bias(led: Study) -> Iterator[Finding]:
    """Which methods prune too little or too much on the LED domain, whose optimum is known."""
    rows = [row for row in led.results if row["method"] != led.baseline]
    phrase_by_bias = {
        "under": "under-pruned by",
        "over": "over-pruned by",
        "unclear": "about the right size under",
    }
    clauses = []
    for bias, phrase in phrase_by_bias.items():
        methods = [row["method"] for row in rows if row["bias"] == bias]
        if methods:
            clauses.append(f"{phrase} {listed(methods)}")
    if clauses:
        yield Finding(
            f"Against the true optimum of the LED domain, trees are {'; '.join(clauses)}.",
            _subjects(rows, distinct_values(rows, "method")),
            is_of_led_domain=True,
        )
