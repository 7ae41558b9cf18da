"""mead 2.4.2 uses names that Python 3.10 took out of `collections`. With this folder on PYTHONPATH, they are back."""

import collections
import collections.abc

for name in ("Mapping", "MutableMapping", "Iterable", "Callable", "Sequence", "MappingView"):
    setattr(collections, name, getattr(collections.abc, name))
