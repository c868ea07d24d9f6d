"""The loops over every vote. Importing this module loads numba."""

import numpy as np

from treesearch.core.jit import kernel
from treesearch.core.ties import TOLERANCE
from treesearch.core.values import Array, Bools, Floats, Ints


@kernel
def narrow(labels: Array, out: Array, seen: Bools) -> bool:
    """Copy labels in 0..127 to bytes and mark those seen, in one pass. False if one is outside."""
    for index in range(len(labels)):
        label = labels[index]
        if label < 0 or label > 127:
            return False
        out[index] = label
        seen[np.uint8(label)] = True
    return True


@kernel
def tally(votes: Array, weights: Floats, classes: int) -> Floats:
    """Each class's weight of votes. ``weights`` has one row, or one for each row of votes."""
    totals = np.zeros((len(votes), classes))
    step = 1 if len(weights) > 1 else 0
    for row in range(len(votes)):
        for member in range(votes.shape[1]):
            vote = votes[row, member]
            if vote >= 0:
                totals[row, np.uint16(vote)] += weights[row * step, member]
    return totals


@kernel
def winners(evidence: Floats, order: Ints, reject_ties: bool) -> Ints:
    """Each row's highest class, the first in ``order`` among ties; −1 if none is above 0."""
    chosen = np.empty(len(evidence), dtype=np.int64)
    for row in range(len(evidence)):
        top = 0.0
        for column in range(len(order)):
            top = max(top, evidence[row, column])
        # The bound of ties.first_highest, applied without branches, which would be mispredicted.
        least = top - TOLERANCE * top
        first = len(order) - 1
        tied = 0
        for place in range(len(order)):
            level = evidence[row, np.uint64(order[place])] >= least
            first = min(first, place + (1 - level) * len(order))
            tied += level
        chosen[row] = -1 if top == 0 or (reject_ties and tied > 1) else order[first]
    return chosen
