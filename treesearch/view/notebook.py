"""What a notebook shows for a tree, a method, a result, a trace and a study."""

from collections.abc import Iterable, Sequence
from functools import singledispatch
from html import escape
from itertools import islice
from typing import Any

import numpy as np

from treesearch.core.text import printable
from treesearch.core.trace import Trace, choices
from treesearch.pruning.evaluations import name_of
from treesearch.pruning.method import Method
from treesearch.pruning.running import Result
from treesearch.study import tables
from treesearch.study.results import Study
from treesearch.tree.tree import Tree
from treesearch.view.captions import figure, move_words, signed
from treesearch.view.trees import draw_tree

_MOST_ENDS, _MOST_LEVELS = 12, 8
"""Of a tree that can be read at the width of a cell."""
_MOST_ROWS, _MOST_LETTERS = 30, 300
_LEFT = ' style="text-align: left"'


def _text(value: object) -> str:
    # A span of its own stops a notebook from reading two dollar signs as a formula.
    return escape(printable(value)).replace("$", "<span>$</span>")


def _note(words: str) -> str:
    return f"<p><small>{_text(words)}</small></p>" if words else ""


def _table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    head = "".join(f"<th{_LEFT}>{_text(cell)}</th>" for cell in header)
    body = "".join(
        f"<tr>{''.join(f'<td{_LEFT}>{_text(cell)}</td>' for cell in row)}</tr>" for row in rows
    )
    caption = f"<caption{_LEFT}><b>{_text(title)}</b></caption>" if title else ""
    return f"<table>{caption}<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


@singledispatch
def html_of(shown: object) -> str | None:
    """None leaves a notebook to show the plain text."""
    return None


@html_of.register
def _tree(tree: Tree) -> str:
    at_depth = np.bincount(tree.node_depth)
    splits = np.bincount(tree.node_depth, ~tree.is_leaf)
    ends = np.cumsum(at_depth - splits) + splits
    depth = min(int(np.searchsorted(ends, _MOST_ENDS, side="right")) - 1, _MOST_LEVELS)
    if depth == 0 and tree.depth and ends[1] <= 4 * _MOST_ENDS:
        depth = 1
    picture = draw_tree(tree, max_depth=depth).render().decode()
    fitted = picture[picture.index("<svg") :].replace(
        "<svg", '<svg style="max-width: 100%; height: auto"', 1
    )
    rest = ". Only its top is drawn; draw_tree and explore show it all." * (depth < tree.depth)
    return f'<div class="tex2jax_ignore mathjax_ignore">{fitted}</div>{_note(f"{tree!r}{rest}")}'


@html_of.register
def _method(method: Method) -> str:
    parts: dict[str, Sequence[Any]] = {
        "operators": method.operators,
        "evaluation": method.evaluations,
        "strategy": [method.strategy],
        "selection": [method.selection],
        "teacher": [method.teacher],
        "last steps": method.finish,
    }
    rows = [
        (role, _clipped(", ".join(name_of(part) for part in own)))
        for role, own in parts.items()
        if any(part is not None for part in own)
    ]
    rows += [("needs", ", ".join(sorted(method.needs)))] * bool(method.needs)
    return _table("", ["method", method.name or ""], rows)


def _clipped(words: str) -> str:
    return words if len(words) <= _MOST_LETTERS else words[: _MOST_LETTERS - 1] + "…"


@html_of.register
def _result(result: Result) -> str:
    facts = {
        "leaves": f"{result.tree.n_leaves:,}",
        "f": None if result.value is None else figure(result.value),
        "moves taken": result.trace and f"{len(result.trace.taken):,}",
        "states visited": result.visited and f"{result.visited:,}",
        "agreement": None if result.agreement is None else f"{result.agreement:.3f}",
        "stopped": result.stopped,
    }
    known = {name: fact for name, fact in facts.items() if fact is not None}
    return _table("", list(known), [list(known.values())]) + _tree(result.tree)


@html_of.register(Trace)
def _trace(trace: Trace[Any]) -> str:
    weighed = [
        step for choice in choices(trace, 2).values() for step in (*choice.pursued, *choice.nearest)
    ]
    rows = [
        (s.number, move_words(s.move), signed(s.move.gain), s.move.size, s.verdict, s.reason)
        for s in islice(sorted(weighed, key=lambda step: step.number), _MOST_ROWS)
    ]
    total = sum(map(len, trace.looks))
    note = f"Moves taken: {len(trace.taken):,}, of {total:,} weighed."
    if len(rows) < total:
        note += " These are the first, with their nearest refusals; .steps has all."
    return _table("", ["step", "move", "gain", "size", "verdict", "why"], rows) + _note(note)


@html_of.register
def _study(study: Study) -> str:
    shown = [
        _table(own.title, own.header, own.rows) + _note(own.note)
        for own in tables.by_dataset(study)
    ]
    remarks = [tables.setting(study), *map(str, (*study.notes, *study.failures))]
    return "".join([*shown, *map(_note, remarks)])
