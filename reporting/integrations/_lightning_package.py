"""Lightning's classes, from whichever of its two packages is installed."""

try:
    from lightning.pytorch import Callback
    from lightning.pytorch.loggers import CSVLogger, Logger
except ImportError:
    from pytorch_lightning import Callback
    from pytorch_lightning.loggers import CSVLogger, Logger

__all__ = ["CSVLogger", "Callback", "Logger"]
