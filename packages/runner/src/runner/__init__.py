"""fewmotion's wiring: params, datasets, training, evaluation, reports and the command line."""

import lazy_loader

__version__ = "0.2.0"

# The public names are in __init__.pyi. Each is imported on first use, so commands start without torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
