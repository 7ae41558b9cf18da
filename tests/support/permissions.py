"""Makes file permissions bind a child process, also when the tests run as root."""

import ctypes
import os

OBEY_PERMISSIONS = f"__import__('runpy').run_path({__file__!r}, run_name='__main__')"
"""A line for the child's code. It holds for the thread that runs it, and for those that it starts."""

_CAPABILITY_VERSION_3 = 0x20080522
_CAP_DAC_OVERRIDE = 1 << 1


def _give_up_overriding_permissions():
    """Root stays root, since another user might not be able to read the source or Python itself."""
    libc = ctypes.CDLL(None)
    header = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0)
    sets = (ctypes.c_uint32 * 6)()  # effective, permitted and inheritable: the low halves, then the high
    assert libc.capget(header, sets) == 0
    for n in range(3):
        sets[n] &= ~_CAP_DAC_OVERRIDE
    assert libc.capset(header, sets) == 0


if __name__ == "__main__" and os.geteuid() == 0:
    _give_up_overriding_permissions()
