"""Whole searches in compiled code. Each kernel declares what it accepts, as its module loads."""

from treesearch.pruning.kernels import descents, grafting, sweeps

__all__ = ["descents", "grafting", "sweeps"]
