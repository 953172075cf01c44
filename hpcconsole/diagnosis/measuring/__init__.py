"""From the figures of one test to how far each trial lies from what it is held against."""

import importlib
import os

_THREADS = "OPENBLAS_DEFAULT_NUM_THREADS"


def _import_numpy_without_threads() -> None:
    """It would start a thread a core, which a login node's limits may refuse. We need none.

    The variable stays out of os.environ, which jobs are given.
    """
    if _THREADS not in os.environ:
        os.putenv(_THREADS, "1")
        try:
            importlib.import_module("numpy")
        finally:
            os.unsetenv(_THREADS)


_import_numpy_without_threads()
