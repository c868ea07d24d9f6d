"""Measure everything, or the parts named: python benchmarks/run.py [growing sweeps ...]"""

import boosted
import combining
import commands
import ensembles
import forest
import peers
import scaling
import searching
from measure import report

report(
    {
        "growing": peers.growing,
        "fitted-tree": peers.fitted_tree,
        "forest": forest.compression,
        "boosted": boosted.reference_sets,
        "boosted-others": boosted.other_sets,
        "boosted-scale": boosted.scale,
        "ensembles": ensembles.prediction,
        "searches": searching.searches,
        "sweeps": scaling.sweeps,
        "rows": scaling.rows,
        "memory": scaling.memory,
        "waits": commands.waits,
        "plurality": combining.plurality,
        "rule-memory": combining.memory,
        "rule-rows": combining.scaling,
        "selection": combining.selection,
    }
)
