"""Measure everything, or the parts named: python benchmarks/run.py [growing sweeps ...]"""

import combining
import commands
import forest
import peers
import reading
import scaling
import searching
from measure import report

report(
    {
        "growing": peers.growing,
        "fitted-tree": peers.fitted_tree,
        "reading": reading.csv_files,
        "one-row": reading.one_row,
        "forest": forest.compression,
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
