"""Find out how easily a learning system is misled, where, and what fixes it.

The names here are the public API. Each loads on first use, so that the command starts at once.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
