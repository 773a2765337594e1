"""Read chosen frames of a video, exactly as FFmpeg shows them."""

import lazy_loader

# The public names are in __init__.pyi. Each is imported on first use, so only reading loads FFmpeg.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
