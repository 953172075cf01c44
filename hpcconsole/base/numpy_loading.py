"""Loads numpy without a thread for each core, which a login node's limits may refuse."""

import importlib
import os
import sys

_THREADS = "OPENBLAS_DEFAULT_NUM_THREADS"


def load_numpy() -> None:
    """The variable stays out of os.environ, which jobs are given."""
    if "numpy" in sys.modules or _THREADS in os.environ:
        return
    os.putenv(_THREADS, "1")
    try:
        importlib.import_module("numpy")
    finally:
        os.unsetenv(_THREADS)
