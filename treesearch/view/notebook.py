"""What a notebook shows for a tree, a method, a result, a trace and a study."""

from collections.abc import Hashable, Iterable, Sequence
from functools import singledispatch
from html import escape

import numpy as np

from treesearch.core.display import printable
from treesearch.core.errors import name_of
from treesearch.core.trace import Trace, choices
from treesearch.pruning.method import Method
from treesearch.pruning.running import Result
from treesearch.study import phrases, tables
from treesearch.study.results import Study
from treesearch.tree.tree import Tree
from treesearch.view.captions import gain_words, move_words, value_words
from treesearch.view.trees import draw_tree

_MOST_TIPS, _MOST_LEVELS = 12, 8
"""The largest picture of a tree that can be read in a cell. Its tips are its lowest nodes."""
_MOST_ROWS, _MOST_LETTERS = 30, 300
_LEFT = ' style="text-align: left"'


def _text(value: object) -> str:
    """Any value as literal text in HTML."""
    # A span of its own stops a notebook from reading two dollar signs as a formula.
    return escape(printable(value)).replace("$", "<span>$</span>")


def _note(words: str) -> str:
    return f"<p><small>{_text(words)}</small></p>" if words else ""


def _row(tag: str, cells: Sequence[object]) -> str:
    return "<tr>" + "".join(f"<{tag}{_LEFT}>{_text(cell)}</{tag}>" for cell in cells) + "</tr>"


def _table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    caption = f"<caption{_LEFT}><b>{_text(title)}</b></caption>" if title else ""
    body = "".join(_row("td", row) for row in rows)
    return f"<table>{caption}<thead>{_row('th', header)}</thead><tbody>{body}</tbody></table>"


@singledispatch
def html_of(shown: object) -> str | None:
    """The HTML for a value, or None if a notebook should show its plain text."""
    return None


@html_of.register
def _tree(tree: Tree) -> str:
    depth = _readable_depth(tree)
    document = draw_tree(tree, max_depth=depth).render().decode()
    svg = document[document.index("<svg") :]
    svg = svg.replace("<svg", '<svg style="max-width: 100%; height: auto"', 1)
    caption = repr(tree)
    if depth < tree.depth:
        caption += ". Only its top is drawn; draw_tree and explore show it all."
    return f'<div class="tex2jax_ignore mathjax_ignore">{svg}</div>{_note(caption)}'


def _readable_depth(tree: Tree) -> int:
    """How many levels of tests can be drawn in a cell."""
    nodes_at = np.bincount(tree.node_depth)
    splits_at = np.bincount(tree.node_depth, weights=~tree.is_leaf)
    # A picture down to some depth ends in the leaves so far, and the splits at that depth.
    n_tips = np.cumsum(nodes_at - splits_at) + splits_at
    depth = int(np.searchsorted(n_tips, _MOST_TIPS, side="right")) - 1
    if depth == 0 and tree.depth > 0 and n_tips[1] <= 4 * _MOST_TIPS:
        return 1  # A crowded picture says more than the root alone.
    return min(depth, _MOST_LEVELS)


@html_of.register
def _method(method: Method) -> str:
    parts_by_role: dict[str, Sequence[object]] = {
        "operators": method.operators,
        "evaluation": method.evaluations,
        "strategy": [method.strategy],
        "selection": [method.selection],
        "teacher": [method.teacher],
        "last steps": method.finish,
    }
    rows = [
        (role, _clipped(", ".join(map(name_of, parts))))
        for role, parts in parts_by_role.items()
        if any(part is not None for part in parts)
    ]
    if method.needs:
        rows.append(("needs", ", ".join(sorted(method.needs))))
    return _table("", ["method", method.name or ""], rows)


def _clipped(words: str) -> str:
    return words if len(words) <= _MOST_LETTERS else words[: _MOST_LETTERS - 1] + "…"


@html_of.register
def _result(result: Result) -> str:
    facts = {
        "leaves": f"{result.tree.n_leaves:,}",
        "f": None if result.value is None else value_words(result.value),
        "moves taken": None if result.trace is None else f"{len(result.trace.taken):,}",
        "states visited": result.visited and f"{result.visited:,}",
        "agreement": None if result.agreement is None else f"{result.agreement:.3f}",
        "stopped": result.stopped,
    }
    known = {name: fact for name, fact in facts.items() if fact is not None}
    return _table("", list(known), [list(known.values())]) + _tree(result.tree)


@html_of.register(Trace)
def _trace(trace: Trace[Hashable]) -> str:
    steps = []
    for choice in choices(trace, most=2).values():
        steps += choice.pursued + choice.nearest
    steps.sort(key=lambda step: step.number)
    rows = []
    for step in steps[:_MOST_ROWS]:
        words, gain = move_words(step.move), gain_words(step.move.gain)
        rows.append((step.number, words, gain, step.move.size, step.verdict, step.reason))
    total = sum(map(len, trace.looks))
    note = f"Moves taken: {len(trace.taken):,}, of {total:,} considered."
    if len(rows) < total:
        note += " These are the first, with their nearest refusals; .steps has all."
    return _table("", ["step", "move", "gain", "size", "verdict", "why"], rows) + _note(note)


@html_of.register
def _study(study: Study) -> str:
    shown = [
        _table(table.title, table.header, table.rows) + _note(table.note)
        for table in tables.by_dataset(study)
    ]
    remarks = [phrases.setting(study), *map(str, (*study.notes, *study.failures))]
    return "".join([*shown, *map(_note, remarks)])
