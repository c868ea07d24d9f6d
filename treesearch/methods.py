"""The built-in pruning methods."""

from treesearch.pruning.methods import *  # noqa: F403
from treesearch.pruning.methods import __all__ as __all__
