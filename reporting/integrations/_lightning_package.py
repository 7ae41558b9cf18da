"""Lightning's classes, from whichever of its two packages the program uses."""

import sys
from importlib.util import find_spec

if ("pytorch_lightning" in sys.modules and "lightning" not in sys.modules) or not find_spec("lightning"):
    from pytorch_lightning import Callback
    from pytorch_lightning.loggers import CSVLogger, Logger
else:
    from lightning.pytorch import Callback
    from lightning.pytorch.loggers import CSVLogger, Logger

__all__ = ["CSVLogger", "Callback", "Logger"]
