"""Slow, plain definitions on nested dicts, which share no code with the package."""

import itertools
import math


def prunings(node):
    yield {
        key: value for key, value in node.items() if key not in ("children", "feature", "threshold")
    }
    if "children" in node:
        for children in itertools.product(*map(prunings, node["children"])):
            yield {**node, "children": list(children)}


def leaves(node):
    if "children" not in node:
        return [node]
    return [found for child in node["children"] for found in leaves(child)]


def outline(node):
    return tuple(outline(child) for child in node.get("children", ()))


def errors(node):
    return sum(node["counts"]) - max(node["counts"])


def training_errors(node):
    return sum(map(errors, leaves(node)))


def reached(node, row, names, part=1.0, above=None):
    """(part, class counts that speak for the leaf) for each leaf that a row of codes reaches."""
    counts = node["counts"] if sum(node["counts"]) > 0 else above
    if "children" not in node:
        return [(part, counts)]
    value, children = row[names.index(node["feature"])], node["children"]
    if not math.isnan(value):
        branch = int(value > node["threshold"]) if "threshold" in node else int(value)
        return reached(children[branch], row, names, part, counts)
    total = sum(sum(child["counts"]) for child in children)
    return [
        found
        for child in children
        for found in reached(child, row, names, part * sum(child["counts"]) / total, counts)
    ]


def probabilities(node, row, names):
    found = reached(node, row, names)
    return [sum(p * c[k] / sum(c) for p, c in found) for k in range(len(node["counts"]))]


def majority(counts):
    return next(k for k, count in enumerate(counts) if count >= max(counts) * (1 - 1e-9))


def holdout_errors(node, data):
    """Errors summed over fractional cases."""
    return sum(
        weight * part
        for row, y, weight in zip(data.X, data.y, data.weights, strict=True)
        for part, counts in reached(node, row, data.schema.names)
        if majority(counts) != y
    )


def smallest_best(nodes, cost):
    scored = [(cost(node), node) for node in nodes]
    least = min(score for score, _ in scored)
    return min(
        (node for score, node in scored if score <= least + 1e-8), key=lambda n: len(leaves(n))
    )


def labels(node):
    """Every root-to-leaf sequence of (test, branch)."""
    if "children" not in node:
        return [()]
    test = (node["feature"], node.get("threshold")) if "feature" in node else node["id"]
    return [
        ((test, branch), *rest)
        for branch, child in enumerate(node["children"])
        for rest in labels(child)
    ]


def by_prefix(small, large):
    return all(any(b[: len(a)] == a for b in labels(large)) for a in labels(small))


def by_subsequence(small, large):
    def within(a, b):
        rest = iter(b)
        return all(step in rest for step in a)

    return all(any(within(a, b) for b in labels(large)) for a in labels(small))
