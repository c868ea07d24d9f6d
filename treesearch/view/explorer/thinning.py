"""Fewer stops of a long search, each standing for the moves since the one before."""

import numpy as np
from attrs import evolve

from treesearch.view.trails import Edge, Stop, Trail

_FOLDED = "the page has no room for each of these moves"


def thinned(trail: Trail, most: int) -> Trail:
    """About so many stops, evenly spaced along the way, and always the result."""
    if len(trail.stops) <= most:
        return trail
    spaced = np.linspace(0, trail.length - 1, min(most, trail.length)).astype(int).tolist()
    positions = {at: index for index, at in enumerate(sorted({*spaced, trail.end}))}
    stops = [trail.stops[0]]
    for at in list(positions)[1:]:
        run = [trail.stops[at]]
        while run[-1].parent not in positions:
            run.append(trail.stops[run[-1].parent])
        stops.append(evolve(run[0], parent=positions[run[-1].parent], edge=_edge_for(run)))
    note = (
        f"Of the {len(trail.stops):,} states of {trail.name}, {len(stops):,} are shown. "
        "The moves between them are folded."
    )
    notes = [*trail.notes, note]
    return evolve(trail, stops=stops, length=len(stops), end=positions[trail.end], notes=notes)


def _edge_for(run: list[Stop]) -> Edge:
    edges = [stop.edge for stop in run if stop.edge is not None]
    if len(edges) == 1:
        return edges[0]
    gain = None if edges[0].gain is None else sum(edge.gain or 0.0 for edge in edges)
    rewrites = any(edge.rewrites for edge in edges)
    return Edge("run", None, f"{len(edges):,} moves", gain, run[0].size, _FOLDED, rewrites)
