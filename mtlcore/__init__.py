"""See and use the relationships between prediction tasks."""

import lazy_loader

__version__ = "0.1.0"

# The names in `__init__.pyi` load when first used, so that the dashboard can start before them.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
