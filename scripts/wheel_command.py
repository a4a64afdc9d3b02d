#!/usr/bin/env python3
"""The wheel's `octavo` command: it hands the process over to the program inside the package."""

import importlib.util
import os
import signal
import sys

# The package is found without being imported, which would take longer than many commands do.
package = importlib.util.find_spec("octavo")
if package is None or package.origin is None:
    sys.exit("octavo: error: the Python package is missing; install the wheel again")

# Python ignores these, and the program would inherit that.
for number in (signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(number, signal.SIG_DFL)
os.execv(package.origin.removesuffix("__init__.py") + "bin/octavo", sys.argv)
