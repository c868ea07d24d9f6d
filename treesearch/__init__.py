"""Decision tree pruning as search in a state space.

The public names are listed in ``__init__.pyi``. Each is imported on first use, so that
importing the package loads nothing heavy.
"""

import lazy_loader

from treesearch import legacy as _legacy

_legacy.install()
__version__ = "0.1.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
