"""Benchmarks, each run as `python -m benchmarks.NAME`. Importing this holds libraries to one thread."""

import os

# Thread pools read these when their library loads, which is why they are set before any benchmark's imports.
for _variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
    os.environ[_variable] = "1"
