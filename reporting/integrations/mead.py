"""Makes mead report through this library, in a program other than `mead-train` or where the package is not installed.

Import it before mead reads its config, or name it in mead's `--modules`.
"""

from ._mead_bridge import connect_to_mead

__all__: list[str] = []

connect_to_mead()
