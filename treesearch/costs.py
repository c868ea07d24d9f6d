"""The evaluations of the published methods, for use in your own."""

from treesearch.pruning.costs import *  # noqa: F403
from treesearch.pruning.costs import __all__ as __all__
