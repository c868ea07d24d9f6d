"""Rules that combine classifiers, ensemble selection and the compression of models.

The public names are listed in ``__init__.pyi``, and each is imported on first use.
"""

import lazy_loader

from treesearch import legacy as _legacy

_legacy.install()
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
