"""Data sets that need no download."""

from treesearch.data.datasets import *  # noqa: F403
from treesearch.data.datasets import __all__ as __all__
