"""`python -m reporting`."""

import os
import sys

from .cli import main

if sys.path[0] == os.getcwd():
    del sys.path[0]  # as the `reporting` command has it: a plugin in this folder is not an installed one
main(prog_name="reporting")
