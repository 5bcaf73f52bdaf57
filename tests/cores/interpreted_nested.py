"""Crashes in a sub-interpreter that the main interpreter runs on its own thread."""

import importlib
import sys

name = "_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters"
interpreters = importlib.import_module(name)

SOURCE = """import posix
def inside():
    posix.abort()
inside()
"""


def outside():
    interpreters.run_string(interpreters.create(), SOURCE)  # at: outside


outside()  # at: module
