"""PyTorch datasets with exact, fast negative sampling for knowledge-graph embeddings."""

import lazy_loader

from torchkg_data import _migrations

__version__ = "0.1.0"

_migrations.register_removed_modules()

# __init__.pyi lists the public names. The module of each name is imported on first use.
__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
# `import *` leaves out the datamodules, because they need Lightning.
__all__ = [name for name in _names if not name.endswith("DataModule")]
