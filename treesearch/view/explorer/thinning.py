"""Fewer stops of a long search, each standing for the moves since the one before."""

import numpy as np
from attrs import evolve

from treesearch.view.trails import Edge, Stop, Trail


def thinned(trail: Trail, most: int) -> Trail:
    """A trail of about ``most`` stops, evenly spaced along the way. The result is always kept."""
    if len(trail.stops) <= most:
        return trail
    spaced = np.linspace(0, trail.length - 1, min(most, trail.length)).astype(int).tolist()
    kept = sorted({*spaced, trail.picked, trail.end})
    new_positions = {old: new for new, old in enumerate(kept)}

    stops = [trail.stops[0]]
    for at in kept[1:]:
        # The moves since the nearest earlier stop that is kept become one edge.
        run_backwards = [trail.stops[at]]
        while run_backwards[-1].parent not in new_positions:
            run_backwards.append(trail.stops[run_backwards[-1].parent])
        parent = new_positions[run_backwards[-1].parent]
        stops.append(evolve(trail.stops[at], parent=parent, edge=_folded_edge(run_backwards)))

    note = (
        f"Of the {len(trail.stops):,} states of {trail.name}, {len(stops):,} are shown. "
        "The moves between them are folded."
    )
    notes = [*trail.notes, note]
    return evolve(trail, stops=stops, length=len(stops), end=new_positions[trail.end], notes=notes)


def _folded_edge(run_backwards: list[Stop]) -> Edge:
    """One edge that stands for the moves into some stops, which are given from the last."""
    edges = [stop.edge for stop in run_backwards if stop.edge is not None]
    if len(edges) == 1:
        return edges[0]
    return Edge(
        operator="run",
        words=f"{len(edges):,} moves",
        gain=None if edges[0].gain is None else sum(edge.gain or 0.0 for edge in edges),
        size=run_backwards[0].size,
        reason="the page has no room for each of these moves",
        rewrites=any(edge.rewrites for edge in edges),
    )
