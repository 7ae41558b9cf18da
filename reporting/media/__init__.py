"""Images, histograms, audio, video and tables: the values that a program reports, and the files that they become.

numpy and Pillow are loaded only when a value needs them.
"""

from .content import Bins, Cells
from .file import MediaFile
from .values import Audio, Histogram, Image, MediaValue, Table, Video

__all__ = ["Audio", "Bins", "Cells", "Histogram", "Image", "MediaFile", "MediaValue", "Table", "Video"]
