"""Ways to see what a reporter does, and to set its clocks, from outside."""

import functools
import importlib
import os
import sys


def watch_reads(monkeypatch):
    """A list that gains the length of each read of a journal in this process."""
    lengths, pread = [], os.pread

    def watched(fd, length, offset):
        if pread(fd, 8, 0) == b'{"kind":':
            lengths.append(length)
        return pread(fd, length, offset)

    monkeypatch.setattr(os, "pread", watched)
    return lengths


def watch_hook(monkeypatch, name, methods, see):
    """Call `see` with the argument of each of these `methods` that the built-in hook `name` has, before it gets it."""
    members = vars(importlib.import_module(f"reporting_{name}")).values()
    (hook,) = (each for each in members if isinstance(each, type) and each.__name__.lower() == f"{name}hook")

    def watched(method):
        @functools.wraps(method)
        def call(self, argument):
            see(argument)
            return method(self, argument)

        return call

    for method in vars(hook).keys() & methods:
        monkeypatch.setattr(hook, method, watched(getattr(hook, method)))


def replace_imported(monkeypatch, function, stand_in):
    """Replace a `function` of the standard library in each of the package's modules that has imported it by name."""
    for name, module in list(sys.modules.items()):
        if name.startswith("reporting.") and vars(module).get(function.__name__) is function:
            monkeypatch.setattr(module, function.__name__, stand_in)
